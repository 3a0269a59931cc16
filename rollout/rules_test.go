package rollout_test

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestValidate(t *testing.T) {
	for strategy, want := range map[string][]string{
		`{}`: {"spec.rollout.type"},
		`{"type": "All", "all": {"progressDeadline": "0"}}`:                             {"spec.rollout.all.progressDeadline"},
		`{"type": "All", "all": {"progressDeadline": "1.5h"}}`:                          {"spec.rollout.all.progressDeadline"},
		`{"type": "All", "all": {"progressDeadline": "-5m"}}`:                           {"spec.rollout.all.progressDeadline"},
		`{"type": "All", "all": {"progressDeadline": "9999999999h"}}`:                   {"spec.rollout.all.progressDeadline"},
		`{"type": "All", "all": {"progressDeadline": "500ms"}}`:                         nil,
		`{"type": "All", "gates": [{"groupName": "a"}, {}, {"groupName": "a"}]}`:        {"spec.rollout.gates[1].groupName", "spec.rollout.gates[2].groupName"},
		`{"type": "Progressive", "progressive": {"maxFailures": -1}}`:                   nil,
		`{"type": "ProgressivePerGroup", "progressivePerGroup": {"maxFailures": "-1"}}`: {"spec.rollout.progressivePerGroup.maxFailures"},
		`{"type": "Progressive", "progressive": {"minSuccessTime": "1d", "maxConcurrency": ""}}`: {
			"spec.rollout.progressive.minSuccessTime", "spec.rollout.progressive.maxConcurrency",
		},
	} {
		var got []string
		for _, err := range strategyOf(t, strategy).Validate(field.NewPath("spec", "rollout")) {
			got = append(got, err.Field)
		}
		assert.Equal(t, want, got, strategy)
	}
}

func TestSettingsOnlyUnderAnotherTypeAreRefused(t *testing.T) {
	for _, c := range []struct{ reason, strategy, want string }{
		{"only the type was changed", `"Progressive", "progressivePerGroup": {"minSuccessTime": "5m", "mandatoryDecisionGroups": [{}]}`,
			"progressivePerGroup.minSuccessTime progressivePerGroup.mandatoryDecisionGroups"},
		{"to All", `"All", "progressive": {"maxConcurrency": 1}`, "progressive.maxConcurrency"},
		{"from All", `"ProgressivePerGroup", "all": {"progressDeadline": "5m", "maxFailures": 1}`, "all.progressDeadline all.maxFailures"},
		{"defaults are no settings of its own", `"All", "all": {"progressDeadline": "None"}, "progressive": {"maxConcurrency": 1}`, "progressive.maxConcurrency"},
		{"the canary was left behind", `"Progressive", "progressive": {"maxConcurrency": 1}, "progressivePerGroup": {"mandatoryDecisionGroups": [{}]}`,
			"progressivePerGroup.mandatoryDecisionGroups"},
		{"defaults were left behind", `"Progressive", "all": {"progressDeadline": "None", "minSuccessTime": "0s", "maxFailures": 0}`, ""},
		{"both types are set up", `"ProgressivePerGroup", "progressive": {"maxConcurrency": 1, "maxFailures": 1}, "progressivePerGroup": {"maxFailures": 2}`, ""},
	} {
		var got []string
		for _, err := range strategyOf(t, `{"type": `+c.strategy+`}`).Validate(nil) {
			got = append(got, err.Field)
		}
		assert.Equal(t, c.want, strings.Join(got, " "), c.reason)
	}
}

const everyField = `{
	"type": "Progressive",
	"all": {"progressDeadline": "None", "minSuccessTime": "0s", "maxFailures": 0},
	"progressive": {"progressDeadline": "1h30m", "minSuccessTime": "5m", "maxFailures": 2, "maxConcurrency": "25%",
		"mandatoryDecisionGroups": [{"groupName": "canary"}, {"groupIndex": 1}]},
	"progressivePerGroup": {"progressDeadline": "90s", "minSuccessTime": "0s", "maxFailures": "10%", "mandatoryDecisionGroups": [{}]},
	"paused": true,
	"gates": [{"groupName": "prod", "approvedRevision": "v2"}]
}`

