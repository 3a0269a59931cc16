package instanceset_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestWhatADisruptionBudgetKeeps(t *testing.T) {
	for name, c := range map[string]struct {
		set  []tweak
		edit tweak // which no pass has seen
		want int
	}{
		"one":                     {[]tweak{replicas(1)}, nil, 1},
		"two":                     {[]tweak{replicas(2)}, nil, 2},
		"three":                   {nil, nil, 2},
		"five, one at a time":     {[]tweak{replicas(5)}, nil, 4},
		"five, as many as can be": {[]tweak{replicas(5), maxUnavailable("100%")}, nil, 3},
		"learners are no voters":  {[]tweak{roles(serial), replicas(5), templates(named("learner", 2)), maxUnavailable("2")}, nil, 4},
		"growing":                 {nil, replicas(5), 4},
		"shrinking":               {[]tweak{replicas(5)}, replicas(3), 4},
		"a stop that is paused":   {nil, func(s *spec) { stopped(true)(s); s.Paused = true }, 2},
		"stopping":                {nil, stopped(true), 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, c.set...)
			if c.edit != nil {
				s.edit(c.edit)
			}
			budget, err := instanceset.DisruptionBudget(s.set(), instanceset.Options{Evictor: s.Cluster})
			require.NoError(t, err)
			require.Equal(t, c.want, budget.Spec.MinAvailable.IntValue())
			for _, pod := range s.pods() {
				require.Subset(t, pod.Labels, budget.Spec.Selector.MatchLabels)
			}
		})
	}
}

func TestADisruptionBudgetNeedsAnEvictor(t *testing.T) {
	_, err := instanceset.DisruptionBudget(newSet(), instanceset.Options{})
	require.ErrorContains(t, err, "options.Evictor")
}

func budgeted(t *testing.T, tweaks ...tweak) *story {
	s := running(t, tweaks...)
	s.opts.Evictor = s.Cluster
	budget, err := instanceset.DisruptionBudget(s.set(), s.opts)
	require.NoError(t, err)
	require.NoError(t, s.Create(t.Context(), budget))
	return s
}

// evictorFunc lets a test act between a pass's last read and its eviction.
type evictorFunc func(context.Context, *corev1.Pod) error

func (f evictorFunc) EvictPod(ctx context.Context, pod *corev1.Pod) error { return f(ctx, pod) }

func TestADrainAndAnUpdateCannotBothSpendTheBudget(t *testing.T) {
	for name, way := range map[string]tweak{"recreating": recreating, "in place": inPlace} {
		t.Run(name+", the drain first", func(t *testing.T) {
			s := budgeted(t, roles(serial), way)
			s.opts.Evictor = evictorFunc(func(ctx context.Context, pod *corev1.Pod) error {
				s.opts.Evictor, s.inPass = s.Cluster, false
				require.NoError(t, s.EvictPod(ctx, s.pod("db-1")))
				s.inPass = true
				return s.EvictPod(ctx, pod)
			})
			fewest := s.fewestServing()
			s.edit(image("db:2"))
			for range 3 {
				if s.pass(); len(podSteps(s.last)) > 0 {
					break
				}
			}
			s.requireCondition("InstancesUpdated", "False", instanceset.ReasonDisruptionBudget)
			for _, name := range []string{"Ready", "InstancesReady"} {
				s.requireCondition(name, "False", instanceset.ReasonDisruptionBudget)
				s.requireCondition(name, "False", "The disruption budget db")
			}
			s.requireCondition("Reconciling", "True", "The disruption budget db")
			require.Positive(t, s.last.RequeueAfter)
			s.settle()
			s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
			require.Equal(t, 2, *fewest)
		})
		t.Run(name+", a drain at every moment", func(t *testing.T) {
			s := budgeted(t, roles(serial), way)
			fewest, tries := s.fewestServing(), 0
			s.AddStandIn("drain", func(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
				if pods := s.pods(); tries < 60 {
					tries++
					if err := c.EvictPod(ctx, &pods[tries%len(pods)]); !apierrors.IsTooManyRequests(err) {
						return time.Second, err
					}
				}
				return 0, nil
			})
			s.settle(image("db:2"))
			s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
			require.Equal(t, 2, *fewest)
		})
	}
}

