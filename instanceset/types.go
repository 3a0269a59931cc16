// +groupName=workloads.kubeblocks.io
// +versionName=v1

package instanceset

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// GroupVersion is the API group and version of KubeBlocks' InstanceSet.
var GroupVersion = schema.GroupVersion{Group: "workloads.kubeblocks.io", Version: "v1"}

// AddToScheme registers [InstanceSet] and its list. Nothing in this package
// needs that, and it panics on a scheme that holds KubeBlocks' own types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &InstanceSet{}, &InstanceSetList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// +kubebuilder:object:root=true
// +kubebuilder:object:generate=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector

// InstanceSet is a set of pods with stable names and storage, made from one or
// more templates. It holds a subset of the fields of KubeBlocks' kind, so
// never write one of those back through this type.
type InstanceSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what should run.
	Spec InstanceSetSpec `json:"spec,omitempty"`
	// Status is the last [Result.Status], which keeps transition times, and stands in for lost ControllerRevisions.
	Status InstanceSetStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true
// +kubebuilder:object:generate=true

// InstanceSetList is a list of [InstanceSet].
type InstanceSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	// Items are the sets that were listed.
	Items []InstanceSet `json:"items"`
}

// +kubebuilder:object:generate=true

// InstanceSetSpec says which instances should exist and how they may be
// changed. It can be embedded in the spec of another custom resource.
type InstanceSetSpec struct {
	// Replicas is the number of instances over all templates; 1 if absent.
	// What Instances leaves over goes to the default template.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=150000
	Replicas *int32 `json:"replicas,omitempty"`

	// Ordinals are the numbers open to the default template; any if empty.
	Ordinals Ordinals `json:"ordinals,omitempty"`

	// Template is the pod of the default template, and the base of all others.
	Template corev1.PodTemplateSpec `json:"template"`

	// VolumeClaimTemplates are the PVCs that each instance gets. Its pod has
	// a volume named after each. A PVC is named <PVC template>-<pod>. With the
	// annotation apps.kubeblocks.io/pvc-name-prefix, it is named as its pod, with
	// that prefix in place of the set's name.
	VolumeClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates,omitempty"`

	// Instances are named variants of Template, each with its share of Replicas.
	// +listType=map
	// +listMapKey=name
	Instances []InstanceTemplate `json:"instances,omitempty"`

	// FlatInstanceOrdinal names instances <set>-<n> whatever their template,
	// instead of <set>-<template>-<n>, so that one can move between templates.
	FlatInstanceOrdinal bool `json:"flatInstanceOrdinal,omitempty"`

	// OfflineInstances are exact names that no pod may have. Their PVCs are
	// kept. Another ordinal takes the place of each unless Replicas is lowered.
	OfflineInstances []string `json:"offlineInstances,omitempty"`

	// PersistentVolumeClaimRetentionPolicy says when PVCs are deleted. By
	// default they never are.
	PersistentVolumeClaimRetentionPolicy *PersistentVolumeClaimRetentionPolicy `json:"persistentVolumeClaimRetentionPolicy,omitempty"`

	// Stop deletes every pod, the leader's last, and keeps the PVCs.
	Stop *bool `json:"stop,omitempty"`

	// Paused suspends every write, but that which has a PVC retained. The status is still brought up to date.
	Paused bool `json:"paused,omitempty"`

	// MinReadySeconds is how long a pod must be ready to count as available.
	// +kubebuilder:validation:Minimum=0
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`

	// PodManagementPolicy paces scaling. OrderedReady, the default, creates a new
	// instance once those before it are available, and removes one at a time.
	// Parallel does not wait, except that voters leave one at a time. Under
	// either, an instance that has run before gets its pod back at once, but under
	// OrderedReady one that has lost its PVCs counts as new.
	// +kubebuilder:validation:Enum=OrderedReady;Parallel
	PodManagementPolicy appsv1.PodManagementPolicyType `json:"podManagementPolicy,omitempty"`

	// ParallelPodManagementConcurrency caps the new instances that Parallel has
	// starting, and those that it has leaving, at once: a number, or a percentage of
	// Replicas rounded up. By default there is no cap.
	ParallelPodManagementConcurrency *intstr.IntOrString `json:"parallelPodManagementConcurrency,omitempty"`

	// Roles are the parts that members play, such as leader and follower.
	// They order updates.
	Roles []ReplicaRole `json:"roles,omitempty"`

	// MemberUpdateStrategy says how many members may be updated together. It
	// applies only with Roles, and InstanceUpdateStrategy's limits hold too.
	MemberUpdateStrategy *MemberUpdateStrategy `json:"memberUpdateStrategy,omitempty"`

	// InstanceUpdateStrategy says whether, how far and how fast pods follow a
	// changed template. By default all do, one at a time.
	InstanceUpdateStrategy *InstanceUpdateStrategy `json:"instanceUpdateStrategy,omitempty"`

	// PodUpdatePolicy says how a pod is changed when its containers stay the same.
	// The default is PreferInPlace.
	PodUpdatePolicy PodUpdatePolicyType `json:"podUpdatePolicy,omitempty"`

	// PodUpgradePolicy says how a pod is changed when its containers differ. By default
	// it is recreated, unless a readiness gate can first take it out of service.
	PodUpgradePolicy PodUpdatePolicyType `json:"podUpgradePolicy,omitempty"`

	// Adopt takes over the pods and PVCs that match it, have no controller, and have the
	// names of the set's instances, as a StatefulSet leaves them when it is deleted with
	// --cascade=orphan. A pod that runs what the template asks is not restarted.
	Adopt *metav1.LabelSelector `json:"adopt,omitempty"`

	// ProgressDeadlineSeconds is how long an instance may fail to serve before the set is
	// Stalled; 1800 if absent.
	// +kubebuilder:validation:Minimum=1
	ProgressDeadlineSeconds *int32 `json:"progressDeadlineSeconds,omitempty"`

	// RevisionHistoryLimit is how many ControllerRevisions are kept that no instance uses; 10 if absent.
	// +kubebuilder:validation:Minimum=0
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`

	// RollbackOnFailure returns the instances to their last good revision if an updated one
	// passes the progress deadline. They stay there, and the set is not Ready, until the
	// template that failed is changed or this is turned off.
	RollbackOnFailure bool `json:"rollbackOnFailure,omitempty"`
}

