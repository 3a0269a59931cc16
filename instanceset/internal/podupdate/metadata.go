package podupdate

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

var (
	// digestKey matches keys such as checksum/config and configHash, and not hashicorp.com/role.
	digestKey = regexp.MustCompile(`(?i:checksum|hash|digest)(e?s)?($|[^a-z])`)

	// atCreation begins the keys of the annotations and labels that are read only when
	// a pod is admitted or started, or that people change in order to get new pods.
	atCreation = []string{
		"kubectl.kubernetes.io/restartedAt", "kubeblocks.io/restart",
		corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix, corev1.SeccompContainerAnnotationKeyPrefix, corev1.SeccompPodAnnotationKey,
		"kubernetes.io/ingress-bandwidth", "kubernetes.io/egress-bandwidth", "k8s.v1.cni.cncf.io/networks",
		"sidecar.istio.io/", "proxy.istio.io/", "istio.io/rev", "linkerd.io/inject", "config.linkerd.io/", "vault.hashicorp.com/agent-",
	}
)

// readAtStart reports whether the metadata changes in a way that a running pod
// would not notice.
func readAtStart(from, to *corev1.PodTemplateSpec, restartOn []string) bool {
	fixed := fixedFields(&to.Spec)
	matters := func(field, key string) bool {
		return fixed.HasAny(field, field+"['"+key+"']") || slices.ContainsFunc(atCreation, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	}
	// The revision's own label changes with every edit.
	return slices.ContainsFunc(append(changedKeys(from.Labels, to.Labels), appsv1.ControllerRevisionHashLabelKey), func(key string) bool {
		return matters("metadata.labels", key)
	}) || slices.ContainsFunc(changedKeys(from.Annotations, to.Annotations), func(key string) bool {
		return matters("metadata.annotations", key)
	}) || ChangesConfig(from, to, restartOn)
}

// ChangesConfig reports whether the templates differ in an annotation that stands for data outside the pod.
func ChangesConfig(from, to *corev1.PodTemplateSpec, restartOn []string) bool {
	return slices.ContainsFunc(changedKeys(from.Annotations, to.Annotations), func(key string) bool {
		return digestKey.MatchString(key) || slices.Contains(restartOn, key)
	})
}

func changedKeys(from, to map[string]string) (keys []string) {
	for key := range labels.Merge(from, to) {
		before, had := from[key]
		if after, has := to[key]; had != has || before != after {
			keys = append(keys, key)
		}
	}
	return keys
}

// fixedFields returns the pod's fields that a container reads only when it starts:
// those behind a variable, and those in a volume that is mounted by subPath.
func fixedFields(pod *corev1.PodSpec) sets.Set[string] {
	fields, bySubPath := sets.New[string](), sets.New[string]()
	for c := range Containers(pod) {
		for _, v := range c.Env {
			if v.ValueFrom != nil && v.ValueFrom.FieldRef != nil {
				fields.Insert(v.ValueFrom.FieldRef.FieldPath)
			}
		}
		for _, mount := range c.VolumeMounts {
			if mount.SubPath != "" || mount.SubPathExpr != "" {
				bySubPath.Insert(mount.Name)
			}
		}
	}
	for _, v := range pod.Volumes {
		files := slices.Clip(ptr.Deref(v.DownwardAPI, corev1.DownwardAPIVolumeSource{}).Items)
		for _, source := range ptr.Deref(v.Projected, corev1.ProjectedVolumeSource{}).Sources {
			files = append(files, ptr.Deref(source.DownwardAPI, corev1.DownwardAPIProjection{}).Items...)
		}
		for _, file := range files {
			if file.FieldRef != nil && bySubPath.Has(v.Name) {
				fields.Insert(file.FieldRef.FieldPath)
			}
		}
	}
	return fields
}
