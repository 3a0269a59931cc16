package rgd

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/util/workqueue"
)

func TestAFailingInstanceIsStillPolled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const interval = 3 * time.Second
		d := &dynamicController{queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[instanceKey]())}
		defer d.queue.ShutDown()
		wait := func(err error) time.Duration {
			start := time.Now()
			d.requeue(instanceKey{name: "shop/web"}, interval, err)
			key, _ := d.queue.Get()
			d.queue.Done(key)
			return time.Since(start)
		}
		taken := errors.New("a child's name is taken")
		assert.Less(t, wait(taken), time.Second)
		for range 30 {
			assert.LessOrEqual(t, wait(taken), interval)
		}
		assert.Equal(t, interval, wait(nil))
		assert.Less(t, wait(taken), time.Second, "a success ends the backoff")
	})
}
