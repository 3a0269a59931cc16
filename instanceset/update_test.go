package instanceset_test

import (
	"cmp"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

const (
	serial     = instanceset.SerialUpdateStrategy
	bestEffort = instanceset.BestEffortParallelUpdateStrategy
)

// bothWays runs a test for an update in place, and for one that recreates pods.
func bothWays(t *testing.T, test func(t *testing.T, way tweak)) {
	t.Run("in place", func(t *testing.T) { test(t, func(*spec) {}) })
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
				require.Len(t, s.observed().Revisions, 1, "unused revisions are deleted")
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
	s.requireCondition("Ready", "False", "db-1 is updated after db-2, which has no role")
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
	s.requireCondition("Ready", "False", "Quorum: db-2 is not updated: 3 voters can spare 1, and db-1 has no role")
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

func TestHowAChangeIsMade(t *testing.T) {
	const edited, restarted, recreated, stalled = "edited", "restarted", "recreated", "stalled"
	pod := func(edit func(*corev1.PodSpec)) tweak { return func(s *spec) { edit(&s.Template.Spec) } }
	annotate := func(key string) tweak { return func(s *spec) { s.Template.Annotations = map[string]string{key: "1"} } }
	policies := func(update, upgrade instanceset.PodUpdatePolicyType) tweak {
		return func(s *spec) { s.PodUpdatePolicy, s.PodUpgradePolicy = update, upgrade }
	}
	tolerate := pod(func(p *corev1.PodSpec) { p.Tolerations = []corev1.Toleration{{Key: "spot", Operator: "Exists"}} })
	deadline := func(n int64) tweak { return pod(func(p *corev1.PodSpec) { p.ActiveDeadlineSeconds = &n }) }
	initImage := func(name string) tweak {
		return pod(func(p *corev1.PodSpec) { p.InitContainers = []corev1.Container{{Name: "init", Image: name}} })
	}
	none := func(*spec) {}
	for name, c := range map[string]struct {
		from, to tweak
		want     string
	}{
		"image":                    {none, image("db:2"), restarted},
		"labels":                   {none, podLabels(map[string]string{"tier": "gold"}), edited},
		"annotation":               {none, annotate("note"), edited},
		"annotation removed":       {annotate("note"), annotate("other"), edited},
		"toleration added":         {none, tolerate, edited},
		"deadline shortened":       {deadline(1e7), deadline(1e6), edited},
		"init image":               {initImage("init:1"), initImage("init:2"), edited},
		"deadline lengthened":      {deadline(1e6), deadline(1e7), recreated},
		"toleration removed":       {tolerate, pod(func(p *corev1.PodSpec) { p.Tolerations = nil }), recreated},
		"restart annotation":       {none, annotate("kubeblocks.io/restart"), recreated},
		"env":                      {none, env("fast"), recreated},
		"a new claim":              {none, storage("1Gi"), recreated},
		"image, never restarting":  {pod(func(p *corev1.PodSpec) { p.RestartPolicy = "Never" }), image("db:2"), recreated},
		"image under ReCreate":     {policies("", "ReCreate"), image("db:2"), recreated},
		"labels under ReCreate":    {policies("ReCreate", ""), podLabels(nil), recreated},
		"the other policy applies": {policies("ReCreate", ""), image("db:2"), restarted},
		"image under Strict":       {policies("", "StrictInPlace"), image("db:2"), restarted},
		"env under Strict":         {policies("", "StrictInPlace"), env("fast"), stalled},
		"memory": {none, pod(func(p *corev1.PodSpec) {
			p.Containers[0].Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("1Gi")}
		}), recreated},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, replicas(1), c.from)
			uid, process := s.pod("db-0").UID, s.processes()["db-0"]
			s.settle(c.to)
			got := edited
			switch {
			case meta.IsStatusConditionTrue(s.last.Status.Conditions, "Stalled"):
				got = stalled
			case s.pod("db-0").UID != uid:
				got = recreated
			case s.processes()["db-0"] != process:
				got = restarted
			}
			require.Equal(t, c.want, got)
			if got != stalled {
				// Editing one spec into another ends like creating the other.
				want, have := running(t, replicas(1), c.from, c.to).pod("db-0"), s.pod("db-0")
				require.ElementsMatch(t, want.Spec.Tolerations, have.Spec.Tolerations)
				want.Spec.Tolerations = have.Spec.Tolerations
				require.Equal(t, []any{want.Labels, want.Annotations, want.Spec}, []any{have.Labels, have.Annotations, have.Spec})
			}
		})
	}
}

