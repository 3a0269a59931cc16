//go:build e2e

package e2e

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func newDatabase(namespace string, replicas int32) *v1alpha1.Database {
	return &v1alpha1.Database{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "db"},
		Spec: v1alpha1.DatabaseSpec{InstanceSetSpec: instanceset.InstanceSetSpec{
			Replicas: &replicas,
			Template: shellTemplate("db", "db:1"),
			Roles: []instanceset.ReplicaRole{
				{Name: "leader", UpdatePriority: 2, ParticipatesInQuorum: true},
				{Name: "follower", UpdatePriority: 1, ParticipatesInQuorum: true},
			},
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
				ObjectMeta: metav1.ObjectMeta{Name: "data"},
				Spec: corev1.PersistentVolumeClaimSpec{
					StorageClassName: new(expandableClass), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
				},
			}},
		}},
	}
}

// claimUIDs returns the claims of a namespace that are not being deleted.
func claimUIDs(t require.TestingT, namespace string) map[string]types.UID {
	var claims corev1.PersistentVolumeClaimList
	require.NoError(t, admin.List(context.Background(), &claims, client.InNamespace(namespace)))
	uids := map[string]types.UID{}
	for _, claim := range claims.Items {
		if claim.DeletionTimestamp == nil {
			uids[claim.Name] = claim.UID
		}
	}
	return uids
}

func TestDatabaseLifecycle(t *testing.T) {
	t.Parallel()
	for _, policy := range []instanceset.PodUpdatePolicyType{instanceset.PreferInPlacePodUpdatePolicyType, instanceset.ReCreatePodUpdatePolicyType} {
		t.Run(string(policy), func(t *testing.T) {
			t.Parallel()
			testDatabaseLifecycle(t, policy)
		})
	}
}

func testDatabaseLifecycle(t *testing.T, policy instanceset.PodUpdatePolicyType) {
	ns := newNamespace(t)
	startOperator(t, ns)
	db := newDatabase(ns, 3)
	db.Spec.PodUpgradePolicy = policy
	// Going by ordinals alone, the leader would be upgraded first.
	members := followMembers(t, ns, "db-2")
	setImage := func(image string) { edit(t, db, func() { db.Spec.Template.Spec.Containers[0].Image = image }) }
	expect := func(story ...string) { // in place, no pod is created
		t.Helper()
		members.expect(t, slices.DeleteFunc(story, func(event string) bool {
			return policy != instanceset.ReCreatePodUpdatePolicyType && strings.HasSuffix(event, "created")
		})...)
	}

	t.Log("the members come up in order")
	require.NoError(t, admin.Create(t.Context(), db))
	members.expect(t, "db-0 created", "db-0 serves db:1", "db-1 created", "db-1 serves db:1", "db-2 created", "db-2 serves db:1")
	awaitRoles(t, db)
	claims := claimUIDs(t, ns)
	require.Len(t, claims, 3)
	service := &corev1.Service{}
	require.NoError(t, admin.Get(t.Context(), types.NamespacedName{Namespace: ns, Name: listPods(t, ns)[0].Spec.Subdomain}, service))
	assert.Equal(t, corev1.ClusterIPNone, service.Spec.ClusterIP)

	t.Log("an upgrade takes one member at a time, the leader last")
	setImage("db:2")
	expect("db-1 down", "db-1 created", "db-1 serves db:2", "db-0 down", "db-0 created", "db-0 serves db:2", "db-2 down", "db-2 created", "db-2 serves db:2")
	awaitRoles(t, db)

	t.Log("a bad image costs one follower, and its revert needs no help")
	setImage("db:bad")
	expect("db-1 down", "db-1 created")
	awaitCondition(t, db, conditions.Ready, metav1.ConditionFalse, "db-1")
	setImage("db:2")
	expect("db-1 created", "db-1 serves db:2")
	awaitRoles(t, db)

	t.Log("a member goes offline, and comes back to its claim")
	edit(t, db, func() { db.Spec.Replicas, db.Spec.OfflineInstances = new(int32(2)), []string{"db-1"} })
	members.expect(t, "db-1 down")
	awaitReady(t, db)
	assert.NotContains(t, podUIDs(t, ns), "db-1")
	edit(t, db, func() { db.Spec.Replicas, db.Spec.OfflineInstances = new(int32(3)), nil })
	members.expect(t, "db-1 created", "db-1 serves db:2")
	awaitRoles(t, db)
	assert.Equal(t, "data-db-1", listPods(t, ns)[1].Spec.Volumes[0].PersistentVolumeClaim.ClaimName)
	assert.Equal(t, claims, claimUIDs(t, ns))

	assertSettled(t, ns, db.Name)
	members.expect(t)
}

