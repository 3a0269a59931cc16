// Package rgd serves kro's ResourceGraphDefinitions on controller-runtime. It holds the two
// adapters that package rgdconditions leaves to its caller, and the watches ([SetupWithManager]):
//
//   - a [Builder] over kro's graph builder, whose graphs are evaluated by kro's runtime, and
//   - a dynamic controller, which runs instances.Sync in a ctrlkit controller for each kind.
//
// docs/definitions.md says how instances behave.
package rgd

//go:generate controller-gen crd:generateEmbeddedObjectMeta=true,maxDescLen=0 paths=github.com/reconcilekit/reconcilekit/rgdconditions/... output:crd:dir=../config/crd
