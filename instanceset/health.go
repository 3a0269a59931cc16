package instanceset

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// health is whether a pod serves.
type health struct {
	ready      bool // and restarted since we last changed an image
	available  bool
	restarting bool // a container has yet to restart after a change of image
}

// kubeletGrace is ample time for a kubelet to act on a changed image.
const kubeletGrace = time.Minute

func (p *planner) healthOf(in *instance) health {
	pod := in.pod
	if !in.live() || in.ended() {
		return health{}
	}
	since, ready := readySince(pod)
	soak := p.policy.minReady
	if records := parseRestarts(in.restarts); len(records) > 0 {
		for c := range containers(&pod.Spec) {
			before, changed := records[c.Name]
			if !changed {
				continue
			}
			status := statusOf(pod, c.Name)
			if before.pending(c, status) {
				return health{restarting: true}
			}
			// Without a readiness probe, the pod may never have been seen unready.
			if status != nil && status.State.Running != nil && status.State.Running.StartedAt.After(since) {
				since = status.State.Running.StartedAt.Time
			}
			if before.doubtful(c, status) {
				soak = max(soak, kubeletGrace)
			}
		}
	}
	if !ready || soak == 0 {
		return health{ready: ready, available: ready}
	}
	left := since.Add(soak).Sub(p.seen.Now)
	p.result.RecheckAfter(left)
	return health{ready: true, available: left <= 0}
}

func readySince(pod *corev1.Pod) (time.Time, bool) {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == corev1.PodReady {
			return c.LastTransitionTime.Time, c.Status == corev1.ConditionTrue
		}
	}
	return time.Time{}, false
}

// restarts holds, by container, what was running when its image was changed.
type restarts map[string]restart

type restart struct {
	Image        string `json:"image"` // from the spec
	ContainerID  string `json:"containerID,omitempty"`
	RestartCount int32  `json:"restartCount,omitempty"`
}

func parseRestarts(text string) restarts {
	if text == "" {
		return nil
	}
	records := restarts{}
	if json.Unmarshal([]byte(text), &records) != nil {
		return nil
	}
	return records
}

// pending reports whether the container is still the one from before the change.
// A kubelet may report an image by any of its names, so the name can prove a
// restart but not rule one out.
func (r restart) pending(c *corev1.Container, status *corev1.ContainerStatus) bool {
	switch {
	case c.Image == r.Image:
		return false // a webhook or a revert undid the change, so no restart will come
	case status == nil:
		return true
	case status.ContainerID != r.ContainerID || status.RestartCount > r.RestartCount:
		return false
	}
	return !sameImage(status.Image, c.Image) || sameImage(r.Image, c.Image)
}

// doubtful reports whether a restarted container still goes by the old image's
// name. Either both names mean one image, or it crashed before the kubelet saw
// the change and is about to restart again. Only time tells.
func (r restart) doubtful(c *corev1.Container, status *corev1.ContainerStatus) bool {
	return status != nil && sameImage(status.Image, r.Image) && !sameImage(status.Image, c.Image)
}

// runsApplied reports whether a container whose image someone edited still runs
// ours. The pod looks well, but the kubelet is about to restart it.
func runsApplied(pod *corev1.Pod, a *applied) bool {
	for c := range containers(&pod.Spec) {
		status, image := statusOf(pod, c.Name), a.Images[c.Name]
		if status != nil && image != "" && !sameImage(image, c.Image) && sameImage(image, status.Image) && keepsRunning(&pod.Spec, c) {
			return true
		}
	}
	return false
}

// sameImage allows for the defaults that container runtimes spell out.
func sameImage(a, b string) bool {
	short := func(image string) string {
		return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(image, "docker.io/"), "library/"), ":latest")
	}
	return short(a) == short(b)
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

// keepsRunning tells containers and sidecars from init containers, which do not
// run again when their image changes.
func keepsRunning(pod *corev1.PodSpec, c *corev1.Container) bool {
	return ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways ||
		!slices.ContainsFunc(pod.InitContainers, func(init corev1.Container) bool { return init.Name == c.Name })
}
