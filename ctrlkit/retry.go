package ctrlkit

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/conditions"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// backoff is where an owner's retries stand.
type backoff struct {
	generation int64
	grown      time.Duration // doubles with each retry
	due        time.Time     // when that much will have passed
	timer      time.Duration // what the last failed pass asked for
	delay      time.Duration // until the retry
}

// next returns what to tell controller-runtime of a pass that asked to be run again
// after timer. That drops a timer beside an error, so [retryTimes] carries it.
func (b *backoff) next(generation int64, timer time.Duration, err error, now time.Time) (reconcile.Result, error) {
	terminal := isTerminal(err)
	if err == nil || terminal || generation != b.generation {
		*b = backoff{generation: generation}
	}
	switch {
	case terminal && timer == 0:
		return reconcile.Result{}, reconcile.TerminalError(err)
	case terminal, err == nil:
		// One invalid pool is in the status, and must not stop the others' timers.
		return reconcile.Result{RequeueAfter: timer}, nil
	}
	// A pass that an event brought early is no retry. Otherwise a brief failure in a burst
	// of events would be followed by the longest wait.
	if !now.Before(b.due) {
		b.grown = min(max(2*b.grown, firstRetry), lastRetry)
		b.due = now.Add(b.grown)
	}
	// A deadline counts down, and is kept. A time that stays the same is a poll, which
	// would only be refused again.
	if b.delay = b.due.Sub(now); timer > 0 && timer != b.timer {
		b.delay = min(b.delay, timer)
	}
	if b.timer = timer; errors.Is(err, reconcile.TerminalError(nil)) {
		err = errors.New(err.Error()) // one terminal error among others would stop their retries
	}
	return reconcile.Result{}, err
}

// isTerminal asks package conditions, so that Stalled and the retries cannot disagree.
func isTerminal(err error) bool {
	if err == nil {
		return false
	}
	var list []metav1.Condition
	new(conditions.Set).For(&list, 0, time.Time{}).Conclude(err)
	return meta.IsStatusConditionTrue(list, conditions.Stalled)
}

// retryTimes is a rate limiter that gives what [backoff.next] decided.
type retryTimes struct{ memories *memories }

func (r retryTimes) When(req reconcile.Request) time.Duration {
	if m := r.memories.find(req.NamespacedName); m != nil && m.retryIn.Load() > 0 {
		return time.Duration(m.retryIn.Load())
	}
	return time.Second // the owner could not be read
}

func (retryTimes) Forget(reconcile.Request)          {}
func (retryTimes) NumRequeues(reconcile.Request) int { return 0 }
