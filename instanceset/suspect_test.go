package instanceset_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

// stumble keeps the pods that fails picks from being ready, from a minute hence.
func (s *story) stumble(fails func(*corev1.Pod) bool) {
	s.advance(time.Minute)
	s.NeverReady(func(pod *corev1.Pod) bool { return isBad(pod) || fails(pod) })
	s.advance(0)
}

func called(names ...string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return slices.Contains(names, pod.Name) }
}

func TestAPodThatStumblesIsNotGivenASuspectRevision(t *testing.T) {
	for name, c := range map[string]struct {
		set      []tweak
		stumbles []string
		images   string
	}{
		"one":                      {nil, []string{"db-0"}, "db-0=db:1! db-1=db:1 db-2=db:bad!"},
		"all, as without a quorum": {nil, []string{"db-0", "db-1"}, "db-0=db:1! db-1=db:1! db-2=db:bad!"},
		"of another template": {
			[]tweak{templates(named("a", 1), named("b", 1))}, []string{"db-a-0"}, "db-0=db:1 db-a-0=db:1! db-b-0=db:bad!",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, c.set...)
			s.settle(image("db:bad"))
			s.stumble(called(c.stumbles...))
			s.settle()
			s.requireImages(c.images)
			s.requireCondition("InstancesUpdated", "False", "keeps its revision until an updated pod is available")
		})
	}
}

func TestAPodLostBesideABadRevisionComesBackAsItWas(t *testing.T) {
	for name, set := range map[string][]tweak{
		"ordered": nil, "parallel": {parallel}, "one at a time": {parallel, concurrency("1")}, "under a canary": {canary("1")},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, way tweak) {
				s := running(t, slices.Concat(set, []tweak{way, roles(serial)})...)
				require.NoError(t, elect("db-2")(t.Context(), s.world))
				s.settle(image("db:bad"))
				for _, lost := range []string{"db-0", "db-2"} {
					require.NoError(t, s.Evict(t.Context(), key(lost)))
					s.settle()
					s.requireImages("db-0=db:1 db-1=db:bad! db-2=db:1")
				}
			})
		})
	}
}

func TestTheLastPodThatWorksComesBackAsItWas(t *testing.T) {
	for name, set := range map[string][]tweak{"ordered": nil, "parallel": {parallel}, "under a canary": {canary("1")}} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, way tweak) {
				s := running(t, slices.Concat(set, []tweak{way, replicas(2)})...)
				s.settle(image("db:bad"))
				s.drain("db-0")
				s.settle()
				s.requireImages("db-0=db:1 db-1=db:bad!")
				s.settle(image("db:2"), canary("2"))
				s.requireImages("db-0=db:2 db-1=db:2")
			})
		})
	}
}

func TestTheLastPodsThatWorkOvertakeABadOne(t *testing.T) {
	s := running(t, roles(serial))
	require.NoError(t, elect("db-2")(t.Context(), s.world))
	s.settle(image("db:bad"))
	s.drain("db-0")
	s.drain("db-2")
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:bad! db-2=db:1")
}

func TestOnDeleteGivesADeletedPodEvenASuspectRevision(t *testing.T) {
	s := running(t, parallel, func(s *spec) {
		s.InstanceUpdateStrategy = &instanceset.InstanceUpdateStrategy{Type: instanceset.OnDeleteStrategyType}
	})
	s.settle(image("db:bad"))
	for _, name := range []string{"db-2", "db-1"} {
		s.drain(name)
		s.settle()
	}
	s.requireImages("db-0=db:1 db-1=db:bad! db-2=db:bad!")
}

func TestAnUpdateSurvivesTheFailureOfAnOldPod(t *testing.T) {
	for name, set := range map[string][]tweak{"ordered": nil, "one at a time": {parallel, concurrency("1")}} {
		t.Run(name, func(t *testing.T) {
			s := running(t, append(set, recreating)...)
			s.edit(image("db:2"))
			require.Equal(t, []string{"delete db-2"}, podSteps(s.pass()))
			s.stumble(func(pod *corev1.Pod) bool { return pod.Name == "db-1" && pod.Spec.Containers[0].Image == "db:1" })
			s.settle()
			s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
		})
	}
}

// The pods need each other to be ready, so the one that is left must not wait for
// the one that was fixed.
func TestAFixThatWasCutShortGoesOn(t *testing.T) {
	s := running(t, replicas(5), maxUnavailable("2"))
	s.settle(image("db:bad"))
	s.opts.Hold = func(d instanceset.Disruption) string { return map[string]string{"db-3": "not yet"}[d.Pod.Name] }
	s.stumble(called("db-4"))
	s.settle(image("db:2"))
	s.opts.Hold = nil
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1 db-3=db:2 db-4=db:2!")
}

func TestARevertIsNeverSuspectForWantOfAQuorum(t *testing.T) {
	s := running(t, maxUnavailable("2"))
	s.advance(time.Minute)
	s.settle(image("db:bad"))
	s.stumble(called("db-0"))
	s.settle(image("db:1"))
	s.requireImages("db-0=db:1! db-1=db:1 db-2=db:1")
}

