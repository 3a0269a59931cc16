package conditions_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

var (
	set  = conditions.Set{Dependents: []string{"Storage", "Members"}, Negative: []string{"Degraded"}, Retired: []string{"Old"}}
	noon = time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)
)

func markHealthy(m *conditions.Marker) {
	m.MarkTrue("Storage", "Bound", "")
	m.MarkTrue("Members", "Up", "")
	m.MarkFalse("Degraded", "InSync", "")
}

// healthy returns the list that a good pass at generation 1 left at noon.
func healthy() (list []metav1.Condition) {
	markHealthy(set.For(&list, 1, noon))
	return list
}

// brief is "Status/Reason", or "absent".
func brief(list []metav1.Condition, conditionType string) string {
	if c := meta.FindStatusCondition(list, conditionType); c != nil {
		return string(c.Status) + "/" + c.Reason
	}
	return "absent"
}

func TestRoot(t *testing.T) {
	type M = *conditions.Marker
	for name, tc := range map[string]struct {
		generation int64
		mark       func(M)
		want       string
	}{
		"a False dependent":          {1, func(m M) { m.MarkFalse("Members", "Down", "") }, "False/Down"},
		"a True negative":            {1, func(m M) { m.MarkTrue("Degraded", "Lagging", "") }, "False/Lagging"},
		"an Unknown negative":        {1, func(m M) { m.MarkUnknown("Degraded", "Probing", "") }, "Unknown/Probing"},
		"informational is ignored":   {1, func(m M) { m.MarkFalse("BackedUp", "Never", "") }, "True/Ready"},
		"False beats Unknown":        {1, func(m M) { m.MarkFalse("Members", "Down", ""); m.MarkUnknown("Storage", "Binding", "") }, "False/Down"},
		"rank decides, not time":     {1, func(m M) { m.MarkFalse("Storage", "Full", ""); m.MarkFalse("Members", "Down", "") }, "False/Full"},
		"a reason beats placeholder": {1, func(m M) { m.Remove("Storage"); m.MarkUnknown("Members", "Joining", "") }, "Unknown/Joining"},
		"a removed dependent":        {1, func(m M) { m.Remove("Members") }, "Unknown/AwaitingReconciliation"},
		"the cause recovers": {1, func(m M) {
			m.MarkFalse("Storage", "Full", "")
			m.MarkFalse("Members", "Down", "")
			m.MarkTrue("Storage", "Bound", "")
		}, "False/Down"},
		"some marked at a new generation": {2, func(m M) { m.MarkTrue("Storage", "Bound", "") }, "Unknown/AwaitingReconciliation"},
		"all marked at a new generation":  {2, markHealthy, "True/Ready"},
		"Reconciling":                     {1, func(m M) { m.MarkReconciling("Scaling", "") }, "Unknown/Scaling"},
		"a failure beats Reconciling":     {1, func(m M) { m.MarkReconciling("Scaling", ""); m.MarkFalse("Members", "Down", "") }, "False/Down"},
		"Stalled beats a failure":         {1, func(m M) { m.MarkStalled("Halted", ""); m.MarkFalse("Members", "Down", "") }, "False/Halted"},
		"Stalled removed":                 {1, func(m M) { m.MarkStalled("Halted", ""); m.Remove(conditions.Stalled) }, "True/Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			list := healthy()
			m := set.For(&list, tc.generation, noon)
			tc.mark(m)
			assert.Equal(t, tc.want, brief(list, conditions.Ready))
			assert.Equal(t, tc.generation, m.Root().ObservedGeneration)
			assert.NoError(t, m.Err())
		})
	}
}

func TestSetOptions(t *testing.T) {
	custom := conditions.Set{Root: "Available", Dependents: []string{"A", "B"}, NewestFirst: true, IgnoreProgress: true, FallbackReason: "Other"}
	var list []metav1.Condition
	custom.For(&list, 1, noon).MarkFalse("A", "Older", "")
	m := custom.For(&list, 1, noon.Add(time.Second))
	m.MarkFalse("B", "not a reason", "")
	m.MarkStalled("Halted", "")
	assert.Equal(t, "False/Other", brief(list, "Available"))
	assert.Equal(t, "absent", brief(list, conditions.Ready))
}

