package ctrlkit

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// annotateOwner sets an annotation of the pass's owner, or removes it if value is empty.
// If the owner has changed meanwhile, it leaves that to the next pass.
func (p *Pass) annotateOwner(ctx context.Context, key, value string) error {
	annotations, note := labels.Merge(p.owner.GetAnnotations(), labels.Set{key: value}), map[string]any{key: value}
	if value == "" {
		note[key] = nil
		delete(annotations, key)
	}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": p.owner.GetResourceVersion(), "annotations": note}}) // only strings
	answer := p.client.owners.undecoded()
	answer.SetNamespace(p.owner.GetNamespace())
	answer.SetName(p.owner.GetName())
	switch err := p.client.Patch(ctx, answer, types.MergePatchType, patch); {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		p.RequeueAfter(writeInterval)
	case err != nil:
		return err
	default:
		p.owner.SetAnnotations(annotations)
		p.owner.SetResourceVersion(answer.GetResourceVersion())
	}
	return nil
}
