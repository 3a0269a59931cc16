// Package pass is the skeleton of every Sync: decide, decide again from live
// data if the plan could do harm, and apply.
package pass

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/serial"
)

// ReasonStaleRead is the reason of the wait that [WaitStale] adds. Packages
// instanceset and pool export it.
const ReasonStaleRead = "StaleRead"

// Soon is when to look again after a pass that left work for the next.
const Soon = time.Second

// Pass holds what one call of a Sync works with.
type Pass struct {
	Client   reconcilekit.Client
	Writer   reconcilekit.Writer       // makes the steps; nil for Client
	Live     reconcilekit.Reader       // nil for the client's own: see [Live]
	Status   reconcilekit.StatusWriter // this and the next two are for steps that need them
	Evictor  reconcilekit.PodEvictor
	Resizer  reconcilekit.PodResizer
	Recorder reconcilekit.EventRecorder
	Owner    reconcilekit.Object
	Scheme   *runtime.Scheme
	// Now varies, by the minute, which step is tried after a batch has failed.
	Now time.Time
	// Found, if set, is given each object that a create ran into.
	Found func(existing reconcilekit.Object)
}

// Decision is a plan, and what [Pass.Run] must know about it.
type Decision struct {
	reconcilekit.Plan
	// Adopts says that a step adds an owner reference to an existing object, so
	// the owner has to be confirmed first.
	Adopts bool
	// Advises says that the caller will act on the decision, so it is as good as a disruptive step.
	Advises bool
	// Live says that the planner has itself read live all that the plan depends on.
	Live bool
}

func (d Decision) disrupts() bool {
	return d.Advises || slices.ContainsFunc(d.Steps, func(s reconcilekit.Step) bool { return s.Disruptive })
}

// Decide reads the children through r and plans. It may return a plan beside an
// error, as for one bad pool among good ones, and that plan is applied. After a
// failed read it must return an empty plan.
type Decide func(ctx context.Context, r reconcilekit.Reader) (Decision, error)

// Run calls decide once or twice, and applies the last plan. It returns that
// plan, the outcome of each of its steps, and the errors of both.
//
// A disruptive plan is dropped if the owner has changed since the caller read it.
// The owner is read last, so that it is at least as new as any child that was seen.
//
// A step that lost a race is no error. It becomes a wait, with a requeue time,
// and its outcome is that of a step not tried.
func (p Pass) Run(ctx context.Context, decide Decide) (reconcilekit.Plan, []reconcilekit.Outcome, error) {
	if p.Client == nil {
		return reconcilekit.Plan{}, nil, &reconcilekit.InvalidSpecError{Errs: field.ErrorList{field.Required(field.NewPath("client"), "got nil")}}
	}
	decision, planErr := decide(ctx, p.Client)
	if live := Uncached(p.Client, p.Live); live != nil && decision.disrupts() && !decision.Live {
		decision, planErr = decide(ctx, live)
	}
	plan := decision.Plan
	if decision.Adopts || decision.disrupts() {
		switch stale, err := p.ownerIsStale(ctx, decision.Adopts); {
		case err != nil:
			return plan, make([]reconcilekit.Outcome, len(plan.Steps)), errors.Join(planErr, err)
		case stale:
			plan.Steps = nil
			WaitStale(&plan, p.Owner.GetName())
			return plan, nil, planErr
		}
	}
	outcomes, err := p.Apply(ctx, &plan)
	return plan, outcomes, errors.Join(planErr, err)
}

// Apply makes the steps of plan, and adds to it a wait for each lost race.
func (p Pass) Apply(ctx context.Context, plan *reconcilekit.Plan) ([]reconcilekit.Outcome, error) {
	opts := reconcilekit.ApplyOptions{Recorder: p.Recorder, Owner: p.Owner, Status: p.Status, Evictor: p.Evictor, Resizer: p.Resizer, Seed: p.Now.Unix() / 60}
	if c, ok := p.Client.(interface{ Concurrency() int }); ok && !serial.Required(ctx) {
		opts.Concurrency = c.Concurrency()
	}
	w := p.Writer
	if w == nil {
		w = p.Client
	}
	outcomes, err := plan.Apply(ctx, w, opts)
	if err == nil || ctx.Err() != nil || reconcilekit.IsTerminal(err) {
		return outcomes, err
	}
	var errs []error
	for i, step := range plan.Steps {
		if outcomes[i].Err == nil {
			continue
		}
		if outcomes[i].Err = p.unlessRace(ctx, step, outcomes[i].Err); outcomes[i].Err == nil {
			WaitStale(plan, step.Object.GetName())
		}
		errs = append(errs, outcomes[i].Err)
	}
	return outcomes, errors.Join(errs...)
}

// WaitStale has plan wait for a newer view of the named object.
func WaitStale(plan *reconcilekit.Plan, name string) {
	plan.Waitf(ReasonStaleRead, "%s changed since it was read", name)
	plan.RecheckAfter(Soon)
}

// unlessRace returns nil if err only shows that the step was planned from an
// old view, which the next pass will not have.
func (p Pass) unlessRace(ctx context.Context, step reconcilekit.Step, err error) error {
	if step.Verb != reconcilekit.Create {
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	existing := child.EmptyLike(step.Object)
	getErr := Live(p.Client, p.Live).Get(ctx, child.KeyOf(step.Object), existing)
	if getErr == nil && p.Found != nil {
		p.Found(existing)
	}
	switch {
	case apierrors.IsNotFound(getErr), getErr == nil && sameOrigin(step.Object, existing):
		return nil
	case getErr != nil:
		return fmt.Errorf("%w, and reading it failed: %w", err, getErr)
	}
	if controller := metav1.GetControllerOf(existing); controller != nil {
		return fmt.Errorf("%w, and is controlled by %s %s (uid %q)", err, controller.Kind, controller.Name, controller.UID)
	}
	return fmt.Errorf("%w, and was not made for this owner", err)
}

// sameOrigin reports whether existing is what an earlier pass made of wanted.
func sameOrigin(wanted, existing reconcilekit.Object) bool {
	want, have := metav1.GetControllerOf(wanted), metav1.GetControllerOf(existing)
	if want != nil && have != nil {
		return want.UID == have.UID
	}
	return want == have && labels.SelectorFromValidatedSet(wanted.GetLabels()).Matches(labels.Set(existing.GetLabels()))
}

// Now reads c, or the real time if c is nil.
func Now(c clock.PassiveClock) time.Time {
	if c == nil {
		return time.Now()
	}
	return c.Now()
}
