package rollout_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// recordedCase is a line of testdata/rollout.jsonl. Its answer was recorded from
// Open Cluster Management, unless the line says how we depart from it.
type recordedCase struct {
	Name  string
	Input struct {
		Now      time.Time
		Strategy rollout.Strategy
		Groups   []struct {
			Name     string
			Index    int32
			Clusters []string
		}
		Statuses []struct {
			Cluster string
			Status  rollout.State
			Since   time.Time
		}
	}
	Want recordedAnswer
}

type recordedAnswer struct {
	Error               bool
	Rollout             []recordedTarget
	TimedOut, Removed   []string
	MaxFailureBreach    bool
	RecheckAfterSeconds *float64
}

type recordedTarget struct {
	Cluster   string
	Status    rollout.State
	RecheckAt time.Time
}

func (c *recordedCase) observed() rollout.Observed {
	seen := rollout.Observed{Now: c.Input.Now}
	for _, g := range c.Input.Groups {
		key := rollout.GroupKey{GroupName: g.Name, GroupIndex: g.Index}
		seen.Groups = append(seen.Groups, rollout.Group{Key: key, Targets: slices.Clone(g.Clusters)})
	}
	for _, s := range c.Input.Statuses {
		seen.Statuses = append(seen.Statuses, rollout.Status{Name: s.Cluster, State: s.Status, Since: s.Since})
	}
	return seen
}

func record(r rollout.Result) recordedAnswer {
	got := recordedAnswer{
		Rollout:          []recordedTarget{},
		TimedOut:         append([]string{}, sortedNames(r.TimedOut)...),
		Removed:          append([]string{}, r.Removed...),
		MaxFailureBreach: r.Breached,
	}
	for _, target := range slices.Concat(r.Start, r.Active) {
		got.Rollout = append(got.Rollout, recordedTarget{target.Name, target.State, target.RecheckAt})
	}
	slices.SortFunc(got.Rollout, func(a, b recordedTarget) int { return strings.Compare(a.Cluster, b.Cluster) })
	if r.RequeueAfter != 0 {
		got.RecheckAfterSeconds = ptr.To(r.RequeueAfter.Seconds())
	}
	return got
}

func sortedNames(targets []rollout.Target) (names []string) {
	for _, target := range targets {
		names = append(names, target.Name)
	}
	slices.Sort(names)
	return names
}

func TestRecordedCases(t *testing.T) {
	for _, c := range casefile.Read[recordedCase](t, "testdata/rollout.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			seen, strategy := c.observed(), c.Input.Strategy.DeepCopy()
			result, err := rollout.Decide(*strategy, seen)
			assert.Equal(t, c.observed(), seen, "the input changed")
			assert.Equal(t, &c.Input.Strategy, strategy, "the strategy changed")
			if c.Want.Error {
				assert.True(t, reconcilekit.IsTerminal(err), "got %v", err)
				assert.Zero(t, result)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.Want, record(result))

			slices.Reverse(seen.Groups)
			slices.Reverse(seen.Statuses)
			for _, g := range seen.Groups {
				slices.Reverse(g.Targets)
			}
			result, err = rollout.Decide(*strategy, seen)
			require.NoError(t, err)
			assert.Equal(t, c.Want, record(result), "with the input reversed")
		})
	}
}
