package rgdconditions

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=rgd
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.schema.kind`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`

// A ResourceGraphDefinition declares a new kind, and the resources that each of
// its instances stands for.
type ResourceGraphDefinition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the [Builder] compiles.
	Spec ResourceGraphDefinitionSpec `json:"spec"`
	// Status is written by the reconciler.
	// +kubebuilder:default={observedGeneration:0}
	Status ResourceGraphDefinitionStatus `json:"status,omitempty"`
}

// GetConditions returns the status' own slice.
func (o *ResourceGraphDefinition) GetConditions() []metav1.Condition { return o.Status.Conditions }

// SetConditions replaces the status' conditions.
func (o *ResourceGraphDefinition) SetConditions(list []metav1.Condition) { o.Status.Conditions = list }

// +kubebuilder:object:root=true

// ResourceGraphDefinitionList is what listing definitions returns.
type ResourceGraphDefinitionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the definitions that were listed.
	Items []ResourceGraphDefinition `json:"items"`
}

// +kubebuilder:object:generate=true

// ResourceGraphDefinitionSpec is the input of a graph builder.
type ResourceGraphDefinitionSpec struct {
	// Schema describes the kind to generate.
	Schema *Schema `json:"schema"`
	// Resources are the nodes of the graph, in any order.
	Resources []Resource `json:"resources,omitempty"`
}

// +kubebuilder:validation:Enum=Namespaced;Cluster

// Scope says whether the instances of a kind live in namespaces.
type Scope string

// The two scopes.
const (
	NamespacedScope Scope = "Namespaced"
	ClusterScope    Scope = "Cluster"
)

// +kubebuilder:object:generate=true

// Schema describes the CRD that a definition generates.
type Schema struct {
	// Kind is the name of the new kind, such as WebApp.
	// +kubebuilder:validation:Pattern=`^[A-Z][a-zA-Z0-9]{0,62}$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Kind string `json:"kind"`
	// APIVersion is a bare version, such as v1alpha1, with no group.
	// +kubebuilder:validation:Pattern=`^v[0-9]+((alpha|beta)[0-9]+)?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	APIVersion string `json:"apiVersion"`
	// Group is the kind's API group. Empty means kro.run.
	// +kubebuilder:default=kro.run
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Group string `json:"group,omitempty"`
	// Scope is Namespaced if empty.
	// +kubebuilder:default=Namespaced
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Scope Scope `json:"scope,omitempty"`
	// Spec declares the fields of an instance's spec, in the builder's notation.
	Spec *runtime.RawExtension `json:"spec,omitempty"`
	// Types declares named types that Spec can use.
	Types *runtime.RawExtension `json:"types,omitempty"`
	// Status declares the fields of an instance's status.
	Status *runtime.RawExtension `json:"status,omitempty"`
	// AdditionalPrinterColumns are shown by kubectl get.
	AdditionalPrinterColumns []PrinterColumn `json:"additionalPrinterColumns,omitempty"`
	// ShortNames are the kind's abbreviations.
	// +listType=set
	ShortNames []string `json:"shortNames,omitempty"`
	// Categories are the groups of kinds, such as "all", that the kind joins.
	// +listType=set
	Categories []string `json:"categories,omitempty"`
	// Metadata goes on the generated CRD.
	Metadata *CRDMetadata `json:"metadata,omitempty"`
}

// +kubebuilder:object:generate=true

// A PrinterColumn is one column of kubectl get, with the fields that a CRD gives it.
type PrinterColumn struct {
	// Name heads the column.
	Name string `json:"name"`
	// Type is an OpenAPI type, such as string or integer, or else date.
	Type string `json:"type"`
	// JSONPath finds the value in an instance, as in .status.state.
	JSONPath string `json:"jsonPath"`
	// Format refines Type, as int32 does integer.
	Format string `json:"format,omitempty"`
	// Description explains the column to people.
	Description string `json:"description,omitempty"`
	// Priority above 0 shows the column only with -o wide.
	Priority int32 `json:"priority,omitempty"`
}

