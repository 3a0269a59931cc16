package reconcilekit

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Object is a Kubernetes object, typed or unstructured. It is an alias, so any
// framework's objects fit without conversion.
type Object = interface {
	metav1.Object
	runtime.Object
}

// Reader reads objects, from a cache or from the API server. What it writes
// into its argument replaces what was there and belongs to the caller. Errors
// are those that k8s.io/apimachinery/pkg/api/errors recognises.
type Reader interface {
	// Get reads one object of the kind of into. A missing one is NotFound.
	Get(ctx context.Context, key types.NamespacedName, into Object) error
	// List reads the objects that match selector into a list, such as a
	// *corev1.PodList. An empty namespace means all namespaces, and a nil
	// selector matches everything.
	List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error
}

// Writer changes objects. After a successful Create, Update or Patch, obj holds
// what the server stored.
type Writer interface {
	// Create stores a new object. A name that is taken is AlreadyExists.
	Create(ctx context.Context, obj Object) error
	// Update replaces an object. A stale resourceVersion is a Conflict.
	Update(ctx context.Context, obj Object) error
	// Patch applies patch to the object that obj names.
	Patch(ctx context.Context, obj Object, kind types.PatchType, patch []byte) error
	// Delete removes an object and, in the background, its dependents. The UID
	// and resourceVersion of obj, where set, are preconditions: a mismatch is a
	// Conflict.
	Delete(ctx context.Context, obj Object) error
}

// Client reads and writes objects. Like every interface in this package, it
// will never gain a method.
//
// A Sync also uses these methods if a client has them, as that of package bridge does. A
// wrapper should pass them on:
//
//	Live() Reader     // reads past the client's cache; nil if it has none
//	Concurrency() int // how many writes may be under way at once
//	DryRunCreate      // see DryRunner
//	DryRunPatch       // see PatchDryRunner
type Client interface {
	Reader
	Writer
}

// DryRunner is a client that can ask before it does harm, as whether a pod that is to be
// deleted could be made again.
type DryRunner interface {
	// DryRunCreate returns the error that Create would, and stores nothing.
	DryRunCreate(ctx context.Context, obj Object) error
}

// PatchDryRunner is a client that can ask whether a change would be accepted, as that of a
// workload whose configuration has to be written first.
type PatchDryRunner interface {
	// DryRunPatch returns the error that Patch would, and changes neither the cluster nor obj.
	DryRunPatch(ctx context.Context, obj Object, kind types.PatchType, patch []byte) error
}

// StatusWriter writes the status subresource.
type StatusWriter interface {
	// UpdateStatus replaces the status of obj, and leaves in obj what the server
	// stored. A stale resourceVersion is a Conflict.
	UpdateStatus(ctx context.Context, obj Object) error
}

// PodEvictor creates the eviction subresource of pods.
type PodEvictor interface {
	// EvictPod deletes pod if its disruption budgets allow, and otherwise returns
	// TooManyRequests. The UID and resourceVersion of pod, where set, are preconditions.
	EvictPod(ctx context.Context, pod *corev1.Pod) error
}

// PodResizer patches the resize subresource of pods.
type PodResizer interface {
	// ResizePod applies a strategic merge patch, and leaves in pod what the server
	// stored. A server that is too old for it returns NotFound.
	ResizePod(ctx context.Context, pod *corev1.Pod, patch []byte) error
}

// EventRecorder reports Kubernetes events. The recorder of client-go's record
// package is one as it stands.
type EventRecorder interface {
	// Eventf reports an event about obj. The eventtype is Normal or Warning, and
	// format and args are as for [fmt.Sprintf].
	Eventf(obj runtime.Object, eventtype, reason, format string, args ...any)
}
