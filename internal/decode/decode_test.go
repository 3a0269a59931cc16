package decode_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/internal/decode"
)

func TestUnmarshalQuotesNoValue(t *testing.T) {
	for data, want := range map[string]string{
		`{"spec":{"priority":73519000000}}`: "spec.priority: got a JSON number that does not fit, want int32",
		`{"status":{"startTime":"73519"}}`:  "a time must be",
		`{"spec":{} 73519}`:                 "is not valid JSON",
	} {
		err := decode.Unmarshal([]byte(data), &corev1.Pod{})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "7")
	}
}
