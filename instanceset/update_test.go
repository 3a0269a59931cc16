package instanceset_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

const (
	serial     = instanceset.SerialUpdateStrategy
	bestEffort = instanceset.BestEffortParallelUpdateStrategy
)

// bothWays runs a test for an update in place, and for one that recreates pods.
func bothWays(t *testing.T, test func(t *testing.T, way tweak)) {
	t.Run("in place", func(t *testing.T) { test(t, inPlace) })
	t.Run("recreating", func(t *testing.T) { test(t, recreating) })
}

func TestUpdateOrder(t *testing.T) {
	all := maxUnavailable("100%")
	for name, c := range map[string]struct {
		set     []tweak
		leader  string
		batches string
	}{
		"no roles":                    {nil, "", "db-2 | db-1 | db-0"},
		"templates, last name first":  {[]tweak{templates(named("a", 1), named("b", 1))}, "", "db-b-0 | db-a-0 | db-0"},
		"20% of 3 is at least 1":      {[]tweak{maxUnavailable("20%")}, "", "db-2 | db-1 | db-0"},
		"59% of 5 rounds down":        {[]tweak{replicas(5), maxUnavailable("59%")}, "", "db-4 db-3 | db-2 db-1 | db-0"},
		"the leader has the top name": {[]tweak{roles(serial)}, "db-2", "db-1 | db-0 | db-2"},
		"serial ignores a big budget": {[]tweak{roles(serial), all}, "db-1", "db-2 | db-0 | db-1"},
		"serial, with no role seen":   {[]tweak{roles(serial)}, "", "db-2 | db-1 | db-0"},
		"parallel":                    {[]tweak{roles("Parallel"), all}, "db-2", "db-1 db-0 db-2"},
		"parallel, within its budget": {[]tweak{roles("Parallel"), maxUnavailable("2")}, "db-2", "db-1 db-0 | db-2"},
		"best effort, default budget": {[]tweak{roles(bestEffort), replicas(5)}, "db-4", "db-3 | db-2 | db-1 | db-0 | db-4"},
		"best effort of 3":            {[]tweak{roles(bestEffort), all}, "db-2", "db-1 | db-0 | db-2"},
		"best effort of 4":            {[]tweak{roles(bestEffort), all, replicas(4)}, "db-3", "db-2 | db-1 | db-0 | db-3"},
		"best effort of 6":            {[]tweak{roles(bestEffort), all, replicas(6)}, "db-5", "db-4 db-3 | db-2 db-1 | db-0 | db-5"},
		"best effort with learners": {[]tweak{roles(bestEffort), all, replicas(8), templates(named("learner", 3))}, "db-2",
			"db-learner-2 db-learner-1 db-learner-0 | db-4 db-3 | db-1 db-0 | db-2"},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, way tweak) {
				s := begin(t, newSet(slices.Concat(c.set, []tweak{way, parallel})...))
				s.leader = c.leader
				s.settle()
				s.settle(image("db:2"))
				s.requireBatches(c.batches)
				require.NotContains(t, s.images(), "db:1")
				require.Len(t, s.revisionsInUse(), 1)
			})
		})
	}
}

func TestUpdateFollowsTheLeaderAsItChanges(t *testing.T) {
	s := running(t, roles(serial), replicas(4))
	s.edit(image("db:2"))
	s.pass()
	s.leader = "db-2"
	require.NoError(t, s.Settle(t.Context(), s.reconcile))
	s.requireBatches("db-3 | db-1 | db-0 | db-2")
}

func TestUpdateWaitsForTheRole(t *testing.T) {
	s := running(t, roles(serial), recreating)
	s.leader = ""
	s.settle(image("db:2"))
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
	s.requireCondition("InstancesUpdated", "False", "db-1 is updated after db-2, which has no role")
	s.requireCondition("Ready", "False", "db-2 has no role after the progress deadline")
}

