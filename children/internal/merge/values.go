package merge

import (
	"encoding/json"
	"slices"
)

func isScalar(v any) bool {
	switch v.(type) {
	case map[string]any, []any:
		return false
	}
	return true
}

func isEmpty(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return v == nil || v == "" || v == false || v == int64(0)
}

func same(a, b any) bool {
	first, _ := json.Marshal(a) // decoded JSON encodes
	second, _ := json.Marshal(b)
	return slices.Equal(first, second)
}

// withoutEmpty makes a value the same whether it was read typed or unstructured.
func withoutEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(value))
		for name, inner := range value {
			if inner = withoutEmpty(inner); !isEmpty(inner) && !isClaimTypeMeta(value, name) {
				out[name] = inner
			}
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, inner := range value {
			out[i] = withoutEmpty(inner)
		}
		return out
	}
	return value
}
