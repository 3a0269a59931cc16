package contract

import (
	"encoding/json"
	"strings"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
)

func workloadCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"invalid workloads":                    invalidWorkloads,
		"what may change in a StatefulSet":     statefulSetUpdates,
		"what may change in a Job":             jobUpdates,
		"a Deployment's bad rollout":           badDeploymentRollout,
		"a Deployment with the longest name":   longDeploymentName,
		"an ordered StatefulSet stays stuck":   stuckStatefulSet,
		"a parallel StatefulSet heals":         parallelStatefulSet,
		"a StatefulSet's pods and claims":      statefulSetChildren,
		"a StatefulSet adopts all at once":     statefulSetAdopts,
		"a StatefulSet with an over-long name": longStatefulSetName,
	}
}

func invalidWorkloads(s *suite) {
	d, set := s.deployment("web", 0), s.statefulSet("db", 0)
	daemon := &appsv1.DaemonSet{ObjectMeta: s.meta("agent"), Spec: appsv1.DaemonSetSpec{Selector: d.Spec.Selector.DeepCopy(), Template: template("db:1")}}
	for _, workload := range []reconcilekit.Object{d, set, daemon} {
		s.ok(s.create(workload))
		for _, patch := range []string{
			`{"selector":{"matchLabels":{"b":"c"}},"template":{"metadata":{"labels":{"b":"c"}}}}`,
			`{"template":{"metadata":{"labels":{"app":"other"}}}}`,
			`{"template":{"metadata":{"labels":{"b":"no spaces"}}}}`,
			`{"selector":null}`,
			`{"selector":{"matchExpressions":[{"key":"a","operator":"Near"}]}}`,
		} {
			s.refused(metav1.StatusReasonInvalid, s.merge(workload, `{"spec":%s}`, patch), workload.GetName(), " ", patch)
		}
	}
	s.refused(metav1.StatusReasonInvalid, s.merge(d, `{"spec":{"replicas":-1}}`))
	s.refused(metav1.StatusReasonInvalid, s.merge(d, `{"spec":{"strategy":{"type":"Recreate"}}}`), "the defaulted rollingUpdate is still there")
	s.refused(metav1.StatusReasonInvalid, s.merge(set, `{"spec":{"updateStrategy":{"type":"OnDelete"}}}`), "the defaulted rollingUpdate is still there")

	const empty = `{"spec":{"template":{"spec":{"containers":[]}}}}`
	s.refused(metav1.StatusReasonInvalid, s.merge(d, empty), "no containers")
	s.refused(metav1.StatusReasonInvalid, s.merge(daemon, empty), "no containers")
	if err := s.merge(set, empty); s.since(validatesSetPods) {
		s.refused(metav1.StatusReasonInvalid, err, "no containers")
	} else {
		s.ok(err)
		assert.Empty(s, set.Spec.Template.Spec.Containers)
	}
}

func (s *suite) statefulSetWithClaims(replicas int32) *appsv1.StatefulSet {
	s.Helper()
	set := s.statefulSet("db", replicas)
	set.Spec.ServiceName = "peers"
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: s.claim("", "").Spec}}
	s.ok(s.create(set))
	return set
}

func statefulSetUpdates(s *suite) {
	set := s.statefulSetWithClaims(0)
	for _, patch := range []string{
		`"replicas":1`, `"ordinals":{"start":3}`, `"template":{"metadata":{"labels":{"a":"b"}}}`, `"minReadySeconds":3`,
		`"updateStrategy":{"rollingUpdate":{"partition":1}}`, `"persistentVolumeClaimRetentionPolicy":{"whenScaled":"Delete"}`,
	} {
		assert.NoError(s, s.merge(set, `{"spec":{%s}}`, patch), patch)
	}
	if err := s.merge(set, `{"spec":{"revisionHistoryLimit":3}}`); s.since(changesHistoryLimit) {
		assert.NoError(s, err)
	} else {
		s.refused(metav1.StatusReasonInvalid, err, "revisionHistoryLimit")
	}
	s.refused(metav1.StatusReasonInvalid, s.merge(set, `{"spec":{"serviceName":"other"}}`))
	s.refused(metav1.StatusReasonInvalid, s.merge(set, `{"spec":{"podManagementPolicy":"Parallel"}}`))
	s.refused(metav1.StatusReasonInvalid, s.edit(set, func() { set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests = storage("3Gi") }))
	assert.NoError(s, s.edit(set, func() {
		set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: s.claim("", "").Spec}}
		set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests = storage("2147483648")
	}), "neither defaults nor the spelling of a quantity are a change")
}

func badDeploymentRollout(s *suite) {
	d := s.deployment("web", 2)
	s.ok(s.create(d))
	s.awaitRollout(d)
	s.ok(s.edit(d, func() { d.Spec.Template, *d.Spec.ProgressDeadlineSeconds = template("bad"), 2 }))
	s.await(d, "has timed out", func() bool {
		return reason(d, appsv1.DeploymentProgressing) == "ProgressDeadlineExceeded" && d.Status.Replicas == 3
	})
	assert.Equal(s, "MinimumReplicasAvailable", reason(d, appsv1.DeploymentAvailable))
	d.Status.Conditions = nil
	assert.Equal(s, appsv1.DeploymentStatus{
		ObservedGeneration: 2, Replicas: 3, UpdatedReplicas: 1, ReadyReplicas: 2, AvailableReplicas: 2, UnavailableReplicas: 1,
	}, d.Status)

	s.ok(s.edit(d, func() { d.Spec.Template, *d.Spec.ProgressDeadlineSeconds = template("db:1"), 600 }))
	s.awaitRollout(d)
	assert.EqualValues(s, 3, d.Generation, "the controller's own annotation is no new generation")
	assert.Equal(s, "3", d.Annotations["deployment.kubernetes.io/revision"])
}

