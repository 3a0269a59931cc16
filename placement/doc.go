// +groupName=cluster.open-cluster-management.io
// +versionName=v1beta1

// Package placement delivers objects to the clusters that an Open Cluster Management
// Placement has chosen, in stages. It reads PlacementDecisions, of that project or of
// SIG-Multicluster, and imports neither.
//
// Call [Sync] on every pass, with a strategy and a function that renders one cluster's
// objects. It judges their health, rolls back, gives a new cluster the last good revision
// and empties one that has left. You keep no state, and publish [Result.Status].
//
// # Following a Placement yourself
//
// A tracker only tells which clusters there are, and whose turn it is. It writes nothing.
// Make one tracker for each Placement, and keep it between passes:
//
//	getter := placement.GetterFromReader(reader).WithContext(ctx)
//	tracker, err := placement.NewTracker(key, getter, placement.Options{})
//
// Watch PlacementDecisions, whose [PlacementLabel] names their Placement. Then,
// on every pass:
//
//  1. Call [PlacementDecisionClustersTracker.GetClusterChanges] to learn which
//     clusters came and went, or Refresh if you only need the present state.
//  2. Read the groups, or call [PlacementDecisionClustersTracker.Rollout] to learn
//     which clusters take the revision now and which have been removed.
//  3. Come back after the RequeueAfter of the rollout's result, or without a
//     rollout, of the tracker.
//
// A change is reported once. If acting on it can fail, compare what you have
// deployed with the groups, or use Rollout, which does so on every call.
//
// # Clusters that move
//
// A Placement's clusters are split over several decisions, which the scheduler
// rewrites one at a time. A cluster that is briefly in two counts once. One that
// is briefly in none looks removed, and one in a decision that has yet to be
// relabelled may look like a canary. So Sync, and a tracker from [NewTracker], neither
// remove nor update such a cluster until the decisions have not changed for
// [Options.SettleTime]. The other constructors believe every list at once, as Open
// Cluster Management's do.
//
// The scheduler also drops a cluster that is not available. Sync sees that in its ManagedCluster.
// Tell a tracker's Rollout by the state [rollout.Unreachable], or it counts as removed.
//
// # Removing every cluster
//
// That takes a decision whose status.decisions is an empty list. No decision at
// all is [ErrNoDecisions]. A tracker never reads the Placement itself: if you
// find that it has been deleted, cleaning up is yours to decide.
//
// # Beside Open Cluster Management's own types
//
// The types here have the same JSON, but only the fields that a tracker reads.
// No scheme needs them: [GetterFromReader] lists unstructured data, and
// [GetterFromLister] converts from whatever type a lister returns.
package placement
