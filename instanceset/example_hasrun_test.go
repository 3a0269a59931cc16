package instanceset_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func ExampleHasRunAnnotation() {
	set := &instanceset.InstanceSet{}
	set.APIVersion, set.Kind = "workloads.kubeblocks.io/v1", "InstanceSet"
	set.Namespace, set.Name, set.UID = "shop", "orders", "7c9e6679"
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "db", Image: "postgres:17"}}
	var data corev1.PersistentVolumeClaim
	data.Name, data.Spec.AccessModes = "data", []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	data.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{data}
	cluster := reconciletest.NewCluster(set)

	notes := map[string]string{} // an operator would patch them onto the owner
	err := cluster.Settle(context.Background(), func(ctx context.Context) (time.Duration, error) {
		result, err := instanceset.Sync(ctx, cluster, set, instanceset.Options{Clock: cluster.Clock()})
		if key, value := instanceset.HasRunAnnotation(set, set, &result.Status); err == nil && value != "" {
			notes[key] = value
		}
		return result.RequeueAfter, err
	})
	fmt.Println(notes, err)
	// Output: map[has-run.reconcilekit.io/orders:7c9e6679] <nil>
}
