package placement

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A restore brings objects back one at a time, in any order and without owner references,
// and skips those that exist. So what we create too soon takes the place of the backup's.

// restoreTime is how long a new owner waits for the record and the templates of an earlier one.
const restoreTime = 10 * time.Minute

// hasRun reports whether this owner, and not only an earlier one of its name, has stored anything.
func (s *scope) hasRun(st store) bool {
	for _, obj := range st.revisions {
		if s.owner.Controls(obj) {
			return true
		}
	}
	return st.configMap != nil && s.owner.Controls(st.configMap)
}

// isInherited reports whether what st says, or lacks, is from an earlier owner.
func (s *scope) isInherited(st store) bool {
	if st.configMap != nil {
		return !s.owner.Controls(st.configMap)
	}
	return !s.hasRun(st)
}

// awaitsRestore returns for how much longer nothing may be written, or 0.
func (s *scope) awaitsRestore(st store, hasDelivered bool) time.Duration {
	left := s.owner.Object.GetCreationTimestamp().Add(restoreTime).Sub(s.now)
	if left <= 0 || left > restoreTime+maxSkew || s.hasRun(st) {
		return 0
	}
	places := s.owner.Object.GetAnnotations()[s.listKey()]
	hadRecord := hasDelivered || len(st.revisions) > 0 || places != "" && places != "{}"
	if st.configMap == nil && hadRecord || st.lacksTemplate() {
		return left
	}
	return 0
}

// listKey is the owner's finalizer for the delivered objects, and its annotation that says where they are.
func (s *scope) listKey() string { return children.Finalizer(s.opts.forChildren(s.Name)) }

func (s *scope) restoringWait() reconcilekit.Wait {
	return reconcilekit.Wait{Reason: ReasonRestoring, Message: fmt.Sprintf(
		"an earlier owner of this name has delivered, so nothing is written until ConfigMap %s and its ControllerRevisions are restored, or this owner is ten minutes old", s.nameOf(""))}
}

// inherit adds to a record that was read what a restore has changed.
func (s *scope) inherit(st store) record {
	r := st.record
	if r.Good == "" { // It may have been begun before the backup's revisions came.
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
	}
	if !s.isInherited(st) {
		return r
	}
	r.Clusters, r.Awaited = maps.Clone(r.Clusters), sortedKeys(r.Clusters)
	for name, e := range r.Clusters {
		if e.State == rollout.Progressing { // Nobody has listened to it since the backup.
			e.Since = s.now
			r.Clusters[name] = e
		}
	}
	return r
}

// awaited returns the clusters of an earlier owner that the hub may have yet to get back. To
// delete one's objects gives it up.
func (s *scope) awaited(found survey) sets.Set[string] {
	names := found.store.record.Awaited
	if s.isInherited(found.store) {
		return sets.New(found.served...)
	}
	isOld := s.now.Sub(s.owner.Object.GetCreationTimestamp().Time) >= restoreTime
	return sets.New(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return isOld && len(found.live[name]) == 0 })...)
}

// takeOver makes an earlier owner's objects this one's, in a pass that cannot plan. If this
// owner were deleted first, nothing would tell that from --cascade=orphan.
func takeOver(ctx context.Context, c reconcilekit.Client, owner reconcilekit.Object, d Delivery, opts Options, now time.Time) error {
	s, err := identify(owner, d, opts)
	if err != nil || nilcheck.IsNil(c) || owner.GetUID() == "" || s.owner.Namespace == "" || !slices.Contains(owner.GetFinalizers(), s.listKey()) {
		return nil //nolint:nilerr // the pass has reported it
	}
	s.now = now.Round(0).UTC()
	objects, err := s.readStore(ctx, c, false)
	if err != nil {
		return err
	}
	st, _ := s.sortOut(objects)
	if st.taken != "" || st.text == nil && len(st.revisions) == 0 || s.awaitsRestore(st, false) > 0 {
		return nil
	}
	var plan reconcilekit.Plan
	if st.text != nil && (!st.holds(st.record) || !s.isMarked(st.configMap)) {
		plan.Add(s.writeRecord(st.configMap, st.record))
	}
	for _, rev := range sortedKeys(st.revisions) {
		if obj := st.revisions[rev]; !s.owner.Controls(obj) {
			step := s.patch(obj.DeepCopy(), map[string]any{}, nil)
			step.Reason, step.Message, step.Needs, step.Bookkeeping = ReasonRecord, "notes its owner", upTo(len(plan.Steps)), true
			plan.Add(step)
		}
	}
	listOptions, stored := s.opts.forChildren(s.Name), len(plan.Steps)
	delivered, err := children.Observe(ctx, c, owner, nil, listOptions)
	if err != nil {
		return err
	}
	delivered.Now = s.now
	unlisted, err := children.Plan(owner, nil, delivered, listOptions)
	if err != nil {
		return err
	}
	for _, step := range unlisted.Steps {
		if step.Reason == children.ReasonAdopt {
			step.Message, step.Needs, step.Batch = "an earlier owner of this name left it", upTo(stored), ""
			plan.Add(step)
		}
	}
	if len(plan.Steps) > 0 {
		_, _, err = s.newPass(c).Run(ctx, decided(plan, true))
	}
	return err
}
