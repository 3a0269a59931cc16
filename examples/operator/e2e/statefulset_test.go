//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// statefulSetManifest leaves to the server and its admission plugins all that it can.
const statefulSetManifest = `
metadata: {name: db}
spec:
  replicas: 2
  serviceName: peers
  ordinals: {start: 1}
  selector: {matchLabels: {app: db}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  volumeClaimTemplates:
  - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - {metadata: {name: wal}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  template:
    metadata:
      labels: {app: db, app.kubernetes.io/managed-by: Helm}
      annotations: {container.apparmor.security.beta.kubernetes.io/main: runtime/default}
    spec:
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, matchLabelKeys: [app], labelSelector: {}}
      affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
        {weight: 1, podAffinityTerm: {topologyKey: zone, matchLabelKeys: [app], labelSelector: {}}}]}}
      tolerations: [{key: dedicated, value: db}]
      initContainers: [{name: setup, image: setup}]
      containers:
      - name: main
        image: db:1
        ports: [{name: sql, containerPort: 5432}]
        env:
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        resources: {limits: {cpu: "0.5001"}}
        readinessProbe: {httpGet: {port: sql}}
        livenessProbe: {grpc: {port: 5432}}
        lifecycle: {preStop: {httpGet: {port: sql}}}
        volumeMounts: [{name: data, mountPath: /data}, {name: wal, mountPath: /wal}]
      volumes:
      - {name: scratch}
      - {name: config, configMap: {name: db}}
      - {name: tls, secret: {secretName: db}}
      - {name: facts, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
      - {name: all, projected: {sources: [{downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}]}}
`

func statefulSetIn(t *testing.T, namespace string) *appsv1.StatefulSet {
	sts := &appsv1.StatefulSet{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(statefulSetManifest), sts))
	sts.Namespace = namespace
	return sts
}

// podsAndPVCs changes with any restart, and with any PVC that is made or deleted.
func podsAndPVCs(t require.TestingT, namespace string) map[string]string {
	var pvcs corev1.PersistentVolumeClaimList
	require.NoError(t, admin.List(context.Background(), &pvcs, client.InNamespace(namespace)))
	ids := map[string]string{}
	for _, pvc := range pvcs.Items {
		ids[pvc.Name] = fmt.Sprint(pvc.UID, pvc.DeletionTimestamp)
	}
	for _, pod := range listPods(t, namespace) {
		ids[pod.Name] = fmt.Sprint(pod.UID, pod.DeletionTimestamp, pod.Spec.Containers[0].Image)
	}
	return ids
}

// awaitAllUpdated waits until its controller has nothing left to do.
func awaitAllUpdated(t *testing.T, sts *appsv1.StatefulSet) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		require.NoError(c, admin.Get(t.Context(), client.ObjectKeyFromObject(sts), sts))
		s, n := sts.Status, *sts.Spec.Replicas
		assert.Equal(c, []any{sts.Generation, n, n, n}, []any{s.ObservedGeneration, s.Replicas, s.ReadyReplicas, s.UpdatedReplicas})
	})
}

func deleteAndWait(t *testing.T, obj client.Object, policy metav1.DeletionPropagation) {
	t.Helper()
	require.NoError(t, admin.Delete(t.Context(), obj, client.PropagationPolicy(policy)))
	eventually(t, func(c *assert.CollectT) {
		err := admin.Get(t.Context(), client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object))
		assert.True(c, err != nil && client.IgnoreNotFound(err) == nil, "%v", err)
	})
}

