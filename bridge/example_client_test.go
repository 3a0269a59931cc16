package bridge_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
)

func Example() {
	ctx := context.Background()
	c := bridge.NewClient(printingClient{})    // in an operator: mgr.GetClient()
	live := bridge.NewReader(printingClient{}) // in an operator: mgr.GetAPIReader()

	if err := live.List(ctx, "prod", labels.SelectorFromSet(labels.Set{"app": "db"}), &corev1.PodList{}); err != nil {
		fmt.Println(err)
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "db-0", UID: "4f1c", ResourceVersion: "812"}}
	if err := c.Delete(ctx, pod); err != nil {
		fmt.Println(err)
	}
	// Output:
	// list in prod matching app=db
	// delete db-0 if its uid is 4f1c and its resourceVersion 812
}

// The rest stands in for controller-runtime, so that the example runs without it.
type (
	printingClient struct{}
	printingStatus struct{}

	Object      = reconcilekit.Object
	ListOptions struct {
		Namespace     string
		LabelSelector labels.Selector
	}
	DeleteOptions struct {
		Preconditions     *metav1.Preconditions
		PropagationPolicy *metav1.DeletionPropagation
	}
)

func (o *ListOptions) ApplyToList(to *ListOptions)       { *to = *o }
func (o *DeleteOptions) ApplyToDelete(to *DeleteOptions) { *to = *o }

func (printingClient) List(_ context.Context, _ any, opts ...*ListOptions) error {
	fmt.Println("list in", opts[0].Namespace, "matching", opts[0].LabelSelector)
	return nil
}

func (printingClient) Delete(_ context.Context, obj Object, opts ...*DeleteOptions) error {
	only := opts[0].Preconditions
	fmt.Println("delete", obj.GetName(), "if its uid is", *only.UID, "and its resourceVersion", *only.ResourceVersion)
	return nil
}

func (printingClient) Get(context.Context, types.NamespacedName, Object, ...any) error { return nil }
func (printingClient) Create(context.Context, Object, ...any) error                    { return nil }
func (printingClient) Update(context.Context, Object, ...any) error                    { return nil }
func (printingClient) Patch(context.Context, Object, any, ...any) error                { return nil }
func (printingClient) Status() printingStatus                                          { return printingStatus{} }
func (printingStatus) Update(context.Context, Object, ...any) error                    { return nil }
