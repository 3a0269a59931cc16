package instanceset

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// restartAnnotations are changed in a template in order to get new pods.
var restartAnnotations = []string{"kubeblocks.io/restart", "kubectl.kubernetes.io/restartedAt"}

// change is how two revisions differ. Revisions are compared, and never a
// revision with a pod, which has been through defaults and webhooks.
type change struct {
	containers bool // in any way
	images     bool
	editable   bool // the server lets a pod be edited from the one to the other
}

// compare takes a nil from for a revision that was lost.
func compare(from, to *blueprint) change {
	if from == nil {
		return change{containers: true}
	}
	old, pod := from.Template.Spec.DeepCopy(), &to.Template.Spec
	c := change{containers: !slices.EqualFunc(old.Containers, pod.Containers, same) || !slices.EqualFunc(old.InitContainers, pod.InitContainers, same)}

	// Make every edit that is possible, and see whether that was all.
	images := imagesOf(pod)
	for container := range containers(old) {
		c.images = c.images || container.Image != images[container.Name]
		container.Image = images[container.Name]
	}
	if len(missingTolerations(pod.Tolerations, old.Tolerations)) == 0 {
		old.Tolerations = pod.Tolerations
	}
	if deadline := pod.ActiveDeadlineSeconds; deadline != nil && (old.ActiveDeadlineSeconds == nil || *deadline < *old.ActiveDeadlineSeconds) {
		old.ActiveDeadlineSeconds = deadline
	}
	c.editable = same(old, pod) && slices.Equal(from.Claims, to.Claims) &&
		slices.Equal(from.Template.Finalizers, to.Template.Finalizers) &&
		(!c.images || pod.RestartPolicy != corev1.RestartPolicyNever) &&
		!slices.ContainsFunc(restartAnnotations, func(key string) bool { return from.Template.Annotations[key] != to.Template.Annotations[key] })
	return c
}

// same agrees with the revision hash on what is a difference. Semantic equality
// would also do arithmetic on quantities, which for 1e999999999 never ends.
func same[T any](a, b T) bool {
	first, firstErr := revision.Canonical(&a)
	second, secondErr := revision.Canonical(&b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

func imagesOf(pod *corev1.PodSpec) map[string]string {
	images := map[string]string{}
	for c := range containers(pod) {
		images[c.Name] = c.Image
	}
	return images
}

func missingTolerations(have, want []corev1.Toleration) (missing []corev1.Toleration) {
	for _, t := range want {
		if !slices.ContainsFunc(have, func(other corev1.Toleration) bool { return same(t, other) }) {
			missing = append(missing, *t.DeepCopy())
		}
	}
	return missing
}

// method is how a pod is updated.
type method int

const (
	inPlace method = iota
	recreate
	forbidden
)

func (c change) method(spec *InstanceSetSpec, pod *corev1.Pod) method {
	policy := spec.PodUpdatePolicy
	if c.containers {
		policy = spec.PodUpgradePolicy
	}
	// A pending pod has nothing running to protect, and a fresh start is the
	// surest way out of whatever keeps it pending.
	pending := pod.Status.Phase == corev1.PodPending
	switch {
	case policy == StrictInPlacePodUpdatePolicyType && c.editable:
		return inPlace
	case policy == StrictInPlacePodUpdatePolicyType && !pending:
		return forbidden
	case policy == ReCreatePodUpdatePolicyType || !c.editable || pending && c.images:
		return recreate
	}
	return inPlace
}