func TestDatabaseClaims(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	startOperator(t, ns)
	db := newDatabase(ns, 2)
	require.NoError(t, admin.Create(t.Context(), db))
	awaitReady(t, db)
	claims, pods := claimUIDs(t, ns), podUIDs(t, ns)

	t.Log("claims grow, and no pod restarts")
	edit(t, db, func() { db.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests["storage"] = resource.MustParse("2Gi") })
	eventually(t, func(c *assert.CollectT) {
		for name := range claims {
			claim := &corev1.PersistentVolumeClaim{}
			require.NoError(c, admin.Get(t.Context(), types.NamespacedName{Namespace: ns, Name: name}, claim))
			assert.Equal(c, "2Gi", claim.Status.Capacity.Storage().String())
		}
	})
	awaitReady(t, db)
	assert.Equal(t, pods, podUIDs(t, ns))

	t.Log("they survive a foreground deletion, and serve the successor")
	require.NoError(t, admin.Delete(t.Context(), db, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	eventually(t, func(c *assert.CollectT) {
		assert.True(c, apierrors.IsNotFound(admin.Get(t.Context(), client.ObjectKeyFromObject(db), db)))
		assert.Empty(c, listPods(c, ns))
	})
	db = newDatabase(ns, 2)
	db.Spec.PersistentVolumeClaimRetentionPolicy = &instanceset.PersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete", WhenDeleted: "Delete"}
	require.NoError(t, admin.Create(t.Context(), db))
	awaitReady(t, db)
	assert.Equal(t, claims, claimUIDs(t, ns))

	t.Log("a policy of Delete deletes them, on scaling through the subresource and with the owner")
	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 1}}
	require.NoError(t, admin.SubResource("scale").Update(t.Context(), db, client.WithSubResourceBody(scale)))
	delete(claims, "data-db-1")
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, claims, claimUIDs(c, ns)) })
	require.NoError(t, admin.Delete(t.Context(), db))
	eventually(t, func(c *assert.CollectT) { assert.Empty(c, claimUIDs(c, ns)) })
}

func TestDatabaseTemplatesFromZstd(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	startOperator(t, ns)
	db := newDatabase(ns, 2)
	db.Spec.TemplatesFrom, db.Spec.VolumeClaimTemplates = "more", nil
	require.NoError(t, admin.Create(t.Context(), db))
	awaitCondition(t, db, conditions.Reconciling, metav1.ConditionTrue, `Not found: "more"`)
	assert.Empty(t, listPods(t, ns))

	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	readOnly := func(image string) map[string][]byte {
		return map[string][]byte{"instances": encoder.EncodeAll([]byte(`[{"name":"ro","images":{"main":"`+image+`"}}]`), nil)}
	}
	runs := func(image string) {
		eventually(t, func(c *assert.CollectT) {
			images := map[string]string{}
			for _, pod := range listPods(c, ns) {
				images[pod.Name] = pod.Spec.Containers[0].Image
				assert.True(c, podIsReady(&pod))
			}
			assert.Equal(c, map[string]string{"db-0": "db:1", "db-ro-0": image}, images)
		})
	}
	templates := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "more"}, BinaryData: readOnly("db:2")}
	require.NoError(t, admin.Create(t.Context(), templates))
	runs("db:2")
	awaitReady(t, db)

	pods := podUIDs(t, ns)
	edit(t, templates, func() { templates.BinaryData["instances"] = []byte("not zstd") })
	awaitCondition(t, db, conditions.Reconciling, metav1.ConditionTrue, "binaryData[instances]")
	assert.Equal(t, pods, podUIDs(t, ns))
	edit(t, templates, func() { templates.BinaryData = readOnly("db:3") })
	runs("db:3")
}

func TestDatabaseSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	startOperator(t, ns)
	foreign := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "db-headless"}, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}}
	db := newDatabase(ns, 1)
	require.NoError(t, errors.Join(admin.Create(t.Context(), foreign), admin.Create(t.Context(), db)))
	awaitCondition(t, db, instanceset.ConditionInstancesReady, metav1.ConditionTrue, "")
	awaitCondition(t, db, conditions.Ready, metav1.ConditionFalse, "db-headless")
	require.NoError(t, admin.Delete(t.Context(), foreign, client.Preconditions{ResourceVersion: &foreign.ResourceVersion}), "it was left alone")
	awaitReady(t, db)
	pods := podUIDs(t, ns)

	edit(t, db, func() { db.Spec.Ordinals.Ranges = []instanceset.Range{{Start: 5, End: 2}} })
	awaitCondition(t, db, conditions.Stalled, metav1.ConditionTrue, "spec.ordinals.ranges[0]")
	edit(t, db, func() { db.Spec.Ordinals.Ranges = nil })
	awaitReady(t, db)
	assert.Equal(t, pods, podUIDs(t, ns))
}
