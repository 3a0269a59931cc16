package instanceset

import "k8s.io/apimachinery/pkg/util/intstr"

// PersistentVolumeClaimRetentionPolicy says which events delete an instance's
// PVCs. The PVCs of an offline instance are always retained.
type PersistentVolumeClaimRetentionPolicy struct {
	// WhenDeleted applies when the owner is deleted. The default is Retain.
	WhenDeleted PersistentVolumeClaimRetentionPolicyType `json:"whenDeleted,omitempty"`

	// WhenScaled applies when an instance leaves the set. The default is Retain.
	WhenScaled PersistentVolumeClaimRetentionPolicyType `json:"whenScaled,omitempty"`
}

// +kubebuilder:validation:Enum=Retain;Delete

// PersistentVolumeClaimRetentionPolicyType is the fate of a PVC whose instance goes.
type PersistentVolumeClaimRetentionPolicyType string

const (
	// RetainPersistentVolumeClaimRetentionPolicyType keeps the PVC, for the
	// next instance of the same name in a set of the same name.
	RetainPersistentVolumeClaimRetentionPolicyType PersistentVolumeClaimRetentionPolicyType = "Retain"
	// DeletePersistentVolumeClaimRetentionPolicyType deletes the PVC.
	DeletePersistentVolumeClaimRetentionPolicyType PersistentVolumeClaimRetentionPolicyType = "Delete"
)

// ReplicaRole is a part that a member can play. A pod reports its role in a
// label, or through [Options.Role].
type ReplicaRole struct {
	// Name is compared without regard to case.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`

	// UpdatePriority orders updates: lower goes first, so give the leader the
	// highest. A pod with no role, or an unknown one, has priority 0.
	UpdatePriority int `json:"updatePriority,omitempty"`

	// ParticipatesInQuorum marks voters, of which a majority must stay up.
	ParticipatesInQuorum bool `json:"participatesInQuorum,omitempty"`

	// IsExclusive marks a role that one member holds at a time. That of the highest
	// priority is the leader's: once members report roles, the set is not Ready without one.
	IsExclusive bool `json:"isExclusive,omitempty"`
}

// +kubebuilder:validation:Enum=Serial;Parallel;BestEffortParallel

// MemberUpdateStrategy says how many members of a set with roles may be
// updated together.
type MemberUpdateStrategy string

const (
	// SerialUpdateStrategy, the default, updates one member at a time.
	SerialUpdateStrategy MemberUpdateStrategy = "Serial"
	// ParallelUpdateStrategy takes no care of the quorum. Only maxUnavailable limits it.
	ParallelUpdateStrategy MemberUpdateStrategy = "Parallel"
	// BestEffortParallelUpdateStrategy updates in waves: the members below the
	// voters, then voters as far as a majority stays up, then the top priority.
	BestEffortParallelUpdateStrategy MemberUpdateStrategy = "BestEffortParallel"
)

// +kubebuilder:object:generate=true

// InstanceUpdateStrategy says whether and how pods follow a changed template.
type InstanceUpdateStrategy struct {
	// Type is RollingUpdate unless set.
	Type InstanceUpdateStrategyType `json:"type,omitempty"`

	// RollingUpdate limits a rolling update.
	RollingUpdate *RollingUpdate `json:"rollingUpdate,omitempty"`
}

// +kubebuilder:validation:Enum=RollingUpdate;OnDelete

// InstanceUpdateStrategyType says who starts the update of a pod.
type InstanceUpdateStrategyType string

const (
	// RollingUpdateStrategyType updates outdated pods in the order of their roles.
	RollingUpdateStrategyType InstanceUpdateStrategyType = "RollingUpdate"
	// OnDeleteStrategyType leaves a pod as it is until someone deletes it.
	OnDeleteStrategyType InstanceUpdateStrategyType = "OnDelete"
)

// +kubebuilder:object:generate=true

// RollingUpdate limits how far and how fast an update goes.
type RollingUpdate struct {
	// Replicas is the canary limit: how many instances may move to a new
	// revision. Going back to one that is still running is not limited. A
	// percentage is rounded up. By default all are updated.
	Replicas *intstr.IntOrString `json:"replicas,omitempty"`

	// MaxUnavailable is how many instances may be unavailable, for any reason,
	// once an update or a removal has taken one down. A percentage is rounded
	// down. The default and the minimum are 1.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// +kubebuilder:validation:Enum=PreferInPlace;ReCreate;StrictInPlace

// PodUpdatePolicyType chooses between editing a pod and recreating it. Labels,
// annotations, added tolerations and the images of containers, but not of init
// containers, can be edited in place.
type PodUpdatePolicyType string

const (
	// PreferInPlacePodUpdatePolicyType recreates a pod only for
	// a change that cannot be made in place.
	PreferInPlacePodUpdatePolicyType PodUpdatePolicyType = "PreferInPlace"
	// ReCreatePodUpdatePolicyType recreates a pod for every change that the field governs.
	ReCreatePodUpdatePolicyType PodUpdatePolicyType = "ReCreate"
	// StrictInPlacePodUpdatePolicyType never recreates a pod for an update. A
	// change that would need it stalls the set, and the status says so.
	StrictInPlacePodUpdatePolicyType PodUpdatePolicyType = "StrictInPlace"
)
