package instanceset_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// deletions follows the pods that passes delete, in order.
func (s *story) deletions() *[]string {
	var names []string
	s.Watch(func(w reconciletest.Write) {
		if s.inPass && w.Kind == "Pod" && w.Verb == reconciletest.Delete {
			names = append(names, w.Key.Name)
		}
	})
	return &names
}

func TestTheOrderOfLeaving(t *testing.T) {
	for name, c := range map[string]struct {
		edit         tweak
		leader, down string
		want         string
	}{
		"the leader is last":           {replicas(2), "db-4", "", "db-3 db-2 db-4"},
		"one that is unready is first": {replicas(2), "db-4", "db-2", "db-2 db-3 db-4"},
		"a stop":                       {stopped(true), "db-3", "db-0", "db-0 db-4 db-2 db-1 db-3"},
		"offline":                      {func(s *spec) { offline("db-1", "db-2")(s); replicas(3)(s) }, "db-2", "", "db-1 db-2"},
	} {
		for _, policy := range []tweak{parallel, func(*spec) {}} {
			t.Run(name, func(t *testing.T) {
				s := begin(t, newSet(replicas(5), roles(serial), policy))
				s.leader = c.leader
				s.settle()
				s.stumble(called(c.down))
				deleted := s.deletions()
				s.edit(c.edit)
				s.pass()
				s.pass()
				require.Len(t, *deleted, 1, "voters go one at a time")
				s.settle()
				require.Equal(t, c.want, strings.Join(*deleted, " "))
			})
		}
	}
}

func TestPodsThatAreDownGoFirstWhateverTheirTemplate(t *testing.T) {
	s := running(t, parallel, replicas(3), templates(named("b", 1)))
	s.stumble(called("db-1", "db-b-0"))
	deleted := s.deletions()
	s.settle(replicas(2), stopped(true))
	require.Equal(t, []string{"db-1", "db-b-0", "db-0"}, *deleted)
}

func TestALeaverWhoseImageWasEditedIsNotCountedOn(t *testing.T) {
	s := running(t, storage("1Gi"))
	s.drain("db-0")
	s.editPod("db-1", func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "db:debug" })
	s.edit(replicas(1))
	require.NotContains(t, podSteps(s.pass()), "delete db-2")
}

func TestALeaverThatIsHeldGetsItsLabelsBack(t *testing.T) {
	s := running(t)
	s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
	s.settle(replicas(2))
	s.editPod("db-2", func(pod *corev1.Pod) { pod.Labels["app"] = "other" })
	s.settle()
	require.Equal(t, "db", s.pod("db-2").Labels["app"])
}

