package reconciletest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/contract"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestContract(t *testing.T) {
	contract.Run(t, func(t *testing.T) contract.Backend {
		c := reconciletest.NewCluster(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: contract.ExpandableClass}, AllowVolumeExpansion: ptr.To(true)})
		c.NeverReady(runsBadImage)
		start := c.Clock().Now()
		return contract.Backend{Client: c, Namespace: namespace, DeleteWith: c.DeleteWith, Wait: func() bool {
			require.NoError(t, c.Advance(t.Context(), time.Second))
			return c.Clock().Since(start) < time.Minute
		}}
	})
}
