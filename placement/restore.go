package placement

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
)

// A restore brings objects back one at a time, in any order and without owner references,
// and skips those that exist. So what we create too soon takes the place of the backup's.

// restoreTime is how long a new owner waits for the record and the templates of an earlier one.
const restoreTime = 10 * time.Minute

// stampKey is the annotation in which package children notes whose child an object is.
const stampKey = "reconcilekit.io/stamp"

// isFormer reports whether a delivered object was last written for another owner.
func (s *scope) isFormer(obj reconcilekit.Object) bool {
	var stamp struct {
		Owner types.UID `json:"owner"`
	}
	return json.Unmarshal([]byte(obj.GetAnnotations()[stampKey]), &stamp) == nil && stamp.Owner != s.owner.Ref.UID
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
	if isRestored && s.mayBeRolledBack(found) {
		wait.Warning, wait.Message = true, fmt.Sprintf(message, s.nameOf(""),
			"the revision changes, or rollbackOnFailure is turned off: the clusters run another revision, so this one may have been rolled back")
		return wait, recheck
	}
	left := s.owner.Object.GetCreationTimestamp().Add(restoreTime).Sub(s.now)
	if left <= 0 || left > restoreTime+maxSkew {
		return nil, 0
	}
	wait.Message = fmt.Sprintf(message, s.nameOf(""), "this owner is ten minutes old")
	return wait, min(left, recheck)
}

// mayBeRolledBack reports whether the clusters are as a rollback of the revision that the
// owner came with would leave them, and all that could tell is missing.
func (s *scope) mayBeRolledBack(found survey) bool {
	st := found.store
	if !s.Strategy.RollbackOnFailure || st.configMap != nil || st.revisions[s.revision] != nil || s.isEdited(st) {
		return false
	}
	for name, objects := range found.live {
		want := s.renderer.render(name, s.revision, s.Template.data).digest
		if want != "" && slices.ContainsFunc(objects, func(obj reconcilekit.Object) bool {
			digest := obj.GetAnnotations()[digestKey]
			return digest != "" && digest != want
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
	return r
}

// awaited returns the clusters of an earlier owner that the hub may have yet to get back. To
// delete one's objects gives it up.
func (s *scope) awaited(found survey) sets.Set[string] {
	st, names := found.store, sets.New[string]()
	if st.configMap != nil && !s.owner.Controls(st.configMap) {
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