func TestUpdateSparesAFragileQuorum(t *testing.T) {
	for name, c := range map[string]struct {
		limit  string
		hurt   func(s *story)
		reason string
	}{
		"a voter outside the canary is down":     {"3", func(s *story) { s.NeverReady(func(p *corev1.Pod) bool { return p.Name == "db-0" }) }, "Quorum: db-2 is not updated: 3 voters can spare 1, and db-0 is not ready"},
		"the budget is spent on one that's down": {"1", func(s *story) { s.NeverReady(func(p *corev1.Pod) bool { return p.Name == "db-0" }) }, "MaxUnavailable: db-2 is not updated: maxUnavailable is 1, and db-0 is not ready"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, roles(serial), maxUnavailable(c.limit), canary("1"))
			c.hurt(s)
			s.advance(0)
			s.settle(image("db:2"))
			s.requireBatches("")
			s.requireCondition(instanceset.ConditionInstancesUpdated, "False", c.reason)
		})
	}
}

func TestAVoterWithoutARoleIsNotCountedOn(t *testing.T) {
	s := running(t, roles(serial), func(s *spec) { s.Roles[1].UpdatePriority = -1 })
	s.leader = ""
	s.editPod("db-1", func(pod *corev1.Pod) { delete(pod.Labels, roleKey) })
	s.settle(image("db:2"))
	s.requireBatches("")
	s.requireCondition("Ready", "False", "NotReady: db-1 has no role")
	s.requireCondition("InstancesUpdated", "False", "Quorum: db-2 is not updated: 3 voters can spare 1, and db-1 has no role")
}

func TestAPodThatStaysDownUsesOnlyItsShareOfTheBudget(t *testing.T) {
	s := running(t, replicas(4), maxUnavailable("2"))
	s.NeverReady(func(pod *corev1.Pod) bool { return pod.Name == "db-0" })
	s.advance(0)
	s.settle(image("db:2"))
	s.requireBatches("db-3 | db-2 | db-1")
}

func TestMinReadySecondsPacesUpdates(t *testing.T) {
	bothWays(t, func(t *testing.T, way tweak) {
		s := running(t, way, func(s *spec) { s.MinReadySeconds = 30 })
		s.edit(image("db:2"))
		for range 2 {
			s.pass()
			s.advance(0)
		}
		s.advance(10 * time.Second)
		result := s.pass()
		s.requireBatches("db-2")
		require.Equal(t, 20*time.Second, result.RequeueAfter)
		require.Equal(t, []int32{3, 2}, []int32{result.Status.ReadyReplicas, result.Status.AvailableReplicas})
		s.advance(20 * time.Second)
		s.pass()
		s.requireBatches("db-2 | db-1")
	})
}

func TestOnDelete(t *testing.T) {
	s := running(t, func(s *spec) { s.InstanceUpdateStrategy = &instanceset.InstanceUpdateStrategy{Type: "OnDelete"} })
	s.settle(image("db:2"))
	s.requireBatches("")
	s.drain("db-1")
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:2 db-2=db:1")
	s.requireCondition(instanceset.ConditionInstancesUpdated, "True", "OnDelete: 2 of 3 instances keep their old revision")
}

func TestHold(t *testing.T) {
	for name, c := range map[string]struct {
		edit           tweak
		before, reason string
	}{
		"in place":   {image("db:2"), "db-2 | db-1", instanceset.ReasonUpdate},
		"recreating": {env("fast"), "db-2 | db-1", instanceset.ReasonUpdate},
		"scaling in": {replicas(0), "db-2 | db-1", instanceset.ReasonScaleIn},
		"stopping":   {stopped(true), "db-2 | db-1", instanceset.ReasonStop},
		"offline":    {offline("db-0"), "", instanceset.ReasonOffline},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, roles(serial))
			s.opts.Hold = func(d instanceset.Disruption) string { return map[string]string{"LEADER": "it leads"}[d.Role] }
			s.settle(c.edit)
			s.requireBatches(c.before)
			s.requireCondition("Ready", "False", "Held: db-0 is held back: it leads")
			require.Equal(t, []instanceset.Disruption{{Pod: s.pod("db-0"), Role: "LEADER", Reason: c.reason}}, s.last.Held)
			require.Positive(t, s.last.RequeueAfter)

			s.leader = "db-1"
			s.settle()
			s.requireBatches("db-0")
		})
	}
}

func TestRolesFromAFunction(t *testing.T) {
	s := running(t, roles(serial))
	s.opts.Role = func(pod *corev1.Pod) string { return cmp.Or(map[string]string{"db-2": "leader"}[pod.Name], "follower") }
	s.settle(image("db:2"))
	s.requireBatches("db-1 | db-0 | db-2")
}
