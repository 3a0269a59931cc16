package instanceset_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// waysToLoseEveryPod make an edit while the pods are gone.
var waysToLoseEveryPod = map[string]func(s *story, meanwhile ...tweak){
	"drain": func(s *story, meanwhile ...tweak) {
		s.drain("db-0", "db-1", "db-2")
		s.edit(meanwhile...)
	},
	"stop": func(s *story, meanwhile ...tweak) {
		s.settle(stopped(true))
		s.settle(meanwhile...)
		s.edit(stopped(false))
	},
	"scale to zero": func(s *story, meanwhile ...tweak) {
		s.settle(replicas(0))
		s.settle(meanwhile...)
		s.edit(replicas(3))
	},
}

func TestPodsThatAreRestoredBeforeTheirRevisionsGetTimeToStart(t *testing.T) {
	s := running(t)
	s.settle(image("db:bad"))
	backup := s.observed()
	for i := range backup.Revisions {
		require.NoError(t, s.Delete(t.Context(), &backup.Revisions[i]))
	}
	s.setStatus(instanceset.InstanceSetStatus{})
	s.drain("db-0", "db-1", "db-2")
	for _, pod := range backup.Pods {
		pod.UID, pod.ResourceVersion, pod.Status = "", "", corev1.PodStatus{}
		require.NoError(t, s.Create(t.Context(), &pod))
	}
	require.Empty(t, podSteps(s.pass()))
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
}

func TestInstancesComeBackAtOnceOnTheRightRevision(t *testing.T) {
	for name, c := range map[string]struct {
		before, meanwhile []tweak
		created, end      string
	}{
		"nothing changed":          {nil, nil, "db:1 db:1 db:1", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"an update has stalled":    {[]tweak{image("db:bad")}, nil, "db:1 db:1 db:bad", "db-0=db:1 db-1=db:1 db-2=db:bad!"},
		"a bad edit meanwhile":     {nil, []tweak{image("db:bad")}, "db:1 db:1 db:1", "db-0=db:1 db-1=db:1 db-2=db:bad!"},
		"a good edit meanwhile":    {nil, []tweak{image("db:2")}, "db:1 db:1 db:1", "db-0=db:2 db-1=db:2 db-2=db:2"},
		"a canary":                 {[]tweak{canary("1"), image("db:2")}, nil, "db:1 db:1 db:2", "db-0=db:1 db-1=db:1 db-2=db:2"},
		"a canary is reverted":     {[]tweak{canary("1"), image("db:2")}, []tweak{image("db:1")}, "db:1 db:1 db:1", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"a bad image is reverted":  {[]tweak{image("db:bad")}, []tweak{image("db:1")}, "db:1 db:1 db:1", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"a bad image gets its fix": {[]tweak{image("db:bad")}, []tweak{image("db:3")}, "db:1 db:1 db:3", "db-0=db:3 db-1=db:3 db-2=db:3"},
	} {
		for way, lose := range waysToLoseEveryPod {
			t.Run(name+"/"+way, func(t *testing.T) {
				s := running(t)
				s.settle(c.before...)
				lose(s, c.meanwhile...)
				s.pass()
				var created []string
				for _, pod := range s.pods() {
					created = append(created, pod.Spec.Containers[0].Image)
				}
				require.Equal(t, c.created, strings.Join(created, " "))
				s.settle()
				s.requireImages(c.end)
			})
		}
	}
}

func TestACanaryLimitSurvivesScalingDownToTheCanary(t *testing.T) {
	s := running(t, canary("1"))
	s.settle(image("db:2"))
	s.settle(replicas(1), offline("db-0", "db-1"))
	s.settle(replicas(3), offline())
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
	s.settle(canary("100%"))
	s.settle(replicas(2))
	require.Len(t, s.revisionsInUse(), 1)
	require.Equal(t, map[string]string{"reconcilekit.io/instances": "0-1"}, s.revisionsInUse()[0].Annotations)
}

func TestAFixReachesASetWhoseOldRevisionNoLongerStarts(t *testing.T) {
	s := running(t, roles(serial))
	s.settle(stopped(true))
	s.NeverReady(func(pod *corev1.Pod) bool {
		fixed := strings.Count(s.images(), "db:2")
		return pod.Spec.Containers[0].Image == "db:1" || fixed < 2 // which needs a quorum
	})
	s.settle(stopped(false), image("db:2"))
	s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
}

func TestPodsThatFailAtOnceAreReplacedWithBackoff(t *testing.T) {
	s := begin(t, newSet(replicas(1)))
	s.FailAtOnce(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "db:1" })
	var made []time.Time
	s.Watch(func(w reconciletest.Write) {
		if w.Kind == "Pod" && w.Verb == reconciletest.Create {
			made = append(made, w.Time)
		}
	})
	for range 1200 {
		s.pass()
		s.advance(time.Second)
	}
	require.Less(t, len(made), 14, "in twenty minutes")
	require.InDelta(t, 5*60, made[len(made)-1].Sub(made[len(made)-2]).Seconds(), 5)
	s.requireCondition("InstancesReady", "False", "BackOff")

	s.edit(image("db:2"))
	require.Equal(t, []string{"delete db-0"}, podSteps(s.pass()), "a fix does not wait")
	s.settle()
	require.Equal(t, map[string]string{"reconcilekit.io/instances": "0"}, s.revisionsInUse()[0].Annotations)
}

func TestAPodThatTheServerRefusesCostsNoMember(t *testing.T) {
	for name, c := range map[string]struct {
		plain   bool
		deleted int
	}{"with a dry run": {false, 0}, "without": {true, 1}} {
		t.Run(name, func(t *testing.T) {
			s := running(t)
			s.plain = c.plain
			s.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if pod, ok := obj.(*corev1.Pod); ok && isBad(pod) {
					return errors.New("not allowed")
				}
				return nil
			})
			deleted := s.deletions()
			s.edit(image("db:bad"))
			require.ErrorContains(t, s.Settle(t.Context(), s.reconcile), "db-2 keeps its pod")
			s.requireCondition("Stalled", "True", "Refused")
			require.Len(t, *deleted, c.deleted)

			s.drain("db-0", "db-1", "db-2")
			require.Error(t, s.Settle(t.Context(), s.reconcile))
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
			s.settle(image("db:2"))
			s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
		})
	}
}

