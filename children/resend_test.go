package children_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestADroppedFieldArrivesWhenTheSchemaHasGrown(t *testing.T) {
	for name, c := range map[string]struct {
		grows, within time.Duration
		resends       int
	}{
		"at once":       {0, 5 * time.Minute, 0},
		"after an hour": {time.Hour, 80 * time.Minute, 5},
		"after a week":  {7 * 24 * time.Hour, 12 * time.Hour, 21},
	} {
		t.Run(name, func(t *testing.T) {
			w, grown := newWorld(t), false
			w.AddWebhook(func(obj, old object) error {
				if grown {
					return nil
				}
				return mirror(obj, old)
			})
			want := []children.Child{{Object: widget(`{"pruned":1}`)}, after(configMap("later"), widget("{}"))}
			w.sync(want...)
			w.sync(want...)
			run := func(d time.Duration) (resends int) {
				for end := w.Clock().Now().Add(d); w.Clock().Now().Before(end); {
					wait := w.silent(want...).RequeueAfter
					if wait == 0 {
						break
					}
					require.NoError(t, w.Advance(t.Context(), wait))
					result := w.sync(want...)
					assert.Equal(t, metav1.ConditionTrue, result.Condition.Status)
					resends += len(result.Steps)
				}
				return resends
			}
			assert.Equal(t, c.resends, run(c.grows))
			assert.EqualValues(t, 1, get(w, widget("{}")).GetGeneration())
			grown = true
			assert.Equal(t, 1, run(c.within))
			assert.JSONEq(t, `{"pruned":1}`, w.field(widget("{}"), "spec"))
			assert.Zero(t, w.silent(want...).RequeueAfter)
		})
	}
}

func TestATestClusterSettlesBesideADroppedField(t *testing.T) {
	w := newWorld(t)
	w.AddWebhook(mirror)
	w.settle(of(widget(`{"pruned":1}`))...)
	w.silent(of(widget(`{"pruned":1}`))...)
	assert.Zero(t, w.settle(of(widget(`{}`))...).RequeueAfter, "it is no longer wanted")
}
