// Package adapter keeps one Deployment or StatefulSet for each pool that an
// owner lists, as OpenYurt's YurtAppSet does. A pool is a name, the nodes to run
// on, a count and a patch. If your pools are NodePools, or come from the labels
// of Nodes, use package workload.
//
// Embed [YurtAppSetSpec] and [YurtAppSetStatus] in your CRD, and in each pass:
//
//  1. Fill a [YurtAppSet] with a name, your namespace, the spec and the last status.
//  2. Call [Sync], with your object as [Options.Owner].
//  3. Publish [Result.Status], even beside an error.
//  4. Retry an error unless reconcilekit.IsTerminal, and otherwise come back after
//     the result's RequeueAfter or when a child changes. [ChildKinds],
//     [ChildSelector] and [OwnerOf] say what to watch.
//
// Package pool tells what Sync keeps, repairs, adopts and deletes. [Plan] makes
// the same decisions with no cluster.
//
// # For a controller ported from OpenYurt
//
// [Adapter] renders and reads a single workload, and leaves the rest to you. Its
// names are OpenYurt's, but [Adapter.IsExpected] means what it says, which is the
// opposite of OpenYurt's.
package adapter
