package instanceset

import (
	"context"
	"errors"
	"slices"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// fallBack gives a pod to each instance for which the server refused the new pod, or what that
// waits for: on its old revision, or without the records of it. It adds those steps to the plan.
func (o *observer) fallBack(ctx context.Context, run pass.Pass, plan *reconcilekit.Plan, of flags, outcomes []reconcilekit.Outcome) error {
	var second reconcilekit.Plan
	wasRefused := func(i int) bool { return child.IsRefusal(outcomes[i].Err) }
	notAdmitted := func(i int) bool { return wasRefused(i) || child.IsWebhookDown(outcomes[i].Err) }
	noOtherFailure := func(i int) bool { return outcomes[i].Err == nil || notAdmitted(i) }
	for i := range outcomes {
		step := plan.Steps[i]
		switch pod := of.fallbacks[i]; {
		case pod != nil && (o.needsFallback(ctx, outcomes[i].Err, step.Object, pod) || slices.ContainsFunc(step.Needs, wasRefused)):
			second.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: pod, Reason: ReasonCreate, Message: "keeps its old revision, since the server refuses the new one"})
		case slices.ContainsFunc(step.Needs, notAdmitted) && all(step.Needs, noOtherFailure) && slices.Contains(of.returns, i):
			second.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: step.Object, Reason: ReasonCreate, Message: "comes back, though the server refuses to record that"})
		}
	}
	made, err := run.Apply(ctx, &second)
	plan.Steps = append(plan.Steps, second.Steps...)
	return errors.Join(err, confirmPods(ctx, run.Client, pass.Live(run.Client, run.Live), second.Steps, made))
}
