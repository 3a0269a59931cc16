package rgdconditions

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
)

// A pass is the state of one reconcile of a definition that is not being deleted.
type pass struct {
	*ResourceGraphDefinitionReconciler

	definition *unstructured.Unstructured // as it was read
	updated    *ResourceGraphDefinition   // the generation, and the status being made
	mark       *ConditionsMarker
	revisions  []storedRevision // newest first
	ignored    []string         // names of objects that have our label but are not revisions
	result     Result
	// registered says that this pass has handed a revision to the dynamic controller.
	registered bool
}

func (r *ResourceGraphDefinitionReconciler) runPass(ctx context.Context, stored *unstructured.Unstructured) (Result, error) {
	status, err := statusOf(stored)
	if err != nil {
		return Result{}, err
	}
	p := &pass{ResourceGraphDefinitionReconciler: r, definition: stored, updated: &ResourceGraphDefinition{Status: status}}
	p.updated.Generation = stored.GetGeneration()
	p.mark = NewConditionsMarkerFor(p.updated, WithClock(r.cfg.Clock))

	err = p.run(ctx)
	p.conclude(err)
	return p.result, errors.Join(err, r.writeStatus(ctx, stored, p.result.Status))
}

func (p *pass) run(ctx context.Context) error {
	if err := checkName(p.definition.GetName()); err != nil {
		return p.rejectSpec(err)
	}
	if err := p.loadRevisions(ctx); err != nil {
		return err
	}
	latest, err := p.resolve(ctx)
	if latest != nil {
		var accepted bool
		if accepted, err = p.serveLatest(ctx, *latest); accepted {
			if p.registered { // until then, instances may follow any older one
				p.prune(ctx)
			}
			return err
		}
	}
	// Whatever happened to the latest revision, the instances need one to follow.
	earlier, earlierErr := p.serveEarlier(ctx, latest, reconcilekit.IsTerminal(err))
	// After a failure that a retry may fix, such as a failed read, nothing is deleted.
	refused := reconcilekit.IsTerminal(err) || errors.Is(err, errKindTaken)
	if latest != nil && refused && earlierErr == nil && (earlier == nil || p.registered) {
		p.prune(ctx)
	}
	return errors.Join(err, earlierErr)
}

// checkName refuses a name that could not be the value of the label by which
// revisions and CRDs are found.
func checkName(name string) error {
	if errs := validation.IsValidLabelValue(name); len(errs) > 0 {
		return invalid(field.Invalid(field.NewPath("metadata", "name"), name, "is used as a label value, so it "+strings.Join(errs, "; ")))
	}
	return nil
}

// resolve returns the Active revision that holds the current spec. If there is
// none it issues one, waits or fails, and marks which.
func (p *pass) resolve(ctx context.Context) (*Entry, error) {
	for _, rev := range p.revisions {
		if err := p.adopt(ctx, rev); err != nil {
			return nil, fmt.Errorf("adopting GraphRevision %s: %w", rev.GetName(), err)
		}
	}
	spec, hash, err := readSpec(nested(p.definition.Object, "spec"))
	if err != nil {
		return nil, p.rejectSpec(err)
	}
	if p.anyTerminating() {
		p.mark.GraphRevisionsSettling()
		return nil, p.requeue()
	}
	if len(p.revisions) == 0 {
		return nil, p.issue(ctx, spec, hash)
	}
	latest := p.revisions[0]
	entry, known := latest.entryIn(p.registry)
	switch {
	case !known:
		p.mark.GraphRevisionsWarmingUp()
		return nil, p.requeue()
	case entry.Hash == hash:
		return p.checkState(entry)
	case latest.GetLabels()[RevisionHashLabel] == hash:
		// Another revision would come out the same, and so would the one after it.
		return nil, p.failRevision(fmt.Errorf("GraphRevision %s was stored with a spec other than the one given: "+
			"bring its CRD up to date with the definition's, then delete it", latest.GetName()))
	case entry.State == RevisionActive:
		p.mark.GraphRevisionsResolved(entry.Revision)
	}
	return nil, p.issue(ctx, spec, hash)
}

// checkState acts on the state of the revision that holds the current spec.
func (p *pass) checkState(entry Entry) (*Entry, error) {
	switch {
	case entry.State == RevisionPending:
		p.mark.GraphRevisionsAwaitingCompilation(entry.Revision)
		return nil, p.requeue()
	case entry.State == RevisionFailed:
		err := fmt.Errorf("revision %d did not compile", entry.Revision)
		if entry.Err != nil {
			err = fmt.Errorf("%v: %w", err, entry.Err)
		}
		return nil, p.rejectSpec(p.failRevision(err))
	case !entry.active():
		p.mark.GraphRevisionsAwaitingSettlement(entry.Revision)
		return nil, p.requeue()
	}
	p.mark.GraphRevisionsResolved(entry.Revision)
	p.mark.ResourceGraphValid()
	return &entry, nil
}

func (e Entry) active() bool { return e.State == RevisionActive && e.Graph != nil }

// requeue, rejectSpec and failRevision end a pass early. Each returns the pass's error.
func (p *pass) requeue() error {
	p.result.RequeueAfter = p.cfg.ProgressRequeueDelay
	return nil
}

func (p *pass) rejectSpec(err error) error {
	p.mark.ResourceGraphInvalid(err.Error())
	return err
}

func (p *pass) failRevision(err error) error {
	p.mark.GraphRevisionsUnresolved(err.Error())
	return err
}