var conflict = apierrors.NewConflict(schema.GroupResource{Resource: "services"}, "web", errors.New("modified"))

// frameworkTerminal has the shape of controller-runtime's terminal error. The
// example operator's tests use the real one.
type frameworkTerminal struct{ cause error }

func (e *frameworkTerminal) Error() string        { return "terminal error: " + e.cause.Error() }
func (e *frameworkTerminal) Unwrap() error        { return e.cause }
func (e *frameworkTerminal) Is(target error) bool { return errors.As(target, new(*frameworkTerminal)) }

func TestAConflictAloneChangesNothing(t *testing.T) {
	for _, declared := range []conditions.Set{set, {}} {
		for _, earlier := range []error{nil, &reconcilekit.InvalidSpecError{}, errors.New("timeout"), reconcilekit.ErrNotYet} {
			var list []metav1.Condition
			m := declared.For(&list, 1, noon)
			markHealthy(m)
			m.Conclude(earlier)

			m = declared.For(&list, 1, noon.Add(time.Hour))
			m.Conclude(conflict)
			assert.False(t, m.Changed(), "after %v: %v", earlier, list)

			m = declared.For(&list, 2, noon)
			m.Conclude(conflict)
			assert.Equal(t, metav1.ConditionUnknown, m.Root().Status, "nothing is known of the new generation")
		}
	}
}

func TestAConflictKeepsNoComplaintThatIsOver(t *testing.T) {
	list := healthy()
	m := set.For(&list, 1, noon)
	m.MarkFalse("Members", "Down", "")
	m.Conclude(nil)
	m = set.For(&list, 1, noon)
	markHealthy(m)
	m.Conclude(conflict)
	assert.Equal(t, healthy(), list)
}

func TestConclude(t *testing.T) {
	type M = *conditions.Marker
	invalid, timeout := &reconcilekit.InvalidSpecError{}, errors.New("timeout")
	stall, work := func(m M) { m.MarkStalled("Halted", "") }, func(m M) { m.MarkReconciling("Scaling", "") }
	for name, tc := range map[string]struct {
		mark                        func(M)
		err                         error
		ready, reconciling, stalled string
	}{
		"healthy":                  {markHealthy, nil, "True/Ready", "absent", "absent"},
		"unhealthy":                {func(m M) { m.MarkFalse("Members", "Down", "") }, nil, "False/Down", "True/Down", "absent"},
		"terminal":                 {work, invalid, "False/InvalidSpec", "absent", "True/InvalidSpec"},
		"only partly terminal":     {markHealthy, errors.Join(invalid, timeout), "Unknown/Retrying", "True/Retrying", "absent"},
		"not yet":                  {work, fmt.Errorf("x: %w", reconcilekit.ErrNotYet), "Unknown/Waiting", "True/Waiting", "absent"},
		"a conflict":               {markHealthy, fmt.Errorf("x: %w", conflict), "True/Ready", "absent", "absent"},
		"two conflicts":            {markHealthy, utilerrors.NewAggregate([]error{conflict, errors.Join(conflict)}), "True/Ready", "absent", "absent"},
		"a conflict hides nothing": {func(m M) { m.MarkFalse("Members", "Down", "") }, conflict, "False/Down", "True/Down", "absent"},
		"only partly a conflict":   {markHealthy, errors.Join(conflict, timeout), "Unknown/Retrying", "True/Retrying", "absent"},
		"field managers conflict":  {markHealthy, apierrors.NewApplyConflict([]metav1.StatusCause{{Type: metav1.CauseTypeFieldManagerConflict}}, "x"), "Unknown/Retrying", "True/Retrying", "absent"},
		"a framework's terminal":   {work, fmt.Errorf("x: %w", &frameworkTerminal{conflict}), "False/InvalidSpec", "absent", "True/InvalidSpec"},
		"both kinds of terminal":   {work, errors.Join(invalid, &frameworkTerminal{timeout}), "False/InvalidSpec", "absent", "True/InvalidSpec"},
		"partly a framework's":     {work, errors.Join(timeout, &frameworkTerminal{timeout}), "Unknown/Retrying", "True/Retrying", "absent"},
		"only worded as terminal":  {work, fmt.Errorf("terminal error: %w", timeout), "Unknown/Retrying", "True/Retrying", "absent"},
		"marked Stalled stands":    {stall, timeout, "False/Halted", "absent", "True/Halted"},
		"marked Reconciling too":   {work, nil, "Unknown/Scaling", "True/Scaling", "absent"},
		"the later mark wins":      {func(m M) { stall(m); work(m) }, nil, "Unknown/Scaling", "True/Scaling", "absent"},
		"a mark can be withdrawn":  {func(m M) { stall(m); m.MarkFalse(conditions.Stalled, "No", "") }, nil, "True/Ready", "absent", "absent"},
	} {
		for _, earlier := range []error{nil, invalid, timeout} {
			t.Run(fmt.Sprint(name, " after ", earlier), func(t *testing.T) {
				status := conditions.Status{Conditions: healthy()}
				set.ForStatus(&status, 1, noon).Conclude(earlier)
				m := set.ForStatus(&status, 2, noon)
				markHealthy(m)
				tc.mark(m)
				assert.EqualValues(t, 1, status.ObservedGeneration, "until the pass concludes")
				m.Conclude(tc.err)
				list := status.Conditions
				assert.Equal(t, []string{tc.ready, tc.reconciling, tc.stalled},
					[]string{brief(list, conditions.Ready), brief(list, conditions.Reconciling), brief(list, conditions.Stalled)})
				assert.EqualValues(t, 2, status.ObservedGeneration)
			})
		}
	}
}

