package reconciletest_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkHistory times one disturbed history of a Deployment that is created and then rolled.
func BenchmarkHistory(b *testing.B) {
	b.ReportAllocs()
	_, err := upgrade().Soak(b.Context(), 1, b.N)
	require.NoError(b, err)
}
