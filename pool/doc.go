// Package pool holds what the packages adapter and workload share. Both keep
// one workload for each pool of nodes, and you call them; you come here for the
// types to embed in your CRD, and for two things that can be used on their own.
//
// For a spec:
//
//   - [WorkloadTemplate] is the workload that each pool gets.
//   - [ReplicaSpread] divides one total among the pools.
//   - [Rollout] has the pools take a new pod template in stages.
//
// For a status, [Status] gives the totals, the conditions and each pool's state.
//
// [Spread] is the pure function behind ReplicaSpread. [Kind] describes a kind of
// workload: [Deployment] and [StatefulSet] are two values of it, and you can add
// a third.
//
// # What a Sync does
//
// Each pool's workload has a revision, the hash of its own pod template. So an
// edit to one pool restarts no other, and scaling restarts nothing.
//
// Fields that the template sets are kept as it sets them. What others add stays:
// labels, annotations, finalizers, spec fields that the template leaves out, and
// the replica count if you give none. The exception is the pod spec, which is
// replaced whole when its revision changes or it needs repair. Whatever the API
// server and its webhooks make of a write is taken as it is, and never fought.
//
// A workload is deleted when its pool is gone, when it is a duplicate and not
// [Kind.Stateful], or when the template changed kind and its successor is
// available. Nothing is deleted while any part of the spec is invalid. An edit
// to an immutable field is an invalid spec: delete the workload yourself, and it
// is made anew.
//
// A workload with no controller is adopted if it matches the owner's selector
// and its pool is wanted. It keeps its name, and its pods too while the template
// matches; so does one that OpenYurt's controller made. A workload that someone
// relabels out of the selector is released, and replaced unless it is stateful.
//
// # Reasons
//
// A step, and so its event, has one of the reasons Create, Update, Scale,
// Configure, Repair, Adopt, TakeOver, Release, PoolRemoved, Duplicate, KindChanged
// and StuckPod or, for a ControllerRevision, Record and Prune.
//
// A [WorkloadSummary] gives a reason for its [State], which waits and conditions
// repeat:
//
//	Failed       this package's Reason constants, or the workload's own
//	Missing      Missing, Creating, Queued, AwaitingDeletion
//	Progressing  Updating, RollingOut, Adopting, ChangingKind, RemovingDuplicate
//	Held         Held
//	Vacant       NoNodes
//
// Conditions may also say Unavailable or Removing, and Terminating while the owner
// is being deleted. A write that lost a race becomes a wait, StaleRead. Later
// releases may add reasons.
package pool
