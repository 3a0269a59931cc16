package bridge

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit"
)

// kindFinder is the method of client.Client that tells the kind of a Go type. Its
// Scheme method would do too, but a scaffolded reconciler hides that behind a field.
type kindFinder interface {
	GroupVersionKindFor(obj runtime.Object) (schema.GroupVersionKind, error)
}

// Live returns a reader that goes past the manager's cache. It is what a Sync reads
// from when its Live option is nil.
//
// It asks for every object as unstructured data, which controller-runtime does not
// cache unless Client.Cache.Unstructured is set. If it is, a List fails, and the Live
// option has to be set. Live returns nil for a client that lacks client.Client's
// method GroupVersionKindFor.
func (c *Client) Live() reconcilekit.Reader {
	if c.kinds == nil {
		return nil
	}
	return &Reader{reads: unstructuredReads{c.reads, c.kinds}}
}

var errCached = errors.New("bridge: the client caches unstructured objects too: set the Live option to bridge.NewReader(mgr.GetAPIReader())")

type unstructuredReads struct {
	inner reads
	kinds kindFinder
}

func (u unstructuredReads) get(ctx context.Context, key types.NamespacedName, into runtime.Object) error {
	var obj unstructured.Unstructured
	return u.through(&obj, into, func() error { return u.inner.get(ctx, key, &obj) })
}

func (u unstructuredReads) list(ctx context.Context, fields listFields, into runtime.Object) error {
	var list unstructured.UnstructuredList
	return u.through(&list, into, func() error {
		err := u.inner.list(ctx, fields, &list)
		// The server continues no list without a limit. The cache marks all of its own this way.
		if err == nil && list.GetContinue() != "" {
			return errCached
		}
		return err
	})
}

// through has read fill data as the kind of into, and decodes it into into.
func (u unstructuredReads) through(data, into runtime.Object, read func() error) error {
	kind, err := u.kinds.GroupVersionKindFor(into)
	if err != nil {
		return err
	}
	data.GetObjectKind().SetGroupVersionKind(kind)
	if err := read(); err != nil {
		return err
	}
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}
