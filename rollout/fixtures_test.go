package rollout_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/rollout"
)

var now = time.Date(2025, 3, 14, 9, 0, 0, 0, time.UTC)

func strategyOf(t testing.TB, text string) (s rollout.Strategy) {
	require.NoError(t, json.Unmarshal([]byte(text), &s))
	return s
}

// groupsOf reads groups such as "canary: a b", and numbers them from 0.
func groupsOf(lines ...string) (groups []rollout.Group) {
	for i, line := range lines {
		name, targets, _ := strings.Cut(line, ":")
		key := rollout.GroupKey{GroupName: name, GroupIndex: int32(i)}
		groups = append(groups, rollout.Group{Key: key, Targets: strings.Fields(targets)})
	}
	return groups
}

// statusesOf reads lines such as "a,b Succeeded v1 5m": who, how, on what, and
// for how long.
func statusesOf(t testing.TB, lines ...string) (statuses []rollout.Status) {
	for _, line := range lines {
		words := strings.Fields(line)
		age, err := time.ParseDuration(words[3])
		require.NoError(t, err)
		for name := range strings.SplitSeq(words[0], ",") {
			statuses = append(statuses, rollout.Status{Name: name, State: rollout.State(words[1]), Revision: words[2], Since: now.Add(-age)})
		}
	}
	return statuses
}

// threeStages is a rollout of v2 over a canary, a staging and a prod group.
func threeStages(t testing.TB, statuses ...string) rollout.Observed {
	return rollout.Observed{
		Revision: "v2", Now: now,
		Groups:   groupsOf("canary: a", "staging: b c", "prod: d e f"),
		Statuses: statusesOf(t, statuses...),
	}
}

func decide(t testing.TB, strategy string, seen rollout.Observed) rollout.Result {
	result, err := rollout.Decide(strategyOf(t, strategy), seen)
	require.NoError(t, err)
	return result
}

func starts(r rollout.Result) string { return strings.Join(sortedNames(r.Start), " ") }
