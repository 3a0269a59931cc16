// Package endstate compares clusters by what they hold, not by how they came to hold it.
package endstate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/standin"
)

// stampAnnotation is where this library's planners note generations and times.
const stampAnnotation = "reconcilekit.io/stamp"

// isNotes picks out the annotations in which package children notes UIDs.
func isNotes(key, _ string) bool {
	return strings.HasPrefix(key, "reconcilekit.io/children") && strings.HasSuffix(key, ".notes")
}

// State is the content of each object, by a readable name.
type State map[string]map[string]any

// Of returns the state of a server. Normalize, unless nil, may edit each object
// after the traces of history have been removed, or leave it out.
func Of(server *apiserver.Server, normalize func(*unstructured.Unstructured) bool) (State, error) {
	state := State{}
	generated := map[string][]map[string]any{}
	for _, kind := range server.StoredKinds() {
		for _, stored := range server.All(kind, apiserver.Latest) {
			if isByproduct(kind, stored) {
				continue
			}
			obj, err := server.RequestFor("", stored).Kind.Content(stored)
			if err != nil {
				return nil, err
			}
			scrub(obj)
			if normalize != nil && !normalize(obj) {
				continue
			}
			name := kind.String() + " " + Name(obj.GetNamespace(), cmp.Or(obj.GetName(), obj.GetGenerateName()))
			if obj.GetName() == "" {
				generated[name] = append(generated[name], obj.Object)
			} else {
				state[name] = obj.Object
			}
		}
	}
	for prefix, objects := range generated {
		slices.SortFunc(objects, func(a, b map[string]any) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for i, obj := range objects {
			state[prefix+"#"+strconv.Itoa(i+1)] = obj
		}
	}
	return state, nil
}

// Name writes a namespace and name as kubectl takes them.
func Name(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

// isByproduct picks out Events and the children of workloads. Which of those exist
// depends on the path taken, and a workload's status sums them up.
func isByproduct(kind schema.GroupKind, obj metav1.Object) bool {
	if kind.Kind == "Event" && (kind.Group == "" || kind.Group == "events.k8s.io") {
		return true
	}
	controller := metav1.GetControllerOfNoCopy(obj)
	return controller != nil && controller.APIVersion == appsv1.SchemeGroupVersion.String() &&
		(kind.Kind == "Pod" || kind.Kind == "ReplicaSet" || kind.Kind == "ControllerRevision")
}

func scrub(obj *unstructured.Unstructured) {
	const suffixLength = 5
	if prefix := obj.GetGenerateName(); prefix != "" && len(obj.GetName()) == min(len(prefix)+suffixLength, 63) {
		obj.SetName("")
	}
	annotations := obj.GetAnnotations()
	delete(annotations, standin.RevisionAnnotation)
	delete(annotations, stampAnnotation)
	maps.DeleteFunc(annotations, isNotes)
	if len(annotations) == 0 {
		annotations = nil
	}
	obj.SetAnnotations(annotations)
	if finalizers := obj.GetFinalizers(); len(finalizers) > 1 {
		obj.SetFinalizers(slices.Sorted(slices.Values(finalizers)))
	}
	generation := obj.GetGeneration()
	obj.SetGeneration(0)
	obj.SetManagedFields(nil)
	scrubValue(obj.Object, generation)
}

func scrubValue(value any, generation int64) any {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			switch key {
			case "uid", "resourceVersion", "containerID", "restartCount", "lastState":
				delete(value, key)
			case "observedGeneration":
				value[key] = "(behind)"
				if field == generation {
					value[key] = "(current)"
				}
			default:
				value[key] = scrubValue(field, generation)
			}
		}
		if conditions, ok := value["conditions"].([]any); ok {
			slices.SortStableFunc(conditions, func(a, b any) int { return cmp.Compare(conditionType(a), conditionType(b)) })
		}
	case []any:
		for i := range value {
			value[i] = scrubValue(value[i], generation)
		}
	case string:
		if isTime(value) {
			return "1970-01-01T00:00:00Z"
		}
	}
	return value
}

func conditionType(condition any) string {
	fields, _ := condition.(map[string]any)
	kind, _ := fields["type"].(string)
	return kind
}

func isTime(text string) bool {
	// A failed parse allocates, and nearly every string would fail.
	if len(text) < len("2006-01-02T15:04:05Z") || text[10] != 'T' {
		return false
	}
	_, err := time.Parse(time.RFC3339, text)
	return err == nil
}
