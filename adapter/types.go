package adapter

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/pool"
)

// GroupVersion is that of OpenYurt's YurtAppSet with a topology.
var GroupVersion = schema.GroupVersion{Group: "apps.openyurt.io", Version: "v1alpha1"}

// AddToScheme registers [YurtAppSet] and its list. Nothing here needs that, and
// it panics on a scheme that already has OpenYurt's own types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &YurtAppSet{}, &YurtAppSetList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status

// YurtAppSet asks for one workload in each pool that it lists. It has only the
// fields that this package uses, so never write one back to OpenYurt's CRD.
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
	// Selector finds workloads and, with the pool label, is the selector of each.
	// It must match the pod template's labels, and cannot change.
	Selector *metav1.LabelSelector `json:"selector"`

	// WorkloadTemplate is the workload that each pool gets. Its selector is ignored.
	WorkloadTemplate WorkloadTemplate `json:"workloadTemplate"`

	// Topology lists the pools.
	// +optional
	Topology Topology `json:"topology,omitempty"`

	// RevisionHistoryLimit is how many old templates are kept in
	// ControllerRevisions, by default 10. If set, it is also given to each workload.
	// +optional
	// +kubebuilder:validation:Minimum=0
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`

	// Spread divides one total of replicas among the pools.
	// +optional
	Spread *pool.ReplicaSpread `json:"spread,omitempty"`

	// RolloutStrategy has pools take a change in stages, and not all at once.
	// +optional
	RolloutStrategy *pool.Rollout `json:"rolloutStrategy,omitempty"`
}

// +kubebuilder:object:generate=true

// Topology lists the pools of a set.
type Topology struct {
	// Pools has at most 10,000 entries. Removing one deletes its workload, once
	// any pool that was added in its place serves. To remove them all, give an empty
	// list: with no list at all nothing is deleted, and the set is not Ready.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=10000
	Pools []Pool `json:"pools,omitzero"`
}

// +kubebuilder:object:generate=true

// Pool is a group of nodes, and how its workload differs from the template.
type Pool struct {
	// Name is unique in the set, and must be a valid label value.
	Name string `json:"name"`

	// Labels are for the groups of a rollout strategy to select by. They are not
	// put on the workload.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// NodeSelectorTerm joins every required node-affinity term of the pod.
	// +optional
	NodeSelectorTerm corev1.NodeSelectorTerm `json:"nodeSelectorTerm,omitempty"`

	// Tolerations follow those of the template.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// Replicas is the pool's count. With neither this nor a spread, the count is
	// left to others, such as an autoscaler: the workload starts with the
	// template's replicas, or with none. One that has had pods and is made anew
	// starts with at least one.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Replicas *int32 `json:"replicas,omitempty"`

	// Patch is a strategic merge patch of at most 128 KiB, applied last to the
	// whole workload. It may not change the name, namespace, owner references,
	// selector, pool label or revision label. If it replaces all the labels,
	// ours are put back.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Patch *runtime.RawExtension `json:"patch,omitempty"`

	// Adopt names an existing workload of the template's kind, which becomes the pool's
	// as it runs: with its name, its selector and its pods. The pool gets no other
	// while that cannot be had.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Adopt string `json:"adopt,omitempty"`
}

// +kubebuilder:object:generate=true

// YurtAppSetStatus is made to be embedded in a CRD of your own.
type YurtAppSetStatus struct {
	pool.Status `json:",inline"`

	// PoolReplicas gives the replicas of each pool in the workload summary.
	// +optional
	PoolReplicas map[string]int32 `json:"poolReplicas,omitempty"`
}

// The parts of a template, under the names that OpenYurt gives them.
type (
	// WorkloadTemplate is the workload that each pool gets.
	WorkloadTemplate = pool.WorkloadTemplate
	// DeploymentTemplateSpec is a Deployment without a name or a pool.
	DeploymentTemplateSpec = pool.DeploymentTemplateSpec
	// StatefulSetTemplateSpec is a StatefulSet without a name or a pool.
	StatefulSetTemplateSpec = pool.StatefulSetTemplateSpec
)