func TestAStatusStandsStillWhileTheRepairOfAPodIsRefused(t *testing.T) {
	s := running(t, inPlace)
	s.stumble(called("db-0", "db-1", "db-2"))
	s.advance(10 * time.Minute)
	s.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if _, isPod := obj.(*corev1.Pod); isPod {
			return errors.New("the image is not signed")
		}
		return nil
	})
	s.edit(image("db:2"))
	var statuses []instanceset.InstanceSetStatus
	for range 3 {
		_, err := s.reconcile(t.Context())
		require.ErrorContains(t, err, "not signed")
		statuses = append(statuses, s.set().Status)
		s.advance(time.Second)
	}
	require.Equal(t, statuses[1], statuses[2])
}

func TestAFullQuotaStopsOnlyAPodThatWouldNotFit(t *testing.T) {
	cpu := func(amount string) tweak {
		return func(s *spec) {
			s.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse(amount)}
		}
	}
	for amount, fits := range map[string]bool{"500m": true, "1": true, "2": false} {
		s := running(t, cpu("1"))
		s.AddWebhook(func(obj, old reconcilekit.Object) error {
			if _, ok := obj.(*corev1.Pod); ok && old == nil && len(s.pods()) == 3 {
				return fmt.Errorf("exceeded quota: team, requested: pods=1,requests.cpu=%s, used: pods=3,requests.cpu=3, limited: pods=3,requests.cpu=3", amount)
			}
			return nil
		})
		deleted := s.deletions()
		s.edit(cpu(amount), image("db:2"))
		require.Equal(t, fits, s.Settle(t.Context(), s.reconcile) == nil, amount)
		require.Len(t, *deleted, 3*one(fits), amount)
	}
}

func TestAPodWhosePVCIsTerminatingIsKept(t *testing.T) {
	for name, act := range map[string]func(*story){
		"update": func(s *story) { s.edit(image("db:2")) },
		"stop":   func(s *story) { s.edit(stopped(true)) },
		"ended":  func(s *story) { require.NoError(t, s.Evict(t.Context(), key("db-2"))) },
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			pod := s.pod("db-2").UID
			require.NoError(t, s.Delete(t.Context(), s.claim("data-db-2")))
			s.settle()
			s.requireCondition("ClaimsMatch", "False", "data-db-2 is being deleted")
			act(s)
			s.pass()
			s.requireCondition("Stalled", "True", "ClaimTerminating")
			require.Equal(t, []any{pod, true}, []any{s.pod("db-2").UID, s.pod("db-2").DeletionTimestamp == nil})
		})
	}
}

