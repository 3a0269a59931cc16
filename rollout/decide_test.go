package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

const (
	perGroup     = `{"type": "ProgressivePerGroup"}`
	windowOfTwo  = `{"type": "Progressive", "progressive": {"maxConcurrency": 2}}`
	canaryFirst  = `{"type": "Progressive", "progressive": {"maxConcurrency": 2, "mandatoryDecisionGroups": [{"groupName": "canary"}]}}`
	soaked       = `{"type": "ProgressivePerGroup", "progressivePerGroup": {"minSuccessTime": "10m"}}`
	withDeadline = `{"type": "ProgressivePerGroup", "progressivePerGroup": {"progressDeadline": "10m"}}`
)

// with adds top-level fields to a strategy.
func with(strategy, fields string) string { return strategy[:len(strategy)-1] + ", " + fields + "}" }

func gateBefore(group, approved string) string {
	return fmt.Sprintf(`"gates": [{"groupName": %q, "approvedRevision": %q}]`, group, approved)
}

type decision struct {
	reason, strategy string
	statuses         []string
	start, why       string
	requeueAfter     time.Duration
}

func checkDecisions(t *testing.T, cases []decision) {
	for _, c := range cases {
		t.Run(c.reason, func(t *testing.T) {
			got := decide(t, c.strategy, threeStages(t, c.statuses...))
			assert.Equal(t, c.start, starts(got))
			assert.Equal(t, c.why, got.Reason)
			assert.Equal(t, c.why == rollout.ReasonBreached, got.Breached)
			assert.Equal(t, c.requeueAfter, got.RequeueAfter)
		})
	}
}

func TestResultsBelongToARevision(t *testing.T) {
	const moving, breached = rollout.ReasonProgressing, rollout.ReasonBreached
	checkDecisions(t, []decision{
		{"success everywhere on the old revision leaves the new one paced", soaked,
			[]string{"a,b,c,d,e,f Succeeded v1 24h"}, "a", moving, 0},
		{"the soak starts at success on the new one, and the time left is returned", soaked,
			[]string{"a Succeeded v2 3m", "b,c,d,e,f Succeeded v1 24h"}, "", rollout.ReasonSoaking, 7 * time.Minute},
		{"an old soak holds nothing up", soaked,
			[]string{"a Succeeded v1 3m"}, "a", moving, 0},
		{"a skip does not carry over", perGroup,
			[]string{"a Skip v1 1h"}, "a", moving, 0},
		{"past the failure limit no further target starts", windowOfTwo,
			[]string{"a Failed v2 1m", "b Succeeded v2 1m"}, "", breached, 0},

		{"a fix reaches the failed targets first, whatever their names", windowOfTwo,
			[]string{"e Failed v1 1m", "f TimeOut v1 1m", "a ToApply v2 1m"}, "e f", moving, 0},
		{"a fix keeps to the window", windowOfTwo,
			[]string{"d,e,f Failed v1 1m", "a Progressing v2 1m"}, "d", moving, 0},
		{"a fix does not wait for earlier groups, but healthy neighbours do", perGroup,
			[]string{"a,b,c,d Succeeded v1 1h", "e Failed v1 1m"}, "a e", moving, 0},
		{"a fix reaches no failed or offline target before the canary", canaryFirst,
			[]string{"a,b Succeeded v1 1h", "e Failed v1 1m", "f TimeOut v1 1h"}, "a", moving, 0},
		{"nor while it soaks", `{"type": "ProgressivePerGroup", "progressivePerGroup": {"minSuccessTime": "2m", "mandatoryDecisionGroups": [{}]}}`,
			[]string{"a Succeeded v2 1m", "e Failed v1 1m"}, "", rollout.ReasonSoaking, time.Minute},
		{"nor in a later mandatory group", `{"type": "Progressive", "progressive": {"mandatoryDecisionGroups": [{}, {"groupIndex": 1}]}}`,
			[]string{"c Failed v1 1m"}, "a", moving, 0},
		{"after the canary they come first", canaryFirst,
			[]string{"a Succeeded v2 1m", "e Failed v1 1m", "f TimeOut v1 1h"}, "e f", moving, 0},
		{"a fix does not inherit a missed deadline", withDeadline,
			[]string{"a Progressing v1 1h"}, "a", moving, 0},
		{"and has the whole of its own", withDeadline,
			[]string{"a Progressing v2 0s"}, "", moving, 10 * time.Minute},
		{"a revert touches only those that left", windowOfTwo,
			[]string{"a Succeeded v3 1m", "b Failed v3 1m", "c,d,e,f Succeeded v2 24h"}, "a b", moving, 0},
		{"a fix that fails the canary goes no further", `{"type": "Progressive", "progressive": {"maxFailures": 3, "mandatoryDecisionGroups": [{}]}}`,
			[]string{"a Failed v2 1m", "e Failed v1 1m"}, "", breached, 0},
		{"a fix that fails where it was needed jumps no more queues", perGroup,
			[]string{"a Progressing v2 1m", "d Failed v2 1m", "b Failed v1 1m"}, "", moving, 0},
		{"nor does it in a window", canaryFirst,
			[]string{"a Progressing v2 1m", "d Failed v2 1m", "b Failed v1 1m"}, "", moving, 0},

		{"a change midway takes over the targets in flight before healthy ones", windowOfTwo,
			[]string{"a,b Succeeded v1 1h", "c,d Progressing v1 1m"}, "c d", moving, 0},
		{"a target in flight waits for the canary until its deadline", withDeadline,
			[]string{"d Progressing v1 4m"}, "a", moving, 6 * time.Minute},
		{"and then counts as failed", withDeadline,
			[]string{"d Progressing v1 10m"}, "a d", moving, 0},
	})
}

