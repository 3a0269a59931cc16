package contract

import (
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func restartCases() map[string]func(*nodeSuite) {
	return map[string]func(*nodeSuite){
		"a restart comes in stages":                restartStages,
		"a revert in mid-restart restarts twice":   revertInMidRestart,
		"a respelt image restarts":                 respeltImage,
		"an image with two tags":                   twoTags,
		"other edits restart nothing":              otherEdits,
		"of init containers only sidecars restart": initContainers,
	}
}

// awaitStopping returns once the kubelet is stopping the container because of an edit.
func (s *nodeSuite) awaitStopping(pod *corev1.Pod) {
	s.Helper()
	s.await(pod, "is stopping", func() bool { return isObserved(pod) && !s.serves(pod) })
}

func restartStages(s *nodeSuite) {
	pod := s.awaitServing(s.submit("db", "db:1"))
	old := mainStatus(pod)
	assert.Equal(s, "docker.io/library/db:1", old.Image)

	s.setImage(pod, "db:2")
	s.awaitStopping(pod)
	assert.Equal(s, old, mainStatus(pod), "the status has no word of it")
	assert.True(s, isReady(pod))

	s.awaitRestarts(pod, 1)
	now := mainStatus(pod)
	assert.Equal(s, "docker.io/library/db:2", now.Image)
	assert.NotEqual(s, old.ContainerID, now.ContainerID)
	assert.NotEqual(s, old.ImageID, now.ImageID)
}

func revertInMidRestart(s *nodeSuite) {
	pod := s.awaitServing(s.submit("db", "db:1"))
	s.setImage(pod, "db:2")
	s.awaitStopping(pod)
	s.setImage(pod, "db:1")

	s.await(pod, "has seen the revert", func() bool { return isObserved(pod) })
	assert.Equal(s, "docker.io/library/db:2", mainStatus(pod).Image, "it first starts what it set out to")
	s.awaitRestarts(pod, 2)
	assert.Equal(s, "docker.io/library/db:1", mainStatus(pod).Image)
}

func respeltImage(s *nodeSuite) {
	pod := s.awaitServing(s.submit("db", "db:1"))
	old := mainStatus(pod)
	s.setImage(pod, old.Image)
	s.awaitRestarts(pod, 1)
	assert.Equal(s, []string{old.Image, old.ImageID}, []string{mainStatus(pod).Image, mainStatus(pod).ImageID})
}

func twoTags(s *nodeSuite) {
	pod := s.awaitServing(s.submit("db", "db:3.0"))
	old := mainStatus(pod)
	s.setImage(pod, "db:3")
	s.awaitRestarts(pod, 1)
	assert.Equal(s, []string{old.Image, old.ImageID}, []string{mainStatus(pod).Image, mainStatus(pod).ImageID})
}

func otherEdits(s *nodeSuite) {
	pod := s.awaitServing(s.submit("db", "db:1"))
	old := mainStatus(pod)
	s.ok(s.edit(pod, func() {
		pod.Labels, pod.Annotations = map[string]string{"a": "1"}, map[string]string{"a": "1"}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: "a", Operator: corev1.TolerationOpExists})
	}))
	s.await(pod, "has seen the edit", func() bool { return isObserved(pod) })
	s.linger()
	s.ok(s.get(pod))
	assert.Equal(s, old, mainStatus(pod))
	assert.True(s, s.serves(pod))
}

func initContainers(s *nodeSuite) {
	pod := s.awaitServing(s.submit("db", "db:1", func(spec *corev1.PodSpec) {
		spec.InitContainers = []corev1.Container{
			{Name: "once", Image: "db:1"}, {Name: "sidecar", Image: "db:1", RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways)},
		}
	}))
	once, main := pod.Status.InitContainerStatuses[0], mainStatus(pod)
	s.ok(s.edit(pod, func() { pod.Spec.InitContainers[0].Image, pod.Spec.InitContainers[1].Image = "db:2", "db:2" }))
	s.await(pod, "has a new sidecar", func() bool { return pod.Status.InitContainerStatuses[1].RestartCount == 1 && isReady(pod) })
	assert.Equal(s, once, pod.Status.InitContainerStatuses[0])
	assert.Equal(s, main.ContainerID, mainStatus(pod).ContainerID)
}