func TestAnUpdateInPlaceIsUnavailableUntilTheRestart(t *testing.T) {
	type status = corev1.ContainerStatus
	for name, c := range map[string]struct {
		kubelet   func(*status)
		available bool
	}{
		"nothing has happened":          {func(*status) {}, false},
		"a new container":               {func(s *status) { s.ContainerID, s.Image = "new", "docker.io/library/db:2" }, true},
		"a restart under another name":  {func(s *status) { s.RestartCount, s.Image = 1, "sha256:0123" }, true},
		"only the image is reported":    {func(s *status) { s.Image = "db:2" }, true},
		"a crash, on the old image":     {func(s *status) { s.RestartCount++ }, false},
		"the container is not reported": {func(s *status) { s.Name = "other" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t)
			s.edit(image("db:2"))
			s.pass()
			s.editPodStatus("db-2", func(pod *corev1.PodStatus) {
				pod.ContainerStatuses[0].State.Running.StartedAt = metav1.NewTime(s.Clock().Now())
				c.kubelet(&pod.ContainerStatuses[0])
			})
			result, err := instanceset.Plan(s.set(), s.observed(), instanceset.Options{})
			require.NoError(t, err)
			require.Equal(t, c.available, slices.Contains(podSteps(result), "patch db-1"), "%v", result)
			require.EqualValues(t, 2+one(c.available), result.Status.AvailableReplicas)
		})
	}
}

func TestTwoNamesForOneImageDoNotStallAnUpdate(t *testing.T) {
	s := running(t)
	s.edit(image("db:stable"))
	s.pass()
	s.editPodStatus("db-2", func(pod *corev1.PodStatus) { pod.ContainerStatuses[0].RestartCount++ })
	seen := s.observed()
	seen.Now = seen.Now.Add(time.Minute)
	result, err := instanceset.Plan(s.set(), seen, instanceset.Options{})
	require.NoError(t, err)
	require.Contains(t, podSteps(result), "patch db-1")
}

func TestARevertBeforeTheKubeletActsAwaitsNoRestart(t *testing.T) {
	s := running(t)
	before := s.processes()
	s.edit(image("db:2"))
	s.pass()
	s.settle(image("db:1"))
	s.requireCondition("Ready", "True", "")
	require.Equal(t, before, s.processes())
}

func TestRecoveryFromABadTemplate(t *testing.T) {
	for name, c := range map[string]struct {
		set           []tweak
		mend, batches string
		images        string
	}{
		"revert":                  {nil, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"revert under a canary":   {[]tweak{canary("1")}, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"revert two at once":      {[]tweak{maxUnavailable("2")}, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"fix":                     {nil, "db:3", "db-1 | db-0", "db-0=db:3 db-1=db:3 db-2=db:3"},
		"fix under a canary":      {[]tweak{canary("1")}, "db:3", "", "db-0=db:1 db-1=db:1 db-2=db:3"},
		"a fix that is bad too":   {nil, "db:bad2", "", "db-0=db:1 db-1=db:1 db-2=db:bad2!"},
		"revert, having a quorum": {[]tweak{roles(bestEffort), maxUnavailable("3")}, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, way tweak) {
				s := running(t, slices.Concat(c.set, []tweak{way})...)
				s.settle(image("db:bad"))
				s.requireCondition("Ready", "False", "is not ready")
				s.settle(image(c.mend))
				s.requireBatches(c.batches)
				s.requireImages(c.images)
			})
		})
	}
}

func TestRecoveryOfASetThatNeverCameUp(t *testing.T) {
	for _, set := range [][]tweak{nil, {parallel}, {canary("1")}} {
		s := begin(t, newSet(append(set, env("bad"))...))
		s.settle()
		s.settle(env("good"))
		s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
	}
}

func TestRecoveryFromAPodThatTheServerRefuses(t *testing.T) {
	s := running(t, canary("1"))
	s.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if pod, ok := obj.(*corev1.Pod); ok && isBad(pod) {
			return errors.New("not allowed")
		}
		return nil
	})
	s.edit(env("bad"))
	require.ErrorContains(t, s.Settle(t.Context(), s.reconcile), "create Pod shop/db-2")
	s.requireCondition("Reconciling", "True", "not allowed")
	s.requireImages("db-0=db:1 db-1=db:1")
	s.settle(env("good"))
	s.requireBatches("")
	require.Equal(t, "good", s.pod("db-2").Spec.Containers[0].Env[0].Value)
}

func TestAPodThatStumblesIsNotGivenASuspectRevision(t *testing.T) {
	s := running(t)
	s.settle(image("db:bad"))
	s.NeverReady(func(pod *corev1.Pod) bool { return isBad(pod) || pod.Name == "db-0" })
	s.settle()
	s.requireImages("db-0=db:1! db-1=db:1 db-2=db:bad!")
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
