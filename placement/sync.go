package placement

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Sync reads a Placement's decisions and what has been delivered to its clusters, plans
// as [Plan] does and applies the result. Call it whenever the owner, a decision, a ManagedCluster
// or a delivered object changes, and after Result.RequeueAfter. [children.ChildSelector] and
// [children.OwnerOf] set up the watch of those objects. Call it for an owner that is
// being deleted too: it then removes what it delivered, whatever d holds beside its Name,
// unless the owner was deleted with --cascade=orphan.
//
// The objects are the owner's children, so it patches the owner's metadata as
// [children.Sync] does. All else that it has to remember is in one ConfigMap and a few
// ControllerRevisions, in the owner's namespace or, if it has none, the Placement's.
//
// Waiting is not an error, and nor is a rollback: both are in Result.Status. Retry an
// error unless [reconcilekit.IsTerminal] says that the spec has to change first.
func Sync(ctx context.Context, c reconcilekit.Client, owner reconcilekit.Object, d Delivery, opts Options) (Result, error) {
	now := pass.Now(opts.Clock)
	if isDeleted(owner) {
		return syncDeleted(ctx, c, owner, d, opts, now)
	}
	s, err := newScope(owner, d, opts, now)
	switch {
	case err != nil:
	case nilcheck.IsNil(c):
		err = invalid(field.Required(field.NewPath("client"), "got nil"))
	case owner.GetUID() == "":
		err = invalid(field.Required(field.NewPath("owner", "metadata", "uid"), "read the owner from the server"))
	}
	var result Result
	var next decision
	if err != nil {
		result, _ = failed(owner, d, now, err)
		result, err = syncWithoutStrategy(ctx, c, owner, d, opts, now, result, err)
	} else if next, err = s.observeAndPlan(ctx, c); err != nil {
		result, _ = failed(owner, d, now, err)
		result.RecheckAfter(recheck) // someone may install a missing kind
	} else if err = s.unrendered(next); err != nil {
		result, _ = failed(owner, d, now, err)
		result, err = s.syncWithoutTemplate(ctx, c, next.store, result, unstored{err: err, isUnrendered: true})
	} else {
		result, err = s.apply(ctx, c, next)
	}
	if err != nil || next.restoring != nil || next.store.taken != "" {
		marked, markErr := standBy(ctx, c, owner, d, opts)
		if next.restoring != nil {
			noted, noteErr := s.noteArrival(ctx, c, next.store)
			marked.Steps, markErr = append(marked.Steps, noted.Steps...), errors.Join(markErr, noteErr)
		}
		result.RecheckAfter(marked.RequeueAfter)
		if result.Steps = append(result.Steps, marked.Steps...); markErr != nil {
			result.RecheckAfter(recheck)
			err = cmp.Or(err, markErr)
		}
	}
	return result, err
}

// observeAndPlan plans from the cache and, unless that leaves every cluster alone, again
// from the server: by an old record, repairing an object would undo a newer one's work.
// A template that the cache lacks may only have lost its label.
func (s *scope) observeAndPlan(ctx context.Context, c reconcilekit.Client) (decision, error) {
	live := pass.Uncached(c, s.opts.Live)
	d, evidence, err := s.planFrom(ctx, c, live, nil)
	disrupts := len(d.delivery.Steps)+len(d.sweep) > 0 || slices.ContainsFunc(d.storing.Steps, func(step reconcilekit.Step) bool { return step.Disruptive })
	if err == nil && live != nil && (disrupts || d.storing.adopts || d.store.lacksTemplate() || d.restoring != nil) {
		d, _, err = s.planFrom(ctx, live, nil, evidence)
	}
	return d, err
}

