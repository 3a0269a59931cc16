package ctrlkit_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// Queue is a custom resource.
type Queue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas int32 `json:"replicas"`
	} `json:"spec"`
	Status struct {
		conditions.Status `json:",inline"`
		Brokers           instanceset.InstanceSetStatus `json:"brokers"`
	} `json:"status"`
}

// DeepCopyObject is what controller-gen would write.
func (q *Queue) DeepCopyObject() runtime.Object {
	out := *q
	q.DeepCopyInto(&out.ObjectMeta)
	out.Status.Status, out.Status.Brokers = *q.Status.DeepCopy(), *q.Status.Brokers.DeepCopy()
	return &out
}

var queueKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Queue"}

func reconcileQueue(ctx context.Context, pass *ctrlkit.Pass, queue *Queue) error {
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: queue.Name}, Data: map[string]string{"retention": "7d"}}
	if _, err := pass.SyncChildren(ctx, children.Of(settings), children.Options{}); err != nil {
		return err
	}
	brokers := &instanceset.InstanceSet{}
	brokers.Spec.Replicas = &queue.Spec.Replicas
	brokers.Spec.Template.Spec.Containers = []corev1.Container{{Name: "broker", Image: "broker:3"}}
	result, err := pass.SyncInstanceSet(ctx, brokers, &queue.Status.Brokers, instanceset.Options{})

	if result.Status.ReadyReplicas >= 3 {
		pass.Mark("Replicated", metav1.ConditionTrue, "EnoughBrokers", "")
	} else {
		pass.Mark("Replicated", metav1.ConditionFalse, "TooFewBrokers", "messages need three copies")
	}
	return err
}

// Two Syncs and a condition of one's own join into Ready. An operator would call
// ctrlkit.Main(controller); this runs it on a cluster in memory.
func Example() {
	ctx := context.Background()
	controller := ctrlkit.For(queueKind, reconcileQueue)

	queue := &Queue{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders"}}
	queue.SetGroupVersionKind(queueKind)
	queue.Spec.Replicas = 2
	cluster := ctrltest.NewCluster(nil, queue)
	c := ctrltest.NewClient(&cluster.Client, ctrltest.Options{})
	kind := &metav1.PartialObjectMetadata{TypeMeta: queue.TypeMeta}
	fmt.Println("error:", cluster.Settle(ctx, c.ReconcileEach(kind, controller.Reconciler(c))))

	if err := cluster.Get(ctx, client.ObjectKeyFromObject(queue), queue); err != nil {
		fmt.Println(err)
	}
	for _, condition := range queue.Status.Conditions {
		fmt.Println(condition.Type, condition.Status, condition.Reason)
	}
	// Output:
	// error: <nil>
	// Ready False TooFewBrokers
	// ChildrenReady True Ready
	// Reconciling True TooFewBrokers
	// Replicated False TooFewBrokers
	// reconcilekit.io/Tracked True Tracked
}
