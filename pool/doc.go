// Package pool has what the packages adapter and workload share. Both keep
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
// [Info] describes a pool to the function that renders its Service or ConfigMap.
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
// Under a spread, replicas that move to another pool leave as their replacements
// become available: see [ReasonMoving].
//
// Fields that the template sets are kept as it sets them. What others add stays:
// labels, annotations, finalizers, spec fields that the template leaves out, and
// the replica count if you give none. So do the containers, variables, volumes and
// settings that they add to the pod spec, as under kubectl apply. Whatever the API
// server and its webhooks make of a write is taken as it is, and never fought.
//
// A workload is deleted when its pool is gone, when it is a duplicate and not
// [Kind.Stateful], or when the template changed kind and its successor is
// available. Nothing is deleted while any part of the spec is invalid. A pool whose count
// is known still gets more replicas meanwhile, on what it runs. An edit
// to an immutable field is an invalid spec: delete the workload yourself, and it
// is made anew. A stateful one gets its old name, and so its old PVCs. The exception is
// a larger size in a StatefulSet's PVC template, to which its PVCs are expanded.
//
// A pool is gone when it is confirmed not to exist, or the spec leaves it out and
// picks others. A spec that picks none deletes nothing, unless it is an empty list.
// The workload of a pool that is gone stays until the pools that were added with
// that edit, or in the ten minutes before, serve: one may be its new name. Under
// a spread, one that serves also stays until the pools that take its replicas serve them.
//
// A workload with no controller is adopted if it matches the owner's selector
// and its pool is wanted. It keeps its name, and its pods too while the template
// matches; so does one that OpenYurt's controller made. A workload that someone
// relabels out of the selector is released, and replaced unless it is stateful.
//
// Any other workload is adopted only if its pool names it. It keeps its selector,
// and its pods until the next update. A new set makes no workload that would double
// the pods of such a one: see [ReasonStranger].
//
// # Reasons
//
// Every step, and so its event, has a reason such as [ReasonScale]. A
// [WorkloadSummary] gives one for its [State], such as [ReasonRollingOut], which
// waits and conditions repeat. They are this package's constants, but for a
// failure that a workload reports and those of the packages conditions and
// rollout. Later releases may add reasons.
package pool
