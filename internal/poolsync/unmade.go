package poolsync

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

// A StatefulSet does not say that a quota or admission refuses its pods. It just makes no more, though all
// that it has serve. Its status has no time either, so the pool's [denial] notes when that was first seen.

// failedCreate is the reason that a Deployment gives for the same.
const failedCreate = "FailedCreate"

// owesAPod reports whether obj is a StatefulSet whose controller has nothing to wait for before it makes another pod.
func owesAPod(obj reconcilekit.Object) bool {
	set, ok := obj.(*appsv1.StatefulSet)
	return ok && set.Status.ObservedGeneration >= set.Generation && set.Status.ObservedGeneration > 0 &&
		set.Status.Replicas < ptr.Deref(set.Spec.Replicas, 1) && set.Status.AvailableReplicas >= set.Status.Replicas
}

// nextUnmade brings [denial.unmade] up to date.
func (inv *inventory) nextUnmade(t *target, now time.Time) string {
	m, last := t.serving(), t.denial().unmade
	switch {
	case m == nil || m.kind != StatefulSet:
		return ""
	case !m.health.Current:
		return last
	// The status lags behind each pod that is made, which is not worth a write.
	case !owesAPod(m.obj) || len(inv.podsOf(m)) > int(m.health.ObservedReplicas) || len(inv.podsInTheWay(m)) > 0:
		return ""
	}
	if since, err := time.Parse(time.RFC3339Nano, last); err != nil || since.After(now.Add(maxSkew)) {
		return formatTime(now)
	}
	return last
}

// timeToUnmade returns how much longer a controller that has owed a pod since then may only be slow.
func (s *spec) timeToUnmade(since string, now time.Time) time.Duration {
	at, _ := time.Parse(time.RFC3339Nano, since) // nextUnmade replaces what cannot be read
	return at.Add(s.reschedulesAfter()).Sub(now)
}

// isUnmade reports whether the pool's StatefulSet has owed a pod for longer than that.
func (s *spec) isUnmade(p *poolMembers, now time.Time) bool {
	m, since := p.serving(), p.denial().unmade
	return since != "" && m != nil && m.health.ObservedReplicas < m.health.Replicas && s.timeToUnmade(since, now) <= 0
}

// unmadeFinding is that of a pool whose [denial.unmade] is since.
func (s *spec) unmadeFinding(t *target, since string, now time.Time) finding {
	if since == "" {
		return finding{}
	}
	if left := s.timeToUnmade(since, now); left > 0 {
		return finding{recheck: left}
	}
	m := t.serving()
	return finding{state: pool.Failed, reason: failedCreate, message: fmt.Sprintf(
		"%s has %d of %d pods and makes no more, as when a quota or admission refuses them: see its events", m, m.health.ObservedReplicas, m.health.Replicas)}
}
