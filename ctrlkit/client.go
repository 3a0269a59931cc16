package ctrlkit

import (
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/watched"
)

// passClient reads through an owner's view, and tells that view of each write. The
// bridge is embedded so that a Sync still finds its optional methods.
type passClient struct {
	*bridge.Client
	live   reconcilekit.Reader
	view   *watched.View // nil if the bridge does the reading
	listed []reconcilekit.Object
	owners *Controller
}

// among returns a client whose Get finds, of the given kinds, only objects that lists
// keep. A planner copes with that, and it saves watching every pod in the cluster.
func (c passClient) among(kinds []reconcilekit.Object) passClient {
	c.listed = kinds
	return c
}

func (c passClient) Live() reconcilekit.Reader { return c.live }

func (c passClient) Get(ctx context.Context, key types.NamespacedName, into reconcilekit.Object) error {
	switch {
	case c.view == nil:
		return c.getDirect(ctx, key, into)
	case slices.ContainsFunc(c.listed, func(kind reconcilekit.Object) bool { return reflect.TypeOf(kind) == reflect.TypeOf(into) }):
		return c.view.GetListed(ctx, key, into)
	}
	return c.view.Get(ctx, key, into)
}

// getDirect also reads an owner whose type the Scheme lacks, as a test's Scheme may.
func (c passClient) getDirect(ctx context.Context, key types.NamespacedName, into reconcilekit.Object) error {
	err := c.Client.Get(ctx, key, into)
	if !runtime.IsNotRegisteredError(err) || reflect.TypeOf(into) != reflect.TypeOf(c.owners.empty) {
		return err
	}
	stored := c.owners.undecoded()
	if err := c.Client.Get(ctx, key, stored); err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, into)
}

func (c passClient) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	if c.view == nil {
		return c.Client.List(ctx, namespace, selector, into)
	}
	return c.view.List(ctx, namespace, selector, into)
}

func (c passClient) Create(ctx context.Context, obj reconcilekit.Object) error {
	return c.wrote(obj, c.Client.Create(ctx, obj))
}

func (c passClient) Update(ctx context.Context, obj reconcilekit.Object) error {
	return c.wrote(obj, c.Client.Update(ctx, obj))
}

func (c passClient) UpdateStatus(ctx context.Context, obj reconcilekit.Object) error {
	return c.wrote(obj, c.Client.UpdateStatus(ctx, obj))
}

func (c passClient) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	return c.wrote(obj, c.Client.Patch(ctx, obj, kind, patch))
}

func (c passClient) Delete(ctx context.Context, obj reconcilekit.Object) error {
	return c.deleted(obj, c.Client.Delete(ctx, obj))
}

func (c passClient) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	return c.deleted(pod, c.Client.EvictPod(ctx, pod))
}

func (c passClient) ResizePod(ctx context.Context, pod *corev1.Pod, patch []byte) error {
	return c.wrote(pod, c.Client.ResizePod(ctx, pod, patch))
}

func (c passClient) deleted(obj reconcilekit.Object, err error) error {
	if err == nil && c.view != nil {
		c.view.Deleted(obj)
	}
	return err
}

func (c passClient) wrote(obj reconcilekit.Object, err error) error {
	if err == nil && c.view != nil {
		c.view.Wrote(obj)
	}
	return err
}
