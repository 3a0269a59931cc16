package poolsync

import (
	"bytes"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/patching"
)

// poolPlaceholder, in the value of an operation, stands for the pool's name.
const poolPlaceholder = "{{nodepool-name}}"

var tweaksPath = field.NewPath("spec", "workload", "workloadTweaks")

// Image gives the container or init container of that name another image.
type Image struct{ Container, Image string }

// Tweak is an edit that any number of pools share.
type Tweak struct {
	images     []Image
	operations []patching.Operation
	digest     digest // taken once, not once for each pool
}

// NewTweak returns the tweak that sets images and then applies operations.
func NewTweak(images []Image, operations []patching.Operation) *Tweak {
	d := newDigest
	for _, image := range images {
		d = d.text(image.Container).text(image.Image)
	}
	for _, op := range operations {
		d = d.text(op.Op).text(op.Path).bytes(op.Value)
	}
	return &Tweak{images, operations, d}
}

// tweak sets the images of all the pool's tweaks, and then runs all their
// operations as one patch.
func (s *Set) tweak(workload reconcilekit.Object, p *Pool, path *field.Path) *field.Error {
	images := map[string]string{}
	var operations []patching.Operation
	size := 0
	for _, tweak := range p.Tweaks {
		for _, image := range tweak.images {
			images[image.Container] = image.Image
		}
		for _, op := range tweak.operations {
			if size += len(op.Path) + len(op.Value); size > limits.PatchBytes {
				return field.TooLong(path, "", limits.PatchBytes)
			}
			// A label value needs no escaping in JSON.
			op.Value = bytes.ReplaceAll(op.Value, []byte(poolPlaceholder), []byte(p.Name))
			operations = append(operations, op)
		}
	}
	pod := &s.Template.Kind.Parts(workload).Template.Spec
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			if image, found := images[containers[i].Name]; found {
				containers[i].Image = image
			}
		}
	}
	if len(operations) == 0 {
		return nil
	}
	return patching.JSON(workload, operations, path)
}

// customise applies the pool's patch or tweaks to a rendered workload.
func (s *Set) customise(workload reconcilekit.Object, p *Pool, revision string) *field.Error {
	before := metav1.ObjectMeta{
		Name: workload.GetName(), OwnerReferences: appendCopies(nil, workload.GetOwnerReferences()),
		Labels: maps.Clone(workload.GetLabels()), Annotations: maps.Clone(workload.GetAnnotations()),
	}

	var path *field.Path
	var fault *field.Error
	if p.Patch != nil {
		path = p.path().Child("patch")
		fault = patching.Strategic(workload, p.Patch.Raw, path)
	} else {
		path = tweaksPath.Key(p.Name)
		fault = s.tweak(workload, p, path)
	}
	if fault != nil {
		return fault
	}

	parts := s.Template.Kind.Parts(workload)
	if changed := s.identityChange(workload, &before, p.Name); changed != "" {
		return field.Forbidden(path, "may not change "+changed)
	}
	if n := ptr.Deref(replicasOf(parts), 0); n < 0 {
		return field.Invalid(path.Child("spec", "replicas"), n, "must not be negative")
	}
	if s.checkPodLabels(parts.Template.Labels, p.Name, revision) != nil {
		return field.Forbidden(path, "leaves the pod's labels outside the selector")
	}

	ours, annotations := parseManaged(before.Annotations[managedKey]), workload.GetAnnotations()
	ours.labels = withChanges(ours.labels, before.Labels, workload.GetLabels())
	ours.annotations = withChanges(ours.annotations, before.Annotations, annotations)
	put(&annotations, managedKey, ours.String())
	if p.Patch != nil {
		annotations[s.Keys.PatchAnnotation] = string(p.Patch.Raw)
	} else {
		annotations[s.Keys.PoolAnnotation] = p.Name
	}
	workload.SetAnnotations(annotations)
	return nil
}

// identityChange names what a patch changed of the things that tie a workload
// to its owner, its pool and its pods, or returns "".
func (s *Set) identityChange(workload reconcilekit.Object, before *metav1.ObjectMeta, poolName string) string {
	parts := s.Template.Kind.Parts(workload)
	both := func(key string) bool {
		return workload.GetLabels()[key] == before.Labels[key] && parts.Template.Labels[key] == before.Labels[key]
	}
	switch {
	case workload.GetName() != before.Name:
		return "metadata.name"
	case workload.GetNamespace() != s.Namespace:
		return "metadata.namespace"
	case !reflect.DeepEqual(workload.GetOwnerReferences(), before.OwnerReferences):
		return "metadata.ownerReferences"
	case !equality.Semantic.DeepEqual(*parts.Selector, s.selectorOf(poolName)):
		return "spec.selector"
	case parts.Template == nil:
		return "the pod template to nothing"
	case !both(s.Keys.PoolLabel):
		return "the label " + s.Keys.PoolLabel
	case !both(s.Keys.RevisionLabel):
		return "the label " + s.Keys.RevisionLabel
	}
	return ""
}
