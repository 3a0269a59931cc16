package merge

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
)

// draw keeps to a few names and values, so that two draws overlap.
func draw(r *rand.Rand, depth int) any {
	switch n := r.IntN(6); {
	case depth == 0 || n == 0:
		return []any{"", "x", int64(0), int64(1), false}[r.IntN(5)]
	case n < 3:
		return drawObject(r, depth-1)
	default:
		list := make([]any, r.IntN(4))
		for i := range list {
			if list[i] = draw(r, depth-1); n > 3 {
				element := drawObject(r, depth-1)
				element["name"], list[i] = string(rune('p'+r.IntN(3))), element
			}
		}
		return list
	}
}

func drawObject(r *rand.Rand, depth int) map[string]any {
	object := map[string]any{}
	for range r.IntN(3) {
		object[string(rune('a'+r.IntN(2)))] = draw(r, depth)
	}
	return object
}

func TestRandomObjects(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		first, second, theirs := drawObject(r, 3), drawObject(r, 3), drawObject(r, 3)
		was, is := Memory{Fields: Schema{}.Fields(first)}, Memory{Fields: Schema{}.Fields(second)}

		alone := Merge(Input{Want: second, Live: first, Last: was})
		require.Equal(t, second, alone.Object, "with no other writer, a change from %v ends like a create", first)
		require.Equal(t, len(Patch(first, second)) > 0, len(alone.Changed) > 0, "from %v to %v: %v", first, second, alone.Changed)

		before := runtime.DeepCopyJSON(theirs)
		shared := Merge(Input{Want: second, Live: theirs, Last: was})
		require.Equal(t, before, theirs, "the input is left as it was")
		require.Empty(t, Merge(Input{Want: second, Live: shared.Object, Last: is}).Changed, "%v over %v, after %v", second, theirs, first)
	}
}