func TestAMemberWithoutARoleCountsAsDown(t *testing.T) {
	joined := map[string]instanceset.MemberState{"db-0": instanceset.MemberJoined, "db-1": instanceset.MemberJoined, "db-2": instanceset.MemberJoined}
	for name, membership := range map[string]*instanceset.Membership{"by roles alone": nil, "though the service lists it": {Members: joined, Skip: []instanceset.ActionKind{instanceset.Switchover}}} {
		t.Run(name, func(t *testing.T) {
			s := budgeted(t, roles(serial), storage("1Gi"))
			roleless := s.pod("db-1").UID
			s.opts.Membership, s.opts.Role = membership, func(pod *corev1.Pod) string {
				if pod.Name == "db-1" && pod.UID != roleless && isOld(pod) {
					return ""
				}
				return pod.Labels[instanceset.RoleLabelKey]
			}
			keepBudget := func() {
				wanted, err := instanceset.DisruptionBudget(s.set(), s.opts)
				require.NoError(t, err)
				budget := &policyv1.PodDisruptionBudget{}
				require.NoError(t, s.Get(t.Context(), key("db"), budget))
				budget.Spec = wanted.Spec
				require.NoError(t, s.Update(t.Context(), budget))
			}
			s.drain("db-1")
			s.pass()
			s.pass()
			keepBudget() // before its pod is ready
			s.advance(time.Minute)
			require.True(t, apierrors.IsTooManyRequests(s.EvictPod(t.Context(), s.pod("db-2"))))
			s.run(time.Minute)
			s.requireCondition("Ready", "False", "db-1 has no role")

			s.edit(image("db:2"))
			for range 10 {
				keepBudget()
				s.run(time.Minute)
			}
			require.Contains(t, s.images(), "db-1=db:2 db-2=db:2")
		})
	}
}

func TestABudgetWaitsOnlySoLongForAPodToStart(t *testing.T) {
	s := budgeted(t, roles(serial))
	s.opts.Role = func(pod *corev1.Pod) string { return map[string]string{"db-0": "Leader", "db-2": "follower"}[pod.Name] }
	s.NeverReady(called("db-1"))
	s.drain("db-1")
	s.run(6 * time.Minute)
	require.EqualValues(t, 1, s.last.Status.JoiningReplicas)
	require.LessOrEqual(t, s.last.RequeueAfter, 5*time.Minute)
	s.advance(s.last.RequeueAfter)
	require.Zero(t, s.pass().Status.JoiningReplicas)
}

func TestABudgetThatSparesNoneHoldsNoUpdate(t *testing.T) {
	for n := range int32(2) {
		s := budgeted(t, replicas(n+1))
		s.settle(image("db:2"))
		s.requireCondition("Ready", "True", "")
	}
}

func TestAPodThatIsDownIsRepairedWhateverTheBudget(t *testing.T) {
	s := budgeted(t)
	s.stumble(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "db:1" })
	s.settle(image("db:2"))
	s.requireCondition("Ready", "True", "")
}

func TestTheServiceAndTheBudgetKeepPodsThatAreYetToBeAdopted(t *testing.T) {
	theirs := map[string]string{"app": "ledger"}
	overridden := named("a", 1)
	overridden.Labels = map[string]string{"app": "other"}
	for name, c := range map[string]struct {
		tweaks              []tweak
		adopted, keepsTheir bool
	}{
		"new pods have the label too": {[]tweak{podLabels(theirs)}, false, true},
		"all are adopted":             {[]tweak{podLabels(theirs)}, true, false},
		"they do not":                 {nil, false, false},
		"some do not":                 {[]tweak{podLabels(theirs), templates(overridden)}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, append(c.tweaks, func(s *spec) { s.Adopt = &metav1.LabelSelector{MatchLabels: theirs} })...)
			if !c.adopted {
				s.setStatus(instanceset.InstanceSetStatus{})
			}
			service, err := instanceset.HeadlessService(s.set(), s.opts)
			require.NoError(t, err)
			budget, err := instanceset.DisruptionBudget(s.set(), instanceset.Options{Evictor: s.Cluster})
			require.NoError(t, err)
			for _, selector := range []labels.Set{service.Spec.Selector, budget.Spec.Selector.MatchLabels} {
				require.Equal(t, c.keepsTheir, selector.AsSelector().Matches(labels.Set(theirs)))
				for _, pod := range s.pods() {
					require.True(t, selector.AsSelector().Matches(labels.Set(pod.Labels)), pod.Name)
				}
			}
		})
	}
}

func TestABudgetCountsThePodsThatAreYetToBeAdopted(t *testing.T) {
	for name, c := range map[string]struct {
		edit     tweak
		orphaned bool
		want     int
	}{
		"beside the StatefulSet": {replicas(3), false, 4},
		"beyond the replicas":    {replicas(3), true, 4},
		"scaled to zero":         {replicas(0), false, 5},
		"stopped":                {stopped(true), false, 4},
	} {
		t.Run(name, func(t *testing.T) {
			s := underStatefulSet(t, newStatefulSet(func(s *appsv1.StatefulSetSpec) { *s.Replicas = 5 }))
			if c.orphaned {
				s.orphan(s.statefulSet())
			}
			s.settle(c.edit)
			budget, err := instanceset.DisruptionBudget(s.set(), instanceset.Options{Evictor: s.Cluster})
			require.NoError(t, err)
			require.Equal(t, c.want, budget.Spec.MinAvailable.IntValue())
		})
	}
}
