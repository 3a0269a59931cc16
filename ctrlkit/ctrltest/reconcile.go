package ctrltest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// requeueDelay stands for the backoff of Result.Requeue.
const requeueDelay = time.Second

// ReconcileEach plays a controller that was built with For(kind), for
// [reconciletest.Scenario] and [reconciletest.Cluster.Settle].
//
// Each pass begins with one List from the cache, which stands for the controller's watch.
// It then hands r every object of the kind, by namespace and name, and those that have gone,
// until r is done with them. Like a work queue, it forgets those in a crash.
//
// A pass comes again after the shortest RequeueAfter, and after any error but a
// reconcile.TerminalError.
func (c *Client) ReconcileEach(kind client.Object, r reconcile.Reconciler) reconciletest.ReconcileFunc {
	// For each object, whether it exists.
	queue := map[client.ObjectKey]bool{}
	return func(ctx context.Context) (soonest time.Duration, err error) {
		if isNil(r) {
			return 0, errors.New("ctrltest: ReconcileEach: the reconciler is nil")
		}
		objects, err := c.watched(ctx, kind)
		if err != nil {
			return 0, err
		}
		for key := range queue {
			queue[key] = false
		}
		for i := range objects {
			queue[client.ObjectKeyFromObject(&objects[i])] = true
		}
		var errs []error
		for _, key := range slices.SortedFunc(maps.Keys(queue), byName) {
			if ctx.Err() != nil {
				return 0, ctx.Err()
			}
			after, err := outcome(r.Reconcile(ctx, reconcile.Request{NamespacedName: key}))
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", key, err))
			}
			if after > 0 && (soonest == 0 || after < soonest) {
				soonest = after
			}
			if after == 0 && !queue[key] {
				delete(queue, key)
			}
		}
		return soonest, errors.Join(errs...)
	}
}

func (c *Client) watched(ctx context.Context, kind client.Object) ([]metav1.PartialObjectMetadata, error) {
	if err := check(kind, c.Scheme()); err != nil {
		return nil, fmt.Errorf("ctrltest: ReconcileEach: %w", err)
	}
	gvk, err := c.cache.kindOf(kind)
	if err != nil {
		return nil, err
	}
	list := blank(&metav1.PartialObjectMetadataList{}, listKind(gvk))
	err = c.cache.List(ctx, list)
	return list.Items, err
}

func byName(a, b client.ObjectKey) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// outcome reads a result as a controller does, which ignores it beside an error.
func outcome(result reconcile.Result, err error) (requeueAfter time.Duration, _ error) {
	switch {
	case errors.Is(err, reconcile.TerminalError(nil)):
		return 0, terminal{err}
	case err != nil:
		return requeueDelay, err
	case result.RequeueAfter > 0:
		return result.RequeueAfter, nil
	case result.Requeue: //nolint:staticcheck // Existing reconcilers still set it.
		return requeueDelay, nil
	}
	return 0, nil
}

// terminal is an error for which [reconcilekit.IsTerminal] holds, and that errors.Is and
// errors.As see through.
type terminal struct{ error }

func (t terminal) Is(target error) bool { return errors.Is(t.error, target) }
func (t terminal) As(target any) bool   { return errors.As(t.error, target) }
func (terminal) Unwrap() error          { return &reconcilekit.InvalidSpecError{} }
