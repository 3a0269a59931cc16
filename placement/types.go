package placement

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The labels by which a [PlacementDecision] names its placement and its group.
const (
	// PlacementLabel gives the name of the Placement, in the same namespace.
	PlacementLabel = "cluster.open-cluster-management.io/placement"
	// DecisionGroupIndexLabel gives the group's index, a decimal 32-bit number.
	// Either all decisions of a placement have it, or none, which means index 0.
	DecisionGroupIndexLabel = "cluster.open-cluster-management.io/decision-group-index"
	// DecisionGroupNameLabel gives the group's name, if it has one.
	DecisionGroupNameLabel = "cluster.open-cluster-management.io/decision-group-name"
)

// GroupVersion is that of Open Cluster Management's placement API.
var GroupVersion = schema.GroupVersion{Group: "cluster.open-cluster-management.io", Version: "v1beta1"}

// AddToScheme registers this package's types, for programs that read them
// through a typed client. Nothing here needs it. Leave it out if the scheme has
// Open Cluster Management's own types: a scheme panics on two types for one kind.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Placement{}, &PlacementList{}, &PlacementDecision{}, &PlacementDecisionList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// +kubebuilder:object:root=true

// Placement asks a scheduler to choose clusters. Only its name and namespace
// matter here, so the spec and status are left out: never write one back.
type Placement struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
}

// +kubebuilder:object:root=true

// PlacementList is a list of [Placement].
type PlacementList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the placements that were listed.
	Items []Placement `json:"items"`
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status

// PlacementDecision is one page of the clusters chosen for a [Placement]. Its
// labels say which placement and group the page belongs to.
type PlacementDecision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Status is written by the scheduler.
	// +optional
	Status PlacementDecisionStatus `json:"status,omitempty"`
}

// +kubebuilder:object:generate=true

// PlacementDecisionStatus lists the chosen clusters.
type PlacementDecisionStatus struct {
	// Decisions has an entry for each cluster.
	// +listType=atomic
	Decisions []ClusterDecision `json:"decisions"`
}

// +kubebuilder:object:generate=true

// ClusterDecision is one chosen cluster.
type ClusterDecision struct {
	// ClusterName is empty for a place that the scheduler has not filled.
	ClusterName string `json:"clusterName"`
	// Reason is the scheduler's note on why it chose the cluster.
	Reason string `json:"reason"`
	// Score is how the scheduler ranked the cluster.
	// +optional
	Score int64 `json:"score,omitempty"`
}

// +kubebuilder:object:root=true

// PlacementDecisionList is a list of [PlacementDecision].
type PlacementDecisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the decisions that were listed.
	Items []PlacementDecision `json:"items"`
}
