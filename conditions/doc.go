// Package conditions keeps the status conditions of any Kubernetes resource.
// You report the parts; it works out Ready, and the Reconciling and Stalled
// that Flux and other users of kstatus go by.
//
// Declare the parts once:
//
//	var databaseConditions = conditions.Set{
//		Dependents: []string{"StorageReady", "MembersReady"},
//		Negative:   []string{"Degraded"},
//	}
//
// Then, in every reconcile pass:
//
//  1. Get a [Marker] from [Set.For], [Set.ForStatus] or [Set.ForObject].
//  2. Mark what the pass finds. [Mirror] and [Summary] turn children into marks.
//  3. Call [Marker.Conclude] with the pass's error, nil included.
//  4. Write the status if [Marker.Changed], and emit [Marker.Transitions] as events.
//
// # Beside a Sync
//
// The status that a Sync returns has a root of its own. To add conditions, or to
// run several Syncs for one owner, keep each such status in a field of yours,
// embed [Status] beside them, and [Mirror] each one's Ready into a dependent, as
// Mirror's second example shows. Do not conclude on a Sync's own list
// in every pass: [Marker.Conclude] would drop a Stalled that the Sync had set.
//
// # The root
//
// The root always carries the current generation, and follows the first rule
// that applies:
//
//  1. False if [Stalled] is True, or a dependent of any generation is failing.
//  2. Unknown if a dependent was marked Unknown, or [Reconciling] is True.
//  3. Unknown, with [ReasonAwaitingReconciliation], if a dependent has not been
//     marked at the current generation.
//  4. True.
//
// Under the first two it takes the reason and message of its cause.
//
// # What you can rely on
//
// Whatever is marked, the result passes the API server's validation. It does not
// depend on the order in which different conditions are marked, and a pass that
// finds what the last one found changes nothing, so it causes no write and no
// further pass. A transition time moves only when the status differs from the
// one that the pass started with. Conditions that the [Set] does not name and
// you do not mark are left as they are, valid or not.
//
// The package cannot keep a message steady for you: one that holds a time or a
// request ID changes the status on every pass.
package conditions
