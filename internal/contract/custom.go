package contract

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func customCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"a custom resource's generation and status": customStatus,
		"a custom resource's preconditions":         customPreconditions,
		"a custom resource's patches":               customPatches,
		"a cluster-scoped kind without status":      customWithoutStatus,
		"a CRD takes its objects with it":           deletedDefinition,
	}
}

func customStatus(s *suite) {
	widget := s.widget()
	assert.NotContains(s, widget.Object, "status")
	assert.EqualValues(s, 1, widget.GetGeneration())

	before := widget.GetResourceVersion()
	widget.Object["status"] = map[string]any{"phase": "Ignored"}
	widget.SetLabels(map[string]string{})
	s.ok(s.update(widget))
	assert.Equal(s, before, widget.GetResourceVersion())

	widget.Object["status"], widget.Object["spec"] = map[string]any{"phase": "Ready"}, map[string]any{"size": int64(2)}
	widget.SetLabels(map[string]string{"a": "b"})
	widget.SetAnnotations(map[string]string{"a": "b"})
	s.ok(s.UpdateStatus(s.Context(), widget))
	assert.Equal(s, map[string]any{"phase": "Ready"}, widget.Object["status"])
	assert.Equal(s, map[string]any{"size": int64(1)}, widget.Object["spec"])
	assert.Empty(s, widget.GetLabels())
	assert.Empty(s, widget.GetAnnotations())

	before = widget.GetResourceVersion()
	s.ok(s.UpdateStatus(s.Context(), widget))
	assert.Equal(s, before, widget.GetResourceVersion())

	s.ok(s.merge(widget, `{"metadata":{"annotations":{"a":"b"}}}`))
	assert.EqualValues(s, 1, widget.GetGeneration())
	s.ok(s.merge(widget, `{"extra":true}`))
	assert.EqualValues(s, 2, widget.GetGeneration())
}

func customPreconditions(s *suite) {
	widget := s.widget()
	stale := clone(widget)
	s.ok(s.merge(widget, `{"spec":{"size":2}}`))
	s.refused(metav1.StatusReasonConflict, s.update(clone(stale)))
	s.refused(metav1.StatusReasonConflict, s.UpdateStatus(s.Context(), clone(stale)))
	stale.SetResourceVersion("")
	s.refused(metav1.StatusReasonInvalid, s.update(clone(stale)))
	s.refused(metav1.StatusReasonInvalid, s.UpdateStatus(s.Context(), clone(stale)))
}

func customPatches(s *suite) {
	widget := s.widget()
	s.ok(s.merge(widget, `{"spec":{"big":9007199254740993,"list":[1]},"metadata":{"unknown":1}}`))
	s.ok(s.Patch(s.Context(), widget, types.JSONPatchType, []byte(`[{"op":"add","path":"/spec/list/-","value":2.5}]`)))
	s.refused(metav1.StatusReasonUnsupportedMediaType, s.Patch(s.Context(), widget, types.StrategicMergePatchType, []byte(`{}`)))

	list := listOf(group+"/v1", "WidgetList")
	s.ok(s.List(s.Context(), s.Namespace, nil, list))
	require.Len(s, list.Items, 1)
	assert.Equal(s, map[string]any{"size": int64(1), "big": int64(9007199254740993), "list": []any{int64(1), 2.5}}, list.Items[0].Object["spec"])
	assert.NotContains(s, list.Items[0].Object["metadata"], "unknown")
}

func customWithoutStatus(s *suite) {
	s.define(definition("Gadget", "Cluster", map[string]any{}))
	gadget := s.custom("Gadget", s.Namespace)
	s.ok(s.create(gadget))
	assert.Empty(s, gadget.GetNamespace())
	assert.Equal(s, map[string]any{"phase": "Given"}, gadget.Object["status"])
	s.refused(metav1.StatusReasonNotFound, s.UpdateStatus(s.Context(), gadget))
	s.ok(s.merge(gadget, `{"status":{"phase":"Ready"}}`))
	assert.EqualValues(s, 2, gadget.GetGeneration())
}

func deletedDefinition(s *suite) {
	kind := "Brief" + strings.ReplaceAll(s.Namespace, "-", "") + "a"
	misnamed := definition(kind, "Namespaced", map[string]any{})
	misnamed.SetName("other." + group)
	s.refused(metav1.StatusReasonInvalid, s.create(misnamed))

	crd, obj := definition(kind, "Namespaced", map[string]any{}), s.custom(kind, "one")
	s.define(crd)
	s.refused(metav1.StatusReasonInvalid, s.merge(crd, `{"spec":{"scope":"Cluster"}}`))
	obj.SetFinalizers([]string{finalizer})
	s.ok(s.create(obj))
	s.ok(s.deleteByName(crd))
	s.await(obj, "is being deleted", func() bool { return obj.GetDeletionTimestamp() != nil })
	s.ok(s.get(crd))
	s.ok(s.merge(obj, `{"metadata":{"finalizers":null}}`))
	s.awaitGone(crd)
}
