package podupdate

import (
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// RestartsKey is the annotation of a pod whose images were edited, until it is
// available again. It holds, by container, what was running then.
const RestartsKey = "reconcilekit.io/restarting"

type restart struct {
	Image        string `json:"image"` // from the spec
	ContainerID  string `json:"containerID,omitempty"`
	RestartCount int32  `json:"restartCount,omitempty"`
}

func restartsOf(pod *corev1.Pod) map[string]restart {
	text := pod.Annotations[RestartsKey]
	if text == "" {
		return nil
	}
	var records map[string]restart
	if json.Unmarshal([]byte(text), &records) != nil {
		return nil
	}
	return records
}

// NoteRestarts records on edited which containers must restart, since seen has
// other images. It returns the names of all whose image differs.
func NoteRestarts(seen, edited *corev1.Pod) (changed []string) {
	records, images := map[string]restart{}, Images(&edited.Spec)
	maps.Copy(records, restartsOf(seen))
	for c := range Containers(&seen.Spec) {
		if images[c.Name] == c.Image {
			continue
		}
		changed = append(changed, c.Name)
		// A container that has not caught up with the last change is still the
		// one from before that.
		status := statusOf(seen, c.Name)
		if before, ok := records[c.Name]; KeepsRunning(&seen.Spec, c) && (!ok || !before.pending(c, status)) {
			running := ptr.Deref(status, corev1.ContainerStatus{})
			records[c.Name] = restart{Image: c.Image, ContainerID: running.ContainerID, RestartCount: running.RestartCount}
		}
	}
	if len(records) > 0 {
		text, _ := json.Marshal(records) // strings and integers always encode
		child.Annotate(edited, RestartsKey, string(text))
	}
	return changed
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

// StillRuns reports whether a container whose image someone edited still runs the
// one in images. The pod looks well, but the kubelet is about to restart it.
func StillRuns(pod *corev1.Pod, images map[string]string) bool {
	for c := range Containers(&pod.Spec) {
		status, image := statusOf(pod, c.Name), images[c.Name]
		if status != nil && image != "" && !sameImage(image, c.Image) && sameImage(image, status.Image) && KeepsRunning(&pod.Spec, c) {
			return true
		}
	}
	return false
}
