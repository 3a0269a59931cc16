package poolsync

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/pool"
)

// Sync reads the children, plans and applies.
func (r *Request) Sync(ctx context.Context, c reconcilekit.Client) (reconcilekit.Plan, pool.Status, error) {
	now := pass.Now(r.Options.Clock)
	s, err := r.validate()
	if err != nil {
		return reconcilekit.Plan{}, r.blindStatus(now, err), err
	}
	var p *planner
	run := pass.Pass{Client: c, Live: r.Options.Live, Recorder: r.Options.Recorder, Owner: r.owner(), Scheme: r.Options.Scheme}
	if r.Refresh != nil {
		run.Live = s.live(c) // the pools may lag though the client does not
	}
	plan, outcomes, err := run.Run(ctx, func(ctx context.Context, reader reconcilekit.Reader) (_ pass.Decision, err error) {
		if again := p != nil; again && r.Refresh != nil {
			s, err = r.refreshed(ctx)
		}
		p = nil
		seen := Observed{Now: now}
		if err == nil {
			err = s.observe(ctx, reader, &seen)
		}
		if err == nil {
			p, err = s.decide(&seen)
		}
		if p == nil {
			return pass.Decision{}, err
		}
		return pass.Decision{Plan: p.plan, Adopts: slices.ContainsFunc(p.plan.Steps, func(s reconcilekit.Step) bool { return s.Reason == pool.ReasonAdopt })}, err
	})
	if p == nil {
		return plan, r.blindStatus(now, err), err
	}
	errs := []error{err}
	for i, outcome := range outcomes {
		switch w := p.writes[i]; {
		case outcome.Err != nil && w.slot != nil:
			w.slot.mark(pool.Failed, pool.ReasonWriteFailed, outcome.Err.Error())
		case outcome.Object != nil && w.want != nil:
			errs = append(errs, s.acknowledge(ctx, c, w.want, outcome.Object))
		}
	}
	err = errors.Join(errs...)
	return plan, p.status(err), err
}

func (r *Request) refreshed(ctx context.Context) (*spec, error) {
	fresh, err := r.Refresh(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the pools again: %w", err)
	}
	return fresh.validate()
}

// acknowledge corrects the stamp of a workload that the server did not store as
// it was sent. Only the answer to our own write can tell a webhook's edit from
// drift, so this cannot be left to a plan. Without such a webhook it does nothing.
func (s *spec) acknowledge(ctx context.Context, c reconcilekit.Client, w *wanted, stored reconcilekit.Object) error {
	sent := parseStamp(stored)
	st := s.seal(sent, w.kind, stored)
	st.accepted = marksOf(append(w.specChanges(stored), w.metadataChanges(stored)...))
	if st == sent && (w.kind == Deployment || stored.GetGeneration() == 0 || stored.GetGeneration() == sent.generation) {
		return nil
	}
	st.generation = nextGeneration(w.kind, stored, false)

	// The workload's controller is writing its status at this very moment.
	const attempts = 3
	var err error
	for range attempts {
		if err = restamp(ctx, c, stored, st); !apierrors.IsConflict(err) {
			break
		}
		again := w.kind.New()
		err = s.live(c).Get(ctx, types.NamespacedName{Namespace: s.Namespace, Name: stored.GetName()}, again)
		if err != nil || again.GetUID() != stored.GetUID() || again.GetGeneration() != stored.GetGeneration() || parseStamp(again) != sent {
			break
		}
		stored = again
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("recording what the server made of %s: %w", describe(w.kind, stored.GetName()), err)
	}
	return nil
}

func restamp(ctx context.Context, c reconcilekit.Writer, stored reconcilekit.Object, st stamp) error {
	target := clone(stored)
	setAnnotation(target, stampKey, st.String())
	step, err := edit.Merge(stored, target)
	if err != nil {
		return err
	}
	return c.Patch(ctx, target, step.PatchType, step.Patch)
}
