package poolsync

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit"
)

// A partition that someone else has set is kept, like any field that the template leaves out.
// But only one that the spec asks for lets a pool be rolled out with outdated pods.

// countOutdated sets [member.partition], and takes RolledOut from a workload that has more outdated pods than that.
func (inv *inventory) countOutdated(s *spec) {
	for i := range inv.pools {
		m := inv.pools[i].serving()
		if m == nil || m.kind != Deployment && m.kind != StatefulSet {
			continue
		}
		if m.partition = partitionOf(m.obj); m.partition > 0 {
			m.partition = min(m.partition, partitionOf(s.askedOf(&s.pools[i], inv.pools[i].recordOf(m))))
		}
		m.health.RolledOut = m.health.RolledOut && m.outdated() <= m.partition
	}
}

// outdated is how many of m's pods lack its template.
func (m *member) outdated() int32 { return m.health.ObservedReplicas - m.health.UpdatedReplicas }

// partitionOf returns 0 for nil, and for any kind but a StatefulSet.
func partitionOf(workload reconcilekit.Object) int32 {
	if set, ok := workload.(*appsv1.StatefulSet); ok {
		return partition(set)
	}
	return 0
}

// askedOf returns the settings that p has from the spec, or nil if it is invalid. r, which may be nil,
// has those of an earlier spec, on which a rollout may hold the pool.
func (s *spec) askedOf(p *Pool, r *record) reconcilekit.Object {
	if r != nil && !r.copied && r.inputs != p.digest(s.shared) {
		if w := s.decode(r); w != nil {
			return w.rest
		}
	}
	if rendered, err := s.renderPool(p, noLabel); err == nil {
		return rendered.obj
	}
	return nil
}
