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

// restoreTime is how long a new owner waits for the record, the templates and the objects of an earlier one.
const restoreTime = 10 * time.Minute

// isFormer reports whether a delivered object was last written for another owner.
func (s *scope) isFormer(obj reconcilekit.Object) bool {
	standing, stamped := child.StandingOf(obj)
	return stamped && standing.Owner != s.owner.Ref.UID
}

// isInherited reports whether the record was last written for another owner, or has been restored.
func (s *scope) isInherited(st store) bool {
	if st.configMap != nil {
		return !s.owner.Controls(st.configMap)
	}
	return st.standby != nil && !s.owner.Controls(st.standby)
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
	lacksStore := st.configMap == nil && hadRecord || st.lacksTemplate()
	// The record may be older than the objects, which would then be made on a revision that their cluster has left.
	empty := -1
	if s.isInherited(st) {
		empty = slices.IndexFunc(found.clusters, func(c cluster) bool {
			return !c.hasLeft && len(found.live[c.name]) == 0 && countLasting(c.objects) > 0
		})
	}
	if !lacksStore && empty < 0 || s.hasRun(found) {
		return nil, 0
	}
	missing := "ConfigMap " + s.nameOf("") + " and its ControllerRevisions"
	if !lacksStore {
		missing = "the objects of cluster " + clip(found.clusters[empty].name)
	}
	until := func(end string) *reconcilekit.Wait {
		return &reconcilekit.Wait{Reason: ReasonRestoring,
			Message: fmt.Sprintf("an earlier owner of this name has delivered, so no cluster is changed until %s are restored, or %s", missing, end)}
	}
	var wait *reconcilekit.Wait
	switch {
	case s.mayBeRolledBack(found, isRestored):
		wait = until("the revision changes, or rollbackOnFailure is turned off: not all clusters show this revision, so it may have been rolled back")
	case (isRestored || len(found.live) == 0 && st.record.Good != "") && !s.isEdited(st) && slices.ContainsFunc(found.clusters, func(c cluster) bool { return s.mayHaveMoved(&c, found) }):
		wait = until("the revision changes: what is stored is from before the rollout of this revision ended, so it may take clusters back")
	}
	if wait != nil {
		wait.Warning = true
		return wait, recheck
	}
	left := s.owner.Object.GetCreationTimestamp().Add(restoreTime).Sub(s.now)
	if left <= 0 || left > restoreTime+maxSkew {
		return nil, 0
	}
	return until("this owner is ten minutes old"), min(left, recheck)
}

// mayHaveMoved reports whether c has no objects, and would get some that are not where the rollout of the
// present revision ends. The missing ones may then be from later in that rollout.
func (s *scope) mayHaveMoved(c *cluster, found survey) bool {
	last, rev, list := found.store.record, c.Revision, c.objects
	if !c.isServed() && found.store.configMap == nil {
		rev, list = c.good.revision, c.good.children
	}
	switch {
	case c.hasLeft, len(found.live[c.name]) > 0, countLasting(list) == 0:
		return false
	case last.Good == "" || last.Good == s.revision:
	case last.Rollback.Stands(s.Strategy, s.revision), s.Strategy.Abort && last.Rollback != nil && last.Rollback.Revision == s.revision:
		return rev == s.revision && c.Digest != c.Good && !s.staysAway(c) || c.Withdrawn
	case (s.Strategy.RollbackOnFailure || s.Strategy.Abort) && c.want.digest != c.Good:
		return true
	}
	return rev != s.revision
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
	if r.Good, r.Former = earlier.Good, earlier.Former; r.Rollback == nil && r.Good != "" {
		r.Rollback = earlier.Rollback
	}
	r.Departed = cmp.Or(r.Departed, earlier.Departed)
	return r
}

// awaited returns the clusters of an earlier owner that the hub may have yet to get back. To
// delete one's objects gives it up.
func (s *scope) awaited(found survey) sets.Set[string] {
	st, names := found.store, sets.New[string]()
	if s.isInherited(st) {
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
