package instanceset

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
)

// indexPVCs indexes every PVC that was seen, whoever it belongs to. It builds its index on first use, which a settled pass never comes to.
func indexPVCs(pvcs []corev1.PersistentVolumeClaim, namespace string) func() map[string]*corev1.PersistentVolumeClaim {
	return sync.OnceValue(func() map[string]*corev1.PersistentVolumeClaim {
		byName := make(map[string]*corev1.PersistentVolumeClaim, len(pvcs))
		for i := range pvcs {
			if pvcs[i].Namespace == namespace {
				byName[pvcs[i].Name] = &pvcs[i]
			}
		}
		return byName
	})
}

func (inv *inventory) pvcName(m *member, v history.Volume) string {
	return v.PVCName(inv.scope.set.Name, m.name)
}

// pvcOf returns the member's own PVC for a volume, or else another's that has its
// name. Both are nil if there is none.
func (inv *inventory) pvcOf(m *member, v history.Volume) (own, foreign *corev1.PersistentVolumeClaim) {
	for _, pvc := range m.pvcs {
		if v.Names(pvc.Name, inv.scope.set.Name, m.name) {
			return pvc, nil
		}
	}
	pvc := inv.ownership.pvcsByName()[inv.pvcName(m, v)]
	if inv.ownership.handedOver(pvc) {
		return pvc, nil
	}
	return nil, pvc
}

func (inv *inventory) addHandedOverPVCs(m *member) {
	if m.rendered == nil || m.foreignPod != nil {
		return
	}
	for _, v := range m.rendered.Volumes {
		if pvc, _ := inv.pvcOf(m, v); pvc != nil && !slices.Contains(m.pvcs, pvc) {
			m.pvcs = append(m.pvcs, pvc)
		}
	}
}
