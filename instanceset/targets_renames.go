package instanceset

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// findRenamedPVCs finds the templates whose PVC templates would give an instance
// that has data an empty volume in place of its own.
func findRenamedPVCs(inv *inventory) map[*group]note {
	var renamed map[*group]note
	inUse := sync.OnceValue(inv.volumesInUse)
	for _, m := range inv.wanted {
		if _, found := renamed[m.template]; found || m.rendered == nil || m.current == m.target {
			continue
		}
		if n := inv.renamedPVC(m, inUse); n.reason != "" {
			renamed = overlay(renamed, map[*group]note{m.template: n})
		}
	}
	return renamed
}

// renamedPVC looks for a PVC that the instance would stop mounting, and another that
// it would be given new. Without the revision that it ran, only its PVCs tell. Then
// one that it left behind long ago looks the same, unless others use the new volume.
func (inv *inventory) renamedPVC(m *member, inUse func() sets.Set[history.Volume]) note {
	ran := inv.history.Load(m.current)
	if ran != nil && inv.history.Proof(m.current) != history.Served && inv.hasNoData(m) {
		return note{} // so this may be the correction
	}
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
	if path := lostMount(ran, m.rendered.Blueprint); path != "" {
		return note{about: aboutUpdates, reason: ReasonClaimRenamed, stalls: true, recheck: recheckTaken, message: fmt.Sprintf(
			"spec.volumeClaimTemplates: %s would lose its PVC %s and start with nothing at %s. To do that on purpose, "+
				"remove the mount first, and the PVC template once every instance is updated", m.name, m.pvcs[dropped].Name, path)}
	}
	return note{}
}

// hasNoData is for an instance on a revision that has never served. Each of its PVCs
// has no volume yet, or was made for that revision, on which the instance does not start.
func (inv *inventory) hasNoData(m *member) bool {
	stored, failed := inv.history.Stored(m.current), m.failedToStart(inv.now)
	return !m.Ready && all(m.pvcs, func(pvc *corev1.PersistentVolumeClaim) bool {
		return pvc.Status.Phase != corev1.ClaimBound || failed && stored != nil && !pvc.CreationTimestamp.Before(&stored.Object.CreationTimestamp)
	})
}

// lostMount returns a path at which ran mounts a PVC whose template is gone, if next has
// no PVC template at all, or has a volume there that lasts no longer than the pod.
func lostMount(ran, next *history.Blueprint) string {
	if ran == nil {
		return ""
	}
	claims := func(b *history.Blueprint, volume string) bool {
		return slices.ContainsFunc(b.Volumes, func(v history.Volume) bool { return v.Name == volume })
	}
	shared, fleeting := claimsOf(&next.Template.Spec), map[string]bool{}
	for c := range podupdate.Containers(&next.Template.Spec) {
		for _, mount := range c.VolumeMounts {
			fleeting[c.Name+":"+mount.MountPath] = !claims(next, mount.Name) && shared[mount.Name] == ""
		}
	}
	for c := range podupdate.Containers(&ran.Template.Spec) {
		for _, mount := range c.VolumeMounts {
			isFleeting, mounted := fleeting[c.Name+":"+mount.MountPath]
			if claims(ran, mount.Name) && !claims(next, mount.Name) && (isFleeting || !mounted && len(next.Volumes) == 0) {
				return mount.MountPath
			}
		}
	}
	return ""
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
