package poolsync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/pool"
)

// Sync reads the children, plans and applies.
func (r *Request) Sync(ctx context.Context, c reconcilekit.Client) (reconcilekit.Plan, pool.Status, error) {
	now := pass.Now(r.Options.Clock)
	s, err := r.validate()
	if err != nil {
		return reconcilekit.Plan{}, r.lastStatus(now, err), err
	}
	run := pass.Pass{Live: r.Options.Live, Recorder: r.Options.Recorder, Owner: s.owner.Object, Scheme: r.Options.Scheme}
	if c != nil {
		run.Client = discreet{c}
	}
	live := r.Options.Live
	if live == nil {
		live = discreet{c}.Live()
	}
	if live == nil {
		live = c
	}
	if r.refresh != nil {
		run.Live = live // the pools may lag though the client does not
	}
	var d *decision
	plan, outcomes, err := run.Run(ctx, func(ctx context.Context, reader reconcilekit.Reader) (_ pass.Decision, err error) {
		again := d != nil
		if d = nil; again && r.refresh != nil {
			if s, err = r.refreshed(ctx); err != nil {
				return pass.Decision{}, err
			}
		}
		if d, err = s.readAndDecide(ctx, reader, live, now); d == nil {
			return pass.Decision{}, err
		}
		return d.Decision, err
	})
	if d == nil {
		return plan, r.lastStatus(now, err), err
	}
	errs := []error{err}
	for i, outcome := range outcomes {
		switch w := d.writes[i]; {
		case outcome.Err != nil && w.pool != noPool:
			d.findings[w.pool] = d.findings[w.pool].or(failure(pool.ReasonWriteFailed, outcome.Err))
		case outcome.Object != nil && w.want != nil:
			errs = append(errs, d.spec.recordAnswer(ctx, run.Client, live, w.want, outcome.Object))
		}
	}
	err = errors.Join(errs...)
	return plan, d.spec.status(d, now, err), err
}

// readAndDecide is [spec.decide] on what reader shows, with the list of pools checked.
func (s *spec) readAndDecide(ctx context.Context, reader, live reconcilekit.Reader, now time.Time) (*decision, error) {
	seen := Observed{Now: now}
	if err := s.observe(ctx, reader, live, &seen); err != nil {
		return nil, err
	}
	d, err := s.decide(&seen)
	if d == nil || s.extend == nil {
		return d, err
	}
	switch corrected, listErr := s.checkList(ctx, live, d.inventory.unwanted); {
	case listErr != nil:
		return nil, listErr
	case corrected != nil:
		return corrected.decide(&seen)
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
func (s *spec) recordAnswer(ctx context.Context, c reconcilekit.Writer, live reconcilekit.Reader, w *wanted, stored reconcilekit.Object) error {
	sent := parseStamp(stored)
	st := s.withState(sent, w.kind, stored)
	st.accepted = digestsOf(append(w.specChanges(stored), w.metadataChanges(stored)...))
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
