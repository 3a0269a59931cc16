package children_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestAReadThatFailsOnlyOnceStillDeletesNothing(t *testing.T) {
	for name, stale := range map[string]bool{"it is made again past the cache": false, "and again for a newer record": true} {
		t.Run(name, func(t *testing.T) {
			w, first, old := newWorld(t), configMap("first"), configMap("old")
			w.settle(of(first, old, widget(`{}`))...)
			owner, failed := get(w, w.owner), false
			if stale {
				w.settle(of(first, old, widget(`{}`), secret("s", "x"))...)
			}
			flaky := w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Kind == "Widget" && !failed {
					failed = true
					return errors.New("timeout")
				}
				return do()
			})
			w.opts.Live = flaky
			_, err := children.Sync(t.Context(), flaky, owner, []children.Child{{Object: first}, after(configMap("new"), first)}, w.opts)
			require.ErrorContains(t, err, "timeout")
			assert.True(t, w.has(old))
		})
	}
}
