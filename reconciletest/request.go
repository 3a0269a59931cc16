package reconciletest

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
)

// Request is a write with the options that the methods of a [Client] lack. It is
// for adapters to a framework's client, such as the package ctrlkit/ctrltest.
type Request struct {
	// Verb is [Create], [Update], [Patch], [Apply] or [Delete], or any if there are Steps.
	Verb Verb
	// Object is as in the method of that name. For Apply it is the unstructured
	// configuration. Its [Call] has its kind and name.
	Object reconcilekit.Object
	// Subresource is empty, "status", or "scale" for a write of the object itself that
	// managedFields put down to that subresource. For a pod it may also be "resize", or
	// "eviction" in a Create, which takes the options of a Delete. It is added to the verb of the Call.
	Subresource string
	// DryRun answers the request but stores nothing. The verb of its Call begins with "dry-run".
	DryRun bool
	// Manager owns the fields that it sets. The default is the name in [Write.By].
	Manager string
	// Force has an Apply take fields from other managers.
	Force bool
	// PatchType and Patch are as in [Client.Patch].
	PatchType types.PatchType
	Patch     []byte
	// Propagation is as in [Client.DeleteWith].
	Propagation metav1.DeletionPropagation
	// GracePeriodSeconds, unless nil, replaces that of a pod in a Delete.
	GracePeriodSeconds *int64
	// Steps, unless nil, carries out a request that the cluster does not know, such as the
	// deletion of a collection. Faults strike the request as one call: direct has neither them nor a cache.
	Steps func(direct *Client) error
}

// Send makes one call. Like the other writes, it replaces r.Object with the reply.
func (c *Client) Send(ctx context.Context, r Request) error {
	verb := strings.TrimSpace(string(r.Verb) + " " + r.Subresource)
	called := Verb(verb)
	if r.DryRun {
		called = dryRunPrefix + called
	}
	return c.write(ctx, called, r.Object, func(req apiserver.Request) (reconcilekit.Object, error) {
		req.Manager, req.DryRun = cmp.Or(r.Manager, req.Manager), r.DryRun
		server := c.cluster.server
		config, isUnstructured := r.Object.(*unstructured.Unstructured)
		isPod := req.Kind.GroupKind() == schema.GroupKind{Kind: "Pod"}
		known := r.Subresource == "" || r.Subresource == "status" || r.Subresource == "scale" || r.Subresource == "resize" && isPod
		if r.Subresource == "resize" && isPod {
			req.Admit = c.cluster.admitResize
		}
		switch {
		case r.Steps != nil:
			return nil, r.Steps(&Client{cluster: c.cluster, by: c.by})
		case verb == string(Create):
			return server.Create(req, r.Object)
		case verb == string(Delete), verb == string(EvictPod) && isPod:
			return nil, server.Delete(req, r.Object, apiserver.DeleteOptions{Propagation: r.Propagation, GraceSeconds: r.GracePeriodSeconds, Evict: r.Verb == Create})
		case r.Verb == Update && known:
			return server.Update(req, verb, r.Object)
		case r.Verb == Patch && known:
			return server.Patch(req, verb, r.PatchType, r.Patch)
		case r.Verb == Apply && known && isUnstructured:
			return server.Apply(req, verb, config, r.Force)
		}
		return nil, fmt.Errorf("reconciletest: Send: cannot %q a %T", verb, r.Object)
	})
}

// Kind is a kind that the cluster serves.
type Kind struct {
	schema.GroupVersionKind
	// Namespaced is its scope.
	Namespaced bool
	// CRD defines it, or is nil. It must not be modified.
	CRD *unstructured.Unstructured
}

// Kinds is the cluster's discovery: the built-in kinds, each version that a CRD
// serves, and any other kind of which there has been an object. It is not a call,
// so no fault strikes it.
func (c *Client) Kinds() []Kind {
	if c.cluster == nil {
		return nil
	}
	served := c.cluster.server.ServedKinds()
	kinds := make([]Kind, len(served))
	for i, kind := range served {
		kinds[i] = Kind(kind)
	}
	return kinds
}

// FieldWrite is a write as the function given to [Client.ManageFields] sees it.
type FieldWrite struct {
	// Manager and Subresource are those of the [Request]. A stand-in's manager is its name.
	Manager, Subresource string
	// Apply is whether Sent is a configuration to merge, and not the whole object.
	Apply, Force bool
	// HasStatus is whether the kind has a status subresource.
	HasStatus bool
	// Live is the stored object, or an empty one of the kind. CRD is as in [Kind].
	Live, Sent, CRD *unstructured.Unstructured
	// Time is by the cluster's clock.
	Time metav1.Time
}

// ManageFields has the whole cluster keep managedFields and serve [Apply], through a
// function that returns the object which a write makes, with its managedFields. It
// replaces the previous one. The schemas that this needs are in client-go, so the
// function comes from outside: ctrlkit/ctrltest has one.
//
// Objects that were there before, and those that the built-in stand-ins create, get
// managedFields when they are first applied.
func (c *Client) ManageFields(manage func(FieldWrite) (*unstructured.Unstructured, error)) {
	if c.cluster != nil && manage != nil {
		c.cluster.server.ManageFields(func(w apiserver.FieldWrite) (*unstructured.Unstructured, error) { return manage(FieldWrite(w)) })
	}
}
