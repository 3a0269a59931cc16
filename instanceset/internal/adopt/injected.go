package adopt

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// injectors lists the variables that well-known webhooks put in a pod's own containers, by
// how their names begin. People set many of them too, so each has one that gives it away.
var injectors = []struct {
	telltale string
	prefixes []string
}{
	{"AWS_WEB_IDENTITY_TOKEN_FILE", []string{"AWS_ROLE_ARN", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_STS_REGIONAL_ENDPOINTS"}},
	{"AWS_CONTAINER_CREDENTIALS_FULL_URI", []string{"AWS_CONTAINER_", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_STS_REGIONAL_ENDPOINTS"}},
	{"AZURE_FEDERATED_TOKEN_FILE", []string{"AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_AUTHORITY_HOST"}},
	{"KUBERNETES_PORT_443_TCP_ADDR", []string{"KUBERNETES_PORT", "KUBERNETES_SERVICE_"}}, // AKS
	{"DD_ENTITY_ID", []string{"DD_"}},
	{"OTEL_RESOURCE_ATTRIBUTES_POD_NAME", []string{"OTEL_", "JAVA_TOOL_OPTIONS", "NODE_OPTIONS", "PYTHONPATH"}},
	{"DT_DEPLOYMENT_METADATA", []string{"DT_", "LD_PRELOAD"}},
	{"NEW_RELIC_METADATA_KUBERNETES_POD_NAME", []string{"NEW_RELIC_METADATA_"}},
}

// removeInjected takes sidecars, tokens and agents out of have.
func removeInjected(asked, have *corev1.PodSpec, claimed sets.Set[string]) {
	var sidecars corev1.PodSpec
	own := ownContainers(asked, have)
	injected := func(c corev1.Container) bool {
		if !own.Has(c.Name) {
			sidecars.Containers = append(sidecars.Containers, c)
		}
		return !own.Has(c.Name)
	}
	have.InitContainers, have.Containers = slices.DeleteFunc(have.InitContainers, injected), slices.DeleteFunc(have.Containers, injected)

	// A volume that the template lacks counts only if its own containers alone use it.
	named, shared, used, gone := volumeNames(asked).Union(claimed), usedVolumes(&sidecars), usedVolumes(have), sets.New[string]()
	have.Volumes = slices.DeleteFunc(have.Volumes, func(v corev1.Volume) bool {
		added := !used.Has(v.Name) || shared.Has(v.Name) && v.PersistentVolumeClaim == nil || isToken(&v) || strings.HasPrefix(v.Name, "datadog")
		if added && !named.Has(v.Name) {
			gone.Insert(v.Name)
		}
		return gone.Has(v.Name)
	})
	wanted := containersOf(asked)
	for c := range podupdate.Containers(have) {
		c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return gone.Has(m.Name) })
		w := orZero(wanted[c.Name])
		c.Env = withoutInjected(c.Env, w.Env)
		restoreProbe(c.LivenessProbe, w.LivenessProbe)
		restoreProbe(c.ReadinessProbe, w.ReadinessProbe)
		restoreProbe(c.StartupProbe, w.StartupProbe)
	}
}

// ownContainers names the containers that came from a template. One that this template
// lacks was injected, unless the template seems to have it under a new name.
func ownContainers(asked, have *corev1.PodSpec) sets.Set[string] {
	wanted, running := containersOf(asked), containersOf(have)
	own, missingImages := sets.KeySet(wanted), sets.New[string]()
	for name, c := range wanted {
		if !has(running, name) {
			missingImages.Insert(c.Image)
		}
	}
	for name, c := range running {
		if missingImages.Has(c.Image) {
			own.Insert(name)
		}
	}
	if len(asked.Containers) > 0 && !has(running, asked.Containers[0].Name) {
		// Meshes put their proxy first, so that the others wait for it.
		if i := slices.IndexFunc(have.Containers, func(c corev1.Container) bool { return c.Name != "istio-proxy" && c.Name != "linkerd-proxy" }); i >= 0 {
			own.Insert(have.Containers[i].Name)
		}
	}
	return own
}

// isToken picks out the service account's token, and those for a cloud's identities.
func isToken(v *corev1.Volume) bool {
	return strings.HasPrefix(v.Name, "kube-api-access-") ||
		slices.ContainsFunc(orZero(v.Projected).Sources, func(s corev1.VolumeProjection) bool { return s.ServiceAccountToken != nil })
}

func withoutInjected(have, asked []corev1.EnvVar) []corev1.EnvVar {
	name := func(v *corev1.EnvVar) string { return v.Name }
	present, named := byName(have, name), byName(asked, name)
	var prefixes []string
	for _, injector := range injectors {
		if has(present, injector.telltale) {
			prefixes = append(append(prefixes, injector.telltale), injector.prefixes...)
		}
	}
	return slices.DeleteFunc(have, func(v corev1.EnvVar) bool {
		return !has(named, v.Name) && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(v.Name, prefix) })
	})
}

// restoreProbe undoes Istio's detour of network probes through its sidecar.
func restoreProbe(have, asked *corev1.Probe) {
	if have != nil && asked != nil && asked.Exec == nil && strings.HasPrefix(orZero(have.HTTPGet).Path, "/app-health/") {
		have.ProbeHandler = asked.ProbeHandler
	}
}
