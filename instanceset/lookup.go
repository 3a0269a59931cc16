package instanceset

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// TemplateNameLabelKey is the label that names a pod's template. It is empty
// for the default template.
const TemplateNameLabelKey = "workloads.kubeblocks.io/template-name"

// instanceTemplateLabelKey says the same, and is on PVCs too.
const instanceTemplateLabelKey = "apps.kubeblocks.io/instance-template"

// TemplateNameFromLabels returns the template that a pod's or PVC's labels
// name, and whether they name one. apps.kubeblocks.io/instance-template wins,
// even if empty, over [TemplateNameLabelKey]. If you have moved the label with
// [Keys], read your own key instead.
func TemplateNameFromLabels(labels map[string]string) (string, bool) {
	if name, ok := labels[instanceTemplateLabelKey]; ok {
		return name, true
	}
	name, ok := labels[TemplateNameLabelKey]
	return name, ok
}

// ResolveHistoricalTemplate returns the template of an instance that the set
// may no longer have, and whether it could tell. It does not validate the set.
//
// With default naming, the answer is the one of knownTemplateNames that the
// name spells. With flat naming, it is the template that has the ordinal in the
// status or in its spec; if they name several, as they do midway through a
// takeover, that is an error.
func ResolveHistoricalTemplate(its *InstanceSet, instanceName string, knownTemplateNames []string) (string, bool, error) {
	if its == nil {
		return "", false, errNoSet()
	}
	stem, ordinal, ok := splitName(instanceName)
	if !ok {
		return "", false, nil
	}
	if !its.Spec.FlatInstanceOrdinal {
		if name, ok := templateOfStem(its.Name, stem); ok && slices.Contains(knownTemplateNames, name) {
			return name, true, nil
		}
		return "", false, nil
	}
	if stem != its.Name {
		return "", false, nil
	}
	switch owners := ownersOf(its, ordinal); len(owners) {
	case 0:
		return "", false, nil
	case 1:
		return owners[0], true, nil
	default:
		return "", false, fmt.Errorf("instance %s belongs to several templates, in the spec or in status.assignedOrdinals: %q", instanceName, owners)
	}
}

func ownersOf(set *InstanceSet, ordinal int32) []string {
	owners := sets.New[string]()
	for name, held := range set.Status.AssignedOrdinals {
		if slices.Contains(held.Discrete, ordinal) {
			owners.Insert(name)
		}
	}
	if set.Spec.Ordinals.has(ordinal) {
		owners.Insert(DefaultTemplateName)
	}
	for i := range set.Spec.Instances {
		if t := &set.Spec.Instances[i]; t.Ordinals.has(ordinal) {
			owners.Insert(t.Name)
		}
	}
	return sets.List(owners)
}
