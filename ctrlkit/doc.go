// Package ctrlkit runs your reconcile function on controller-runtime, and does all
// that surrounds it. An operator is one call:
//
//	ctrlkit.Main(ctrlkit.For(kind, reconcile))
//
// The function gets a [Pass] and its own copy of the owner. It says what should
// exist, through the Sync methods of the pass, and may edit the owner's status.
//
// # What is done for you
//
//   - Watches. Whatever a pass reads, through a Sync or [Pass.Client], is watched,
//     and a change to it brings another pass. A List caches the objects that have its
//     selector's label keys or, with none, the whole kind. A Get caches the kind's names
//     and that object. A settled pass sends no request.
//   - Ready. Every Sync, every [Pass.Mark] and every error joins into the Ready,
//     Reconciling and Stalled of status.conditions, as kstatus reads them.
//   - The status write, with status.observedGeneration. It is made only for a change,
//     and brings no pass. A change to nothing but a planner's counts, or the reasons
//     and messages of conditions, is written at most once a second. What others
//     write to the status meanwhile is kept.
//   - Retries, after 250 ms and then twice as long each time, up to 30 s. An invalid
//     spec waits for an edit.
//   - Events and metrics for transitions. A Warning is not repeated for ten minutes.
//
// A panic, or an owner that does not decode, shows in that owner's status and stops
// no other. A request that RBAC refuses makes Ready False, with the right to grant.
//
// # What the kind needs
//
// Its CRD must have the status subresource, with status.conditions and
// status.observedGeneration. Embed conditions.Status, and give each Sync's status a
// field beside it. With a single Sync, its status can be the whole of yours.
package ctrlkit
