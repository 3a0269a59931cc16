package instanceset

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +kubebuilder:object:generate=true

// InstanceSetStatus is what a pass saw, before its own writes. It can be
// embedded in the status of another custom resource.
type InstanceSetStatus struct {
	// ObservedGeneration is the generation of the owner that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Replicas is the number of pods that exist, wanted or not.
	// +optional
	Replicas int32 `json:"replicas"`

	// UnmanagedReplicas is the number of pods that have an instance's name and match Selector,
	// and are yet to be adopted or were handed back. A [DisruptionBudget] counts them.
	UnmanagedReplicas int32 `json:"unmanagedReplicas,omitempty"`

	// JoiningReplicas is the number of pods that are ready or starting, and have yet to report
	// a role as others do. A [DisruptionBudget] counts them as down.
	JoiningReplicas int32 `json:"joiningReplicas,omitempty"`

	// RefusedReplicas is the number of new instances that wait because the server refuses their first pod
	// or their PVCs, as for a quota. Updates and a [DisruptionBudget] go on without them.
	RefusedReplicas int32 `json:"refusedReplicas,omitempty"`
	// RolesLost says that the pods of a set without a [Membership] have reported roles
	// since it was started, and that none does now. It is then not Ready.
	RolesLost bool `json:"rolesLost,omitempty"`

	// Selector matches the set's pods, for the scale subresource. While some are
	// yet to be adopted, it is spec.adopt, if new pods match that too.
	Selector string `json:"selector,omitempty"`

	// ReadyReplicas is the number of pods that are ready. One that has yet to
	// restart after an update in place is not.
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`

	// AvailableReplicas is the number of pods that have been ready for minReadySeconds.
	AvailableReplicas int32 `json:"availableReplicas,omitempty"`

	// UpdatedReplicas is the number of wanted pods on their wanted revision.
	UpdatedReplicas int32 `json:"updatedReplicas,omitempty"`

	// InstanceStatus describes at most 1,000 instances, worst first.
	// +listType=atomic
	InstanceStatus []InstanceStatus `json:"instanceStatus,omitempty"`

	// AssignedOrdinals lists the ordinals of each template under flat naming,
	// which keeps names stable. Only Discrete is read and written. Templates
	// that do not fit in 512 KiB are left out.
	AssignedOrdinals map[string]Ordinals `json:"assignedOrdinals,omitempty"`

	// KeptRevisions lists by revision, as in "0-2 5 ro:3", the instances of a set that has no pods, and those
	// without PVCs that a canary limit keeps back. It upholds the limit if their ControllerRevisions are deleted.
	KeptRevisions map[string]string `json:"keptRevisions,omitempty"`

	// Conditions say whether the set is Ready and, if not, what it waits for.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// InstanceStatus describes one instance.
type InstanceStatus struct {
	// PodName is the name of the instance and of its pod.
	PodName string `json:"podName"`

	// TemplateName is empty for the default template.
	TemplateName string `json:"templateName,omitempty"`

	// CurrentRevision is the pod's revision, and empty while there is no pod.
	CurrentRevision string `json:"currentRevision,omitempty"`

	// UpdateRevision is the wanted revision, and empty for a pod that is to go.
	UpdateRevision string `json:"updateRevision,omitempty"`

	// Role is the role that the pod reports.
	Role string `json:"role,omitempty"`

	// Ready says that the pod counts towards ReadyReplicas.
	Ready bool `json:"ready,omitempty"`

	// Available says that the pod counts towards AvailableReplicas.
	Available bool `json:"available,omitempty"`

	// UpToDate says that the pod counts towards UpdatedReplicas.
	UpToDate bool `json:"upToDate,omitempty"`

	// Unstarted says that it is new, or has yet to join its service, and has no pod. It waits while another
	// instance gets its pod back, so that it cannot take that one's place in a quota.
	Unstarted bool `json:"unstarted,omitempty"`
}
