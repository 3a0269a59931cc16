package rgdconditions

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

// DefinitionChanged reports whether an update of a definition calls for a pass:
// it has a new generation, its deletion has started, it was deleted and
// created again, or breaking changes became or ceased to be allowed. Its
// creation always does, and its final removal does not.
func DefinitionChanged(before, after metav1.Object) bool {
	if nilcheck.IsNil(before) || nilcheck.IsNil(after) {
		return !nilcheck.IsNil(after)
	}
	return before.GetGeneration() != after.GetGeneration() ||
		before.GetUID() != after.GetUID() ||
		before.GetDeletionTimestamp() == nil && after.GetDeletionTimestamp() != nil ||
		allowsBreakingChanges(before) != allowsBreakingChanges(after)
}

// DefinitionsOfRevision returns the names of the definitions that need a pass on
// any event of the revision: the one in its snapshot, and its owner if that is
// another.
func DefinitionsOfRevision(revision *graphrevision.GraphRevision) []string {
	if revision == nil {
		return nil
	}
	var names []string
	if name := revision.Spec.Snapshot.Name; name != "" {
		names = append(names, name)
	}
	for _, ref := range revision.OwnerReferences {
		if isDefinition(ref) && !slices.Contains(names, ref.Name) {
			names = append(names, ref.Name)
		}
	}
	return names
}

// DefinitionOfCRD returns the name of the definition that a CRD was generated
// from, if any. That definition needs a pass when the CRD is updated or deleted,
// and not when it is created. Watching metadata is enough.
func DefinitionOfCRD(crd metav1.Object) (string, bool) {
	if nilcheck.IsNil(crd) {
		return "", false
	}
	labels := crd.GetLabels()
	owned, labelled := labels[OwnedLabel]
	if owned != "true" && (labelled || labels["app.kubernetes.io/managed-by"] != "kro") {
		return "", false
	}
	name := labels[DefinitionNameLabel]
	return name, name != ""
}
