package poolsync

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/internal/names"
)

// Without a rollout strategy a pool has no [record], and the history has only templates. So once the
// server refuses a pool's own part of the spec, such as its patch, nothing but its workload says what
// it runs. The fallback then stores a spare: a record with no state, from which the pool is repaired
// and rebuilt until it has what the spec asks for.

// sparePrefix begins the stamp of a spare, and of no other ControllerRevision.
const sparePrefix = "spare=true"

func isSpare(r *appsv1.ControllerRevision) bool {
	return strings.HasPrefix(r.Annotations[stampKey], sparePrefix)
}

// offerSpare makes obj the pool's spare, unless the workload has moved on since it was stored.
func (p *poolMembers) offerSpare(obj *appsv1.ControllerRevision) {
	r, m := parseRecord(obj), p.serving()
	if m != nil && (m.version() != r.version() || m.stamp.inputs != r.inputs) {
		return
	}
	if p.spare == nil || obj.Name < p.spare.obj.Name {
		p.spare = &r
	}
}

// storeSpare proposes one for w, on which t is held, if nothing else could make that again.
func (s *spec) storeSpare(inv *inventory, t *target, w *wanted) []intent {
	if s.Rollout != nil || t.spare != nil || w == nil || !w.copied || w.inputs == 0 {
		return nil
	}
	r := record{kind: w.version().kind, revision: w.revision, label: w.label, inputs: w.inputs, copied: true}
	in := s.createRecord(inv, t, w, names.Hashed(s.Name, nameLimit, s.recordName(t.Name, &r), sparePrefix), 1, &r)
	if in.Verb != "" {
		setAnnotation(in.Object, stampKey, sparePrefix+" "+joinEntries("kind", r.kind, "revision", r.revision, "label", r.label, "inputs", r.inputs.String(), "copied", "true"))
	}
	in.leads, in.follows = false, false // neither it nor the workload's write is to wait for the other
	return []intent{in}
}

// needsSpare reports whether the pool has one, and still lacks what the spec asks for.
func (t *target) needsSpare() bool {
	return t.spare != nil && (t.current == nil || t.current.stamp.inputs != t.inputs)
}
