package poolsync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Sync reads the children, plans and applies.
func (r *Request) Sync(ctx context.Context, c reconcilekit.Client) (Result, error) {
	now := pass.Now(r.Options.Clock)
	s, err := r.validate()
	if err != nil {
		return r.syncInvalid(ctx, c, now, err, false)
	}
	if s.Options.Judge != nil {
		s.round.answers = map[string]rollout.Answer{}
	}
	var plan reconcilekit.Plan
	var reported *decision
	var errs []error
	for {
		d, applied, outcomes, err := s.run(ctx, c, now)
		plan = appendPlan(plan, applied)
		if d == nil || ctx.Err() != nil || s.round.isReported(outcomes) {
			reported, errs = d, append(errs, err)
		}
		if d == nil || ctx.Err() != nil {
			break
		}
		if s.round.noteRefusals(d, outcomes); s.round.next(d, outcomes, now) {
			continue
		}
		if s.round.beginFallback() {
			plan, err = s.fallBack(ctx, c, now, plan)
			errs = append(errs, err)
		}
		break
	}
	switch err = errors.Join(errs...); {
	case reported == nil && len(plan.Steps) == 0 && reconcilekit.IsTerminal(err): // such as a total below the pools' minimums
		return r.syncInvalid(ctx, c, now, err, true)
	case reported == nil:
		return Result{Plan: plan, Status: r.lastStatus(now, err)}, err
	}
	return Result{plan, reported.spec.status(reported, now, err), reported.spec.infos(reported)}, err
}

// fallBack runs the fallback, and adds its steps to plan. The waits and the status stay those of the spec's own writes.
func (s *spec) fallBack(ctx context.Context, c reconcilekit.Client, now time.Time, plan reconcilekit.Plan) (reconcilekit.Plan, error) {
	d, applied, outcomes, err := s.run(ctx, c, now)
	if len(applied.Steps) == 0 && d != nil {
		return plan, nil // its faults have been reported
	}
	if slices.ContainsFunc(outcomes, func(o reconcilekit.Outcome) bool { return o.Object != nil }) {
		plan.RecheckAfter(pass.Soon)
	}
	plan.Steps = appendPlan(plan, applied).Steps
	return plan, err
}

// run is one [round]. The decision is nil if nothing could be planned.
func (s *spec) run(ctx context.Context, c reconcilekit.Client, now time.Time) (d *decision, _ reconcilekit.Plan, _ []reconcilekit.Outcome, _ error) {
	live := pass.Live(c, s.Options.Live)
	w := keeper{writer{c}, live, func() *decision { return d }}
	run := pass.Pass{Client: c, Writer: w, Live: s.Options.Live, Recorder: s.Options.Recorder, Owner: s.owner.Object, Scheme: s.Options.Scheme, Now: now}
	if s.refresh != nil {
		run.Live = live // the pools may lag though the client does not
	}
	current, empty := s, sets.New[string]()
	plan, outcomes, err := run.Run(ctx, func(ctx context.Context, reader reconcilekit.Reader) (_ pass.Decision, err error) {
		again := d != nil
		if d = nil; again && s.refresh != nil {
			if current, err = s.refreshed(ctx); err != nil {
				return pass.Decision{}, err
			}
			current.round = s.round
		}
		seen := Observed{Now: now}
		if err := current.observe(ctx, reader, live, empty, &seen); err != nil {
			return pass.Decision{}, err
		}
		if d, err = current.decideChecked(ctx, live, &seen); s.hear(ctx, d) {
			d, err = d.spec.decide(&seen)
		}
		if d.needsPodsToBlame() || d.needsPodsToExcuse() {
			// Without the right to list them, the workloads' status decides.
			if err := d.spec.listPods(ctx, live, &seen, anyWorkload); err != nil && !apierrors.IsForbidden(err) {
				d = nil
				return pass.Decision{}, err
			}
			d, err = d.spec.decide(&seen)
		}
		if d == nil {
			return pass.Decision{}, err
		}
		// Even a harmless plan is then made again, from the live list.
		d.Advises = s.refresh != nil && slices.ContainsFunc(d.inventory.unwanted, (*member).doubtsList)
		d.Advises = d.Advises || s.round.fallsBack && s.round.newTemplate // a cache may lack the template that was just stored
		return d.Decision, err
	})
	d.noteOutcomes(outcomes) // there are none if d is nil
	if d.lacksOnlySpares(outcomes) && ctx.Err() == nil {
		err = d.err()
	}
	errs := []error{err}
	for i, outcome := range outcomes {
		if w := d.writes[i]; outcome.Object != nil && w.want != nil {
			errs = append(errs, d.spec.recordAnswer(ctx, run.Client, live, w.want, d.Steps[i].Object, outcome.Object))
		}
	}
	errs = append(errs, d.writeNotes(ctx, run.Client, live, outcomes)...)
	return d, plan, outcomes, errors.Join(errs...)
}

// decideChecked is [spec.decide], with the list of pools checked.
func (s *spec) decideChecked(ctx context.Context, live reconcilekit.Reader, seen *Observed) (*decision, error) {
	d, err := s.decide(seen)
	if d == nil || s.extend == nil {
		return d, err
	}
	switch corrected, listErr := s.checkList(ctx, live, d.inventory.unwanted); {
	case listErr != nil:
		return nil, listErr
	case corrected != nil:
		corrected.round = s.round
		return corrected.decide(seen)
	}
	return d, err
}

func (r *Request) refreshed(ctx context.Context) (*spec, error) {
	fresh, err := r.refresh(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the pools again: %w", err)
	}
	return fresh.validate()
}

// recordAnswer corrects the stamp of a workload that the server did not store as
// it was sent. Only the answer to our own write can tell a webhook's edit from
// drift, so this cannot be left to a plan. Without such a webhook it does nothing.
func (s *spec) recordAnswer(ctx context.Context, c reconcilekit.Writer, live reconcilekit.Reader, w *wanted, asked, stored reconcilekit.Object) error {
	sent := parseStamp(stored)
	st := s.withState(sent, w.kind, stored)
	st.accepted = digestsOf(append(w.specChanges(stored), w.metadataChanges(stored)...))
	st.podSpec = sent.podSpec.withAnswer(&w.kind.Parts(asked).Template.Spec, &w.kind.Parts(stored).Template.Spec)
	if st == sent && (w.kind == Deployment || stored.GetGeneration() == 0 || stored.GetGeneration() == sent.generation) {
		return nil
	}
	st.generation = nextGeneration(w.kind, stored, false)
	err := child.RecordAnswer(ctx, c, live, stored, map[string]string{stampKey: st.String()}, func(again reconcilekit.Object) bool {
		return again.GetGeneration() == stored.GetGeneration() && parseStamp(again) == sent
	})
	if err != nil {
		return fmt.Errorf("recording what the server made of %s: %w", describe(w.kind, stored.GetName()), err)
	}
	return nil
}
