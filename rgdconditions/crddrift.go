package rgdconditions

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// managedMetadata is the content of metadataAnnotation.
type managedMetadata struct {
	Labels      child.Keys `json:"labels,omitempty"`
	Annotations child.Keys `json:"annotations,omitempty"`
}

// addOurMetadata adds our labels and annotations, which override the graph's.
func addOurMetadata(crd metav1.Object, ours map[string]string, hash string) {
	crd.SetLabels(labels.Merge(crd.GetLabels(), ours))
	annotations := labels.Merge(crd.GetAnnotations(), nil)
	delete(annotations, metadataAnnotation)
	delete(annotations, acceptedAnnotation)
	managed, _ := json.Marshal(managedMetadata{ // lists of strings always encode
		Labels:      child.KeysOf(crd.GetLabels()),
		Annotations: child.KeysOf(annotations),
	})
	annotations[metadataAnnotation], annotations[acceptedAnnotation] = string(managed), hash
	crd.SetAnnotations(annotations)
}

func hasMetadata(crd, wanted metav1.Object) bool {
	includes := func(all, some map[string]string) bool { return maps.Equal(all, labels.Merge(all, some)) }
	return includes(crd.GetLabels(), wanted.GetLabels()) && includes(crd.GetAnnotations(), wanted.GetAnnotations())
}

// setMetadata replaces the keys that we set last time, and keeps other people's.
func setMetadata(crd, wanted metav1.Object) {
	var last managedMetadata
	// If the record is missing or corrupt, nothing is known to be ours to remove.
	_ = json.Unmarshal([]byte(crd.GetAnnotations()[metadataAnnotation]), &last)
	crd.SetLabels(labels.Merge(last.Labels.Strip(crd.GetLabels()), wanted.GetLabels()))
	crd.SetAnnotations(labels.Merge(last.Annotations.Strip(crd.GetAnnotations()), wanted.GetAnnotations()))
}

// containsFields reports whether stored has every field of wanted, given that the API
// server adds defaults and leaves out empty values.
func containsFields(stored, wanted any) bool {
	switch wanted := wanted.(type) {
	case object:
		have, _ := stored.(object)
		for key, value := range wanted {
			if !containsFields(have[key], value) {
				return false
			}
		}
		return true
	case []any:
		have, _ := stored.([]any)
		return slices.EqualFunc(have, wanted, containsFields)
	case nil:
		return true
	}
	if n, ok := number(wanted); ok {
		have, _ := number(stored)
		return have == n
	}
	return stored == wanted || stored == nil && (wanted == "" || wanted == false)
}

func number(value any) (float64, bool) {
	switch n := value.(type) {
	case int64:
		return float64(n), true
	case float64:
		return n, true
	}
	return 0, false
}
