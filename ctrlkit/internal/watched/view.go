package watched

import (
	"cmp"
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// View is one owner's way into the cache, and a reconcilekit.Reader. It is safe
// for concurrent use.
type View struct {
	cache *Cache
	owner types.NamespacedName

	mu             sync.Mutex
	thisPass, last map[read]*subscription
	unseen         map[*store]*writes
}

// read identifies a Get by its key, or a List by its namespace and selector.
type read struct {
	kind     schema.GroupKind
	key      types.NamespacedName
	selector string
}

// View returns a view that has read nothing.
func (c *Cache) View(owner types.NamespacedName) *View {
	return &View{cache: c, owner: owner, thisPass: map[read]*subscription{}, last: map[read]*subscription{}, unseen: map[*store]*writes{}}
}

// EndPass stops waking the owner for whatever it has not read since the last call.
// Two calls in a row leave nothing of the view in the cache.
func (v *View) EndPass() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, sub := range v.last {
		v.cache.readers.remove(sub)
	}
	clear(v.last)
	v.last, v.thisPass = v.thisPass, v.last
}

// subscribe comes before the read, so that no change falls between the two.
func (v *View) subscribe(kind schema.GroupKind, key types.NamespacedName, selector labels.Selector) {
	r := read{kind: kind, key: key}
	if selector != nil {
		r.selector = selector.String()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.thisPass[r] = cmp.Or(v.thisPass[r], v.last[r]); v.thisPass[r] == nil {
		v.thisPass[r] = v.cache.readers.add(v.owner, kind, key, selector)
	}
	delete(v.last, r)
}

// List watches, and keeps, only objects that have the labels which selector asks for.
func (v *View) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	if selector == nil {
		selector = labels.Everything()
	}
	t, err := v.cache.targetOf(into, namespace)
	if err != nil {
		return err
	}
	requirements, selectable := selector.Requirements()
	if !selectable {
		return setList(into, t.kind, nil)
	}
	for _, r := range requirements {
		if _, err := labels.NewRequirement(r.Key(), r.Operator(), r.ValuesUnsorted()); err != nil {
			return apierrors.NewBadRequest("invalid label selector: " + err.Error())
		}
	}
	v.subscribe(t.kind.GroupKind(), types.NamespacedName{Namespace: t.namespace}, selector)
	s, err := v.cache.covering(ctx, v.cache.scopeOf(t.kind, t.form, t.namespace), requiredKeys(selector))
	if err != nil {
		return err
	}
	v.awaitWrites(ctx, s)
	found := s.list(t.namespace, selector)
	slices.SortFunc(found, func(a, b client.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return setList(into, t.kind, found)
}

// Get finds any object. Of those that no List keeps, it watches only the names, and
// fetches the one that is asked for when it has changed.
func (v *View) Get(ctx context.Context, key types.NamespacedName, into client.Object) error {
	return v.get(ctx, key, into, v.fetch)
}

// GetListed is Get among the objects that lists keep. Any other is NotFound.
func (v *View) GetListed(ctx context.Context, key types.NamespacedName, into client.Object) error {
	return v.get(ctx, key, into, func(context.Context, target, types.NamespacedName) (client.Object, error) { return nil, nil })
}

func (v *View) get(ctx context.Context, key types.NamespacedName, into client.Object,
	otherwise func(context.Context, target, types.NamespacedName) (client.Object, error),
) error {
	t, err := v.cache.targetOf(into, key.Namespace)
	if err != nil {
		return err
	}
	if key.Namespace = t.namespace; key.Name == "" {
		return apierrors.NewBadRequest("a " + t.kind.Kind + " cannot be read without a name")
	}
	v.subscribe(t.kind.GroupKind(), key, nil)
	for _, s := range v.cache.running(v.cache.scopeOf(t.kind, t.form, t.namespace)) {
		v.awaitWrites(ctx, s)
		if obj := s.get(key); obj != nil {
			return setObject(into, t.kind, obj)
		}
	}
	obj, err := otherwise(ctx, t, key)
	switch {
	case err != nil:
		return err
	case obj == nil:
		return apierrors.NewNotFound(t.resource, key.Name)
	}
	return setObject(into, t.kind, obj)
}

func (v *View) fetch(ctx context.Context, t target, key types.NamespacedName) (client.Object, error) {
	names, err := v.cache.covering(ctx, v.cache.scopeOf(t.kind, namesOnly, t.namespace), nil)
	if err != nil {
		return nil, err
	}
	v.awaitWrites(ctx, names)
	names.mu.RLock()
	exists, known := names.objects[key] != nil, names.fetched[key]
	names.mu.RUnlock()
	if !exists || known != nil {
		return known, nil
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(t.kind)
	if err := v.cache.config.Server.Get(ctx, key, obj); err != nil {
		return nil, err
	}
	names.mu.Lock()
	defer names.mu.Unlock()
	if name := names.objects[key]; name != nil && name.GetResourceVersion() == obj.GetResourceVersion() {
		names.fetched[key] = obj
	}
	return obj, nil
}
