package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit/internal/serial"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
)

var errCrashed = errors.New("the reconciler has crashed")

// A process is the reconciler from one start to the next crash.
type process struct {
	reconcile ReconcileFunc
	cache     *cache
	ctx       context.Context
	kill      context.CancelFunc
}

func (h *history) start(ctx context.Context) *process {
	p := &process{cache: newCache(h.cluster.server)}
	p.ctx, p.kill = context.WithCancel(ctx)
	client := &Client{cluster: h.cluster, by: Reconciler, revision: p.cache.read, intercept: func(call Call, cached bool, do func() error) error {
		return h.call(ctx, p, call, cached, do)
	}}
	p.reconcile = h.scenario.Start(Env{Client: client, Live: client.Live(), Clock: h.cluster.clock})
	return p
}

// pass is the reconciler as the loop sees it: restarted when it has crashed.
func (h *history) pass(ctx context.Context) (requeueAfter time.Duration, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			h.abort(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	h.inPass = 0
	if h.crashed() {
		if h.process = h.start(ctx); h.crashed() {
			return 0, nil
		}
	}
	h.process.cache.beginPass()
	return h.process.reconcile(serial.Require(h.process.ctx))
}

func (h *history) crashed() bool {
	return h.process == nil || h.process.ctx.Err() != nil
}

// owed is true after a crash, and while the cache has events still to deliver.
func (h *history) owed() bool {
	return h.crashed() || h.process.cache.lagging()
}

// call carries out one of the reconciler's calls, with the faults that are due.
func (h *history) call(ctx context.Context, p *process, call Call, cached bool, do func() error) error {
	if p.ctx.Err() != nil {
		return errCrashed
	}
	number, due := h.count(tracedCall{Call: call, news: cached && call.isRead() && p.cache.hasNews(call.groupKind())})
	var refusal, afterwards error
	for _, d := range due {
		if d.edit > 0 {
			h.edit(ctx, d, fmt.Sprintf("before call %d (%v)", number, call))
			continue
		}
		h.note("fault %q at call %d (%v)", d.fault, number, call)
		switch d.fault {
		case Fail:
			refusal = apierrors.NewServiceUnavailable("injected fault")
		case LoseReply:
			afterwards = apierrors.NewTimeoutError("injected fault", 0)
		case Crash:
			afterwards = errCrashed
			defer p.kill()
		case Lag:
			p.cache.hold(call.groupKind())
		case Conflict:
			if old := h.cluster.server.Lookup(call.groupKind(), call.Key, apiserver.Latest); old != nil {
				h.cluster.server.Replace("third party", apiserver.Update, old, apiserver.Clone(old))
			}
		case Overtake:
			if _, err := h.cluster.Step(ctx); err != nil {
				h.abort(err)
			}
		}
	}
	if refusal != nil {
		return refusal
	}
	err := do()
	if afterwards != nil {
		return afterwards
	}
	return err
}

// count numbers a call, and returns the disturbances that are due at it.
func (h *history) count(call tracedCall) (number int, due []disturbance) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.resync {
		return 0, nil
	}
	call.opensPass, call.unsettled = h.inPass == 0, h.cluster.server.Revision() != h.loop.stillAt
	h.inPass++
	h.trace = append(h.trace, call)
	number = len(h.trace)
	due = h.take(func(d disturbance) bool { return !d.quiet && d.at <= number && d.appliesTo(call) })
	if len(due) > 0 {
		// The pass may have been the last of those in vain, and must now get its retry.
		h.loop.wakes, h.loop.idle = 0, 0
	}
	return number, due
}
