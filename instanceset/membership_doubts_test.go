package instanceset_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

// learning returns a service of three, of which db-2 is ready and has yet to join again.
func learning(t *testing.T) *raft {
	r := runningRaft(t)
	r.refuse = func(a instanceset.Action) bool { return a.Kind == instanceset.Join }
	r.annotate(instanceset.RebuildAnnotationKey, "db-2")
	r.run(3 * time.Minute)
	r.requireLog("Leave db-2, delete db-2, delete data-db-2, Prepare db-2, create db-2")
	return r
}

func TestSilenceDoesNotMakeAVoterOfALearner(t *testing.T) {
	for name, do := range map[string]func(*raft){
		"an update": editing(image("db:2")),
		"a restart": asking(instanceset.RestartAnnotationKey, "db-1"),
		"an update after it has lost its pod": func(r *raft) {
			r.drain("db-2")
			r.run(time.Minute)
			r.edit(image("db:2"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := learning(t)
			r.mute = true
			do(r)
			r.run(10 * time.Minute)
			require.NotContains(t, r.log, "delete db-1")
			r.mute, r.refuse = false, nil
			r.settle()
			r.requireCondition("Ready", "True", "")
			require.NotContains(t, r.pod("db-2").Labels, "reconcilekit.io/outside")
			require.NotContains(t, r.claim("data-db-2").Annotations, "reconcilekit.io/outside")
		})
	}
}

// The budget is never brought up to date, as if the operator always came a moment late.
func TestADrainAtAnyMomentOfARebuildKeepsTheQuorum(t *testing.T) {
	r := runningRaft(t)
	r.opts.Evictor = r.Cluster
	budget, err := instanceset.DisruptionBudget(r.set(), r.opts)
	require.NoError(t, err)
	require.NoError(t, r.Create(t.Context(), budget))
	r.annotate(instanceset.RebuildAnnotationKey, "db-2")
	for tries := 0; !slices.Contains(r.log, "Join db-2"); tries++ {
		require.Less(t, tries, 50)
		r.pass()
		r.advance(0)
		if r.members["db-2"] != instanceset.MemberJoined {
			require.True(t, apierrors.IsTooManyRequests(r.EvictPod(t.Context(), r.pod("db-1"))), "after %v", r.log)
		}
	}
	r.settle()
	require.NoError(t, r.EvictPod(t.Context(), r.pod("db-1")))
}

func TestAMemberThatOthersRemovedWaitsForARebuild(t *testing.T) {
	for name, keepsPod := range map[string]bool{"with its pod": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t)
			r.do(instanceset.Action{Kind: instanceset.Leave, Instance: "db-2"})
			if !keepsPod {
				r.drain("db-2")
			}
			r.settle()
			r.requireLog("Leave db-2")
			r.requireCondition("Stalled", "True", "NotAMember: db-2")
			pvc := r.claim("data-db-2")
			metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, instanceset.RebuildAnnotationKey, "")
			require.NoError(t, r.Update(t.Context(), pvc))
			r.settle()
			r.requireCondition("Ready", "True", "")
		})
	}
}

func TestAMemberOfWhichNothingIsLeftLeavesFirst(t *testing.T) {
	r := runningRaft(t)
	r.members["db-3"] = instanceset.MemberJoined
	r.settle(replicas(4))
	r.requireLog("Leave db-3, Prepare db-3, create db-3, Join db-3")
}

func TestASetIsNotReadyUntilAMemberWithNoPodHasLeft(t *testing.T) {
	r := runningRaft(t, replicas(4))
	r.drain("db-3")
	r.advance(time.Minute)
	r.edit(replicas(3))
	for range 5 {
		stays := r.members["db-3"] != ""
		if r.pass(); stays {
			r.requireCondition("Ready", "False", "")
		}
	}
	r.requireCondition("Ready", "True", "")
}

func TestASilenceNamesTheMembersOfWhichOnlyDataIsLeft(t *testing.T) {
	old := runningRaft(t, replicas(5))
	seen := instanceset.Observed{Claims: old.observed().Claims, Now: old.Clock().Now()}
	result, err := instanceset.Plan(newSet(storage("1Gi"), replicas(3)), seen, instanceset.Options{Membership: &instanceset.Membership{}})
	require.NoError(t, err)
	require.Contains(t, result.String(), "db-3 has data and was never told to leave")
}

func TestASetThatIsNotFoundedNamesTheOfflineDataInItsWay(t *testing.T) {
	old := runningRaft(t)
	seen := instanceset.Observed{Claims: []corev1.PersistentVolumeClaim{*old.claim("data-db-1")}, Now: old.Clock().Now()}
	result, err := instanceset.Plan(newSet(storage("1Gi"), offline("db-1")), seen, instanceset.Options{Membership: &instanceset.Membership{}})
	require.NoError(t, err)
	require.Contains(t, result.String(), "db-1 is offline and has data, so no instance founds")
}

func TestALongSilenceStalls(t *testing.T) {
	r := runningRaft(t, deadline(60))
	r.advance(time.Hour)
	r.mute = true
	r.run(time.Minute)
	r.requireCondition("Stalled", "absent", "")
	r.pass()
	r.requireCondition("Stalled", "True", instanceset.ReasonMembershipUnknown)
}

