package poolsync

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// record is the ControllerRevision that a rollout keeps for a pool. Its data is
// the workload as we last set it, without its count, so that a held pool can be
// repaired and rebuilt. Its stamp has the pool's rollout state. Storing that on the
// workload would raise a Deployment's generation, and a status can be lost.
//
// A record is written after its workload. So after a crash it can only be out of
// date, which makes a rollout wait longer and never lets it skip a step.
type record struct {
	obj *appsv1.ControllerRevision
	progress
	kind, revision, label string
	inputs                digest
	// good is the [version] that the pool had when a rollout last succeeded on every
	// pool. It is "" if that is this one, or there is none.
	good string
}

func parseRecord(obj *appsv1.ControllerRevision) record {
	r := record{obj: obj}
	for name, value := range entries(obj.Annotations[stampKey]) {
		switch name {
		case "kind":
			r.kind = value
		case "revision":
			r.revision = value
		case "label":
			r.label = value
		case "inputs":
			r.inputs = parseDigest(value)
		case "good":
			r.good = value
		case "state":
			r.state = rollout.State(value)
		case "since":
			r.since, _ = time.Parse(time.RFC3339Nano, value) // zero counts as now
		case "proven":
			r.proven = value == "true"
		}
	}
	return r
}

func (r *record) String() string {
	var proven string
	if r.proven {
		proven = "true"
	}
	return joinEntries("kind", r.kind, "revision", r.revision, "label", r.label, "inputs", r.inputs.String(),
		"state", string(r.state), "since", r.since.UTC().Format(time.RFC3339Nano), "proven", proven, "good", r.good)
}

// recordOf returns the newest record of m's revision or, if m is nil, of any.
func (p *poolMembers) recordOf(m *member) *record {
	for _, r := range p.records {
		if m == nil || r.revision == m.revision() && r.kind == m.kind.GroupVersionKind.Kind {
			return r
		}
	}
	return nil
}

// recordPool keeps exactly one record for t. m is its workload, and w is what this
// pass writes to that. Either may be nil, but not both.
func (s *spec) recordPool(inv *inventory, g gate, t *target, turn turn, m *member, w *wanted, now time.Time) []intent {
	if s.Rollout == nil {
		return nil
	}
	next := record{progress: progress{state: rollout.Progressing, since: t.reading(now)}}
	if w != nil {
		next.kind, next.revision, next.label, next.inputs = w.kind.GroupVersionKind.Kind, w.revision, w.label, w.inputs
	} else {
		next.kind, next.revision, next.inputs = m.kind.GroupVersionKind.Kind, m.stamp.revision, m.stamp.inputs
		next.label = cmp.Or(m.stamp.label, m.stamp.revision)
	}
	if m != nil && m.revision() == next.revision {
		next.progress = t.progressOf(m, now)
	} else if r := t.recordOf(nil); m == nil && r != nil && r.kind == next.kind && r.revision == next.revision && r.unfinished() {
		next.progress = r.progress
		next.since = t.checkedSince(r.since, now)
	}
	if good := turn.lastGood; !turn.goodEverywhere && (good != version{next.kind, next.revision} || !next.hasSucceeded()) {
		next.good = good.String()
	}
	if len(t.records) == 1 && t.records[0].equals(&next) && len(t.records[0].obj.OwnerReferences) > 0 {
		return nil
	}

	name := names.Hashed(s.Name, nameLimit, s.id, t.Name, next.kind, next.revision, next.label, next.inputs.String())
	var number int64 = 1
	if len(t.records) > 0 {
		if number = t.records[0].obj.Revision; t.records[0].obj.Name != name {
			number++
		}
	}
	intents := make([]intent, 1)
	if i := slices.IndexFunc(t.records, func(r *record) bool { return r.obj.Name == name }); i >= 0 {
		intents[0] = s.keepRevision(t.records[i].obj, number, next.String(), "pool "+t.Name+" is "+string(next.state)+" on revision "+next.revision)
	} else if intents[0] = s.createRecord(&inv.history, t, w, name, number, &next); intents[0].Verb == "" {
		return intents
	}
	for _, r := range t.records {
		if r.obj.Name != name {
			intents = append(intents, s.discardRevision(g, r.obj, "pool "+t.Name+" has moved on"))
		}
	}
	return intents
}

func (r *record) equals(other *record) bool {
	return r.kind == other.kind && r.revision == other.revision && r.label == other.label && r.inputs == other.inputs &&
		r.state == other.state && r.since.Equal(other.since) && r.proven == other.proven && r.good == other.good
}

func (s *spec) createRecord(h *history, t *target, w *wanted, name string, number int64, r *record) intent {
	if w == nil {
		rendered, err := s.renderPool(t.Pool, t.revision)
		if err != nil {
			return intent{finding: failure(pool.ReasonInvalidSpec, err)}
		}
		w = s.label(rendered, r.label).withSetID(t.current.setID())
	}
	workload := w.withReplicas(nil).object()
	data, err := revision.Canonical(&workload)
	if err != nil {
		return intent{finding: failure(pool.ReasonFailed, err)}
	}
	obj := s.newRevision(name, t.Name, number, data)
	setAnnotation(obj, stampKey, r.String())
	return h.createRevision(obj, "pool "+t.Name+" may come to be held on revision "+r.revision)
}

// heldOn returns the workload that a held pool keeps, with the replica count that the spec gives it now.
func (s *spec) heldOn(inv *inventory, t *target, turn turn) *wanted {
	m := t.serving()
	w, isNew := s.decode(t.recordOf(m)), turn.earlier != version{}
	if isNew {
		w = inv.renderEarlier(t.Pool, "")
	}
	// No record was made after a crash, or when a strategy arrives together with
	// the edit that it is to hold back.
	if w == nil {
		if w = inv.renderEarlier(t.Pool, m.stamp.label); w == nil || w.inputs != m.stamp.inputs || w.revision != m.revision() {
			w = snapshot(m)
			setAnnotation(w.rest, setKey, s.Name)
		}
	}
	if m != nil || isNew {
		w = w.withSetID(s.setIDFor(inv, t, w.kind, m))
	}
	return w.withReplicas(t.wantReplicas)
}

// decode returns the workload in r, or nil if it cannot be read.
func (s *spec) decode(r *record) *wanted {
	if r == nil || s.kindNamed(r.kind) == nil {
		return nil
	}
	kind := s.kindNamed(r.kind)
	workload := kind.New()
	if err := decode.Unmarshal(r.obj.Data.Raw, workload); err != nil || *kind.Parts(workload).Selector == nil {
		return nil
	}
	return newWanted(kind, workload, r.revision, r.label, r.inputs)
}

// snapshot reads what we set from the workload itself, for a pool that has no
// record. Edits that others made to those fields are therefore kept.
func snapshot(m *member) *wanted {
	w := newWanted(m.kind, clone(m.obj), m.revision(), cmp.Or(m.stamp.label, m.revision()), m.stamp.inputs)
	ours := parseManaged(m.obj.GetAnnotations()[managedKey])
	w.rest.SetFinalizers(nil)
	w.rest.SetAnnotations(ours.annotations.Only(m.obj.GetAnnotations()))
	if !m.rendered() {
		delete(w.pod.Annotations, restartedAt)
		return w
	}
	w.rest.SetLabels(ours.labels.Only(m.obj.GetLabels()))
	w.pod.Labels, w.pod.Annotations = ours.podLabels.Only(w.pod.Labels), ours.podAnnotations.Only(w.pod.Annotations)
	for _, f := range w.fields(w.rest, false) {
		if !ours.fields.Has(f.name) {
			f.want.SetZero()
		}
	}
	return w
}
