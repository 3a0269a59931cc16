package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// A restore brings objects back one at a time, in any order and without owner references,
// and skips those that exist. So what we create too soon takes the place of the backup's.

// restoreTime is how long a new owner waits for the record and the templates of an earlier one.
const restoreTime = 10 * time.Minute

// isFormer reports whether a delivered object was last written for another owner.
func (s *scope) isFormer(obj reconcilekit.Object) bool {
	standing, stamped := child.StandingOf(obj)
	return stamped && standing.Owner != s.owner.Ref.UID
}

// hasRun reports whether this owner, and not only an earlier one of its name, has stored or delivered anything.
func (s *scope) hasRun(found survey) bool {
	if st := found.store; st.configMap != nil && s.owner.Controls(st.configMap) {
		return true
	}
	for _, obj := range found.store.revisions {
		if s.owner.Controls(obj) {
			return true
		}
	}
	for _, objects := range found.live {
		if !slices.ContainsFunc(objects, s.isFormer) {
			return true
		}
	}
	return false
}

// awaitsRestore says why nothing may be decided yet and when to look again, or returns nil.
func (s *scope) awaitsRestore(found survey) (*reconcilekit.Wait, time.Duration) {
	st, places := found.store, s.owner.Object.GetAnnotations()[s.listKey()]
	isRestored := places != "" && places != "{}" // one that is made anew may find objects that have no record to come
	hadRecord := isRestored || len(found.live) > 0 || len(st.revisions) > 0
	if isWhole := (st.configMap != nil || !hadRecord) && !st.lacksTemplate(); isWhole || s.hasRun(found) {
		return nil, 0
	}
	const message = "an earlier owner of this name has delivered, so no cluster is changed until ConfigMap %s and its ControllerRevisions are restored, or %s"
	wait := &reconcilekit.Wait{Reason: ReasonRestoring}
	if s.mayBeRolledBack(found, isRestored) {
		wait.Warning, wait.Message = true, fmt.Sprintf(message, s.nameOf(""),
			"the revision changes, or rollbackOnFailure is turned off: not all clusters show this revision, so it may have been rolled back")
		return wait, recheck
	}
	left := s.owner.Object.GetCreationTimestamp().Add(restoreTime).Sub(s.now)
	if left <= 0 || left > restoreTime+maxSkew {
		return nil, 0
	}
	wait.Message = fmt.Sprintf(message, s.nameOf(""), "this owner is ten minutes old")
	return wait, min(left, recheck)
}

// mayBeRolledBack reports whether all is missing that could tell of a rollback of the revision that the owner
// came with, and a cluster could get that revision again. Objects may come as late as the record.
func (s *scope) mayBeRolledBack(found survey, isRestored bool) bool {
	st := found.store
	if !s.Strategy.RollbackOnFailure || st.configMap != nil || st.revisions[s.revision] != nil || s.isEdited(st) {
		return false
	}
	if isRestored && (len(found.live) == 0 || slices.ContainsFunc(found.clusters, func(c cluster) bool { return c.want.digest != "" && len(found.live[c.name]) == 0 })) {
		return true
	}
	for name, objects := range found.live {
		want := s.renderer.render(name, s.revision, s.Template.data).digest
		if want != "" && slices.ContainsFunc(objects, func(obj reconcilekit.Object) bool {
			// Without its annotations, an owner knows a restore by objects that no deletion leaves without their templates.
			standing, _ := child.StandingOf(obj)
			digest := obj.GetAnnotations()[digestKey]
			return digest != "" && digest != want && (isRestored || !standing.Retain && len(st.revisions) == 0)
		}) {
			return true
		}
	}
	return false
}

// listKey is the owner's finalizer for the delivered objects, and its annotation that says where they are.
func (s *scope) listKey() string { return children.Finalizer(s.opts.forChildren(s.Name)) }

// withLateRevisions adds what the backup's revisions know to a record that was begun before they came.
func (s *scope) withLateRevisions(st store) record {
	r := st.record
	if r.Good != "" {
		return r
	}
	late := store{revisions: maps.Clone(st.revisions)}
	for rev, obj := range st.revisions {
		if s.owner.Controls(obj) {
			delete(late.revisions, rev)
		}
	}
	earlier, _ := late.salvage(s.revision)
	if r.Good = earlier.Good; r.Rollback == nil && r.Good != "" {
		r.Rollback = earlier.Rollback
	}
	r.Departed = cmp.Or(r.Departed, earlier.Departed)
	return r
}

// awaited returns the clusters of an earlier owner that the hub may have yet to get back. To
// delete one's objects gives it up.
func (s *scope) awaited(found survey) sets.Set[string] {
	st, names := found.store, sets.New[string]()
	if st.configMap != nil && !s.owner.Controls(st.configMap) || st.configMap == nil && st.standby != nil && !s.owner.Controls(st.standby) {
		names = sets.KeySet(st.record.Clusters)
	}
	for name, objects := range found.live {
		if _, isKnown := st.record.Clusters[name]; !isKnown && slices.ContainsFunc(objects, s.isFormer) {
			names.Insert(name)
		}
	}
	isYoung := s.now.Sub(s.owner.Object.GetCreationTimestamp().Time) < restoreTime
	for _, name := range st.record.Awaited {
		if isYoung || len(found.live[name]) > 0 {
			names.Insert(name)
		}
	}
	return names
}

// stillAwaited returns those of found.awaited that next has to remember.
func (found survey) stillAwaited(next record) []string {
	names := found.unregistered
	if found.membership.listsNone {
		names = found.awaited
	}
	return sets.List(names.Intersection(sets.KeySet(next.Clusters)))
}
