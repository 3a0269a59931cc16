package controllers

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit"
)

func TestRequeue(t *testing.T) {
	invalid, down := &reconcilekit.InvalidSpecError{}, errors.New("the server is down")
	for _, tc := range []struct {
		name             string
		timer            time.Duration
		errs             []error
		after            time.Duration
		failed, terminal bool
	}{
		{name: "settled", errs: []error{nil, nil}},
		{name: "waiting", timer: time.Minute, after: time.Minute},
		{name: "failed", timer: time.Minute, errs: []error{down}, failed: true},
		{name: "invalid", errs: []error{invalid, nil}, failed: true, terminal: true},
		{name: "invalid, and the status was not written", errs: []error{invalid, down}, failed: true},
		{name: "one pool invalid, another soaking", timer: time.Minute, errs: []error{invalid}, after: time.Minute},
	} {
		t.Run(tc.name, func(t *testing.T) {
			result, err := requeue(reconcilekit.Plan{RequeueAfter: tc.timer}, tc.errs...)
			assert.Equal(t, tc.after, result.RequeueAfter)
			assert.Equal(t, tc.failed, err != nil)
			assert.Equal(t, tc.terminal, errors.Is(err, reconcile.TerminalError(nil)))
		})
	}
}

func TestRetriesStayFrequent(t *testing.T) {
	limiter := retryOptions().RateLimiter
	assert.Less(t, limiter.When(reconcile.Request{}), time.Second)
	for range 100 {
		limiter.When(reconcile.Request{})
	}
	assert.Equal(t, 30*time.Second, limiter.When(reconcile.Request{}))
}
