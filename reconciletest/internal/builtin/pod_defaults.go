package builtin

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// defaultPod adds what a pod gets and a pod template does not.
func defaultPod(pod *corev1.Pod) {
	spec := &pod.Spec
	defaultPodSpec(spec)
	fillPointer(&spec.EnableServiceLinks, true)
	fillPointer(&spec.Priority, 0)
	fillPointer(&spec.PreemptionPolicy, corev1.PreemptLowerPriority)
	eachContainer(spec, func(c *corev1.Container) {
		for name, limit := range c.Resources.Limits {
			if c.Resources.Requests == nil {
				c.Resources.Requests = corev1.ResourceList{}
			}
			if _, set := c.Resources.Requests[name]; !set {
				c.Resources.Requests[name] = limit.DeepCopy()
			}
		}
		for i := range c.Ports {
			if spec.HostNetwork {
				fill(&c.Ports[i].HostPort, c.Ports[i].ContainerPort)
			}
		}
	})
}

// DefaultTolerationSeconds is for how long a pod tolerates the loss of its node, unless it says otherwise.
const DefaultTolerationSeconds = 300

// tolerateBriefOutages is the DefaultTolerationSeconds admission plugin. On an
// update it restores only what the old pod had, so that a seeded pod does not change.
func tolerateBriefOutages(spec, old *corev1.PodSpec) {
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		tolerates := func(t corev1.Toleration) bool { return Tolerates(t, key) }
		if !slices.ContainsFunc(spec.Tolerations, tolerates) && (old == nil || slices.ContainsFunc(old.Tolerations, tolerates)) {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: ptr.To[int64](DefaultTolerationSeconds),
			})
		}
	}
}

// Tolerates reports whether t is about the NoExecute taint with the given key.
func Tolerates(t corev1.Toleration, key string) bool {
	return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
}

func eachContainer(spec *corev1.PodSpec, visit func(*corev1.Container)) {
	for i := range spec.InitContainers {
		visit(&spec.InitContainers[i])
	}
	for i := range spec.Containers {
		visit(&spec.Containers[i])
	}
}

func defaultPodSpec(spec *corev1.PodSpec) {
	fill(&spec.DNSPolicy, corev1.DNSClusterFirst)
	fill(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	fill(&spec.SchedulerName, corev1.DefaultSchedulerName)
	fill(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	fillPointer(&spec.SecurityContext, corev1.PodSecurityContext{})
	fillPointer(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	eachContainer(spec, defaultContainer)
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
}

func defaultContainer(c *corev1.Container) {
	fill(&c.ImagePullPolicy, pullPolicy(c.Image))
	fill(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	fill(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		fill(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil {
			defaultFieldRef(env.ValueFrom.FieldRef)
		}
	}
	roundUp(c.Resources.Limits)
	roundUp(c.Resources.Requests)
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if probe != nil {
			defaultProbe(probe)
		}
	}
	if c.Lifecycle != nil {
		for _, handler := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if handler != nil {
				defaultHTTPGet(handler.HTTPGet)
			}
		}
	}
}

func pullPolicy(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(image[strings.LastIndex(image, "/")+1:], "@")
	if _, tag, tagged := strings.Cut(name, ":"); tag == "latest" || !tagged && !pinned && image != "" {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func roundUp(resources corev1.ResourceList) {
	for name, amount := range resources {
		amount.RoundUp(resource.Milli)
		resources[name] = amount
	}
}

func defaultProbe(probe *corev1.Probe) {
	fill(&probe.TimeoutSeconds, 1)
	fill(&probe.PeriodSeconds, 10)
	fill(&probe.SuccessThreshold, 1)
	fill(&probe.FailureThreshold, 3)
	defaultHTTPGet(probe.HTTPGet)
	if probe.GRPC != nil {
		fillPointer(&probe.GRPC.Service, "")
	}
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		fill(&get.Path, "/")
		fill(&get.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		fill(&ref.APIVersion, "v1")
	}
}

func defaultVolume(source *corev1.VolumeSource) {
	const fileMode = 0o644
	switch {
	case *source == corev1.VolumeSource{}:
		source.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case source.ConfigMap != nil:
		fillPointer(&source.ConfigMap.DefaultMode, fileMode)
	case source.Secret != nil:
		fillPointer(&source.Secret.DefaultMode, fileMode)
	case source.HostPath != nil:
		fillPointer(&source.HostPath.Type, corev1.HostPathUnset)
	case source.DownwardAPI != nil:
		fillPointer(&source.DownwardAPI.DefaultMode, fileMode)
		for _, item := range source.DownwardAPI.Items {
			defaultFieldRef(item.FieldRef)
		}
	case source.Projected != nil:
		fillPointer(&source.Projected.DefaultMode, fileMode)
		for _, projection := range source.Projected.Sources {
			if token := projection.ServiceAccountToken; token != nil {
				fillPointer(&token.ExpirationSeconds, 3600)
			}
		}
	}
}
