package instanceset

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// Membership is what a clustered service, such as etcd, says about its members. Ask it
// before each [Sync], and afterwards do what [Result.Due] lists. Nothing is remembered
// of an action but what the service says next time, so one that fails, or that a crash
// cuts short, is simply due again.
//
// The first instance founds the service alone. Each later one is prepared, gets its pod
// and is joined. Members come and go one at a time, unless spec.roles says that none
// votes. Stopping the set, or scaling it to zero, leaves the membership as it is.
type Membership struct {
	// Members holds the set's instances that the service knows of, by name. The answer must
	// be current, as a leader's is. Leave it nil if there is none: instances that have
	// data then get their pods and their updates, and none is added or removed.
	Members map[string]MemberState

	// Skip lists the actions that the service has no need or no means for.
	Skip []ActionKind

	// FreshVolumes says that a member which has left cannot use its data again, as in
	// Raft. If it is wanted back, its PVCs are then deleted and made anew.
	FreshVolumes bool
}

// MemberState is how far an instance has got in joining.
type MemberState string

const (
	// MemberPrepared is one that the service expects, or that is catching up.
	MemberPrepared MemberState = "Prepared"
	// MemberJoined is one that has run and become a full member, even if it is down now.
	MemberJoined MemberState = "Joined"
)

// Action is something for the operator to do to the service.
type Action struct {
	// Kind says what.
	Kind ActionKind
	// Instance is the name of the member.
	Instance string
	// To, for a switchover, suggests the next leader: a member that serves and stays.
	To string
}

// ActionKind is a change of membership. It is also the reason of the wait for it.
type ActionKind string

const (
	// Prepare announces an instance. Its pod is created once it is [MemberPrepared].
	Prepare ActionKind = "Prepare"
	// Join makes an instance whose containers run a full member.
	Join ActionKind = "Join"
	// Switchover hands the leadership to another member, before the leader is restarted
	// or removed, or once its node is cordoned. It is done when the roles say so. The
	// leader's role is the exclusive one with the highest priority.
	Switchover ActionKind = "Switchover"
	// Leave removes a member. It keeps its pod and PVCs until the service has forgotten it.
	Leave ActionKind = "Leave"
)

// Boot is an instance that is about to get a pod; see [Options.FirstBoot].
type Boot struct {
	// Instance is its name.
	Instance string
	// Founder says that there is no service to join, and no other instance has data. It
	// is false without [Options.Membership].
	Founder bool
}

// ReadinessGate is the condition that takes a pod out of Services and disruption budgets
// while its image changes in place. New pods get it with [Options.PodStatus].
const ReadinessGate corev1.PodConditionType = podupdate.ReadinessGate

// Set one of these annotations, to any value, to ask for something once. The request
// goes with the object that it is on, and can be withdrawn until it is acted on.
const (
	// RestartAnnotationKey on a pod has it recreated, at the pace of an update.
	RestartAnnotationKey = "reconcilekit.io/restart"
	// RebuildAnnotationKey on a pod or on one of its PVCs has the instance start again on
	// empty volumes, once the others can spare it. Its data is deleted.
	RebuildAnnotationKey = "reconcilekit.io/rebuild"
)
