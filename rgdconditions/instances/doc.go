// Package instances reconciles an instance of a ResourceGraphDefinition: it creates the
// objects of the graph in order, keeps them as the graph wants them, and deletes them in
// reverse. The labels, the finalizer and the status are those that kro's users know.
//
// It evaluates no expression. Have your [rgdconditions.Builder] return a [Graph], set
// Config.RegisterWithoutGraph, and call [Sync] from your [rgdconditions.DynamicController], here with ctrlkit:
//
//	ctrlkit.For(kind, func(ctx context.Context, pass *ctrlkit.Pass, instance *unstructured.Unstructured) error {
//		return instances.Sync(ctx, pass, pass.Client, instance, registration, instances.Options{})
//	})
//
// Without ctrlkit, that leaves you to
//
//  1. implement [Pass] over children.Sync and a conditions.Marker,
//  2. write the instance's status afterwards, and
//  3. call Sync again when the instance changes, or anything that it read.
//
// # What is deleted
//
// An object that has left the graph is deleted only by a pass that met no failing
// expression, had nothing else to write, and came to the same objects again from live reads.
// It stays while a resource that may replace it, use it or name it is not ready, and is
// released if an external reference now finds it. A deleted instance keeps its finalizer
// until all its objects are gone, PersistentVolumeClaims and Namespaces included.
package instances
