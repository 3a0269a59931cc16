package graphrevision

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of [GraphRevision].
var GroupVersion = schema.GroupVersion{Group: "internal.kro.run", Version: "v1alpha1"}

// AddToScheme registers this package's types. It panics on a scheme that has
// kro's own.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &GraphRevision{}, &GraphRevisionList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=gr
// +kubebuilder:printcolumn:name="Definition",type=string,JSONPath=`.spec.snapshot.name`
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=`.spec.revision`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`

// A GraphRevision is one numbered spec of a definition, which controls it.
type GraphRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec never changes once the revision is issued.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Spec Spec `json:"spec"`
	// Status says whether the snapshot compiles.
	// +optional
	Status Status `json:"status,omitzero"`
}

// +kubebuilder:object:root=true

// GraphRevisionList is what listing revisions returns.
type GraphRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the revisions that were listed.
	Items []GraphRevision `json:"items"`
}

// Spec numbers a snapshot.
type Spec struct {
	// Revision rises with every spec, even one that an earlier revision had.
	// +kubebuilder:validation:Minimum=1
	Revision int64 `json:"revision"`
	// Snapshot is the definition as it was when the revision was issued.
	Snapshot Snapshot `json:"snapshot"`
}

// A Snapshot is a copy of a definition.
type Snapshot struct {
	// Name is the definition's metadata.name.
	Name string `json:"name"`
	// Generation is the definition's metadata.generation.
	Generation int64 `json:"generation"`
	// Spec is the definition's whole spec, fields that we do not model included.
	Spec runtime.RawExtension `json:"spec"`
}

// GraphVerified is the condition that says whether the snapshot builds into a graph. Ready follows it.
const GraphVerified = "GraphVerified"

// The reasons of [GraphVerified].
const (
	// ReasonVerified says that the snapshot builds.
	ReasonVerified = "Verified"
	// ReasonInvalidGraph says that it does not.
	ReasonInvalidGraph = "InvalidGraph"
)

// Status is what the last attempt to compile the snapshot found.
type Status struct {
	// Conditions are Ready and [GraphVerified].
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// TopologicalOrder lists the nodes, each after those that it depends on.
	TopologicalOrder []string `json:"topologicalOrder,omitempty"`
	// Resources lists, in that order, the nodes that depend on others.
	Resources []Resource `json:"resources,omitempty"`
}

// A Resource is a node and the nodes that it refers to.
type Resource struct {
	// ID is the node's, in the snapshot.
	ID string `json:"id,omitempty"`
	// Dependencies are the nodes that it refers to.
	Dependencies []Dependency `json:"dependencies,omitempty"`
}

// A Dependency names a node that must come first.
type Dependency struct {
	// ID is that node's, in the snapshot.
	ID string `json:"id,omitempty"`
}
