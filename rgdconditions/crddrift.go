package rgdconditions

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// managedMetadata is the content of metadataAnnotation.
type managedMetadata struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
}

// stampCRD adds our labels and annotations, which override the graph's.
func stampCRD(crd metav1.Object, ours map[string]string, hash string) {
	crd.SetLabels(labels.Merge(crd.GetLabels(), ours))
	annotations := labels.Merge(crd.GetAnnotations(), nil)
	delete(annotations, metadataAnnotation)
	delete(annotations, acceptedAnnotation)
	managed, _ := json.Marshal(managedMetadata{ // lists of strings always encode
		Labels:      slices.Sorted(maps.Keys(crd.GetLabels())),
		Annotations: slices.Sorted(maps.Keys(annotations)),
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
	// If the record is missing or spoilt, nothing is known to be ours to remove.
	_ = json.Unmarshal([]byte(crd.GetAnnotations()[metadataAnnotation]), &last)
	replace := func(all map[string]string, old []string, with map[string]string) map[string]string {
		for _, key := range old {
			delete(all, key)
		}
		return labels.Merge(all, with)
	}
	crd.SetLabels(replace(crd.GetLabels(), last.Labels, wanted.GetLabels()))
	crd.SetAnnotations(replace(crd.GetAnnotations(), last.Annotations, wanted.GetAnnotations()))
}

// covers reports whether stored has all that wanted has, given that the API
// server adds defaults and leaves out empty values.
func covers(stored, wanted any) bool {
	switch wanted := wanted.(type) {
	case object:
		have, _ := stored.(object)
		for key, value := range wanted {
			if !covers(have[key], value) {
				return false
			}
		}
		return true
	case []any:
		have, _ := stored.([]any)
		return slices.EqualFunc(have, wanted, covers)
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