func TestARemovalKeepsToTheBudget(t *testing.T) {
	for name, c := range map[string]struct {
		set    []tweak
		down   []string
		edit   tweak
		images string
	}{
		"the last pod that serves stays": {nil, []string{"db-0"}, replicas(1), "db-0=db:1! db-1=db:1"},
		"two voters need both":           {[]tweak{roles(serial)}, []string{"db-1"}, replicas(2), "db-0=db:1 db-1=db:1! db-2=db:1"},
		"five voters with two down": {[]tweak{roles(serial), replicas(5), maxUnavailable("2")}, []string{"db-1", "db-2"}, replicas(3),
			"db-0=db:1 db-1=db:1! db-2=db:1! db-3=db:1 db-4=db:1"},
		"a crashing pod that stays is in nobody's way": {[]tweak{parallel, concurrency("1"), replicas(5)}, []string{"db-1"}, replicas(3),
			"db-0=db:1 db-1=db:1! db-2=db:1"},
		"crashing pods go":          {[]tweak{roles(serial)}, []string{"db-0", "db-1", "db-2"}, replicas(1), "db-0=db:1!"},
		"replacements do not start": {[]tweak{roles(serial)}, []string{"db-a-0"}, templates(named("a", 3)), "db-0=db:1 db-1=db:1 db-a-0=db:1!"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, c.set...)
			s.stumble(called(c.down...))
			s.settle(c.edit)
			s.requireImages(c.images)
			s.requireCondition("Ready", "False", "")
			s.stumble(called())
			s.settle()
			s.reelect()
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestAMemberThatTheBudgetKeepsComesBack(t *testing.T) {
	s := running(t, roles(serial), storage("1Gi"))
	s.stumble(called("db-a-0"))
	s.settle(templates(named("a", 3)))
	s.drain("db-1")
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-a-0=db:1!")
}

func TestTheLastMemberThatServesComesBackThoughItIsToLeave(t *testing.T) {
	s := running(t, replicas(1), storage("1Gi"), retention("Delete", ""))
	s.stumble(called("db-a-0"))
	s.settle(templates(named("a", 1)))
	s.drain("db-0")
	s.settle()
	s.requireImages("db-0=db:1 db-a-0=db:1!")
}

func TestInstancesReadyDoesNotFlapInARollout(t *testing.T) {
	s := running(t)
	s.edit(image("db:2"))
	for s.pass(); s.last.Status.UpdatedReplicas < 3; s.pass() {
		s.requireCondition("InstancesReady", "False", "")
		s.advance(time.Second)
	}
}

func TestMembersThatLostReadinessArePaced(t *testing.T) {
	s := running(t, roles(serial))
	s.stumble(called("db-0", "db-1", "db-2"))
	var times []time.Time
	s.Watch(func(w reconciletest.Write) {
		if w.Kind == "Pod" && w.Verb == reconciletest.Delete && s.inPass {
			times = append(times, w.Time)
		}
	})
	deleted, began := s.deletions(), s.Clock().Now()
	s.edit(image("db:2"))
	require.Empty(t, podSteps(s.pass()))
	s.requireCondition("InstancesUpdated", "False", "to recover before it is restarted")
	s.settle()
	require.Equal(t, []string{"db-2", "db-1", "db-0"}, *deleted, "a set in which nothing serves still gets its fix")
	for _, at := range times {
		require.GreaterOrEqual(t, at.Sub(began), 2*time.Minute)
		began = at
	}
}

func TestHoldGuardsTheInstance(t *testing.T) {
	deletePod := func(s *story) { s.drain("db-2") }
	evictPod := func(s *story) { require.NoError(s.t, s.Evict(s.t.Context(), key("db-2"))) }
	for name, c := range map[string]struct {
		edit   tweak
		reason string
	}{
		"scale in": {replicas(2), instanceset.ReasonScaleIn},
		"offline":  {func(s *spec) { offline("db-2")(s); replicas(2)(s) }, instanceset.ReasonOffline},
		"stop":     {stopped(true), instanceset.ReasonStop},
		"update":   {image("db:2"), instanceset.ReasonUpdate},

		"scale in and stop": {func(s *spec) { replicas(0)(s); stopped(true)(s) }, instanceset.ReasonScaleIn},
	} {
		for _, lose := range []func(*story){deletePod, evictPod} {
			t.Run(name, func(t *testing.T) {
				s := running(t, storage("1Gi"), retention("Delete", ""), roles(serial))
				s.leader = "db-2"
				s.editPod("db-0", func(pod *corev1.Pod) { pod.Labels[roleKey] = "follower" })
				s.opts.Hold = func(d instanceset.Disruption) string {
					require.Equal(t, []string{c.reason, "db"}, []string{d.Reason, d.Pod.Spec.Containers[0].Name})
					return strings.Repeat("it has data to hand over", one(d.Pod.Name == "db-2"))
				}
				s.settle()
				pvc := s.claim("data-db-2").UID
				s.settle(c.edit)
				lose(s)
				s.settle()
				require.Contains(t, s.images()+" ", "db-2=db:1 ")
				require.Equal(t, pvc, s.claim("data-db-2").UID)
				require.Len(t, s.last.Held, 1)

				s.opts.Hold = nil
				s.settle()
				s.reelect()
				s.requireCondition("Ready", "True", "")
				require.NotContains(t, s.images(), "db-2=db:1")
			})
		}
	}
}

func TestAMemberThatWasLetGoDoesNotComeBack(t *testing.T) {
	s := running(t, storage("1Gi"), retention("Delete", ""))
	s.edit(replicas(2))
	s.pass()
	s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1")
	require.Contains(t, s.claimNames(), "data-db-2", "but its PVC waits for Hold too")
}

func TestAPodLostTogetherWithTheEditIsStillAskedAbout(t *testing.T) {
	s := running(t)
	s.opts.Hold = func(instanceset.Disruption) string { return "it is still a member" }
	s.drain("db-2")
	s.settle(replicas(2))
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
}

func TestARenameKeepsWhatItCannotReplaceYet(t *testing.T) {
	for name, c := range map[string]struct {
		refused bool
		images  string
	}{
		"the new pods are refused":     {true, "db-0=db:1 db-1=db:1 db-2=db:1"},
		"the new pods are never ready": {false, "db-0=db:1 db-1=db:1 db-a-0=db:1!"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"), retention("Delete", ""))
			s.stumble(called("db-a-0"))
			s.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if c.refused && obj.GetName() == "db-a-0" {
					return errors.New("denied")
				}
				return nil
			})
			s.edit(templates(named("a", 3)))
			require.Equal(t, c.refused, s.Settle(t.Context(), s.reconcile) != nil)
			s.requireImages(c.images)
			require.Subset(t, s.claimNames(), []string{"data-db-0", "data-db-1", "data-db-2"})

			c.refused = false
			s.stumble(called())
			s.settle()
			require.Equal(t, []string{"data-db-a-0", "data-db-a-1", "data-db-a-2"}, s.claimNames())
		})
	}
}

