// Package podupdate says what a change of template needs, a new pod or an edit in
// place, makes that edit, and tells when it has taken effect.
package podupdate

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// restartAnnotations are changed in a template in order to get new pods.
var restartAnnotations = []string{"kubeblocks.io/restart", "kubectl.kubernetes.io/restartedAt"}

// inPlace lists the changes to a pod's spec that need no new pod. Each makes its
// part of the change from one template to another in pod, as far as it can. To add
// a kind of in-place change, add it here.
//
// The pod is a copy of from when we ask whether the list covers a change, and a
// live pod when we make it.
var inPlace = []func(pod, from, to *corev1.PodSpec){
	func(pod, from, to *corev1.PodSpec) {
		// A container whose template has not changed keeps what a webhook gave it.
		changed := ChangedImages(from, to)
		for c := range Containers(pod) {
			if image, ok := changed[c.Name]; ok {
				c.Image = image
			}
		}
	},
	func(pod, from, to *corev1.PodSpec) {
		pod.Tolerations = append(pod.Tolerations, missing(pod.Tolerations, missing(from.Tolerations, to.Tolerations))...)
	},
	func(pod, _, to *corev1.PodSpec) {
		if deadline := to.ActiveDeadlineSeconds; deadline != nil {
			pod.ActiveDeadlineSeconds = ptr.To(min(*deadline, ptr.Deref(pod.ActiveDeadlineSeconds, *deadline)))
		}
	},
}

// Edit makes in pod the changes from one template to another that need no new pod.
func Edit(pod, from, to *corev1.PodSpec) {
	for _, change := range inPlace {
		change(pod, from, to)
	}
}

// Change is how two templates differ. Templates are compared, and never a template
// with a pod, which has been through defaults and webhooks.
type Change struct {
	Containers bool // differ in any way
	Images     bool // differ
	Editable   bool // a pod can be edited from the one to the other
}

// Compare returns the change from one template to another.
func Compare(from, to *corev1.PodTemplateSpec) Change {
	old, next := &from.Spec, &to.Spec
	c := Change{
		Containers: !slices.EqualFunc(old.Containers, next.Containers, same) || !slices.EqualFunc(old.InitContainers, next.InitContainers, same),
		Images:     len(ChangedImages(old, next)) > 0,
	}
	// Make every edit that is possible, and see whether that was all.
	edited := old.DeepCopy()
	if Edit(edited, old, next); len(missing(next.Tolerations, edited.Tolerations)) == 0 {
		edited.Tolerations = next.Tolerations // in any order
	}
	c.Editable = same(edited, next) && slices.Equal(from.Finalizers, to.Finalizers) &&
		(!c.Images || next.RestartPolicy != corev1.RestartPolicyNever) &&
		!slices.ContainsFunc(restartAnnotations, func(key string) bool { return from.Annotations[key] != to.Annotations[key] })
	return c
}

// same agrees with the revision hash on what is a difference. Semantic equality
// would also do arithmetic on quantities, which for 1e999999999 never ends.
func same[T any](a, b T) bool {
	first, firstErr := revision.Canonical(&a)
	second, secondErr := revision.Canonical(&b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

func missing(have, want []corev1.Toleration) (absent []corev1.Toleration) {
	for _, t := range want {
		if !slices.ContainsFunc(have, func(other corev1.Toleration) bool { return same(t, other) }) {
			absent = append(absent, *t.DeepCopy())
		}
	}
	return absent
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

// Method returns how to make the change in pod under the spec's two policies.
func (c Change) Method(update, upgrade Policy, pod *corev1.Pod) Method {
	policy := update
	if c.Containers {
		policy = upgrade
	}
	// A pending pod has nothing running to protect, and a fresh start is the
	// surest way out of whatever keeps it pending.
	pending := pod.Status.Phase == corev1.PodPending
	switch {
	case policy == "StrictInPlace" && c.Editable:
		return InPlace
	case policy == "StrictInPlace" && !pending:
		return Forbidden
	case policy == "ReCreate" || !c.Editable || pending && c.Images:
		return Recreate
	}
	return InPlace
}
