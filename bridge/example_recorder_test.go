package bridge_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/bridge"
)

func ExampleNewRecorder() {
	recorder := bridge.NewRecorder(printingRecorder{}) // in an operator: mgr.GetEventRecorder("database")

	recorder.Eventf(&corev1.Pod{}, corev1.EventTypeNormal, "Switchover", "the leader is now %s", "db-1")
	// Output: Normal Switchover the leader is now db-1
}

// printingRecorder stands in for the recorder that controller-runtime hands out.
type printingRecorder struct{}

func (printingRecorder) Eventf(_, _ runtime.Object, eventtype, reason, _, note string, args ...any) {
	fmt.Println(eventtype, reason, fmt.Sprintf(note, args...))
}
