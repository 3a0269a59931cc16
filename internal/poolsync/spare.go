package poolsync

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/pool"
)

// Without a rollout strategy a pool has no [record], and the history has only templates. So once the
// server refuses a pool's own part of the spec, such as its patch, the spec no longer says what it runs.
// A spare does: a record with no state, from which the pool is repaired and rebuilt until it has what the
// spec asks for. A pool with a part of its own has one from the start, and any other gets one when it needs it.

// sparePrefix begins the stamp of a spare, and of no other ControllerRevision.
const sparePrefix = "spare=true"

func isSpare(r *appsv1.ControllerRevision) bool {
	return strings.HasPrefix(r.Annotations[stampKey], sparePrefix)
}

// offerSpare makes r the pool's spare, unless the workload has moved on since it was stored.
func (p *poolMembers) offerSpare(r *record) {
	obj, m := r.obj, p.serving()
	if m != nil && (m.version() != r.version() || m.stamp.inputs != r.inputs) {
		return
	}
	if p.spare == nil || cmp.Or(cmp.Compare(p.spare.obj.Revision, obj.Revision), strings.Compare(obj.Name, p.spare.obj.Name)) < 0 {
		p.spare = r
	}
}

// hasOwnPart reports whether p is more than the template on some nodes.
func (p *Pool) hasOwnPart() bool { return p.Patch != nil || len(p.Tweaks) > 0 }

// keepsSpare reports whether p has one before anything is refused. Spares take no more room than records may.
func (s *spec) keepsSpare(p *Pool) bool {
	return s.Rollout == nil && p.hasOwnPart() && s.sizeOf(p) <= stagedBytes/len(s.pools)
}

// spareBefore proposes one for what t ran before its own part was edited, if it has none. w is what it gets now.
func (s *spec) spareBefore(inv *inventory, t *target, w *wanted) []intent {
	if s.Rollout != nil || t.spare != nil {
		return nil
	}
	if t.serving() == nil && t.hasOwnPart() {
		w = s.ranPlain(inv, t)
	} else if w != nil && !w.copied {
		return nil
	}
	if w == nil || w.inputs == 0 {
		return nil
	}
	in := s.createSpare(inv, t, w, record{kind: w.version().kind, revision: w.revision, label: w.label, inputs: w.inputs, copied: w.copied}, 1)
	in.follows = false // neither it nor the workload's write is to wait for the other
	return []intent{in}
}

// ranPlain returns what the last status says that t ran, if that had no part of its own. A new pool must not start so.
func (s *spec) ranPlain(inv *inventory, t *target) *wanted {
	i := slices.IndexFunc(s.Previous.WorkloadSummary, func(summary pool.WorkloadSummary) bool { return summary.Pool == t.Name && summary.Revision != "" })
	if i < 0 {
		return nil
	}
	plain := *t.Pool
	plain.Patch, plain.Tweaks = nil, nil
	for _, from := range []*spec{s, inv.earlier()} {
		if from == nil {
			continue
		}
		if r, err := from.renderPool(&plain, ""); err == nil && r.revision == s.Previous.WorkloadSummary[i].Revision {
			return s.withSelector(inv, t, nil, from.label(r, r.revision))
		}
	}
	return nil
}

// spareAfter proposes one for what the spec asks of t, to follow the workload's write. w is nil if t is settled.
func (s *spec) spareAfter(inv *inventory, t *target, w *wanted) []intent {
	if !s.keepsSpare(t.Pool) || t.spare != nil && t.spare.inputs == t.inputs || w != nil && w.inputs != t.inputs {
		return nil
	}
	r, number := record{kind: s.wantedVersion(t).kind, revision: t.revision, inputs: t.inputs}, int64(2)
	if w != nil {
		r.label = w.label
	} else {
		r.label = cmp.Or(t.current.stamp.label, t.revision)
	}
	if t.spare != nil {
		number = t.spare.obj.Revision + 1
	}
	return []intent{s.createSpare(inv, t, w, r, number)}
}

func (s *spec) createSpare(inv *inventory, t *target, w *wanted, r record, number int64) intent {
	in := s.createRecord(inv, t, w, names.Hashed(s.Name, nameLimit, s.recordName(t.Name, &r), sparePrefix), number, &r)
	if in.leads = false; in.Verb != "" {
		setAnnotation(in.Object, stampKey, sparePrefix+" "+joinEntries("kind", r.kind, "revision", r.revision, "label", r.label, "inputs", r.inputs.String(), "copied", flag(r.copied)))
		in.Message = "the workload of pool " + t.Name + " may have to be made anew"
	}
	return in
}

// isRefusedSpare reports whether the server has refused the step's spare, as under a quota. The pool runs as well without.
func isRefusedSpare(step *reconcilekit.Step, err error) bool {
	r, ok := step.Object.(*appsv1.ControllerRevision)
	return ok && step.Verb == reconcilekit.Create && isSpare(r) && isRefusal(err)
}

// lacksOnlySpares reports whether some steps have failed, and all of them so.
func (d *decision) lacksOnlySpares(outcomes []reconcilekit.Outcome) (some bool) {
	for i, outcome := range outcomes {
		if outcome.Err != nil {
			if some = true; !isRefusedSpare(&d.Steps[i], outcome.Err) {
				return false
			}
		}
	}
	return some
}

// needsSpare reports whether the pool has one, and lacks what the spec asks for or has nothing else to say what it runs.
func (s *spec) needsSpare(t *target) bool {
	return t.spare != nil && (t.current == nil || t.current.stamp.inputs != t.inputs || s.keepsSpare(t.Pool))
}
