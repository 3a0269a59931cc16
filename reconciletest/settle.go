package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/serial"
)

// ReconcileFunc is one pass of a reconciler over everything that it looks after.
// It is called again when anything in the cluster changes, when requeueAfter has
// passed (0 is never), and after an error for which [reconcilekit.IsTerminal] is false.
type ReconcileFunc func(ctx context.Context) (requeueAfter time.Duration, err error)

const (
	maxSettlePasses = 5_000
	// A reconciler that keeps writing gets this many passes before the stand-ins get
	// a turn, so it sees its writes before anything has acted on them.
	passesPerStep = 3
	stepTime      = time.Second
	retryDelay    = time.Second
	// One that polls or retries in vain is quiet after both of these.
	idleWakes = 3
	idleTime  = time.Hour
)

// Settle runs reconcile, the stand-ins and the clock until the cluster is quiet,
// and returns the error of the last pass. It returns an error of its own, which
// shows the last writes, if 5,000 passes do not bring quiet.
//
// Quiet is when nothing is left to wake anyone, or when polls and retries have
// changed nothing for an hour of the cluster's time; those are spaced ever more
// widely. With a nil reconcile, only the stand-ins run.
func (c *Cluster) Settle(ctx context.Context, reconcile ReconcileFunc) error {
	if reconcile == nil {
		reconcile = func(context.Context) (time.Duration, error) { return 0, nil }
	}
	l := loop{cluster: c, reconcile: reconcile}
	quiet, err := l.run(ctx, maxSettlePasses)
	if err != nil {
		return err
	}
	if quiet {
		return l.lastErr
	}
	const shown = 5
	writes, lines := c.writesSince(0), []string{restless(maxSettlePasses).Error()}
	for _, w := range writes[max(len(writes)-shown, 0):] {
		lines = append(lines, w.String())
	}
	return errors.New("reconciletest: " + strings.Join(lines, "\n\t"))
}

func restless(passes int) error {
	return fmt.Errorf("the cluster is not quiet after %d passes", passes)
}

// A loop plays the work queue of a controller.
type loop struct {
	cluster   *Cluster
	reconcile ReconcileFunc
	// owed, unless nil, reports that a pass is due although nothing has changed.
	owed func() bool

	lastErr error
	stillAt int64         // the revision at which the stand-ins last had nothing to do
	wakes   int           // since anything changed
	idle    time.Duration // likewise
}

func (l *loop) run(ctx context.Context, passes int) (quiet bool, err error) {
	l.wakes, l.idle = 0, 0
	for streak := 1; passes > 0 && !quiet; passes-- {
		if err := l.cluster.usable(ctx); err != nil {
			return false, err
		}
		requeueAfter, changed := l.pass(ctx)
		if changed && streak < passesPerStep {
			streak++
			continue
		}
		streak = 1
		if quiet, err = l.wait(ctx, requeueAfter, changed); err != nil {
			return false, err
		}
	}
	return quiet, nil
}

func (l *loop) pass(ctx context.Context) (requeueAfter time.Duration, changed bool) {
	before := l.cluster.server.Revision()
	requeueAfter, l.lastErr = l.reconcile(serial.Require(ctx))
	if l.lastErr != nil && !reconcilekit.IsTerminal(l.lastErr) {
		requeueAfter = soonest(requeueAfter, retryDelay)
	}
	if changed = l.cluster.server.Revision() != before; changed {
		l.wakes, l.idle = 0, 0
	}
	return requeueAfter, changed
}

// wait lets the cluster move until there is a reason for another pass.
func (l *loop) wait(ctx context.Context, requeueAfter time.Duration, changed bool) (quiet bool, err error) {
	t, err := l.cluster.step(ctx)
	if t.moved {
		l.cluster.clock.Step(stepTime)
		l.wakes, l.idle = 0, 0
	} else {
		l.stillAt = l.cluster.server.Revision()
	}
	if err != nil || t.moved || changed || l.owed != nil && l.owed() {
		return false, err
	}
	delay := soonest(t.deadline, l.patience(soonest(t.recheck, requeueAfter)))
	if delay == 0 {
		return true, nil
	}
	l.cluster.clock.Step(delay)
	l.wakes, l.idle = l.wakes+1, l.idle+min(delay, idleTime)
	return false, nil
}

// patience puts off a wake-up after several that were in vain, and in the end for good.
func (l *loop) patience(delay time.Duration) time.Duration {
	const backoff = 7
	switch {
	case delay == 0 || l.wakes < idleWakes:
		return delay
	case l.idle >= idleTime:
		return 0
	}
	return max(delay, backoff*l.idle)
}
