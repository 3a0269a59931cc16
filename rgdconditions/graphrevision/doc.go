// +groupName=internal.kro.run
// +versionName=v1alpha1
// +kubebuilder:object:generate=true

// Package graphrevision declares kro's GraphRevision: the immutable record of
// one spec of a ResourceGraphDefinition. Package rgdconditions issues, compiles
// and prunes them; import this one to watch or read them, or to generate their
// CRD. It is a package of its own because the kind has an API group of its own.
package graphrevision
