package casefile

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Mark is a text that a planner stores on an object and parses again.
type Mark struct {
	Text    string
	Replace func(text string)
}

// Marks lists the annotations of objects and the data of their revisions, in a fixed order, for a fuzzer to damage.
func Marks[T metav1.Object](objects ...T) (marks []Mark) {
	for _, obj := range objects {
		annotations := obj.GetAnnotations()
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			marks = append(marks, Mark{annotations[key], func(text string) {
				edited := maps.Clone(annotations)
				edited[key] = text
				obj.SetAnnotations(edited)
			}})
		}
		if revision, ok := any(obj).(*appsv1.ControllerRevision); ok {
			marks = append(marks, Mark{string(revision.Data.Raw), func(text string) { revision.Data.Raw = []byte(text) }})
		}
	}
	return marks
}

// Pointers returns a pointer to each item of a list.
func Pointers[T any](items []T) (pointers []*T) {
	for i := range items {
		pointers = append(pointers, &items[i])
	}
	return pointers
}