func longDeploymentName(s *suite) {
	d := s.deployment("a."+strings.Repeat("a", 251), 1)
	s.ok(s.create(d))
	if s.since(cutsReplicaSetNames) {
		s.awaitRollout(d)
		return
	}
	s.await(d, "has no ReplicaSet", func() bool { return reason(d, appsv1.DeploymentProgressing) == "ReplicaSetCreateError" })
	assert.Contains(s, d.Status.Conditions[0].Message, "must be no more than 253 characters")
}

func (s *suite) awaitReplicas(set *appsv1.StatefulSet, updated, ready int32) {
	s.Helper()
	s.await(set, "has the wanted counts", func() bool {
		status := set.Status
		return status.ObservedGeneration == set.Generation && status.Replicas == *set.Spec.Replicas &&
			status.UpdatedReplicas == updated && status.ReadyReplicas == ready
	})
}

// revertBadImage rolls a set of three to a bad image, and back once that has stopped it.
func (s *suite) revertBadImage(policy appsv1.PodManagementPolicyType) *appsv1.StatefulSet {
	s.Helper()
	set := s.statefulSet("db", 3)
	set.Spec.PodManagementPolicy = policy
	s.ok(s.create(set))
	s.awaitReplicas(set, 3, 3)
	s.ok(s.edit(set, func() { set.Spec.Template = template("bad") }))
	s.awaitReplicas(set, 1, 2)
	assert.NotEqual(s, set.Status.CurrentRevision, set.Status.UpdateRevision)
	s.ok(s.edit(set, func() { set.Spec.Template = template("db:1") }))
	return set
}

func stuckStatefulSet(s *suite) {
	set, last := s.revertBadImage(appsv1.OrderedReadyPodManagement), s.pod("db-2")
	s.awaitReplicas(set, 2, 2)
	assert.Equal(s, set.Status.CurrentRevision, set.Status.UpdateRevision)
	s.linger()
	s.ok(s.get(last))
	assert.Equal(s, "bad", last.Spec.Containers[0].Image)

	s.ok(s.deleteByName(last))
	s.awaitReplicas(set, 3, 3)
}

func parallelStatefulSet(s *suite) {
	s.awaitReplicas(s.revertBadImage(appsv1.ParallelPodManagement), 3, 3)
}

func statefulSetChildren(s *suite) {
	set, pod, claim := s.statefulSetWithClaims(1), s.pod("db-0"), s.claim("data-db-0", "")
	s.awaitReplicas(set, 1, 1)
	s.ok(s.get(pod))
	assert.Equal(s, map[string]string{
		"app": "db", appsv1.StatefulSetPodNameLabel: "db-0", appsv1.PodIndexLabel: "0", appsv1.StatefulSetRevisionLabel: set.Status.UpdateRevision,
	}, pod.Labels)
	assert.Equal(s, [3]string{"db-0", "peers", claim.Name}, [3]string{pod.Spec.Hostname, pod.Spec.Subdomain, pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName})
	assert.True(s, metav1.IsControlledBy(pod, set))
	revision := &appsv1.ControllerRevision{ObjectMeta: s.meta(set.Status.UpdateRevision)}
	s.ok(s.get(revision))
	var data struct {
		Spec struct{ Template map[string]any }
	}
	s.ok(json.Unmarshal(revision.Data.Raw, &data))
	assert.Equal(s, "replace", data.Spec.Template["$patch"])

	s.ok(s.deleteByName(set))
	s.awaitGone(pod)
	s.ok(s.get(claim))
	assert.Nil(s, claim.DeletionTimestamp)
	assert.Equal(s, map[string]string{"app": "db"}, claim.Labels)
}

func longStatefulSetName(s *suite) {
	safe, unsafe := s.statefulSet(strings.Repeat("a", 52), 1), s.statefulSet(strings.Repeat("b", 60), 1)
	s.ok(s.create(unsafe))
	s.ok(s.create(safe))
	s.awaitReplicas(safe, 1, 1)
	s.linger()
	s.refused(metav1.StatusReasonNotFound, s.get(s.pod(unsafe.Name+"-0")))
}

func statefulSetAdopts(s *suite) {
	unready, wanted, surplus, other := s.running("db-0", "bad"), s.running("db-1", "db:1"), s.running("db-5", "db:1"), s.running("db-x", "db:1")
	set := s.statefulSet("db", 2)
	set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	s.ok(s.create(set))
	for _, pod := range []*corev1.Pod{unready, wanted, surplus} {
		s.await(pod, "is adopted", func() bool { return metav1.IsControlledBy(pod, set) })
	}
	s.ok(s.get(other))
	assert.Empty(s, other.OwnerReferences)
}
