//go:build e2e

package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/internal/contract"
)

// TestNodeContract holds a real kubelet to the suite that reconciletest's passes.
func TestNodeContract(t *testing.T) {
	needRealNode(t)
	contract.RunOnNode(t, func(t *testing.T) contract.Node {
		deadline := time.Now().Add(nodePatience)
		return contract.Node{
			Backend: contract.Backend{Client: bridge.NewClient(admin), Namespace: nodeNamespace(t), Wait: func() bool {
				time.Sleep(300 * time.Millisecond)
				return time.Now().Before(deadline) && !realNode.hasEnded()
			}},
			NodeName: guestName,
			Prepare:  func(spec *corev1.PodSpec) { asMember(spec, 15*time.Second) },
			Serves:   func(pod types.NamespacedName) bool { return realNode.observed(t, pod.Namespace).serving()[pod.Name].up },
			Lose:     func() func() { return realNode.lose(t) },
		}
	})
}