// planFrom asks the judge, unless this pass already has evidence. live is the way past
// the cache of r, or nil if r is the API server.
func (s *scope) planFrom(ctx context.Context, r, live reconcilekit.Reader, evidence *rollout.Evidence) (decision, *rollout.Evidence, error) {
	seen, err := s.observe(ctx, r, live == nil)
	if err != nil {
		return decision{}, nil, err
	}
	found := s.gather(seen)
	unlisted := sets.New(found.served...).Difference(listedBy(seen.Decisions))
	mayBeDropped := len(unlisted)+len(found.awaited) > 0 && !s.isMulticluster(r)
	if mayBeDropped {
		if seen.Unreachable, found.unregistered, err = s.readUnreachable(ctx, r, unlisted, stillDropped(found.store.record.Decisions, seen.Decisions), found.awaited); err != nil {
			return decision{}, nil, err
		}
	}
	found, err = s.survey(found, seen)
	if m := found.membership; err == nil && len(m.absent) > 0 && !m.noDecisions {
		if live == nil {
			live = r
		}
		// It is needed too seldom to be worth a watch.
		if seen.Placement, err = s.readPlacement(ctx, live); seen.Placement != nil {
			found, err = s.survey(found, seen)
		}
	}
	if err == nil && !mayBeDropped && slices.ContainsFunc(found.clusters, func(c cluster) bool { return c.hasWorks() }) {
		seen.Unreachable, _, err = s.readUnreachable(ctx, r, nil, nil, nil)
	}
	if err != nil {
		return decision{}, nil, err
	}
	if evidence != nil {
		d, err := s.plan(found, seen.Unreachable, evidence)
		return d, evidence, err
	}
	d, err := s.plan(found, seen.Unreachable, s.opts.Judge.Hear(ctx, nil))
	if err == nil && len(d.result.Trials) > 0 && !s.unstored.holds() {
		evidence = s.opts.Judge.Hear(ctx, d.result.Trials)
		d, err = s.plan(found, seen.Unreachable, evidence)
	}
	return d, evidence, err
}

func (s *scope) newPass(c reconcilekit.Client) pass.Pass {
	return pass.Pass{Client: c, Writer: revision.Writer{Writer: c}, Live: s.opts.Live, Recorder: s.opts.Recorder, Owner: s.owner.Object, Scheme: s.opts.Scheme, Now: s.now}
}

// apply stores the decision, and only then acts on it.
func (s *scope) apply(ctx context.Context, c reconcilekit.Client, d decision) (Result, error) {
	run := s.newPass(c)
	plan, outcomes, err := run.Run(ctx, decided(d.storing.Plan, d.storing.adopts))
	notMade := func(o reconcilekit.Outcome) bool { return o.Object == nil }
	var isOnStandby bool
	if d.isRecordRefused(outcomes) {
		var standbyErr error
		isOnStandby, standbyErr = s.keepOnStandby(ctx, run, d, &plan)
		err = errors.Join(err, standbyErr)
		plan.RecheckAfter(recheck)
	}
	if !isOnStandby && (len(outcomes) < len(d.storing.Steps) || slices.ContainsFunc(outcomes[:d.storing.first], notMade)) {
		if err != nil || len(plan.Waits) == 0 {
			result, _ := failed(s.owner.Object, s.Delivery, s.now, err)
			if result.Plan = plan; d.storing.createsTemplate && len(outcomes) > 0 && outcomes[0].Err != nil {
				return s.syncWithoutTemplate(ctx, c, d.store, result, unstored{err: err})
			}
			if d.mayGoUnrecorded(outcomes) {
				return s.syncWithoutRecord(ctx, c, d, result, err)
			}
			return result, err
		}
		return s.waiting(plan.Waits[0], pass.Soon), nil
	}
	if len(d.delivery.Steps) > 0 {
		var deliveryErr error
		d.delivery, deliveryErr = children.Sync(ctx, c, s.owner.Object, listOf(d.clusters), s.renderer.opts)
		plan.Steps = append(plan.Steps, d.delivery.Steps...)
		deliveryErr = errors.Join(deliveryErr, s.rebuild(ctx, c, &d, d.clusters, d.delivery, &plan))
		configMap := d.store.configMap
		for _, made := range outcomes {
			if written, ok := made.Object.(*corev1.ConfigMap); ok {
				configMap = written
			}
		}
		err = errors.Join(err, deliveryErr, s.noteRefusals(ctx, run, &d, configMap, &plan))
	}
	if steps := d.unswept(); len(steps) > 0 && (err == nil || isOnStandby || d.wasRefused()) {
		swept, _, sweepErr := run.Run(ctx, decided(reconcilekit.Plan{Steps: steps}, false))
		plan.Steps, plan.Waits, err = append(plan.Steps, swept.Steps...), append(plan.Waits, swept.Waits...), errors.Join(err, sweepErr)
		plan.RecheckAfter(swept.RequeueAfter)
	}
	_, _ = run.Apply(ctx, &reconcilekit.Plan{Waits: d.result.Waits}) // for the events of warnings; with no step, nothing can fail
	return s.result(d, plan, err)
}

// decided is for a plan that has been made from the server's own answers.
func decided(plan reconcilekit.Plan, adopts bool) pass.Decide {
	return func(context.Context, reconcilekit.Reader) (pass.Decision, error) {
		return pass.Decision{Plan: plan, Adopts: adopts, Live: true}, nil
	}
}
