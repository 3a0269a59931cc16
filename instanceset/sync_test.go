package instanceset_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

var errDown = errors.New("the server is down")

func TestAFailedReadWritesNothing(t *testing.T) {
	s := running(t, storage("1Gi"), retention("Delete", ""))
	s.edit(offline("db-0"), env("fast"))
	for failing := 1; ; failing++ {
		reads, writes := 0, len(s.Writes())
		client := s.Intercept(func(call reconciletest.Call, do func() error) error {
			if reads += one(call.Verb == reconciletest.Get || call.Verb == reconciletest.List); reads == failing {
				return errDown
			}
			return do()
		})
		result, err := instanceset.Sync(t.Context(), client, s.set(), instanceset.Options{Live: client})
		if reads < failing {
			require.Greater(t, failing, 8)
			return
		}
		require.ErrorIs(t, err, errDown)
		require.Len(t, s.Writes(), writes)
		require.EqualValues(t, 3, result.Status.ReadyReplicas, "the last status stands")
		require.True(t, meta.IsStatusConditionTrue(result.Status.Conditions, "Reconciling"))
	}
}

func TestALaggingCacheTakesNoSecondPodDown(t *testing.T) {
	for _, kind := range instanceset.ChildKinds(instanceset.Options{}) {
		s := running(t, roles(serial), storage("1Gi"))
		stale := s.Lagging(kind)
		s.NeverReady(func(pod *corev1.Pod) bool { return pod.Name == "db-1" })
		s.advance(0)
		s.edit(image("db:2"))
		before := s.processes()
		for range 4 {
			_, err := instanceset.Sync(t.Context(), stale, s.set(), instanceset.Options{Live: s, Clock: s.Clock()})
			require.NoError(t, err)
			s.advance(0)
		}
		require.Equal(t, before["db-2"], s.processes()["db-2"], "with %T lagging", kind)
		s.requireImages("db-0=db:1 db-1=db:2! db-2=db:1")
	}
}

func TestAStaleOwnerDeletesNoClaim(t *testing.T) {
	s := running(t, storage("1Gi"), retention("Delete", ""))
	s.edit(replicas(2))
	stale := s.set()
	s.drain("db-2")
	s.edit(replicas(3))
	result, err := instanceset.Sync(t.Context(), s, stale, instanceset.Options{Live: s})
	require.NoError(t, err)
	require.Contains(t, result.String(), "db changed since it was read")
	require.Nil(t, s.claim("data-db-2").DeletionTimestamp)
}

func TestASettledPassLeavesTheServerAlone(t *testing.T) {
	s := running(t, storage("1Gi"), flat)
	var events eventLog
	live := s.Intercept(func(reconciletest.Call, func() error) error { return errDown })
	result, err := instanceset.Sync(t.Context(), s, s.set(), instanceset.Options{Live: live, Recorder: &events})
	require.NoError(t, err)
	require.Equal(t, "nothing to do", result.String())
	require.True(t, equality.Semantic.DeepEqual(s.set().Status, result.Status))
	require.Empty(t, events)
}

func TestOneFailedWriteHoldsBackOnlyItsInstance(t *testing.T) {
	s := begin(t, newSet(parallel, storage("1Gi")))
	client := s.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Create && call.Key.Name == "data-db-1" {
			return errDown
		}
		return do()
	})
	var events eventLog
	_, err := instanceset.Sync(t.Context(), client, s.set(), instanceset.Options{Recorder: &events})
	require.ErrorContains(t, err, "data-db-1")
	s.requireImages("db-0=db:1! db-2=db:1!")
	require.Contains(t, events, "Normal Create: create Pod shop/db-0: the instance has no pod (and 1 more)")
}

func TestTheServersAnswerIsRecordedThoughOthersWriteFirst(t *testing.T) {
	s := begin(t, newSet(replicas(1)))
	s.AddWebhook(mirror(false))
	raced := false
	client := s.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Patch && !raced {
			raced = true
			s.editPod("db-0", editImage)
		}
		return do()
	})
	_, err := instanceset.Sync(t.Context(), client, s.set(), instanceset.Options{})
	require.NoError(t, err)
	s.advance(0)
	s.settle()
	s.requireImages("db-0=mirror/db:1")
}

func TestAnErrorFromCustomizeStopsThePass(t *testing.T) {
	result, err := instanceset.Plan(newSet(), instanceset.Observed{}, instanceset.Options{Customize: func(in *instanceset.Instance) error {
		return map[string]error{"db-2": errDown}[in.Name]
	}})
	require.ErrorIs(t, err, errDown)
	require.ErrorContains(t, err, "db-2")
	require.Empty(t, result.Steps)
}

