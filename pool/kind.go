package pool

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
)

// Kind describes a kind of workload. To add one, put its Kind in the options of
// a Sync and name it in a [CustomTemplateSpec].
//
// The workload's Go type must be a pointer to a struct that has a struct field
// Spec, with JSON tags. The first five fields here are required; later releases
// add only optional ones. The functions must be pure.
type Kind struct {
	// GroupVersionKind names the kind.
	GroupVersionKind schema.GroupVersionKind
	// New returns an empty workload.
	New func() reconcilekit.Object
	// NewList returns an empty list of workloads.
	NewList func() runtime.Object
	// Parts points into a workload, which is of the type that New returns.
	Parts func(workload reconcilekit.Object) Parts
	// Health reads the status of such a workload.
	Health func(workload reconcilekit.Object) Health

	// ImmutableFields are the JSON names of the fields of the spec that the API
	// server refuses to change. The selector is always taken to be one.
	ImmutableFields []string
	// Stateful says that a workload's name matters, as when its PVCs are named
	// after it. A duplicate is then reported and not deleted, a released one is
	// not replaced, and names have no dots and at most 52 characters.
	Stateful bool
}

// Parts points to the fields of a workload that are set for its pool.
type Parts struct {
	// Template is required.
	Template *corev1.PodTemplateSpec
	// Selector is required.
	Selector **metav1.LabelSelector
	// Replicas is nil for a kind that has no count, such as a DaemonSet.
	Replicas **int32
	// RevisionHistoryLimit is nil for a kind that has none.
	RevisionHistoryLimit **int32
}

// Health is what a workload's status says about it.
type Health struct {
	// Replicas is the number of pods wanted. The next three count those that are
	// ready, available, and made from the present pod template.
	Replicas, ReadyReplicas, AvailableReplicas, UpdatedReplicas int32
	// ObservedReplicas is the number of pods that exist, of any revision. If it is
	// left out, the highest of the three counts above stands in.
	ObservedReplicas int32
	// Current says that the workload's controller has seen the present spec. Without
	// it, a pool that overflows never counts as rolled out.
	Current bool
	// Available says that enough pods serve, whatever their revision.
	Available bool
	// RolledOut says that the workload's controller has seen the present spec,
	// and that every pod it calls for is up to date and available.
	RolledOut bool
	// FailureReason is a CamelCase word, set only while the workload cannot reach
	// its present spec.
	FailureReason string
	// FailureMessage explains FailureReason.
	FailureMessage string
}
