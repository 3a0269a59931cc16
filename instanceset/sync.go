package instanceset

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// Sync reads a set's children, calls [Plan] and applies the result. Call it
// whenever the owner or a child changes, and after Result.RequeueAfter.
//
// It never writes the owner: publish Result.Status yourself, even beside an
// error. Waiting is not an error. Retry an error unless [reconcilekit.IsTerminal]
// says that the spec has to change first.
func Sync(ctx context.Context, c reconcilekit.Client, set *InstanceSet, opts Options) (Result, error) {
	now := pass.Now(opts.Clock)
	s, err := newScope(set, opts)
	if err != nil {
		return failed(set, opts, now, err), err
	}
	var result Result
	run := pass.Pass{Client: c, Live: opts.Live, Recorder: opts.Recorder, Owner: s.owner, Scheme: opts.Scheme}
	plan, outcomes, err := run.Run(ctx, func(ctx context.Context, r reconcilekit.Reader) (_ pass.Decision, err error) {
		result, err = s.observeAndPlan(ctx, r, now)
		return pass.Decision{Plan: result.Plan, Adopts: slices.ContainsFunc(result.Steps, func(s reconcilekit.Step) bool { return s.Reason == ReasonAdopt })}, err
	})
	if err != nil && len(plan.Steps) == 0 {
		return failed(set, opts, now, err), err
	}
	result.Plan = plan
	refused, err := result.takeRefusals(ctx, outcomes, err)
	err = errors.Join(err, s.confirmPods(ctx, c, plan.Steps, outcomes))
	if err != nil || refused.reason != "" {
		m := setConditions.For(&result.Status.Conditions, result.Status.ObservedGeneration, now).Since(set.Status.Conditions)
		if refused.reason != "" {
			m.MarkFalse(ConditionClaimsResized, refused.reason, refused.message())
		}
		if err != nil {
			m.Conclude(err)
		}
	}
	return result, err
}

// takeRefusals turns the expansions that the server refused from errors into
// waits. They are tried again, since a storage class or a quota can change.
func (r *Result) takeRefusals(ctx context.Context, outcomes []reconcilekit.Outcome, err error) (refused findings, _ error) {
	others := []error{ctx.Err()}
	for i, outcome := range outcomes {
		if r.Steps[i].Reason == ReasonExpand && (apierrors.IsForbidden(outcome.Err) || apierrors.IsInvalid(outcome.Err)) {
			refused.add(ReasonExpansionRefused, "%v", outcome.Err)
		} else {
			others = append(others, outcome.Err)
		}
	}
	if refused.reason == "" {
		return refused, err
	}
	r.Waitf(refused.reason, "%s", refused.message())
	r.RecheckAfter(recheckRefused)
	return refused, errors.Join(others...)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
