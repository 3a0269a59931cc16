// Package ctrltest runs a reconciler that was written for controller-runtime, unchanged,
// on the in-memory cluster and under the fault harness of [reconciletest].
//
// [NewClient] returns what a manager's GetClient would, and [Client.ReconcileEach] plays
// the controller around a reconcile.Reconciler:
//
//	Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
//		c := ctrltest.NewClient(env.Client, ctrltest.Options{Scheme: scheme})
//		return c.ReconcileEach(&v1.Queue{}, &QueueReconciler{Client: c, Scheme: scheme})
//	},
//
// The client is controller-runtime's own, of whichever version you build with, over a
// transport that never leaves the process. Each of its calls is one call to the harness.
// One suite of tests holds it and a real API server to the same behaviour.
//
// # Reads
//
// Typed and metadata-only reads come from the cache, which a [reconciletest.Lag] holds
// back. As in a manager's, they fill in the TypeMeta, take a limit but no continue token,
// and select only on the fields given to [Client.IndexField]. Unstructured reads and
// those of [Client.APIReader] go to the server, which pages, and selects on the fields
// that the real one does.
//
// # Writes
//
// All of them work, with dry runs, preconditions, propagation policies, grace periods and
// field owners. Server-side apply is the API server's own code, and the fields that any
// other write sets count in its conflicts. Without a field owner, a write is managed by
// "reconciler" in a Scenario and by "test" outside one. What was in the cluster before its
// first client belongs to "before-first-apply", unless it came with managedFields.
//
// The subresources are status, scale, resize and eviction. An eviction respects disruption budgets,
// although nothing fills in their status. Any other subresource is [errors.ErrUnsupported].
//
// # Kinds
//
// The RESTMapper knows Kubernetes' stable kinds, in one version each, and those that are in
// the Scheme, have a CRD in the cluster or have had an object. Any other is a NoKindMatchError.
//
// A custom kind without a CRD has a status subresource, and is namespaced unless its objects
// say otherwise. Put its CRD in the cluster to give it another scope, a scale subresource,
// selectable fields, or lists that an apply merges. An apply whose result would depend on
// how a list merges is refused without one.
//
// # What it does not model
//
// Besides what [reconciletest] leaves out:
//
//   - Watches and predicates. Every object is reconciled after any change, so a missing
//     Owns or Watches goes unnoticed.
//   - A cache that holds only some namespaces or labels, or transforms its objects. Its lists
//     are sorted by name, where a real one's have no order.
//   - Strict field validation, but for creating or updating a built-in kind.
//   - Reviews of tokens and access, which the RESTMapper does not know.
package ctrltest
