package bridge_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit/bridge"
)

func ExampleNewClient() {
	mgr := &manager{} // stands for controller-runtime's, and logs the calls it gets

	c := bridge.NewClient(mgr.GetClient())

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "db-0", UID: "4f1c", ResourceVersion: "812"}}
	if err := c.Delete(context.Background(), pod); err != nil {
		fmt.Println(err)
	}
	fmt.Println(mgr.calls[0])
	// Output: delete db-0 in Background if uid=4f1c version=812
}

func ExampleNewReader() {
	mgr := &manager{} // stands for controller-runtime's, and logs the calls it gets

	live := bridge.NewReader(mgr.GetAPIReader())

	var pods corev1.PodList
	if err := live.List(context.Background(), "prod", labels.SelectorFromSet(labels.Set{"app": "db"}), &pods); err != nil {
		fmt.Println(err)
	}
	fmt.Println(mgr.calls[0])
	// Output: list *v1.PodList in "prod" matching "app=db"
}

func ExampleNewRecorder() {
	mgr := &manager{} // stands for controller-runtime's, and prints the events it gets

	recorder := bridge.NewRecorder(mgr.GetEventRecorder("database"))

	recorder.Eventf(&corev1.Pod{}, corev1.EventTypeNormal, "Switchover", "the leader is now %s", "db-1")
	// Output: Normal Switchover the leader is now db-1
}
