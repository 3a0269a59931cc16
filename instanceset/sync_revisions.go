package instanceset

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// takeUnpatchable turns the patches of revisions that can never succeed from errors into steps
// that create a copy. The server compares a revision's data byte for byte after encoding it anew,
// so it refuses every patch of one that was restored with spaces. A read in JSON does not show those.
func takeUnpatchable(ctx context.Context, steps []reconcilekit.Step, outcomes []reconcilekit.Outcome, err error) (copies reconcilekit.Plan, _ error) {
	if err == nil {
		return copies, nil
	}
	others := []error{ctx.Err()}
	for i, outcome := range outcomes {
		if wanted, ok := steps[i].Object.(*appsv1.ControllerRevision); ok && steps[i].Verb == reconcilekit.Patch && refusesData(outcome.Err) {
			copies.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: history.Copy(wanted), Reason: ReasonRevision,
				Message: "takes the place of " + wanted.Name + ", which the server cannot patch"})
			outcomes[i].Err = nil
		}
		others = append(others, outcomes[i].Err)
	}
	if copies.Steps == nil {
		return copies, err
	}
	return copies, errors.Join(others...)
}

func refusesData(err error) bool {
	var refusal apierrors.APIStatus
	return apierrors.IsInvalid(err) && errors.As(err, &refusal) && refusal.Status().Details != nil &&
		slices.ContainsFunc(refusal.Status().Details.Causes, func(c metav1.StatusCause) bool { return c.Field == "data" })
}

// makeCopies adds its steps to the plan. The next pass deletes the originals, and does what waited for the patches.
func makeCopies(ctx context.Context, run pass.Pass, plan *reconcilekit.Plan, copies reconcilekit.Plan) error {
	if copies.Steps == nil {
		return nil
	}
	_, err := run.Apply(ctx, &copies)
	plan.Steps = append(plan.Steps, copies.Steps...)
	plan.RecheckAfter(pass.Soon)
	return err
}