// +kubebuilder:object:generate=true

// InstanceTemplate is a named variant of a set's pod and PVCs.
type InstanceTemplate struct {
	// Name is unique in the set.
	// +kubebuilder:validation:MaxLength=54
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`
	Name string `json:"name"`

	// Replicas is this template's share of the set's replicas; 1 if absent.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	Replicas *int32 `json:"replicas,omitempty"`

	// Ordinals are the numbers open to this template; any if empty.
	Ordinals Ordinals `json:"ordinals,omitempty"`

	// Labels are laid over the pod's, key by key.
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations are laid over the pod's, key by key.
	Annotations map[string]string `json:"annotations,omitempty"`

	// Env entries replace the first container's of the same name, or are appended.
	Env []corev1.EnvVar `json:"env,omitempty"`

	// Resources' limits and requests are laid over the first container's, key by key.
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// Images maps the name of a container or init container to its image.
	Images map[string]string `json:"images,omitempty"`

	// SchedulingPolicy replaces all six of the pod's scheduling fields: one
	// that it leaves out is cleared.
	SchedulingPolicy *SchedulingPolicy `json:"schedulingPolicy,omitempty"`

	// VolumeClaimTemplates replace the set's of the same name, or are appended.
	VolumeClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates,omitempty"`
}

// +kubebuilder:object:generate=true

// SchedulingPolicy holds the fields of a [corev1.PodSpec] that decide where a
// pod runs. Each means what it does there.
type SchedulingPolicy struct {
	// SchedulerName picks a scheduler other than the default.
	SchedulerName string `json:"schedulerName,omitempty"`
	// NodeSelector holds labels that the node must have.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// NodeName binds the pod to one node, past the scheduler.
	NodeName string `json:"nodeName,omitempty"`
	// Affinity draws the pod to nodes and other pods, or keeps it from them.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// Tolerations let the pod onto tainted nodes.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// TopologySpreadConstraints spread pods over zones or other domains.
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
}

// +kubebuilder:object:generate=true

// Ordinals is a set of instance numbers: the union of Ranges and Discrete.
// Order and repeats do not matter, and a wide range costs no more than a
// narrow one.
type Ordinals struct {
	// Ranges are runs of numbers, and may overlap.
	Ranges []Range `json:"ranges,omitempty"`
	// Discrete are single numbers.
	Discrete []int32 `json:"discrete,omitempty"`
}

// Range is the ordinals from Start to End, both included.
type Range struct {
	// Start is the lowest ordinal.
	// +kubebuilder:validation:Minimum=0
	Start int32 `json:"start"`
	// End is the highest, and may not be below Start.
	// +kubebuilder:validation:Minimum=0
	End int32 `json:"end"`
}
