// Package rgd runs kro's ResourceGraphDefinitions on controller-runtime. It is
// everything that package rgdconditions leaves to its caller: the watches
// ([SetupWithManager]), a graph [Builder], and a controller for the instances.
//
// The builder is small on purpose. A schema may use string, integer, number,
// boolean, lists, maps and nested objects; an expression may only be a field
// reference, such as ${schema.spec.name} or ${service.spec.ports[0].port}.
// Anything else is refused by name. The instance controller watches instances
// and polls their children; a child whose node leaves the graph stays until its
// instance is deleted.
package rgd

//go:generate controller-gen crd:generateEmbeddedObjectMeta=true,maxDescLen=0 paths=github.com/reconcilekit/reconcilekit/rgdconditions/... output:crd:dir=../config/crd
