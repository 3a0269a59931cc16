package pool

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// TemplateType is the kind of workload that a template makes.
type TemplateType string

// The types of the built-in templates. That of a custom one is its kind.
const (
	DeploymentTemplateType  TemplateType = "Deployment"
	StatefulSetTemplateType TemplateType = "StatefulSet"
)

// +kubebuilder:object:generate=true

// WorkloadTemplate describes the workload of every pool. Set exactly one field.
// Of a template's metadata only the labels and annotations count.
type WorkloadTemplate struct {
	// DeploymentTemplate gives each pool a Deployment.
	// +optional
	DeploymentTemplate *DeploymentTemplateSpec `json:"deploymentTemplate,omitempty"`

	// StatefulSetTemplate gives each pool a StatefulSet.
	// +optional
	StatefulSetTemplate *StatefulSetTemplateSpec `json:"statefulSetTemplate,omitempty"`

	// CustomTemplate gives each pool a workload of a kind that the operator added.
	// +optional
	CustomTemplate *CustomTemplateSpec `json:"customTemplate,omitempty"`
}

// +kubebuilder:object:generate=true

// DeploymentTemplateSpec is a Deployment without a name or a pool.
type DeploymentTemplateSpec struct {
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec needs no selector in Go, but the schema of a CRD demands one. There,
	// write {} for none.
	Spec appsv1.DeploymentSpec `json:"spec"`
}

// +kubebuilder:object:generate=true

// StatefulSetTemplateSpec is a StatefulSet without a name or a pool.
type StatefulSetTemplateSpec struct {
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec needs no selector in Go, but the schema of a CRD demands one. There,
	// write {} for none.
	Spec appsv1.StatefulSetSpec `json:"spec"`
}

// +kubebuilder:object:generate=true

// CustomTemplateSpec is a workload of a [Kind] given in the options of a Sync.
type CustomTemplateSpec struct {
	// Kind is the name of that kind, such as "ReplicaSet".
	Kind string `json:"kind"`

	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the workload's spec. A field that the kind lacks is an error.
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec runtime.RawExtension `json:"spec"`
}
