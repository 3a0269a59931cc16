package children

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// Sync reads an owner's children, plans as [Plan] does and applies the result. Call it
// whenever the owner or a child changes, and after Result.RequeueAfter. Call it for an
// owner that is being deleted too, for which want may be nil.
//
// It keeps on the owner two annotations about the children, and if need be a
// [Finalizer]. It patches nothing else of the owner, and copies those changes and the new
// resourceVersion into owner, so that you can write its status afterwards.
//
// Waiting is not an error, and nor is a stranger's object of a wanted name: both are in
// Result.Condition. Retry an error unless [reconcilekit.IsTerminal] says that the list has
// to change first.
func Sync(ctx context.Context, c reconcilekit.Client, owner reconcilekit.Object, want []Child, opts Options) (Result, error) {
	now := pass.Now(opts.Clock)
	s, list, err := prepare(owner, want, opts, now)
	switch {
	case err != nil:
	case nilcheck.IsNil(c):
		err = invalid(field.Required(field.NewPath("client"), "got nil"))
	case owner.GetUID() == "":
		err = invalid(field.Required(field.NewPath("owner", "metadata", "uid"), "read the owner from the server"))
	}
	if err != nil {
		return failed(owner, now, err), err
	}
	live := pass.Live(c, opts.Live)
	d, current, err := s.observeAndDecide(ctx, c, live, list)
	switch {
	case errors.Is(err, errStale):
		result := Result{Condition: metav1.Condition{Status: metav1.ConditionUnknown, Reason: ReasonStaleRead, Message: err.Error()}}
		result.Condition = stamped(result.Condition, owner, now, madeOnceIn(owner))
		pass.WaitStale(&result.Plan, owner.GetName())
		return result, nil
	case err != nil:
		result := failed(owner, now, err)
		if errors.As(err, &unknownKind{}) {
			result.RecheckAfter(recheck)
		}
		return result, err
	}
	plan := d.plan
	run := pass.Pass{Client: newDiscreet(c, d.writes), Live: live, Recorder: opts.Recorder, Owner: owner, Scheme: opts.Scheme, Now: now}
	if current != nil {
		plan, d.states, err = s.apply(ctx, c, run, d, current)
	}
	err = errors.Join(err, d.refusals, d.seen.unread)
	result := s.result(list, d.decision, withoutSecrets(plan), err)
	result.mismatches = s.mismatchesOf(ctx, live, d)
	// Only now are the waits known, of which those that are warnings become events.
	_, _ = run.Apply(ctx, &reconcilekit.Plan{Waits: result.Waits}) // with no step, nothing can fail
	return result, err
}
