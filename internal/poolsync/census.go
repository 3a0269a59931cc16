package poolsync

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// census counts the pods of one workload.
type census struct {
	scheduled int32
	// stuck have been unschedulable for too long, or kept from being made by a pod that does
	// not terminate. hopeful are all the others.
	stuck, hopeful int32
	stuckUpdated   bool  // one of the stuck has the workload's present revision
	span           int64 // of a StatefulSet, up to its last scheduled pod
	recheck        time.Duration
}

// needsCensus reports whether the status of m leaves open how many of its pods have a node.
func (m *member) needsCensus() bool {
	if short := m.stamp.shortage; short.short && (m.health.ReadyReplicas != short.room || m.isUpdating()) {
		return true
	}
	return m.health.ReadyReplicas < max(m.health.Replicas, m.health.ObservedReplicas)
}

// reschedulesAfter is how long a replica waits before it overflows.
func (s *spec) reschedulesAfter() time.Duration {
	if s.Spread == nil || s.Spread.RescheduleCriticalSeconds == nil {
		return 30 * time.Second
	}
	return time.Duration(*s.Spread.RescheduleCriticalSeconds) * time.Second
}

func (s *spec) takeCensus(inv *inventory, m *member, now time.Time) (c census) {
	if !m.needsCensus() {
		return c
	}
	patience := s.reschedulesAfter()
	// A workload's status does not change when an unready pod gets a node, or replaces another.
	c.recheck = max(patience, recheckName)
	label := m.kind.Parts(m.obj).Template.Labels[s.Keys.RevisionLabel]
	for _, pod := range slices.Concat(inv.podsOf(m), inv.podsInTheWay(m)) {
		since, unschedulable := unschedulableSince(pod)
		switch left := since.Add(patience).Sub(now); {
		case pod.Status.Phase == corev1.PodFailed, pod.Status.Phase == corev1.PodSucceeded:
		case pod.DeletionTimestamp != nil:
			// Its successor has to wait for its name. On a lost node, that may be for ever.
			if m.kind.Stateful && now.Before(pod.DeletionTimestamp.Add(patience)) {
				c.hopeful++
			} else if set, ok := m.obj.(*appsv1.StatefulSet); ok && indexIn(set, set.Name, pod.Name) < int64(m.health.Replicas) {
				c.stuck, c.stuckUpdated = c.stuck+1, true
			}
		case pod.Spec.NodeName != "":
			c.scheduled, c.hopeful = c.scheduled+1, c.hopeful+1
			if set, ok := m.obj.(*appsv1.StatefulSet); ok {
				c.span = max(c.span, indexIn(set, set.Name, pod.Name)+1)
			}
		case !unschedulable:
			c.hopeful++
		case left > 0:
			c.hopeful, c.recheck = c.hopeful+1, min(c.recheck, left)
		default:
			c.stuck, c.stuckUpdated = c.stuck+1, c.stuckUpdated || pod.Labels[s.Keys.RevisionLabel] == label
		}
	}
	return c
}

func unschedulableSince(pod *corev1.Pod) (time.Time, bool) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			return c.LastTransitionTime.Time, true
		}
	}
	return time.Time{}, false
}

// podsOf returns the pods of m, as far as they were read.
func (inv *inventory) podsOf(m *member) (pods []*corev1.Pod) {
	if m.kind == StatefulSet {
		return inv.pods[m.obj.GetUID()]
	}
	selector, err := metav1.LabelSelectorAsSelector(*m.kind.Parts(m.obj).Selector)
	if err != nil {
		return nil
	}
	if m.adopted { // its selector may match other workloads' pods, and its own may have no pool label
		for _, pod := range inv.podsByPool[""] {
			if controller := metav1.GetControllerOfNoCopy(pod); controller != nil && selector.Matches(labels.Set(pod.Labels)) && m.mayControl(controller) {
				pods = append(pods, pod)
			}
		}
	}
	for _, pod := range inv.podsByPool[m.pool] {
		// During a change of kind, the pods of both workloads have the same labels.
		if controller := metav1.GetControllerOfNoCopy(pod); selector.Matches(labels.Set(pod.Labels)) && (controller == nil || controller.Kind != StatefulSet.GroupVersionKind.Kind) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// podsInTheWay returns the terminating pods that a deleted StatefulSet has left under the names which m needs.
func (inv *inventory) podsInTheWay(m *member) (pods []*corev1.Pod) {
	set, ok := m.obj.(*appsv1.StatefulSet)
	if !ok {
		return nil
	}
	for _, pod := range slices.Concat(inv.podsByPool[m.pool], inv.podsByPool[""]) {
		if pod.DeletionTimestamp != nil && !child.ControlledBy(set.UID, pod) && indexIn(set, set.Name, pod.Name) >= 0 {
			pods = append(pods, pod)
		}
	}
	return pods
}

// mayControl reports whether a pod's controller is m, or is named as a ReplicaSet of m would be.
func (m *member) mayControl(controller *metav1.OwnerReference) bool {
	hash, named := strings.CutPrefix(controller.Name, m.obj.GetName()+"-")
	return controller.UID == m.obj.GetUID() || named && controller.Kind == "ReplicaSet" && !strings.Contains(hash, "-")
}

func (inv *inventory) addPods(s *spec, pods []corev1.Pod) {
	inv.pods, inv.podsByPool = map[types.UID][]*corev1.Pod{}, map[string][]*corev1.Pod{}
	for i := range pods {
		pod := &pods[i]
		if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
			inv.pods[controller.UID] = append(inv.pods[controller.UID], pod)
		}
		if name := pod.Labels[s.Keys.PoolLabel]; pod.Namespace == s.Namespace {
			inv.podsByPool[name] = append(inv.podsByPool[name], pod)
		}
	}
}

func (s *spec) overflows() bool { return s.Spread != nil && s.Spread.Overflow }
