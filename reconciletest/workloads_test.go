package reconciletest_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func running(t *testing.T, objects ...reconcilekit.Object) *reconciletest.Cluster {
	t.Helper()
	c := reconciletest.NewCluster(objects...)
	c.NeverReady(runsBadImage)
	require.NoError(t, c.Advance(t.Context(), 0))
	return c
}

func reason(d *appsv1.Deployment, kind appsv1.DeploymentConditionType) string {
	for _, condition := range d.Status.Conditions {
		if condition.Type == kind {
			return condition.Reason
		}
	}
	return ""
}

func TestDeploymentRollsWithinItsLimits(t *testing.T) {
	rolling := func(surge, unavailable intstr.IntOrString) appsv1.DeploymentStrategy {
		return appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &surge, MaxUnavailable: &unavailable}}
	}
	for name, tt := range map[string]struct {
		strategy             appsv1.DeploymentStrategy
		mostPods, leastReady int
	}{
		"default":           {appsv1.DeploymentStrategy{}, 5, 3},
		"surge only":        {rolling(intstr.FromInt32(2), intstr.FromInt32(0)), 6, 4},
		"no surge":          {rolling(intstr.FromInt32(0), intstr.FromInt32(2)), 4, 2},
		"both round to nil": {rolling(intstr.FromInt32(0), intstr.FromString("1%")), 4, 3},
		"recreate":          {appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}, 4, 0},
	} {
		t.Run(name, func(t *testing.T) {
			d := deployment("web", 4)
			d.Spec.Strategy = tt.strategy
			c := running(t, d)
			reread(t, c, d).Spec.Template = template("db:2")
			require.NoError(t, c.Update(t.Context(), d))

			most, least := 0, 4
			for moved := true; moved; {
				var err error
				moved, err = c.Step(t.Context())
				require.NoError(t, err)
				active, ready := 0, 0
				for _, pod := range pods(t, c) {
					if pod.DeletionTimestamp == nil {
						if active++; isReady(&pod) {
							ready++
						}
					}
				}
				most, least = max(most, active), min(least, ready)
			}
			assert.Equal(t, [2]int{tt.mostPods, tt.leastReady}, [2]int{most, least})
			assert.Equal(t, []string{"db:2", "db:2", "db:2", "db:2"}, images(t, c))
			assert.Equal(t, "NewReplicaSetAvailable", reason(reread(t, c, d), appsv1.DeploymentProgressing))
		})
	}
}

func TestDeploymentProgressDeadline(t *testing.T) {
	d := deployment("web", 2)
	c := running(t, d)
	apply(t, c, d, func() { d.Spec.Template = template("bad") })

	require.NoError(t, c.Advance(t.Context(), 599*time.Second))
	assert.Equal(t, "ReplicaSetUpdated", reason(reread(t, c, d), appsv1.DeploymentProgressing))
	require.NoError(t, c.Advance(t.Context(), time.Second))
	assert.Equal(t, "ProgressDeadlineExceeded", reason(reread(t, c, d), appsv1.DeploymentProgressing))
	assert.Equal(t, "MinimumReplicasAvailable", reason(d, appsv1.DeploymentAvailable))

	apply(t, c, d, func() { d.Spec.Paused = true })
	assert.Equal(t, "ProgressDeadlineExceeded", reason(d, appsv1.DeploymentProgressing), "a pause does not hide it")

	apply(t, c, d, func() { d.Spec.Template, d.Spec.Paused = template("db:1"), false })
	assert.Equal(t, "NewReplicaSetAvailable", reason(d, appsv1.DeploymentProgressing))
	assert.Equal(t, "3", d.Annotations["deployment.kubernetes.io/revision"])

	c.NeverReady(func(*corev1.Pod) bool { return true })
	require.NoError(t, c.Advance(t.Context(), time.Hour))
	assert.Equal(t, "NewReplicaSetAvailable", reason(reread(t, c, d), appsv1.DeploymentProgressing), "only a rollout has a deadline")
	assert.Equal(t, "MinimumReplicasUnavailable", reason(d, appsv1.DeploymentAvailable))
}

func TestPausedDeploymentScalesButDoesNotRoll(t *testing.T) {
	d := deployment("web", 0)
	c := running(t, d)
	apply(t, c, d, func() { d.Spec.Paused, d.Spec.Replicas, d.Spec.Template = true, ptr.To[int32](2), template("db:2") })
	assert.Equal(t, []string{"db:1", "db:1"}, images(t, c))
	assert.Equal(t, "DeploymentPaused", reason(d, appsv1.DeploymentProgressing))
}

func TestDeploymentReportsRefusedPods(t *testing.T) {
	d, quota := deployment("web", 1), errors.New("exceeded quota")
	c := reconciletest.NewCluster(d)
	c.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if _, isPod := obj.(*corev1.Pod); isPod {
			return quota
		}
		return nil
	})
	require.NoError(t, c.Advance(t.Context(), 0))
	assert.Equal(t, "FailedCreate", reason(reread(t, c, d), appsv1.DeploymentReplicaFailure))

	quota = nil
	require.NoError(t, c.Advance(t.Context(), 0))
	assert.Empty(t, reason(reread(t, c, d), appsv1.DeploymentReplicaFailure))
	assert.EqualValues(t, 1, d.Status.AvailableReplicas)
}

