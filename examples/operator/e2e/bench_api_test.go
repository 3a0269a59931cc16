//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const benchPods = 200

// contender is a controller, and the object that asks it for benchPods pods.
type contender struct {
	senders []string
	owner   func(namespace string, pvcs []corev1.PersistentVolumeClaim) client.Object
}

var contenders = []contender{
	{[]string{operatorUser}, func(namespace string, pvcs []corev1.PersistentVolumeClaim) client.Object {
		db := newDatabase(namespace, benchPods)
		db.Spec.Template, db.Spec.Roles, db.Spec.VolumeClaimTemplates = podTemplate("db", "db:1"), nil, pvcs
		db.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
		return db
	}},
	{[]string{"statefulset-controller"}, func(namespace string, pvcs []corev1.PersistentVolumeClaim) client.Object {
		return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "db"}, Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(benchPods)), Selector: selectApp("db"), Template: podTemplate("db", "db:1"),
			PodManagementPolicy: appsv1.ParallelPodManagement, VolumeClaimTemplates: pvcs,
		}}
	}},
	{[]string{"deployment-controller", "replicaset-controller"}, func(namespace string, _ []corev1.PersistentVolumeClaim) client.Object {
		return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "db"}, Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(benchPods)), Selector: selectApp("db"), Template: podTemplate("db", "db:1"),
			Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1))}},
		}}
	}},
}

// cost is what a job took. Its extent is seconds or PVCs.
type cost struct {
	requests
	extent float64
}

// BenchmarkAPI gives each job to the example operator, a StatefulSet and a Deployment.
// It fails if a count misses its target, and only reports on times.
func BenchmarkAPI(b *testing.B) {
	if !benchmarking() {
		b.Skip(`run "make bench-api"`)
	}
	startOperatorDirectly(b)
	var create, recreate, refused []cost
	for _, c := range contenders {
		c.warmUp(b)
	}
	for _, c := range contenders {
		owner := c.owner(newNamespace(b), nil)
		create = append(create, c.untilReady(b, owner.GetNamespace(), "db:1", func() error { return admin.Create(b.Context(), owner) }))
		recreate = append(recreate, c.untilReady(b, owner.GetNamespace(), "db:2", func() error {
			return admin.Patch(b.Context(), owner, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"db:2"}]`)))
		}))
	}
	for _, c := range contenders {
		refused = append(refused, c.underQuota(b))
	}

	fmt.Println("\n| Job | Ours | StatefulSet | Deployment | Ours over the StatefulSet's | Target |\n|---|---|---|---|---|---|")
	breakdown := ""
	for _, row := range []struct {
		job, extent string
		costs       []cost
		target      float64
	}{
		{"Create 200 pods, Parallel", "%.1f s", create, 1},
		{"Recreate them one at a time", "%.1f s", recreate, 1.5},
		{"200 wanted under a quota of 5, for a minute", "%.0f PVCs", refused, 1.5},
	} {
		fmt.Print("| ", row.job)
		for _, c := range row.costs {
			fmt.Printf(" | %d requests, "+row.extent, c.total(), c.extent)
		}
		ours, theirs := row.costs[0], row.costs[1]
		byRequests, byExtent := float64(ours.total())/float64(theirs.total()), ours.extent/theirs.extent
		fmt.Printf(" | %.2f, %.2f | %.1f |\n", byRequests, byExtent, row.target)
		breakdown += fmt.Sprintf("%s\n  ours: %v\n  StatefulSet: %v\n", row.job, ours.requests, theirs.requests)
		if byRequests > row.target || row.extent == "%.0f PVCs" && byExtent > row.target {
			b.Errorf("%s: the target is missed", row.job)
		}
	}
	fmt.Printf("| A settled pool `Sync` among 10,000 owners, in memory | %d objects copied | | | | its own only |\n\n%s", copiedBySettledPools(b), breakdown)
}

// startOperatorDirectly leaves out the tests' proxy, which would slow only us.
func startOperatorDirectly(b *testing.B) {
	binary, err := installOperator()
	require.NoError(b, err)
	user, err := plane.AddUser(envtest.User{Name: operatorUser}, adminConfig)
	require.NoError(b, err)
	text, err := user.KubeConfig()
	require.NoError(b, err)
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	require.NoError(b, os.WriteFile(kubeconfig, text, 0o600))
	operator, err := startProcess(binary, "-controllers=database", "-kubeconfig="+kubeconfig)
	require.NoError(b, err)
	b.Cleanup(operator.kill)
}

// warmUp keeps the start of the controller and of the server's caches out of the figures.
func (c contender) warmUp(b *testing.B) {
	owner := c.owner(newNamespace(b), nil)
	c.untilReady(b, owner.GetNamespace(), "db:1", func() error { return admin.Create(b.Context(), owner) })
}

// untilReady times a job from its start until all pods are ready on an image.
func (c contender) untilReady(b *testing.B, namespace, image string, start func() error) cost {
	var before corev1.PodList
	require.NoError(b, admin.List(b.Context(), &before, client.InNamespace(namespace)))
	// The server ends a watch that falls behind in a burst.
	pods, err := watchtools.NewRetryWatcherWithContext(b.Context(), before.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			return admin.Watch(ctx, &corev1.PodList{}, &client.ListOptions{Namespace: namespace, Raw: &from})
		},
	})
	require.NoError(b, err)
	defer pods.Stop()
	count, err := startAudit(namespace, c.senders...)
	require.NoError(b, err)
	began, ready, deadline := time.Now(), sets.New[types.UID](), time.After(2*patience)
	require.NoError(b, start())
	for len(ready) < benchPods {
		select {
		case event := <-pods.ResultChan():
			pod, ok := event.Object.(*corev1.Pod)
			require.True(b, ok, "the watch ended: %v", event.Object)
			if ready.Delete(pod.UID); event.Type != watch.Deleted && podIsReady(pod) && pod.Spec.Containers[0].Image == image {
				ready.Insert(pod.UID)
			}
		case <-deadline:
			b.Fatalf("only %d pods are ready for %v", len(ready), c.senders)
		}
	}
	took := time.Since(began)
	fmt.Printf("%s, %s: %.1f s\n", c.senders[0], image, took.Seconds())
	time.Sleep(3 * time.Second) // the last status and events count too
	sent, err := count()
	require.NoError(b, err)
	require.GreaterOrEqual(b, sent["create pods"], benchPods)
	return cost{sent, took.Seconds()}
}

func (c contender) underQuota(b *testing.B) cost {
	namespace := newNamespace(b)
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "five"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("5")}},
	}
	require.NoError(b, admin.Create(b.Context(), quota))
	require.Eventually(b, func() bool {
		return admin.Get(b.Context(), client.ObjectKeyFromObject(quota), quota) == nil && len(quota.Status.Used) > 0
	}, patience, pollInterval)
	count, err := startAudit(namespace, c.senders...)
	require.NoError(b, err)
	owner := c.owner(namespace, newDatabase(namespace, 1).Spec.VolumeClaimTemplates)
	require.NoError(b, admin.Create(b.Context(), owner))
	time.Sleep(time.Minute)
	sent, err := count()
	require.NoError(b, err)
	require.Len(b, listPods(b, namespace), 5)
	return cost{sent, float64(len(claimUIDs(b, namespace)))}
}
