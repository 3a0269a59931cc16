package instanceset

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

// retention is the two marks that let a PVC be deleted. A PVC gains them only
// while it is in use. So no policy reaches back to data that was retained before:
// by an earlier policy, by a predecessor, or while offline.
type retention struct {
	owned      bool // it has our owner reference, and goes with the owner
	disposable bool // it goes when its instance leaves the set

	// exposed says that something else might delete it, and is never wanted: Argo CD,
	// or the garbage collector, for a reference from before a restore.
	exposed bool
}

func (s *scope) retentionOf(pvc *corev1.PersistentVolumeClaim) retention {
	uid, marked := pvc.Annotations[disposableAnnotation]
	r := retention{owned: s.owner.Controls(pvc), disposable: marked && uid == string(s.owner.Ref.UID)}
	r.exposed = !r.owned && (s.restored(pvc) || child.WithArgoOptions(pvc.Annotations[child.ArgoSyncOptions]) != pvc.Annotations[child.ArgoSyncOptions])
	return r
}

func wantedRetention(p *policy, m *member, have retention, inUse bool) retention {
	if m.offline {
		return retention{}
	}
	return retention{owned: p.deleteWhenDeleted && (inUse || have.owned), disposable: p.deleteWhenScaled && (inUse || have.disposable)}
}

// disposable reports whether a PVC is to go once its instance has left the set.
func (s *scope) disposable(p *policy, m *member, pvc *corev1.PersistentVolumeClaim) bool {
	return pvc.DeletionTimestamp == nil && wantedRetention(p, m, s.retentionOf(pvc), false).disposable
}

func (s *scope) setRetention(pvc *corev1.PersistentVolumeClaim, want retention) {
	if child.Adopt(pvc, s.owner.Ref); !want.owned {
		pvc.OwnerReferences = child.WithoutOwner(pvc.OwnerReferences, s.owner.Ref.UID)
		child.KeepFromArgo(pvc)
	}
	child.Annotate(pvc, disposableAnnotation, pick(want.disposable, string(s.owner.Ref.UID), ""))
}

// releasePVCs takes our owner reference off PVCs that are to be retained. That is done even for a
// set that is paused, invalid or being deleted, since the garbage collector heeds no spec.
func (s *scope) releasePVCs(pvcs []ownPVC) (steps []reconcilekit.Step, _ error) {
	for _, seen := range pvcs {
		have := s.retentionOf(seen.PersistentVolumeClaim)
		if terminating(seen.PersistentVolumeClaim) || !have.owned {
			continue
		}
		pvc := seen.DeepCopy()
		s.setRetention(pvc, retention{disposable: have.disposable})
		step, err := edit.Merge(seen.PersistentVolumeClaim, pvc)
		if err != nil {
			return nil, err
		}
		step.Disruptive, step.Batch, step.Reason, step.Message = true, "mend PVCs", ReasonMetadata, "follows the retention policy"
		steps = append(steps, step)
	}
	return steps, nil
}

// retainedPVCs are those that outlast the set.
func (inv *inventory) retainedPVCs(p *policy) (pvcs []ownPVC) {
	offline := sets.New(inv.scope.set.Spec.OfflineInstances...)
	for _, m := range inv.members {
		if p.deleteWhenDeleted && !offline.Has(m.name) {
			continue
		}
		for _, pvc := range m.pvcs {
			pvcs = append(pvcs, ownPVC{PersistentVolumeClaim: pvc, instance: m.name})
		}
	}
	return pvcs
}
