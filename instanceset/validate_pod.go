package instanceset

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// maxPVCs lets one pass create an instance's revision, PVCs and pod.
const maxPVCs = limits.CreatesPerPass - 2

// validateRendering checks what planning relies on, and what is cheap to check
// before a pod is deleted to make room for one that the server would refuse.
func validateRendering(set *InstanceSet, template string, pod *corev1.PodTemplateSpec, pvcs []corev1.PersistentVolumeClaim) field.ErrorList {
	errs := slices.Concat(
		validateMeta(specPath.Child("template", "metadata"), &pod.ObjectMeta),
		validateContainers(specPath.Child("template", "spec"), &pod.Spec),
		validatePVCs(specPath.Child("volumeClaimTemplates"), set.Name, pvcs))
	if len(errs) > 0 && template != DefaultTemplateName {
		merged := "(as merged with " + templatePath(set, template).String() + ")"
		for _, err := range errs {
			err.Detail = strings.TrimSpace(err.Detail + " " + merged)
		}
	}
	return errs
}

func validateMeta(path *field.Path, meta *metav1.ObjectMeta) field.ErrorList {
	errs := apivalidation.ValidateAnnotations(meta.Annotations, path.Child("annotations"))
	for key, value := range meta.Labels {
		errs = append(errs, metav1validation.ValidateLabelName(key, path.Child("labels"))...)
		// A value may be a secret, so the error names its key.
		if problems := validation.IsValidLabelValue(value); len(problems) > 0 {
			errs = append(errs, field.Invalid(path.Child("labels").Key(key), field.OmitValueType{}, problems[0]))
		}
	}
	return inOrder(errs)
}

// validateAmounts refuses a quantity such as 1e999999999. It decodes at once, but
// comparing it with another would hang us or the API server.
func validateAmounts(parent *field.Path, limits, requests corev1.ResourceList) (errs field.ErrorList) {
	check := func(kind string, list corev1.ResourceList) {
		for name, amount := range list {
			if math.IsInf(amount.AsApproximateFloat64(), 0) {
				errs = append(errs, field.Invalid(parent.Child("resources", kind).Key(string(name)), field.OmitValueType{}, "is too large"))
			}
		}
	}
	check("limits", limits)
	check("requests", requests)
	return inOrder(errs)
}

// inOrder sorts errors that came in map order, since the message must be the same
// in every pass.
func inOrder(errs field.ErrorList) field.ErrorList {
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return errs
}

func validateContainers(path *field.Path, pod *corev1.PodSpec) (errs field.ErrorList) {
	if len(pod.Containers) == 0 {
		return field.ErrorList{field.Required(path.Child("containers"), "")}
	}
	seen := sets.New[string]()
	check := func(path *field.Path, list []corev1.Container) {
		for i := range list {
			name, namePath := list[i].Name, path.Index(i).Child("name")
			errs = append(errs, validateLabelName(namePath, name)...)
			if seen.Has(name) {
				errs = append(errs, field.Duplicate(namePath, name))
			}
			seen.Insert(name)
			errs = append(errs, validateAmounts(path.Index(i), list[i].Resources.Limits, list[i].Resources.Requests)...)
		}
	}
	check(path.Child("initContainers"), pod.InitContainers)
	check(path.Child("containers"), pod.Containers)
	return errs
}

func validatePVCs(path *field.Path, set string, pvcs []corev1.PersistentVolumeClaim) (errs field.ErrorList) {
	if len(pvcs) > maxPVCs {
		return field.ErrorList{field.TooMany(path, len(pvcs), maxPVCs)}
	}
	volumes, prefixes := sets.New[string](), sets.New[string]()
	for i := range pvcs {
		pvc, meta := &pvcs[i], path.Index(i).Child("metadata")
		errs = slices.Concat(errs, validateLabelName(meta.Child("name"), pvc.Name), validateMeta(meta, &pvc.ObjectMeta))
		given, prefixPath := pvc.Annotations[pvcPrefixAnnotation], meta.Child("annotations").Key(pvcPrefixAnnotation)
		prefix := cmp.Or(given, pvc.Name+"-"+set)
		switch {
		case volumes.Has(pvc.Name):
			errs = append(errs, field.Duplicate(meta.Child("name"), pvc.Name))
		case prefixes.Has(prefix):
			errs = append(errs, field.Duplicate(prefixPath, prefix))
		case given != "" && len(validation.IsDNS1123Subdomain(given+"-"+strings.Repeat("0", validation.DNS1123LabelMaxLength))) > 0:
			errs = append(errs, field.Invalid(prefixPath, given, "must begin a DNS subdomain, and leave 64 bytes of it for the instance"))
		}
		errs = append(errs, validateAmounts(path.Index(i).Child("spec"), pvc.Spec.Resources.Limits, pvc.Spec.Resources.Requests)...)
		volumes.Insert(pvc.Name)
		prefixes.Insert(prefix)
	}
	return errs
}
