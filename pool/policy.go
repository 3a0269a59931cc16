package pool

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// +kubebuilder:object:generate=true

// ReplicaSpread divides one total among the pools. A pool that is given a count of
// its own keeps it, as its part of the total.
type ReplicaSpread struct {
	// Replicas is the total. If the pools' maximums allow fewer, those run and the
	// status reports the rest.
	// +kubebuilder:validation:Minimum=0
	Replicas int32 `json:"replicas"`

	// Strategy is Weighted, the default, or Ordered.
	// +optional
	Strategy SpreadStrategy `json:"strategy,omitempty"`

	// Pools gives weights and bounds, and under Ordered the order. A pool that is not
	// listed has weight 1 and no bounds. An entry that names no pool has no effect, since
	// pools come and go. If the spec lists its pools, the status reports it.
	// +optional
	// +listType=map
	// +listMapKey=name
	Pools []Weight `json:"pools,omitempty"`

	// Overflow moves replicas that stay unschedulable to other pools, by the same
	// strategy and within their maximums. The pool that is short of nodes keeps a pod
	// waiting, and takes its replicas back once that is scheduled. No pool gives up a
	// replica before its successor is available.
	// +optional
	Overflow bool `json:"overflow,omitempty"`

	// RescheduleCriticalSeconds is how long a pod must be unschedulable for its pool
	// to overflow, by default 30.
	// +optional
	// +kubebuilder:validation:Minimum=1
	RescheduleCriticalSeconds *int32 `json:"rescheduleCriticalSeconds,omitempty"`
}

// +kubebuilder:validation:Enum=Weighted;Ordered

// SpreadStrategy is how a [ReplicaSpread] divides its total.
type SpreadStrategy string

const (
	// Weighted divides it in proportion to the weights, by [Spread].
	Weighted SpreadStrategy = "Weighted"
	// Ordered gives every pool its minimum, and then fills one pool after another to
	// its maximum. Those in [ReplicaSpread.Pools] come first, then those that the owner
	// lists, and then the rest by name. Of the weights only zero has a meaning.
	Ordered SpreadStrategy = "Ordered"
)

// +kubebuilder:object:generate=true

// Weight is one pool's entry in a [ReplicaSpread].
type Weight struct {
	// Name is the pool's name.
	Name string `json:"name"`

	// Weight is the pool's size relative to the others, by default 1. With zero
	// it gets Min and no more, but keeps the replicas that it has and no other pool may take.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Weight *int32 `json:"weight,omitempty"`

	// Min is the fewest replicas that the pool gets.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Min int32 `json:"min,omitempty"`

	// Max is the most replicas that the pool gets.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Max *int32 `json:"max,omitempty"`
}

// +kubebuilder:object:generate=true

// Rollout has pools take a new pod template, or a new kind of workload, in
// stages. A pool that waits is still scaled and repaired, and rebuilt if its
// workload is deleted, all on the pod template that it has. A pool that appears
// midway waits its turn too, on the last workload template that reached every
// pool and the tweaks of that time. It has its own patch or tweak at once, unless
// that brings an image or a patch which the rollout has yet to prove: then it gets
// no workload until its turn.
//
// Under Progressive, pools go one at a time unless maxConcurrency says otherwise.
// So they do under ProgressivePerGroup with no groups.
// Under ProgressivePerGroup with no mandatory group, the first group is the canary.
// A canary that has no pool with pods holds an update back. So does one whose
// patches or tweaks override a new image that other pools would get, or all that
// has changed in the pod template. Neither holds back a pool that is down, or the
// template before the last finished rollout.
//
// Going back to what every pool ran when a rollout last succeeded is a revert. It
// passes gates, and reaches the pools that have failed at once.
//
// A rollback, by rollbackOnFailure or abort, gives every updated pool the workload that
// it had then, with the patch or tweaks of that time and the count of today. It stands
// until the spec asks for other pods in some pool. Scaling does not end it, and nor does
// a pool that comes or goes. Pools that serve go back within the strategy's concurrency,
// once those before them serve again.
type Rollout struct {
	rollout.Strategy `json:",inline"`

	// Groups are the stages, in order: the first has index 0. A pool belongs to
	// the first that picks it. Those that none picks form a last, unnamed group.
	// +optional
	// +listType=atomic
	Groups []Group `json:"groups,omitempty"`
}

// +kubebuilder:object:generate=true

// Group picks the pools that it names and those that its selector matches.
type Group struct {
	// Name is how gates and mandatory groups refer to the group.
	// +optional
	Name string `json:"name,omitempty"`

	// Pools are names of pools. One that names no pool picks none. If the spec lists
	// its pools the status reports it, and a group that is left empty may hold updates back.
	// +optional
	// +listType=atomic
	Pools []string `json:"pools,omitempty"`

	// Selector is matched against the labels of pools. Nil matches none.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}
