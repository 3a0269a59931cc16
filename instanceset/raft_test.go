package instanceset_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// raft is a clustered service, and the part of an operator that talks to it.
// It fails the test for whatever would hurt a real one.
type raft struct {
	*story
	members map[string]instanceset.MemberState
	// disks holds the PVC with which each member joined, and spent those of members that left.
	disks map[string]types.UID
	spent map[types.UID]bool
	skip  []instanceset.ActionKind
	// reuses lets a member that has left join again with its data.
	reuses bool
	// mute has it give no answer, and refuse has it fail an action.
	mute   bool
	refuse func(instanceset.Action) bool
	// log has the actions that were done, among the pods and PVCs that were made and deleted.
	log []string
}

func newRaft(t *testing.T, tweaks ...tweak) *raft {
	r := &raft{
		story:   begin(t, newSet(slices.Concat([]tweak{roles(serial), storage("1Gi")}, tweaks)...)),
		members: map[string]instanceset.MemberState{}, disks: map[string]types.UID{}, spent: map[types.UID]bool{},
	}
	r.service, r.leader = r, "db-0"
	r.opts.FirstBoot = func(b instanceset.Boot) []corev1.EnvVar {
		return []corev1.EnvVar{{Name: "PEERS", Value: fmt.Sprint(b.Founder, " ", len(r.members))}}
	}
	r.Watch(r.observe)
	return r
}

func runningRaft(t *testing.T, tweaks ...tweak) *raft {
	r := newRaft(t, tweaks...)
	r.settle()
	r.requireCondition("Ready", "True", "")
	r.log = nil
	return r
}

func (r *raft) voters() (all, up int) {
	for name, state := range r.members {
		if state == instanceset.MemberJoined {
			all, up = all+1, up+one(r.Serves(key(name)))
		}
	}
	return all, up
}

func (r *raft) membership() *instanceset.Membership {
	m := &instanceset.Membership{Skip: r.skip, FreshVolumes: !r.reuses}
	// Only a leader knows, and there is none without a quorum.
	if all, up := r.voters(); !r.mute && 2*up > all {
		m.Members = maps.Clone(r.members)
	}
	return m
}

func (r *raft) do(a instanceset.Action) {
	if all, up := r.voters(); 2*up <= all || r.refuse != nil && r.refuse(a) {
		return
	}
	switch a.Kind {
	case instanceset.Prepare:
		require.NotContains(r.t, r.members, a.Instance)
		require.NotContains(r.t, slices.Collect(maps.Values(r.members)), instanceset.MemberPrepared, "one learner at a time")
		r.members[a.Instance] = instanceset.MemberPrepared
	case instanceset.Join:
		if !r.Serves(key(a.Instance)) {
			return // it has yet to catch up
		}
		r.members[a.Instance] = instanceset.MemberJoined
	case instanceset.Switchover:
		require.True(r.t, r.Serves(key(a.To)) && r.members[a.To] == instanceset.MemberJoined, "%+v", a)
		if r.leader != a.Instance {
			return // its label lags
		}
		r.leader = a.To
	case instanceset.Leave:
		require.NotEqual(r.t, r.leader, a.Instance, "the leader is removed")
		r.spent[r.disks[a.Instance]] = !r.reuses
		delete(r.members, a.Instance)
		delete(r.disks, a.Instance)
	}
	all, up := r.voters()
	require.Greater(r.t, 2*up, all, "%+v costs the quorum", a)
	r.log = append(r.log, strings.TrimSpace(fmt.Sprint(a.Kind, " ", a.Instance, " ", a.To)))
}

func (r *raft) observe(w reconciletest.Write) {
	name := w.Key.Name
	switch ours := r.inPass && w.By == reconciletest.Test; {
	case w.Kind == "Pod" && w.Before() == nil:
		r.boot(w.After().(*corev1.Pod))
	case w.Kind == "Pod" && ours && w.Before().GetDeletionTimestamp() == nil && (w.After() == nil || w.After().GetDeletionTimestamp() != nil):
		r.log = append(r.log, "delete "+name)
		if spec := r.set().Spec; len(r.skip) == 0 && spec.Stop == nil && *spec.Replicas > 1 && len(r.members) > 1 && serving(w.Before().(*corev1.Pod)) {
			require.NotEqual(r.t, r.leader, name, "the leader goes down without a switchover")
		}
	case w.Kind == "PersistentVolumeClaim" && ours && w.Verb == reconciletest.Delete:
		r.log = append(r.log, "delete "+name)
		require.NotContains(r.t, slices.Collect(maps.Values(r.disks)), w.Before().GetUID(), "%s is a member's", name)
	}
}

func (r *raft) boot(pod *corev1.Pod) {
	r.log = append(r.log, "create "+pod.Name)
	var pvc corev1.PersistentVolumeClaim
	require.NoError(r.t, r.Get(context.Background(), key("data-"+pod.Name), &pvc))
	require.False(r.t, r.spent[pvc.UID], "%s starts on the data of a member that has left", pod.Name)
	if disk, known := r.disks[pod.Name]; known {
		require.Equal(r.t, disk, pvc.UID, "%s would vote without its data", pod.Name)
		return
	}
	env := pod.Spec.Containers[0].Env
	if r.disks[pod.Name] = pvc.UID; strings.HasPrefix(env[len(env)-1].Value, "true") {
		require.Empty(r.t, r.members, "%s founds a second cluster", pod.Name)
		r.members[pod.Name] = instanceset.MemberJoined
	} else if !slices.Contains(r.skip, instanceset.Prepare) && !r.mute {
		require.Equal(r.t, instanceset.MemberPrepared, r.members[pod.Name], "%s starts unannounced", pod.Name)
	}
}

func (r *raft) requireLog(want string) {
	r.t.Helper()
	require.Equal(r.t, want, strings.Join(r.log, ", "))
	r.log = nil
}
