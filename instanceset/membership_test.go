package instanceset_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestAServiceIsFoundedByOneAndGrowsByOne(t *testing.T) {
	for _, policy := range []tweak{parallel, func(*spec) {}} {
		r := newRaft(t, policy)
		r.settle()
		r.requireLog("create db-0, Prepare db-1, create db-1, Join db-1, Prepare db-2, create db-2, Join db-2")
		r.requireCondition("Ready", "True", "")
		require.Len(t, r.observed().Revisions, 1, "each pod has its own list of peers")
		require.Equal(t, "false 3", r.pod("db-2").Spec.Containers[0].Env[0].Value)
	}
}

func editing(tweaks ...tweak) func(*raft) { return func(r *raft) { r.edit(tweaks...) } }

func underLeader(name string, then func(*raft)) func(*raft) {
	return func(r *raft) {
		r.leader = name
		r.advance(0)
		then(r)
	}
}

func asking(key string, pods ...string) func(*raft) {
	return func(r *raft) { r.annotate(key, pods...) }
}

var lifecycle = map[string]struct {
	set  []tweak
	do   func(*raft)
	want string
}{
	"growing":   {nil, editing(replicas(5)), "Prepare db-3, create db-3, Join db-3, Prepare db-4, create db-4, Join db-4"},
	"shrinking": {[]tweak{replicas(5), parallel}, editing(replicas(3)), "Leave db-4, delete db-4, Leave db-3, delete db-3"},
	"shrinking past the leader": {[]tweak{replicas(5)}, underLeader("db-4", editing(replicas(3))),
		"Leave db-3, delete db-3, Switchover db-4 db-0, Leave db-4, delete db-4"},
	"shrinking to one": {[]tweak{retention("Delete", "")}, editing(replicas(1)),
		"Leave db-2, delete db-2, delete data-db-2, Leave db-1, delete db-1, delete data-db-1"},
	"swapping a member": {nil, editing(offline("db-1")), "Leave db-1, delete db-1, Prepare db-3, create db-3, Join db-3"},
	"renaming a member": {nil, editing(templates(named("a", 1))), "Prepare db-a-0, create db-a-0, Join db-a-0, Leave db-2, delete db-2"},
	"updating": {nil, editing(image("db:2")),
		"delete db-2, create db-2, delete db-1, create db-1, Switchover db-0 db-1, delete db-0, create db-0"},
	"restarting the leader": {nil, asking(instanceset.RestartAnnotationKey, "db-0"), "Switchover db-0 db-1, delete db-0, create db-0"},
	"rebuilding": {nil, asking(instanceset.RebuildAnnotationKey, "db-1"),
		"Leave db-1, delete db-1, delete data-db-1, Prepare db-1, create db-1, Join db-1"},
	"rebuilding the leader": {nil, asking(instanceset.RebuildAnnotationKey, "db-0"),
		"Switchover db-0 db-1, Leave db-0, delete db-0, delete data-db-0, Prepare db-0, create db-0, Join db-0"},
	"rebuilding two": {nil, asking(instanceset.RebuildAnnotationKey, "db-1", "db-2"),
		"Leave db-2, delete db-2, delete data-db-2, Prepare db-2, create db-2, Join db-2, Leave db-1, delete db-1, delete data-db-1, Prepare db-1, create db-1, Join db-1"},
	"losing a pod": {nil, func(r *raft) { r.drain("db-1") }, "create db-1"},
	"losing a disk": {nil, func(r *raft) {
		require.NoError(r.t, r.Delete(r.t.Context(), r.claim("data-db-1")))
		r.drain("db-1")
	}, "Leave db-1, Prepare db-1, create db-1, Join db-1"},
	"losing every pod": {nil, func(r *raft) { r.drain("db-0", "db-1", "db-2") }, "create db-0, create db-1, create db-2"},
	"growing over a disk that has left": {[]tweak{replicas(4)}, func(r *raft) {
		r.settle(replicas(3))
		r.edit(replicas(4))
	}, "Leave db-3, delete db-3, delete data-db-3, Prepare db-3, create db-3, Join db-3"},
	"growing from one over disks that have left": {nil, func(r *raft) {
		r.settle(replicas(1))
		r.log = nil
		r.edit(replicas(3))
	}, "delete data-db-1, delete data-db-2, Prepare db-1, create db-1, Join db-1, Prepare db-2, create db-2, Join db-2"},
	"losing a disk while growing": {nil, func(r *raft) {
		require.NoError(r.t, r.Delete(r.t.Context(), r.claim("data-db-1")))
		r.drain("db-1")
		r.edit(replicas(5))
	}, "Leave db-1, Prepare db-1, create db-1, Join db-1, Prepare db-3, create db-3, Join db-3, Prepare db-4, create db-4, Join db-4"},
	"shrinking while stopped": {nil, func(r *raft) {
		r.settle(stopped(true))
		r.settle(replicas(1))
		r.log = nil
		r.edit(stopped(false))
	}, "create db-0, create db-2, create db-1, Leave db-2, delete db-2, Leave db-1, delete db-1"},
	"shrinking by way of zero": {nil, func(r *raft) {
		r.settle(replicas(0))
		r.log = nil
		r.edit(replicas(1))
	}, "create db-0, create db-2, create db-1, Leave db-2, delete db-2, Leave db-1, delete db-1"},
	"stopping and starting": {nil, func(r *raft) {
		r.settle(stopped(true))
		r.edit(stopped(false))
	}, "delete db-2, delete db-1, delete db-0, create db-0, create db-1, create db-2"},
	"scaling to zero and back": {nil, func(r *raft) {
		r.settle(replicas(0))
		r.edit(replicas(3))
	}, "delete db-2, delete db-1, delete db-0, create db-0, create db-1, create db-2"},
}

