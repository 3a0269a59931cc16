package builtin

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func validateDNSLabel(value string, path *field.Path) (errs field.ErrorList) {
	for _, problem := range validation.IsDNS1123Label(value) {
		errs = append(errs, field.Invalid(path, value, problem))
	}
	return errs
}

func validateUniqueName(name string, seen sets.Set[string], path *field.Path) field.ErrorList {
	if seen.Has(name) {
		return field.ErrorList{field.Duplicate(path, name)}
	}
	seen.Insert(name)
	return validateDNSLabel(name, path)
}

func eachContainerAt(spec *corev1.PodSpec, path *field.Path, visit func(*corev1.Container, *field.Path)) {
	for i := range spec.InitContainers {
		visit(&spec.InitContainers[i], path.Child("initContainers").Index(i))
	}
	for i := range spec.Containers {
		visit(&spec.Containers[i], path.Child("containers").Index(i))
	}
}

func validatePodSpec(spec *corev1.PodSpec, path *field.Path) (errs field.ErrorList) {
	if spec.Hostname != "" {
		errs = append(errs, validateDNSLabel(spec.Hostname, path.Child("hostname"))...)
	}
	if spec.Subdomain != "" {
		errs = append(errs, validateDNSLabel(spec.Subdomain, path.Child("subdomain"))...)
	}
	if len(spec.Containers) == 0 {
		errs = append(errs, field.Required(path.Child("containers"), ""))
	}
	containers, volumes := sets.New[string](), sets.New[string]()
	eachContainerAt(spec, path, func(c *corev1.Container, path *field.Path) {
		errs = append(errs, validateUniqueName(c.Name, containers, path.Child("name"))...)
	})
	for i, volume := range spec.Volumes {
		errs = append(errs, validateUniqueName(volume.Name, volumes, path.Child("volumes").Index(i).Child("name"))...)
	}
	for i, t := range spec.Tolerations {
		if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
			errs = append(errs, field.Invalid(path.Child("tolerations").Index(i).Child("effect"), t.Effect, "must be NoExecute when tolerationSeconds is set"))
		}
	}
	if seconds := spec.ActiveDeadlineSeconds; seconds != nil && (*seconds < 1 || *seconds > math.MaxInt32) {
		errs = append(errs, field.Invalid(path.Child("activeDeadlineSeconds"), *seconds, validation.InclusiveRangeError(1, math.MaxInt32)))
	}
	return errs
}

// appArmorProfiles returns the profiles that annotations name, by container.
func appArmorProfiles(pod *corev1.Pod) map[string]string {
	profiles := map[string]string{}
	for key, profile := range pod.Annotations {
		if container, ok := strings.CutPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix); ok {
			profiles[container] = profile
		}
	}
	return profiles
}

func validatePod(pod *corev1.Pod) field.ErrorList {
	errs, strays := validatePodSpec(&pod.Spec, specPath), appArmorProfiles(pod)
	eachContainerAt(&pod.Spec, specPath, func(c *corev1.Container, path *field.Path) {
		delete(strays, c.Name)
		if c.Image == "" {
			errs = append(errs, field.Required(path.Child("image"), ""))
		}
		for i, mount := range c.VolumeMounts {
			if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
				errs = append(errs, field.NotFound(path.Child("volumeMounts").Index(i).Child("name"), mount.Name))
			}
		}
	})
	for _, container := range slices.Sorted(maps.Keys(strays)) {
		errs = append(errs, field.Invalid(annotationsPath.Key(corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix+container), container, "container not found"))
	}
	return errs
}

func validatePodUpdate(pod, old *corev1.Pod) (errs field.ErrorList) {
	if !maps.Equal(appArmorProfiles(pod), appArmorProfiles(old)) {
		errs = append(errs, field.Forbidden(annotationsPath, "may not add, remove or update AppArmor annotations"))
	}
	spec := &pod.Spec
	for _, was := range old.Spec.Tolerations {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&was) }) {
			errs = append(errs, field.Forbidden(specPath.Child("tolerations"), "an existing toleration can change only its tolerationSeconds"))
			break
		}
	}
	if now, was := spec.ActiveDeadlineSeconds, old.Spec.ActiveDeadlineSeconds; was != nil && (now == nil || *now > *was) {
		errs = append(errs, field.Forbidden(specPath.Child("activeDeadlineSeconds"), "can only be lowered"))
	}
	if !sets.New(old.Spec.SchedulingGates...).HasAll(spec.SchedulingGates...) {
		errs = append(errs, field.Forbidden(specPath.Child("schedulingGates"), "can only be removed"))
	}

	allowed := old.Spec.DeepCopy()
	allowed.Tolerations, allowed.ActiveDeadlineSeconds, allowed.SchedulingGates = spec.Tolerations, spec.ActiveDeadlineSeconds, spec.SchedulingGates
	copyImages(allowed.InitContainers, spec.InitContainers)
	copyImages(allowed.Containers, spec.Containers)
	if !equivalent(allowed, spec) {
		errs = append(errs, field.Forbidden(specPath, "pod updates may change only images, tolerations, activeDeadlineSeconds and schedulingGates"))
	}
	return errs
}

func copyImages(to, from []corev1.Container) {
	for i := range min(len(to), len(from)) {
		to[i].Image = from[i].Image
	}
}
