package instanceset

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// StartEmptyAnnotationKey on the owner of a set that was restored from a backup has the instances
// whose PVCs are missing start on empty ones. Its value must be the owner's UID, so that it
// does not outlast the next restore.
const StartEmptyAnnotationKey = "reconcilekit.io/start-empty"

// veleroRestoreKey is the label that Velero gives to all that it restores.
const veleroRestoreKey = "velero.io/restore-name"

// longestRestore is how long before its owner a PVC may have been restored, and still
// say that others are to follow. What shows that it came from a backup stays on it for good.
const longestRestore = 24 * time.Hour

// awaitRestore marks the instances whose PVCs a restore from backup has yet to bring. A restore
// tool leaves an object that exists as it is, so an empty PVC would take the place of the data.
// The signs of a restore go once the set writes, so the revisions list each instance until it has
// its PVCs, also while it is scaled in. Should they be deleted, the status still tells.
func (inv *inventory) awaitRestore(own children) {
	for _, m := range inv.wantedAmong(inv.history.Unmade()) {
		m.unmade = m.pod == nil && inv.lacksPVC(m)
	}
	owner := inv.scope.owner
	if inv.history.Restoring() != nil || !inv.hasWritten(own) && inv.saysRestored(own) {
		inv.history.AwaitOriginals(owner.Object)
	}
	if uid, given := owner.Object.GetAnnotations()[StartEmptyAnnotationKey]; given && uid == string(owner.Ref.UID) {
		return
	}
	listed := inv.history.Restoring()
	unrecorded := inv.rival == nil && !inv.hasWritten(own) && inv.looksRestored(own)
	inv.restoreIsOver = unrecorded && inv.lastStatusIsWhole()
	underWay := slices.ContainsFunc(listed, func(e ordinals.Entry) bool { return slices.ContainsFunc(inv.wantedIn(e), inv.missesPVC) }) ||
		inv.rival == nil && inv.lostItsRecord(own) || unrecorded && !inv.restoreIsOver
	if !underWay && len(listed) == 0 {
		return
	}
	var whole ordinals.List
	for _, m := range inv.wanted {
		if m.awaited = underWay && inv.missesPVC(m); m.awaited {
			listed = listed.With(m.template.name, m.ordinal)
		} else {
			whole = whole.With(m.template.name, m.ordinal)
		}
	}
	inv.toRestore = listed.Without(whole)
	if slices.ContainsFunc(inv.wanted, func(m *member) bool { return m.awaited }) {
		for _, m := range inv.wanted {
			m.founder = false // the service exists, in the data that is to come
		}
	}
}

// lastStatusIsWhole reports whether the instances that the last status lists have their PVCs. Any other was added
// since. This is all that tells while a set is paused or invalid, and so writes no revision.
func (inv *inventory) lastStatusIsWhole() bool {
	last, had := inv.scope.set.Status.InstanceStatus, sets.New[string]()
	for _, in := range last {
		if !in.Unstarted {
			had.Insert(in.PodName)
		}
	}
	known := filter(inv.wanted, func(m *member) bool { return had.Has(m.name) })
	return len(last) < limits.StatusEntries && len(known) > 0 && len(known) == len(had) && !slices.ContainsFunc(known, inv.missesPVC)
}

// listRestored gives a set that has PVCs, and has only had an invalid spec, the status that [inventory.lastStatusIsWhole] needs.
func (s *scope) listRestored(seen *Observed) (list []InstanceStatus) {
	if len(s.ownershipIn(seen).children(seen).pvcs) == 0 || s.set.Spec.replicas() >= limits.StatusEntries {
		return nil
	}
	wanted, _, _ := BuildAssignments(&ObjectTree{ConfigMaps: seen.ConfigMaps, Decompress: s.opts.Decompress}, s.set) // without names, the set waits for all
	for _, a := range wanted {
		list = append(list, InstanceStatus{PodName: a.InstanceName, TemplateName: a.TemplateName})
	}
	return list
}

// lostItsRecord reports whether the last pass waited for a restore, and no revision is left to say so.
func (inv *inventory) lostItsRecord(own children) bool {
	return len(own.revisions) == 0 && slices.ContainsFunc(inv.scope.set.Status.Conditions, func(c metav1.Condition) bool { return c.Reason == ReasonRestoring })
}

// hasWritten reports whether this very owner has made or taken over a revision or a pod.
func (inv *inventory) hasWritten(own children) bool {
	s := inv.scope
	return slices.ContainsFunc(own.revisions, func(r history.Revision) bool { return r.Object != nil && s.controls(r.Object) }) ||
		slices.ContainsFunc(own.pods, func(pod *corev1.Pod) bool { return s.controls(pod) })
}