func TestWhatIsDue(t *testing.T) {
	for name, c := range lifecycle {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t, c.set...)
			r.advance(time.Hour) // so that no step is taken for a pod that is late
			c.do(r)
			require.NoError(t, r.Settle(t.Context(), func(ctx context.Context) (time.Duration, error) {
				defer r.requireCondition("Stalled", "absent", "")
				return r.reconcile(ctx)
			}))
			r.settle()
			r.requireLog(c.want)
			r.requireCondition("Ready", "True", "")
			require.Len(t, r.members, len(r.pods()))
		})
	}
}

// The operator dies at its nth write or action, and loses the status of that pass.
func TestWhatIsDueSurvivesACrashAnywhere(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	for name, c := range lifecycle {
		t.Run(name, func(t *testing.T) {
			for n, struck := 1, true; struck; n++ {
				r, left, dead := runningRaft(t, c.set...), n, false
				c.do(r)
				dies := func() bool { left--; dead = dead || left == 0; return dead }
				r.refuse = func(instanceset.Action) bool { return dies() }
				client := r.Intercept(func(call reconciletest.Call, do func() error) error {
					if call.Verb != reconciletest.Get && call.Verb != reconciletest.List && call.Kind != "InstanceSet" && dies() || dead {
						return errors.New("killed")
					}
					return do()
				})
				r.client, r.restarted = client, func() { dead = false }
				require.NoError(t, r.Settle(t.Context(), r.reconcile))
				struck, left = left <= 0, -1
				r.settle()
				r.requireCondition("Ready", "True", "")
				require.ElementsMatch(t, strings.Split(c.want, ", "), r.log, "killed at %d", n)
			}
		})
	}
}

func TestNothingComesOrGoesWhileTheServiceIsSilent(t *testing.T) {
	for name, do := range map[string]func(*raft){
		"growing": editing(replicas(4)), "shrinking": editing(replicas(2)), "rebuilding": asking(instanceset.RebuildAnnotationKey, "db-1"),
	} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t, retention("Delete", ""))
			r.mute = true
			do(r)
			r.settle()
			r.requireLog("")
			r.requireCondition("Ready", "False", "")
			r.requireCondition("InstancesReady", "False", "the service has not said who its members are")
			r.mute = false
			r.settle()
			require.NotEmpty(t, r.log)
			r.requireCondition("Ready", "True", "")
		})
	}
}

func TestAnActionThatKeepsFailingHoldsWhatFollows(t *testing.T) {
	for kind, c := range map[instanceset.ActionKind]struct {
		edit tweak
		log  string
	}{
		instanceset.Prepare:    {replicas(5), ""},
		instanceset.Join:       {replicas(5), "Prepare db-3, create db-3"},
		instanceset.Leave:      {replicas(1), ""},
		instanceset.Switchover: {image("db:2"), "delete db-2, create db-2, delete db-1, create db-1"},
	} {
		t.Run(string(kind), func(t *testing.T) {
			r := runningRaft(t, retention("Delete", ""))
			r.refuse = func(a instanceset.Action) bool { return a.Kind == kind }
			r.settle(c.edit)
			r.requireLog(c.log)
			r.requireCondition("Ready", "False", "")
			r.advance(time.Hour)
			r.pass()
			r.requireCondition("Stalled", "True", "")
			require.Len(t, r.last.Due, 1)
			require.Equal(t, kind, r.last.Due[0].Kind)

			// The edit is taken back, which must not leave a member half gone or half there.
			r.refuse = nil
			r.settle(replicas(3), image("db:1"))
			r.requireCondition("Ready", "True", "")
			require.Len(t, r.members, 3)
			for _, pvc := range r.observed().Claims {
				require.NotContains(t, pvc.Annotations, "reconcilekit.io/left")
			}
		})
	}
}

func TestAMemberThatLeftJustBeforeTheEditWasTakenBackJoinsAgain(t *testing.T) {
	r := runningRaft(t)
	r.edit(replicas(2))
	for len(r.members) == 3 {
		r.pass()
	}
	r.settle(replicas(3))
	r.requireLog("Leave db-2, delete db-2, delete data-db-2, Prepare db-2, create db-2, Join db-2")
}

