package instanceset_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func deadline(seconds int32) tweak { return func(s *spec) { s.ProgressDeadlineSeconds = &seconds } }
func history(n int32) tweak        { return func(s *spec) { s.RevisionHistoryLimit = &n } }
func rollingBack(s *spec)          { s.RollbackOnFailure = true }

// run makes a pass every ten seconds.
func (s *story) run(d time.Duration) {
	for end := s.Clock().Now().Add(d); s.Clock().Now().Before(end); s.advance(10 * time.Second) {
		s.pass()
	}
}

func TestTheDeadlineStallsAndAFixClearsIt(t *testing.T) {
	for name, c := range map[string]struct {
		set   []tweak
		after time.Duration
	}{"by default": {nil, 30 * time.Minute}, "as set": {[]tweak{deadline(120)}, 2 * time.Minute}} {
		t.Run(name, func(t *testing.T) {
			s := running(t, c.set...)
			s.edit(image("db:bad"))
			s.run(c.after - 10*time.Second)
			s.requireCondition("Stalled", "absent", "")
			require.Positive(t, s.last.RequeueAfter)
			s.run(time.Minute)
			s.requireCondition("Stalled", "True", "db-2 is not ready after the progress deadline")
			s.settle(image("db:2"))
			s.requireCondition("Stalled", "absent", "")
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestUpdatingAnOldPodStallsNothing(t *testing.T) {
	for name, start := range map[string]func(*testing.T, ...tweak) *story{"plain": running, "gated": gated, "resized": resizable} {
		for _, way := range []tweak{inPlace, recreating} {
			t.Run(name, func(t *testing.T) {
				s := start(t, way, rollingBack)
				s.advance(time.Hour)
				if s.edit(image("db:2")); name == "resized" {
					s.edit(image("db:1"), sized("1", "2Gi"))
				}
				require.NoError(t, s.Settle(t.Context(), func(ctx context.Context) (time.Duration, error) {
					s.pass() // a second one comes before the kubelet has moved
					defer s.requireCondition("Stalled", "absent", "")
					return s.reconcile(ctx)
				}))
				s.requireCondition("Ready", "True", "")
			})
		}
	}
}

func TestStalledHasThePodsOwnReason(t *testing.T) {
	waiting := func(reason string) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{Name: "db", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
	}
	for want, status := range map[string]corev1.PodStatus{
		"ImagePullBackOff":         {ContainerStatuses: waiting("ImagePullBackOff")},
		"CrashLoopBackOff":         {InitContainerStatuses: waiting("CrashLoopBackOff"), ContainerStatuses: waiting("PodInitializing")},
		"Unschedulable":            {Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable"}}},
		"ProgressDeadlineExceeded": {},
	} {
		s := running(t, replicas(1))
		seen := s.observed()
		seen.Pods[0].Status, seen.Now = status, seen.Now.Add(time.Hour)
		var err error
		s.last, err = instanceset.Plan(s.set(), seen, instanceset.Options{})
		require.NoError(t, err)
		s.requireCondition("Stalled", "True", want+": db-0")
	}
}

func TestOldRevisionsAreKeptUpToTheLimit(t *testing.T) {
	for want, set := range map[int][]tweak{11: nil, 3: {history(2)}, 1: {history(0)}} {
		s := running(t, append(set, replicas(1))...)
		for i := range 12 {
			s.settle(image(fmt.Sprint("db:", i+2)))
		}
		revisions := s.observed().Revisions
		require.Len(t, revisions, want)
		for _, r := range revisions {
			require.Greater(t, r.Revision, int64(13-want), "the newest stay")
		}
	}
}

func TestGoingBackToARevisionInTheHistoryIsAnEditLikeAnyOther(t *testing.T) {
	s := running(t)
	s.settle(image("db:2"))
	s.settle(image("db:1"), canary("1"))
	s.requireImages("db-0=db:2 db-1=db:2 db-2=db:1")
}

func TestARollback(t *testing.T) {
	second := func(pod *corev1.Pod) bool { return pod.Name == "db-1" && pod.Spec.Containers[0].Image == "db:2" }
	for name, c := range map[string]struct {
		set   []tweak
		fails func(*corev1.Pod) bool
	}{
		"from the first":  {nil, func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "db:2" }},
		"from the second": {nil, second},
		"in place":        {[]tweak{inPlace}, second},
		"with roles":      {[]tweak{roles(serial), storage("1Gi")}, second},
		"with no history": {[]tweak{history(0)}, second},
	} {
		for _, customized := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/", customized), func(t *testing.T) {
				s := running(t, append(c.set, rollingBack)...)
				if customized {
					s.opts.Customize, s.opts.CustomizeVersion = mountOwnSecret("tls"), "1"
					s.settle()
				}
				s.NeverReady(c.fails)
				fewest := s.fewestServing()
				s.settle(image("db:2"))
				s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
				require.Equal(t, 2, *fewest)

				// It stays there without its status, without its pods, and as it grows.
				s.NeverReady(nil)
				s.setStatus(instanceset.InstanceSetStatus{})
				s.drain("db-0", "db-1", "db-2")
				s.settle()
				s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
				s.requireCondition("Ready", "False", instanceset.ReasonRolledBack)
				s.requireCondition("Stalled", "True", "after the progress deadline")
				require.Zero(t, s.last.Status.UpdatedReplicas)
				if !customized {
					s.settle(replicas(4))
					s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1 db-3=db:1")
				}

				s.settle(image("db:3"), replicas(3))
				s.requireImages("db-0=db:3 db-1=db:3 db-2=db:3")
				s.requireCondition("Ready", "True", "")
				s.settle(image("db:2"))
				s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
			})
		}
	}
}

func TestRevertingAfterARollbackRestartsNothing(t *testing.T) {
	s := running(t, rollingBack)
	s.settle(image("db:bad"))
	before := s.processes()
	s.settle(image("db:1"))
	require.Equal(t, before, s.processes())
	s.requireCondition("Ready", "True", "")
}

func TestTheLastGoodRevisionOutlastsARevertThatNoPodHasReached(t *testing.T) {
	s := running(t, replicas(1), rollingBack)
	s.edit(image("db:bad"))
	for s.images() != "db-0=db:bad!" {
		s.pass()
		s.advance(time.Second)
	}
	s.pass()
	s.opts.Hold = func(instanceset.Disruption) string { return "not now" }
	s.edit(image("db:1"))
	s.pass()
	s.opts.Hold = nil
	s.settle(image("db:bad2"))
	s.requireImages("db-0=db:1")
}

func TestWhatIsNotRolledBack(t *testing.T) {
	t.Run("a first revision", func(t *testing.T) {
		s := begin(t, newSet(rollingBack, image("db:bad")))
		s.settle()
		s.requireCondition("Stalled", "True", instanceset.ReasonProgressDeadlineExceeded)
	})
	t.Run("a rollout that had finished", func(t *testing.T) {
		s := running(t, rollingBack)
		s.settle(image("db:2"))
		s.stumble(called("db-1"))
		s.settle()
		s.requireImages("db-0=db:2 db-1=db:2! db-2=db:2")
	})
	t.Run("a paused set", func(t *testing.T) {
		s := running(t, rollingBack)
		s.edit(image("db:bad"))
		s.run(time.Minute)
		s.settle(func(s *spec) { s.Paused = true })
		s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
		s.requireCondition("Stalled", "absent", "")
	})
}

func TestAPodOnALostNodeIsReportedAndNeverForced(t *testing.T) {
	s := running(t, storage("1Gi"))
	lost := s.pod("db-1").UID
	s.LoseNode(called("db-1"))
	s.run(20 * time.Minute)
	s.requireCondition("Ready", "False", "NodeLost: db-1 is on the node node, which has not answered for over 15m")
	s.requireCondition("Ready", "False", "node.kubernetes.io/out-of-service")
	s.settle()
	require.Equal(t, lost, s.pod("db-1").UID)
	s.LoseNode(nil)
	s.settle()
	s.requireCondition("Ready", "True", "")
}

func TestAnEarlierOwnersPodOnALostNodeIsReportedAndStalls(t *testing.T) {
	s := running(t, storage("1Gi"))
	stuck, set := s.pod("db-1").UID, s.set()
	s.LoseNode(func(pod *corev1.Pod) bool { return pod.UID == stuck })
	require.NoError(t, s.Delete(t.Context(), set))
	require.NoError(t, s.Create(t.Context(), newSet(storage("1Gi"))))
	s.run(20 * time.Minute)
	s.requireCondition("Ready", "False", "NodeLost: db-1 is on the node node, which has not answered")
	s.requireCondition("Stalled", "absent", "")
	s.run(15 * time.Minute)
	s.requireCondition("Stalled", "True", "node.kubernetes.io/out-of-service")
	s.LoseNode(nil)
	s.settle()
	s.requireCondition("Ready", "True", "")
	s.requireCondition("Stalled", "absent", "")
}

func TestAPodOnALostNodeHoldsUpNoOtherRemoval(t *testing.T) {
	for name, c := range map[string]struct {
		set    []tweak
		edit   tweak
		images string
	}{
		"a stop":               {nil, stopped(true), "db-4=db:1!"},
		"a stop of voters":     {[]tweak{roles(serial)}, stopped(true), "db-4=db:1!"},
		"scaling in":           {nil, replicas(3), "db-0=db:1 db-1=db:1 db-2=db:1 db-4=db:1!"},
		"scaling voters in":    {[]tweak{roles(serial), parallel}, replicas(3), "db-0=db:1 db-1=db:1 db-2=db:1 db-4=db:1!"},
		"scaling in to no pod": {nil, replicas(0), "db-4=db:1!"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, append(c.set, replicas(5))...)
			s.LoseNode(called("db-4"))
			s.advance(0)
			s.edit(c.edit)
			s.run(4 * time.Minute)
			require.Len(t, s.pods(), 5, "the node may only be slow")
			s.run(20 * time.Minute)
			s.requireImages(c.images)
			s.requireCondition("Stalled", "absent", "")
			s.settle()
			s.requireCondition("Stalled", "True", "NodeLost: db-4")
			s.LoseNode(nil)
			s.settle()
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestAMemberOnALostNodeLeavesFirst(t *testing.T) {
	r := runningRaft(t, replicas(5))
	r.LoseNode(called("db-4"))
	r.settle()
	r.settle(replicas(3))
	require.Equal(t, []string{"Leave db-4", "Leave db-3"}, r.log[:2])
	r.requireImages("db-0=db:1 db-1=db:1 db-2=db:1 db-4=db:1!")
}

func TestARebuildAskedOfAPodOnALostNodeIsDoneOnceThatHasGone(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *story{
		"plain":             func(t *testing.T) *story { return running(t, storage("1Gi")) },
		"with a membership": func(t *testing.T) *story { return runningRaft(t).story },
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			old := s.claim("data-db-1").UID
			s.LoseNode(called("db-1"))
			s.settle()
			s.editPod("db-1", func(pod *corev1.Pod) { pod.Annotations[instanceset.RebuildAnnotationKey] = "" })
			s.settle()
			require.Nil(t, s.claim("data-db-1").DeletionTimestamp)
			s.LoseNode(nil)
			s.settle()
			s.requireCondition("Ready", "True", "")
			require.NotEqual(t, old, s.claim("data-db-1").UID)
		})
	}
}

func TestAnInstanceThatCannotBeMadeStallsAtTheDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		object string
		err    error
		want   string
	}{
		"a pod over its quota":   {"db-3", errors.New("exceeded quota"), "Refused: create Pod"},
		"a PVC over its quota":   {"data-db-3", errors.New("exceeded quota"), "Refused: create PersistentVolumeClaim"},
		"a webhook that is down": {"db-3", apierrors.NewInternalError(errors.New("failed calling webhook")), "ProgressDeadlineExceeded: create Pod"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			s.advance(time.Hour)
			s.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if obj.GetName() == c.object {
					return c.err
				}
				return nil
			})
			after := func(d time.Duration) instanceset.InstanceSetStatus {
				s.advance(d)
				_, err := s.reconcile(t.Context())
				require.Error(t, err)
				return s.last.Status
			}
			s.edit(replicas(4))
			after(0)
			after(29 * time.Minute)
			s.requireCondition("Stalled", "absent", "")
			stalled := after(time.Minute)
			s.requireCondition("Stalled", "True", c.want)
			require.Equal(t, stalled, after(time.Minute))
			c.err = nil
			s.settle()
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestACanaryIsNotBlamedForTheQuorumThatLostNodesCost(t *testing.T) {
	for name, c := range map[string]struct {
		after time.Duration
		want  string
	}{"it recovers": {time.Minute, "db-0=db:1 db-1=db:1 db-2=db:2"}, "it stays down": {5 * time.Minute, "db-0=db:1 db-1=db:1 db-2=db:1"}} {
		t.Run(name, func(t *testing.T) {
			s := running(t, rollingBack, canary("1"))
			s.settle(image("db:2"))
			s.LoseNode(called("db-0", "db-1"))
			s.stumble(called("db-2"))
			s.run(time.Hour)
			s.requireCondition("Stalled", "True", "db-0 is on the node")
			s.LoseNode(nil)
			s.advance(0)
			s.run(c.after)
			s.stumble(called())
			s.settle()
			s.requireImages(c.want)
		})
	}
}
