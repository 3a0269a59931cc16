// +groupName=cluster.open-cluster-management.io
// +versionName=v1beta1

// Package placement follows which clusters an Open Cluster Management Placement
// has chosen, and rolls a revision out over them. It reads PlacementDecisions,
// writes nothing, and does not import Open Cluster Management.
//
// Make one tracker for each Placement, and keep it between passes:
//
//	getter := placement.GetterFromReader(reader).WithContext(ctx)
//	tracker, err := placement.NewTracker(key, getter, placement.Options{SettleTime: 30 * time.Second})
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
// is briefly in none looks removed, and would lose its workload, unless you set
// [Options.SettleTime].
//
// # Beside Open Cluster Management's own types
//
// The types here have the same JSON, but only the fields that a tracker reads.
// No scheme needs them: [GetterFromReader] lists unstructured data, and
// [GetterFromLister] converts from whatever type a lister returns.
package placement
