package rgdconditions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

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

// expectedName is the only name under which an object counts as a revision, so that
// no two can have the same number.
func (k registryKey) expectedName() string { return graphrevision.Name(k.definition, k.revision) }

// entryIn does not mistake the entry of a deleted revision with the same name for this one's.
func (s storedRevision) entryIn(registry RevisionRegistry) (Entry, bool) {
	entry, ok := registry.Get(s.definition, s.revision)
	if !ok || entry.UID != "" && entry.UID != s.GetUID() {
		return Entry{}, false
	}
	entry.Definition, entry.Revision = s.definition, s.revision
	return entry, true
}

func (p *pass) loadRevisions(ctx context.Context) error {
	name := p.definition.GetName()
	items, err := listByDefinition(ctx, p.reader(), revisionKind, name)
	if err != nil {
		return fmt.Errorf("listing GraphRevisions: %w", err)
	}
	for i := range items {
		rev := readRevision(&items[i])
		switch {
		case rev.definition != name || rev.GetName() != rev.expectedName():
			p.ignored = append(p.ignored, rev.GetName())
			continue
		case rev.GetDeletionTimestamp() != nil:
			p.terminating = append(p.terminating, rev)
		default:
			p.revisions = append(p.revisions, rev)
		}
		p.updated.Status.LastIssuedRevision = max(p.updated.Status.LastIssuedRevision, rev.revision)
	}
	if len(p.revisions) == 0 {
		p.registry.DeleteAll(name)
	}
	slices.SortFunc(p.revisions, func(a, b storedRevision) int { return cmp.Compare(b.revision, a.revision) })
	p.known = map[int64]Entry{}
	for _, rev := range p.revisions {
		if entry, ok := rev.entryIn(p.registry); ok {
			p.known[rev.revision] = entry
		}
	}
	return nil
}

// adopt takes over a revision that an earlier definition of the same name left behind.
func (p *pass) adopt(ctx context.Context, rev storedRevision) error {
	if child.ControlledBy(p.definition.GetUID(), rev) {
		return nil
	}
	refs, err := child.WithOwner(slices.DeleteFunc(rev.GetOwnerReferences(), isDefinition), p.reference())
	if err != nil {
		return err
	}
	return redactWrite(patch(ctx, p.Client, rev.Unstructured, func(u *unstructured.Unstructured) { u.SetOwnerReferences(refs) }))
}

func isDefinition(ref metav1.OwnerReference) bool {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == definitionKind.GroupKind()
}

func (p *pass) reference() metav1.OwnerReference {
	return *metav1.NewControllerRef(p.definition, definitionKind)
}

// issue makes the next revision, if the spec builds.
func (p *pass) issue(ctx context.Context, spec []byte, hash string) error {
	name, status := p.definition.GetName(), &p.updated.Status
	if len(p.revisions) > 0 && len(listAt(nested(p.definition.Object, "spec"), "resources")) == 0 &&
		len(listAt(nested(p.revisions[0].Object, "spec", "snapshot", "spec"), "resources")) > 0 {
		return p.rejectSpec(invalid(field.Required(field.NewPath("spec", "resources"),
			"an edit may not remove them all, which would delete every object of every instance: delete the instances instead")))
	}
	if _, err := build(ctx, p.builder, name, p.definition.GetGeneration(), spec, p.cfg.RGDConfig); err != nil {
		return p.rejectSpec(err)
	}
	p.mark.ResourceGraphValid()
	number, ok := p.nextNumber()
	if !ok {
		return p.failRevision(invalid(field.Invalid(field.NewPath("status", "lastIssuedRevision"), status.LastIssuedRevision, "cannot be increased")))
	}

	rev := newObject(revisionKind)
	rev.SetName(graphrevision.Name(name, number))
	labels := p.cfg.baseLabels(name)
	labels[RevisionHashLabel] = hash
	rev.SetLabels(labels)
	rev.SetOwnerReferences([]metav1.OwnerReference{p.reference()})
	rev.Object["spec"] = object{
		"revision": number,
		"snapshot": object{"name": name, "generation": p.definition.GetGeneration(), "spec": p.definition.DeepCopy().Object["spec"]},
	}
	err := p.confirmUnchanged(ctx)
	if err == nil {
		err = redactWrite(p.Create(ctx, rev))
	}
	if err != nil {
		return p.failRevision(fmt.Errorf("creating revision %d: %w", number, err))
	}
	status.LastIssuedRevision = number
	p.mark.GraphRevisionsCompiling(number)
	return p.requeue()
}

// nextNumber skips the numbers whose names an ignored object has.
func (p *pass) nextNumber() (number int64, ok bool) {
	taken := sets.New(p.ignored...)
	for number = max(p.updated.Status.LastIssuedRevision, 0); number < math.MaxInt64; number++ {
		if !taken.Has(graphrevision.Name(p.definition.GetName(), number+1)) {
			return number + 1, true
		}
	}
	return 0, false
}

// prune deletes all but the newest revisions and those being served. While
// none is, it keeps those not yet compiled, since any of them may be the one.
func (p *pass) prune(ctx context.Context) {
	if p.cfg.MaxGraphRevisions < 0 {
		return
	}
	var deletes child.Allowance
	for _, rev := range p.revisions[min(p.cfg.MaxGraphRevisions, len(p.revisions)):] {
		if p.registrations.isServing(rev.definition, rev.revision) || !p.registered && !p.known[rev.revision].compileFinished() {
			continue
		}
		if !deletes.Take(1) {
			p.result.RequeueAfter = p.cfg.ProgressRequeueDelay
			return
		}
		if err := p.confirmUnchanged(ctx); err != nil {
			p.reportPruning(err)
			return
		}
		if err := child.IgnoreNotFound(p.Delete(ctx, rev.Unstructured)); err != nil {
			p.reportPruning(fmt.Errorf("deleting GraphRevision %s: %w", rev.GetName(), err))
		}
	}
}

func (p *pass) reportPruning(err error) {
	if err != nil {
		p.result.PruneErr = errors.Join(p.result.PruneErr, err)
		p.result.RequeueAfter = p.cfg.ProgressRequeueDelay
	}
}

// removeKroFinalizers lets go of revisions that kro issued. Its controller, which
// we have replaced, puts Finalizer on each. Other finalizers stay.
func (p *pass) removeKroFinalizers(ctx context.Context, revisions []storedRevision) (errs error) {
	for _, rev := range revisions {
		errs = errors.Join(errs, child.IgnoreNotFound(p.setFinalizer(ctx, rev.Unstructured, false)))
	}
	return errs
}
