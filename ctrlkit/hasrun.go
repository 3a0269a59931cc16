package ctrlkit

import (
	"context"
	"fmt"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// noteThatItRan annotates the pass's owner, since most restores drop its status and few drop an annotation.
func (p *Pass) noteThatItRan(ctx context.Context, set *instanceset.InstanceSet, status *instanceset.InstanceSetStatus, owner reconcilekit.Object) error {
	key, uid := instanceset.HasRunAnnotation(p.owner, set, status)
	if uid == "" || p.owner.GetAnnotations()[key] == uid || owner.GetUID() != p.owner.GetUID() || p.owner.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := p.annotateOwner(ctx, key, uid); err != nil {
		return fmt.Errorf("noting on the owner that set %s has run: %w", set.Name, err)
	}
	return nil
}
