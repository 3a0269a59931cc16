// Package children keeps the objects that an owner wants, of any kind, as it wants them.
//
// Build the whole list in every pass, and hand it to [Sync]:
//
//	result, err := children.Sync(ctx, c, owner, children.Of(service, config), children.Options{})
//
// Sync creates what is missing, repairs the fields that you set, removes those that
// you no longer set, keeps those of other writers, and prunes what has left the list.
// Once that is done it writes nothing, whatever the server defaults or a webhook
// rewrites. [Plan] makes the same decisions without a cluster.
//
// That leaves you to
//
//  1. call Sync when the owner or a child changes ([ChildKinds], [OwnerOf]), and after
//     Result.RequeueAfter,
//  2. call it for an owner that is being deleted too, so that it can remove its [Finalizer],
//  3. publish Result.Condition, even beside an error,
//  4. give each list its own [Options.Name] if one owner has several, and
//  5. call [ReleaseMarkers] if a child is in another namespace or in none.
//
// # What counts as set
//
// Everything in an object but its status and the metadata that the server manages. In a
// typed object, a zero value that is not behind a pointer is not set, unless it is in a
// custom kind's field that has no omitempty. Leave out spec.replicas for an autoscaler.
//
// # What it cannot do
//
// It does not use server-side apply, so it does not know who else has set a field: it
// puts back a field that you set, whoever changed it. It has no schema for a custom
// kind, so it merges a list by name if every element has one, and else sets it whole.
package children
