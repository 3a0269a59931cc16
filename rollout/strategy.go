package rollout

import "k8s.io/apimachinery/pkg/util/intstr"

// +kubebuilder:validation:Enum=All;Progressive;ProgressivePerGroup

// Type names a way to pace a rollout.
type Type string

const (
	// All starts every target at once.
	All Type = "All"
	// Progressive keeps a window of targets in flight, taken by name whatever
	// their group.
	Progressive Type = "Progressive"
	// ProgressivePerGroup takes one group at a time, in key order.
	ProgressivePerGroup Type = "ProgressivePerGroup"
)

// +kubebuilder:object:generate=true

// Strategy says how a revision spreads over the targets. It is made to be
// embedded in a CRD. Its JSON is that of Open Cluster Management's
// RolloutStrategy, plus paused, gates, rollbackOnFailure, abort and
// progressivePerGroup.maxConcurrency.
//
// Only the settings that match Type are read, and they may be absent. A setting
// that is given only under another type is an error, so that changing the type
// alone cannot drop a canary or a soak.
type Strategy struct {
	// Type has no default, so that a forgotten one cannot update everything at
	// once.
	Type Type `json:"type"`

	// All has the settings of the type All.
	// +optional
	All *AllSettings `json:"all,omitempty"`

	// Progressive has the settings of the type Progressive.
	// +optional
	Progressive *ProgressiveSettings `json:"progressive,omitempty"`

	// ProgressivePerGroup has the settings of the type ProgressivePerGroup.
	// +optional
	ProgressivePerGroup *PerGroupSettings `json:"progressivePerGroup,omitempty"`

	// Paused starts no further target, not even with a fix or a revert. Targets
	// in flight carry on, and their deadlines keep running.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// Gates are the places where the rollout waits for a person.
	// +optional
	// +listType=map
	// +listMapKey=groupName
	Gates []Gate `json:"gates,omitempty"`

	// RollbackOnFailure returns every updated target to the last good revision
	// once there are more failures than maxFailures. They stay there until the
	// revision changes. To try the same one again, turn this off.
	// +optional
	RollbackOnFailure bool `json:"rollbackOnFailure,omitempty"`

	// Abort returns every updated target to the last good revision, even while
	// paused. No other revision starts until it is removed.
	// +optional
	Abort bool `json:"abort,omitempty"`
}

// +kubebuilder:object:generate=true

// AllSettings tunes the type [All].
type AllSettings struct {
	// ProgressDeadline is how long a target may be Progressing or Failed before
	// it times out: a duration that begins with whole hours, minutes or seconds,
	// such as "90s" or "1h30m". Absent or "None" means no deadline.
	// +optional
	// +kubebuilder:validation:Pattern=`^([0-9]+[hms].*|None)$`
	ProgressDeadline string `json:"progressDeadline,omitempty"`

	// MinSuccessTime has no effect, as nothing is left to hold back. It is here
	// so that Open Cluster Management's manifests pass strict validation.
	// +optional
	MinSuccessTime string `json:"minSuccessTime,omitempty"`

	// MaxFailures is how many failed or timed-out targets rollbackOnFailure
	// tolerates, by default none. Without that it has no effect.
	// +optional
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`
}

// +kubebuilder:object:generate=true

// Health says how the two progressive types judge their targets.
type Health struct {
	// ProgressDeadline is how long a target may be Progressing or Failed before
	// it times out: a duration that begins with whole hours, minutes or seconds,
	// such as "90s" or "1h30m". Absent or "None" means no deadline.
	// +optional
	// +kubebuilder:validation:Pattern=`^([0-9]+[hms].*|None)$`
	ProgressDeadline string `json:"progressDeadline,omitempty"`

	// MinSuccessTime is how long a success soaks before the rollout moves on,
	// such as "10m". It is a string so that a typing error is one invalid spec,
	// and not an object that no informer can decode.
	// +optional
	MinSuccessTime string `json:"minSuccessTime,omitempty"`

	// MaxFailures is how many failed or timed-out targets are tolerated, by
	// default none. It is a number or a percentage, rounded up: of all targets
	// for Progressive, of each group for ProgressivePerGroup.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]+%?$`
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`

	// MandatoryDecisionGroups go first, one whole group at a time, and tolerate
	// no failure. An entry with a name matches every group of that name, and one
	// without matches by index. An entry that matches no target with pods holds
	// an update back.
	// +optional
	// +listType=atomic
	MandatoryDecisionGroups []GroupKey `json:"mandatoryDecisionGroups,omitempty"`
}

// +kubebuilder:object:generate=true

// ProgressiveSettings tunes the type [Progressive].
type ProgressiveSettings struct {
	Health `json:",inline"`

	// MaxConcurrency is how many targets may be in flight, soaking and Failed
	// ones included: a number, or a percentage of the targets outside mandatory
	// groups, rounded up. Absent, zero or negative means all of them, as in Open
	// Cluster Management: to start none, set paused.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]+%?$`
	MaxConcurrency *intstr.IntOrString `json:"maxConcurrency,omitempty"`
}

// +kubebuilder:object:generate=true

// PerGroupSettings tunes the type [ProgressivePerGroup].
type PerGroupSettings struct {
	Health `json:",inline"`

	// MaxConcurrency is how many targets of a group may be in flight, soaking and
	// Failed ones included: a number, or a percentage of that group, rounded up.
	// Absent or zero means the whole group. Mandatory groups ignore it.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]+%?$`
	MaxConcurrency *intstr.IntOrString `json:"maxConcurrency,omitempty"`
}

// +kubebuilder:object:generate=true

// Gate holds back a group, and every group that comes after it, until the
// revision being rolled out is approved. Mandatory groups come first, then the
// others, each in key order. A revert to [Observed.LastGood] needs no approval.
//
// A closed gate that names no group holds back every target: a misspelt name
// must not let a revision through.
type Gate struct {
	// GroupName is the group before which the rollout waits.
	// +kubebuilder:validation:MinLength=1
	GroupName string `json:"groupName"`

	// ApprovedRevision opens the gate for that revision alone, so the gate is
	// closed again for the next. Removing the gate opens it for all.
	// +optional
	ApprovedRevision string `json:"approvedRevision,omitempty"`
}
