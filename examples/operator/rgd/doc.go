// Package rgd runs kro's ResourceGraphDefinitions on controller-runtime. It is
// everything that package rgdconditions leaves to its caller: the watches
// ([SetupWithManager]), a graph [Builder], and a controller for the instances.
//
// The builder is small on purpose. A schema may use string, integer, number,
// boolean, lists, maps and nested objects; an expression may only be a field
// reference, such as ${schema.spec.name} or ${service.spec.ports[0].port}.
// Anything else is refused by name.
//
// The instance controller watches instances, and polls their children at
// [rgdconditions.Config.InstanceRequeueInterval]. It puts back any field of a
// template that someone changed, and keeps the fields that they added. A child
// that the graph no longer names is deleted, once all that it does name are applied.
package rgd

//go:generate controller-gen crd:generateEmbeddedObjectMeta=true,maxDescLen=0 paths=github.com/reconcilekit/reconcilekit/rgdconditions/... output:crd:dir=../config/crd
