package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

// retirements keeps the newest of the revisions that are not needed, and deletes the rest.
func (u Usage) retirements(owner metav1.OwnerReference, keep int) (writes []Write, _ error) {
	type unused struct {
		*appsv1.ControllerRevision
		hash string
	}
	var list []unused
	for i, r := range u.history.revisions {
		// Any other orphan that we have no use for is not ours.
		if object := cmp.Or(r.Object, r.retired); object != nil && !u.records[i].needed && (r.retired != nil || len(object.OwnerReferences) > 0) {
			list = append(list, unused{object, r.Hash})
		}
	}
	slices.SortFunc(list, func(a, b unused) int {
		return cmp.Or(cmp.Compare(b.Revision, a.Revision), strings.Compare(a.hash, b.hash))
	})
	for i, r := range list {
		w, seen := Write{Hash: r.hash}, r.ControllerRevision
		switch {
		case i >= keep:
			w.Step = reconcilekit.Step{Verb: reconcilekit.Delete, Object: seen, Message: "no instance uses it"}
		case seen.Annotations[retiredKey] != "" && child.ControlledBy(owner.UID, seen):
			continue
		default:
			object := seen.DeepCopy()
			(&Record{Proof: Unproven}).annotate(object)
			child.Annotate(object, retiredKey, "true")
			w.Adopts = child.Adopt(object, owner)
			var err error
			if w.Step, err = edit.Merge(seen, object); err != nil {
				return nil, fmt.Errorf("retiring revision %s: %w", r.hash, err)
			}
			w.Message = "is kept as history"
		}
		writes = append(writes, w)
	}
	return writes, nil
}
