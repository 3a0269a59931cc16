// Package podupdate says what a change of template needs, a new pod or an edit in
// place, makes that edit, and tells when it has taken effect.
package podupdate

import (
	"bytes"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// inPlace lists the changes to a pod's spec that take effect in a running pod. Each
// makes its part of the change from one template to another in pod, as far as it
// can. To add a kind of in-place change, add it here.
//
// The pod is a copy of from when we ask whether the list covers a change, and a
// live pod when we make it.
var inPlace = []struct {
	// restarts says that making it restarts a container, so Options.Hold is asked.
	restarts bool
	make     func(pod, from, to *corev1.PodSpec)
}{
	{true, editImages},
	{false, addTolerations},
}

// editImages leaves init containers out. An ordinary one runs once in a pod's life,
// and before Kubernetes 1.32 a sidecar is not restarted for a new image. A container
// whose template has not changed keeps what a webhook gave it.
func editImages(pod, from, to *corev1.PodSpec) {
	changed := ChangedImages(from, to)
	for i := range pod.Containers {
		c := &pod.Containers[i]
		if image, ok := changed[c.Name]; ok && pod.RestartPolicy != corev1.RestartPolicyNever && samePullPolicy(c, image) {
			c.Image = image
		}
	}
}

// samePullPolicy is false if a new pod would get another default, which in a
// running pod is fixed.
func samePullPolicy(c *corev1.Container, image string) bool {
	pullsAlways := func(image string) bool {
		name, _, hasDigest := strings.Cut(image, "@")
		_, tag, hasTag := strings.Cut(name[strings.LastIndexByte(name, '/')+1:], ":")
		return tag == "latest" || !hasTag && !hasDigest
	}
	return c.ImagePullPolicy != "" || pullsAlways(c.Image) == pullsAlways(image)
}

func addTolerations(pod, from, to *corev1.PodSpec) {
	pod.Tolerations = append(pod.Tolerations, missing(pod.Tolerations, missing(from.Tolerations, to.Tolerations))...)
}

// Edit makes in pod the changes from one template to another that need no new pod.
func Edit(pod, from, to *corev1.PodSpec) {
	for _, change := range inPlace {
		change.make(pod, from, to)
	}
}

// Change is how two templates differ. Templates are compared, and never a template
// with a pod, which has been through defaults and webhooks.
type Change struct {
	Containers bool // differ in any way
	Editable   bool // a pod can be edited from the one to the other
	Restarts   bool // that edit restarts a container
	Resizes    bool // it begins with a resize

	added []corev1.Toleration
}

// Compare returns the change from one template to another. A new value for any of
// restartOn, which are keys of annotations, needs a new pod.
func Compare(from, to *corev1.PodTemplateSpec, restartOn []string) Change {
	old, next := &from.Spec, &to.Spec
	c := Change{
		Containers: !slices.EqualFunc(old.Containers, next.Containers, same) || !slices.EqualFunc(old.InitContainers, next.InitContainers, same),
		added:      missing(old.Tolerations, next.Tolerations),
	}
	// Make every edit that is possible, and see whether that was all.
	edited := old.DeepCopy()
	for _, change := range inPlace {
		change.make(edited, old, next)
		if change.restarts {
			alone := old.DeepCopy()
			change.make(alone, old, next)
			c.Restarts = c.Restarts || !same(alone, old)
		}
	}
	if len(missing(next.Tolerations, edited.Tolerations)) == 0 && slices.EqualFunc(timed(edited.Tolerations), timed(next.Tolerations), same) {
		edited.Tolerations = next.Tolerations // the order of the rest means nothing
	}
	c.Editable = same(edited, next) && slices.Equal(from.Finalizers, to.Finalizers) && !readAtStart(from, to, restartOn)
	return c
}

// same agrees with the revision hash on what is a difference. Semantic equality
// would also do arithmetic on quantities, which for 1e999999999 never ends.
func same[T any](a, b T) bool {
	first, firstErr := revision.Canonical(&a)
	second, secondErr := revision.Canonical(&b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

// Method is how a pod is updated.
type Method int

// The methods. Forbidden is a change that needs a new pod, under a policy that allows none.
const (
	InPlace Method = iota
	Recreate
	Forbidden
)

// Policy is a value of podUpdatePolicy or podUpgradePolicy.
type Policy string

// The policies, beside the empty one.
const (
	PreferInPlace Policy = "PreferInPlace"
	ReCreate      Policy = "ReCreate"
	StrictInPlace Policy = "StrictInPlace"
)

// Method returns how to make the change in pod under the spec's two policies.
// canDrain says that the pod can be taken out of service first. Without that,
// Services and disruption budgets count a pod whose container is restarting.
func (c Change) Method(update, upgrade Policy, pod *corev1.Pod, canDrain bool) Method {
	policy := update
	if c.Containers {
		policy = upgrade
	}
	editable := c.Editable && !shadowed(c.added, pod.Spec.Tolerations)
	// A pending pod has nothing running to protect, and a fresh start is the
	// surest way out of whatever keeps it pending.
	pending := pod.Status.Phase == corev1.PodPending
	switch {
	case policy == StrictInPlace && editable:
		return InPlace
	case policy == StrictInPlace && !pending:
		return Forbidden
	case policy == ReCreate || !editable || c.Resizes && pending || c.Restarts && (pending || policy == "" && !canDrain):
		return Recreate
	}
	return InPlace
}
