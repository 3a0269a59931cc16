package child

import (
	"context"
	"maps"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

// recordTries allows for the scheduler, the kubelet or a workload's controller,
// which write to a new object at once.
const recordTries = 3

// RecordAnswer sets annotations on answer, the server's reply to our write. Only
// that reply can tell a webhook's edit from drift, so no plan can do this.
//
// After a conflict it reads the object from live, and tries again if unchanged
// says that the annotations still describe it. An object that is gone or has
// changed is left to the next pass. A Conflict means that every try lost.
func RecordAnswer[T reconcilekit.Object](ctx context.Context, c reconcilekit.Writer, live reconcilekit.Reader,
	answer T, annotations map[string]string, unchanged func(current T) bool) (err error) {
	current := answer
	for range recordTries {
		if err = annotate(ctx, c, current, annotations); !apierrors.IsConflict(err) {
			break
		}
		current = EmptyLike(answer)
		if readErr := live.Get(ctx, KeyOf(answer), current); readErr != nil || current.GetUID() != answer.GetUID() || !unchanged(current) {
			return IgnoreNotFound(readErr)
		}
	}
	return IgnoreNotFound(err)
}

func annotate(ctx context.Context, c reconcilekit.Writer, seen reconcilekit.Object, annotations map[string]string) error {
	all := make(map[string]string)
	maps.Copy(all, seen.GetAnnotations())
	maps.Copy(all, annotations)
	target := seen.DeepCopyObject().(reconcilekit.Object) // a copy has its original's type
	target.SetAnnotations(all)
	step, err := edit.Merge(seen, target)
	if err != nil {
		return err
	}
	return c.Patch(ctx, target, step.PatchType, step.Patch)
}

// EmptyLike returns an empty object of obj's type and kind, to read into.
func EmptyLike[T reconcilekit.Object](obj T) T {
	empty := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(T) // obj's own type
	empty.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	return empty
}

// KeyOf returns the namespace and name of obj.
func KeyOf(obj reconcilekit.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// IgnoreNotFound returns nil if err is NotFound, and err otherwise.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