func TestStatus(t *testing.T) {
	s := running(t, roles(serial), canary("1"), templates(named("learner", 1)), replicas(4), inPlace)
	old := s.last.Status.InstanceStatus[0].CurrentRevision
	s.settle(image("db:bad"))
	s.edit(offline("db-1"), replicas(3))
	status := s.pass().Status
	bad := status.InstanceStatus[0].CurrentRevision
	require.NotEqual(t, old, bad)
	require.Equal(t, []instanceset.InstanceStatus{
		{PodName: "db-learner-0", TemplateName: "learner", CurrentRevision: bad, UpdateRevision: bad, Role: "learner", UpToDate: true},
		{PodName: "db-0", CurrentRevision: old, UpdateRevision: bad, Role: "LEADER", Ready: true, Available: true},
		{PodName: "db-2", CurrentRevision: old, UpdateRevision: bad, Role: "follower", Ready: true, Available: true},
		{PodName: "db-1", CurrentRevision: old, Role: "follower", Ready: true, Available: true},
	}, status.InstanceStatus)
	require.Equal(t, []int32{4, 3, 3, 1}, []int32{status.Replicas, status.ReadyReplicas, status.AvailableReplicas, status.UpdatedReplicas})
	require.Equal(t, s.set().Generation, status.ObservedGeneration)
	require.Equal(t, "workloads.kubeblocks.io/instance=db,workloads.kubeblocks.io/managed-by=InstanceSet", status.Selector)
}

func TestStatusOfALargeSetListsTheWorstFirst(t *testing.T) {
	set := newSet(replicas(1200), parallel)
	seen := settledChildren(t, set, instanceset.Options{})
	for i := 1195; i < 1200; i++ {
		seen.Pods[i].Status.Conditions = nil
	}
	result, err := instanceset.Plan(set, seen, instanceset.Options{})
	require.NoError(t, err)
	require.Len(t, result.Status.InstanceStatus, 1000)
	require.Equal(t, "db-1195", result.Status.InstanceStatus[0].PodName)
	require.EqualValues(t, 1195, result.Status.ReadyReplicas)
	require.Equal(t, "db-1195 is not ready; db-1196 is not ready; db-1197 is not ready; and 2 more", meta.FindStatusCondition(result.Status.Conditions, "Ready").Message)
}

func TestKeysMoveEveryLabel(t *testing.T) {
	s := begin(t, newSet(flat, storage("1Gi"), templates(named("ro", 1))))
	s.opts.ServiceName = "peers"
	s.opts.Keys = instanceset.Keys{ManagedBy: "x.io/by", Set: "x.io/set", Instance: "x.io/pod", Template: "x.io/template", Claim: "x.io/claim", Role: "x.io/role"}
	s.settle()
	require.Equal(t, "peers", s.pod("db-2").Spec.Subdomain)
	require.Equal(t, map[string]string{
		"app": "db", "x.io/by": "InstanceSet", "x.io/set": "db", "x.io/pod": "db-2", "x.io/template": "ro", "x.io/claim": "data",
	}, s.claim("data-db-2").Labels)

	seen, kind := s.observed(), schema.GroupKind{Group: instanceset.GroupVersion.Group, Kind: "InstanceSet"}
	for _, child := range []metav1.Object{&seen.Pods[0], &seen.Claims[0], &seen.Revisions[0]} {
		require.NotContains(t, fmt.Sprint(child.GetLabels()), "kubeblocks")
		require.True(t, instanceset.ChildSelector(s.opts).Matches(labels.Set(child.GetLabels())))
		require.False(t, instanceset.ChildSelector(instanceset.Options{}).Matches(labels.Set(child.GetLabels())))
		owner, ok := instanceset.OwnerOf(child, kind)
		require.True(t, ok)
		require.Equal(t, key("db"), owner)
		_, ok = instanceset.OwnerOf(child, schema.GroupKind{Kind: "InstanceSet"})
		require.False(t, ok)
	}
}

func TestHeadlessServiceHasEachNamedPortOnce(t *testing.T) {
	service, err := instanceset.HeadlessService(newSet(func(s *spec) {
		s.Template.Spec.InitContainers = []corev1.Container{{Name: "init", Ports: []corev1.ContainerPort{{Name: "setup", ContainerPort: 1}}}}
		s.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{
			{ContainerPort: 2}, {Name: "sql", ContainerPort: 3}, {Name: "sql", ContainerPort: 4}, {Name: "alias", ContainerPort: 3}, {Name: "gossip", ContainerPort: 3, Protocol: "UDP"},
		}
	}), instanceset.Options{})
	require.NoError(t, err)
	require.Equal(t, []corev1.ServicePort{
		{Name: "sql", Protocol: "TCP", Port: 3, TargetPort: intstr.FromInt32(3)}, {Name: "gossip", Protocol: "UDP", Port: 3, TargetPort: intstr.FromInt32(3)},
	}, service.Spec.Ports)
}

func TestAddToScheme(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, instanceset.AddToScheme(scheme))
	set := newSet()
	set.TypeMeta = metav1.TypeMeta{}
	service, err := instanceset.HeadlessService(set, instanceset.Options{Scheme: scheme})
	require.NoError(t, err)
	require.Equal(t, "workloads.kubeblocks.io/v1", service.OwnerReferences[0].APIVersion)
	require.True(t, scheme.Recognizes(instanceset.GroupVersion.WithKind("InstanceSetList")))
}
