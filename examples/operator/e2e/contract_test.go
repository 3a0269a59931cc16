//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/internal/contract"
)

// TestContract holds the real server to the suite that reconciletest passes.
func TestContract(t *testing.T) {
	for name, c := range map[string]contract.Client{
		"bridge":    bridge.NewClient(admin),
		"client-go": newDynamicClient(t, adminConfig, newScheme()),
	} {
		t.Run(name, func(t *testing.T) {
			contract.Run(t, func(t *testing.T) contract.Backend {
				deadline, namespace := time.Now().Add(patience), newNamespace(t)
				return contract.Backend{
					Client:            c,
					Minor:             serverMinor,
					KeepsTypeMeta:     name == "client-go",
					Namespace:         namespace,
					ForbidHostNetwork: func() { enforceBaseline(t, namespace) },
					DeleteWith: func(ctx context.Context, obj reconcilekit.Object, policy metav1.DeletionPropagation) error {
						return admin.Delete(ctx, obj, client.PropagationPolicy(policy))
					},
					Wait: func() bool {
						time.Sleep(100 * time.Millisecond)
						return time.Now().Before(deadline)
					},
				}
			})
		})
	}
}