func TestStatefulSetThereAndBack(t *testing.T) {
	t.Parallel()
	for name, back := range map[string]struct{ toManifest, ownerGone bool }{
		"to a converted one": {}, "to a converted one, with the owner gone": {ownerGone: true}, "to the first manifest": {toManifest: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, ns := t.Context(), newNamespace(t)
			require.NoError(t, admin.Create(ctx, &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "defaults"}, Spec: corev1.LimitRangeSpec{
				Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{"memory": resource.MustParse("64Mi")}}}}}))
			sts := statefulSetIn(t, ns)
			require.NoError(t, admin.Create(ctx, sts))
			awaitAllUpdated(t, sts)
			before := podsAndPVCs(t, ns)
			require.Len(t, before, 6)

			spec, opts, err := instanceset.FromStatefulSet(statefulSetIn(t, ns))
			require.NoError(t, err)
			owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "owner"}}
			require.NoError(t, admin.Create(ctx, owner))
			opts.Owner, opts.Scheme = owner, newScheme()
			set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: spec}
			sync := func(ctx context.Context, c reconcilekit.Client) ([]metav1.Condition, error) {
				result, err := instanceset.Sync(ctx, c, set, opts)
				set.Status = result.Status
				return result.Status.Conditions, err
			}
			// The set is synced all the while that the collector is orphaning.
			require.NoError(t, admin.Delete(ctx, sts, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
			converge(t, sync)
			require.Equal(t, before, podsAndPVCs(t, ns))
			for _, pod := range listPods(t, ns) {
				require.True(t, metav1.IsControlledBy(&pod, owner))
				require.Equal(t, "Helm", pod.Labels["app.kubernetes.io/managed-by"])
			}

			// One pod is then of our making.
			deleteAndWait(t, &listPods(t, ns)[0], metav1.DeletePropagationBackground)
			converge(t, sync)
			before = podsAndPVCs(t, ns)

			// Without this, the StatefulSet selects by the set's labels, and so finds its revisions too.
			set.Spec.Adopt = nil
			to, err := instanceset.ToStatefulSet(set, opts)
			require.NoError(t, err)
			if back.toManifest {
				to = statefulSetIn(t, ns)
			}
			if back.ownerGone {
				deleteAndWait(t, owner, metav1.DeletePropagationOrphan)
			}
			eventually(t, func(c *assert.CollectT) {
				result, err := instanceset.HandBack(ctx, bridge.NewClient(admin), set, to, opts)
				assert.NoError(t, err)
				assert.True(c, result.Done, result.Plan)
			})
			if !back.ownerGone {
				deleteAndWait(t, owner, metav1.DeletePropagationForeground)
			}
			awaitAllUpdated(t, to)
			require.Equal(t, appsv1.RollingUpdateStatefulSetStrategyType, to.Spec.UpdateStrategy.Type)
			require.Equal(t, before, podsAndPVCs(t, ns))

			// The StatefulSet is fully in charge: it updates the pods, and its policy covers the PVCs.
			edit(t, to, func() { to.Spec.Template.Spec.Containers[0].Image = "db:2" })
			awaitAllUpdated(t, to)
			after := podsAndPVCs(t, ns)
			require.Contains(t, after["db-1"], "db:2")
			require.Equal(t, before["data-db-1"], after["data-db-1"])
			require.NoError(t, admin.Delete(ctx, to))
			eventually(t, func(c *assert.CollectT) { assert.Empty(c, podsAndPVCs(c, ns)) })
		})
	}
}

// Without the StatefulSet's revision, the comparison has to know every default of the server's.
func TestServerDefaultsAreNoDifference(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	sts := statefulSetIn(t, ns)
	sts.Spec.VolumeClaimTemplates, sts.Spec.Template.Spec.HostNetwork = nil, true
	var more []corev1.Volume
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
- {name: data, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
- {name: wal, iscsi: {targetPortal: portal, iqn: "iqn.2001-04.com.example:disk", lun: 0}}
- {name: host, hostPath: {path: /none}}
- {name: rbd, rbd: {monitors: [monitor], image: disk}}
- {name: azure, azureDisk: {diskName: disk, diskURI: "https://example.com/disk"}}
- {name: scaleio, scaleIO: {gateway: gateway, system: system, volumeName: disk, secretRef: {name: db}}}
`), &more))
	template := &sts.Spec.Template
	template.Spec.Volumes = append(template.Spec.Volumes, more...)
	require.NoError(t, admin.Create(t.Context(), &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "defaults"}, Spec: corev1.LimitRangeSpec{
		Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("64Mi")}}}}}))

	// A dry run goes through all of admission, and no kubelet ever sees the pod.
	pod := corev1.Pod{ObjectMeta: *template.ObjectMeta.DeepCopy(), Spec: *template.Spec.DeepCopy()}
	pod.Namespace, pod.Name, pod.Spec.Hostname, pod.Spec.Subdomain = ns, "db-1", "db-1", "peers"
	require.NoError(t, admin.Create(t.Context(), &pod, client.DryRunAll))
	require.Contains(t, pod.Annotations, "kubernetes.io/limit-ranger")

	spec, opts, err := instanceset.FromStatefulSet(sts)
	require.NoError(t, err)
	set := &instanceset.InstanceSet{ObjectMeta: sts.ObjectMeta, Spec: spec}
	set.SetGroupVersionKind(instanceset.GroupVersion.WithKind("InstanceSet"))
	result, err := instanceset.Plan(set, instanceset.Observed{Pods: []corev1.Pod{pod}}, opts)
	require.NoError(t, err)
	require.Contains(t, result.String(), "takes over a pod that is up to date")
}