func TestMinReadySeconds(t *testing.T) {
	d, set := deployment("web", 2), statefulSet("db", 2)
	d.Spec.MinReadySeconds, set.Spec.MinReadySeconds = 30, 30
	c := running(t, d, set)
	for _, tt := range []struct {
		wait                    time.Duration
		deployment, statefulSet int32
	}{{29 * time.Second, 0, 0}, {time.Second, 2, 1}, {29 * time.Second, 2, 1}, {time.Second, 2, 2}} {
		require.NoError(t, c.Advance(t.Context(), tt.wait))
		assert.Equal(t, tt.deployment, reread(t, c, d).Status.AvailableReplicas, "at %v", c.Clock().Now())
		assert.Equal(t, tt.statefulSet, reread(t, c, set).Status.AvailableReplicas, "at %v", c.Clock().Now())
	}
}

func TestWorkloadsReplaceEvictedPods(t *testing.T) {
	d, set := deployment("web", 1), statefulSet("db", 1)
	c := running(t, d, set)
	for _, pod := range pods(t, c) {
		require.NoError(t, c.Evict(t.Context(), key(pod.Name)))
	}
	require.NoError(t, c.Advance(t.Context(), 0))
	assert.EqualValues(t, 1, reread(t, c, d).Status.ReadyReplicas)
	assert.EqualValues(t, 1, reread(t, c, set).Status.ReadyReplicas)
	assert.Len(t, pods(t, c), 3, "a ReplicaSet leaves its failed pod behind")
}

func TestStatefulSetOrder(t *testing.T) {
	set := statefulSet("db", 3)
	set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 5}
	c := reconciletest.NewCluster(set)
	var done []string
	c.Watch(func(w reconciletest.Write) {
		if w.By == "StatefulSet controller" && w.Kind == "Pod" {
			done = append(done, string(w.Verb)+" "+w.Key.Name)
		}
	})
	require.NoError(t, c.Advance(t.Context(), 0))
	apply(t, c, set, func() { set.Spec.Template = template("db:2") })
	apply(t, c, set, func() { set.Spec.Replicas = ptr.To[int32](1) })
	assert.Equal(t, []string{
		"create db-5", "create db-6", "create db-7",
		"delete db-7", "create db-7", "delete db-6", "create db-6", "delete db-5", "create db-5",
		"delete db-7", "delete db-6",
	}, done)
	assert.Equal(t, set.Status.UpdateRevision, set.Status.CurrentRevision)
}

func TestStatefulSetStrategies(t *testing.T) {
	for name, tt := range map[string]struct {
		strategy              appsv1.StatefulSetUpdateStrategy
		updated, afterDeleted []string
	}{
		"a partition holds pods on their revision": {
			appsv1.StatefulSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: ptr.To[int32](1)}},
			[]string{"db:1", "db:2"}, []string{"db:1", "db:2"},
		},
		"on delete": {
			appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
			[]string{"db:1", "db:1"}, []string{"db:2", "db:1"},
		},
		"a type alone": {
			appsv1.StatefulSetUpdateStrategy{Type: appsv1.RollingUpdateStatefulSetStrategyType},
			[]string{"db:2", "db:2"}, []string{"db:2", "db:2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			set := statefulSet("db", 2)
			set.Spec.UpdateStrategy = tt.strategy
			c := running(t, set)
			apply(t, c, set, func() { set.Spec.Template = template("db:2") })
			assert.Equal(t, tt.updated, images(t, c))
			require.NoError(t, c.Delete(t.Context(), pod("db-0", "")))
			require.NoError(t, c.Advance(t.Context(), 0))
			assert.Equal(t, tt.afterDeleted, images(t, c))
		})
	}
}

func TestStatefulSetClaimRetention(t *testing.T) {
	const remove = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	for name, tt := range map[string]struct {
		policy          appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy
		scaled, deleted int
	}{
		"retain":       {appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{}, 2, 2},
		"when scaled":  {appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: remove}, 1, 1},
		"when deleted": {appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: remove}, 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			set := statefulSet("db", 2)
			set.Spec.PersistentVolumeClaimRetentionPolicy = &tt.policy
			set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
			c := running(t, set)
			var claims corev1.PersistentVolumeClaimList

			apply(t, c, set, func() { set.Spec.Replicas = ptr.To[int32](1) })
			require.NoError(t, c.List(t.Context(), namespace, nil, &claims))
			assert.Len(t, claims.Items, tt.scaled)

			require.NoError(t, c.Delete(t.Context(), set))
			require.NoError(t, c.Advance(t.Context(), 0))
			require.NoError(t, c.List(t.Context(), namespace, nil, &claims))
			assert.Len(t, claims.Items, tt.deleted)
			assert.Empty(t, pods(t, c))
		})
	}
}

func TestRecreatedStatefulSetAdoptsOrphans(t *testing.T) {
	c := running(t, statefulSet("db", 2))
	before := pods(t, c)
	require.NoError(t, c.DeleteWith(t.Context(), statefulSet("db", 2), metav1.DeletePropagationOrphan))
	require.NoError(t, c.Advance(t.Context(), 0))
	set := statefulSet("db", 2)
	require.NoError(t, c.Create(t.Context(), set))
	require.NoError(t, c.Advance(t.Context(), 0))

	after := pods(t, c)
	require.Len(t, after, 2)
	for i := range after {
		assert.Equal(t, before[i].UID, after[i].UID)
		assert.True(t, metav1.IsControlledBy(&after[i], set))
	}
}
