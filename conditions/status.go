package conditions

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +kubebuilder:object:generate=true

// Status holds the two fields that kstatus reads. Embed it in a status with
// `json:",inline"` and mark it with [Set.ForStatus].
//
// kstatus takes a resource with no status at all for Current. To close that gap
// between creation and the first pass, give the resource's status field the
// marker +kubebuilder:default={"observedGeneration":-1}.
type Status struct {
	// ObservedGeneration is the generation that the last concluded pass saw.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are the root, its dependents and any others.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
