package poolsync

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
)

// Scaling in during an update must not leave the set with only pods that may never serve.

// countDuringUpdate returns the count to give m in place of count.
//
// A StatefulSet updates its highest ordinals first, and stops at one that does not come up. Scaling in
// removes that very pod, and the update then takes the next. So it keeps replicas for the update to stop at.
func (m *member) countDuringUpdate(count int32) int32 {
	if !m.awaitsUpdatedPod() || count <= partitionOf(m.obj) || count > m.outdated() || count >= m.health.Replicas {
		return count
	}
	atOnce := 1
	if rolling := m.obj.(*appsv1.StatefulSet).Spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.MaxUnavailable != nil {
		atOnce, _ = intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, int(m.health.Replicas), true) // the server has checked it
	}
	return count + int32(min(max(atOnce, 1), int(m.health.Replicas-count)))
}

// awaitsUpdatedPod reports whether m is a StatefulSet with pods that serve, and an update whose latest pod does not. m may be nil.
func (m *member) awaitsUpdatedPod() bool {
	if m == nil || m.kind != StatefulSet || !m.isUpdating() {
		return false
	}
	// A pod that is terminating looks outdated too, with no update under way.
	h, status := &m.health, &m.obj.(*appsv1.StatefulSet).Status
	return status.CurrentRevision != status.UpdateRevision && h.AvailableReplicas > 0 &&
		(h.UpdatedReplicas == 0 || h.AvailableReplicas < max(h.Replicas, h.ObservedReplicas))
}

// withCountsDuringUpdate applies [member.countDuringUpdate] to each pool, whatever has lowered its count.
func (s *spec) withCountsDuringUpdate(inv *inventory, pools []Pool) []Pool {
	return withInterimCounts(pools, func(i int) *int32 {
		p, m := &pools[i], inv.pools[i].serving()
		// A pod that only lacks a node is removed so that the update does go on.
		if !m.awaitsUpdatedPod() || p.shortage.short && !p.shortage.yielded {
			return nil
		}
		count := p.Replicas
		if p.Patch != nil || len(p.Tweaks) > 0 {
			if asked := s.askedOf(p, nil); asked != nil {
				count = replicasOf(s.Template.Kind.Parts(asked))
			}
		}
		if count == nil || m.countDuringUpdate(*count) == *count {
			return nil
		}
		return ptr.To(m.countDuringUpdate(*count))
	})
}

// withInterimCounts returns pools, or a copy in which those for which countOf is not nil have that count: see [Pool.interim].
func withInterimCounts(pools []Pool, countOf func(i int) *int32) []Pool {
	var changed []Pool
	for i := range pools {
		if count := countOf(i); count != nil {
			if changed == nil {
				changed = slices.Clone(pools)
			}
			changed[i].Replicas, changed[i].interim = count, true
		}
	}
	if changed == nil {
		return pools
	}
	return changed
}

// keepOneOutside leaves a replica in a pool that serves, if all others would be in pools that have failed on
// a revision or have yet to serve it. An old pod in one of those is no replacement: it would come back on that revision.
func (s *spec) keepOneOutside(inv *inventory, d *division, shares []pool.Share, now time.Time) {
	keeper, atRisk := -1, false
	for i := range d.pools {
		p, members := &d.pools[i], &inv.pools[i]
		switch r := members.unprovenRecord(); {
		case r != nil && (s.hasFailed(r, now) || r.isUnwell() && !r.proven):
			atRisk = atRisk || *p.Replicas > 0
		case members.available() == 0:
		case *p.Replicas > 0:
			return
		case keeper < 0 && s.mostKept(p, members.current, shares[i]) > 0:
			keeper = i
		}
	}
	if atRisk && keeper >= 0 {
		d.pools[keeper].Replicas, d.pools[keeper].surplus = ptr.To[int32](1), 1
	}
}
