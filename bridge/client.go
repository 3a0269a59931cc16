package bridge

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
)

// Client is a [reconcilekit.Client] and a [reconcilekit.StatusWriter] over a
// controller-runtime client. Make one with [NewClient]. It is as safe for
// concurrent use as what it wraps, and returns that client's errors unchanged.
type Client struct {
	Reader
	kinds                                kindFinder // nil if the client has no such method
	create, update, updateStatus, remove write
	dryCreate, evict                     write
	resize                               func(patch []byte) write
	patch, dryPatch                      func(kind types.PatchType, data []byte) write
}

// write is one call of the framework's client with its type arguments hidden.
type write func(ctx context.Context, obj reconcilekit.Object) error

// deleteFields are the fields of client.DeleteOptions that we set.
type deleteFields struct {
	Preconditions     *metav1.Preconditions
	PropagationPolicy *metav1.DeletionPropagation
}

// NewClient adapts a client.Client, or anything that embeds one, such as a
// scaffolded reconciler. It is cheap enough to call on every pass.
//
// If c is nil, or its options are not shaped like controller-runtime's, every
// call returns an error that says so.
func NewClient[
	Obj reconcilekit.Object, List, Patch any,
	Status interface {
		Update(context.Context, Obj, ...StatusOpt) error
	},
	GetOpt, CreateOpt, UpdateOpt, PatchOpt, StatusOpt any,
	ListOpt interface{ ApplyToList(*ListOpts) },
	DeleteOpt interface{ ApplyToDelete(*DeleteOpts) },
	ListOpts, DeleteOpts any,
](
	c frameworkClient[Obj, List, Patch, Status, GetOpt, ListOpt, CreateOpt, UpdateOpt, PatchOpt, DeleteOpt],
) *Client {
	reader := NewReader[Obj, List, GetOpt, ListOpt](c)
	deleteOption, err := optionMaker[DeleteOpt, DeleteOpts, deleteFields]()
	if _, ok := any(rawPatch[Obj]{}).(Patch); !ok {
		err = fmt.Errorf("bridge: %v is not an interface of the methods Type and Data", reflect.TypeFor[Patch]())
	}
	if reader.reads == nil || err != nil {
		return &Client{Reader: Reader{err: cmp.Or(reader.err, err)}}
	}
	kinds, _ := c.(kindFinder)
	return &Client{
		Reader:       *reader,
		kinds:        kinds,
		create:       erase(func(ctx context.Context, obj Obj) error { return c.Create(ctx, obj) }),
		dryCreate:    dryRunner("ApplyToCreate", c.Create),
		evict:        evictor[Obj](c),
		resize:       resizer[Obj](c),
		update:       erase(func(ctx context.Context, obj Obj) error { return c.Update(ctx, obj) }),
		updateStatus: erase(func(ctx context.Context, obj Obj) error { return c.Status().Update(ctx, obj) }),
		remove: erase(func(ctx context.Context, obj Obj) error {
			return c.Delete(ctx, obj, deleteOption(deleteFieldsOf(obj)))
		}),
		patch: func(kind types.PatchType, data []byte) write {
			patch, _ := any(rawPatch[Obj]{kind, data}).(Patch)
			return erase(func(ctx context.Context, obj Obj) error { return c.Patch(ctx, obj, patch) })
		},
		dryPatch: func(kind types.PatchType, data []byte) write {
			patch, _ := any(rawPatch[Obj]{kind, data}).(Patch)
			return dryRunner("ApplyToPatch", func(ctx context.Context, obj Obj, opts ...PatchOpt) error { return c.Patch(ctx, obj, patch, opts...) })
		},
	}
}

// Create creates obj and replaces it with what the server stored.
func (c *Client) Create(ctx context.Context, obj reconcilekit.Object) error {
	return c.do(ctx, c.create, obj)
}

// Update writes obj, apart from a status subresource, and replaces it with what
// the server stored.
func (c *Client) Update(ctx context.Context, obj reconcilekit.Object) error {
	return c.do(ctx, c.update, obj)
}

// UpdateStatus writes the status subresource of obj and replaces obj with what
// the server stored.
func (c *Client) UpdateStatus(ctx context.Context, obj reconcilekit.Object) error {
	return c.do(ctx, c.updateStatus, obj)
}

// Patch sends patch, byte for byte, for the object that obj names, and replaces
// obj with what the server stored.
func (c *Client) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	return c.do(ctx, func(ctx context.Context, obj reconcilekit.Object) error { return c.patch(kind, patch)(ctx, obj) }, obj)
}

// Delete deletes obj and leaves its dependents to the garbage collector
// (background propagation). The UID and resourceVersion of obj, where set, are
// preconditions: an object that was recreated or edited since gives a Conflict.
func (c *Client) Delete(ctx context.Context, obj reconcilekit.Object) error {
	return c.do(ctx, c.remove, obj)
}

// Concurrency is the most writes that a Sync makes at once: 16 for a client.Client,
// which is safe for that, and 1 for a stand-in that has only some of its methods.
func (c *Client) Concurrency() int {
	if c.kinds == nil {
		return 1
	}
	return 16
}

func (c *Client) do(ctx context.Context, call write, obj reconcilekit.Object) error {
	if c.patch == nil {
		return cmp.Or(c.err, errNoClient)
	}
	return call(ctx, obj)
}

func erase[Obj any](call func(context.Context, Obj) error) write {
	return func(ctx context.Context, ours reconcilekit.Object) error {
		obj, err := as[Obj](ours)
		if err != nil {
			return err
		}
		return call(ctx, obj)
	}
}

func deleteFieldsOf(obj metav1.Object) deleteFields {
	var preconditions metav1.Preconditions
	if uid := obj.GetUID(); uid != "" {
		preconditions.UID = &uid
	}
	if version := obj.GetResourceVersion(); version != "" {
		preconditions.ResourceVersion = &version
	}
	return deleteFields{&preconditions, ptr.To(metav1.DeletePropagationBackground)}
}
