package ctrlkit

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

func TestOwnersWhosePassesHangLeaveWorkersForTheOthers(t *testing.T) {
	r := newRig(t, newStore("bad-1", 0), newStore("bad-2", 0), newStore("bad-3", 0))
	clock := clocktesting.NewFakeClock(time.Now())
	failedOnce := map[string]*atomic.Bool{"bad-1": {}, "bad-2": {}, "bad-3": {}}
	var hanging atomic.Int32
	c := licensed(func(ctx context.Context, _ *Pass, s *store) error {
		switch failed := failedOnce[s.Name]; {
		case failed == nil:
			return nil
		case failed.CompareAndSwap(false, true):
			clock.Step(10 * time.Second)
		default:
			hanging.Add(1)
			<-ctx.Done()
		}
		return errors.New("the webhook timed out")
	})
	c.Workers, c.Clock = 2, clock
	r.manage(c, manager.Options{})
	r.eventually(func(c *assert.CollectT) { assert.Positive(c, hanging.Load()) })
	r.rest()

	require.NoError(t, r.Create(t.Context(), asData(t, newStore("good", 0))))
	r.await("good", "True")
	require.EqualValues(t, 1, hanging.Load())
}
