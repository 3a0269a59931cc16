// Package reconciletest tests reconcilers without a control plane: an in-memory
// cluster that behaves like the API server where fakes usually do not, and a
// harness that tries every fault at every call.
//
// # The cluster
//
// [NewCluster] returns a [reconcilekit.Client]. Pass it to the code under test, let
// [Cluster.Settle] run that code until nothing moves, and look at the result:
//
//	cluster := reconciletest.NewCluster(owner)
//	err := cluster.Settle(ctx, reconcile)
//
// It holds the kinds of the core, apps, autoscaling/v2, batch, coordination,
// discovery, networking, policy, rbac and storage groups, and any other kind given
// a TypeMeta once (or [Cluster.AddScheme]). Every kind can be used both typed and
// unstructured. A custom resource keeps the fields that its Go type lacks, until an
// Update through that type erases them, as it would for real.
//
// It models UIDs, generations and resourceVersions; idle updates; the status
// subresource; preconditions; the three kinds of patch; finalizers; graceful
// deletion, eviction and resizing of pods; the validation of metadata; the defaults of pods, claims,
// Services, Secrets and workloads; and the fields of those that cannot change. One
// suite of tests holds it, a real API server and a real kubelet to the same behaviour.
//
// # Stand-ins
//
// Nothing moves until the test calls [Cluster.Step], [Cluster.Advance] or
// [Cluster.Settle]. Then, on a fake clock:
//
//   - a kubelet runs pods once their claims are bound, honours readiness gates,
//     restarts a container whose image was edited, resizes one, and removes deleted pods;
//   - claims are bound, grown, given their attributes class, and kept while a pod uses them;
//   - Deployments and StatefulSets roll their pods and report status, with
//     minReadySeconds, the progress deadline, and the ordered rollout that stays stuck
//     after its template is fixed;
//   - CRDs become Established, and take their objects with them when deleted;
//   - the garbage collector follows owner references.
//
// They take over seeded objects too, and rewrite a status that the pods do not bear
// out. [Cluster.AddStandIn] adds one for another kind.
//
// # Pods
//
// A pod's status lags behind its containers, as it does for real. After any edit of
// an image's string, the kubelet first reports the new observedGeneration, with the
// old container still ready. It then stops that container without a word, and starts
// the image that it saw. An edit that comes in between, a revert too, costs a second
// restart. [Cluster.Serves] and [Cluster.Containers] tell what really runs.
//
// Things go wrong through [Cluster.NeverReady], [Cluster.NeverSchedule],
// [Cluster.FailAtOnce], [Cluster.Evict] and [Cluster.LoseNode], and
// [Cluster.TagImage] has an image reported under another name. [Cluster.AnswerResizes]
// has a resize deferred or turned down. [Cluster.Drain] cordons a node and evicts its
// pods as far as their disruption budgets allow.
//
// # Faults
//
// [Client.Intercept] and [Client.Lagging] stage one particular fault. A [Scenario]
// finds those that nobody thought of: [Scenario.Explore] injects each [Fault] at each
// call in turn, and [Scenario.Soak] several at once. A failure comes with the story of
// its writes and a seed for [Scenario.Replay].
//
// # What it does not model
//
//   - Watches. Field selectors, paging, server-side apply, managedFields and the scale
//     subresource come with the client of the package ctrlkit/ctrltest.
//   - Authentication, RBAC, quotas, service account tokens and priority classes.
//     [Cluster.AddWebhook] can play any admission plugin.
//   - Most validation of specs and all of statuses, and the defaults of kinds not
//     named above (a Job gets only its pod template's).
//   - The schemas of CRDs: nothing is validated, defaulted or pruned, and versions
//     differ in name only. A custom kind needs no CRD; without one it has a status
//     subresource, and each object's namespace decides its scope.
//   - The life of namespaces: they need not exist, and deleting one deletes nothing else.
//   - Scheduling, volumes and networking. A pod runs on a node named "node", or on one given
//     to [Cluster.SpreadOver], whatever its affinity. Of a Node only a cordon counts.
//     There are no PersistentVolumes or pod IPs.
//   - Probes, crash loops, containers that exit, environment variables, and the
//     passing of activeDeadlineSeconds.
//   - The controllers of other kinds, such as DaemonSets and Jobs, Events, and the
//     status of a disruption budget.
//   - In the workload controllers: proportional scaling, the pruning of history, a
//     StatefulSet's maxUnavailable, edits to its claim retention policy, and the adoption
//     of anything but its pods. Hashes and messages differ from the real ones.
//   - The moment for which a deleted claim that was never bound stays.
//
// The cluster keeps every version of every object, so it is for tests, not for
// long-running programs.
package reconciletest
