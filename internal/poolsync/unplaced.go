package poolsync

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A pool that was down for want of nodes may well serve on its old revision once it has them. So it
// is ailing only until a pod of the new one has had a node for a deadline, and still none is available.

// needsPodsToExcuse reports whether d updates a pool that is ailing, or has one that was so for want of nodes.
func (d *decision) needsPodsToExcuse() bool {
	for i := 0; d != nil && i < len(d.turns); i++ {
		if turn := &d.turns[i]; turn.unplaced || turn.ailing && !turn.held && turn.servedWell(d.targets[i].serving().version()) {
			return true
		}
	}
	return false
}

// checkPlacement sets [turn.unplaced] for a pool that is ailing, or ends that excuse.
func (s *spec) checkPlacement(inv *inventory, t *target, turn *turn, now time.Time) {
	m := t.serving()
	pods := inv.podsOf(m)
	hasNode := func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil }
	if turn.servedWell(m.version()) {
		turn.unplaced = len(pods) > 0 && !slices.ContainsFunc(pods, hasNode)
		return
	}
	if turn.unplaced = t.recordOf(m).unplaced && !m.hasAvailablePod(); !turn.unplaced {
		return
	}
	// No status changes when a pod gets a node.
	left, label := s.patience(), m.kind.Parts(m.obj).Template.Labels[s.Keys.RevisionLabel]
	for _, pod := range pods {
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodScheduled && !c.LastTransitionTime.IsZero() && hasNode(pod) && pod.Labels[s.Keys.RevisionLabel] == label {
				left = min(left, c.LastTransitionTime.Add(s.patience()).Sub(now))
			}
		}
	}
	if turn.recheck = max(left, 0); left <= 0 {
		turn.ailing, turn.unplaced = false, false
	}
}
