package poolsync

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// Rolling reports whether set replaces its pods itself, one at a time, and its
// status names the revision of its present spec. Only such a set gets stuck.
func Rolling(set *appsv1.StatefulSet) bool {
	return set.DeletionTimestamp == nil &&
		set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement &&
		set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType &&
		set.Status.ObservedGeneration == set.Generation && set.Status.UpdateRevision != ""
}

// mayBeStuck reports whether the pods of set are worth reading.
func mayBeStuck(set *appsv1.StatefulSet) bool {
	status := &set.Status
	return Rolling(set) && status.UpdatedReplicas < status.Replicas && status.ReadyReplicas < max(status.Replicas, ptr.Deref(set.Spec.Replicas, 1))
}

// StuckPod returns the pod that keeps the rollout of set from going on, or nil.
//
// The StatefulSet controller waits for an unready pod even when the template that
// broke it has been replaced. That pod is the one that the controller would take
// next: the highest that is not yet updated and ready. Deleting any other would
// spread a rollout past a pod that it broke, or bring back the same revision.
func StuckPod(set *appsv1.StatefulSet, pods []*corev1.Pod) *corev1.Pod {
	if !Rolling(set) {
		return nil
	}
	byOrdinal := make(map[string]*corev1.Pod, len(pods))
	for _, pod := range pods {
		if ordinal, found := strings.CutPrefix(pod.Name, set.Name+"-"); found && child.ControlledBy(set.UID, pod) {
			byOrdinal[ordinal] = pod
		}
	}
	start := int64(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	for i := int64(ptr.Deref(set.Spec.Replicas, 1)) - 1; i >= int64(partition(set)); i-- {
		pod := byOrdinal[strconv.FormatInt(start+i, 10)]
		switch {
		case pod == nil || pod.DeletionTimestamp != nil:
			return nil
		case isStuck(set, pod):
			return pod
		case !isUpdated(set, pod) || !isReady(pod):
			return nil
		}
	}
	return nil
}

// stuckWhileGrowing returns the highest pod of a set that never got past it, so
// that there are no higher ordinals to look at. Those are also missing for a moment
// in a sound rollout, so a pod on the revision that is being left does not count,
// unless it is the only one and there is no healthy pod to lose.
func stuckWhileGrowing(set *appsv1.StatefulSet, pods []*corev1.Pod) *corev1.Pod {
	var last *corev1.Pod
	highest := int64(-1)
	for _, pod := range pods {
		if ordinal, err := strconv.ParseInt(strings.TrimPrefix(pod.Name, set.Name+"-"), 10, 64); err == nil && ordinal > highest {
			last, highest = pod, ordinal
		}
	}
	index := highest - int64(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	if last == nil || !Rolling(set) || index < int64(partition(set)) || index >= int64(ptr.Deref(set.Spec.Replicas, 1)) || !isStuck(set, last) {
		return nil
	}
	if alone := index == 0 && len(pods) == 1; !alone && last.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.CurrentRevision {
		return nil
	}
	return last
}

func partition(set *appsv1.StatefulSet) int32 {
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		return max(0, ptr.Deref(rolling.Partition, 0))
	}
	return 0
}

func isStuck(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && !isUpdated(set, pod) && !isReady(pod)
}

func isUpdated(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	return pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
