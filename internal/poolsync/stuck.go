package poolsync

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// Rolling reports whether set replaces its pods itself, and its status names the
// revision of its present spec. Only such a set gets stuck.
func Rolling(set *appsv1.StatefulSet) bool {
	return set.DeletionTimestamp == nil && set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType &&
		set.Status.ObservedGeneration == set.Generation && set.Status.UpdateRevision != ""
}

// mayBeStuck reports whether the pods of set are worth reading.
func mayBeStuck(set *appsv1.StatefulSet) bool {
	status := &set.Status
	return Rolling(set) && status.UpdatedReplicas < status.Replicas && status.ReadyReplicas < max(status.Replicas, ptr.Deref(set.Spec.Replicas, 1))
}

// StuckPod returns the pod that keeps the rollout of set from going on, or nil.
// recheck is how soon time alone changes that, or 0.
//
// The StatefulSet controller waits for an unready pod even when the template that
// broke it has been replaced. Only the pod that it waits for is ever returned: it
// would not bring back any other.
func StuckPod(set *appsv1.StatefulSet, pods []*corev1.Pod, now time.Time) (_ *corev1.Pod, recheck time.Duration) {
	if !Rolling(set) {
		return nil, 0
	}
	replicas := int64(ptr.Deref(set.Spec.Replicas, 1))
	running := make(map[int64]*corev1.Pod, len(pods)) // by index, from 0
	var readyOld, readyNew bool
	for _, pod := range pods {
		index := indexIn(set, set.Name, pod.Name)
		if index < 0 || index >= replicas || pod.DeletionTimestamp != nil || !child.ControlledBy(set.UID, pod) {
			continue
		}
		// A revision that has a pod down must reach no other.
		if isUpdated(set, pod) && !isReady(pod) {
			return nil, 0
		}
		running[index] = pod
		readyOld, readyNew = readyOld || isReady(pod) && !isUpdated(set, pod), readyNew || isUpdated(set, pod)
	}
	index := awaitedIndex(set, running, replicas)
	pod := running[index]
	if pod == nil || isReady(pod) || index < int64(partition(set)) {
		return nil, 0
	}
	if pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.CurrentRevision {
		return pod, 0
	}
	// With no rollingUpdate block, the controller keeps the lowest ordinals on the
	// current revision, so the pod would come back the same.
	if strategy := set.Spec.UpdateStrategy; strategy.Type != "" && strategy.RollingUpdate == nil && index < int64(set.Status.CurrentReplicas)-1 {
		return nil, 0
	}
	// A sound rollout has a pod missing for a moment. While this pod may only be restarting,
	// do not take a second one down for a revision that no pod has run yet.
	if left := cmp.Or(unreadySince(pod), now).Add(outage).Sub(now); left > 0 && int64(len(running)) < replicas && readyOld && !readyNew {
		return nil, left
	}
	return pod, 0
}

// unreadySince is zero for a pod that has yet to report. One with no Node has no Ready condition.
func unreadySince(pod *corev1.Pod) (since time.Time) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady || c.Type == corev1.PodScheduled && since.IsZero() {
			since = c.LastTransitionTime.Time
		}
	}
	return since
}

// indexIn returns the place, from 0, of the pod or PVC of set that is named prefix and
// an ordinal. It is negative for any other name.
func indexIn(set *appsv1.StatefulSet, prefix, name string) int64 {
	ordinal, err := strconv.ParseInt(strings.TrimPrefix(name, prefix+"-"), 10, 32)
	if err != nil {
		return -1
	}
	return ordinal - int64(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
}

// awaitedIndex returns the index of the pod that the controller waits for. In an
// ordered set that is the lowest that is not ready. In a parallel one, which some
// versions of Kubernetes let get stuck, it is the highest that is not updated.
func awaitedIndex(set *appsv1.StatefulSet, running map[int64]*corev1.Pod, replicas int64) int64 {
	if set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		i := replicas - 1
		for running[i] != nil && isUpdated(set, running[i]) {
			i--
		}
		return i
	}
	var i int64
	for running[i] != nil && isReady(running[i]) {
		i++
	}
	return i
}

func partition(set *appsv1.StatefulSet) int32 {
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		return max(0, ptr.Deref(rolling.Partition, 0))
	}
	return 0
}

func isUpdated(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	return pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