func TestPVCsOutlastAScaleInUntilThoseThatStayServe(t *testing.T) {
	for name, losePods := range map[string]func(*story){
		"the set was stopped":  func(s *story) { s.settle(stopped(true)) },
		"every pod was lost":   func(s *story) { s.drain("db-0", "db-1", "db-2") },
		"every member is down": func(s *story) { s.stumble(called("db-0", "db-1", "db-2")) },
	} {
		for kind, set := range map[string]tweak{"plain": parallel, "voters": roles(serial)} {
			t.Run(name+", "+kind, func(t *testing.T) {
				s := running(t, set, storage("1Gi"), retention("Delete", ""))
				s.stumble(called("db-0"))
				losePods(s)
				s.settle(replicas(1), stopped(false))
				s.requireImages("db-0=db:1!")
				require.Equal(t, []string{"data-db-0", "data-db-1", "data-db-2"}, s.claimNames())

				s.stumble(called())
				s.settle()
				require.Equal(t, []string{"data-db-0"}, s.claimNames())
				s.requireCondition("Ready", "True", "")
			})
		}
	}
}

func TestInstancesThatCouldNeverBeMadeAreNotNeededBack(t *testing.T) {
	for name, n := range map[string]int32{"three onto two": 5, "five onto two": 7} {
		t.Run(name, func(t *testing.T) {
			s := running(t, roles(serial), parallel, storage("1Gi"), replicas(2))
			s.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if pod, ok := obj.(*corev1.Pod); ok && pod.Spec.Containers[0].Image == "db:unsigned" {
					return errors.New("the image is not signed")
				}
				return nil
			})
			s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
			for _, size := range []int32{n, 2} {
				s.edit(image("db:unsigned"), replicas(size))
				require.ErrorContains(t, s.Settle(t.Context(), s.reconcile), "not signed")
			}
			s.opts.Hold = nil
			s.settle(image("db:2"))
			s.requireImages("db-0=db:2 db-1=db:2")
		})
	}
}
