package poolsync

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// A quota or a webhook may refuse a workload's pods for a while, whatever their revision.

// podsRefusedFor returns how much longer the failure of m is only such a refusal, which a rollout waits out, or 0.
func (s *spec) podsRefusedFor(m *member, now time.Time) (left time.Duration) {
	d, ok := m.obj.(*appsv1.Deployment)
	if !ok || s.Rollout == nil || m.health.FailureReason == "" {
		return 0
	}
	for _, c := range d.Status.Conditions {
		switch {
		case c.Reason == deadlineExceeded:
			return 0
		case c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue:
			left = c.LastTransitionTime.Add(s.patience()).Sub(now)
		}
	}
	if left < 0 || left > s.patience()+maxSkew {
		return 0
	}
	return left
}

// isDeniedPods reports whether m lacks pods that admission has refused since then, or earlier.
// Only a Deployment says so. A quota does not count, since it holds for the other pools too.
func (m *member) isDeniedPods(since time.Time) bool {
	d, ok := m.obj.(*appsv1.Deployment)
	return ok && m.health.ObservedReplicas < m.health.Replicas && slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue && !namesQuota(c.Message) && !c.LastTransitionTime.After(since)
	})
}

// lacksQuota reports whether a wanted pool is refused pods. Only a Deployment says why: any
// other workload just does not make the next, though all that it has serve.
func (inv *inventory) lacksQuota() bool {
	return slices.ContainsFunc(inv.pools, func(p poolMembers) bool {
		m := p.serving()
		if m == nil {
			return false
		}
		h := &m.health
		return namesQuota(h.FailureMessage) || m.kind != Deployment && h.Current && h.ObservedReplicas < h.Replicas && h.AvailableReplicas >= h.ObservedReplicas && !m.isUpdating()
	})
}

// freeQuota completes in so that it takes away the pods that wait for nodes in m, which is vacant.
func (s *spec) freeQuota(g gate, m *member, in intent) intent {
	serving := max(m.health.AvailableReplicas, m.health.ReadyReplicas)
	// Scaling in takes the highest ordinals, which need not be the ones that wait.
	if serving >= m.health.Replicas || serving > 0 && m.kind.Stateful || g.objection(poolVacant, m) != "" {
		return in
	}
	return s.scaleAlone(m, serving, in, "has no node left, takes quota that others need")
}