func TestPauseAndGates(t *testing.T) {
	const all, moving, gated = `{"type": "All"}`, rollout.ReasonProgressing, rollout.ReasonAwaitingApproval
	upToProd := []string{"a,b,c Succeeded v2 1h"}
	checkDecisions(t, []decision{
		{"a pause starts nothing", with(all, `"paused": true`), nil, "", rollout.ReasonPaused, 0},
		{"not even a fix", with(windowOfTwo, `"paused": true`), []string{"a Failed v1 1m"}, "", rollout.ReasonPaused, 0},
		{"a pause hides no breach, and a breached group does not finish", with(perGroup, `"paused": true`),
			[]string{"a Succeeded v2 1h", "b Failed v2 1m"}, "", rollout.ReasonBreached, 0},
		{"deadlines run during a pause", with(withDeadline, `"paused": true`),
			[]string{"a Progressing v2 1m"}, "", rollout.ReasonPaused, 9 * time.Minute},
		{"a pause with nothing left is no wait", with(all, `"paused": true`),
			[]string{"a,b,c,d,e,f Succeeded v2 1h"}, "", rollout.ReasonRolledOut, 0},

		{"a gate holds its group", with(perGroup, gateBefore("prod", "")), upToProd, "", gated, 0},
		{"approval opens it", with(perGroup, gateBefore("prod", "v2")), upToProd, "d e f", moving, 0},
		{"approval of another revision does not", with(perGroup, gateBefore("prod", "v1")), upToProd, "", gated, 0},
		{"a gate holds later groups too", with(all, gateBefore("staging", "")), nil, "a", moving, 0},
		{"even when its own has nothing left", with(perGroup, gateBefore("staging", "")), upToProd, "", gated, 0},
		{"the first closed gate counts", with(all, `"gates": [{"groupName": "staging"}, {"groupName": "prod"}]`), nil, "a", moving, 0},
		{"a window fills only from before the gate", with(windowOfTwo, gateBefore("prod", "")),
			[]string{"a,b Succeeded v2 1h"}, "c", moving, 0},
		{"a gate holds a mandatory group", with(canaryFirst, gateBefore("canary", "")), nil, "", gated, 0},
		{"a gate holds a fix", with(perGroup, gateBefore("prod", "v1")), []string{"d Failed v1 1m"}, "a", moving, 0},
		{"an old update behind a gate still takes a slot", with(windowOfTwo, gateBefore("prod", "v1")),
			[]string{"d Progressing v1 1m"}, "a", moving, 0},
		{"a misspelt gate lets nothing through", with(all, gateBefore("prdo", "")), nil, "", gated, 0},
	})
}

