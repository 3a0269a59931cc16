package ctrltest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A cache reads as a manager's does, from whatever revision its source is at.
type cache struct {
	source *reconciletest.Client
	kinds  client.Client

	mu      sync.Mutex
	indexes map[indexKey]client.IndexerFunc
}

// A manager has an informer, with indexes of its own, for each form of each kind.
type indexKey struct {
	kind        schema.GroupVersionKind
	form, field string
}

func formOf(obj runtime.Object) string {
	switch obj.(type) {
	case runtime.Unstructured:
		return "unstructured"
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return "metadata-only"
	}
	return "typed"
}

// kindOf returns the kind of an object or of a list's items, if it is served.
func (c *cache) kindOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	kind, err := c.kinds.GroupVersionKindFor(obj)
	if err != nil {
		return kind, err
	}
	if _, isList := obj.(client.ObjectList); isList && meta.IsListType(obj) {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	_, err = c.kinds.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	return kind, err
}

// blank returns a new value of the Go type of obj, so that a failed read leaves obj alone.
func blank[T runtime.Object](obj T, kind schema.GroupVersionKind) T {
	fresh := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(T)
	fresh.GetObjectKind().SetGroupVersionKind(kind)
	return fresh
}

func listKind(kind schema.GroupVersionKind) schema.GroupVersionKind {
	return kind.GroupVersion().WithKind(kind.Kind + "List")
}

func (c *cache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	kind, err := c.kindOf(obj)
	if err != nil {
		return err
	}
	found := blank(obj, kind)
	if err := c.source.Get(ctx, key, found); err != nil {
		return err
	}
	found.GetObjectKind().SetGroupVersionKind(kind)
	reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(found).Elem())
	return nil
}

func (c *cache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	options := new(client.ListOptions).ApplyOptions(opts)
	if options.Continue != "" {
		return errors.New("ctrltest: a manager's cache takes no continue token: page through APIReader")
	}
	kind, err := c.kindOf(list)
	if err != nil {
		return err
	}
	matches, err := c.matcher(kind, formOf(list), options.FieldSelector)
	if err != nil {
		return err
	}
	found := blank(list, listKind(kind))
	if err := c.source.List(ctx, options.Namespace, options.LabelSelector, found); err != nil {
		return err
	}
	items, err := meta.ExtractList(found)
	if err != nil {
		return err
	}
	items = slices.DeleteFunc(items, func(item runtime.Object) bool {
		// Unlike the server, a cache finds no cluster-scoped object in a namespace.
		obj := item.(client.Object)
		return options.Namespace != "" && obj.GetNamespace() == "" || !matches(obj)
	})
	if options.Limit > 0 {
		items = items[:min(int64(len(items)), options.Limit)]
	}
	for _, item := range items {
		item.GetObjectKind().SetGroupVersionKind(kind)
	}
	list.SetContinue("continue-not-supported")
	return meta.SetList(list, items)
}

func (c *cache) addIndex(obj client.Object, field string, values client.IndexerFunc) error {
	kind, err := c.kindOf(obj)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := indexKey{kind, formOf(obj), field}
	if c.indexes[key] != nil {
		return fmt.Errorf("ctrltest: %s already has the index %q", kind.Kind, field)
	}
	c.indexes[key] = values
	return nil
}

// matcher turns a field selector into lookups in indexes.
func (c *cache) matcher(kind schema.GroupVersionKind, form string, selector fields.Selector) (func(client.Object) bool, error) {
	var terms fields.Requirements
	if selector != nil {
		terms = selector.Requirements()
		inexact := func(term fields.Requirement) bool { return term.Operator == selection.NotEquals }
		if len(terms) == 0 || slices.ContainsFunc(terms, inexact) {
			return nil, fmt.Errorf("ctrltest: a manager's cache selects only on exact values of fields, not on %q", selector)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	indexes := make([]client.IndexerFunc, len(terms))
	for i, term := range terms {
		if indexes[i] = c.indexes[indexKey{kind, form, term.Field}]; indexes[i] == nil {
			return nil, fmt.Errorf("ctrltest: the cache has no index %q of %s %s objects: add it with IndexField", term.Field, form, kind.Kind)
		}
	}
	return func(obj client.Object) bool {
		for i, term := range terms {
			if !slices.Contains(indexes[i](obj), term.Value) {
				return false
			}
		}
		return true
	}, nil
}
