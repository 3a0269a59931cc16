package rgdconditions

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

// A pass is the state of one reconcile of a definition.
type pass struct {
	*ResourceGraphDefinitionReconciler

	definition  *unstructured.Unstructured // as it was read
	updated     *ResourceGraphDefinition   // the generation, and the status being made
	mark        *ConditionsMarker
	wasReady    bool             // at this generation, when the pass began
	revisions   []storedRevision // newest first, without the terminating ones
	terminating []storedRevision
	ignored     []string // names of objects that have our label but are not revisions
	seenCRDs    crdNames // those that this pass has read by name, and found
	result      Result
	// known has the registry's entries, by revision. They are read once, since the compiler runs meanwhile:
	// a revision that was passed over as not compiled must not then be pruned as compiled and unused.
	known map[int64]Entry
	// registered says that this pass has handed a revision of the current kind to the dynamic controller.
	registered bool
}

func (r *ResourceGraphDefinitionReconciler) newPass(definition *unstructured.Unstructured, status ResourceGraphDefinitionStatus) *pass {
	p := &pass{ResourceGraphDefinitionReconciler: r, definition: definition, seenCRDs: crdNames{}, updated: &ResourceGraphDefinition{Status: status}}
	p.updated.Generation = definition.GetGeneration()
	ready := meta.FindStatusCondition(status.Conditions, Ready)
	p.wasReady = ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == p.updated.Generation
	p.mark = NewConditionsMarkerFor(p.updated, WithClock(r.cfg.Clock))
	return p
}

// finish writes the status of a pass that ended with err.
func (p *pass) finish(ctx context.Context, err error) (Result, error) {
	p.conclude(err)
	return p.result, errors.Join(err, p.writeStatus(ctx, p.definition, p.result.Status))
}

func (p *pass) run(ctx context.Context) error {
	if err := checkName(p.definition.GetName()); err != nil {
		return p.rejectSpec(err)
	}
	if err := p.loadRevisions(ctx); err != nil {
		return err
	}
	mayPrune, err := p.serveCurrentKind(ctx)
	resolved, formerErr := p.serveFormerKinds(ctx)
	if mayPrune && resolved {
		p.prune(ctx)
	}
	p.reportPruning(p.removeKroFinalizers(ctx, p.terminating))
	return errors.Join(err, formerErr, p.serveStranded(ctx))
}

// serveCurrentKind serves the latest revision, or else an earlier one, and
// reports whether it is known which revisions the instances no longer need.
func (p *pass) serveCurrentKind(ctx context.Context) (mayPrune bool, _ error) {
	latest, err := p.resolve(ctx)
	if latest != nil {
		var accepted bool
		if accepted, err = p.serveLatest(ctx, *latest); accepted {
			return p.registered, err // until it is registered, instances may follow any older one
		}
	}
	// Whatever happened to the latest revision, the instances need one to follow.
	earlier, earlierErr := p.serveEarlier(ctx, latest, reconcilekit.IsTerminal(err))
	// After a failure that a retry may fix, such as a failed read, nothing is deleted.
	refused := reconcilekit.IsTerminal(err) || errors.Is(err, errKindTaken)
	return latest != nil && refused && earlierErr == nil && (earlier == nil || p.registered), errors.Join(err, earlierErr)
}

// confirmUnchanged reads the definition again, and returns a Conflict if it is no
// longer what this pass works from. The process may have been paused since, while
// another copy of the operator served a newer spec.
func (p *pass) confirmUnchanged(ctx context.Context) error {
	name := p.definition.GetName()
	current, err := p.read(ctx, name)
	if apierrors.IsNotFound(err) || err == nil && DefinitionChanged(p.definition, current) {
		return apierrors.NewConflict(GroupVersion.WithResource("resourcegraphdefinitions").GroupResource(), name, errors.New("it changed during the pass"))
	}
	return err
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
	if len(p.revisions) == 0 {
		return nil, p.issue(ctx, spec, hash)
	}
	latest := p.revisions[0]
	entry, known := p.known[latest.revision]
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
	p.markFailure(GraphRevisionsResolved, p.mark.GraphRevisionsUnresolved, err)
	return err
}

// markFailure calls markFalse, unless a write only lost a race. That fails no
// condition, and leaves a Ready definition Ready.
func (p *pass) markFailure(conditionType string, markFalse func(message string), err error) {
	switch {
	case !apierrors.IsConflict(err):
		markFalse(err.Error())
	case !p.wasReady:
		p.mark.marker.MarkUnknown(conditionType, conditions.ReasonRetrying, err.Error())
	}
}
