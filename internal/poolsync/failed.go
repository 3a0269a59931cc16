package poolsync

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/pool"
)

// Once the pools are back, nothing else shows that a revision failed. So a rollback is first
// stored, in a ControllerRevision that lists what the spec asked of each pool. It stands until the
// spec asks for other pods in one of those: scaling, and pools that come and go, do not end it.

// rollbackPrefix begins the stamp of that ControllerRevision, and of no other.
const rollbackPrefix = "rollback=true"

// failedEntry is a hash of the pool's name, and one of the version that it is to have.
// They are short, so that those of 10,000 pools fit in an annotation.
func (s *spec) failedEntry(t *target, revision string) string {
	wanted := newDigest.text(s.Template.Kind.GroupVersionKind.Kind).text(revision)
	return fmt.Sprintf("%s:%08x", shortHash(t.Name), uint32(wanted))
}

func shortHash(text string) string { return fmt.Sprintf("%08x", uint32(newDigest.text(text))) }

// stillFails reports whether the spec still asks for what the stored rollback undid.
func (s *spec) stillFails(stored *appsv1.ControllerRevision, targets []target) bool {
	failed, pools := sets.New[string](), sets.New[string]()
	for name, value := range entries(stored.Annotations[stampKey]) {
		switch name {
		case "template":
			// The rest of what NodePools are rendered from, such as their taints, is no part of the spec.
			if s.unselected != nil && value == s.templateName() {
				return true
			}
		case "pools":
			for entry := range child.Keys(value).All {
				poolHash, _, _ := strings.Cut(entry, ":")
				failed.Insert(entry)
				pools.Insert(poolHash)
			}
		}
	}
	return !slices.ContainsFunc(targets, func(t target) bool {
		entry := s.failedEntry(&t, t.revision)
		poolHash, _, _ := strings.Cut(entry, ":")
		// A pool whose adopted workload is deleted wants the spec's own revision, and the kept one
		// again once that is made anew. Neither is an edit of the spec.
		wasKept := func(r *record) bool {
			k, is := parseKept(r.revision)
			return is && k.spec == t.revision && failed.Has(s.failedEntry(&t, r.revision))
		}
		lostItsPods := (t.current == nil || !t.current.keepsPods()) && (slices.ContainsFunc(t.records, wasKept) || t.good != nil && wasKept(t.good))
		k, _ := parseKept(t.revision)
		return !t.invalid && pools.Has(poolHash) && !failed.Has(entry) && !lostItsPods && !failed.Has(s.failedEntry(&t, k.spec))
	})
}

// standingRollback returns the rollback, stored or noted, that still holds. It is usually nil.
func (s *spec) standingRollback(h *history, targets []target) *appsv1.ControllerRevision {
	for _, r := range append([]*appsv1.ControllerRevision{h.rollback}, h.notedRollbacks...) {
		if r != nil && s.stillFails(r, targets) {
			return r
		}
	}
	return nil
}

// mayStand reports whether a rollback that the rollout does not report is kept. The rollout cannot
// tell what a pool that is in trouble, or missing from a list, would go back to.
func mayStand(targets []target) bool {
	return len(targets) == 0 || slices.ContainsFunc(targets, func(t target) bool { return t.finding.state == pool.Failed || isAwaitingRestore(t) })
}

// storeRollback keeps that ControllerRevision true to the rollout.
func (s *spec) storeRollback(inv *inventory, g gate, targets []target, staged staging) intent {
	stored, result := inv.rollback, staged.result
	if result == nil || result.Rollback == nil || result.Rollback.Aborted {
		if stored == nil || mayStand(targets) && s.stillFails(stored, targets) {
			return intent{}
		}
		return s.discardRevision(g, stored, "the rollback is over")
	}
	failed := make([]string, len(targets))
	for i := range targets {
		failed[i] = s.failedEntry(&targets[i], targets[i].revision)
	}
	const message = "the revision has failed, and is not to be tried again"
	stamp, cause := rollbackPrefix+" "+joinEntries("template", s.templateName(), "patch", flag(staged.patchFailed), "pools", string(child.KeyList(failed))), result.Rollback.Message
	var in intent
	switch {
	case stored == nil:
		r := s.newRevision(names.Hashed(s.Name, nameLimit, s.id, rollbackPrefix), "", 1, []byte("{}"))
		r.Annotations[stampKey], r.Annotations[causeKey] = stamp, cause
		in = inv.createRevision(r, message)
	case !g.specIsValid && s.stillFails(stored, targets): // an invalid pool has no version to note
	default:
		in = s.annotateRevision(stored, stored.Revision, map[string]string{stampKey: stamp, causeKey: cause}, message)
	}
	in.leads, in.follows, in.Disruptive = true, false, true
	in.note = note{rollbackNoteKey, noteText(s.basis(nil), stamp, cause)}
	return in
}
