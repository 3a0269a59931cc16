package podupdate

import (
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Containers yields a pod's init containers and then its containers.
func Containers(pod *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [...][]corev1.Container{pod.InitContainers, pod.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// KeepsRunning tells containers and sidecars from init containers, which do not
// run again when their image changes.
func KeepsRunning(pod *corev1.PodSpec, c *corev1.Container) bool {
	return ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways ||
		!slices.ContainsFunc(pod.InitContainers, func(init corev1.Container) bool { return init.Name == c.Name })
}

// Images returns the image of each container.
func Images(pod *corev1.PodSpec) map[string]string {
	images := map[string]string{}
	for c := range Containers(pod) {
		images[c.Name] = c.Image
	}
	return images
}

// ChangedImages returns the images of to that from has otherwise.
func ChangedImages(from, to *corev1.PodSpec) map[string]string {
	before, after := Images(from), Images(to)
	maps.DeleteFunc(after, func(name, image string) bool { return before[name] == image })
	return after
}

func statusOf(pod *corev1.Pod, container string) *corev1.ContainerStatus {
	for _, list := range [...][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
		for i := range list {
			if list[i].Name == container {
				return &list[i]
			}
		}
	}
	return nil
}

// sameImage allows for the defaults that container runtimes spell out.
func sameImage(a, b string) bool {
	short := func(image string) string {
		return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(image, "docker.io/"), "library/"), ":latest")
	}
	return short(a) == short(b)
}
