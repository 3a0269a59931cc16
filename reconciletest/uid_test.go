package reconciletest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestAUIDDependsOnTheLastOneUnderItsName(t *testing.T) {
	after := func(earlier types.UID) types.UID {
		namesake, obj := untyped("example.com/v1", "App", "web", nil), untyped("example.com/v1", "App", "web", nil)
		namesake.SetUID(earlier)
		c := reconciletest.NewCluster(namesake)
		require.NoError(t, c.Delete(t.Context(), namesake))
		require.NoError(t, c.Create(t.Context(), obj))
		return obj.GetUID()
	}
	first := after("first")
	assert.Equal(t, first, after("first"))
	assert.NotEqual(t, first, after("second"))
}