// Strategies are stored in users' specs, so their JSON is pinned.
func TestAStrategyKeepsEveryField(t *testing.T) {
	text, err := json.Marshal(ptr.To(strategyOf(t, everyField)).DeepCopy())
	require.NoError(t, err)
	assert.JSONEq(t, everyField, string(text))
}

func TestANegativeAmountCountsAsZero(t *testing.T) {
	got, err := rollout.Decide(strategyOf(t, `{"type": "Progressive", "progressive": {"maxConcurrency": -1, "maxFailures": -1}}`),
		rollout.Observed{Groups: []rollout.Group{{Targets: numberedTargets(5)}}})
	require.NoError(t, err)
	assert.False(t, got.Breached, "no failures are not more than it tolerates")
	assert.Len(t, got.Start, 5, "a window of zero is no limit")
}

// FuzzAmount checks the width of a window against arithmetic that cannot overflow.
func FuzzAmount(f *testing.F) {
	for _, text := range []string{"28%", "1%", "0%", "150%", "007", "99999999999999999999", "99999999999999999999%", "", "%", "5%%", "-1", "+1", "1.5", "2\n", "٢"} {
		f.Add(text, uint8(25))
	}
	f.Fuzz(func(t *testing.T, text string, total uint8) {
		got, err := rollout.Decide(
			rollout.Strategy{Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{MaxConcurrency: ptr.To(intstr.FromString(text))}},
			rollout.Observed{Groups: []rollout.Group{{Targets: numberedTargets(int(total))}}})

		digits, percent := strings.CutSuffix(text, "%")
		want, ok := new(big.Int).SetString(digits, 10)
		if !ok || strings.ContainsAny(digits, "+-") {
			require.ErrorContains(t, err, "rolloutStrategy.progressive.maxConcurrency")
			return
		}
		require.NoError(t, err)
		all := big.NewInt(int64(total))
		if percent {
			want.Mul(want, all).Add(want, big.NewInt(99)).Div(want, big.NewInt(100))
		}
		if want.Sign() == 0 || want.Cmp(all) > 0 {
			want = all
		}
		require.Len(t, got.Start, int(want.Int64()))
	})
}

// FuzzStrategy gives each of six targets a state and a revision from one byte.
func FuzzStrategy(f *testing.F) {
	for _, strategy := range []string{everyField, perGroup, canaryFirst, soaked, withDeadline, with(windowOfTwo, gateBefore("prod", "v1")), `{"type": 1}`, `null`} {
		f.Add(strategy, []byte{2, 1, 9, 7})
	}
	states := []rollout.State{rollout.ToApply, rollout.Progressing, rollout.Succeeded, rollout.Failed, rollout.TimeOut, rollout.Skip}
	f.Fuzz(func(t *testing.T, text string, codes []byte) {
		var strategy rollout.Strategy
		if json.Unmarshal([]byte(text), &strategy) != nil {
			return
		}
		seen := threeStages(t, "a,b,c,d,e,f ToApply v2 1m")
		seen.Statuses = seen.Statuses[:min(len(codes), 6)]
		for i := range seen.Statuses {
			seen.Statuses[i].State, seen.Statuses[i].Revision = states[codes[i]%6], []string{"v2", "v1"}[codes[i]/6%2]
		}
		got, err := rollout.Decide(strategy, seen)
		if len(strategy.Validate(nil)) > 0 {
			require.True(t, reconcilekit.IsTerminal(err))
			require.Zero(t, got)
			return
		}
		require.NoError(t, err)
		p := got.Progress
		require.EqualValues(t, 6, p.Pending+p.Progressing+p.Soaking+p.Succeeded+p.Failed+p.Skipped)
		require.Equal(t, got.Done, len(got.Waits) == 0)
		require.GreaterOrEqual(t, int64(got.RequeueAfter), int64(0))
		require.False(t, strategy.Paused && len(got.Start) > 0)
	})
}
