package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
)

func TestThePresentTemplateHasTheHighestNumber(t *testing.T) {
	for name, test := range map[string]struct{ earlier, want int64 }{"it has": {1, 2}, "another has the same": {2, 3}, "or a higher one": {5, 6}} {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, poolsync.Deployment, "a")
			earlier := w.revisions()[0]
			w.setImage("web:2")
			w.settle()
			earlier.Revision = test.earlier
			require.NoError(t, w.Update(ctx, &earlier))
			w.settle()
			numbers := map[string]int64{}
			for _, r := range w.revisions() {
				numbers[r.Name] = r.Revision
			}
			assert.Equal(t, map[string]int64{earlier.Name: test.earlier, w.last.Status.CurrentRevision: test.want}, numbers)
		})
	}
}
