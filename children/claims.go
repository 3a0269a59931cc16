package children

import (
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

var (
	requestPath  = []string{"spec", "resources", "requests", "storage"}
	capacityPath = []string{"status", "capacity", "storage"}
)

// exceeds is false if either size is missing.
func exceeds(a, b string) bool {
	first, firstErr := resource.ParseQuantity(a)
	second, secondErr := resource.ParseQuantity(b)
	return firstErr == nil && secondErr == nil && first.Cmp(second) > 0
}

func withRequestOf(content, other map[string]any) map[string]any {
	content = runtime.DeepCopyJSON(content)
	_ = unstructured.SetNestedField(content, textAt(other, requestPath...), requestPath...) // callers have read one there
	return content
}

// withSize keeps a PVC's request if that is larger than what is wanted. The server would
// refuse every patch that tried to shrink its volume.
func withSize(w *wanted, live map[string]any) map[string]any {
	if w.scalesBack || !exceeds(textAt(live, requestPath...), textAt(w.content, requestPath...)) {
		return w.content
	}
	return withRequestOf(w.content, live)
}

// scalingBack lets an edit of a PVC lower an expansion that has not happened, as one with a
// mistyped size never does. The server accepts any request that is above the capacity.
func scalingBack(w *wanted, live *member) *wanted {
	if w.id.kind != kinds.PVC || live.stamp.Want == "" || live.stamp.Want == wantHash(w) {
		return w
	}
	size, next := textAt(w.content, requestPath...), *w
	next.scalesBack = exceeds(textAt(live.content, requestPath...), size) && exceeds(size, textAt(live.content, capacityPath...))
	return &next
}

// refusesSize knows the answer of a server before 1.32, which lowers no request.
func refusesSize(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Details != nil &&
		slices.ContainsFunc(status.Status().Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == strings.Join(requestPath, ".") })
}

// asWanted returns a PVC to judge. An expansion cannot be undone, so one that is no longer
// wanted does not count against a volume that is large enough.
func asWanted(w *wanted, live map[string]any) map[string]any {
	size := textAt(w.content, requestPath...)
	if w.id.kind != kinds.PVC || !exceeds(textAt(live, requestPath...), size) || exceeds(size, textAt(live, capacityPath...)) {
		return live
	}
	return withRequestOf(live, w.content)
}

// withOrigin keeps the fields that chose a PVC's volume when they are no longer set. Any
// volume will do then, and the server would refuse every patch that removed one.
func withOrigin(want, live map[string]any) map[string]any {
	want = runtime.DeepCopyJSON(want)
	for _, name := range []string{"storageClassName", "volumeName", "selector", "dataSource", "dataSourceRef"} {
		wanted, _, _ := unstructured.NestedFieldNoCopy(want, "spec", name)
		if held, _, _ := unstructured.NestedFieldNoCopy(live, "spec", name); wanted == nil && held != nil {
			_ = unstructured.SetNestedField(want, held, "spec", name) // spec is a map or absent
		}
	}
	return want
}
