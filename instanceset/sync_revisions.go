package instanceset

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// takeUnpatchable turns the patches of revisions that can never succeed from errors into steps
// that create a copy.
func takeUnpatchable(ctx context.Context, steps []reconcilekit.Step, outcomes []reconcilekit.Outcome, err error) (copies reconcilekit.Plan, _ error) {
	if err == nil {
		return copies, nil
	}
	others := []error{ctx.Err()}
	for i, outcome := range outcomes {
		if wanted, ok := steps[i].Object.(*appsv1.ControllerRevision); ok && steps[i].Verb == reconcilekit.Patch && revision.IsUnpatchable(outcome.Err) {
			copies.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: revision.Copy(wanted), Reason: ReasonRevision,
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
