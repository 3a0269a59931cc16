package instanceset

import (
	"cmp"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// KubeBlocks' labels, which with [TemplateNameLabelKey] are the defaults of [Keys].
const (
	// ManagedByLabelKey has the value InstanceSet, on every child.
	ManagedByLabelKey = "workloads.kubeblocks.io/managed-by"
	// SetLabelKey holds the set's name, on every child.
	SetLabelKey = "workloads.kubeblocks.io/instance"
	// InstanceLabelKey holds the instance's name, on its pod and PVCs.
	InstanceLabelKey = "apps.kubeblocks.io/pod-name"
	// ClaimLabelKey holds the name of its PVC template, on a PVC.
	ClaimLabelKey = "apps.kubeblocks.io/vct-name"
	// RoleLabelKey holds the role that a pod reports.
	RoleLabelKey = "kubeblocks.io/role"
)

// Keys are the keys of the labels on a set's children. An empty one means
// KubeBlocks'. Move them to your own domain to run beside KubeBlocks.
type Keys struct {
	// ManagedBy has the value InstanceSet on every child. The default is
	// [ManagedByLabelKey], and brings app.kubernetes.io/managed-by=kubeblocks with it.
	ManagedBy string

	// Set names the set. The default is [SetLabelKey].
	Set string

	// Instance names the instance of a pod or PVC. The default is
	// [InstanceLabelKey].
	Instance string

	// Template names the template of a pod or PVC. The default is both keys
	// that [TemplateNameFromLabels] reads.
	Template string

	// Claim names the template of a PVC. The default is [ClaimLabelKey].
	Claim string

	// Role is where a pod reports its role. It is never edited. The default is
	// [RoleLabelKey].
	Role string
}

const (
	managedByValue    = "InstanceSet"
	appManagedByKey   = "app.kubernetes.io/managed-by"
	appManagedByValue = "kubeblocks"
	revisionLabelKey  = appsv1.ControllerRevisionHashLabelKey
)

func (k Keys) withDefaults() Keys {
	return Keys{
		ManagedBy: cmp.Or(k.ManagedBy, ManagedByLabelKey),
		Set:       cmp.Or(k.Set, SetLabelKey),
		Instance:  cmp.Or(k.Instance, InstanceLabelKey),
		Template:  cmp.Or(k.Template, TemplateNameLabelKey),
		Claim:     cmp.Or(k.Claim, ClaimLabelKey),
		Role:      cmp.Or(k.Role, RoleLabelKey),
	}
}

func (k Keys) validate() (errs field.ErrorList) {
	path := field.NewPath("options", "Keys")
	seen := sets.New(revisionLabelKey)
	for _, key := range []string{k.ManagedBy, k.Set, k.Instance, k.Template, k.Claim, k.Role} {
		errs = append(errs, metav1validation.ValidateLabelName(key, path)...)
		if seen.Has(key) {
			errs = append(errs, field.Duplicate(path, key))
		}
		seen.Insert(key)
	}
	return errs
}

// ofSet returns the labels that select a set's children.
func (k Keys) ofSet(name string) labels.Set {
	return labels.Set{k.ManagedBy: managedByValue, k.Set: name}
}

// templateOf reads the template from a child's labels.
func (k Keys) templateOf(childLabels map[string]string) (string, bool) {
	if k.Template == TemplateNameLabelKey {
		return TemplateNameFromLabels(childLabels)
	}
	name, ok := childLabels[k.Template]
	return name, ok
}

// identity returns the labels that all pods, and all PVCs, of a template have.
func (k Keys) identity(set, template string) (pod, pvc labels.Set) {
	pvc = labels.Merge(k.ofSet(set), labels.Set{k.Template: template})
	pod = maps.Clone(pvc)
	if k.ManagedBy == ManagedByLabelKey {
		pod[appManagedByKey] = appManagedByValue
	}
	if k.Template == TemplateNameLabelKey {
		if pod[instanceTemplateLabelKey] = template; template != DefaultTemplateName {
			pvc[instanceTemplateLabelKey] = template
		}
	}
	return pod, pvc
}
