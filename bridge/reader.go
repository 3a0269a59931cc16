package bridge

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
)

// Reader is a [reconcilekit.Reader] over a controller-runtime reader. Make one
// with [NewReader]. It is as safe for concurrent use as what it wraps, and
// returns that reader's errors unchanged.
type Reader struct {
	reads reads
	err   error // why reads is nil
}

// reads hides the framework's type arguments from the exported types.
type reads interface {
	get(ctx context.Context, key types.NamespacedName, into runtime.Object) error
	list(ctx context.Context, fields listFields, into runtime.Object) error
}

// listFields are the fields of client.ListOptions that we set.
type listFields struct {
	Namespace     string
	LabelSelector labels.Selector
}

// NewReader adapts a client.Reader: a cache, or the manager's GetAPIReader,
// which is the uncached reader that the Live option of every Sync asks for.
//
// If r is nil, or its options are not shaped like controller-runtime's, every
// call returns an error that says so.
func NewReader[Obj, List, GetOpt any, ListOpt interface{ ApplyToList(*ListOpts) }, ListOpts any](
	r frameworkReader[Obj, List, GetOpt, ListOpt],
) *Reader {
	if nilcheck.IsNil(r) {
		return &Reader{}
	}
	option, err := optionMaker[ListOpt, ListOpts, listFields]()
	if err != nil {
		return &Reader{err: err}
	}
	return &Reader{reads: frameworkReads[Obj, List, GetOpt, ListOpt]{r, option}}
}

// Get replaces into with the object named key. Nothing that into held survives,
// unless Get fails, which leaves it as it was.
func (r *Reader) Get(ctx context.Context, key types.NamespacedName, into reconcilekit.Object) error {
	return r.replace(into, func(blank runtime.Object) error { return r.reads.get(ctx, key, blank) })
}

// List replaces into with the objects that match selector in namespace, or in
// all namespaces if that is empty. On an error into is left as it was.
//
// A nil selector matches everything and [labels.Nothing] matches nothing. A
// selector with an invalid key or value is a BadRequest error.
func (r *Reader) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	if selector == nil {
		selector = labels.Everything()
	}
	return r.replace(into, func(blank runtime.Object) error {
		requirements, selectable := selector.Requirements()
		if !selectable {
			// Nothing prints as "", which the API server reads as everything.
			return ctx.Err()
		}
		if err := validate(requirements); err != nil {
			return err
		}
		return r.reads.list(ctx, listFields{namespace, selector}, blank)
	})
}

// replace reads into a blank object and then overwrites into with it, because
// decoding into a used object keeps the fields that the answer leaves out.
func (r *Reader) replace(into runtime.Object, read func(blank runtime.Object) error) error {
	if r.reads == nil {
		return cmp.Or(r.err, errNoClient)
	}
	if _, err := as[runtime.Object](into); err != nil {
		return err
	}
	target := reflect.ValueOf(into).Elem()
	fresh := reflect.New(target.Type())
	blank, _ := fresh.Interface().(runtime.Object)
	// The kind is all that tells an unstructured or metadata-only read what to fetch.
	blank.GetObjectKind().SetGroupVersionKind(into.GetObjectKind().GroupVersionKind())
	if err := read(blank); err != nil {
		return err
	}
	target.Set(fresh.Elem())
	return nil
}

// validate refuses what would change meaning on its way to the server as text:
// labels.SelectorFromSet accepts the value "a,b", which is then two requirements.
func validate(requirements labels.Requirements) error {
	for _, r := range requirements {
		if _, err := labels.NewRequirement(r.Key(), r.Operator(), r.ValuesUnsorted()); err != nil {
			return apierrors.NewBadRequest(fmt.Sprintf("invalid label selector: %v", err))
		}
	}
	return nil
}

type frameworkReads[Obj, List, GetOpt, ListOpt any] struct {
	reader     frameworkReader[Obj, List, GetOpt, ListOpt]
	listOption func(listFields) ListOpt
}

func (f frameworkReads[Obj, _, _, _]) get(ctx context.Context, key types.NamespacedName, into runtime.Object) error {
	obj, err := as[Obj](into)
	if err != nil {
		return err
	}
	return f.reader.Get(ctx, key, obj)
}

func (f frameworkReads[_, List, _, _]) list(ctx context.Context, fields listFields, into runtime.Object) error {
	list, err := as[List](into)
	if err != nil {
		return err
	}
	return f.reader.List(ctx, list, f.listOption(fields))
}
