package podupdate

import (
	"cmp"
	"encoding/json"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// RestartsKey is the annotation of a pod whose images were edited, until it is
// available again. It holds, by container, what was running then.
const RestartsKey = "reconcilekit.io/restarting"

type restart struct {
	Image        string    `json:"image"` // from the spec; empty for a resize
	ContainerID  string    `json:"containerID,omitempty"`
	RestartCount int32     `json:"restartCount,omitempty"`
	At           time.Time `json:"at,omitzero"` // of the edit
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
func NoteRestarts(seen, edited *corev1.Pod, now time.Time) (changed []string) {
	records, images := map[string]restart{}, Images(&edited.Spec)
	maps.Copy(records, restartsOf(seen))
	for c := range Containers(&seen.Spec) {
		if images[c.Name] == c.Image {
			continue
		}
		changed = append(changed, c.Name)
		if KeepsRunning(&seen.Spec, c) {
			running := ptr.Deref(statusOf(seen, c.Name), corev1.ContainerStatus{})
			records[c.Name] = restart{Image: c.Image, ContainerID: running.ContainerID, RestartCount: running.RestartCount, At: now.UTC().Truncate(time.Second)}
		}
	}
	recordRestarts(edited, records)
	return changed
}

func recordRestarts(pod *corev1.Pod, records map[string]restart) {
	if len(records) > 0 {
		text, _ := json.Marshal(records) // these always encode
		child.Annotate(pod, RestartsKey, string(text))
	}
}

// pending reports whether no new container has started since the change. Its name
// for the image proves nothing: a kubelet reports one that has several by the first.
func (r restart) pending(c *corev1.Container, status *corev1.ContainerStatus) bool {
	if c.Image == r.Image {
		return false // a webhook undid the change, so no restart will come
	}
	if status != nil && status.ContainerID == "" && r.ContainerID == "" {
		// A pod with no container is not ready anyway, unless a test plays the kubelet.
		return !sameImage(status.Image, c.Image) && status.RestartCount <= r.RestartCount
	}
	return status == nil || (status.ContainerID == "" || status.ContainerID == r.ContainerID) && status.RestartCount <= r.RestartCount
}

// OldContainerRuns reports whether a pod that is to restart has yet to stop its old
// container. drifted says that the edit was someone else's, so there is no record of it.
func OldContainerRuns(pod *corev1.Pod, drifted bool) bool {
	records := restartsOf(pod)
	for c := range Containers(&pod.Spec) {
		status := statusOf(pod, c.Name)
		if before, changed := records[c.Name]; status != nil && status.State.Running != nil && (changed && before.pending(c, status) || !changed && drifted) {
			return true
		}
	}
	return false
}

// RestartedAt returns when a pod was deleted, given a new image, or else made.
func RestartedAt(pod *corev1.Pod) time.Time {
	at := cmp.Or(pod.DeletionTimestamp, &pod.CreationTimestamp).Time
	for _, r := range restartsOf(pod) {
		if r.At.After(at) {
			at = r.At
		}
	}
	return at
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

// ShowsItsImages reports whether the kubelet names each container's image as the spec does.
// If not, it may have yet to see an edit, since it reports an image by any of its names.
func ShowsItsImages(pod *corev1.Pod) bool {
	for c := range Containers(&pod.Spec) {
		if status := statusOf(pod, c.Name); status != nil && status.Image != "" && !sameImage(c.Image, status.Image) && KeepsRunning(&pod.Spec, c) {
			return false
		}
	}
	return true
}
