package pool_test

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Without ctrlkit, keep the annotation on the owner after each Sync.
func ExampleUnprovenAnnotation() {
	owner := &metav1.ObjectMeta{Name: "web", Namespace: "shop"}
	afterSync := func(status *pool.Status, syncErr error) {
		switch key, value := pool.UnprovenAnnotation(owner, owner, status); {
		case value != "":
			metav1.SetMetaDataAnnotation(owner, key, value)
		case syncErr == nil && status.TotalWorkloads > 0:
			delete(owner.Annotations, key)
		}
		fmt.Println(owner.Annotations) // patch the owner if they have changed
	}

	status := &pool.Status{TotalWorkloads: 3, CurrentRevision: "web-t2", Rollout: &rollout.Progress{Revision: "r2", Pending: 2}}
	afterSync(status, nil)
	status.Rollout.Pending = 0
	afterSync(status, nil)
	// Output:
	// map[unproven.reconcilekit.io/web:state=Held revision=r2 template=web-t2]
	// map[]
}
