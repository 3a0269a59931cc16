// Package workload keeps one Deployment or StatefulSet for each NodePool that an
// owner selects, as OpenYurt's YurtAppDaemon does. It needs no OpenYurt:
// [PoolsFromNodes] makes pools from any label, so "one Deployment per zone" works
// on a plain cluster. For the YurtAppSet of today's OpenYurt, with tweaks for
// single pools, see package v1beta1.
//
// Embed [YurtAppDaemonSpec] and [YurtAppDaemonStatus] in your CRD, and in each pass:
//
//  1. Get the pools from [ListNodePools] or [PoolsFromNodes]. If a read fails,
//     stop. If you read them from a cache, or make them yourself,
//     set [Options.LivePools] too.
//  2. Fill a [YurtAppDaemon] with a name, your namespace, the spec and the last status.
//  3. Call [Sync], with your object as [Options.Owner].
//  4. Publish [Result.Status], even beside an error.
//  5. Retry an error unless reconcilekit.IsTerminal, and otherwise come back after
//     the result's RequeueAfter or when a pool or a child changes. [ChildKinds],
//     [ChildSelector] and [OwnerOf] say which children to watch.
//
// Package pool tells what Sync keeps, repairs, adopts and deletes. [Plan] makes
// the same decisions with no cluster.
//
// # For a controller ported from OpenYurt
//
// [WorkloadControllor] has the names of OpenYurt's package workloadcontroller. It
// lists, creates, updates and deletes, and leaves the deciding to you.
package workload