func TestARevisionIsSuspectUntilAPodOfItHasSettled(t *testing.T) {
	for name, c := range map[string]struct {
		set     []tweak
		trouble string
	}{
		"no role":          {[]tweak{roles(serial)}, "db-2, which has no role"},
		"not yet for long": {[]tweak{func(s *spec) { s.MinReadySeconds = 600 }}, "db-2, which has not been ready for long enough"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, append(c.set, recreating)...)
			s.leader = ""
			s.edit(image("db:2"))
			for range 3 {
				s.pass()
				s.advance(time.Minute)
			}
			s.requireCondition("InstancesUpdated", "False", c.trouble)
			s.drain("db-1")
			s.pass()
			require.Equal(t, "db:1", s.pod("db-1").Spec.Containers[0].Image)
		})
	}
}

func TestAnEditThatCannotRunIsNotTakenForTheFix(t *testing.T) {
	s := running(t)
	s.NeverSchedule(isBad)
	s.stumble(called("db-0", "db-1", "db-2"))
	s.settle(image("db:bad"))
	s.requireImages("db-0=db:1! db-1=db:1! db-2=db:bad!")
	s.stumble(called())
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
}

func TestMembersThatAreSlowToStartAreNotGivenAnUntriedEdit(t *testing.T) {
	s := running(t)
	s.settle(stopped(true))
	s.stumble(called("db-0", "db-1", "db-2"))
	s.edit(stopped(false), image("db:bad"))
	for range 8 {
		s.pass()
		s.advance(time.Minute)
	}
	s.stumble(called())
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
}

func TestAFailedRevisionOutlastsTheInstanceThatTriedIt(t *testing.T) {
	voters := []tweak{roles(serial)}
	noVotes := func(s *spec) {
		for i := range s.Roles {
			s.Roles[i].ParticipatesInQuorum = false
		}
	}
	for name, c := range map[string]struct {
		set    []tweak
		edits  []tweak
		images string
	}{
		"two voters":              {voters, []tweak{replicas(2)}, "db-0=db:1 db-1=db:1"},
		"one instance":            {nil, []tweak{replicas(1)}, "db-0=db:1"},
		"taken offline":           {voters, []tweak{func(s *spec) { offline("db-2")(s); replicas(2)(s) }}, "db-0=db:1 db-1=db:1"},
		"scaled in while stopped": {nil, []tweak{stopped(true), replicas(1), stopped(false)}, "db-0=db:1"},
		"two without roles":       {nil, []tweak{replicas(2)}, "db-0=db:1 db-1=db:1"},
		"two that need no quorum": {[]tweak{roles(serial), noVotes}, []tweak{replicas(2)}, "db-0=db:1 db-1=db:1"},
		"three voters":            {[]tweak{roles(serial), replicas(4)}, []tweak{replicas(3)}, "db-0=db:1 db-1=db:1 db-2=db:1"},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, way tweak) {
				s := running(t, slices.Concat(c.set, []tweak{way})...)
				s.settle(image("db:bad"))
				for _, edit := range c.edits {
					s.settle(edit)
				}
				s.requireImages(c.images)
				s.requireCondition("Stalled", "True", "the new one failed on an instance that was removed")
				s.settle(image("db:2"))
				s.requireCondition("Ready", "True", "")
			})
		})
	}
}

