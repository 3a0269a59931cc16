package placement

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// No cluster may take a turn that is not in the record. While that can be stored nowhere,
// a pass does what needs no memory: it repairs objects, and gives a joiner the last good revision.

// isRecordRefused reports whether the ConfigMap is known to be as d found it. A webhook
// may refuse with any code.
func (d decision) isRecordRefused(outcomes []reconcilekit.Outcome) bool {
	last := d.storing.first - 1
	if last < 0 || d.storing.createsTemplate && last == 0 || last >= len(outcomes) || outcomes[last].Err == nil {
		return false
	}
	err := outcomes[last].Err
	return child.IsRefusal(err) || child.IsWebhookDown(err) || strings.Contains(err.Error(), "denied the request")
}

// mayGoUnrecorded reports whether the record was refused, and d may do without.
func (d decision) mayGoUnrecorded(outcomes []reconcilekit.Outcome) bool {
	return d.isRecordRefused(outcomes) && d.mayRepair()
}

// mayRepair reports whether objects are to be written. Only then was d made from the server's answers.
// An earlier owner's objects wait, since a repair would erase the only sign that their clusters are awaited.
func (d decision) mayRepair() bool {
	return len(d.delivery.Steps) > 0 && len(listOf(d.unmoved)) > 0 && !d.awaits
}

// syncWithoutRecord makes such a pass. refused and cause are the result of the one that failed.
func (s *scope) syncWithoutRecord(ctx context.Context, c reconcilekit.Client, d decision, refused Result, cause error) (Result, error) {
	repaired, err := children.Sync(ctx, c, s.owner.Object, listOf(d.unmoved), s.renderer.opts)
	refused.Steps = append(refused.Steps, repaired.Steps...)
	err = errors.Join(err, s.rebuild(ctx, c, &d, d.unmoved, repaired, &refused.Plan))
	refused.RecheckAfter(repaired.RequeueAfter)
	refused.RecheckAfter(recheck)
	return refused, errors.Join(cause, err)
}

// syncWithoutStrategy makes such a pass for a delivery of which only the strategy is invalid.
func syncWithoutStrategy(ctx context.Context, c reconcilekit.Client, owner reconcilekit.Object, d Delivery, opts Options, now time.Time, refused Result, cause error) (Result, error) {
	d.Strategy, opts.Judge = rollout.Strategy{Type: rollout.All, Paused: true, RollbackOnFailure: d.Strategy.RollbackOnFailure}, nil
	s, err := newScope(owner, d, opts, now)
	if err != nil || nilcheck.IsNil(c) || owner.GetUID() == "" || !s.hasFinalizer() {
		return refused, cause
	}
	next, err := s.observeAndPlan(ctx, c)
	if err != nil {
		refused.RecheckAfter(recheck)
		return refused, errors.Join(cause, err)
	}
	if !next.mayRepair() {
		return refused, cause
	}
	s.renderer.opts.Partial = true // an invalid spec deletes nothing, not even to end an earlier turn
	return s.syncWithoutRecord(ctx, c, next, refused, cause)
}
