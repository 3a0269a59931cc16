package standin

import (
	"cmp"
	"iter"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// A Runtime knows what a pod's status does not tell: what really runs. It is safe
// for concurrent use.
type Runtime struct {
	server *apiserver.Server
	seeded int64 // the revision that has the seeds

	mu        sync.Mutex
	sandboxes map[podID]sandbox
}

type podID struct {
	key types.NamespacedName
	uid types.UID
}

// A sandbox is a pod as its node has it.
type sandbox struct {
	containers []container
	lostAt     metav1.Time // zero while the node is reachable
}

type container struct {
	name, id string
	image    string // as the spec had it at the start
	guessed  bool   // image is only what a status of the test's making reported
	healthy  bool
	next     string // the image that the kubelet has set out to run instead
	stopping bool
	// The resources that the node has granted it, and those that it has. Neither is nil.
	allocated, actual *corev1.ResourceRequirements
}

// NewRuntime returns the runtime of a server that has just been seeded.
func NewRuntime(server *apiserver.Server) *Runtime {
	return &Runtime{server: server, seeded: server.Revision(), sandboxes: map[podID]sandbox{}}
}

// A Container is one that has been started.
type Container struct {
	Name, Image string
	Serving     bool
}

// Containers returns the sidecars and containers of a pod that have been started,
// and whether those are all that it should have.
func (r *Runtime) Containers(key types.NamespacedName, tags Tags) (started []Container, all bool) {
	pod, ok := r.server.Lookup(podKind, key, apiserver.Latest).(*corev1.Pod)
	if !ok || builtin.Finished(pod) {
		return nil, false
	}
	box := r.sandboxOf(pod, tags)
	for _, c := range box.containers {
		started = append(started, Container{Name: c.name, Image: c.image, Serving: c.healthy && !c.stopping && !terminating(pod) && box.lostAt.IsZero()})
	}
	return started, len(started) > 0 && len(started) == len(slices.Collect(longRunning(&pod.Spec)))
}

// sandboxOf returns a copy of what runs for a pod. Where the test has written a
// status with containers of its own making, it believes the status.
func (r *Runtime) sandboxOf(pod *corev1.Pod, tags Tags) sandbox {
	r.mu.Lock()
	known := r.sandboxes[podID{apiserver.KeyOf(pod), pod.UID}]
	r.mu.Unlock()
	box := sandbox{lostAt: known.lostAt}
	for spec := range longRunning(&pod.Spec) {
		status := containerStatus(pod, spec.Name)
		if status == nil {
			continue
		}
		if c := known.find(spec.Name); c != nil && c.id == status.ContainerID {
			box.containers = append(box.containers, *c)
		} else {
			box.containers = append(box.containers, r.infer(pod, spec, status, tags))
		}
	}
	return box
}

// infer looks for the spelling of a reported image, and for resources that are not
// reported, in the pod as it was seeded, and then as it is.
func (r *Runtime) infer(pod *corev1.Pod, spec *corev1.Container, status *corev1.ContainerStatus, tags Tags) container {
	specs := []*corev1.Container{spec}
	if seed, ok := r.server.Lookup(podKind, apiserver.KeyOf(pod), r.seeded).(*corev1.Pod); ok && seed.UID == pod.UID {
		for seeded := range longRunning(&seed.Spec) {
			if seeded.Name == spec.Name {
				specs = []*corev1.Container{seeded, spec}
			}
		}
	}
	size := cmp.Or(status.Resources, &specs[0].Resources)
	c := container{name: status.Name, id: status.ContainerID, image: status.Image, guessed: true, healthy: status.Ready, allocated: size, actual: size}
	if i := slices.IndexFunc(specs, func(spec *corev1.Container) bool { return tags.reported(spec.Image) == tags.reported(status.Image) }); i >= 0 {
		c.image, c.guessed = specs[i].Image, false
	}
	return c
}

func (r *Runtime) put(pod *corev1.Pod, box sandbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sandboxes[podID{apiserver.KeyOf(pod), pod.UID}] = box
}

func (b sandbox) find(name string) *container {
	for i := range b.containers {
		if b.containers[i].name == name {
			return &b.containers[i]
		}
	}
	return nil
}

// longRunning yields the sidecars and then the containers.
func longRunning(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for i := range spec.InitContainers {
			if builtin.IsSidecar(&spec.InitContainers[i]) && !yield(&spec.InitContainers[i]) {
				return
			}
		}
		for i := range spec.Containers {
			if !yield(&spec.Containers[i]) {
				return
			}
		}
	}
}

func containerStatus(pod *corev1.Pod, name string) *corev1.ContainerStatus {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
		for i := range statuses {
			if statuses[i].Name == name {
				return &statuses[i]
			}
		}
	}
	return nil
}