func TestAHeldInstanceLeavesARefusedRevisionOnlyIfThatNeverServed(t *testing.T) {
	for first, want := range map[string]string{"db:unsigned": "db-0=db:2", "db:1": ""} {
		t.Run(first, func(t *testing.T) {
			s, signed := begin(t, newSet(storage("1Gi"), replicas(1), image(first))), "db:1"
			s.AddWebhook(func(obj, old reconcilekit.Object) error {
				if pod, ok := obj.(*corev1.Pod); ok && old == nil && pod.Spec.Containers[0].Image != signed {
					return errors.New("the image is not signed")
				}
				return nil
			})
			s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
			_ = s.Settle(t.Context(), s.reconcile)
			for _, pod := range s.pods() {
				s.drain(pod.Name)
			}
			signed = "db:2"
			s.edit(image("db:2"))
			_ = s.Settle(t.Context(), s.reconcile)
			s.requireImages(want)
		})
	}
}

func TestInstancesReturnFromZeroAsTheyWereWhicheverWriteFails(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile []tweak
		never     []string
	}{
		"a canary":   {nil, []string{"db-0=db:2", "db-1=db:2", "db-2=db:1"}},
		"its revert": {[]tweak{image("db:1")}, []string{"db-0=db:2", "db-1=db:2"}},
	} {
		for failing := range 2 {
			t.Run(fmt.Sprint(name, "/", failing), func(t *testing.T) {
				s := running(t, storage("1Gi"), canary("1"))
				s.settle(image("db:2"))
				s.settle(replicas(0))
				s.settle(c.meanwhile...)
				made, seen := s.imagesMade(), 0
				s.AddWebhook(func(obj, _ reconcilekit.Object) error {
					if _, ok := obj.(*appsv1.ControllerRevision); ok {
						if seen++; seen == failing+1 {
							return errors.New("not now")
						}
					}
					return nil
				})
				s.edit(replicas(3))
				_, err := s.reconcile(t.Context())
				require.ErrorContains(t, err, "not now")
				s.settle()
				require.False(t, made.HasAny(c.never...), "%v", made)
				s.requireCondition("Ready", "True", "")
			})
		}
	}
}

func TestANewInstanceDoesNotStartOnACanaryThatWasReverted(t *testing.T) {
	s := running(t, canary("1"))
	s.settle(image("db:2"))
	made := s.imagesMade()
	s.settle(image("db:1"), replicas(4))
	require.ElementsMatch(t, []string{"db-2=db:1", "db-3=db:1"}, made.UnsortedList())
}

func TestAnInstanceWhoseRevisionIsNoLongerAdmittedTakesTheSpecs(t *testing.T) {
	const quota = "exceeded quota: q, requested: cpu=8, used: cpu=16, limited: cpu=20"
	for name, c := range map[string]struct {
		refused, why, edit string
		wait               time.Duration
		want               string
	}{
		"a ban":                    {"db:1", "not signed", "db:2", 0, "db-0=db:2"},
		"a quota that may lag":     {"db:1", quota, "db:2", 0, ""},
		"a quota that stays":       {"db:1", quota, "db:2", time.Minute, "db-0=db:2"},
		"every pod, for some time": {"db:", "closed", "db:bad", time.Hour, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			refusing := true
			s.AddWebhook(func(obj, old reconcilekit.Object) error {
				if pod, ok := obj.(*corev1.Pod); ok && refusing && old == nil && strings.HasPrefix(pod.Spec.Containers[0].Image, c.refused) {
					return errors.New(c.why)
				}
				return nil
			})
			made := s.imagesMade()
			s.drain("db-0")
			s.advance(time.Minute)
			_, err := s.reconcile(t.Context())
			require.ErrorContains(t, err, c.why)
			s.advance(c.wait)
			s.edit(image(c.edit))
			_, err = s.reconcile(t.Context())
			require.Equal(t, c.want == "", err != nil, err)
			require.ElementsMatch(t, strings.Fields(c.want), made.UnsortedList())
			refusing = false
			s.settle()
			require.Equal(t, c.want == "", made.Has("db-0=db:1"))
		})
	}
}
