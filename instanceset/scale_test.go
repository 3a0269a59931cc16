package instanceset_test

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestOrderedCreationWaitsForEachPod(t *testing.T) {
	s := begin(t, newSet(storage("1Gi")))
	require.Equal(t, []string{"create db-0"}, podSteps(s.pass()))
	require.Empty(t, s.pass().Steps)
	s.requireCondition("Ready", "False", "NotReady: db-0 is not ready; db-1 has no pod yet")
	s.requireCondition("Reconciling", "True", "db-0 is not ready")
	s.advance(0)
	require.Equal(t, []string{"create db-1"}, podSteps(s.pass()))
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
	s.requireCondition("Reconciling", "absent", "")
}

func TestChildrenCarryTheirIdentity(t *testing.T) {
	s := running(t, storage("1Gi"), templates(named("ro", 1)), func(s *spec) {
		s.Template.Labels[setKey] = "not-db"
		s.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		wal := claimTemplate("wal", "1Gi")
		wal.Labels, wal.Annotations = map[string]string{"app": "wal"}, map[string]string{"apps.kubeblocks.io/pvc-name-prefix": "log"}
		s.VolumeClaimTemplates = append(s.VolumeClaimTemplates, wal)
	})
	require.Equal(t, []string{"data-db-0", "data-db-1", "data-db-ro-0", "log-0", "log-1", "log-ro-0"}, s.claimNames())

	pod := s.pod("db-ro-0")
	require.Equal(t, map[string]string{
		"app": "db", "app.kubernetes.io/managed-by": "kubeblocks", "workloads.kubeblocks.io/managed-by": "InstanceSet",
		setKey: "db", "apps.kubeblocks.io/pod-name": "db-ro-0", instanceset.TemplateNameLabelKey: "ro",
		"apps.kubeblocks.io/instance-template": "ro", "controller-revision-hash": s.last.Status.InstanceStatus[2].CurrentRevision,
		"statefulset.kubernetes.io/pod-name": "db-ro-0", "apps.kubernetes.io/pod-index": "0",
	}, pod.Labels)
	require.Equal(t, "db-ro-0.db-headless", pod.Spec.Hostname+"."+pod.Spec.Subdomain)
	require.True(t, metav1.IsControlledBy(pod, s.set()))
	require.Len(t, pod.Spec.Volumes, 2)
	require.Equal(t, "data-db-ro-0", pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName)
	require.Equal(t, "log-ro-0", pod.Spec.Volumes[1].PersistentVolumeClaim.ClaimName)

	require.Equal(t, map[string]string{
		"app": "wal", "app.kubernetes.io/managed-by": "kubeblocks", "workloads.kubeblocks.io/managed-by": "InstanceSet",
		setKey: "db", "apps.kubeblocks.io/pod-name": "db-ro-0", "apps.kubeblocks.io/vct-name": "wal",
		instanceset.TemplateNameLabelKey: "ro", "apps.kubeblocks.io/instance-template": "ro",
	}, s.claim("log-ro-0").Labels)
	require.NotContains(t, s.claim("log-0").Labels, "apps.kubeblocks.io/instance-template")
}

func concurrency(n string) tweak {
	return func(s *spec) { s.ParallelPodManagementConcurrency = ptr.To(intstr.Parse(n)) }
}

func TestParallelConcurrency(t *testing.T) {
	for limit, want := range map[string]int{"0": 1, "2": 2, "9": 5, "30%": 2, "99%": 4, "100%": 5, "400%": 5} {
		t.Run(limit, func(t *testing.T) {
			s := begin(t, newSet(replicas(5), parallel, concurrency(limit)))
			require.Len(t, podSteps(s.pass()), want)
			require.Empty(t, s.pass().Steps, "pods that are starting use up the budget")
			s.settle()
			require.Len(t, s.pods(), 5)
		})
	}
}

