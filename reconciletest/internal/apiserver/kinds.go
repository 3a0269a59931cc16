package apiserver

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

type scope int

const (
	eitherScope scope = iota // a custom kind without a CRD: each object says
	namespaced
	clusterWide
)

// Kind is what the server knows about a kind.
type Kind struct {
	schema.GroupVersionKind
	goType        reflect.Type // nil for a custom kind
	scope         scope
	hasStatus     bool
	hasGeneration bool
}

// A customType is the kind that a Go type outside k8s.io/api stands for.
type customType struct {
	gvk      schema.GroupVersionKind
	inScheme bool
}

// Address drops the namespace from the key of a cluster-scoped object, as clients do.
func (k *Kind) Address(key types.NamespacedName) types.NamespacedName {
	if k.scope == clusterWide {
		key.Namespace = ""
	}
	return key
}

func (k *Kind) resource() schema.GroupResource {
	plural, _ := meta.UnsafeGuessKindToResource(k.GroupVersionKind)
	return plural.GroupResource()
}

// AddScheme teaches the server the kinds of the scheme's Go types.
func (s *Server) AddScheme(scheme *runtime.Scheme) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for gvk, goType := range scheme.AllKnownTypes() {
		s.goTypes[goType] = customType{gvk: gvk, inScheme: true}
	}
}

// KindOf returns the kind of obj. For a Go type that the server cannot place,
// the result has no version: there is nothing of it to read, and it cannot be written.
func (s *Server) KindOf(obj runtime.Object) (*Kind, error) {
	goType, err := structOf(obj)
	if err != nil {
		return nil, err
	}
	return s.resolve(goType, obj.GetObjectKind().GroupVersionKind())
}

// KindOfItems returns the kind of a list's items.
func (s *Server) KindOfItems(list runtime.Object) (*Kind, error) {
	if _, err := structOf(list); err != nil {
		return nil, err
	}
	items, err := meta.GetItemsPtr(list)
	if err != nil {
		return nil, fmt.Errorf("%T is not a list: %w", list, err)
	}
	item := reflect.TypeOf(items).Elem().Elem()
	if item.Kind() == reflect.Pointer {
		item = item.Elem()
	}
	if !reflect.PointerTo(item).Implements(reflect.TypeFor[Object]()) {
		return nil, fmt.Errorf("the items of %T are not API objects", list)
	}
	gvk := list.GetObjectKind().GroupVersionKind()
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	return s.resolve(item, gvk)
}

func structOf(obj runtime.Object) (reflect.Type, error) {
	v := reflect.ValueOf(obj)
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return nil, fmt.Errorf("want a non-nil pointer to an API object, got %T", obj)
	}
	return v.Type().Elem(), nil
}

// isGeneric reports whether a Go type stands for any kind.
func isGeneric(goType reflect.Type) bool {
	return goType == reflect.TypeFor[unstructured.Unstructured]() || goType == reflect.TypeFor[metav1.PartialObjectMetadata]()
}

func (s *Server) resolve(goType reflect.Type, gvk schema.GroupVersionKind) (*Kind, error) {
	if kind := builtins().byType[goType]; kind != nil {
		return kind, nil
	}
	if !isGeneric(goType) {
		gvk = s.learn(goType, gvk)
	} else if gvk.Kind == "" || gvk.Version == "" {
		return nil, errors.New("apiVersion and kind are required in unstructured data")
	}
	kind := builtins().byName[gvk.GroupKind()]
	if kind == nil || gvk.Version == "" {
		return s.customKind(gvk), nil
	}
	if kind.Version != gvk.Version {
		return nil, &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
	}
	return kind, nil
}

// learn remembers a TypeMeta, or supplies a missing one: from a scheme, from an
// earlier object of the Go type, or from the stored kind that has the type's name.
func (s *Server) learn(goType reflect.Type, gvk schema.GroupVersionKind) schema.GroupVersionKind {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, isKnown := s.goTypes[goType]
	if gvk.Kind != "" && gvk.Version != "" {
		if !isKnown {
			s.goTypes[goType] = customType{gvk: gvk}
		}
		return gvk
	}
	if isKnown {
		return known.gvk
	}
	var namesakes []schema.GroupVersionKind
	for kind, t := range s.tables {
		if kind.Kind == goType.Name() && builtins().byName[kind] == nil {
			namesakes = append(namesakes, t.gvk)
		}
	}
	if len(namesakes) == 1 {
		return namesakes[0]
	}
	return schema.GroupVersionKind{Group: goType.PkgPath(), Kind: goType.Name()}
}

func (s *Server) customKind(gvk schema.GroupVersionKind) *Kind {
	kind := &Kind{GroupVersionKind: gvk, hasStatus: true, hasGeneration: true}
	if gvk.GroupKind() == builtin.CRD {
		kind.scope = clusterWide
	} else if crd := s.definitionOf(gvk.GroupKind()); crd != nil {
		kind.scope, kind.hasStatus = clusterWide, crd.HasStatus(gvk.Version)
		if crd.Namespaced() {
			kind.scope = namespaced
		}
	}
	return kind
}

func (s *Server) definitionOf(kind schema.GroupKind) *builtin.Definition {
	for _, obj := range s.All(builtin.CRD, Latest) {
		if crd := builtin.AsDefinition(obj); crd.Defines() == kind {
			return crd
		}
	}
	return nil
}

// Resolvable reports whether an object in a namespace, or in none, can have an
// owner of a kind. A custom kind counts as installed once it has a CRD or has had an object.
func (s *Server) Resolvable(owner schema.GroupKind, namespace string) bool {
	kind := builtins().byName[owner]
	if kind == nil {
		kind = s.customKind(owner.WithVersion(""))
	}
	if kind.scope == eitherScope {
		return s.LastChange(owner) > 0
	}
	return kind.scope == clusterWide || namespace != ""
}

// RequestFor addresses an object that is in its stored form.
func (s *Server) RequestFor(by string, obj Object) Request {
	kind := builtins().byType[reflect.TypeOf(obj).Elem()]
	if kind == nil {
		kind = s.customKind(obj.GetObjectKind().GroupVersionKind())
	}
	return Request{By: by, Kind: kind, Key: KeyOf(obj)}
}
