package instanceset_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func onlyALeader(strategy instanceset.MemberUpdateStrategy, votes bool) tweak {
	return func(s *spec) {
		s.MemberUpdateStrategy = &strategy
		s.Roles = []instanceset.ReplicaRole{{Name: "leader", UpdatePriority: 1, IsExclusive: true, ParticipatesInQuorum: votes}}
	}
}

// withLoneLeader returns a running set in which only the leader reports a role.
func withLoneLeader(t *testing.T, leader string, tweaks ...tweak) *story {
	s := begin(t, newSet(tweaks...))
	s.AddStandIn("election", func(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
		pod := &corev1.Pod{}
		if err := c.Get(ctx, key(leader), pod); err != nil || !serving(pod) || pod.Labels[roleKey] != "" {
			return 0, ignoreNotFound(err)
		}
		pod.Labels[roleKey] = "leader"
		return 0, c.Update(ctx, pod)
	})
	s.settle()
	s.requireCondition("Ready", "True", "")
	return s
}

func TestFollowersNeedNoRoleIfNoneIsDeclaredForThem(t *testing.T) {
	for name, c := range map[string]struct {
		do      func(*story)
		batches string
	}{
		"an update":  {func(s *story) { s.edit(image("db:2")) }, "db-4 | db-3 | db-1 | db-0 | db-2"},
		"scaling in": {func(s *story) { s.edit(replicas(3)) }, "db-4 | db-3"},
		"a restart":  {func(s *story) { s.annotate(instanceset.RestartAnnotationKey, "db-1", "db-2") }, "db-1 | db-2"},
		"a rebuild":  {func(s *story) { s.annotate(instanceset.RebuildAnnotationKey, "db-1") }, "db-1"},
	} {
		for _, strategy := range []instanceset.MemberUpdateStrategy{serial, instanceset.BestEffortParallelUpdateStrategy} {
			for _, votes := range []bool{false, true} {
				t.Run(fmt.Sprint(name, ", ", strategy, ", voters ", votes), func(t *testing.T) {
					s := withLoneLeader(t, "db-2", replicas(5), storage("1Gi"), onlyALeader(strategy, votes))
					c.do(s)
					s.settle()
					s.requireBatches(c.batches)
					s.requireCondition("Ready", "True", "")
				})
			}
		}
	}
}

func TestARebuildNeedsTheLeaderThoughFollowersHaveNoRole(t *testing.T) {
	s := withLoneLeader(t, "db-2", replicas(5), storage("1Gi"), onlyALeader(serial, false))
	s.stumble(called("db-1", "db-2"))
	s.annotate(instanceset.RebuildAnnotationKey, "db-1")
	s.pass()
	s.requireCondition("Ready", "False", "db-1 is not rebuilt: no leader serves")
}

func TestAnUpdateWaitsForARoleThatEveryMemberHad(t *testing.T) {
	withStandby := func(s *spec) { s.Roles = append(s.Roles, instanceset.ReplicaRole{Name: "follower", IsExclusive: true}) }
	for name, c := range map[string]struct {
		set    []tweak
		images string
	}{
		"followers report one that is not declared": {nil, "db-0=db:1 db-1=db:1 db-2=db:2"},
		"there is an exclusive one for each":        {[]tweak{replicas(2), withStandby}, "db-0=db:1 db-1=db:2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, append([]tweak{onlyALeader(serial, false)}, c.set...)...)
			s.leader = ""
			s.settle(image("db:2"))
			s.requireImages(c.images)
		})
	}
}
