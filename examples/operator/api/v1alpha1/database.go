package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

// Database is a replicated database whose members have stable names and storage.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Members,type=integer,JSONPath=.spec.replicas
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec DatabaseSpec `json:"spec"`
	// The default keeps kstatus from taking a new object for a finished one.
	// +kubebuilder:default={"observedGeneration":-1}
	Status instanceset.InstanceSetStatus `json:"status,omitzero"`
}

// DatabaseSpec is an instance set, and one field of the operator's own.
type DatabaseSpec struct {
	instanceset.InstanceSetSpec `json:",inline"`

	// TemplatesFrom names a ConfigMap with more instance templates, as a
	// zstd-compressed JSON array in binaryData["instances"].
	// +optional
	TemplatesFrom string `json:"templatesFrom,omitempty"`
}

// DatabaseList is a list of [Database].
//
// +kubebuilder:object:root=true
type DatabaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Database `json:"items"`
}