func TestTransitionTimes(t *testing.T) {
	list, later := healthy(), noon.Add(time.Hour+time.Millisecond)
	m := set.For(&list, 1, later)
	m.MarkTrue("Storage", "Resized", "a new message")
	m.MarkFalse("Members", "Down", "")
	assert.Equal(t, later.Unix(), m.Root().LastTransitionTime.Unix())
	assert.Zero(t, m.Root().LastTransitionTime.Nanosecond())
	m.MarkTrue("Members", "Up", "")
	for _, c := range list {
		assert.True(t, c.LastTransitionTime.Time.Equal(noon), c.Type)
	}
	assert.True(t, m.Changed())
	assert.Empty(t, m.Transitions())
}

func TestTransitions(t *testing.T) {
	list := append(healthy(), metav1.Condition{Type: "Old", Status: "True"})
	m := set.For(&list, 1, noon)
	m.MarkStalled("Halted", "why")
	assert.Equal(t, []conditions.Transition{
		{Type: "Ready", From: "True", To: "False", Reason: "Halted", Message: "why"},
		{Type: "Stalled", To: "True", Reason: "Halted", Message: "why"},
		{Type: "Old", From: "True"},
	}, m.Transitions())
}

func TestAnObservedGenerationAloneIsAChange(t *testing.T) {
	status := conditions.Status{Conditions: healthy()}
	m := set.ForStatus(&status, 1, noon)
	m.Conclude(nil)
	assert.True(t, m.Changed())
}

func TestSinceKeepsAFailingPassSilent(t *testing.T) {
	stored := healthy()
	for pass := range 3 {
		now, draft := noon.Add(time.Duration(pass)*time.Hour), stored
		set.For(&draft, 1, now).Conclude(nil)
		m := set.For(&draft, 1, now).Since(stored)
		m.Conclude(&reconcilekit.InvalidSpecError{})
		assert.Equal(t, pass == 0, m.Changed())
		stored = draft
	}
}

func TestTheListThatWasFoundIsNotWrittenTo(t *testing.T) {
	found := slices.Grow(healthy(), 4)
	want, list := slices.Clone(found[:cap(found)]), found
	m := set.For(&list, 2, noon)
	m.MarkFalse("Members", "Down", "")
	m.MarkTrue("Extra", "Added", "")
	assert.Equal(t, want, found[:cap(found)])
}

