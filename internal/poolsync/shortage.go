package poolsync

import (
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
)

// shortage is what is known of a pool that is short of nodes. It is part of the [stamp],
// and so is written together with the count. If it is lost, the pods tell it again.
type shortage struct {
	short bool
	// room is how many pods the pool's nodes take.
	room int32
	// yielded says that an update found no room, and that the count may go down to least
	// to make some. It goes no lower, since the new pods may be ones that fit nowhere.
	yielded bool
	least   int32
	// untried is a revision on which the pool lost its last pod before it had succeeded.
	// The revision may be at fault, so a rollout must not go on as if the pool were empty.
	untried string
}

func formatCount(set bool, n int32) string {
	if !set {
		return ""
	}
	return strconv.Itoa(int(n))
}

func parseCount(text string) (set bool, _ int32) {
	if n, err := strconv.ParseInt(text, 10, 32); err == nil && n >= 0 {
		return true, int32(n)
	}
	return false, 0
}

// nextShortage returns the shortage of the pool's current workload, given its pods.
func (p *poolMembers) nextShortage(c census) shortage {
	m := p.current
	last, next := m.stamp.shortage, m.stamp.shortage
	switch updating := m.isUpdating(); {
	case updating && !c.stuckUpdated:
	case updating && last.yielded:
		if next.room = min(last.room, c.scheduled); next.room == 0 && !m.kind.Stateful {
			next.least = 0
		}
	// The pod that waits never had a place, so it says nothing against the revision.
	case updating && m.stamp.outgrew && c.scheduled >= max(m.stamp.placed, last.room):
		next = shortage{short: true, room: c.scheduled}
	case updating && m.kind.Stateful: // it replaces pods in their places, so it needs no spare room
		next = shortage{short: true, room: c.scheduled, yielded: true, least: m.health.Replicas}
	case updating:
		room := max(min(c.scheduled, m.health.Replicas)-1, 0)
		next = shortage{short: true, room: room, yielded: true, least: room}
	// The status has yet to show a pod that is gone, and its successor has yet to be made.
	case last.short && m.health.ReadyReplicas == last.room && c.scheduled <= last.room:
		next.yielded, next.least = false, 0
	// The pod that has waited all along says nothing about one that was just replaced.
	case c.stuck > 0 && last.short:
		next = shortage{short: true, room: max(c.scheduled, min(last.room, c.hopeful))}
	case c.stuck > 0:
		next = shortage{short: true, room: c.scheduled}
	case c.scheduled > last.room:
		next = shortage{}
	default:
		next.yielded, next.least = false, 0
	}
	switch r := p.recordOf(m); {
	case !next.short || next.room > 0:
		next.untried = ""
	case last.short && last.room == 0:
		next.untried = last.untried
	case r != nil && r.good != "" && !r.hasSucceeded():
		next.untried = m.revision()
	}
	return next
}

// placedAtUpdate returns [stamp.outgrew] and [stamp.placed] for a write that gives m the count.
func (s *spec) placedAtUpdate(inv *inventory, m *member, count int32, restarts bool, now time.Time) (outgrew bool, placed int32) {
	switch h := &m.health; {
	case !s.overflows() || !m.kind.Stateful:
		return false, 0
	case restarts:
		placed = max(h.ReadyReplicas, s.takeCensus(inv, m, now).scheduled)
	case h.RolledOut:
		return false, 0
	case m.stamp.outgrew:
		return true, m.stamp.placed
	default:
		placed = h.Replicas
	}
	if placed >= count {
		return false, 0
	}
	return true, placed
}

// isUpdating reports whether the workload's controller has outdated pods to replace.
func (m *member) isUpdating() bool {
	h := &m.health
	switch obj := m.obj.(type) {
	case *appsv1.Deployment:
		if obj.Spec.Paused {
			return false
		}
	case *appsv1.StatefulSet:
		if obj.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
			return false
		}
		return h.ObservedReplicas-partition(obj) > h.UpdatedReplicas
	}
	return h.ObservedReplicas > h.UpdatedReplicas
}

// expected is how many pods m should have running, given the room in its pool.
func (m *member) expected() int32 {
	if short := m.stamp.shortage; short.short && short.untried != m.revision() {
		return min(short.room, m.health.Replicas)
	}
	return m.health.Replicas
}

// serves is [pool.Health.Available], for the pods that there is room for.
func (m *member) serves() bool {
	return m.health.Available || m.expected() < m.health.Replicas && m.health.AvailableReplicas >= m.expected()
}

// excuseWaitingPods keeps the pods that there is no room for from holding up a rollout.
// It leaves Available alone, since that lets the workload which m replaces be deleted.
func (m *member) excuseWaitingPods() {
	switch h := &m.health; {
	case m.stamp.shortage.untried == m.revision():
		h.RolledOut, h.Available = false, false
	case m.expected() < h.Replicas && h.Current && !m.isUpdating() && h.AvailableReplicas >= m.expected():
		h.RolledOut, h.FailureReason, h.FailureMessage = true, "", ""
	}
}
