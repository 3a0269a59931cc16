package instanceset_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestCanaryLimit(t *testing.T) {
	for limit, want := range map[string]int{"0": 0, "3": 3, "21%": 3, "1%": 1, "100%": 10, "12": 10} {
		t.Run(limit, func(t *testing.T) {
			s := running(t, replicas(10), parallel, canary(limit), maxUnavailable("2"))
			s.settle(image("db:2"))
			require.Equal(t, want, strings.Count(s.images(), "db:2"))
			require.EqualValues(t, want, s.last.Status.UpdatedReplicas)
			s.requireCondition("Ready", "True", "")
			s.requireCondition(instanceset.ConditionInstancesUpdated, "True", map[bool]string{true: "CanaryLimit"}[want < 10])
		})
	}
}

func TestCanaryHolds(t *testing.T) {
	const held = "db-0=db:1 db-1=db:2 db-2=db:1"
	for name, c := range map[string]struct {
		event  func(*story)
		images string
	}{
		"when the canary becomes leader":   {func(s *story) { s.leader = "db-1" }, held},
		"when a pod outside it is evicted": {func(s *story) { require.NoError(s.t, s.Evict(s.t.Context(), key("db-2"))) }, held},
		"when the canary is drained":       {func(s *story) { s.drain("db-1") }, held},
		"when every pod and the status go": {func(s *story) { s.drain("db-0", "db-1", "db-2"); s.setStatus(instanceset.InstanceSetStatus{}) }, held},
		"over a stop":                      {func(s *story) { s.settle(stopped(true)); s.edit(stopped(false)) }, held},
		"when scaling out":                 {func(s *story) { s.edit(replicas(4)) }, held + " db-3=db:1"},
		"until it is raised":               {func(s *story) { s.edit(canary("2")) }, "db-0=db:2 db-1=db:2 db-2=db:1"},
		"but not against a revert":         {func(s *story) { s.edit(image("db:1"), canary("0")) }, "db-0=db:1 db-1=db:1 db-2=db:1"},
		"for the next template too":        {func(s *story) { s.edit(image("db:3")) }, "db-0=db:1 db-1=db:3 db-2=db:1"},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, way tweak) {
				s := running(t, roles(serial), canary("1"), storage("1Gi"), way)
				s.leader = "db-2"
				s.settle()
				s.settle(image("db:2"))
				s.requireImages(held)
				c.event(s)
				s.settle()
				s.requireImages(c.images)
			})
		})
	}
}

func TestANewCustomizedInstanceWaitsForACanaryToServe(t *testing.T) {
	for name, c := range map[string]struct{ limit, image, want, says string }{
		"a good canary": {"1", "db:2", "db-0=db:1 db-1=db:1 db-2=db:2 db-3=db:2 db-4=db:2", ""},
		"a bad canary":  {"1", "db:bad", "db-0=db:1 db-1=db:1 db-2=db:bad!", "db-3 can start only on the new revision"},
		"no canary":     {"0", "db:2", "db-0=db:1 db-1=db:1 db-2=db:1", "db-3 can start only on the new revision"},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, newSet(parallel, canary(c.limit), storage("1Gi")))
			s.opts.Customize = mountOwnSecret("tls")
			s.settle()
			s.settle(image(c.image))
			s.settle(replicas(5))
			s.requireImages(c.want)
			s.requireCondition("InstancesReady", map[bool]string{true: "True", false: "False"}[c.says == ""], c.says)
			s.settle(image("db:1"), canary("0"))
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1 db-3=db:1 db-4=db:1")
		})
	}
}

func TestAnEvictedPodAvoidsACanaryThatIsFailing(t *testing.T) {
	s := running(t, replicas(5), roles(serial), canary("3"))
	s.settle(image("db:bad"))
	s.drain("db-0")
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1 db-3=db:1 db-4=db:bad!")
}

func TestAPendingPodOutsideTheCanaryStays(t *testing.T) {
	s := running(t, replicas(10), parallel, canary("3"), maxUnavailable("3"))
	s.AddWebhook(func(obj, old reconcilekit.Object) error {
		if pod, ok := obj.(*corev1.Pod); ok && old == nil && pod.Name == "db-0" {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}
		}
		return nil
	})
	s.drain("db-0")
	s.settle()
	pending := s.pod("db-0").UID
	s.settle(image("db:2"))
	require.Equal(t, 3, strings.Count(s.images(), "db:2"))
	require.Equal(t, pending, s.pod("db-0").UID)

	s.edit(canary("100%"))
	require.Contains(t, podSteps(s.pass()), "delete db-0", "inside it, a pending pod goes at once")
}

func TestCanaryCountsOnlyWhatTheRolloutChanges(t *testing.T) {
	withImages := func(a, b string) tweak {
		first, second := named("a", 2), named("b", 2)
		first.Images, second.Images = map[string]string{"db": a}, map[string]string{"db": b}
		return templates(first, second)
	}
	s := running(t, replicas(4), withImages("a:1", "b:1"))
	s.settle(withImages("a:1", "b:2"))
	s.settle(withImages("a:2", "b:2"), canary("1"))
	s.requireImages("db-a-0=a:1 db-a-1=a:2 db-b-0=b:2 db-b-1=b:2")

	s.settle(canary("100%"))
	s.settle(withImages("a:3", "b:3"), canary("3"))
	s.requireImages("db-a-0=a:2 db-a-1=a:3 db-b-0=b:3 db-b-1=b:3")
}

func TestALostOrMangledRevisionIsNeitherRunNorPassed(t *testing.T) {
	s := running(t, replicas(2), canary("1"))
	s.settle(image("db:2"))
	seen := s.observed()
	for i := range seen.Revisions {
		seen.Revisions[i].Data.Raw = bytes.ReplaceAll(seen.Revisions[i].Data.Raw, []byte("db:1"), []byte("evil"))
	}
	seen.Pods = seen.Pods[1:]
	result, err := instanceset.Plan(s.set(), seen, instanceset.Options{})
	require.NoError(t, err)
	require.Empty(t, podSteps(result))
	require.Contains(t, result.Waits[0].Message, "the canary limit keeps it off the new one")

	before := s.processes()
	for _, r := range s.observed().Revisions {
		require.NoError(t, s.Delete(t.Context(), &r))
	}
	s.editPod("db-0", func(pod *corev1.Pod) { delete(pod.Labels, "app") })
	s.settle()
	require.Equal(t, before, s.processes())
	s.settle(canary("2"))
	s.requireImages("db-0=db:2 db-1=db:2")
}
