package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// Write is a step that creates, edits or deletes a revision. It lacks a reason.
type Write struct {
	reconcilekit.Step
	Hash string
	// Stores says that the revision is new, or comes back from history.
	Stores bool
	// Gains says that the revision is new, lists an instance that it did not, or takes the place of another.
	Gains bool
	// Trims says that the step only takes instances off the revision.
	Trims bool
	// Adopts says that the step gives the revision its owner.
	Adopts bool
}

// Writes returns what brings the stored revisions in line with u, those that
// gain first. It stores at most limit, and keeps as many as keep that are not needed.
// The metadata of base is what every revision has, and its name is the set's.
func (u Usage) Writes(base *metav1.ObjectMeta, limit, keep int) ([]Write, error) {
	var gaining []Write
	u.keepRestore()
	others, err := u.retirements(base.OwnerReferences[0], keep)
	if err != nil {
		return nil, err
	}
	others = append(u.history.replacedToDelete(), others...)
	labelled := labels.SelectorFromValidatedSet(base.Labels)
	for i, r := range u.history.revisions {
		record := &u.records[i]
		record.restoring = u.Restoring
		if r.Taken || !record.needed || r.Object == nil && (limit <= 0 || r.blueprint == nil) || r.recorded(record, base.OwnerReferences[0].UID, labelled) {
			continue
		}
		w, err := r.write(record, base, u.history.suffixFor(r))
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
	slices.SortStableFunc(others, byHash)
	return append(gaining, others...), nil
}

// keepRestore leaves a revision to hold that list in a set that is scaled to zero.
func (u Usage) keepRestore() {
	if len(u.Restoring) == 0 || slices.ContainsFunc(u.records, func(r Record) bool { return r.needed }) {
		return
	}
	if at := slices.IndexFunc(u.history.revisions, func(r *Revision) bool { return r.annotation(restoringKey) != "" }); at >= 0 {
		u.Of(u.history.revisions[at].Hash)
	}
}

// recorded reports whether the stored revision is as it should be.
func (r *Revision) recorded(record *Record, owner types.UID, labelled labels.Selector) bool {
	return r.Object != nil && r.Number == r.Object.Revision && record.isOn(r) && child.ControlledBy(owner, r.Object) && labelled.Matches(labels.Set(r.Object.Labels))
}

func (r *Revision) write(record *Record, base *metav1.ObjectMeta, suffix string) (w Write, err error) {
	seen := cmp.Or(r.Object, r.retired)
	if seen == nil {
		canonical, err := revision.Canonical(r.blueprint)
		object := &appsv1.ControllerRevision{ObjectMeta: *base.DeepCopy(), Data: revision.Data(canonical)}
		object.Name, object.Labels[appsv1.ControllerRevisionHashLabelKey] = base.Name+"-"+r.Hash+suffix, r.Hash
		r.describe(object, record)
		return Write{Step: reconcilekit.Step{Verb: reconcilekit.Create, Object: object, Message: "keeps a template that instances use"}, Stores: true, Gains: true}, err
	}
	object := seen.DeepCopy()
	object.Labels = labels.Merge(object.Labels, base.Labels)
	r.describe(object, record)
	w.Adopts, w.Stores = child.Adopt(object, base.OwnerReferences[0]), r.Object == nil
	w.Step, err = edit.Merge(seen, object)
	w.Message, w.Gains = "records which instances are on it", w.Stores || record.exceeds(r) || w.Adopts && r.replaced != nil
	others := child.Keys(instancesKey)
	w.Trims = !w.Gains && !w.Adopts && object.Revision == seen.Revision && maps.Equal(object.Labels, seen.Labels) && maps.Equal(others.Strip(object.Annotations), others.Strip(seen.Annotations))
	return w, err
}

func (r *Revision) describe(object *appsv1.ControllerRevision, record *Record) {
	record.annotate(object)
	if object.Revision = r.Number; r.Object == nil && r.blueprint.Customized {
		child.Annotate(object, customizedKey, "true")
	}
}