// saysRestored reports whether the owner or a PVC shows that it came from a backup.
func (inv *inventory) saysRestored(own children) bool {
	s := inv.scope
	made := s.owner.Object.GetCreationTimestamp()
	ranAs := s.owner.Object.GetAnnotations()[hasRunPrefix+s.set.Name]
	inOwner := ranAs != "" && ranAs != string(s.owner.Ref.UID) || isFromBackup(s.owner.Object, `"`+s.keys.ofSet(s.set.Name).String()+`"`)
	inStatus := slices.ContainsFunc(s.set.Status.Conditions, func(c metav1.Condition) bool {
		return c.Reason == ReasonRestoring || s.set.Status.Replicas > 0 && !c.LastTransitionTime.IsZero() && c.LastTransitionTime.Before(&made)
	})
	inPVC := slices.ContainsFunc(own.pvcs, func(pvc ownPVC) bool {
		return s.restored(pvc) && made.Before(&pvc.CreationTimestamp) ||
			pvc.Annotations[ownerAnnotation] == s.ownerText && made.Sub(pvc.CreationTimestamp.Time) < longestRestore && isFromBackup(pvc, `"`+ownerAnnotation+`"`)
	})
	return inOwner || inStatus || inPVC
}

// looksRestored reports whether anything shows that the set has run under an earlier owner, and is not whole yet.
func (inv *inventory) looksRestored(own children) bool {
	if inv.saysRestored(own) {
		return true
	}
	// Spares on PVCs that are being deleted tell of data that someone has given up.
	anyKept := slices.ContainsFunc(own.pvcs, func(pvc ownPVC) bool { return !terminating(pvc.PersistentVolumeClaim) })
	// Orphans that serve were left by --cascade=orphan, and an instance may be between two PVCs.
	return !slices.ContainsFunc(inv.members, func(m *member) bool { return m.Ready }) && slices.ContainsFunc(inv.wanted, func(m *member) bool {
		runs := m.pod != nil && podupdate.Runs(m.pod) // so it has its volumes
		givenUp := !anyKept || len(m.pvcs) > 0 && all(m.pvcs, terminating)
		served := inv.history.Proof(m.current) == history.Served && (!givenUp || inv.history.Stored(m.current) != nil)
		return (served && !m.departed || m.pod != nil && m.applied != nil && !inv.scope.mayBeLeftOver(m.pod)) && inv.missesPVC(m) && !runs
	})
}

// mayBeLeftOver reports whether a former owner may have made a pod in the very second in which it was replaced.
func (s *scope) mayBeLeftOver(pod *corev1.Pod) bool {
	made := s.owner.Object.GetCreationTimestamp()
	return s.restored(pod) && !made.Before(&pod.CreationTimestamp)
}

// isFromBackup reports whether Velero made an object, or kubectl applied it from a copy of another.
// kubectl keeps the whole manifest, status included, and ours is text that only a set writes there.
func isFromBackup(obj metav1.Object, ours string) bool {
	_, byVelero := obj.GetLabels()[veleroRestoreKey]
	manifest := obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	return byVelero || strings.Contains(manifest, ours) && !strings.Contains(manifest, `"`+string(obj.GetUID())+`"`)
}

func (inv *inventory) missesPVC(m *member) bool { return !m.unmade && inv.lacksPVC(m) }

// recordUnmade lists the new instances that wait for their PVCs. One whose turn has just come is
// left out, which saves a write, unless a restore would take it for one that it has yet to bring.
func (w *stepWriter) recordUnmade(usage history.Usage, intents map[*member]intent) {
	restoring := len(w.inv.toRestore)+len(w.inv.history.Restoring()) > 0
	for _, m := range w.inv.wanted {
		if !m.unstarted || m.foreignPod != nil || w.inv.rival != nil || intents[m].action == createPod && !m.waited && !restoring {
			continue
		}
		if missing, _ := missingPVCs(w.inv, m, m.rendered.Blueprint); len(missing) > 0 {
			r := usage.Of(m.target)
			r.Unmade = r.Unmade.With(m.template.name, m.ordinal)
		}
	}
}

// lacksPVC goes by what the instance runs or ran, if that is known.
func (inv *inventory) lacksPVC(m *member) bool {
	if m.rendered == nil {
		return false
	}
	return slices.ContainsFunc(cmp.Or(inv.history.Load(m.current), m.rendered.Blueprint).Volumes, func(v history.Volume) bool {
		own, _ := inv.pvcOf(m, v)
		return (own == nil || terminating(own) && !m.Ready) && (m.pod == nil || m.mounts(inv.pvcName(m, v)))
	})
}

func describeRestore(p *policy, inv *inventory) (n notes) {
	awaited := filter(inv.wanted, func(m *member) bool { return m.awaited })
	if len(awaited) == 0 || p.stop && !inv.scope.set.Spec.Paused {
		return nil
	}
	owner := inv.scope.owner.Ref
	said := n.add(aboutReady, ReasonRestoring, "the set has run before, and PVCs are missing for %d of its instances, such as %s. "+
		"Restore them, with their labels and without owner references. To start on empty volumes instead, give %s %s the annotation %s=%s",
		len(awaited), awaited[0].name, owner.Kind, owner.Name, StartEmptyAnnotationKey, owner.UID)
	said.warn, said.recheck = true, recheckTaken
	return n
}
