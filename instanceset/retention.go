package instanceset

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

// retention is the two marks that let a claim be deleted. A claim gains them
// only while it is in service. So no policy reaches back to data that was
// retained before: by an earlier policy, by a predecessor, or while offline.
type retention struct {
	owned      bool // it has our owner reference, and goes with the owner
	disposable bool // it goes when its instance leaves the set
}

func (p *planner) retentionOf(claim *corev1.PersistentVolumeClaim) retention {
	uid, marked := claim.Annotations[disposableAnnotation]
	return retention{owned: child.ControlledBy(p.ref.UID, claim), disposable: marked && uid == string(p.ref.UID)}
}

func (p *planner) wantedRetention(in *instance, have retention, inService bool) retention {
	if p.offline.Has(in.name) {
		return retention{}
	}
	return retention{
		owned:      p.policy.deleteWhenDeleted && (inService || have.owned),
		disposable: p.policy.deleteWhenScaled && (inService || have.disposable),
	}
}

func (p *planner) setRetention(claim *corev1.PersistentVolumeClaim, want retention) {
	claim.OwnerReferences = child.WithoutOwner(claim.OwnerReferences, p.ref.UID)
	if want.owned {
		claim.OwnerReferences = append(claim.OwnerReferences, *p.ref.DeepCopy())
	}
	setOrDelete(&claim.ObjectMeta, disposableAnnotation, pick(want.disposable, string(p.ref.UID), ""))
}

// retentionStep patches seen into claim, its edited copy, with the wanted marks.
func (p *planner) retentionStep(seen, claim *corev1.PersistentVolumeClaim, want retention) (reconcilekit.Step, error) {
	have := p.retentionOf(seen)
	p.setRetention(claim, want)
	step, err := edit.Merge(seen, claim)
	step.Reason, step.Message, step.Disruptive = ReasonMetadata, "follows its instance's template", true
	if have != want {
		step.Message = "follows the retention policy"
	}
	if want.owned && !have.owned {
		// Sync confirms the owner first. A reference to one that is gone would
		// have the claim collected.
		step.Reason = ReasonAdopt
	}
	return step, err
}

// discard deletes the claim of an instance that was scaled in, once no pod has
// its name, and reports whether it did.
func (p *planner) discard(in *instance, claim *corev1.PersistentVolumeClaim) bool {
	if in.template != nil || in.pod != nil || p.foreignPods[in.name] != nil || p.policy.stop ||
		len(p.allocation.short) > 0 || !p.wantedRetention(in, p.retentionOf(claim), false).disposable {
		return false
	}
	p.add(reconcilekit.Step{Verb: reconcilekit.Delete, Object: claim, Disruptive: true},
		ReasonScaleIn, in.name+" has left the set, and whenScaled is Delete")
	return true
}

// releaseClaims is all that is done for an owner that is being deleted: it saves
// the claims that a last edit retains, if the garbage collector has not been faster.
func (p *planner) releaseClaims() error {
	for in := range p.all() {
		for _, claim := range in.claims {
			have := p.retentionOf(claim)
			if want := p.wantedRetention(in, have, false); claim.DeletionTimestamp == nil && have.owned && !want.owned {
				step, err := p.retentionStep(claim, claim.DeepCopy(), want)
				if err != nil {
					return err
				}
				p.result.Add(step)
			}
		}
	}
	return nil
}
