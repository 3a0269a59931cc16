package instanceset

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// reserveRevisions puts the storing of targets first among the pass's creates,
// and forgets those that do not fit.
func (p *planner) reserveRevisions() {
	h := &p.history
	h.revisions = slices.DeleteFunc(h.revisions, func(r *record) bool {
		if r.object != nil || r.foreign || p.reserve(1) {
			return false
		}
		h.incomplete = true
		delete(h.byHash, r.hash)
		return true
	})
}

// recordRevisions stores the targets, brings the rolls up to date with this
// pass's decisions, and deletes the revisions that nothing refers to. An instance
// joins a roll before it leaves another, so a crash cannot leave it in none.
func (p *planner) recordRevisions() error {
	p.fillRolls()
	var stale []*record
	for _, r := range p.history.revisions {
		if !r.foreign && !p.recorded(r) {
			stale = append(stale, r)
		}
	}
	slices.SortFunc(stale, func(a, b *record) int { return strings.Compare(a.hash, b.hash) })
	for _, gaining := range []bool{true, false} {
		for _, r := range stale {
			if r.gains() != gaining {
				continue
			}
			step, err := p.revisionStep(r)
			if err != nil {
				return fmt.Errorf("recording revision %s: %w", r.hash, err)
			}
			step.Disruptive = true
			if !gaining {
				step.Needs = p.history.written
				p.result.Add(step)
				continue
			}
			r.step = []int{p.result.Add(step)}
			p.history.written = append(p.history.written, r.step...)
		}
	}
	return nil
}

func (p *planner) fillRolls() {
	use := func(hash string) *record {
		r := p.history.byHash[hash]
		if r != nil {
			r.inUse = true
		}
		return r
	}
	for in := range p.all() {
		use(in.podRevision)
		if in.template == nil {
			continue
		}
		target, home := use(in.target), in.current
		if in.next != nil {
			home = in.next.hash
		} else if p.joinsTarget(in) {
			home = in.target
		}
		if r := use(home); r != nil {
			r.instances = r.instances.with(in.template.name, in.ordinal)
		} else if in.pod == nil && target != nil && p.set.Spec.FlatInstanceOrdinal {
			target.planned = target.planned.with(in.template.name, in.ordinal)
		}
	}
}

// recorded reports whether the stored revision is as it should be.
func (p *planner) recorded(r *record) bool {
	if r.object == nil {
		return false
	}
	if !r.inUse {
		return len(r.object.OwnerReferences) == 0 // an orphan that we have no use for is not ours
	}
	p.scratch = r.instances.appendText(p.scratch[:0])
	if string(p.scratch) != r.annotation(instancesAnnotation) {
		return false
	}
	p.scratch = r.planned.appendText(p.scratch[:0])
	return string(p.scratch) == r.annotation(plannedAnnotation) && metav1.GetControllerOfNoCopy(r.object) != nil &&
		r.object.Labels[p.keys.Set] == p.set.Name && r.object.Labels[p.keys.ManagedBy] == managedByValue
}

// gains reports whether the revision is new, or lists an instance that it did not.
func (r *record) gains() bool {
	if r.object == nil {
		return true
	}
	grew := func(now roll, key string) bool {
		before := parseRoll(nil, r.annotation(key)).grouped()
		for name, ordinals := range now.grouped() {
			if len(ordinals.Without(before[name])) > 0 {
				return true
			}
		}
		return false
	}
	return grew(r.instances, instancesAnnotation) || grew(r.planned, plannedAnnotation)
}

func (p *planner) revisionStep(r *record) (reconcilekit.Step, error) {
	switch {
	case r.object == nil:
		object, err := p.newRevision(r)
		return reconcilekit.Step{Verb: reconcilekit.Create, Object: object, Reason: ReasonRevision, Message: "keeps a template that instances use"}, err
	case !r.inUse:
		return reconcilekit.Step{Verb: reconcilekit.Delete, Object: r.object, Reason: ReasonRevision, Message: "no instance uses it"}, nil
	}
	object := r.object.DeepCopy()
	object.Labels = overlay(object.Labels, p.keys.ofSet(p.set.Name))
	r.writeRolls(object)
	reason := ReasonRevision
	if metav1.GetControllerOfNoCopy(object) == nil {
		reason, object.OwnerReferences = ReasonAdopt, append(object.OwnerReferences, p.ref)
	}
	step, err := edit.Merge(r.object, object)
	step.Reason, step.Message = reason, "records which instances are on it"
	return step, err
}

func (p *planner) newRevision(r *record) (*appsv1.ControllerRevision, error) {
	object := &appsv1.ControllerRevision{ObjectMeta: p.childMeta(p.set.Name + "-" + r.hash), Revision: r.number}
	object.Labels[revisionLabelKey] = r.hash
	if r.blueprint.customized {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, customizedAnnotation, "true")
	}
	r.writeRolls(object)
	canonical, err := revision.Canonical(r.blueprint)
	if err != nil {
		return nil, err
	}
	object.Data = revision.Data(canonical)
	return object, nil
}

func (r *record) writeRolls(object *appsv1.ControllerRevision) {
	setOrDelete(&object.ObjectMeta, instancesAnnotation, string(r.instances.appendText(nil)))
	setOrDelete(&object.ObjectMeta, plannedAnnotation, string(r.planned.appendText(nil)))
}

// setOrDelete sets an annotation, or removes it if the value is empty.
func setOrDelete(meta *metav1.ObjectMeta, key, value string) {
	if value == "" {
		delete(meta.Annotations, key)
	} else {
		metav1.SetMetaDataAnnotation(meta, key, value)
	}
}
