package instanceset_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// The operator tells Sync who the members are, and does what is due.
func ExampleMembership() {
	set := &instanceset.InstanceSet{}
	set.APIVersion, set.Kind = "workloads.kubeblocks.io/v1", "InstanceSet"
	set.Namespace, set.Name, set.UID = "shop", "locks", "7c9e6679"
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "etcd", Image: "etcd:3.6"}}
	cluster := reconciletest.NewCluster(set)
	members := map[string]instanceset.MemberState{"locks-0": instanceset.MemberJoined} // stands in for the service

	reconcile := func(ctx context.Context) (time.Duration, error) {
		opts := instanceset.Options{Clock: cluster.Clock(), Membership: &instanceset.Membership{Members: members}}
		result, err := instanceset.Sync(ctx, cluster, set, opts)
		for _, action := range result.Due {
			fmt.Println(action.Kind, action.Instance)
			switch action.Kind {
			case instanceset.Prepare:
				members[action.Instance] = instanceset.MemberPrepared
			case instanceset.Join:
				members[action.Instance] = instanceset.MemberJoined
			case instanceset.Leave:
				delete(members, action.Instance)
			}
		}
		return result.RequeueAfter, err
	}

	for _, replicas := range []int32{3, 2} {
		set.Spec.Replicas = &replicas
		if err := cluster.Settle(context.Background(), reconcile); err != nil {
			panic(err)
		}
	}
	// Output:
	// Prepare locks-1
	// Join locks-1
	// Prepare locks-2
	// Join locks-2
	// Leave locks-2
}

func ExampleDisruptionBudget() {
	set := &instanceset.InstanceSet{}
	set.APIVersion, set.Kind = "workloads.kubeblocks.io/v1", "InstanceSet"
	set.Namespace, set.Name, set.UID = "shop", "locks", "7c9e6679"
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "etcd", Image: "etcd:3.6"}}
	opts := instanceset.Options{Evictor: reconciletest.NewCluster()} // give Sync the same

	for _, replicas := range []int32{2, 3, 5} {
		set.Spec.Replicas = ptr.To(replicas)
		budget, err := instanceset.DisruptionBudget(set, opts)
		if err != nil {
			panic(err)
		}
		fmt.Println(budget.Spec.MinAvailable, "of", replicas)
	}
	// Output:
	// 2 of 2
	// 2 of 3
	// 4 of 5
}
