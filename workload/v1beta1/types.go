package v1beta1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/pool"
)

// GroupVersion is that of OpenYurt's present YurtAppSet.
var GroupVersion = schema.GroupVersion{Group: "apps.openyurt.io", Version: "v1beta1"}

// AddToScheme registers [YurtAppSet] and its list. Nothing here needs that, and
// it panics on a scheme that already has OpenYurt's own types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &YurtAppSet{}, &YurtAppSetList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status

// YurtAppSet asks for one workload in each NodePool that it picks. It has only
// the fields that this package uses, so never write one back to OpenYurt's CRD.
type YurtAppSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what should run, and in which pools.
	// +optional
	Spec YurtAppSetSpec `json:"spec,omitempty"`
	// Status is the last [Result.Status], which keeps transition times, and stands in for lost ControllerRevisions.
	// +optional
	Status YurtAppSetStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// YurtAppSetList is a list of [YurtAppSet].
type YurtAppSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the sets that were listed.
	Items []YurtAppSet `json:"items"`
}

// +kubebuilder:object:generate=true

// YurtAppSetSpec is made to be embedded in a CRD of your own.
type YurtAppSetSpec struct {
	// Workload is the template and its tweaks.
	Workload Workload `json:"workload"`

	// NodePoolSelector picks NodePools by their labels. Nil picks none.
	// +optional
	NodePoolSelector *metav1.LabelSelector `json:"nodepoolSelector,omitempty"`

	// Pools picks further NodePools by name. A name that no NodePool has is skipped,
	// but may be a slip: until it is corrected, no other NodePool loses its workload.
	// Neither does any while the set picks no pool. To remove every workload, give an
	// empty list and no selector.
	// +optional
	// +listType=atomic
	Pools []string `json:"pools,omitzero"`

	// RevisionHistoryLimit is how many old templates are kept in
	// ControllerRevisions, by default 10.
	// +optional
	// +kubebuilder:validation:Minimum=0
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`

	// Spread divides one total of replicas among the pools, in place of the
	// template's count.
	// +optional
	Spread *pool.ReplicaSpread `json:"spread,omitempty"`

	// RolloutStrategy has pools take a change in stages, and not all at once.
	// +optional
	RolloutStrategy *pool.Rollout `json:"rolloutStrategy,omitempty"`

	// Adopt names, for some pools, an existing workload of the template's kind, which
	// becomes the pool's as it runs: with its name, its selector and its pods. The pool
	// gets no other while that cannot be had. An entry that names no pool is ignored.
	// +optional
	// +kubebuilder:validation:MaxProperties=10000
	Adopt map[string]string `json:"adopt,omitempty"`
}

// +kubebuilder:object:generate=true

// Workload is what each pool gets.
type Workload struct {
	// WorkloadTemplate is what the pools have in common. Its selector, if it has
	// one, is joined by the pool label.
	WorkloadTemplate pool.WorkloadTemplate `json:"workloadTemplate"`

	// WorkloadTweaks is how they differ. Of the tweaks that pick a pool, the
	// replicas and images apply first, the last winning. Then all their patches
	// run as one, which may be at most 128 KiB.
	// +optional
	// +listType=atomic
	WorkloadTweaks []WorkloadTweak `json:"workloadTweaks,omitempty"`
}

// +kubebuilder:object:generate=true

// WorkloadTweak edits the pools that its selector matches or that it names.
type WorkloadTweak struct {
	// NodePoolSelector picks pools by their labels. Nil picks none.
	// +optional
	NodePoolSelector *metav1.LabelSelector `json:"nodepoolSelector,omitempty"`

	// Pools picks further pools by name.
	// +optional
	// +listType=atomic
	Pools []string `json:"pools,omitempty"`

	// Tweaks is the edit.
	Tweaks Tweaks `json:"tweaks"`
}

// +kubebuilder:object:generate=true

// Tweaks is an edit to a workload.
type Tweaks struct {
	// Replicas replaces the template's count.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Replicas *int32 `json:"replicas,omitempty"`

	// ContainerImages replaces images.
	// +optional
	// +listType=atomic
	ContainerImages []ContainerImage `json:"containerImages,omitempty"`

	// Patches change anything else but the name, namespace, owner references,
	// selector, pool label and revision label. If they replace all the labels, ours
	// are put back.
	// +optional
	// +listType=atomic
	Patches []Patch `json:"patches,omitempty"`
}

// ContainerImage gives a container or an init container another image.
type ContainerImage struct {
	// Name is the container's. One that the template does not have changes nothing,
	// and keeps the set from being Ready.
	Name string `json:"name"`
	// TargetImage is the image to run.
	TargetImage string `json:"targetImage"`
}

// +kubebuilder:validation:Enum=add;remove;replace

// Operation is what a [Patch] does.
type Operation string

// The operations of RFC 6902 that a tweak may use.
const (
	Add     Operation = "add"
	Remove  Operation = "remove"
	Replace Operation = "replace"
)

// +kubebuilder:object:generate=true

// Patch is one RFC 6902 operation on the whole workload.
type Patch struct {
	// Operation is add, remove or replace.
	Operation Operation `json:"operation"`

	// Path is a JSON pointer, such as "/spec/template/spec/priorityClassName".
	Path string `json:"path"`

	// Value is any JSON, and is required unless the operation is remove. In it,
	// {{nodepool-name}} stands for the pool's name.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value json.RawMessage `json:"value,omitempty"`
}

// +kubebuilder:object:generate=true

// YurtAppSetStatus is made to be embedded in a CRD of your own.
type YurtAppSetStatus struct {
	pool.Status `json:",inline"`
}
