// Package builtin holds what the API server does for particular kinds: their
// defaults, their validation and their life cycle. Objects of other kinds pass
// through untouched.
package builtin

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"
)

// Message is a type of k8s.io/api, all of which have a protobuf encoding.
type Message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// Wire returns the encoding of m. The generated encoders have no failing path.
func Wire(m Message) []byte {
	data, err := m.Marshal()
	utilruntime.Must(err)
	return data
}

// Same compares encodings, as the real server does to find an update idle. That
// is much cheaper than a comparison by reflection.
func Same(a, b Message) bool {
	return bytes.Equal(Wire(a), Wire(b))
}

// equivalent also allows for the spellings of a quantity, as validation does.
func equivalent(a, b Message) bool {
	return Same(a, b) || equality.Semantic.DeepEqual(a, b)
}

// Initialize adds what only a newly created object gets.
func Initialize(obj metav1.Object, classes func() []*storagev1.StorageClass) {
	switch obj := obj.(type) {
	case *corev1.Pod:
		obj.Status.Phase = corev1.PodPending
		tolerateBriefOutages(&obj.Spec, nil)
	case *corev1.PersistentVolumeClaim:
		initializeClaim(obj, classes())
	case *corev1.Namespace:
		obj.Status.Phase = corev1.NamespaceActive
	}
}

// GracePeriod returns the seconds for which a deleted object stays: only a pod
// that a kubelet is running gets any.
func GracePeriod(obj metav1.Object) int64 {
	if pod, ok := obj.(*corev1.Pod); ok && pod.Spec.NodeName != "" && !Finished(pod) {
		return max(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0), 0)
	}
	return 0
}

// Finished reports whether a pod will never run again.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// FinalizersOnDelete returns a new list of the finalizers that hold up the deletion of obj.
func FinalizersOnDelete(obj metav1.Object) []string {
	finalizers := slices.Clone(obj.GetFinalizers())
	switch obj := obj.(type) {
	case *corev1.PersistentVolumeClaim:
		// No pod can be using a claim without a volume, so a test need not advance
		// the cluster to see one go.
		if obj.Spec.VolumeName == "" {
			return slices.DeleteFunc(finalizers, func(name string) bool { return name == ClaimProtection })
		}
	case *unstructured.Unstructured:
		if obj.GroupVersionKind().GroupKind() == CRD && obj.GetDeletionTimestamp() == nil {
			return append(finalizers, CRDCleanup)
		}
	}
	return finalizers
}

// fill sets a field that has its zero value.
func fill[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

// fillPointer sets an optional field that is absent.
func fillPointer[T any](field **T, value T) {
	if *field == nil {
		*field = ptr.To(value)
	}
}