func TestScaling(t *testing.T) {
	for name, c := range map[string]struct {
		from, to        []tweak
		batches, images string
	}{
		"in order, from the end":   {nil, []tweak{replicas(1)}, "db-2 | db-1", "db-0=db:1"},
		"in parallel, to zero":     {[]tweak{parallel}, []tweak{replicas(0)}, "db-2 db-1 db-0", ""},
		"within the concurrency":   {[]tweak{parallel, replicas(5), concurrency("2")}, []tweak{replicas(2)}, "db-4 db-3 | db-2", "db-0=db:1 db-1=db:1"},
		"by number, not by bytes":  {[]tweak{parallel, replicas(11)}, []tweak{replicas(9), offline("db-0")}, "db-10 db-0", ""},
		"a chosen instance":        {nil, []tweak{offline("db-1"), replicas(2)}, "db-1", "db-0=db:1 db-2=db:1"},
		"offline, and replaced":    {nil, []tweak{offline("db-1")}, "db-1", "db-0=db:1 db-2=db:1 db-3=db:1"},
		"offline above the top":    {nil, []tweak{offline("db-7")}, "", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"offline above, removed":   {[]tweak{offline("db-7")}, []tweak{offline()}, "", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"a template that has gone": {[]tweak{templates(named("ro", 2))}, []tweak{templates(), replicas(1)}, "db-ro-1 | db-ro-0", "db-0=db:1"},
		"stop":                     {nil, []tweak{stopped(true)}, "db-2 | db-1 | db-0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, c.from...)
			s.settle(c.to...)
			s.requireBatches(c.batches)
			if len(s.pods()) < 9 {
				s.requireImages(c.images)
			}
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestPodsThatEndAreReplaced(t *testing.T) {
	s := running(t, storage("1Gi"))
	before, claim := s.processes(), s.claim("data-db-1").UID
	require.NoError(t, s.Evict(t.Context(), key("db-1")))
	require.Contains(t, s.pass().String(), "delete Pod shop/db-1: the pod has ended: Evicted")
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
	require.NotEqual(t, before["db-1"], s.processes()["db-1"])
	require.Equal(t, claim, s.claim("data-db-1").UID)
}

func TestPausedWritesNothingAndStillReports(t *testing.T) {
	s := running(t)
	s.edit(func(s *spec) { s.Paused = true })
	s.drain("db-2")
	s.settle(image("db:2"))
	s.requireImages("db-0=db:1 db-1=db:1")
	require.EqualValues(t, 2, s.last.Status.Replicas)
	s.requireCondition("Reconciling", "True", "Paused")
	s.requireCondition(instanceset.ConditionInstancesUpdated, "False", "2 of 3 instances have yet to be updated")
	s.settle(func(s *spec) { s.Paused = false })
	s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
}

func TestAPausedSetBecomesReadyWithItsPods(t *testing.T) {
	s := running(t)
	s.stumble(called("db-2"))
	s.settle(func(s *spec) { s.Paused = true })
	s.requireCondition("Reconciling", "True", "Paused")
	s.stumble(called())
	s.settle()
	s.requireCondition("Ready", "True", "")
}

func TestAPassCreatesAtMost500Objects(t *testing.T) {
	result, err := instanceset.Plan(newSet(replicas(150_000), parallel, storage("1Gi")), instanceset.Observed{}, instanceset.Options{})
	require.NoError(t, err)
	require.Len(t, result.Steps, 499, "a revision, and 249 pods with their claims")
	require.Equal(t, time.Second, result.RequeueAfter)
	require.Len(t, result.Status.InstanceStatus, 1000)

	result, err = instanceset.Plan(newSet(replicas(600), parallel), instanceset.Observed{}, instanceset.Options{Customize: mountOwnSecret("tls")})
	require.NoError(t, err)
	require.Len(t, result.Steps, 500)
	require.Empty(t, podSteps(result), "no pod is made before its revision")
}

func foreignMeta(name string, labels map[string]string) metav1.ObjectMeta {
	all := map[string]string{"foreign": "yes"}
	maps.Copy(all, labels)
	return metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: all}
}

func TestANameThatIsTakenBlocksItsInstanceAlone(t *testing.T) {
	podSpec, claimSpec := newSet().Spec.Template.Spec, claimTemplate("", "1Gi").Spec
	ourLabels := map[string]string{setKey: "db", "workloads.kubeblocks.io/managed-by": "InstanceSet"}
	controlled := foreignMeta("data-db-1", ourLabels)
	controlled.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Other", Name: "x", UID: "other", Controller: ptr.To(true)}}
	for want, object := range map[string]reconcilekit.Object{
		"pod db-1 exists and was not made":      &corev1.Pod{ObjectMeta: foreignMeta("db-1", nil), Spec: podSpec},
		"pod db-1 exists and was not made for":  &corev1.Pod{ObjectMeta: foreignMeta("db-1", ourLabels), Spec: podSpec},
		"PVC data-db-1 exists and was not made": &corev1.PersistentVolumeClaim{ObjectMeta: foreignMeta("data-db-1", nil), Spec: claimSpec},
		"PVC data-db-1 belongs to the set old":  &corev1.PersistentVolumeClaim{ObjectMeta: foreignMeta("data-db-1", map[string]string{setKey: "old"}), Spec: claimSpec},
		"PVC data-db-1 is controlled by Other":  &corev1.PersistentVolumeClaim{ObjectMeta: controlled, Spec: claimSpec},
	} {
		t.Run(want, func(t *testing.T) {
			s := begin(t, newSet(parallel, concurrency("1"), storage("1Gi")), object)
			s.settle()
			s.requireCondition("Ready", "False", "NameTaken: db-1 is blocked: "+want)
			require.EqualValues(t, 2, s.last.Status.AvailableReplicas)
			require.Equal(t, time.Minute, s.last.RequeueAfter)

			require.NoError(t, s.Delete(t.Context(), object))
			s.settle()
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestOneOwnerHasSeveralSets(t *testing.T) {
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "orders", Namespace: namespace, UID: "uid-of-orders", Generation: 7}}
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	cluster := reconciletest.NewCluster(owner)
	opts := instanceset.Options{Owner: owner, Scheme: scheme, Clock: cluster.Clock()}
	// Both want the name db-a-0.
	first, second := newSet(replicas(2), templates(named("a", 1))), newSet(replicas(2), parallel)
	first.ObjectMeta, second.ObjectMeta = metav1.ObjectMeta{Name: "db"}, metav1.ObjectMeta{Name: "db-a"}
	settle := func(set *instanceset.InstanceSet) {
		require.NoError(t, cluster.Settle(t.Context(), func(ctx context.Context) (time.Duration, error) {
			result, err := instanceset.Sync(ctx, cluster, set, opts)
			set.Status = result.Status
			return result.RequeueAfter, err
		}))
	}
	settle(first)
	settle(second)
	require.Contains(t, meta.FindStatusCondition(second.Status.Conditions, "Ready").Message, "pod db-a-0 belongs to the set db")
	require.EqualValues(t, 7, second.Status.ObservedGeneration)

	second.Spec.Replicas = ptr.To[int32](0)
	settle(second)
	require.Equal(t, "db-0=db:1 db-a-0=db:1", (&world{Cluster: cluster}).images())
}