func TestAMemberThatLeftAndCameBackInSilenceJoinsAgain(t *testing.T) {
	r := runningRaft(t, replicas(4))
	r.reuses = true
	r.settle(replicas(3))
	r.mute = true
	r.settle(replicas(4))
	r.mute = false
	r.settle()
	r.requireLog("Leave db-3, delete db-3, create db-3, Prepare db-3, Join db-3")
	r.requireCondition("Ready", "True", "")
}

func TestGrowingWaitsForAMemberThatIsDown(t *testing.T) {
	r := runningRaft(t)
	r.stumble(called("db-1"))
	r.settle(replicas(4))
	r.requireLog("")
	r.stumble(called())
	r.settle()
	r.requireLog("Prepare db-3, create db-3, Join db-3")
}

func TestANewcomerThatCrashesGetsTodaysListOfPeers(t *testing.T) {
	for name, c := range map[string]struct {
		restarts int32
		peers    string
		want     string
	}{
		"the list has changed": {1, "others", "delete db-3"},
		"it has not":           {1, "first", ""},
		"it is catching up":    {0, "others", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, peers := runningRaft(t), "first"
			r.opts.FirstBoot = func(instanceset.Boot) []corev1.EnvVar { return []corev1.EnvVar{{Name: "PEERS", Value: peers}} }
			r.NeverReady(called("db-3"))
			r.settle(replicas(4))
			seen := r.observed()
			for i := range seen.Pods {
				seen.Pods[i].Status.ContainerStatuses[0].RestartCount = c.restarts
			}
			peers, r.opts.Membership = c.peers, r.membership()
			result, err := instanceset.Plan(r.set(), seen, r.opts)
			require.NoError(t, err)
			require.Equal(t, c.want, strings.Join(podSteps(result), ", "))
		})
	}
}

func TestSkippedActionsAreNeverDue(t *testing.T) {
	r := newRaft(t, replicas(2))
	r.skip = []instanceset.ActionKind{instanceset.Prepare, instanceset.Switchover}
	r.settle()
	r.settle(image("db:2"))
	r.requireLog("create db-0, create db-1, Join db-1, delete db-1, create db-1, delete db-0, create db-0")
}

func TestACordonMakesASwitchoverDue(t *testing.T) {
	for name, c := range map[string]struct {
		cordoned []string
		want     string
	}{
		"a follower's node":      {[]string{"db-1"}, ""},
		"the leader's":           {[]string{"db-0"}, "Switchover db-0 db-1"},
		"and the first choice's": {[]string{"db-0", "db-1"}, "Switchover db-0 db-2"},
		"all":                    {[]string{"db-0", "db-1", "db-2"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRaft(t)
			r.opts.Nodes = r.Cluster
			r.opts.Customize = func(in *instanceset.Instance) error { in.Pod.Spec.NodeName = in.Name; return nil }
			r.settle()
			r.log = nil
			for i := range 3 {
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("db-", i)}}
				node.Spec.Unschedulable = slices.Contains(c.cordoned, node.Name)
				require.NoError(t, r.Create(t.Context(), node))
			}
			r.settle()
			r.requireLog(c.want)
			r.requireCondition("Ready", "True", "")
		})
	}
}

func TestReadyNeedsOneLeader(t *testing.T) {
	s := running(t, roles(serial))
	s.leader = "nobody"
	s.advance(time.Second)
	s.settle()
	s.requireCondition("Ready", "False", "NoLeader: no member that is ready is the leader")
	s.leader = ""
	for _, name := range []string{"db-0", "db-2"} {
		s.editPod(name, func(pod *corev1.Pod) { pod.Labels[roleKey] = "leader" })
	}
	s.settle()
	s.requireCondition("Ready", "False", "db-0 and db-2 both report the role leader")
}

func TestABadMembershipIsRefused(t *testing.T) {
	for path, m := range map[string]*instanceset.Membership{
		"options.Membership.Skip[0]":       {Skip: []instanceset.ActionKind{"join"}},
		"options.Membership.Members[db-0]": {Members: map[string]instanceset.MemberState{"db-0": "Up"}},
	} {
		result, err := instanceset.Plan(newSet(), instanceset.Observed{}, instanceset.Options{Membership: m})
		require.True(t, reconcilekit.IsTerminal(err))
		require.ErrorContains(t, err, path)
		require.Empty(t, result.Steps)
	}
}

func TestAnAnswerThatNamesNoInstanceIsNoAnswer(t *testing.T) {
	r := runningRaft(t, retention("Delete", ""))
	r.edit(replicas(2))
	result, err := instanceset.Plan(r.set(), r.observed(), instanceset.Options{Membership: &instanceset.Membership{
		Members: map[string]instanceset.MemberState{"db-0.db-headless": instanceset.MemberJoined}, FreshVolumes: true,
	}})
	require.NoError(t, err)
	require.Empty(t, podSteps(result))
	require.Empty(t, result.Due)
}
