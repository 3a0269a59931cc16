package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// runSync is the heart of a user's reconciler. status is the one in owner.
//
// Most plots keep the status beside the cluster, since encoding it after every
// pass would take as long as all the planning.
func runSync[S any](ctx context.Context, c *client, owner reconcilekit.Object, status *S, sync func() (reconcilekit.Plan, S, error)) (time.Duration, error) {
	w := c.w
	if last, ok := w.status.(S); ok && !w.plot.publishes && w.statusOwner == owner.GetUID() {
		*status = last
	}
	plan, found, err := sync()
	w.end(plan, err)
	if ctx.Err() == nil {
		w.status, w.statusOwner = found, owner.GetUID()
	}
	if w.plot.publishes && !equality.Semantic.DeepEqual(*status, found) {
		*status = found
		err = errors.Join(err, c.UpdateStatus(ctx, owner))
	}
	return plan.RequeueAfter, err
}

// connect returns the clients of env, watched.
func (w *world) connect(env reconciletest.Env) (*client, reconcilekit.Reader) {
	c := env.Client.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Get || call.Verb == reconciletest.List || call.Verb == reconciletest.DryRunCreate || call.Verb == reconciletest.DryRunPatch {
			return do()
		}
		if w.race(call); w.beforeWrite != nil {
			w.beforeWrite()
		}
		defer w.loseStatusIfDoomed()
		err := do()
		w.pass.writeFailed = w.pass.writeFailed || err != nil
		return err
	})
	return &client{reader{c, w, false}, c}, reader{env.Live, w, true}
}

// A reader notes the reads of a pass.
type reader struct {
	from reconcilekit.Reader
	w    *world
	live bool
}

func (r reader) Get(ctx context.Context, key types.NamespacedName, into reconcilekit.Object) error {
	r.w.pass.readOwnerLive = r.w.pass.readOwnerLive || r.live && key.Name == ownerName
	if key.Name == namesake {
		return r.from.Get(ctx, key, into) // another owner that cannot be read counts as living
	}
	return r.note(r.from.Get(ctx, key, into))
}

func (r reader) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	if r.live {
		r.w.pass.liveLists = append(r.w.pass.liveLists, liveList{fmt.Sprintf("%T", into), selector})
	}
	return r.note(r.from.List(ctx, namespace, selector, into))
}

func (r reader) note(err error) error {
	r.w.loseStatusIfDoomed()
	r.w.pass.readFailed = r.w.pass.readFailed || ignoreNotFound(err) != nil
	return err
}

// A client checks that each write has its preconditions, whether or not this
// history would punish their absence.
type client struct {
	reader
	to *reconciletest.Client
}

func (c *client) Create(ctx context.Context, obj reconcilekit.Object) error {
	c.w.check(survivesLag, obj.GetName() != "", "the server is left to name a %T", obj)
	return c.to.Create(ctx, obj)
}

func (c *client) Update(ctx context.Context, obj reconcilekit.Object) error {
	c.w.check(touchesItsOwn, false, "%s is replaced, which would erase fields that we do not know", obj.GetName())
	return c.to.Update(ctx, obj)
}

func (c *client) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	// The note that a resize was refused holds for any version of the same pod.
	noted := bytes.Contains(patch, []byte(resizingKey)) && bytes.Contains(patch, []byte(`"uid"`))
	c.w.check(survivesLag, noted || bytes.Contains(patch, []byte(`"resourceVersion"`)), "a patch of %s has no precondition", obj.GetName())
	err := c.to.Patch(ctx, obj, kind, patch)
	c.w.pass.repairFailed = c.w.pass.repairFailed || err != nil && obj.GetName() == crdName
	return err
}

func (c *client) Delete(ctx context.Context, obj reconcilekit.Object) error {
	c.w.check(survivesLag, obj.GetUID() != "" && obj.GetResourceVersion() != "", "the deletion of %s lacks a precondition", obj.GetName())
	return c.to.Delete(ctx, obj)
}

func (c *client) UpdateStatus(ctx context.Context, obj reconcilekit.Object) error {
	c.w.check(survivesLag, obj.GetResourceVersion() != "", "the status of %s is written without a precondition", obj.GetName())
	return c.to.UpdateStatus(ctx, obj)
}
