package conditions_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

var (
	someTypes    = []string{"Storage", "Members", "Degraded", "BackedUp", "example.com/Audited", "Ready", "bad type", "", "Stalled"}
	someStatuses = []metav1.ConditionStatus{"True", "True", "False", "False", "Unknown", "", "true"}
	someReasons  = []string{"Up", "Down", "a,b:c_", "", "two words", "9lives", "Trailing:", "é", strings.Repeat("R", 1025)}
	someMessages = []string{"", "fine", "100%s", "\xff\xfe", "a\x00b", "x" + strings.Repeat("é", 16_400)}
	someErrors   = []error{nil, nil, errors.New("\xff"), reconcilekit.ErrNotYet, &reconcilekit.InvalidSpecError{}}
)

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func randomMark(r *rand.Rand, conditionType string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: pick(r, someStatuses), Reason: pick(r, someReasons), Message: pick(r, someMessages)}
}

func TestAnySequenceOfMarksIsValid(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		var list []metav1.Condition
		m := set.For(&list, 1, time.Time{})
		for range 20 {
			switch r.IntN(8) {
			case 0:
				m = set.For(&list, r.Int64N(4)-1, noon)
			case 1:
				m.Remove(pick(r, someTypes))
			case 2:
				m.Conclude(pick(r, someErrors))
			default:
				m.Mark(randomMark(r, pick(r, someTypes)))
			}
			require.Empty(t, validation.ValidateConditions(list, nil), "seed %d", seed)
		}
	}
}

func TestOrderDoesNotMatterAndARepeatChangesNothing(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 1))
		var stored []metav1.Condition
		for generation := range int64(3) {
			var marks []metav1.Condition
			for _, i := range r.Perm(len(someTypes))[r.IntN(len(someTypes)):] {
				marks = append(marks, randomMark(r, someTypes[i]))
			}
			err := pick(r, someErrors)
			pass := func(list []metav1.Condition, hours int64) ([]metav1.Condition, bool) {
				m := set.For(&list, generation, noon.Add(time.Duration(2*generation+hours)*time.Hour))
				r.Shuffle(len(marks), func(i, j int) { marks[i], marks[j] = marks[j], marks[i] })
				for _, c := range marks {
					m.Mark(c)
				}
				m.Conclude(err)
				return list, m.Changed()
			}
			first, _ := pass(stored, 0)
			shuffled, _ := pass(stored, 0)
			require.True(t, slices.Equal(first, shuffled), "seed %d: another order gave another list", seed)

			stored = throughJSON(t, first)
			repeated, changed := pass(stored, 1)
			require.False(t, changed, "seed %d", seed)
			require.True(t, slices.Equal(first, repeated), "seed %d: a repeat gave another list", seed)
		}
	}
}

func throughJSON(t *testing.T, list []metav1.Condition) (stored []metav1.Condition) {
	data, err := json.Marshal(list)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &stored))
	return stored
}

// FuzzMark holds our checks to apimachinery's: what it accepts is kept as given,
// and nothing else gets through.
func FuzzMark(f *testing.F) {
	for _, reason := range someReasons {
		f.Add("Members", "False", reason, "down")
	}
	f.Add("@", "[", "A`{@[", "\xff")
	f.Fuzz(func(t *testing.T, conditionType, status, reason, message string) {
		var list []metav1.Condition
		given := metav1.Condition{Type: conditionType, Status: metav1.ConditionStatus(status), Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(noon)}
		set.For(&list, 1, noon).Mark(given)
		require.Empty(t, validation.ValidateConditions(list, nil))
		require.Equal(t, list, throughJSON(t, list))
		if len(validation.ValidateCondition(given, nil)) == 0 && conditionType != conditions.Ready {
			require.Equal(t, status+"/"+reason, brief(list, conditionType))
		}
	})
}
