package workload

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/pool"
)

// GroupVersion is that of OpenYurt's YurtAppDaemon, and of its first NodePool.
var GroupVersion = schema.GroupVersion{Group: "apps.openyurt.io", Version: "v1alpha1"}

// AddToScheme registers [YurtAppDaemon], [NodePool] and their lists. Nothing
// here needs that, and it panics on a scheme that already has OpenYurt's own types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &YurtAppDaemon{}, &YurtAppDaemonList{}, &NodePool{}, &NodePoolList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status

// YurtAppDaemon asks for one workload in each NodePool that it selects. It has
// only the fields that this package uses, so never write one back to OpenYurt's CRD.
type YurtAppDaemon struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what should run, and in which pools.
	// +optional
	Spec YurtAppDaemonSpec `json:"spec,omitempty"`
	// Status is the last [Result.Status], which keeps transition times, and stands in for lost ControllerRevisions.
	// +optional
	Status YurtAppDaemonStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// YurtAppDaemonList is a list of [YurtAppDaemon].
type YurtAppDaemonList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the daemons that were listed.
	Items []YurtAppDaemon `json:"items"`
}

// +kubebuilder:object:generate=true

// YurtAppDaemonSpec is made to be embedded in a CRD of your own.
type YurtAppDaemonSpec struct {
	// Selector finds workloads, and its matchLabels join their labels. It also
	// selects their pods if the template's selector is absent or empty.
	Selector *metav1.LabelSelector `json:"selector"`

	// WorkloadTemplate is the workload that each pool gets. If it sets no replicas
	// and there is no spread, the count is left to others, such as an autoscaler.
	WorkloadTemplate WorkloadTemplate `json:"workloadTemplate"`

	// NodePoolSelector picks NodePools by their labels. The empty selector picks
	// them all. It is required, so that leaving it out deletes nothing. One that
	// picks no pool deletes nothing either, and the daemon is not Ready.
	NodePoolSelector *metav1.LabelSelector `json:"nodepoolSelector"`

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

// YurtAppDaemonStatus is made to be embedded in a CRD of your own.
type YurtAppDaemonStatus struct {
	pool.Status `json:",inline"`

	// NodePools are the sorted names of the pools in the workload summary.
	// +optional
	// +listType=atomic
	NodePools []string `json:"nodepools,omitempty"`
}

// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status

// NodePool is a named group of nodes. Only its name, labels and taints affect a
// workload, and every version of OpenYurt's NodePool has those in the same
// place, so any of them converts to this type.
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which nodes are in the pool, and how they are tainted.
	// +optional
	Spec NodePoolSpec `json:"spec,omitempty"`
	// Status plays no part in planning.
	// +optional
	Status NodePoolStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// NodePoolList is a list of [NodePool].
type NodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the pools that were listed.
	Items []NodePool `json:"items"`
}

// NodePoolType says where a pool's nodes are.
type NodePoolType string

// The types of NodePool.
const (
	Edge  NodePoolType = "Edge"
	Cloud NodePoolType = "Cloud"
)

// +kubebuilder:object:generate=true

// NodePoolSpec describes the nodes of a pool.
type NodePoolSpec struct {
	// Type is Edge or Cloud.
	// +optional
	Type NodePoolType `json:"type,omitempty"`

	// Selector is how OpenYurt finds the pool's nodes.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// Labels are what OpenYurt puts on the pool's nodes.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations are what OpenYurt puts on the pool's nodes.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`

	// Taints are on the pool's nodes. The pods of a YurtAppDaemon tolerate them.
	// +optional
	// +listType=atomic
	Taints []corev1.Taint `json:"taints,omitempty"`

	// NodeLabel is set on a pool that was made from Nodes: they are those that
	// have this label, with the pool's name as its value.
	// +optional
	NodeLabel string `json:"nodeLabel,omitempty"`
}

// +kubebuilder:object:generate=true

// NodePoolStatus counts the nodes of a pool.
type NodePoolStatus struct {
	// ReadyNodeNum is the number of nodes that are ready.
	// +optional
	ReadyNodeNum int32 `json:"readyNodeNum"`

	// UnreadyNodeNum is the number of nodes that are not.
	// +optional
	UnreadyNodeNum int32 `json:"unreadyNodeNum"`

	// Nodes are the names of the nodes.
	// +optional
	// +listType=atomic
	Nodes []string `json:"nodes,omitempty"`
}

// The parts of a template, under the names that OpenYurt gives them.
type (
	// WorkloadTemplate is the workload that each pool gets.
	WorkloadTemplate = pool.WorkloadTemplate
	// DeploymentTemplateSpec is a Deployment without a name or a pool.
	DeploymentTemplateSpec = pool.DeploymentTemplateSpec
	// StatefulSetTemplateSpec is a StatefulSet without a name or a pool.
	StatefulSetTemplateSpec = pool.StatefulSetTemplateSpec
	// TemplateType is the kind of workload that a template makes.
	TemplateType = pool.TemplateType
)

// What [WorkloadControllor.GetTemplateType] returns.
const (
	DeploymentTemplateType  = pool.DeploymentTemplateType
	StatefulSetTemplateType = pool.StatefulSetTemplateType
)
