package instanceset

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// findRenamedPVCs finds the templates that would start an instance that has data without it.
func findRenamedPVCs(inv *inventory) map[*group]note {
	var renamed map[*group]note
	check := inv.newVolumeCheck()
	for _, m := range inv.wanted {
		if _, found := renamed[m.template]; found || m.rendered == nil || m.current == m.target {
			continue
		}
		if n := check.obstacle(m); n.reason != "" {
			renamed = overlay(renamed, map[*group]note{m.template: n})
		}
	}
	return renamed
}

// volumeCheck keeps what is worked out once for all instances.
type volumeCheck struct {
	*inventory
	inUse func() sets.Set[history.Volume]
	lost  map[[2]string][]mount // by the two revisions
}

func (inv *inventory) newVolumeCheck() volumeCheck {
	return volumeCheck{inv, sync.OnceValue(inv.volumesInUse), map[[2]string][]mount{}}
}

// obstacle says why an instance must not be put on its target, if that would cost it its data.
func (c volumeCheck) obstacle(m *member) note {
	ran := c.history.Load(cmp.Or(m.standIn, m.current))
	if ran != nil && c.history.Proof(ran.Hash) != history.Served && c.hasNoData(m) {
		return note{} // so this may be the correction
	}
	if n := c.renamedPVC(m, ran); n.reason != "" {
		return n
	}
	return c.unmountedPVC(m, ran)
}

// renamedPVC looks for a PVC that the instance would stop mounting, and another that
// it would be given new. Without the revision that it ran, only its PVCs tell. Then
// one that it left behind long ago looks the same, unless others use the new volume.
func (c volumeCheck) renamedPVC(m *member, ran *history.Blueprint) note {
	inv, inUse := c.inventory, c.inUse
	dropped := slices.IndexFunc(m.pvcs, func(pvc *corev1.PersistentVolumeClaim) bool {
		names := func(v history.Volume) bool { return v.Names(pvc.Name, inv.scope.set.Name, m.name) }
		return !slices.ContainsFunc(m.rendered.Volumes, names) && (ran == nil || slices.ContainsFunc(ran.Volumes, names))
	})
	if dropped < 0 {
		return note{}
	}
	for _, v := range m.rendered.Volumes {
		if own, _ := inv.pvcOf(m, v); own == nil && (ran == nil && !inUse().Has(v) || ran != nil && !slices.Contains(ran.Volumes, v)) {
			return note{about: aboutUpdates, reason: ReasonClaimRenamed, stalls: true, recheck: recheckTaken, message: fmt.Sprintf(
				"spec.volumeClaimTemplates: %s would lose its PVC %s and start on an empty %s. To do that on purpose, "+
					"list both PVC templates until every instance is updated, and then remove the old one. Or create the new PVCs first, with the label %s=%s",
				m.name, m.pvcs[dropped].Name, inv.pvcName(m, v), inv.scope.keys.Set, inv.scope.set.Name)}
		}
	}
	return note{}
}

// hasNoData is for an instance on a revision that has never served. Each of its PVCs
// has no volume yet, or was made for that revision, on which the instance does not start.
func (inv *inventory) hasNoData(m *member) bool {
	// One that has been ready may have taken writes, if not for long enough to count as having served.
	stored, failed := inv.history.Stored(m.current), m.failedToStart(inv.now) && (podupdate.NeverReady(m.pod) || m.broken())
	return !m.Ready && all(m.pvcs, func(pvc *corev1.PersistentVolumeClaim) bool {
		return pvc.Status.Phase != corev1.ClaimBound || failed && stored != nil && !pvc.CreationTimestamp.Before(&stored.Object.CreationTimestamp)
	})
}

// volumesInUse returns the volumes for which some instance has a PVC.
func (inv *inventory) volumesInUse() sets.Set[history.Volume] {
	volumes := sets.New[history.Volume]()
	for _, m := range inv.wanted {
		for _, pvc := range m.pvcs {
			volumes.Insert(inv.scope.volumeOf(pvc))
		}
	}
	return volumes
}
