package rollout_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestAResultSaysWhy(t *testing.T) {
	const tolerant = `{"type": "Progressive", "progressive": {"maxConcurrency": 1, "maxFailures": 1}}`
	for _, c := range []struct {
		strategy          string
		statuses          []string
		waits             []string
		rolledOut, halted bool
	}{
		{`{"type": "All"}`, []string{"a Succeeded v2 1h"},
			[]string{"Progressing: 1 of 6 targets succeeded; updating b, c, d and 2 more"}, false, false},
		{soaked, []string{"a Succeeded v2 1m"},
			[]string{"Soaking: 0 of 6 targets succeeded; soaking a for 10m0s"}, false, false},
		{perGroup, []string{"a Succeeded v2 1h", "b Failed v2 1m"}, []string{
			"MaxFailuresBreached: 1 failed in group 1 (staging), 0 tolerated: b",
			"Progressing: 1 of 6 targets succeeded; updating c",
		}, false, true},
		{tolerant, []string{"a Failed v2 1m", "f TimeOut v2 1m"},
			[]string{"MaxFailuresBreached: 2 failed, 1 tolerated: a, f"}, false, true},
		{tolerant, []string{"a Failed v2 1m"},
			[]string{"WindowHeld: the window of 1 is held by a"}, false, true},
		{with(perGroup, `"paused": true`), nil,
			[]string{"Paused: paused with 6 of 6 targets pending"}, false, true},
		{with(perGroup, gateBefore("staging", "")), []string{"a Succeeded v2 1h"},
			[]string{`AwaitingApproval: 5 of 6 targets wait at the gate before "staging": set its approvedRevision to "v2" to go on`}, false, true},
		{with(perGroup, gateBefore("qa", "")), nil,
			[]string{`AwaitingApproval: 6 of 6 targets wait at the gate before "qa", but no group has that name: correct or remove the gate`}, false, true},
		{perGroup, []string{"a,b,c,d,e Succeeded v2 1h", "f Skip v2 1h"},
			[]string{"RolledOut: 5 of 6 targets succeeded"}, true, false},
		{tolerant, []string{"a,b,c,d,e Succeeded v2 1h", "f Failed v2 1h"},
			[]string{"TargetsFailed: 5 of 6 targets succeeded; failed: f"}, false, false},
	} {
		t.Run(c.waits[0], func(t *testing.T) {
			got := decide(t, c.strategy, threeStages(t, c.statuses...))
			assert.Equal(t, c.waits[0], got.Reason+": "+got.Message)
			assert.Equal(t, got.Done, len(got.Waits) == 0)
			if !got.Done {
				var waits []string
				for _, wait := range got.Waits {
					waits = append(waits, wait.Reason+": "+wait.Message)
				}
				assert.Equal(t, c.waits, waits)
			}

			status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}
			rolledOut := metav1.Condition{
				Type: "RolledOut", Status: status[c.rolledOut], Reason: got.Reason, Message: got.Message,
				ObservedGeneration: 7, LastTransitionTime: metav1.NewTime(now),
			}
			halted := rolledOut
			halted.Type, halted.Status = "RolloutHalted", status[c.halted]
			assert.Equal(t, []metav1.Condition{rolledOut, halted}, got.Conditions(7))
		})
	}
	assert.Empty(t, rollout.Result{}.Conditions(7))
}

func TestWithoutRevisionsOnlyRemovingAGateOpensIt(t *testing.T) {
	got := decide(t, with(perGroup, gateBefore("prod", "")), rollout.Observed{Groups: groupsOf("prod: a")})
	assert.Empty(t, got.Start)
	assert.Contains(t, got.Message, "remove the gate to go on")
}

func TestAGroupWithoutANameGoesByItsIndex(t *testing.T) {
	got := decide(t, perGroup, rollout.Observed{Revision: "v2", Now: now, Groups: groupsOf(":", ": a"), Statuses: statusesOf(t, "a Failed v2 1m")})
	assert.Equal(t, "1 failed in group 1, 0 tolerated: a", got.Message)
}

func TestAMessageStaysTheSameAsTimePasses(t *testing.T) {
	seen := threeStages(t, "a Succeeded v2 1m")
	before := decide(t, soaked, seen)
	seen.Now = now.Add(time.Minute)
	assert.Equal(t, before.Waits, decide(t, soaked, seen).Waits)
}

func TestTheAPIServerAcceptsConditionsAboutAnyName(t *testing.T) {
	name := "\xff%s" + strings.Repeat("é", 40_000)
	got := decide(t, perGroup, rollout.Observed{
		Now:      now,
		Groups:   []rollout.Group{{Key: rollout.GroupKey{GroupName: name}, Targets: []string{name}}},
		Statuses: []rollout.Status{{Name: name, State: rollout.Failed}},
	})
	assert.Contains(t, got.Message, "%séé")
	assert.True(t, utf8.ValidString(got.Message))
	assert.Empty(t, validation.ValidateConditions(got.Conditions(1), nil))
}

// Progress is stored in users' statuses, so its JSON is pinned.
func TestProgressCountsEveryTargetOnce(t *testing.T) {
	seen := threeStages(t, "a Succeeded v2 1h", "b Succeeded v2 1m", "c Progressing v2 1h", "d Skip v2 1h", "gone,gone Failed v1 1m")
	got := decide(t, `{"type": "Progressive", "progressive":
		{"maxConcurrency": 2, "maxFailures": 1, "minSuccessTime": "5m", "progressDeadline": "5m"}}`, seen)
	text, err := json.Marshal(got.Progress)
	require.NoError(t, err)
	assert.JSONEq(t, `{"revision": "v2", "total": 6, "pending": 1, "progressing": 1, "soaking": 1, "succeeded": 1, "failed": 1, "skipped": 1}`, string(text))
	assert.Equal(t, []string{"gone"}, got.Removed)
}