// +kubebuilder:object:generate=true

// CRDMetadata is the part of a generated CRD's metadata that a definition chooses.
type CRDMetadata struct {
	// Labels go on the CRD, and not on its instances.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations go on the CRD too.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// +kubebuilder:object:generate=true
// +kubebuilder:validation:XValidation:rule="has(self.template) != has(self.externalRef)",message="give either template or externalRef"

// A Resource is one node of a graph: an object to create, or one to read.
type Resource struct {
	// ID is the name by which expressions refer to the node.
	ID string `json:"id"`
	// Template is the object to create, with ${...} expressions in its values.
	Template *runtime.RawExtension `json:"template,omitempty"`
	// ExternalRef names objects that exist already.
	ExternalRef *ExternalRef `json:"externalRef,omitempty"`
	// ReadyWhen are expressions that all hold once the node is ready.
	ReadyWhen []string `json:"readyWhen,omitempty"`
	// IncludeWhen are expressions that must all hold for the node to exist.
	IncludeWhen []string `json:"includeWhen,omitempty"`
	// ForEach makes the node a collection. Each entry maps one variable to the
	// expression that it ranges over, and their order matters.
	ForEach []map[string]string `json:"forEach,omitempty"`
}

// +kubebuilder:object:generate=true

// An ExternalRef names objects that a graph reads and does not manage.
type ExternalRef struct {
	// APIVersion is that of the objects, such as apps/v1.
	APIVersion string `json:"apiVersion"`
	// Kind is that of the objects, such as Deployment.
	Kind string `json:"kind"`
	// Metadata says which objects of that kind are meant.
	Metadata ExternalRefMetadata `json:"metadata"`
}

// +kubebuilder:object:generate=true

// ExternalRefMetadata picks one object by name, or several by selector.
type ExternalRefMetadata struct {
	// Name picks one object.
	Name string `json:"name,omitempty"`
	// Namespace is where to look.
	Namespace string `json:"namespace,omitempty"`
	// Selector picks objects by their labels, in place of Name.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// State sums up a definition in one word.
type State string

const (
	// StateActive means that [GraphAccepted], [KindReady] and [ControllerReady]
	// are True, at whatever generation.
	StateActive State = "Active"
	// StateInactive means that one of them is not. An earlier revision may
	// still be serving.
	StateInactive State = "Inactive"
)

// +kubebuilder:object:generate=true

// ResourceGraphDefinitionStatus is what the reconciler reports.
type ResourceGraphDefinitionStatus struct {
	// ObservedGeneration is the generation that the last pass saw. kro's own CRD
	// has no such field, so there it stays zero.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// State is Active or Inactive.
	State State `json:"state,omitempty"`
	// Conditions are Ready, its four dependents, and Reconciling or Stalled.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// TopologicalOrder lists the nodes of the graph being served, each after
	// those that it depends on.
	TopologicalOrder []string `json:"topologicalOrder,omitempty"`
	// Resources lists, in that order, the nodes that depend on others.
	Resources []ResourceInformation `json:"resources,omitempty"`
	// LastIssuedRevision keeps a number from being used twice, even if every
	// revision is deleted.
	LastIssuedRevision int64 `json:"lastIssuedRevision,omitempty"`
}

// +kubebuilder:object:generate=true

// ResourceInformation is a node and the nodes that it refers to.
type ResourceInformation struct {
	// ID is the node's [Resource.ID].
	ID string `json:"id,omitempty"`
	// Dependencies are the nodes that it refers to.
	Dependencies []Dependency `json:"dependencies,omitempty"`
}

// +kubebuilder:object:generate=true

// A Dependency names a node that must come first.
type Dependency struct {
	// ID is that node's [Resource.ID].
	ID string `json:"id,omitempty"`
}
