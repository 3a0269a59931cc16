// Package adopt says how a pod that another controller made differs from a template.
package adopt

import (
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/poddefaults"
)

// SourceOf decodes the pod template in a StatefulSet's ControllerRevision; nil if it is not one.
func SourceOf(revision *appsv1.ControllerRevision) *corev1.PodTemplateSpec {
	if revision == nil {
		return nil
	}
	patch, err := decode.JSON[appsv1.StatefulSet](revision.Data.Raw, nil)
	if err != nil || len(patch.Spec.Template.Spec.Containers) == 0 {
		return nil
	}
	return &patch.Spec.Template
}

// AsRunning returns want with the fields in which the pod really differs taken from the
// pod, and the paths of those fields, such as spec.containers[db].image. With no paths,
// the pod runs what want asks.
//
// The pod lacks the volumes of want's PVC templates. source, if not nil, is the template
// that it was made from, which tells what admission did to it; otherwise that is guessed.
// Variables named in ignoreEnv never count.
func AsRunning(want *corev1.PodTemplateSpec, pod *corev1.Pod, source *corev1.PodTemplateSpec, ignoreEnv []string) (*corev1.PodTemplateSpec, []string) {
	running, asked := want.DeepCopy(), want.Spec.DeepCopy()
	normalize(asked)

	claimed := claimedVolumes(&pod.Spec, source)
	var have *corev1.PodSpec
	if source != nil {
		have = fromSource(asked, pod, source)
	} else {
		have = beforeAdmission(want, asked, pod, claimed)
	}
	have.Hostname, have.Subdomain = asked.Hostname, pod.Spec.Subdomain
	unsetImplied(&want.Spec, asked, have)

	ignored := sets.New(ignoreEnv...)
	d := differ{exempt: func(item any) bool {
		switch item := item.(type) {
		case *corev1.EnvVar:
			return ignored.Has(item.Name)
		case *corev1.Volume:
			return claimed.Has(item.Name)
		case *corev1.PodReadinessGate:
			return item.ConditionType == podupdate.ReadinessGate
		}
		return false
	}}
	d.metadata(running, pod, source)
	d.value(field.NewPath("spec"), reflect.ValueOf(&running.Spec).Elem(), reflect.ValueOf(asked).Elem(), reflect.ValueOf(have).Elem())
	return running, d.paths
}

// claimedVolumes names the volumes that were taken out of the pod. A PVC template's
// volume replaces any of its name, so these mean nothing in a pod template either.
func claimedVolumes(pod *corev1.PodSpec, source *corev1.PodTemplateSpec) sets.Set[string] {
	names := usedVolumes(pod)
	if source != nil {
		names = names.Union(volumeNames(&source.Spec))
	}
	return names.Difference(volumeNames(pod))
}

// fromSource returns the spec that the StatefulSet asked for.
func fromSource(asked *corev1.PodSpec, pod *corev1.Pod, source *corev1.PodTemplateSpec) *corev1.PodSpec {
	have, live := source.Spec.DeepCopy(), pod.Spec.DeepCopy()

	// These are of PVC templates that the StatefulSet had, and the set has not.
	used, listed := usedVolumes(have), byName(have.Volumes, volumeName)
	var claims []corev1.Volume
	for _, v := range live.Volumes {
		switch own := listed[v.Name]; {
		case v.PersistentVolumeClaim == nil:
		case own != nil && own.PersistentVolumeClaim == nil:
			*own = v
		case own == nil && used.Has(v.Name):
			claims = append(claims, v)
		}
	}
	have.Volumes = append(have.Volumes, claims...)
	normalize(have)
	normalize(live)

	// A pod may have been edited or resized since, to just what is asked.
	wanted, running := containersOf(asked), containersOf(live)
	for c := range podupdate.Containers(have) {
		w, r := wanted[c.Name], running[c.Name]
		if w == nil || r == nil {
			continue
		}
		if r.Image == w.Image && c.Image != w.Image {
			if c.ImagePullPolicy == poddefaults.PullPolicy(c.Image) {
				c.ImagePullPolicy = w.ImagePullPolicy
			}
			c.Image = w.Image
		}
		if sameAmounts(r.Resources.Limits, w.Resources.Limits) && sameAmounts(r.Resources.Requests, w.Resources.Requests) {
			c.Resources.Limits, c.Resources.Requests = r.Resources.Limits, r.Resources.Requests
		}
	}
	return have
}

// restartedAt gets into a StatefulSet's template by kubectl rollout restart, and is in
// nobody's manifest. Leaving it out asks for nothing.
const restartedAt = "kubectl.kubernetes.io/restartedAt"

func (d *differ) metadata(running *corev1.PodTemplateSpec, pod *corev1.Pod, source *corev1.PodTemplateSpec) {
	if source == nil {
		source = &corev1.PodTemplateSpec{}
	}
	path := field.NewPath("metadata")
	d.keys(path.Child("labels"), &running.Labels, pod.Labels, source.Labels)
	d.keys(path.Child("annotations"), &running.Annotations, pod.Annotations, source.Annotations)

	wanted := sets.New(running.Finalizers...)
	if have := wanted.Union(sets.New(source.Finalizers...)).Intersection(sets.New(pod.Finalizers...)); !have.Equal(wanted) {
		running.Finalizers = sets.List(have)
		d.note(path.Child("finalizers"))
	}
}

// keys compares the labels, or the annotations, that either template names.
func (d *differ) keys(path *field.Path, running *map[string]string, pod, source map[string]string) {
	result := maps.Clone(*running)
	for _, key := range slices.Sorted(maps.Keys(sets.KeySet(*running).Union(sets.KeySet(source)))) {
		want, wanted := (*running)[key]
		have, has := pod[key]
		made, wasMade := source[key]
		if wanted && (has && have == want || wasMade && made == want) || !wanted && (!has || key == restartedAt) {
			continue
		}
		d.note(path.Key(key))
		if result == nil {
			result = map[string]string{}
		}
		if result[key] = have; !has {
			delete(result, key)
		}
	}
	*running = result
}
