// +groupName=kro.run
// +versionName=v1alpha1

// Package rgdconditions runs kro's ResourceGraphDefinitions, and marks their
// conditions. A definition declares a new kind and the resources that each
// instance stands for; the reconciler records each spec as a GraphRevision,
// has the kind's CRD served, and hands its instances to a controller.
//
// To mark conditions from a reconciler of your own, [NewConditionsMarkerFor] is
// all you need. For conditions of your own, use package conditions.
//
// # Running the reconciler
//
// The package has no expression language and runs no informers. You supply:
//
//  1. A [Builder], which compiles a spec into a [Graph].
//  2. A [DynamicController], which reconciles instances by that graph. The
//     subpackage instances has the whole pass of an instance.
//  3. A controller that calls [Compiler.Reconcile] for every event of a GraphRevision.
//  4. A controller that calls [ResourceGraphDefinitionReconciler.Reconcile] for
//     the events that [DefinitionChanged], [DefinitionsOfRevision] and
//     [DefinitionOfCRD] pick out.
//
// The compiler and the reconciler share a [Registry], in one process:
//
//	registry := &rgdconditions.Registry{}
//	compiler := rgdconditions.NewCompiler(c, builder, registry, cfg)
//	reconciler := rgdconditions.NewResourceGraphDefinitionReconciler(
//		rgdconditions.APIClient{Client: c, Live: live}, instances, builder, registry, cfg)
//
// The examples/operator module has all four, on kro's graph builder and ctrlkit.
//
// # A pass
//
// A spec whose [SpecHash] is not that of the latest revision is built, to
// validate it, and then issued as the next revision. Once the compiler has made
// that Active, its CRD is created or patched; once the API server has established
// the CRD, the instances are registered and old revisions pruned. No step blocks:
// the pass says in the conditions what it waits for, and asks to be run again.
//
// A CRD that belongs to another definition, or to none, is never touched. A change
// that existing instances might not fit is refused without
// [AllowBreakingChangesAnnotation]: a version or property removed, a property
// retyped, one required with no default, or any new or tighter constraint. A
// pattern, format, CEL rule, oneOf or not that differs counts as tighter. A new
// builder may give an unchanged spec another schema for the instances' status.
//
// Whatever happens to the latest spec, instances go on following the newest
// revision that the CRD accepted, after a restart too, and pruning keeps it. A
// revision that is being deleted is ignored, whatever finalizers it has.
//
// A kind is served until its instances are gone, even if its CRD is being deleted
// or the spec now declares another. A deleted definition keeps its [Finalizer]
// until then.
//
// The definition is read again, past any cache, before a revision is created or
// deleted and before a CRD is written. If it has changed, the write is not made.
package rgdconditions
