// Package reconcilekit is the shared vocabulary of a library of the hard parts
// of a Kubernetes operator. It depends on no framework.
//
// Pick the package for the job:
//
//   - [github.com/reconcilekit/reconcilekit/ctrlkit], a module of its own, runs a
//     reconcile function and any of the rest on controller-runtime. Start there.
//   - [github.com/reconcilekit/reconcilekit/children] keeps the Services,
//     ConfigMaps and any other objects of an owner as they are wanted.
//   - [github.com/reconcilekit/reconcilekit/instanceset] runs a stateful set
//     of instances: stable names, pods, claims and leader-last updates.
//   - [github.com/reconcilekit/reconcilekit/adapter] keeps one workload for
//     each pool that the spec lists.
//   - [github.com/reconcilekit/reconcilekit/workload] keeps one workload for
//     each pool that the cluster has, such as each zone.
//   - [github.com/reconcilekit/reconcilekit/conditions] maintains status
//     conditions, and [github.com/reconcilekit/reconcilekit/rgdconditions]
//     reconciles a ResourceGraphDefinition with them.
//   - [github.com/reconcilekit/reconcilekit/placement] delivers objects to the
//     clusters that a Placement chose, and [github.com/reconcilekit/reconcilekit/rollout]
//     stages a revision over clusters or pools.
//   - [github.com/reconcilekit/reconcilekit/bridge] makes a [Client] of
//     controller-runtime's, and
//     [github.com/reconcilekit/reconcilekit/reconciletest] is a cluster in
//     memory to test against.
//
// # Observe, plan, apply
//
// Every hard decision is a pure function, called Plan in each package, from
// what is wanted and what was seen to a [Plan]: the writes to make, what is
// being waited for, and when to look again. Each package's Sync reads the
// cluster, calls Plan and applies the result. That leaves the caller to
//
//  1. read its own object and call Sync,
//  2. publish the status in the result, even beside an error,
//  3. retry the error with a backoff, unless [IsTerminal] says that only an edit
//     to the spec will help, and
//  4. call again after [Plan.RequeueAfter], and when a child changes.
//
// This module does not watch, queue, log or elect a leader. ctrlkit does, or a framework of your own.
package reconcilekit
