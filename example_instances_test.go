package reconcilekit_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// One pass over a new database, on a cluster in memory.
func Example() {
	ctx := context.Background()

	db := &instanceset.InstanceSet{}
	db.APIVersion, db.Kind = "workloads.kubeblocks.io/v1", "InstanceSet"
	db.Namespace, db.Name, db.UID = "shop", "orders", "7c9e6679"
	db.Spec.Replicas = ptr.To[int32](3)
	db.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:17"}}

	client := reconciletest.NewCluster(db) // in an operator: bridge.NewClient(mgr.GetClient())
	result, err := instanceset.Sync(ctx, client, db, instanceset.Options{})
	fmt.Printf("%v\nerror: %v\n", result.Plan, err) // what it wrote and why, and what it waits for
	// Output:
	// create ControllerRevision shop/orders-8631b857d30665ad: keeps a template that instances use
	// create Pod shop/orders-0: the instance has no pod
	// wait: orders-1 is created once orders-0 is available
	// error: <nil>
}