func TestATargetMayWantARevisionOfItsOwn(t *testing.T) {
	seen := rollout.Observed{Revision: "spec", Now: now, Groups: groupsOf("canary: a", "prod: b c"), Statuses: []rollout.Status{
		{Name: "a", State: rollout.Succeeded, Revision: "a1", WantRevision: "a1"},
		{Name: "b", State: rollout.Succeeded, Revision: "spec", WantRevision: "b2"},
		{Name: "c", State: rollout.Succeeded, Revision: "c1", WantRevision: "c1"},
	}}
	assert.Equal(t, "b", starts(decide(t, perGroup, seen)))
}

func TestATargetInTwoGroupsCountsOnce(t *testing.T) {
	seen := rollout.Observed{Now: now, Groups: groupsOf("prod: a b b", "canary: b")}
	prod, canary := seen.Groups[0].Key, seen.Groups[1].Key

	got := decide(t, perGroup, seen)
	assert.Equal(t, []rollout.Target{{Name: "a", Group: prod, State: rollout.ToApply}, {Name: "b", Group: prod, State: rollout.ToApply}}, got.Start)
	assert.EqualValues(t, 2, got.Progress.Total)
	assert.Equal(t, []rollout.Target{{Name: "b", Group: canary, State: rollout.ToApply}}, decide(t, canaryFirst, seen).Start)
}

func TestGroupsMergeByKeyAndNotByIndex(t *testing.T) {
	x, y := rollout.GroupKey{GroupName: "x"}, rollout.GroupKey{GroupName: "y"}
	seen := rollout.Observed{Groups: []rollout.Group{{Key: x, Targets: []string{"a"}}, {Key: y, Targets: []string{"b"}}, {Key: x, Targets: []string{"c"}}}}
	assert.Equal(t, "a c", starts(decide(t, perGroup, seen)))
}

func TestTheWindowTakesTheFirstNamesInAnyOrder(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		sorted := numberedTargets(1 + rng.IntN(300))
		given, window := slices.Clone(sorted), 1+rng.IntN(len(sorted))
		rng.Shuffle(len(given), func(i, j int) { given[i], given[j] = given[j], given[i] })
		strategy := fmt.Sprintf(`{"type": "Progressive", "progressive": {"maxConcurrency": %d}}`, window)
		got := decide(t, strategy, rollout.Observed{Groups: []rollout.Group{{Targets: given}}})
		require.Equal(t, sorted[:window], sortedNames(got.Start), "seed %d", seed)
	}
}

func TestDecideRefusesMalformedObservations(t *testing.T) {
	for want, spoil := range map[string]func(*rollout.Observed){
		"groups[1].targets[0]: Required":       func(o *rollout.Observed) { o.Groups[1].Targets[0] = "" },
		"statuses[1].name: Required":           func(o *rollout.Observed) { o.Statuses[1].Name = "" },
		"statuses[1].name: Duplicate":          func(o *rollout.Observed) { o.Statuses[1].Name = "a" },
		"statuses[0].state: Unsupported value": func(o *rollout.Observed) { o.Statuses[0].State = "Ready" },
	} {
		seen := threeStages(t, "a,b Succeeded v1 1h")
		spoil(&seen)
		got, err := rollout.Decide(rollout.Strategy{Type: rollout.All}, seen)
		assert.ErrorContains(t, err, want)
		assert.ErrorAs(t, err, new(*field.Error))
		assert.False(t, reconcilekit.IsTerminal(err), "no edit to the spec would help")
		assert.Zero(t, got)
	}
}
