package poolsync

import (
	"context"
	"errors"
	"fmt"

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
	var d *decision
	run := pass.Pass{Client: c, Live: r.Options.Live, Recorder: r.Options.Recorder, Owner: s.owner.Object, Scheme: r.Options.Scheme}
	if r.Refresh != nil {
		run.Live = s.live(c) // the pools may lag though the client does not
	}
	plan, outcomes, err := run.Run(ctx, func(ctx context.Context, reader reconcilekit.Reader) (_ pass.Decision, err error) {
		if again := d != nil; again && r.Refresh != nil {
			s, err = r.refreshed(ctx)
		}
		d = nil
		seen := Observed{Now: now}
		if err == nil {
			err = s.observe(ctx, reader, &seen)
		}
		if err == nil {
			d, err = s.decide(&seen)
		}
		if d == nil {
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
			errs = append(errs, s.recordAnswer(ctx, c, w.want, outcome.Object))
		}
	}
	err = errors.Join(errs...)
	return plan, s.status(d, now, err), err
}

func (r *Request) refreshed(ctx context.Context) (*spec, error) {
	fresh, err := r.Refresh(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the pools again: %w", err)
	}
	return fresh.validate()
}

// recordAnswer corrects the stamp of a workload that the server did not store as
// it was sent. Only the answer to our own write can tell a webhook's edit from
// drift, so this cannot be left to a plan. Without such a webhook it does nothing.
func (s *spec) recordAnswer(ctx context.Context, c reconcilekit.Client, w *wanted, stored reconcilekit.Object) error {
	sent := parseStamp(stored)
	st := s.withState(sent, w.kind, stored)
	st.accepted = digestsOf(append(w.specChanges(stored), w.metadataChanges(stored)...))
	if st == sent && (w.kind == Deployment || stored.GetGeneration() == 0 || stored.GetGeneration() == sent.generation) {
		return nil
	}
	st.generation = nextGeneration(w.kind, stored, false)
	err := child.RecordAnswer(ctx, c, s.live(c), stored, map[string]string{stampKey: st.String()}, func(again reconcilekit.Object) bool {
		return again.GetGeneration() == stored.GetGeneration() && parseStamp(again) == sent
	})
	if err != nil {
		return fmt.Errorf("recording what the server made of %s: %w", describe(w.kind, stored.GetName()), err)
	}
	return nil
}