func TestWhatIsNotHandedBack(t *testing.T) {
	for want, start := range map[string]func(*testing.T) *raft{
		"db-2 has yet to join": learning,
		"db-3 has no pod": func(t *testing.T) *raft {
			r := runningRaft(t)
			r.edit(replicas(4))
			return r
		},
		"spec.template: Forbidden: is not what db-0 runs since the set was rolled back": func(t *testing.T) *raft {
			r := runningRaft(t, rollingBack)
			r.settle(image("db:bad"))
			return r
		},
	} {
		r := start(t)
		r.opts.Membership = r.membership()
		handover, err := instanceset.HandBack(t.Context(), r.Cluster, r.set(), r.heir(), r.opts)
		require.ErrorContains(t, err, want)
		require.Empty(t, handover.Steps)
	}
}

func TestADrainNeverTakesOneOfTwoVoters(t *testing.T) {
	for name, tc := range map[string]struct{ from, to int32 }{"growing": {1, 3}, "growing to two": {1, 2}, "shrinking": {3, 1}} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t, replicas(tc.from))
			r.opts.Evictor = r.Cluster
			r.edit(replicas(tc.to))
			budget, err := instanceset.DisruptionBudget(r.set(), r.opts)
			require.NoError(t, err)
			require.NoError(t, r.Create(t.Context(), budget))
			tried := 0
			for range 30 {
				r.pass()
				r.advance(0)
				voters := slices.DeleteFunc(slices.Sorted(maps.Keys(r.members)), func(name string) bool { return r.members[name] != instanceset.MemberJoined })
				for i := 0; len(voters) == 2 && i < 2; i++ {
					require.True(t, apierrors.IsTooManyRequests(r.EvictPod(t.Context(), r.pod(voters[i]))), "%s after %v", voters[i], r.log)
					tried++
				}
			}
			require.Positive(t, tried)
			require.Len(t, r.members, int(tc.to))
		})
	}
}

func TestAMemberThatWasStoppedBeforeItLeftComesBackForTheQuorum(t *testing.T) {
	for name, silent := range map[string]bool{"the service answers": false, "it is silent": true} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t, replicas(2))
			r.refuse = func(a instanceset.Action) bool { return a.Kind == instanceset.Leave }
			r.edit(replicas(1))
			r.run(time.Minute)
			r.mute = silent
			r.settle(func(s *spec) { s.Stop = ptr.To(true) })
			require.Empty(t, r.pods())
			r.mute, r.refuse = false, nil
			r.settle(func(s *spec) { s.Stop = nil })
			r.requireCondition("Ready", "True", "")
			require.Equal(t, map[string]instanceset.MemberState{"db-0": instanceset.MemberJoined}, r.members)
		})
	}
}

func TestAnEditThatEndsALongWaitIsNotStalled(t *testing.T) {
	r := runningRaft(t, deadline(60))
	r.refuse = func(instanceset.Action) bool { return true }
	r.edit(replicas(2))
	r.run(time.Hour)
	r.requireCondition("Stalled", "True", "Leave")
	r.refuse = nil
	r.edit(replicas(4))
	for range 10 {
		r.pass()
		r.advance(0)
		r.requireCondition("Stalled", "absent", "")
	}
}

func TestAnActionThatFollowsALongSilenceIsNotStalled(t *testing.T) {
	r := runningRaft(t, deadline(60))
	r.mute = true
	r.edit(replicas(4))
	r.run(time.Hour)
	r.requireCondition("Stalled", "True", instanceset.ReasonMembershipUnknown)
	r.mute = false
	r.pass()
	r.requireLog("Prepare db-3")
	r.requireCondition("Stalled", "absent", "")
}

func TestTheOnlyMemberLeavesAfterAnotherHasJoined(t *testing.T) {
	r := newRaft(t, replicas(1))
	r.opts.PodStatus = r.Cluster
	r.pass()
	r.advance(time.Minute) // it runs, and its readiness gate is still closed
	r.settle(func(s *spec) { s.OfflineInstances = []string{"db-0"} })
	r.requireLog("create db-0, Prepare db-1, create db-1, Join db-1, Switchover db-0 db-1, Leave db-0, delete db-0")
}

func TestADrainSparesAVoterThatWasToLeaveOnceTheQuorumIsGone(t *testing.T) {
	for name, do := range map[string]func(*raft){"a rebuild": asking(instanceset.RebuildAnnotationKey, "db-2"), "a scale-in": editing(replicas(2))} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t)
			r.opts.Evictor = r.Cluster
			budget, err := instanceset.DisruptionBudget(r.set(), r.opts)
			require.NoError(t, err)
			require.NoError(t, r.Create(t.Context(), budget))
			r.refuse = func(instanceset.Action) bool { return true }
			do(r)
			r.run(time.Minute)
			r.NeverReady(func(pod *corev1.Pod) bool { return pod.Name != "db-2" })
			r.run(time.Minute)
			require.True(t, apierrors.IsTooManyRequests(r.EvictPod(t.Context(), r.pod("db-2"))))
		})
	}
}
