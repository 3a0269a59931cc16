package poolsync

import (
	"cmp"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
)

// target is one wanted pool: what it has, and what the spec asks of it.
type target struct {
	*Pool
	poolMembers
	inputs   digest
	revision string
	// rendered says that the pool is not settled, and was rendered. want is the
	// result, unless there was no room to keep it: use [spec.wantOf].
	rendered bool
	want     *wanted
	// wantReplicas, wantSizes and wantParts are what a rollout needs to know of the result.
	wantSizes    sizes
	wantReplicas *int32
	wantParts    []string
	name         string  // for a workload to create, or "" if none can be yet
	finding      finding // what keeps the pool from the spec, if anything
	invalid      bool    // or awaits a restore: either way it is not updated
	// deferred says that it was not rendered, because the pass could not write it.
	deferred bool
}

// render finds each pool's wanted revision, and what is wrong with its spec.
func (s *spec) render(inv *inventory, pools []Pool, now time.Time) []target {
	targets := make([]target, len(pools))
	writes, room := s.newBudget(), keptBytes
	for i := range s.round.order(len(pools)) {
		t := &targets[i]
		*t = target{Pool: &pools[i], poolMembers: inv.pools[i], inputs: pools[i].digest(s.shared)}
		if m := t.current; m != nil && m.stamp.inputs == t.inputs {
			t.revision = m.stamp.revision
		}
		// A rollout needs every revision. Otherwise a pool that this pass cannot
		// write need not be rendered.
		if s.Rollout == nil && t.needsWrite() {
			if _, tried := s.round.pools[t.Name]; tried {
				continue
			}
			if t.deferred = writes.isSpent() || !writes.admits(t); t.deferred {
				continue
			}
		}
		if err := t.render(s, inv); err != nil {
			t.invalid, t.finding = true, failure(pool.ReasonInvalidSpec, err)
		} else if t.current == nil {
			t.name, t.finding = s.freeName(inv, t)
		}
		// The fallback writes few of the pools that lack the template, and must come to them all.
		mayRest := s.round.fallsBack && t.current != nil && t.current.stamp.hasCount(t.Pool)
		if !t.invalid && t.needsWrite() && (t.current != nil || t.name != "") && !mayRest {
			writes.take()
		}
		if t.want == nil {
			continue
		}
		if t.rendered, t.wantReplicas = true, t.want.replicas(); s.Rollout != nil || s.round.fallsBack {
			t.wantParts, t.wantSizes = s.partsOf(t.want), sizesOf(t.want.rest, func(*corev1.PersistentVolumeClaim) bool { return true })
		}
		if room -= s.sizeOf(t.Pool); room < 0 {
			t.want = nil
		}
	}
	s.holdForRestore(inv, targets, now)
	return targets
}

// needsWrite reports whether that much is known without rendering the pool.
func (t *target) needsWrite() bool {
	m := t.current
	return m == nil || m.orphan || m.stamp.inputs != t.inputs || !m.stamp.hasCount(t.Pool)
}

// wantOf returns what the spec asks of a pool, or nil if it is settled.
func (s *spec) wantOf(inv *inventory, t *target) *wanted {
	if t.want != nil || !t.rendered {
		return t.want
	}
	again := *t
	_ = again.render(s, inv) // it succeeded before
	return again.want
}

// render fills in the revision and, unless the pool is settled, what is wanted.
func (t *target) render(s *spec, inv *inventory) error {
	if m := t.current; m != nil && m.stamp.inputs == t.inputs && m.isSettled(t.Pool) {
		return nil
	}
	return t.renderAnew(s, inv)
}

func (t *target) renderAnew(s *spec, inv *inventory) error {
	m := t.current
	known, _ := parseKept(t.revision)
	r, err := s.renderPool(t.Pool, known.spec)
	if err != nil {
		return err
	}
	label := r.revision
	k, stays := keep(t.Pool, m, r)
	switch {
	case m == nil:
	case stays:
		if r.revision, label = k.String(), noLabel; !m.rendered() {
			taken := *m
			taken.stamp.revision, t.current = r.revision, &taken
		}
	case !m.rendered():
		label, t.current = s.takeOver(m, r)
	case m.stamp.revision == r.revision:
		label = cmp.Or(m.stamp.label, label)
	}
	t.revision, t.want = r.revision, s.withSelector(inv, t, m, s.label(r, label))
	if m == nil {
		return nil
	}
	if stays {
		t.want = t.want.withPodOf(m)
	}
	return s.checkImmutable(m, t.want)
}

// isSettled reports whether m is as our last write, for the count of p, left it.
func (m *member) isSettled(p *Pool) bool {
	return !m.orphan && m.stamp.generation == m.obj.GetGeneration() && m.stamp.generation > 0 &&
		m.stamp.hasCount(p) && m.stamp.values == m.values
}

// rendering is a pool's workload with no revision label yet.
type rendering struct {
	kind     *pool.Kind
	obj      reconcilekit.Object
	revision string
	inputs   digest
}

// renderPool returns what the spec asks of a pool. known is its revision, if a
// stamp has saved us the hashing.
func (s *spec) renderPool(p *Pool, known string) (*rendering, error) {
	kind := s.Template.Kind
	r := &rendering{kind: kind, obj: kind.New(), revision: known, inputs: p.digest(s.shared)}
	if err := s.renderOnto(r.obj, p, noLabel); err != nil {
		return nil, err
	}
	if at := kind.Parts(r.obj).Replicas; p.interim && at != nil {
		*at = ptr.To(*p.Replicas)
	}
	p.config.applyTo(kind.Parts(r.obj).Template)
	maps.DeleteFunc(r.obj.GetAnnotations(), isBookkeeping)
	delete(r.obj.GetLabels(), setIDKey) // a template may have been copied from another set's workload
	setAnnotation(r.obj, setKey, s.Name)
	if p.FromNodes {
		setAnnotation(r.obj, fromNodesKey, p.NodeLabel)
	}
	if known == "" {
		data, err := revision.Canonical(kind.Parts(r.obj).Template)
		if err != nil {
			return nil, Invalid(field.Invalid(s.Template.path(), field.OmitValueType{}, err.Error()))
		}
		r.revision = revision.Hash(data)
	}
	return r, nil
}

// isBookkeeping picks out annotations that a template may have been copied from a
// cluster with. Over the last, we would fight the Deployment controller for ever.
func isBookkeeping(key, _ string) bool {
	return key == managedKey || key == stampKey || key == fromNodesKey || key == releasedKey || key == adoptedKey ||
		key == recordNoteKey || key == rollbackNoteKey || key == denialsNoteKey || key == "deployment.kubernetes.io/revision"
}

// label gives r its revision label. The result shares r's workload, so r must not be used again.
func (s *spec) label(r *rendering, value string) *wanted {
	if r.obj.GetLabels()[s.Keys.RevisionLabel] = r.revision; value != noLabel {
		r.obj.GetLabels()[s.Keys.RevisionLabel] = value
		r.kind.Parts(r.obj).Template.Labels[s.Keys.RevisionLabel] = value
	}
	return newWanted(r.kind, r.obj, r.revision, value, r.inputs)
}
