package instanceset_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func onFirstImage(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "db:1" }

func TestAFixIsNotHeldUpByAnInstanceThatCannotBeAdded(t *testing.T) {
	for name, prevent := range map[string]func(*raft){
		"it finds no node": func(r *raft) { r.NeverSchedule(called("db-3")) },
		"its PVC is refused": func(r *raft) {
			r.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if obj.GetName() == "data-db-3" {
					return errors.New("exceeded quota")
				}
				return nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t)
			prevent(r)
			r.edit(replicas(4))
			r.persist(4)
			require.Equal(t, instanceset.MemberPrepared, r.members["db-3"])
			r.stumble(onFirstImage)
			r.persist(15)
			r.edit(image("db:2"))
			r.persist(30)
			require.Contains(t, r.images(), "db-0=db:2 db-1=db:2 db-2=db:2")
		})
	}
}

func TestARevertReachesTheOnlyVoterThoughItIsOffline(t *testing.T) {
	r := runningRaft(t, replicas(1))
	r.edit(image("db:bad"))
	r.persist(5)
	r.edit(offline("db-0"))
	r.persist(5)
	r.edit(image("db:1"))
	r.persist(30)
	r.requireImages("db-1=db:1")
}

func TestARebuildThatIsRefusedLeavesTheStatusAlone(t *testing.T) {
	r := runningRaft(t)
	r.storeBudget(nil)
	r.onNewPod(func(*corev1.Pod) error { return errors.New("against policy") })
	r.annotate(instanceset.RebuildAnnotationKey, "db-2")
	for range 4 {
		r.persist(1)
		r.requireCondition("Ready", "False", instanceset.ReasonRefused)
	}
}

func TestAskingForARestartCutsAStartShort(t *testing.T) {
	for asked, want := range map[bool]string{false: "db-2=db:1!", true: "db-2=db:2"} {
		s := running(t)
		s.stumble(onFirstImage)
		s.drain("db-0", "db-1", "db-2")
		s.run(time.Minute)
		if s.edit(image("db:2")); asked {
			s.annotate(instanceset.RestartAnnotationKey, "db-2")
		}
		s.run(3 * time.Minute)
		require.Contains(t, s.images(), want)
	}
}

func TestAPodThatIsMadeAgainAndCannotRunIsNotTakenToBeStarting(t *testing.T) {
	for _, reason := range []string{"CrashLoopBackOff", "ImagePullBackOff"} {
		s := running(t)
		s.stumble(onFirstImage)
		s.edit(image("db:2"))
		s.drain("db-0", "db-1", "db-2")
		s.run(30 * time.Second)
		for range 15 {
			for _, pod := range s.pods() {
				if onFirstImage(&pod) {
					s.editPodStatus(pod.Name, func(status *corev1.PodStatus) {
						status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
					})
				}
			}
			s.run(10 * time.Second)
		}
		require.Contains(t, s.images(), "db-2=db:2", reason)
	}
}
