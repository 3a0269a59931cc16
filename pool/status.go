package pool

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// +kubebuilder:object:generate=true

// Status is what a Sync found, as it stood before that pass's writes. Pass it back to the
// next. It decides something only while the ControllerRevisions are missing, as after a restore.
type Status struct {
	// ObservedGeneration is the owner's generation that this status is about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready, its dependents, Reconciling or Stalled while Ready is
	// not True, and under a rollout strategy those of package rollout.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// CurrentRevision names the ControllerRevision that stores the present template.
	// +optional
	CurrentRevision string `json:"currentRevision"`

	// TemplateType is the kind of workload that the template makes.
	// +optional
	TemplateType TemplateType `json:"templateType"`

	// Replicas is the number of pods that the pools' workloads call for.
	// +optional
	Replicas int32 `json:"replicas"`
	// ObservedReplicas is the number that exist, of any revision and in any pool that
	// still has nodes. It is the statuspath of a scale subresource.
	// +optional
	ObservedReplicas int32 `json:"observedReplicas"`
	// Selector selects the pods of all pools, for the selectorpath of a scale subresource.
	// It is empty if an adopted workload's pods have no label in common with the others.
	// +optional
	Selector string `json:"selector,omitempty"`
	// ReadyReplicas is the number of pods that are ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// AvailableReplicas is the number that have been ready for minReadySeconds.
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`
	// UpdatedReplicas is the number that are on the revision wanted for their pool.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`

	// TotalWorkloads is the number of pools that have a workload.
	// +optional
	TotalWorkloads int32 `json:"totalWorkloads"`
	// ReadyWorkloads is the number that call for a pod and have them all ready.
	// +optional
	ReadyWorkloads int32 `json:"readyWorkloads"`
	// UpdatedWorkloads is the number that have been given the wanted revision.
	// +optional
	UpdatedWorkloads int32 `json:"updatedWorkloads"`

	// WorkloadSummary has an entry for each pool, worst first and then by name.
	// It stops at 1,000, or at 640 KiB; the totals count every pool.
	// +optional
	// +listType=atomic
	WorkloadSummary []WorkloadSummary `json:"workloadSummary,omitempty"`

	// Rollout is set under a rollout strategy. Its revision is what a gate is
	// approved for: it changes with any pool's pod template and with the list of
	// pools, and not with scaling.
	// +optional
	Rollout *rollout.Progress `json:"rollout,omitempty"`
}

// WorkloadSummary is the state of one pool.
type WorkloadSummary struct {
	// Pool is the pool's name.
	// +optional
	Pool string `json:"pool,omitempty"`
	// WorkloadName is empty while the pool has no workload.
	// +optional
	WorkloadName string `json:"workloadName"`
	// Revision is the hash of the pod template that the workload has been given.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Replicas is the number of pods that the workload calls for.
	// +optional
	Replicas int32 `json:"replicas"`
	// ReadyReplicas is the number that are ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// UpdatedReplicas is the number that are on the revision wanted for the pool.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`
	// UnschedulableReplicas is how much of its share the pool has no nodes for. It is
	// set only under [ReplicaSpread.Overflow].
	// +optional
	UnschedulableReplicas int32 `json:"unschedulableReplicas,omitempty"`
	// AvailableCondition says whether enough pods serve, whatever their revision.
	// +optional
	AvailableCondition corev1.ConditionStatus `json:"availableCondition"`

	// State sums the pool up.
	// +optional
	State State `json:"state,omitempty"`
	// Reason is a CamelCase word that explains the State. A pool that is RolledOut has
	// none, unless it is short of nodes or keeps the pods that it adopted.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message explains Reason, in at most 512 characters.
	// +optional
	Message string `json:"message,omitempty"`
}

// ConditionShortOfNodes is True while a pool overflows, and otherwise absent. Ready does
// not depend on it, since the replicas run elsewhere.
const ConditionShortOfNodes = "ShortOfNodes"

// ConditionDoubled is True while a pool runs beside a workload with the same pods that
// belongs to no set, and otherwise absent. Ready does not depend on it.
const ConditionDoubled = "Doubled"

// ConditionUnknownPool is True while the spec lists its pools, and its spread or a group of its
// rollout names another. It is otherwise absent, and Ready does not depend on it.
const ConditionUnknownPool = "UnknownPool"

// State is how far a pool has come.
type State string

// The states of a pool, worst first.
const (
	// Failed means that the pool cannot reach the spec as things are.
	Failed State = "Failed"
	// Missing means that the pool has no workload yet.
	Missing State = "Missing"
	// Progressing means that the workload or its pods are on their way.
	Progressing State = "Progressing"
	// Held means that the rollout strategy keeps the pool on an older revision, or that
	// it keeps adopted pods that differ from the spec.
	Held State = "Held"
	// Vacant means that a pool made from Nodes has lost them all. Its workload is
	// left as it is, and counts neither in the totals nor against Ready. The exception is pods
	// that still serve once the set has gone on without the pool. Those are scaled away as the
	// other pools serve, and till then the set is not Ready. Under a spread, so are
	// pods that only wait, once a quota refuses those of the other pools.
	Vacant State = "Vacant"
	// RolledOut means that every pod is on the wanted revision and available.
	RolledOut State = "RolledOut"
)
