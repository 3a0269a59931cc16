package apiserver

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// A ServedKind is a kind as discovery tells of it. The package above documents its fields.
type ServedKind struct {
	schema.GroupVersionKind
	Namespaced bool
	CRD        *unstructured.Unstructured
}

// ServedKinds returns, in order, the built-in kinds, each version that a CRD
// serves, and the other kinds of which there has been an object.
func (s *Server) ServedKinds() []ServedKind {
	served := []ServedKind{{GroupVersionKind: builtin.CRD.WithVersion("v1")}}
	known := map[schema.GroupKind]bool{builtin.CRD: true}
	for name, kind := range builtins().byName {
		served, known[name] = append(served, ServedKind{GroupVersionKind: kind.GroupVersionKind, Namespaced: kind.scope == namespaced}), true
	}
	for _, crd := range AllOf[*unstructured.Unstructured](s, builtin.CRD) {
		definition := builtin.AsDefinition(crd)
		known[definition.Defines()] = true
		for _, version := range definition.ServedVersions() {
			served = append(served, ServedKind{definition.Defines().WithVersion(version), definition.Namespaced(), crd})
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, t := range s.tables {
		if !known[name] {
			served = append(served, ServedKind{GroupVersionKind: t.gvk, Namespaced: t.ordered[0].key.Namespace != ""})
		}
	}
	slices.SortFunc(served, func(a, b ServedKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Version, b.Version))
	})
	return served
}
