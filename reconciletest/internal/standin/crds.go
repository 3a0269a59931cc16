package standin

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

func (s *step) syncCRDs() {
	for _, crd := range apiserver.AllOf[*unstructured.Unstructured](s.server, builtin.CRD) {
		if !terminating(crd) {
			s.establish(crd)
		} else if slices.Contains(crd.GetFinalizers(), builtin.CRDCleanup) {
			s.cleanUp(crd)
		}
	}
}

func (s *step) establish(crd *unstructured.Unstructured) {
	names, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "names")
	accepted, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "status", "acceptedNames")
	if reflect.DeepEqual(names, accepted) {
		return
	}
	condition := func(kind, reason string) map[string]any {
		return map[string]any{"type": kind, "status": "True", "reason": reason, "lastTransitionTime": s.now.UTC().Format(time.RFC3339)}
	}
	edit(s, apiserver.UpdateStatus, crd, func(crd *unstructured.Unstructured) {
		crd.Object["status"] = map[string]any{
			"acceptedNames": names,
			"conditions":    []any{condition("NamesAccepted", "NoConflicts"), condition("Established", "InitialNamesAccepted")},
		}
	})
}

func (s *step) cleanUp(crd *unstructured.Unstructured) {
	objects := s.server.All(builtin.AsDefinition(crd).Defines(), apiserver.Latest)
	for _, obj := range objects {
		s.delete(obj, apiserver.DeleteOptions{})
	}
	if len(objects) == 0 {
		s.removeFinalizer(crd, builtin.CRDCleanup)
	}
}
