package podupdate

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var resizable = [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// Resizes are the containers whose cpu or memory changes, each with the amounts that do.
type Resizes []resize

type resize struct {
	Name      string                      `json:"name"`
	Resources corev1.ResourceRequirements `json:"resources"`
	restarts  bool
}

func (r resize) changes(name corev1.ResourceName) bool {
	_, limit := r.Resources.Limits[name]
	_, request := r.Resources.Requests[name]
	return limit || request
}

// ResizesBetween compares the containers that have the same place in both templates.
func ResizesBetween(from, to *corev1.PodSpec) (list Resizes) {
	for i := range min(len(from.Containers), len(to.Containers)) {
		old, next := from.Containers[i].Resources, to.Containers[i].Resources
		r := resize{Name: to.Containers[i].Name}
		r.Resources.Limits, r.Resources.Requests = changedAmounts(old.Limits, next.Limits), changedAmounts(requestsOf(old), requestsOf(next))
		r.restarts = slices.ContainsFunc(resizable[:], func(name corev1.ResourceName) bool {
			return r.changes(name) && cmp.Or(policyOf(&to.Containers[i], name), defaultPolicy(name)) == corev1.RestartContainer
		})
		if len(r.Resources.Limits)+len(r.Resources.Requests) > 0 {
			list = append(list, r)
		}
	}
	return list
}

// requestsOf fills in what the server does: a request that is absent is the limit.
func requestsOf(r corev1.ResourceRequirements) corev1.ResourceList {
	requests := corev1.ResourceList{}
	maps.Copy(requests, r.Limits)
	maps.Copy(requests, r.Requests)
	return requests
}

func changedAmounts(from, to corev1.ResourceList) corev1.ResourceList {
	changed := corev1.ResourceList{}
	for _, name := range resizable {
		if amount, given := to[name]; given && !shows(from, corev1.ResourceList{name: amount}) {
			changed[name] = amount.DeepCopy()
		}
	}
	return changed
}

// shows allows for the server's rounding, and does no exact arithmetic; see [same].
func shows(have, want corev1.ResourceList) bool {
	for name, amount := range want {
		if actual, given := have[name]; !given || !(math.Abs(actual.AsApproximateFloat64()-amount.AsApproximateFloat64()) < 0.00099) {
			return false
		}
	}
	return true
}

// defaultPolicy differs from Kubernetes' for memory, since a JVM and most databases size
// themselves only when they start.
func defaultPolicy(name corev1.ResourceName) corev1.ResourceResizeRestartPolicy {
	if name == corev1.ResourceMemory {
		return corev1.RestartContainer
	}
	return corev1.NotRequired
}

func policyOf(c *corev1.Container, name corev1.ResourceName) corev1.ResourceResizeRestartPolicy {
	if at := slices.IndexFunc(c.ResizePolicy, func(p corev1.ContainerResizePolicy) bool { return p.ResourceName == name }); at >= 0 {
		return c.ResizePolicy[at].RestartPolicy
	}
	return ""
}

// RestartForMemory gives a new pod our default policy, since a running pod's cannot change.
func RestartForMemory(pod *corev1.PodSpec) {
	for i := range pod.Containers {
		c := &pod.Containers[i]
		if _, sized := requestsOf(c.Resources)[corev1.ResourceMemory]; sized && policyOf(c, corev1.ResourceMemory) == "" && pod.RestartPolicy != corev1.RestartPolicyNever {
			c.ResizePolicy = append(c.ResizePolicy, corev1.ContainerResizePolicy{ResourceName: corev1.ResourceMemory, RestartPolicy: corev1.RestartContainer})
		}
	}
}

// Suit reports whether a pod's own policies would restart just the containers that are to restart.
func (list Resizes) Suit(pod *corev1.Pod) bool {
	byName := list.byName()
	return !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		r := byName[c.Name]
		return r.restarts != slices.ContainsFunc(resizable[:], func(name corev1.ResourceName) bool {
			return r.changes(name) && policyOf(&c, name) == corev1.RestartContainer
		})
	})
}

// CompareResized is [Compare] for a caller that can resize pods. With a new image too,
// a new pod is one restart where edits might be two.
func CompareResized(from, to *corev1.PodTemplateSpec, restartOn []string) Change {
	if list := ResizesBetween(&from.Spec, &to.Spec); len(list) > 0 && len(from.Spec.Containers) == len(to.Spec.Containers) {
		resized := from.DeepCopy()
		for i := range resized.Spec.Containers {
			takeAmounts(&resized.Spec.Containers[i], &to.Spec.Containers[i])
		}
		if c := Compare(resized, to, restartOn); c.Editable && !c.Restarts && !readsResources(&to.Spec, list) {
			c.Containers, c.Resizes, c.Restarts = true, true, slices.ContainsFunc(list, func(r resize) bool { return r.restarts })
			return c
		}
	}
	return Compare(from, to, restartOn)
}

// takeAmounts leaves an amount that to lacks, since a resize can remove none.
func takeAmounts(c, to *corev1.Container) {
	take := func(list, from corev1.ResourceList) corev1.ResourceList {
		for _, name := range resizable {
			if amount, given := from[name]; given {
				if list == nil {
					list = corev1.ResourceList{}
				}
				list[name] = amount
			}
		}
		return list
	}
	c.Resources.Limits, c.Resources.Requests = take(c.Resources.Limits, to.Resources.Limits), take(c.Resources.Requests, to.Resources.Requests)
}

// readsResources reports whether a variable, such as GOMAXPROCS, would keep an amount
// that changes, because its container does not restart.
func readsResources(pod *corev1.PodSpec, list Resizes) bool {
	byName := list.byName()
	for c := range Containers(pod) {
		for _, v := range c.Env {
			if v.ValueFrom == nil || v.ValueFrom.ResourceFieldRef == nil {
				continue
			}
			ref := v.ValueFrom.ResourceFieldRef
			of := byName[cmp.Or(ref.ContainerName, c.Name)].Resources
			kind, name, _ := strings.Cut(ref.Resource, ".")
			_, limit := of.Limits[corev1.ResourceName(name)]
			_, request := of.Requests[corev1.ResourceName(name)]
			if (kind == "limits" && limit || kind == "requests" && request) && !byName[c.Name].restarts {
				return true
			}
		}
	}
	return false
}

func (list Resizes) byName() map[string]resize {
	byName := make(map[string]resize, len(list))
	for _, r := range list {
		byName[r.Name] = r
	}
	return byName
}

// Patch returns the strategic merge patch for the resize subresource of pod.
func (list Resizes) Patch(pod *corev1.Pod) ([]byte, error) {
	return json.Marshal(map[string]any{"metadata": map[string]any{"uid": pod.UID}, "spec": map[string]any{"containers": list}})
}
