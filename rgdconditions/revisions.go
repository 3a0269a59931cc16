package rgdconditions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

// A storedRevision is a GraphRevision as it was read.
type storedRevision struct {
	*unstructured.Unstructured
	registryKey
}

func readRevision(obj *unstructured.Unstructured) storedRevision {
	number, _, _ := unstructured.NestedInt64(obj.Object, "spec", "revision")
	return storedRevision{obj, registryKey{stringAt(nested(obj.Object, "spec", "snapshot"), "name"), number}}
}

// properName is the only name under which an object counts as a revision, so that
// no two can claim one number.
func (k registryKey) properName() string { return graphrevision.Name(k.definition, k.revision) }

func (s storedRevision) terminating() bool { return s.GetDeletionTimestamp() != nil }

// entryIn does not mistake the entry of a deleted namesake for this revision's.
func (s storedRevision) entryIn(registry RevisionRegistry) (Entry, bool) {
	entry, ok := registry.Get(s.definition, s.revision)
	if !ok || entry.UID != "" && entry.UID != s.GetUID() {
		return Entry{}, false
	}
	entry.Definition, entry.Revision = s.definition, s.revision
	return entry, true
}

func (p *pass) loadRevisions(ctx context.Context) error {
	name := p.stored.GetName()
	items, err := listNamed(ctx, p.reader(), revisionKind, name)
	if err != nil {
		return fmt.Errorf("listing GraphRevisions: %w", err)
	}
	for i := range items {
		if rev := readRevision(&items[i]); rev.definition == name && rev.GetName() == rev.properName() {
			p.revisions = append(p.revisions, rev)
		} else {
			p.ignored = append(p.ignored, rev.GetName())
		}
	}
	if len(p.revisions) == 0 {
		p.registry.DeleteAll(name)
		return nil
	}
	slices.SortFunc(p.revisions, func(a, b storedRevision) int { return cmp.Compare(b.revision, a.revision) })
	p.draft.Status.LastIssuedRevision = max(p.draft.Status.LastIssuedRevision, p.revisions[0].revision)
	return nil
}

// adopt takes over a revision that an earlier definition of the same name left behind.
func (p *pass) adopt(ctx context.Context, rev storedRevision) error {
	if rev.terminating() || child.ControlledBy(p.stored.GetUID(), rev) {
		return nil
	}
	refs, err := child.WithOwner(slices.DeleteFunc(rev.GetOwnerReferences(), isDefinition), p.reference())
	if err != nil {
		return err
	}
	return patch(ctx, p.Client, rev.Unstructured, func(u *unstructured.Unstructured) { u.SetOwnerReferences(refs) })
}

func isDefinition(ref metav1.OwnerReference) bool {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == definitionKind.GroupKind()
}

func (p *pass) reference() metav1.OwnerReference {
	return *metav1.NewControllerRef(p.stored, definitionKind)
}

func (p *pass) settling() bool { return slices.ContainsFunc(p.revisions, storedRevision.terminating) }

// issue makes the next revision, if the spec builds.
func (p *pass) issue(ctx context.Context, spec []byte, hash string) error {
	name, status := p.stored.GetName(), &p.draft.Status
	if _, err := build(ctx, p.builder, name, p.stored.GetGeneration(), spec, p.cfg.RGDConfig); err != nil {
		return p.refuse(err)
	}
	p.mark.ResourceGraphValid()
	number, ok := p.nextNumber()
	if !ok {
		return p.unresolved(invalid(field.Invalid(field.NewPath("status", "lastIssuedRevision"), status.LastIssuedRevision, "has no successor")))
	}

	rev := newObject(revisionKind)
	rev.SetName(graphrevision.Name(name, number))
	labels := p.cfg.baseLabels(name)
	labels[RevisionHashLabel] = hash
	rev.SetLabels(labels)
	rev.SetOwnerReferences([]metav1.OwnerReference{p.reference()})
	rev.Object["spec"] = object{
		"revision": number,
		"snapshot": object{"name": name, "generation": p.stored.GetGeneration(), "spec": p.stored.DeepCopy().Object["spec"]},
	}
	if err := p.Create(ctx, rev); err != nil {
		return p.unresolved(fmt.Errorf("creating revision %d: %w", number, err))
	}
	status.LastIssuedRevision = number
	p.mark.GraphRevisionsCompiling(number)
	return p.wait()
}

// nextNumber steps past the names that ignored objects have taken.
func (p *pass) nextNumber() (number int64, ok bool) {
	taken := sets.New(p.ignored...)
	for number = max(p.draft.Status.LastIssuedRevision, 0); number < math.MaxInt64; number++ {
		if !taken.Has(graphrevision.Name(p.stored.GetName(), number+1)) {
			return number + 1, true
		}
	}
	return 0, false
}

// prune deletes all but the newest revisions and the one being served. While
// none is, it spares those not yet compiled, since any of them may be the one.
func (p *pass) prune(ctx context.Context) {
	if p.cfg.MaxGraphRevisions < 0 {
		return
	}
	for _, rev := range p.revisions[min(p.cfg.MaxGraphRevisions, len(p.revisions)):] {
		entry, _ := rev.entryIn(p.registry)
		if p.served.follows(rev.definition, rev.revision) || !p.registered && !entry.final() {
			continue
		}
		if err := p.Delete(ctx, rev.Unstructured); err != nil && !apierrors.IsNotFound(err) {
			p.result.PruneErr = errors.Join(p.result.PruneErr, fmt.Errorf("deleting GraphRevision %s: %w", rev.GetName(), err))
			p.result.RequeueAfter = p.cfg.ProgressRequeueDelay
		}
	}
}
