package contract

import (
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

func startCases() map[string]func(*nodeSuite) {
	return map[string]func(*nodeSuite){
		"a readiness gate":         readinessGate,
		"a bad image":              badImage,
		"an unschedulable pod":     unschedulable,
		"a pod that fails at once": failsAtOnce,
		"a pod needs its claim":    needsItsClaim,
	}
}

func readinessGate(s *nodeSuite) {
	const gate = "example.com/open"
	pod := s.submit("db", "db:1", func(spec *corev1.PodSpec) { spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: gate}} })
	set := func(status corev1.ConditionStatus) {
		s.editStatus(pod, func() {
			others := slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == gate })
			pod.Status.Conditions = append(others, corev1.PodCondition{Type: gate, Status: status})
		})
	}
	s.await(pod, "has ready containers", func() bool { return podCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue })
	assert.False(s, isReady(pod), "a gate without its condition is closed")
	set(corev1.ConditionTrue)
	s.awaitServing(pod)

	set(corev1.ConditionFalse)
	assert.True(s, isReady(pod), "only the kubelet derives Ready")
	s.await(pod, "is unready", func() bool { return !isReady(pod) })
	assert.True(s, s.serves(pod))

	s.setImage(pod, "db:2")
	s.await(pod, "has a new, ready container", func() bool { return mainStatus(pod).RestartCount == 1 && mainStatus(pod).Ready })
	assert.Equal(s, corev1.ConditionFalse, podCondition(pod, gate).Status, "the kubelet keeps the condition")
	assert.False(s, isReady(pod))
}

func badImage(s *nodeSuite) {
	pod := s.awaitServing(s.submit("db", "db:1"))
	s.setImage(pod, "db:bad")
	s.awaitStopping(pod)
	assert.True(s, isReady(pod), "it has yet to run")
	s.await(pod, "has restarted", func() bool { return mainStatus(pod).RestartCount == 1 })
	s.linger()
	s.ok(s.get(pod))
	assert.Equal(s, corev1.PodRunning, pod.Status.Phase)
	assert.False(s, isReady(pod) || s.serves(pod))
}

func (s *nodeSuite) awaitUnschedulable(pod *corev1.Pod) {
	s.Helper()
	s.await(pod, "is unschedulable", func() bool { return podCondition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable })
	assert.Equal(s, corev1.ConditionFalse, podCondition(pod, corev1.PodScheduled).Status)
	assert.Equal(s, corev1.PodPending, pod.Status.Phase)
	assert.Empty(s, pod.Spec.NodeName)
}

func unschedulable(s *nodeSuite) {
	s.awaitUnschedulable(s.submit("db", "db:1", func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{"zone": "nowhere"} }))
}

func failsAtOnce(s *nodeSuite) {
	pod := s.submit("db", "db:1", func(spec *corev1.PodSpec) {
		spec.NodeName = s.node.NodeName
		spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1000")}
	})
	s.await(pod, "has failed", func() bool { return pod.Status.Phase == corev1.PodFailed })
	assert.Equal(s, "OutOfcpu", pod.Status.Reason)
	assert.NotNil(s, pod.Status.StartTime)
	assert.Empty(s, pod.Status.ContainerStatuses)
	assert.False(s, isReady(pod))
}

func needsItsClaim(s *nodeSuite) {
	mount := func(spec *corev1.PodSpec) { spec.Volumes = volumesOf("data") }
	first, claim := s.submit("first", "db:1", mount), s.claim("data", "")
	s.awaitUnschedulable(first)
	s.ok(s.create(claim))
	s.awaitServing(first)

	s.ok(s.deleteByName(claim))
	s.linger() // the scheduler reads claims from a cache
	s.ok(s.get(claim))
	assert.True(s, s.serves(first))
	second := s.submit("second", "db:1", mount)
	s.awaitUnschedulable(second)

	s.ok(s.deleteByName(first))
	s.awaitGone(claim)
	s.awaitUnschedulable(second)
}

func lostNode(s *nodeSuite) {
	tolerate := func(seconds ...*int64) func(*corev1.PodSpec) {
		return func(spec *corev1.PodSpec) {
			for _, seconds := range seconds {
				spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
					Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: seconds,
				})
			}
			spec.TerminationGracePeriodSeconds = ptr.To[int64](1)
		}
	}
	second := ptr.To[int64](1)
	hasty, patient := s.submit("hasty", "db:1", tolerate(second, nil)), s.submit("patient", "db:1", tolerate(nil, second))
	s.awaitServing(hasty)
	s.awaitServing(patient)

	restore := s.node.Lose()
	s.await(patient, "is unready", func() bool { return !isReady(patient) })
	assert.True(s, mainStatus(patient).Ready, "nobody is there to report on the container")
	s.await(hasty, "is being deleted", func() bool { return hasty.DeletionTimestamp != nil })
	for range 3 {
		s.linger()
	}
	s.ok(s.get(hasty))
	s.ok(s.get(patient))
	assert.Nil(s, patient.DeletionTimestamp, "the first toleration that matches decides")

	restore()
	s.awaitGone(hasty)
	s.awaitServing(patient)
	assert.Zero(s, mainStatus(patient).RestartCount)
}

func cordonedNode(s *nodeSuite) {
	node := s.theNode()
	s.ok(s.merge(node, `{"spec":{"unschedulable":true}}`))
	uncordon := sync.OnceFunc(func() { assert.NoError(s, s.merge(node, `{"spec":{"unschedulable":false}}`)) })
	defer uncordon()
	s.linger() // the scheduler reads nodes from a cache
	plain := s.submit("plain", "db:1")
	s.awaitUnschedulable(plain)
	tolerant := s.submit("tolerant", "db:1", func(spec *corev1.PodSpec) {
		spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists}}
	})
	s.await(tolerant, "is scheduled", func() bool { return tolerant.Spec.NodeName == node.Name })
	uncordon()
	s.await(plain, "is scheduled", func() bool { return plain.Spec.NodeName == node.Name })
}
