//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest/testdata/contract"
)

// TestManagerContract holds a real manager's client to the suite that ctrltest passes.
func TestManagerContract(t *testing.T) {
	var crd apiextensionsv1.CustomResourceDefinition
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(contract.CRD().Object, &crd))
	installCRD(t, &crd)
	require.NoError(t, admin.Get(t.Context(), client.ObjectKeyFromObject(&crd), &crd))
	defer removeCRD(t, &crd)
	mgr := newManager(t, adminConfig, ctrl.Options{Scheme: contract.Scheme()})
	defer startManager(t, mgr)()

	// The group keeps the manager running until its parallel tests have ended.
	t.Run("cases", func(t *testing.T) {
		contract.Run(t, func(t *testing.T) contract.Backend {
			deadline := time.Now().Add(patience)
			return contract.Backend{
				Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(), Indexer: mgr.GetFieldIndexer(), Namespace: newNamespace(t),
				Wait: func() bool {
					time.Sleep(pollInterval)
					return time.Now().Before(deadline)
				},
			}
		})
	})
}
