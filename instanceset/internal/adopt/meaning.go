package adopt

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/poddefaults"
)

// normalize gives one spelling to what has several. The lists that are compared item
// by item keep their length and order.
func normalize(spec *corev1.PodSpec) {
	poddefaults.Pod(spec)
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = cmp.Or(spec.ServiceAccountName, "default"), ""
	spec.EphemeralContainers = nil
	for i := range spec.Tolerations {
		spec.Tolerations[i].Operator = cmp.Or(spec.Tolerations[i].Operator, corev1.TolerationOpEqual)
	}
	for c := range podupdate.Containers(spec) {
		// Some releases of Kubernetes spell these out.
		c.ResizePolicy = slices.DeleteFunc(c.ResizePolicy, func(p corev1.ContainerResizePolicy) bool { return p.RestartPolicy == corev1.NotRequired })
		slices.SortFunc(c.ResizePolicy, func(a, b corev1.ContainerResizePolicy) int { return cmp.Compare(a.ResourceName, b.ResourceName) })
	}
}

// whenAbsent holds, by JSON name, the values that the server does not fill in and that
// mean the same as none.
var whenAbsent = map[string]any{
	"optional": false, "privileged": false, "readOnly": false, "readOnlyRootFilesystem": false,
	"shareProcessNamespace": false, "setHostnameAsFQDN": false, "hostUsers": true, "allowPrivilegeEscalation": true,
	"mountPropagation": corev1.MountPropagationNone, "recursiveReadOnly": corev1.RecursiveReadOnlyDisabled,
	"procMount": corev1.DefaultProcMount, "fsGroupChangePolicy": corev1.FSGroupChangeAlways,
}

// emptyIsAbsent lists the optional objects that say nothing by being there, unlike a
// selector or an emptyDir.
var emptyIsAbsent = sets.New("securityContext", "capabilities", "lifecycle", "resources", "dnsConfig",
	"affinity", "nodeAffinity", "podAffinity", "podAntiAffinity")

// unsetImplied deals with the defaults that follow from other fields. Where want leaves
// one to the server and the pod has what its own fields imply, that is no second difference.
func unsetImplied(want, asked, have *corev1.PodSpec) {
	written, running := containersOf(want), containersOf(have)
	for a := range podupdate.Containers(asked) {
		w, h := written[a.Name], running[a.Name]
		if h == nil {
			continue
		}
		if w.ImagePullPolicy == "" {
			if a.ImagePullPolicy = ""; h.ImagePullPolicy == poddefaults.PullPolicy(h.Image) {
				h.ImagePullPolicy = ""
			}
		}
		unwritten := func(name corev1.ResourceName, _ resource.Quantity) bool { return !has(w.Resources.Requests, name) }
		maps.DeleteFunc(a.Resources.Requests, unwritten)
		maps.DeleteFunc(h.Resources.Requests, func(name corev1.ResourceName, amount resource.Quantity) bool {
			return unwritten(name, amount) && has(h.Resources.Limits, name) && sameAmount(amount, h.Resources.Limits[name])
		})
	}
}

// sameAmount compares digits. Cmp would bring both to one scale, which for 1e999999999 never ends.
func sameAmount(a, b resource.Quantity) bool {
	if a.IsZero() || b.IsZero() {
		return a.IsZero() == b.IsZero()
	}
	first, firstExponent := significant(a)
	second, secondExponent := significant(b)
	return bytes.Equal(first, second) && firstExponent == secondExponent
}

func significant(q resource.Quantity) ([]byte, int) {
	all, exponent := q.AsCanonicalBytes(nil)
	digits := bytes.TrimRight(all, "0")
	return digits, int(exponent) + len(all) - len(digits)
}

func sameAmounts(a, b corev1.ResourceList) bool { return maps.EqualFunc(a, b, sameAmount) }

func has[M ~map[K]V, K comparable, V any](m M, key K) bool {
	_, ok := m[key]
	return ok
}

func orZero[T any](p *T) T {
	var zero T
	return ptr.Deref(p, zero)
}

func byName[T any](list []T, name func(*T) string) map[string]*T {
	items := make(map[string]*T, len(list))
	for i := range list {
		items[name(&list[i])] = &list[i]
	}
	return items
}

func volumeName(v *corev1.Volume) string       { return v.Name }
func containerName(c *corev1.Container) string { return c.Name }

func volumeNames(spec *corev1.PodSpec) sets.Set[string] {
	return sets.KeySet(byName(spec.Volumes, volumeName))
}

func containersOf(spec *corev1.PodSpec) map[string]*corev1.Container {
	containers := byName(spec.Containers, containerName)
	maps.Copy(containers, byName(spec.InitContainers, containerName))
	return containers
}

func usedVolumes(spec *corev1.PodSpec) sets.Set[string] {
	names := sets.New[string]()
	for c := range podupdate.Containers(spec) {
		for _, mount := range c.VolumeMounts {
			names.Insert(mount.Name)
		}
		for _, device := range c.VolumeDevices {
			names.Insert(device.Name)
		}
		for _, v := range c.Env {
			if ref := orZero(v.ValueFrom).FileKeyRef; ref != nil {
				names.Insert(ref.VolumeName)
			}
		}
	}
	return names
}