func TestAStoredListIsMended(t *testing.T) {
	foreign := metav1.Condition{Type: "Foreign", Status: "Perhaps"}
	list := []metav1.Condition{
		{Type: "Storage", Status: "True", ObservedGeneration: -1},
		{Type: "Storage", Status: "False", Reason: "Twice"},
		{Type: "Members", Status: "Perhaps", Reason: "Odd"},
		{Type: "Old", Status: "False"},
		foreign,
	}
	set.For(&list, 1, time.Time{})
	require.Equal(t, foreign, list[len(list)-1])
	assert.Empty(t, validation.ValidateConditions(list[:len(list)-1], nil))
	assert.Equal(t, "True/Unspecified", brief(list, "Storage"))
	assert.Equal(t, "Unknown/AwaitingReconciliation", brief(list, "Members"))
	assert.Equal(t, "Unknown/AwaitingReconciliation", brief(list, "Ready"))
	assert.Equal(t, "absent", brief(list, "Old"))
}

func TestALongMessageIsCutOnTheRootToo(t *testing.T) {
	list := healthy()
	m := set.For(&list, 1, noon)
	m.MarkFalse("Members", "Down", "x"+strings.Repeat("世", 16_000))
	for _, message := range []string{m.Root().Message, meta.FindStatusCondition(list, "Members").Message} {
		assert.Len(t, message, 32767)
		assert.True(t, utf8.ValidString(message))
	}
}

func TestMistakenMarksAreReported(t *testing.T) {
	for _, conditionType := range []string{conditions.Ready, "", "no spaces"} {
		list := healthy()
		m := set.For(&list, 1, noon)
		m.MarkFalse(conditionType, "Down", "")
		assert.ErrorContains(t, m.Err(), "conditions.type")
		assert.Equal(t, healthy(), list)
	}
	var list []metav1.Condition
	m := (&conditions.Set{Root: "no spaces"}).For(&list, 1, noon)
	assert.Error(t, m.Err())
	assert.Equal(t, metav1.ConditionUnknown, m.Root().Status)
}

// copying shares no memory with a marker, like an unstructured object.
type copying struct {
	generation int64
	list       []metav1.Condition
}

func (o *copying) GetGeneration() int64               { return o.generation }
func (o *copying) GetConditions() []metav1.Condition  { return slices.Clone(o.list) }
func (o *copying) SetConditions(l []metav1.Condition) { o.list = slices.Clone(l) }

func TestForObject(t *testing.T) {
	o, clock := &copying{generation: 1}, clocktesting.NewFakePassiveClock(noon)
	m := set.ForObject(o, clock)
	clock.SetTime(noon.Add(time.Minute))
	o.generation, o.list = 2, append(o.list, metav1.Condition{Type: "AddedMeanwhile", Status: "True", Reason: "Other"})
	markHealthy(m)
	assert.Equal(t, "True/Other", brief(o.list, "AddedMeanwhile"))
	assert.EqualValues(t, 2, m.Root().ObservedGeneration)
	assert.Equal(t, noon.Unix(), m.Root().LastTransitionTime.Unix(), "one time for the whole pass")
	assert.WithinDuration(t, time.Now(), set.ForObject(&copying{}, nil).Root().LastTransitionTime.Time, time.Hour)
}

func TestNothingToMarkIsReported(t *testing.T) {
	for name, start := range map[string]func() *conditions.Marker{
		"list":         func() *conditions.Marker { return set.For(nil, 1, noon) },
		"status":       func() *conditions.Marker { return set.ForStatus(nil, 1, noon) },
		"object":       func() *conditions.Marker { return set.ForObject(nil, nil) },
		"typed object": func() *conditions.Marker { return set.ForObject((*copying)(nil), nil) },
	} {
		t.Run(name, func(t *testing.T) {
			m := start()
			markHealthy(m)
			m.Conclude(nil)
			assert.ErrorContains(t, m.Err(), "conditions: Required value")
		})
	}
}

func TestAFaultAfterTheSoundPartOfAListIsMended(t *testing.T) {
	for _, conditionType := range []string{"Old", "Ready", "Degraded"} {
		list := append(healthy(), metav1.Condition{Type: conditionType, Status: "True", Reason: "Stray"})
		set.For(&list, 1, noon)
		assert.Equal(t, healthy(), list, conditionType)
	}
}
