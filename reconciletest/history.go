package reconciletest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/endstate"
)

const (
	defaultMaxPasses = 500
	resyncDelay      = time.Minute
)

// A history is one playing of a scenario.
type history struct {
	scenario *Scenario
	cluster  *Cluster
	seed     string
	loop     loop
	// abort ends the history from inside a pass, with a cause.
	abort   context.CancelCauseFunc
	story   story
	process *process
	// states has an entry for each quiet point, nil for those before any disturbance.
	states []endstate.State
	// phases has the number of the first call on the way to each quiet point.
	phases []int

	// A reconciler may make calls from several goroutines.
	mu       sync.Mutex
	pending  []disturbance
	trace    []tracedCall
	inPass   int  // calls so far in this pass
	resync   bool // this pass is the harness's own check, and is spared faults
	injected int
	// calmEdit is the edit that was made, moved to the next quiet point.
	calmEdit disturbance
	// editTook is whether that edit changed anything.
	editTook bool
}

func play(ctx context.Context, s *Scenario, faults []disturbance) (*history, error) {
	h := &history{scenario: s, cluster: s.Setup(), seed: formatSeed(faults), pending: slices.Clone(faults), phases: []int{1}}
	if h.cluster == nil || h.cluster.server == nil {
		return h, errors.New("reconciletest: Setup must return a cluster from NewCluster")
	}
	if h.cluster.played.Swap(true) {
		return h, errors.New("reconciletest: Setup must return a new cluster each time")
	}
	inner, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	h.abort = abort
	h.loop = loop{cluster: h.cluster, reconcile: h.pass, owed: h.owed}
	h.cluster.Watch(func(w Write) { h.checkInvariant(inner, w) })

	err := h.playSteps(inner)
	if ctx.Err() != nil {
		return h, ctx.Err()
	}
	if err = cmp.Or(context.Cause(inner), err); err != nil {
		return h, h.failure(err)
	}
	return h, nil
}

func (h *history) failure(err error) error {
	return &HistoryError{Seed: h.seed, Err: err, Story: h.story.tell(h.cluster.writesSince(0))}
}

func (h *history) note(format string, args ...any) {
	h.story.note(len(h.cluster.writesSince(0)), fmt.Sprintf(format, args...))
}

func (h *history) checkInvariant(ctx context.Context, w Write) {
	if h.scenario.Invariant == nil || ctx.Err() != nil {
		return
	}
	if err := h.scenario.Invariant(ctx, h.cluster, w); err != nil {
		h.abort(fmt.Errorf("the invariant broke when the %s did %v: %w", w.By, w, err))
	}
}

func (h *history) playSteps(ctx context.Context) error {
	for i, step := range h.scenario.Steps {
		var err error
		if step.AfterPasses > 0 {
			_, err = h.loop.run(ctx, step.AfterPasses)
		} else {
			err = h.reachQuietPoint(ctx)
		}
		if err != nil {
			return err
		}
		h.note("step %d: %s", i+1, step.Name)
		if err := step.Do(ctx, h.cluster); err != nil {
			return fmt.Errorf("step %d, %s: %w", i+1, step.Name, err)
		}
	}
	if err := h.reachQuietPoint(ctx); err != nil {
		return err
	}
	if err := h.loop.lastErr; err != nil && !reconcilekit.IsTerminal(err) && !errors.Is(err, reconcilekit.ErrNotYet) {
		return fmt.Errorf("the reconciler keeps failing: %w", err)
	}
	if h.scenario.Check == nil {
		return nil
	}
	return h.scenario.Check(ctx, h.cluster)
}

func (h *history) reachQuietPoint(ctx context.Context) error {
	if err := h.settle(ctx); err != nil {
		return err
	}
	for _, d := range h.take(func(d disturbance) bool { return d.quiet && d.at == len(h.states)+1 }) {
		h.edit(ctx, d, "once quiet")
		if err := h.settle(ctx); err != nil {
			return err
		}
	}
	if err := h.checkSilence(ctx); err != nil {
		return err
	}
	var state endstate.State
	var err error
	if h.seed == undisturbed || h.injected > 0 {
		state, err = endstate.Of(h.cluster.server, h.scenario.Normalize)
	}
	h.states, h.phases = append(h.states, state), append(h.phases, len(h.trace)+1)
	return err
}

func (h *history) settle(ctx context.Context) error {
	passes := cmp.Or(h.scenario.MaxPasses, defaultMaxPasses)
	quiet, err := h.loop.run(ctx, passes)
	if err == nil && !quiet {
		return restless(passes)
	}
	return err
}

// checkSilence plays a periodic resync. A write in it is either needless, or work
// that the reconciler left undone without asking to be woken.
func (h *history) checkSilence(ctx context.Context) error {
	logged := len(h.cluster.writesSince(0))
	h.cluster.clock.Step(resyncDelay)
	h.resync = true
	_, err := h.pass(ctx)
	h.resync = false
	for _, w := range h.cluster.writesSince(logged) {
		// It is right to retry a write that is refused, by a quota for example, and to say so.
		// Only by asking again can it learn that a disruption budget has recovered.
		retried := w.Err != nil && err != nil || apierrors.IsTooManyRequests(w.Err)
		tolerated := h.scenario.AllowIdleWrites || retried || w.isUnconditional() && w.Err == nil
		if w.Changed() || !tolerated {
			return fmt.Errorf("the cluster was quiet, yet a pass a minute later did %v", w)
		}
	}
	if h.process != nil {
		h.process.cache.catchUp()
	}
	return nil
}

// take removes and returns the pending disturbances that are due.
func (h *history) take(due func(disturbance) bool) (taken []disturbance) {
	h.pending = slices.DeleteFunc(h.pending, func(d disturbance) bool {
		if due(d) {
			taken = append(taken, d)
			return true
		}
		return false
	})
	h.injected += len(taken)
	return taken
}

func (h *history) edit(ctx context.Context, d disturbance, when string) {
	edit := h.scenario.Edits[d.edit-1]
	h.calmEdit = disturbance{edit: d.edit, at: len(h.states) + 1, quiet: true}
	h.note("%s, a third party's edit: %s", when, edit.Name)
	before := h.cluster.server.Revision()
	if err := edit.Do(ctx, h.cluster); err != nil && !apierrors.IsNotFound(err) {
		h.abort(fmt.Errorf("edit %d, %s: %w", d.edit, edit.Name, err))
	}
	h.editTook = h.cluster.server.Revision() != before
}
