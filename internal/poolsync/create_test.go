package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/pool"
)

func TestAWorkloadThatTheCacheLacksIsNotDoubled(t *testing.T) {
	for name, arrive := range map[string]func(*world){
		"the pool named it, and no longer does": func(w *world) {
			w.runPlain()
			w.pool(0).Adopt = plainName
			w.settle()
			w.pool(0).Adopt = ""
		},
		"OpenYurt made it": func(w *world) { w.openYurts("web-lyon-x7k2p", "lyon", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := newWorld(t, kind, "lyon")
				empty := w.Lagging()
				arrive(w)
				w.settle()
				w.opts.Live = w.Cluster
				require.NoError(t, w.syncWith(empty))
				assert.Len(t, list(t, w, kind), 1)
			})
		})
	}
}
