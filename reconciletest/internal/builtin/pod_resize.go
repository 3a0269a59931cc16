package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// Resizable are the resources that can change in a running pod.
func Resizable() []corev1.ResourceName {
	return []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
}

// IsSidecar reports whether an init container keeps running.
func IsSidecar(c *corev1.Container) bool {
	return ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// OnlyResize returns old with what the resize subresource takes from sent. Where the
// containers are not the same ones it takes them whole, for [ValidateResize] to refuse.
func OnlyResize(sent, old *corev1.Pod) *corev1.Pod {
	take := func(kept, given []corev1.Container) []corev1.Container {
		if !sameNames(kept, given) {
			return given
		}
		for i := range kept {
			kept[i].Resources, kept[i].ResizePolicy = given[i].Resources, given[i].ResizePolicy
		}
		return kept
	}
	next := old.DeepCopy()
	next.UID, next.ManagedFields = sent.UID, sent.ManagedFields
	next.Spec.Containers, next.Spec.InitContainers = take(next.Spec.Containers, sent.Spec.Containers), take(next.Spec.InitContainers, sent.Spec.InitContainers)
	return next
}

func sameNames(a, b []corev1.Container) bool {
	return slices.EqualFunc(a, b, func(a, b corev1.Container) bool { return a.Name == b.Name })
}

// ValidateResize checks the result of [OnlyResize].
func ValidateResize(pod, old *corev1.Pod) (errs field.ErrorList) {
	if !sameNames(pod.Spec.Containers, old.Spec.Containers) || !sameNames(pod.Spec.InitContainers, old.Spec.InitContainers) {
		return field.ErrorList{field.Forbidden(specPath, "containers may not be added, removed or reordered on resize")}
	}
	if class := qosClass(&pod.Spec); class != qosClass(&old.Spec) {
		errs = append(errs, field.Invalid(specPath, class, "the QoS class may not change as a result of resizing"))
	}
	for i := range pod.Spec.InitContainers {
		c, was, path := &pod.Spec.InitContainers[i], &old.Spec.InitContainers[i], specPath.Child("initContainers").Index(i)
		if IsSidecar(c) {
			errs = append(errs, validateResized(c, was, path)...)
		} else if !equivalent(&c.Resources, &was.Resources) {
			errs = append(errs, field.Forbidden(path.Child("resources"), "resources for non-sidecar init containers are immutable"))
		}
	}
	for i, c := range pod.Spec.Containers {
		errs = append(errs, validateResized(&c, &old.Spec.Containers[i], specPath.Child("containers").Index(i))...)
	}
	return errs
}

func validateResized(c, was *corev1.Container, path *field.Path) field.ErrorList {
	errs := validateResources(c.Resources, was.Resources, path.Child("resources"))
	if !slices.Equal(c.ResizePolicy, was.ResizePolicy) {
		errs = append(errs, field.Forbidden(path.Child("resizePolicy"), "only cpu and memory resources are mutable"))
	}
	return errs
}

func validateResources(now, was corev1.ResourceRequirements, path *field.Path) (errs field.ErrorList) {
	rest := was.DeepCopy()
	for _, name := range Resizable() {
		for _, list := range []struct {
			field string
			now   corev1.ResourceList
			rest  *corev1.ResourceList
		}{{"requests", now.Requests, &rest.Requests}, {"limits", now.Limits, &rest.Limits}} {
			amount, has := list.now[name]
			if _, had := (*list.rest)[name]; had && !has {
				errs = append(errs, field.Forbidden(path.Child(list.field), "cannot be removed"))
			}
			if has && *list.rest == nil {
				*list.rest = corev1.ResourceList{}
			}
			if delete(*list.rest, name); has {
				(*list.rest)[name] = amount
			}
		}
		request := now.Requests[name]
		if limit, limited := now.Limits[name]; request.Sign() < 0 || limited && request.Cmp(limit) > 0 {
			errs = append(errs, field.Invalid(path.Child("requests"), request.String(), "must be between 0 and the "+string(name)+" limit"))
		}
	}
	if !equivalent(rest, &now) {
		errs = append(errs, field.Forbidden(path, "only cpu and memory resources are mutable"))
	}
	return errs
}

func qosClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	some, all := false, true
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, name := range Resizable() {
			request, limit := c.Resources.Requests[name], c.Resources.Limits[name]
			some = some || request.Sign() > 0 || limit.Sign() > 0
			all = all && limit.Sign() > 0 && request.Cmp(limit) == 0
		}
	}
	switch {
	case !some:
		return corev1.PodQOSBestEffort
	case all:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}
