package ctrlkit_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// Ledger is a custom resource whose pods can leave for a StatefulSet.
type Ledger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		HandBack bool `json:"handBack"`
	} `json:"spec"`
	Status instanceset.InstanceSetStatus `json:"status"`
}

// DeepCopyObject is what controller-gen would write.
func (l *Ledger) DeepCopyObject() runtime.Object {
	return &Ledger{TypeMeta: l.TypeMeta, ObjectMeta: *l.DeepCopy(), Spec: l.Spec, Status: *l.Status.DeepCopy()}
}

func reconcileLedger(ctx context.Context, pass *ctrlkit.Pass, ledger *Ledger) error {
	set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: ledger.Name}}
	set.Spec.Replicas = ptr.To[int32](2)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "db", Image: "postgres:17"}}
	opts := instanceset.Options{Owner: ledger}
	if !ledger.Spec.HandBack {
		_, err := pass.SyncInstanceSet(ctx, set, &ledger.Status, opts)
		return err
	}
	to, err := instanceset.ToStatefulSet(set, opts)
	if err != nil {
		return err
	}
	_, err = pass.HandBack(ctx, set, to, &ledger.Status, opts)
	return err
}

// Give running pods to a StatefulSet, and restart none.
func ExamplePass_HandBack() {
	ctx := context.Background()
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Ledger"}
	ledger := &Ledger{ObjectMeta: metav1.ObjectMeta{Namespace: "bank", Name: "ledger"}}
	ledger.SetGroupVersionKind(kind)
	cluster := ctrltest.NewCluster(nil, ledger)
	c := ctrltest.NewClient(&cluster.Client, ctrltest.Options{})
	operator := c.ReconcileEach(&metav1.PartialObjectMetadata{TypeMeta: ledger.TypeMeta}, ctrlkit.For(kind, reconcileLedger).Reconciler(c))

	key, podKey := client.ObjectKeyFromObject(ledger), client.ObjectKey{Namespace: "bank", Name: "ledger-0"}
	var before, after corev1.Pod
	if err := errors.Join(cluster.Settle(ctx, operator), cluster.Get(ctx, podKey, &before), cluster.Get(ctx, key, ledger)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the pod belongs to a", metav1.GetControllerOf(&before).Kind)

	ledger.Spec.HandBack = true
	var heir appsv1.StatefulSet
	if err := errors.Join(cluster.Update(ctx, ledger), cluster.Settle(ctx, operator), cluster.Get(ctx, podKey, &after), cluster.Get(ctx, key, &heir)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the pod belongs to a", metav1.GetControllerOf(&after).Kind, "with", heir.Status.ReadyReplicas, "ready")
	fmt.Println("it is the same pod:", after.UID == before.UID)
	// Output:
	// the pod belongs to a Ledger
	// the pod belongs to a StatefulSet with 2 ready
	// it is the same pod: true
}
