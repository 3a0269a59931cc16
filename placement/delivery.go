package placement

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Delivery is what an owner wants on the clusters of a Placement.
type Delivery struct {
	// Name tells apart the deliveries of one owner, and names their lists of
	// children. It is a DNS label of at most 40 characters, by default [DefaultName].
	// Do not change it once something is delivered.
	Name string
	// Placement chooses the clusters. Without a namespace it is in the owner's.
	Placement types.NamespacedName
	// Strategy paces every change to a cluster's objects. Its groups are those of
	// the PlacementDecisions.
	Strategy rollout.Strategy
	// Template gives each cluster's objects. Make it with [Render].
	Template Template
	// Status is the last one published, if any. Only its transition times are read.
	Status Status
}

// DefaultName is the [Delivery.Name] of a delivery that has none.
const DefaultName = "delivery"

// Observed is what [Plan] knows of the hub.
type Observed struct {
	// Decisions are those of the Placement.
	Decisions []*PlacementDecision
	// Placement, if it could be read, has the status that tells whether a cluster
	// which is in no decision has left.
	Placement *unstructured.Unstructured
	// Objects are what has been delivered, and the ConfigMap and the
	// ControllerRevisions that a delivery keeps, as *corev1.ConfigMap and
	// *appsv1.ControllerRevision. A deleted owner also needs its marker: see [children.Observed].
	Objects []reconcilekit.Object
	// Unreachable names the clusters that the hub has lost contact with. One that is in
	// no decision keeps its objects.
	Unreachable []string
	// Evidence, unless nil, makes every soak depend on a judge: see
	// [rollout.Result.Trials]. Plan does not call Options.Judge.
	Evidence *rollout.Evidence
	// Now is the time of the pass.
	Now time.Time
}

// Result is what a pass decided.
type Result struct {
	reconcilekit.Plan

	// Status is for the caller to publish, even beside an error.
	Status Status
	// Rollout is the decision behind the plan. It is zero if the pass could not plan.
	Rollout rollout.Result
}

// +kubebuilder:object:generate=true

// Status is how a delivery stands. It is made to be embedded in a CRD.
type Status struct {
	// ObservedGeneration is the owner's generation at the last pass.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions has Ready, which is True once every cluster is healthy on the
	// present revision, and ClustersReady, RolledOut and RolloutHalted.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Rollout has the present revision, and counts the clusters.
	// +optional
	Rollout *rollout.Progress `json:"rollout,omitempty"`

	// LastGoodRevision is what a rollback returns to, and a new cluster begins on.
	// +optional
	LastGoodRevision string `json:"lastGoodRevision,omitempty"`

	// Clusters lists at most 1,000, worst first.
	// +optional
	// +listType=atomic
	Clusters []ClusterStatus `json:"clusters,omitempty"`
}

// +kubebuilder:object:generate=true

// ClusterStatus is how one cluster stands.
type ClusterStatus struct {
	// Name is the cluster's.
	Name string `json:"name"`
	// Revision is that of the template which it was last given, if any.
	// +optional
	Revision string `json:"revision,omitempty"`
	// State is Progressing, Succeeded, Failed, TimeOut or Unreachable, on that
	// revision. A cluster that has been given nothing is ToApply.
	State rollout.State `json:"state"`
	// Message says why it has not succeeded.
	// +optional
	Message string `json:"message,omitempty"`
}

// ConditionClustersReady is True when all that has been delivered is healthy,
// whatever its revision.
const ConditionClustersReady = "ClustersReady"

// The reasons of a delivery's steps and waits, beside [ReasonDecisionsSettling] and
// those of packages rollout and children.
const (
	// ReasonRollOut is for the write that gives clusters their turn.
	ReasonRollOut = "RollOut"
	// ReasonRollBack is for the write that sends clusters back.
	ReasonRollBack = "RollBack"
	// ReasonRecord is for any other write to the ConfigMap or a ControllerRevision,
	// and for the note of a failure on a delivered object.
	ReasonRecord = "Record"
	// ReasonNoDecisions is for a Placement of which no decision lists the clusters.
	ReasonNoDecisions = "NoDecisions"
	// ReasonDecisionsIncomplete is for clusters that are in no decision, and are not
	// known to have left.
	ReasonDecisionsIncomplete = "DecisionsIncomplete"
	// ReasonRestoring is for a new owner that waits for the ConfigMap, the
	// ControllerRevisions or the objects of an earlier one, which a restore may yet bring.
	ReasonRestoring = "Restoring"
	// ReasonNameTaken is for a ConfigMap that has the name of the record,
	// and is someone else's or on its way out.
	ReasonNameTaken = "NameTaken"
	// ReasonRenderFailed is for a cluster whose objects could not be rendered, or
	// that has objects and is rendered none: see [Nothing].
	ReasonRenderFailed = "RenderFailed"
)
