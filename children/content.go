package children

import (
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

// contentOf returns what a child sets.
func (s *scope) contentOf(w *wanted) (map[string]any, error) {
	content, err := kinds.Content(w.Object)
	if err != nil {
		return nil, err
	}
	_, generic := w.Object.(runtime.Unstructured)
	if generic {
		var shape any = &metav1.PartialObjectMetadata{}
		if w.kind.BuiltIn {
			shape = reflect.New(w.kind.Type).Interface()
		}
		if err := kinds.Decode(content, shape); err != nil {
			return nil, fmt.Errorf("is not a well-formed %s: %w", w.kind.Kind, err)
		}
	}
	if template := podTemplateOf(content); template != nil {
		// Copied from the owner, our record would restart the pods whenever a kind is added.
		annotations, _, _ := unstructured.NestedFieldNoCopy(content, append(template, "metadata", "annotations")...)
		entries, _ := annotations.(map[string]any)
		maps.DeleteFunc(entries, func(key string, _ any) bool { return isOurKey(key) })
	}
	w.schema().Trim(content, !generic)
	if w.id.kind == kinds.Secret {
		foldStringData(content)
	}
	if _, ok := expires(w.id.kind, content); ok {
		content = withSpec(content, "ttlSecondsAfterFinished", noTTL)
	}
	given := &unstructured.Unstructured{Object: content}
	if w.id.kind == (schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}) {
		// Exported manifests have it. The Deployment controller would put its own value back without end.
		unstructured.RemoveNestedField(content, "metadata", "annotations", revisionAnnotation)
	}
	metadata := s.metadataOf(given, w.referenced)
	maps.DeleteFunc(content, func(name string, _ any) bool { return name == "apiVersion" || name == "kind" || name == "status" })
	content["metadata"] = metadata
	return content, nil
}

// metadataOf keeps what a client may set.
func (s *scope) metadataOf(given *unstructured.Unstructured, referenced bool) any {
	kept := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{}}}
	labels, annotations := given.GetLabels(), given.GetAnnotations()
	for _, set := range []map[string]string{labels, annotations} {
		maps.DeleteFunc(set, func(key, _ string) bool { return isOurKey(key) })
	}
	if len(labels) > 0 {
		kept.SetLabels(labels)
	}
	if len(annotations) > 0 {
		kept.SetAnnotations(annotations)
	}
	// Argo CD takes any ownerless object for its own that has its tracking label, and prunes it.
	if !referenced && labels["app.kubernetes.io/instance"] != "" {
		child.KeepFromArgo(kept)
	}
	if finalizers := slices.DeleteFunc(given.GetFinalizers(), isOurKey); len(finalizers) > 0 {
		kept.SetFinalizers(finalizers)
	}
	if others := child.WithoutOwner(given.GetOwnerReferences(), s.owner.Ref.UID); len(others) > 0 {
		kept.SetOwnerReferences(others)
	}
	return kept.Object["metadata"]
}

// foldStringData does what the server does, which never returns stringData.
func foldStringData(secret map[string]any) {
	texts, _ := secret["stringData"].(map[string]any)
	delete(secret, "stringData")
	for key, value := range texts {
		text, _ := value.(string)
		_ = unstructured.SetNestedField(secret, base64.StdEncoding.EncodeToString([]byte(text)), "data", key) // data is a map or absent
	}
}

// withSpec returns content with one field of its spec set.
func withSpec(content map[string]any, name string, value any) map[string]any {
	old, _ := content["spec"].(map[string]any)
	spec := map[string]any{}
	maps.Copy(spec, old)
	content = maps.Clone(content)
	content["spec"], spec[name] = spec, value
	return content
}
