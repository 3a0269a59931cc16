package ctrlkit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
)

func TestAnOwnerThatIsRestoredWithNoStatusWaitsForItsPVCs(t *testing.T) {
	for name, c := range map[string]struct {
		as, ready string
		pvcs      int
	}{
		"under its name": {"db", "False Restoring", 0},
		"as a copy":      {"staging", "True", 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, controller := newStore("db", 2), For(storeKind, syncStore)
			s.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
			}}}
			r := newRig(t, s)
			r.settle(controller, "db")
			require.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))

			backup := newStore(c.as, 2)
			backup.Spec, backup.Annotations = s.Spec, r.stored("db").GetAnnotations()
			require.NoError(t, r.Delete(t.Context(), r.stored("db")))
			for _, pvc := range pvcsIn(r) {
				require.NoError(t, r.Delete(t.Context(), &pvc))
			}
			r.settle(controller, "db")
			require.Empty(t, pvcsIn(r))

			require.NoError(t, r.Create(t.Context(), asData(t, backup)))
			r.settle(controller, c.as)
			assert.Contains(t, r.condition(c.as, conditions.Ready), c.ready)
			assert.Len(t, pvcsIn(r), c.pvcs)
		})
	}
}

func pvcsIn(r *rig) []corev1.PersistentVolumeClaim {
	var list corev1.PersistentVolumeClaimList
	require.NoError(r.t, r.List(r.t.Context(), "", nil, &list))
	return list.Items
}
