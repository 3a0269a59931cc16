package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
)

// foreignKey labels the objects that no reconciler may touch. Its value is
// "bystander" for those that stay and "intruder" for those that leave.
const foreignKey = theirs + "foreign"

// neighbour controls the objects that look like our children and are not.
func neighbour() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "neighbour", UID: "neighbour"}}
}

func neighbours(name, role string, labels map[string]string) metav1.ObjectMeta {
	meta := named(name)
	meta.Labels = with(labels, foreignKey, role)
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "neighbour", UID: "neighbour", Controller: ptr.To(true)}}
	return meta
}

// unowned is for a bystander that only its labels keep from being adopted.
func unowned(name string, labels map[string]string) metav1.ObjectMeta {
	meta := neighbours(name, "bystander", labels)
	meta.OwnerReferences = nil
	return meta
}

func isForeign(obj metav1.Object) bool { return obj.GetLabels()[foreignKey] != "" }

// victims lists the objects that an act might pick.
type victims func(w *world) []reconcilekit.Object

// onOne acts on the object that the reconciler is about to write, if that is
// among the victims, and otherwise on a random one.
func onOne(r *rand.Rand, name string, among victims, do func(w *world, obj reconcilekit.Object) error) act {
	pick := r.IntN(60)
	return act{name: fmt.Sprintf("%s (pick %d)", name, pick), harmless: true, do: func(w *world) error {
		all := slices.DeleteFunc(among(w), func(obj reconcilekit.Object) bool { return isForeign(obj) || obj.GetDeletionTimestamp() != nil })
		if len(all) == 0 {
			return nil
		}
		at := slices.IndexFunc(all, func(obj reconcilekit.Object) bool { return obj.GetName() == w.target.Key.Name })
		if at < 0 {
			at = pick % len(all)
		}
		return do(w, all[at])
	}}
}

// intrusion is contested because the blocked child spends the budget, and timing
// then decides which later changes get past.
func intrusion(r *rand.Rand, name string, among victims) act {
	a := contested(onOne(r, name, among, intrude))
	a.harmless = false
	return a
}

func contested(a act) act {
	a.contested = true
	return a
}

func objects[T any, P interface {
	*T
	reconcilekit.Object
}](items []T) (all []reconcilekit.Object) {
	for i := range items {
		all = append(all, P(&items[i]))
	}
	return all
}

func pods(w *world) []reconcilekit.Object { return objects(list[corev1.PodList](w).Items) }

func servingPods(w *world) []reconcilekit.Object {
	return slices.DeleteFunc(pods(w), func(pod reconcilekit.Object) bool { return !w.Serves(keyOf(pod)) })
}

func claims(w *world) []reconcilekit.Object {
	return objects(list[corev1.PersistentVolumeClaimList](w).Items)
}

func workloads(w *world) []reconcilekit.Object {
	return append(objects(list[appsv1.DeploymentList](w).Items), objects(list[appsv1.StatefulSetList](w).Items)...)
}

func remove(w *world, obj reconcilekit.Object) error { return w.Delete(w.ctx, obj) }

func patching(kind types.PatchType, patch string) func(*world, reconcilekit.Object) error {
	return func(w *world, obj reconcilekit.Object) error { return w.Patch(w.ctx, obj, kind, []byte(patch)) }
}

var mark = patching(types.MergePatchType, `{"metadata":{"labels":{"`+theirs+`team":"a"},"annotations":{"`+theirs+`note":"b"}}}`)

// intrude replaces a child with the neighbour's object of the same name and labels.
func intrude(w *world, obj reconcilekit.Object) error {
	w.must(w.Delete(w.ctx, obj))
	w.must(w.Advance(w.ctx, time.Minute))
	if pod := (&corev1.Pod{}); w.trouble.kind == lostNode && w.get(keyOf(obj), pod) && pod.UID == obj.GetUID() {
		return nil // it lingers on its node
	}
	w.intruded = true
	meta := neighbours(obj.GetName(), "intruder", obj.GetLabels())
	switch obj := obj.(type) {
	case *corev1.Pod:
		obj.ObjectMeta, obj.Spec.Volumes = meta, nil
	case *appsv1.Deployment:
		obj.ObjectMeta, obj.Spec.Replicas = meta, ptr.To[int32](0)
	case *appsv1.StatefulSet:
		obj.ObjectMeta, obj.Spec.Replicas = meta, ptr.To[int32](0)
	}
	return w.Create(w.ctx, obj)
}

func (w *world) removeIntruders() error {
	if d, ok := w.spec().(database); ok && d.quorum {
		w.removeNamesake()
		d.stepIn(w)
	}
	if !w.intruded {
		return nil
	}
	w.intruded = false
	w.removeRival()
	for _, obj := range append(pods(w), workloads(w)...) {
		if obj.GetLabels()[foreignKey] == "intruder" {
			w.must(w.Delete(w.ctx, obj))
		}
	}
	return nil
}

const mirror = "mirror.example/"

// rewritePods is a webhook that moves images to a mirror and injects a sidecar.
func rewritePods(obj, old reconcilekit.Object) error {
	if pod, ok := obj.(*corev1.Pod); ok {
		rewrite(&pod.Spec, old == nil)
	}
	return nil
}

// rewriteWorkloads is rewritePods for the templates of workloads.
func rewriteWorkloads(obj, _ reconcilekit.Object) error {
	if template := templateOf(obj); template != nil {
		rewrite(&template.Spec, true)
	}
	return nil
}

func rewrite(pod *corev1.PodSpec, inject bool) {
	main := &pod.Containers[0]
	main.Image = mirror + strings.TrimPrefix(main.Image, mirror)
	if inject && len(pod.Containers) == 1 {
		pod.Containers = append(pod.Containers, corev1.Container{Name: "proxy", Image: "proxy:1"})
	}
}

// A program is what a pod runs. A change to it calls for a restart.
type program struct{ image, setting string }

func (p program) pod(labels map[string]string) corev1.PodTemplateSpec {
	main := corev1.Container{Name: "main", Image: "app:" + p.image}
	if p.setting != "" {
		main.Env = []corev1.EnvVar{{Name: "SETTING", Value: p.setting}}
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{main}}}
}

func programOf(pod *corev1.PodSpec) (p program) {
	main := &pod.Containers[0]
	if _, p.image, _ = strings.Cut(main.Image, ":"); len(main.Env) > 0 {
		p.setting = main.Env[0].Value
	}
	return p
}

func (p program) edit(r *rand.Rand) program {
	if chance(r, 3) {
		p.setting = another(r, p.setting, "", "x", "y")
	} else {
		p.image = another(r, p.image, "1", "2", "3", "bad")
	}
	return p
}

func (p program) release() program {
	if p.image == "bad" {
		p.image = "4"
	}
	return p
}
