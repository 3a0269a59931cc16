package nilcheck_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
)

func TestIsNil(t *testing.T) {
	for _, v := range []any{nil, (*int)(nil)} {
		assert.True(t, nilcheck.IsNil(v), "%#v", v)
	}
	for _, v := range []any{new(int), struct{}{}, 0, map[string]int(nil)} {
		assert.False(t, nilcheck.IsNil(v), "%#v", v)
	}
}
