package history

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// Usage says which revisions are needed, and who is on each.
type Usage struct {
	history *History
	lists   []Lists // by the revision's index
}

// Lists are the instances that a revision is to list.
type Lists struct {
	Instances, Planned ordinals.List

	needed bool
	first  [1]ordinals.Entry // backs Instances, so that a revision for each instance allocates nothing
}

// NewUsage returns a Usage that needs no revision yet.
func (h *History) NewUsage() Usage { return Usage{h, make([]Lists, len(h.revisions))} }

// Of marks a revision as needed, and returns its lists for appending to, or nil
// if there is no such revision.
func (u Usage) Of(hash string) *Lists {
	r := u.history.byHash[hash]
	if r == nil {
		return nil
	}
	lists := &u.lists[r.index]
	if !lists.needed {
		lists.needed, lists.Instances = true, lists.first[:0]
	}
	return lists
}

// Write is a step that creates, edits or deletes a revision. It lacks a reason.
type Write struct {
	reconcilekit.Step
	Hash string
	// Gains says that the revision is new, or lists an instance that it did not.
	Gains bool
	// Adopts says that the step gives the revision its owner.
	Adopts bool
}

// Writes returns what brings the stored revisions in line with u, those that
// gain first. It creates at most limit. The metadata of base is what every
// revision has, and its name is the set's.
func (u Usage) Writes(base *metav1.ObjectMeta, limit int) ([]Write, error) {
	var gaining, others []Write
	labelled := labels.SelectorFromValidatedSet(base.Labels)
	for i, r := range u.history.revisions {
		lists := &u.lists[i]
		if r.Taken || r.Object == nil && limit <= 0 || r.recorded(lists, labelled) {
			continue
		}
		w, err := r.write(lists, base)
		if err != nil {
			return nil, fmt.Errorf("recording revision %s: %w", r.Hash, err)
		}
		if r.Object == nil {
			limit--
		}
		if w.Hash = r.Hash; w.Gains {
			gaining = append(gaining, w)
		} else {
			others = append(others, w)
		}
	}
	byHash := func(a, b Write) int { return strings.Compare(a.Hash, b.Hash) }
	slices.SortFunc(gaining, byHash)
	slices.SortFunc(others, byHash)
	return append(gaining, others...), nil
}

// recorded reports whether the stored revision is as it should be.
func (r *Revision) recorded(lists *Lists, labelled labels.Selector) bool {
	switch {
	case r.Object == nil:
		return !lists.needed
	case !lists.needed:
		return len(r.Object.OwnerReferences) == 0 // an orphan that we have no use for is not ours
	}
	return lists.Instances.Is(r.annotation(instancesKey)) && lists.Planned.Is(r.annotation(plannedKey)) &&
		metav1.GetControllerOfNoCopy(r.Object) != nil && labelled.Matches(labels.Set(r.Object.Labels))
}

func (r *Revision) write(lists *Lists, base *metav1.ObjectMeta) (w Write, err error) {
	switch {
	case !lists.needed:
		return Write{Step: reconcilekit.Step{Verb: reconcilekit.Delete, Object: r.Object, Message: "no instance uses it"}}, nil
	case r.Object == nil:
		canonical, err := revision.Canonical(r.blueprint)
		object := &appsv1.ControllerRevision{ObjectMeta: *base.DeepCopy(), Revision: r.Number, Data: revision.Data(canonical)}
		object.Name, object.Labels[appsv1.ControllerRevisionHashLabelKey] = base.Name+"-"+r.Hash, r.Hash
		if lists.annotate(object); r.blueprint.Customized {
			child.Annotate(object, customizedKey, "true")
		}
		return Write{Step: reconcilekit.Step{Verb: reconcilekit.Create, Object: object, Message: "keeps a template that instances use"}, Gains: true}, err
	}
	object := r.Object.DeepCopy()
	object.Labels = labels.Merge(object.Labels, base.Labels)
	lists.annotate(object)
	if w.Adopts = metav1.GetControllerOfNoCopy(object) == nil; w.Adopts {
		object.OwnerReferences = append(object.OwnerReferences, base.OwnerReferences...)
	}
	w.Step, err = edit.Merge(r.Object, object)
	w.Message, w.Gains = "records which instances are on it", lists.Instances.Exceeds(r.Instances()) || lists.Planned.Exceeds(r.Planned())
	return w, err
}

func (l *Lists) annotate(object *appsv1.ControllerRevision) {
	child.Annotate(object, instancesKey, l.Instances.String())
	child.Annotate(object, plannedKey, l.Planned.String())
}