func TestAFailureOnOneTemplateDoesNotHoldAnotherForEver(t *testing.T) {
	for name, c := range map[string]struct {
		variant  func(*instanceset.InstanceTemplate)
		bad, fix []tweak
	}{
		"the fix leaves the other as it is": {
			func(a *instanceset.InstanceTemplate) { a.Env = []corev1.EnvVar{{Name: "MODE", Value: "own"}} },
			[]tweak{env("bad"), replicas(4)}, []tweak{replicas(2), env("good")},
		},
		"only the other is left, with an image of its own": {
			func(a *instanceset.InstanceTemplate) { a.Images = map[string]string{"db": "db:own"} },
			[]tweak{image("db:bad"), replicas(4)}, []tweak{replicas(1)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			variant := named("a", 1)
			s := running(t, templates(variant))
			c.variant(&variant)
			s.settle(append(c.bad, templates(variant))...)
			s.requireCondition("Ready", "False", "")
			for _, edit := range c.fix {
				s.settle(edit)
			}
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestARevisionThatFailedElsewhereCanBeTriedAgain(t *testing.T) {
	s := running(t, roles(serial))
	s.NeverReady(func(pod *corev1.Pod) bool { return pod.Name == "db-2" && pod.Spec.Containers[0].Image == "db:2" })
	s.settle(image("db:2"))
	s.settle(replicas(2))
	s.requireImages("db-0=db:1 db-1=db:1")
	s.editPod("db-1", func(pod *corev1.Pod) { pod.Annotations[instanceset.RestartAnnotationKey] = "" })
	s.settle()
	s.requireImages("db-0=db:2 db-1=db:2")
}

func TestOnlyAPodThatFailedSpeaksAgainstItsRevision(t *testing.T) {
	for reason, want := range map[string]string{"ContainerCreating": "db-0=db:bad!", "ImagePullBackOff": "db-0=db:1"} {
		t.Run(reason, func(t *testing.T) {
			s := running(t, replicas(2), recreating)
			s.edit(image("db:bad"))
			s.run(time.Minute)
			s.editPodStatus("db-1", func(status *corev1.PodStatus) {
				status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
			})
			s.edit(replicas(1))
			s.pass()
			s.settle()
			s.requireImages(want)
		})
	}
}

func TestAnEarlyScaleInWaitsForThePodThatTriesAnEdit(t *testing.T) {
	for name, c := range map[string]struct {
		startsAfter time.Duration
		want        string
	}{
		"it never serves": {time.Hour, "db-0=db:1"},
		"it is only slow": {5 * time.Minute, "db-0=db:2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, replicas(2), recreating)
			began := s.Clock().Now()
			s.NeverReady(func(pod *corev1.Pod) bool { return pod.Name == "db-1" && s.Clock().Since(began) < c.startsAfter })
			s.edit(image("db:2"))
			s.run(time.Minute)
			s.edit(replicas(1))
			s.run(15 * time.Minute)
			s.requireImages(c.want)
		})
	}
}

func TestAPodThatFindsNoNodeSpeaksAgainstAnEditOfWhereItMayRun(t *testing.T) {
	elsewhere := func(s *spec) { s.Template.Spec.NodeSelector = map[string]string{"disk": "sdd"} }
	for name, c := range map[string]struct {
		edit []tweak
		want string
	}{
		"another selector": {[]tweak{image("db:2"), elsewhere}, "db-0=db:1"},
		"the same nodes":   {[]tweak{image("db:2")}, "db-0=db:2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, replicas(2), recreating)
			s.NeverSchedule(func(pod *corev1.Pod) bool { return pod.Name == "db-1" || pod.Spec.NodeSelector != nil })
			s.edit(c.edit...)
			s.run(time.Minute)
			s.settle(replicas(1))
			s.requireImages(c.want)
		})
	}
}

func TestAnEditDuringAnOutageDoesNotSpreadWhatHadStalled(t *testing.T) {
	checksum := func(s *spec) { s.Template.Annotations = map[string]string{"checksum/config": "2"} }
	isBadly := func(pod *corev1.Pod) bool {
		return isBad(pod) || slices.ContainsFunc(pod.Spec.Containers[0].Env, func(v corev1.EnvVar) bool { return v.Value == "bad" })
	}
	for name, c := range map[string]struct {
		stalls, then tweak
		want         string
	}{
		"an image, then a checksum":   {image("db:bad"), checksum, "db-0=db:1 db-1=db:1 db-2=db:bad!"},
		"an image, then a variable":   {image("db:bad"), env("other"), "db-0=db:1 db-1=db:1 db-2=db:bad!"},
		"a variable, then a checksum": {env("bad"), checksum, "db-0=db:1 db-1=db:1 db-2=db:1!"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, roles(serial))
			s.NeverReady(isBadly)
			s.settle(c.stalls)
			s.stumble(func(*corev1.Pod) bool { return true })
			s.edit(c.then)
			s.run(30 * time.Minute)
			s.NeverReady(isBadly)
			s.advance(0)
			s.settle()
			s.requireImages(c.want)
		})
	}
	t.Run("an edit that drops the image may be the fix", func(t *testing.T) {
		s := running(t, roles(serial))
		s.settle(image("db:bad"))
		s.stumble(func(*corev1.Pod) bool { return true })
		s.edit(image("db:2"))
		s.run(31 * time.Minute) // the leader has until the deadline
		s.requireImages("db-0=db:2! db-1=db:2! db-2=db:2!")
	})
}

func TestALeaderThatStumblesIsNotWhereAnEditIsTried(t *testing.T) {
	for name, c := range map[string]struct {
		stumbles []string
		images   string
	}{
		"beside followers that serve": {[]string{"db-0"}, "db-0=db:1! db-1=db:1 db-2=db:1"},
		"and they with it":            {[]string{"db-0", "db-1", "db-2"}, "db-0=db:1! db-1=db:bad! db-2=db:bad!"},
	} {
		start := func(t *testing.T, to string) *story {
			s := running(t, roles(serial))
			s.opts.Role = func(pod *corev1.Pod) string {
				return map[bool]string{true: "Leader", false: "follower"}[pod.Name == "db-0"]
			}
			s.stumble(func(pod *corev1.Pod) bool {
				return pod.Spec.Containers[0].Image == "db:1" && called(c.stumbles...)(pod)
			})
			s.edit(image(to))
			return s
		}
		t.Run(name+", it recovers", func(t *testing.T) {
			s := start(t, "db:bad")
			s.run(25 * time.Minute)
			s.requireImages(c.images)
			s.stumble(called())
			s.run(time.Hour)
			require.Contains(t, s.images(), "db-0=db:1 ")
		})
		t.Run(name+", only the edit mends it", func(t *testing.T) {
			s := start(t, "db:2")
			s.run(35 * time.Minute)
			s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
		})
	}
}
