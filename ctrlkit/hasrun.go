package ctrlkit

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// noteThatItRan annotates the pass's owner, since most restores drop its status and few drop an annotation.
func (p *Pass) noteThatItRan(ctx context.Context, set *instanceset.InstanceSet, status *instanceset.InstanceSetStatus, owner reconcilekit.Object) error {
	key, uid := instanceset.HasRunAnnotationKey(set.Name), string(p.owner.GetUID())
	ready := meta.FindStatusCondition(status.Conditions, instanceset.ConditionInstancesReady)
	if p.owner.GetAnnotations()[key] == uid || owner.GetUID() != p.owner.GetUID() || p.owner.GetDeletionTimestamp() != nil ||
		status.ReadyReplicas == 0 || ready == nil || ready.Reason == instanceset.ReasonRestoring || !hasPVCs(&set.Spec) {
		return nil
	}
	if err := p.annotateOwner(ctx, key, uid); err != nil {
		return fmt.Errorf("noting on the owner that set %s has run: %w", set.Name, err)
	}
	return nil
}

func hasPVCs(spec *instanceset.InstanceSetSpec) bool {
	return len(spec.VolumeClaimTemplates) > 0 ||
		slices.ContainsFunc(spec.Instances, func(t instanceset.InstanceTemplate) bool { return len(t.VolumeClaimTemplates) > 0 })
}
