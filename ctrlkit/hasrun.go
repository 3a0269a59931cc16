package ctrlkit

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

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
	note := map[string]string{key: uid}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": p.owner.GetResourceVersion(), "annotations": note}}) // only strings
	answer := p.client.owners.undecoded()
	answer.SetNamespace(p.owner.GetNamespace())
	answer.SetName(p.owner.GetName())
	switch err := p.client.Patch(ctx, answer, types.MergePatchType, patch); {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		p.RequeueAfter(writeInterval)
	case err != nil:
		return fmt.Errorf("noting on the owner that set %s has run: %w", set.Name, err)
	default:
		p.owner.SetAnnotations(labels.Merge(p.owner.GetAnnotations(), note))
		p.owner.SetResourceVersion(answer.GetResourceVersion())
	}
	return nil
}

func hasPVCs(spec *instanceset.InstanceSetSpec) bool {
	return len(spec.VolumeClaimTemplates) > 0 ||
		slices.ContainsFunc(spec.Instances, func(t instanceset.InstanceTemplate) bool { return len(t.VolumeClaimTemplates) > 0 })
}
