package reconciletest

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
)

// Client is a connection to a [Cluster], which is where to get one: a
// [reconcilekit.Client] and [reconcilekit.StatusWriter] whose errors are the API
// server's, for apierrors.IsConflict and the like. A successful write replaces
// its argument with what the cluster stored.
type Client struct {
	cluster   *Cluster
	by        string
	revision  func(schema.GroupKind) int64 // nil if reads are current
	intercept func(call Call, cached bool, do func() error) error
	err       error
}

var _ interface {
	reconcilekit.Client
	reconcilekit.StatusWriter
	reconcilekit.DryRunner
	reconcilekit.PatchDryRunner
	reconcilekit.PodEvictor
	reconcilekit.PodResizer
} = (*Client)(nil)

// Get replaces into with a copy of the named object.
func (c *Client) Get(ctx context.Context, key types.NamespacedName, into reconcilekit.Object) error {
	if err := c.usable(ctx); err != nil {
		return err
	}
	kind, err := c.cluster.server.KindOf(into)
	if err != nil {
		return err
	}
	req := apiserver.Request{Kind: kind, Key: kind.Address(key)}
	return c.send(Get, req, func() error { return c.cluster.server.Get(req, c.revisionOf(kind.GroupKind()), into) })
}

// List replaces the items of into with copies of the matching objects, ordered by
// namespace and name. An empty namespace and a nil selector match everything.
func (c *Client) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	if err := c.usable(ctx); err != nil {
		return err
	}
	kind, err := c.cluster.server.KindOfItems(into)
	if err != nil {
		return err
	}
	req := apiserver.Request{Kind: kind, Key: kind.Address(types.NamespacedName{Namespace: namespace})}
	return c.send(List, req, func() error { return c.cluster.server.List(req, c.revisionOf(kind.GroupKind()), selector, into) })
}

// Create stores obj with a new UID and the server's defaults, and without its status.
func (c *Client) Create(ctx context.Context, obj reconcilekit.Object) error {
	return c.write(ctx, Create, obj, func(req apiserver.Request) (reconcilekit.Object, error) {
		return c.cluster.server.Create(req, obj)
	})
}

// Update replaces all of an object but its status. The UID and resourceVersion of
// obj, where set, are preconditions; a custom resource must have a resourceVersion.
func (c *Client) Update(ctx context.Context, obj reconcilekit.Object) error {
	return c.update(ctx, Update, obj)
}

// UpdateStatus replaces an object's status, under the preconditions of [Client.Update].
func (c *Client) UpdateStatus(ctx context.Context, obj reconcilekit.Object) error {
	return c.update(ctx, UpdateStatus, obj)
}

func (c *Client) update(ctx context.Context, verb Verb, obj reconcilekit.Object) error {
	return c.write(ctx, verb, obj, func(req apiserver.Request) (reconcilekit.Object, error) {
		return c.cluster.server.Update(req, string(verb), obj)
	})
}

// Patch applies a JSON patch, a merge patch or, to a built-in kind, a strategic
// merge patch. Obj only names the object: preconditions belong in the patch.
func (c *Client) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	return c.write(ctx, Patch, obj, func(req apiserver.Request) (reconcilekit.Object, error) {
		return c.cluster.server.Patch(req, apiserver.Patch, kind, patch)
	})
}

// Delete removes an object, or marks it if it has finalizers or is a running pod.
// The UID and resourceVersion of obj, where set, are preconditions. Dependents go
// when the cluster is advanced.
func (c *Client) Delete(ctx context.Context, obj reconcilekit.Object) error {
	return c.DeleteWith(ctx, obj, "")
}

// DeleteWith is [Client.Delete] with a propagation policy, as in kubectl's --cascade.
func (c *Client) DeleteWith(ctx context.Context, obj reconcilekit.Object, policy metav1.DeletionPropagation) error {
	return c.write(ctx, Delete, obj, func(req apiserver.Request) (reconcilekit.Object, error) {
		return nil, c.cluster.server.Delete(req, obj, apiserver.DeleteOptions{Propagation: policy})
	})
}

// Lagging returns a client like c, with a cache that stops now: its reads of the
// given kinds, or of all if none is given, never see a later write. Its writes
// reach the cluster as usual, and [Client.Live] reads past the cache.
//
//	stale := cluster.Lagging(&corev1.Pod{})
func (c *Client) Lagging(kinds ...reconcilekit.Object) *Client {
	lagging := *c
	if c.cluster == nil {
		return &lagging
	}
	frozen := map[schema.GroupKind]bool{}
	for i, obj := range kinds {
		kind, err := c.cluster.server.KindOf(obj)
		if err == nil && kind.Version == "" {
			err = fmt.Errorf("the kind of %T is unknown: set its TypeMeta", obj)
		}
		if err != nil {
			lagging.err = fmt.Errorf("reconciletest: Lagging: kinds[%d]: %w", i, err)
			return &lagging
		}
		frozen[kind.GroupKind()] = true
	}
	now := c.cluster.server.Revision()
	lagging.revision = func(kind schema.GroupKind) int64 {
		if len(frozen) == 0 || frozen[kind] {
			return min(now, c.revisionOf(kind))
		}
		return c.revisionOf(kind)
	}
	return &lagging
}

// Live returns a reader that goes past the cache of c, or nil if c has none. It is
// what a Sync reads from when its Live option is nil. Its calls are intercepted
// like those of c.
func (c *Client) Live() reconcilekit.Reader {
	if c.revision == nil {
		return nil
	}
	live := *c
	live.revision = nil
	return &live
}

// Intercept returns a client like c that hands each call to handle, where do
// carries it out. To fail a call, return an error instead of calling do; to lose
// the reply, return one afterwards; to race with it, edit the cluster first.
func (c *Client) Intercept(handle func(call Call, do func() error) error) *Client {
	intercepted := *c
	if inner := c.intercept; handle != nil {
		intercepted.intercept = func(call Call, cached bool, do func() error) error {
			if inner == nil {
				return handle(call, do)
			}
			return handle(call, func() error { return inner(call, cached, do) })
		}
	}
	return &intercepted
}

func (c *Client) usable(ctx context.Context) error {
	switch {
	case c.cluster == nil:
		return errors.New("reconciletest: a Cluster or Client must come from NewCluster")
	case c.cluster.seedErr != nil:
		return c.cluster.seedErr
	case c.err != nil:
		return c.err
	}
	return ctx.Err()
}

func (c *Client) revisionOf(kind schema.GroupKind) int64 {
	if c.revision == nil {
		return apiserver.Latest
	}
	return c.revision(kind)
}

func (c *Client) send(verb Verb, req apiserver.Request, do func() error) error {
	if c.intercept == nil {
		return do()
	}
	return c.intercept(callOf(verb, req), c.revision != nil, do)
}

// write hands the reply to obj only once the call is known to have succeeded, so
// that a lost reply really is lost.
func (c *Client) write(ctx context.Context, verb Verb, obj reconcilekit.Object, do func(apiserver.Request) (reconcilekit.Object, error)) error {
	if err := c.usable(ctx); err != nil {
		return err
	}
	kind, err := c.cluster.server.KindOf(obj)
	if err != nil {
		return err
	}
	req := apiserver.Request{By: c.by, Manager: c.by, Kind: kind, Key: kind.Address(apiserver.KeyOf(obj))}
	var reply reconcilekit.Object
	err = c.send(verb, req, func() (err error) {
		reply, err = do(req)
		return err
	})
	if err != nil || reply == nil {
		return err
	}
	return c.cluster.server.Deliver(kind, reply, obj)
}
