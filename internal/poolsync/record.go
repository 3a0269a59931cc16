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
// repaired and rebuilt. Its stamp says how the pool fares on it: on the workload
// that would raise a Deployment's generation, and a status can be lost.
//
// A record is written after its workload. So a crash may leave it behind, which
// only makes a rollout more careful, and never ahead.
type record struct {
	obj *appsv1.ControllerRevision
	progress
	kind, revision, label string
	inputs                digest
}

// progress is how a pool fares on one revision.
type progress struct {
	state rollout.State
	since time.Time
	// proven says that it has once succeeded.
	proven bool
}

// unfinished reports whether it is on its way or has failed. Making the workload
// anew changes neither, or deleting a failed one would lift a breach.
func (p progress) unfinished() bool {
	return p.state == rollout.Progressing || p.state == rollout.Failed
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
		"state", string(r.state), "since", r.since.UTC().Format(time.RFC3339Nano), "proven", proven)
}

// recordOf returns the newest record of c's revision or, if c is nil, of any.
func (s *slot) recordOf(c *child) *record {
	for _, r := range s.records {
		if c == nil || r.revision == c.revision() && r.kind == c.kind.GroupVersionKind.Kind {
			return r
		}
	}
	return nil
}

// revision names the pod template that c has, even if we did not render it.
func (c *child) revision() string { return cmp.Or(c.stamp.revision, "unknown") }

// recordPool keeps one record for s: that of c, which w is written over. Either
// may be nil, but not both.
func (p *planner) recordPool(s *slot, c *child, w *wanted) {
	if p.Rollout == nil {
		return
	}
	next := record{progress: progress{state: rollout.Progressing, since: p.seen.Now}}
	if w != nil {
		next.kind, next.revision, next.label, next.inputs = w.kind.GroupVersionKind.Kind, w.revision, w.label, w.inputs
	} else {
		next.kind, next.revision, next.inputs = c.kind.GroupVersionKind.Kind, c.stamp.revision, c.stamp.inputs
		next.label = cmp.Or(c.stamp.label, c.stamp.revision)
	}
	if c != nil && c.revision() == next.revision {
		next.progress = s.progressOf(c, p.seen.Now)
	} else if r := s.recordOf(nil); c == nil && r != nil && r.kind == next.kind && r.revision == next.revision && r.unfinished() {
		next.progress = r.progress
	}
	if len(s.records) == 1 && s.records[0].equals(&next) && len(s.records[0].obj.OwnerReferences) > 0 {
		return
	}

	name := names.Hashed(p.Name, nameLimit, p.id, s.Name, next.kind, next.revision, next.label, next.inputs.String())
	var number int64 = 1
	if len(s.records) > 0 {
		if number = s.records[0].obj.Revision; s.records[0].obj.Name != name {
			number++
		}
	}
	if i := slices.IndexFunc(s.records, func(r *record) bool { return r.obj.Name == name }); i >= 0 {
		p.keep(s, s.records[i].obj, number, next.String(), "pool "+s.Name+" is "+string(next.state)+" on revision "+next.revision)
	} else if !p.createRecord(s, w, name, number, &next) {
		return
	}
	for _, r := range s.records {
		if r.obj.Name != name {
			p.discard(s, r.obj, "pool "+s.Name+" has moved on")
		}
	}
}

func (r *record) equals(other *record) bool {
	return r.kind == other.kind && r.revision == other.revision && r.label == other.label && r.inputs == other.inputs &&
		r.state == other.state && r.since.Equal(other.since) && r.proven == other.proven
}

func (p *planner) createRecord(s *slot, w *wanted, name string, number int64, r *record) bool {
	var err error
	if w == nil {
		if w, err = p.render(s.Pool, s.inputs, s.revision); err != nil {
			p.fail(s, pool.ReasonInvalidSpec, err)
			return false
		}
		p.label(w, r.label)
	}
	workload := w.object()
	if at := w.kind.Parts(workload).Replicas; at != nil {
		*at = nil
	}
	data, err := revision.Canonical(&workload)
	if err != nil {
		p.fail(s, pool.ReasonFailed, err)
		return false
	}
	obj := p.newRevision(name, s.Name, number, data)
	setAnnotation(obj, stampKey, r.String())
	return p.createRevision(s, obj, "pool "+s.Name+" may come to be held on revision "+r.revision)
}

// recall returns what a held pool is to stay on, with the count that it wants now.
func (p *planner) recall(s *slot) *wanted {
	c := s.serving()
	w := cmp.Or(s.earlier, p.decode(s.recordOf(c)))
	if w == nil {
		w = p.reconstruct(s, c)
	}
	w.setReplicas(s.want.replicas())
	return w
}

// reconstruct stands in for a record that was never made, as after a crash, or
// when a strategy arrives together with the edit that it is to hold back.
func (p *planner) reconstruct(s *slot, c *child) *wanted {
	if w := p.renderEarlier(s); w != nil && w.inputs == c.stamp.inputs && w.revision == c.revision() {
		p.label(w, cmp.Or(c.stamp.label, w.revision))
		return w
	}
	w := snapshot(c)
	setAnnotation(w.rest, setKey, p.Name)
	return w
}

// decode returns what r holds, or nil if there is no reading it.
func (s *spec) decode(r *record) *wanted {
	if r == nil || s.kindNamed(r.kind) == nil {
		return nil
	}
	kind := s.kindNamed(r.kind)
	workload := kind.New()
	if err := decode.Unmarshal(r.obj.Data.Raw, workload); err != nil || *kind.Parts(workload).Selector == nil {
		return nil
	}
	w := split(kind, workload)
	w.revision, w.label, w.inputs = r.revision, r.label, r.inputs
	return w
}

// snapshot takes c's word for what we set, and so keeps any drift that it has.
func snapshot(c *child) *wanted {
	w := split(c.kind, clone(c.obj))
	w.revision, w.label, w.inputs = c.revision(), cmp.Or(c.stamp.label, c.revision()), c.stamp.inputs
	ours := parseManaged(c.obj.GetAnnotations()[managedKey])
	w.rest.SetFinalizers(nil)
	w.rest.SetAnnotations(ours.annotations.only(c.obj.GetAnnotations()))
	if !c.rendered() {
		delete(w.pod.Annotations, restartedAt)
		return w
	}
	w.rest.SetLabels(ours.labels.only(c.obj.GetLabels()))
	w.pod.Labels, w.pod.Annotations = ours.podLabels.only(w.pod.Labels), ours.podAnnotations.only(w.pod.Annotations)
	for _, f := range w.fields(w.rest, false) {
		if !ours.fields.has(f.name) {
			f.want.SetZero()
		}
	}
	return w
}
