package builtin

import (
	"bytes"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var (
	specPath        = field.NewPath("spec")
	annotationsPath = field.NewPath("metadata", "annotations")
)

// NameRule returns the check for the name of obj.
func NameRule(obj metav1.Object) validation.ValidateNameFunc {
	switch obj.(type) {
	case *appsv1.StatefulSet, *corev1.Namespace:
		return validation.NameIsDNSLabel
	case *corev1.Service:
		return validation.NameIsDNS1035Label
	case *rbacv1.Role, *rbacv1.RoleBinding, *rbacv1.ClusterRole, *rbacv1.ClusterRoleBinding:
		return func(string, bool) []string { return nil }
	}
	return validation.NameIsDNSSubdomain
}

// Validate checks a defaulted object, apart from its metadata. Old is nil
// unless obj replaces it.
func Validate(obj, old metav1.Object) field.ErrorList {
	switch obj := obj.(type) {
	case *corev1.Pod:
		return check(obj, old, validatePod, validatePodUpdate)
	case *corev1.PersistentVolumeClaim:
		return check(obj, old, nil, validateClaimUpdate)
	case *corev1.Service:
		return check(obj, old, nil, validateServiceUpdate)
	case *corev1.ConfigMap:
		return check(obj, old, nil, validateConfigMapUpdate)
	case *corev1.Secret:
		return check(obj, old, nil, validateSecretUpdate)
	case *appsv1.Deployment:
		return check(obj, old, validateDeployment, validateDeploymentUpdate)
	case *appsv1.StatefulSet:
		return check(obj, old, validateStatefulSet, validateStatefulSetUpdate)
	case *appsv1.DaemonSet:
		return check(obj, old, validateDaemonSet, validateDaemonSetUpdate)
	case *batchv1.Job:
		return check(obj, old, nil, validateJobUpdate)
	case *appsv1.ControllerRevision:
		return check(obj, old, validateRevision, validateRevisionUpdate)
	case *unstructured.Unstructured:
		if obj.GroupVersionKind().GroupKind() == CRD {
			previous, _ := old.(*unstructured.Unstructured)
			return validateCRD(obj, previous)
		}
	}
	return nil
}

func check[T metav1.Object](obj T, old metav1.Object, always func(T) field.ErrorList, onUpdate func(obj, old T) field.ErrorList) (errs field.ErrorList) {
	if always != nil {
		errs = always(obj)
	}
	if old != nil {
		errs = append(errs, onUpdate(obj, old.(T))...)
	}
	return errs
}

func immutable(path *field.Path) *field.Error {
	return field.Invalid(path, field.OmitValueType{}, validation.FieldImmutableErrorMsg)
}

func immutableIf(changed bool, path *field.Path) field.ErrorList {
	if changed {
		return field.ErrorList{immutable(path)}
	}
	return nil
}

func validateWorkload(replicas *int32, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) field.ErrorList {
	path := specPath.Child("template")
	errs := validation.ValidateNonnegativeField(int64(ptr.Deref(replicas, 0)), specPath.Child("replicas"))
	errs = append(errs, metavalidation.ValidateLabels(template.Labels, path.Child("metadata", "labels"))...)
	errs = append(errs, validation.ValidateAnnotations(template.Annotations, path.Child("metadata", "annotations"))...)
	errs = append(errs, validatePodSpec(&template.Spec, path.Child("spec"))...)
	switch parsed, err := metav1.LabelSelectorAsSelector(selector); {
	case err != nil:
		errs = append(errs, field.Invalid(specPath.Child("selector"), selector, err.Error()))
	case selector == nil || parsed.Empty():
		errs = append(errs, field.Required(specPath.Child("selector"), "must select by at least one label"))
	case !parsed.Matches(labels.Set(template.Labels)):
		errs = append(errs, field.Invalid(path.Child("metadata", "labels"), template.Labels, "`selector` does not match template `labels`"))
	}
	return errs
}

func validateSelectorUpdate(selector, old *metav1.LabelSelector) field.ErrorList {
	return immutableIf(selector != nil && old != nil && !Same(selector, old), specPath.Child("selector"))
}

func validateDeployment(d *appsv1.Deployment) field.ErrorList {
	errs := validateWorkload(d.Spec.Replicas, d.Spec.Selector, &d.Spec.Template)
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && d.Spec.Strategy.RollingUpdate != nil {
		errs = append(errs, field.Forbidden(specPath.Child("strategy", "rollingUpdate"), "may not be set when the type is Recreate"))
	}
	return errs
}

func validateDeploymentUpdate(d, old *appsv1.Deployment) field.ErrorList {
	return validateSelectorUpdate(d.Spec.Selector, old.Spec.Selector)
}

func validateDaemonSet(set *appsv1.DaemonSet) field.ErrorList {
	return validateWorkload(nil, set.Spec.Selector, &set.Spec.Template)
}

func validateDaemonSetUpdate(set, old *appsv1.DaemonSet) field.ErrorList {
	return validateSelectorUpdate(set.Spec.Selector, old.Spec.Selector)
}

func validateStatefulSet(set *appsv1.StatefulSet) field.ErrorList {
	errs := validateWorkload(set.Spec.Replicas, set.Spec.Selector, &set.Spec.Template)
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType && set.Spec.UpdateStrategy.RollingUpdate != nil {
		errs = append(errs, field.Forbidden(specPath.Child("updateStrategy", "rollingUpdate"), "may not be set when the type is OnDelete"))
	}
	return errs
}

func validateStatefulSetUpdate(set, old *appsv1.StatefulSet) field.ErrorList {
	allowed := set.Spec
	allowed.Selector, allowed.ServiceName = old.Spec.Selector, old.Spec.ServiceName
	allowed.PodManagementPolicy, allowed.VolumeClaimTemplates = old.Spec.PodManagementPolicy, old.Spec.VolumeClaimTemplates
	if equivalent(&allowed, &set.Spec) {
		return nil
	}
	return field.ErrorList{field.Forbidden(specPath, "updates to selector, serviceName, podManagementPolicy and volumeClaimTemplates are forbidden")}
}

func validateRevision(revision *appsv1.ControllerRevision) field.ErrorList {
	errs := validation.ValidateNonnegativeField(revision.Revision, field.NewPath("revision"))
	if len(revision.Data.Raw) == 0 {
		errs = append(errs, field.Required(field.NewPath("data"), ""))
	}
	return errs
}

func validateRevisionUpdate(revision, old *appsv1.ControllerRevision) field.ErrorList {
	return immutableIf(!bytes.Equal(revision.Data.Raw, old.Data.Raw), field.NewPath("data"))
}

func validateServiceUpdate(service, old *corev1.Service) field.ErrorList {
	now, was := service.Spec.ClusterIP, old.Spec.ClusterIP
	return immutableIf(now != "" && was != "" && now != was, specPath.Child("clusterIP"))
}

func validateConfigMapUpdate(config, old *corev1.ConfigMap) field.ErrorList {
	same := ptr.Deref(config.Immutable, false) && maps.Equal(config.Data, old.Data) && maps.EqualFunc(config.BinaryData, old.BinaryData, bytes.Equal)
	return immutableIf(ptr.Deref(old.Immutable, false) && !same, field.NewPath("data"))
}

func validateSecretUpdate(secret, old *corev1.Secret) field.ErrorList {
	same := ptr.Deref(secret.Immutable, false) && maps.EqualFunc(secret.Data, old.Data, bytes.Equal)
	return append(immutableIf(ptr.Deref(old.Immutable, false) && !same, field.NewPath("data")),
		immutableIf(secret.Type != old.Type, field.NewPath("type"))...)
}
