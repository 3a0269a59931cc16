package rgdconditions

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The keys that kro uses, so that either controller can take over from the other.
const (
	// Finalizer keeps a deleted definition until its kind has no instances.
	Finalizer = "kro.run/finalizer"
	// AllowBreakingChangesAnnotation, when "true" on a definition, lets an edit
	// change its CRD in ways that existing instances may not fit.
	AllowBreakingChangesAnnotation = "kro.run/allow-breaking-changes"
	// OwnedLabel is "true" on revisions, generated CRDs and instances.
	OwnedLabel = "kro.run/owned"
	// VersionLabel holds [Config.Version] on the same objects.
	VersionLabel = "kro.run/kro-version"
	// DefinitionNameLabel holds the definition's name on the same objects.
	DefinitionNameLabel = "kro.run/resource-graph-definition-name"
	// DefinitionIDLabel holds the definition's UID on its CRD and instances.
	DefinitionIDLabel = "kro.run/resource-graph-definition-id"
	// RevisionHashLabel holds the [SpecHash] of a revision's snapshot.
	RevisionHashLabel = "kro.run/graph-revision-hash"
)

// What we record on a generated CRD. Every later release must read these.
const (
	// acceptedAnnotation is the SpecHash of the revision that the CRD was last
	// made from. Being written with the schema, it cannot be lost apart from it.
	acceptedAnnotation = "reconcilekit.io/accepted-spec"
	// metadataAnnotation lists the keys of the labels and annotations that we
	// set, so that they can be told from other people's.
	metadataAnnotation = "reconcilekit.io/managed-metadata"
)

func (c Config) baseLabels(definition string) map[string]string {
	return map[string]string{
		OwnedLabel:          "true",
		VersionLabel:        strings.ReplaceAll(c.Version, "+", "-"),
		DefinitionNameLabel: definition,
	}
}

// instanceLabels are those of a definition's CRD and instances.
func (c Config) instanceLabels(definition metav1.Object) (map[string]string, error) {
	all := c.baseLabels(definition.GetName())
	all[DefinitionIDLabel] = string(definition.GetUID())
	path := field.NewPath("Config", "Labels")
	for _, key := range slices.Sorted(maps.Keys(c.Labels)) {
		if _, taken := all[key]; taken {
			return nil, invalid(field.Duplicate(path, key))
		}
		if errs := metavalidation.ValidateLabels(map[string]string{key: c.Labels[key]}, path); len(errs) > 0 {
			return nil, invalid(errs...)
		}
		all[key] = c.Labels[key]
	}
	return all, nil
}

// recorderName is cut to fit, since the API server refuses the events of a longer one.
func recorderName(crd string) string {
	const suffix = "-controller"
	return "kro/" + crd[:min(len(crd), validation.LabelValueMaxLength-len(suffix))] + suffix
}

func selectorFor(definition string) labels.Selector {
	return labels.SelectorFromValidatedSet(labels.Set{DefinitionNameLabel: definition})
}

func allowsBreakingChanges(definition metav1.Object) bool {
	return definition.GetAnnotations()[AllowBreakingChangesAnnotation] == "true"
}
