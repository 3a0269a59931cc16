package contract

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func subresourceCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"a custom resource's status patches": customStatusPatches,
		"a built-in kind's status patches":   builtinStatusPatches,
		"scale":                              scale,
		"eviction under minAvailable":        eviction(policyv1.PodDisruptionBudgetSpec{MinAvailable: ptr.To(intstr.FromInt32(2))}, true),
		"eviction under a percentage":        eviction(policyv1.PodDisruptionBudgetSpec{MinAvailable: ptr.To(intstr.FromString("70%"))}, false),
		"eviction under maxUnavailable":      eviction(policyv1.PodDisruptionBudgetSpec{MaxUnavailable: ptr.To(intstr.FromString("10%"))}, true),
	}
}

func customStatusPatches(s *suite) {
	ctx, queue := s.Context(), s.queue("a")
	s.refused(metav1.StatusReasonNotFound, s.Status().Patch(ctx, queue, mergePatch("{}")))
	s.create(queue)
	before := queue.DeepCopyObject().(*Queue)
	queue.Status.Phase, queue.Spec.Replicas, queue.Labels = "Ready", 2, map[string]string{"a": "b"}
	s.ok(s.Status().Patch(ctx, queue, client.MergeFrom(before)))
	assert.Equal(s, []any{"Ready", int32(1), int64(1), 0}, []any{queue.Status.Phase, queue.Spec.Replicas, queue.Generation, len(queue.Labels)})

	version := queue.ResourceVersion
	s.ok(s.Status().Patch(ctx, queue, mergePatch(`{"status":{"phase":"Ready"}}`)))
	s.ok(s.Patch(ctx, queue, mergePatch(`{"status":{"phase":"Dropped"}}`)))
	assert.Equal(s, version, queue.ResourceVersion)

	stale := before.DeepCopyObject().(*Queue)
	stale.Status.Replicas = 1
	s.refused(metav1.StatusReasonConflict, s.Status().Patch(ctx, stale, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
	s.ok(s.Status().Patch(ctx, stale, client.MergeFrom(before)))
	assert.Equal(s, QueueStatus{Phase: "Ready", Replicas: 1}, stale.Status)
	s.refused(metav1.StatusReasonInvalid, s.Status().Patch(ctx, queue, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"test","path":"/status/phase","value":"New"}]`))))
	s.refused(metav1.StatusReasonUnsupportedMediaType, s.Status().Patch(ctx, queue, client.StrategicMergeFrom(queue)))
	s.ok(s.SubResource("status").Get(ctx, queue, before))
	assert.Equal(s, stale.Status, before.Status)
}

func builtinStatusPatches(s *suite) {
	ctx, config := s.Context(), s.configMap("a")
	service := &corev1.Service{ObjectMeta: s.meta("a"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	s.create(service, config)
	before := service.DeepCopy()
	for _, kind := range []string{"A", "B"} {
		service = before.DeepCopy()
		service.Spec.Ports[0].Port = 81
		service.Status.Conditions = []metav1.Condition{{Type: kind, Status: "True", Reason: "Set", LastTransitionTime: before.CreationTimestamp}}
		s.ok(s.Status().Patch(ctx, service, client.StrategicMergeFrom(before)))
	}
	assert.Len(s, service.Status.Conditions, 2)
	assert.Equal(s, before.Spec, service.Spec)
	s.refused(metav1.StatusReasonNotFound, s.Status().Patch(ctx, config, mergePatch("{}")))
}

func scale(s *suite) {
	ctx, scales, d, queue, config := s.Context(), s.SubResource("scale"), s.deployment(0), s.queue("a"), s.configMap("a")
	s.create(d, queue, config)
	s.awaitAvailable(d)
	got := &autoscalingv1.Scale{}
	s.refused(metav1.StatusReasonNotFound, scales.Get(ctx, config, got))
	s.ok(scales.Get(ctx, d, got))
	assert.Equal(s, []any{d.UID, d.ResourceVersion, "app=db"}, []any{got.UID, got.ResourceVersion, got.Status.Selector})
	stale := got.DeepCopy()
	got.Spec.Replicas = 1
	s.ok(scales.Update(ctx, d, client.WithSubResourceBody(got), client.FieldOwner("autoscaler")))
	s.refused(metav1.StatusReasonConflict, scales.Update(ctx, d, client.WithSubResourceBody(stale)))
	s.awaitAvailable(d)
	s.ok(scales.Get(ctx, d, got))
	assert.Equal(s, []int32{1, 1}, []int32{got.Spec.Replicas, got.Status.Replicas})
	s.conflicts(`"autoscaler" with subresource "scale"`, s.apply(d, "spec: {replicas: 3}", "one"))

	body := client.WithSubResourceBody(got)
	s.refused(metav1.StatusReasonInvalid, scales.Patch(ctx, d, mergePatch(`{"spec":{"replicas":-1}}`), body))
	s.refused(metav1.StatusReasonBadRequest, scales.Update(ctx, d))
	s.refused(metav1.StatusReasonInvalid, scales.Patch(ctx, queue, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"test","path":"/spec/replicas","value":7}]`)), body))
	s.ok(scales.Patch(ctx, queue, mergePatch(`{"spec":{"replicas":4}}`), body))
	s.ok(scales.Patch(ctx, queue, mergePatch(`{"spec":{"replicas":5}}`), body, client.DryRunAll))
	assert.EqualValues(s, 5, got.Spec.Replicas)
	s.ok(s.get(queue))
	assert.EqualValues(s, 4, queue.Spec.Replicas)

	apply := s.applyPatch(&autoscalingv1.Scale{ObjectMeta: d.ObjectMeta}, "spec: {replicas: 0}")
	s.refused(metav1.StatusReasonConflict, scales.Patch(ctx, d, apply, body, client.FieldOwner("one")))
	s.ok(scales.Patch(ctx, d, apply, body, client.FieldOwner("one"), client.ForceOwnership))
	s.ok(s.get(d))
	assert.Equal(s, "{spec:{replicas}}", owners(d)["one Apply scale"])
	assert.Zero(s, *d.Spec.Replicas)
}

// eviction tries a budget on three pods. It allows one disruption, or none.
func eviction(spec policyv1.PodDisruptionBudgetSpec, allowsOne bool) func(*suite) {
	return func(s *suite) {
		ctx, d := s.Context(), s.deployment(3)
		evict := func(pod *corev1.Pod, opts ...client.SubResourceCreateOption) error {
			return s.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{}, opts...)
		}
		s.refused(metav1.StatusReasonNotFound, evict(&corev1.Pod{ObjectMeta: s.meta("missing")}))
		// The gate keeps a pod's successor from becoming ready, and so the budget from recovering.
		d.Spec.Template.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/open"}}
		s.create(d)
		var pods corev1.PodList
		s.eventually("there are pods", func() bool { s.names(s.APIReader, &pods); return len(pods.Items) == 3 })
		open := client.RawPatch(types.StrategicMergePatchType, []byte(`{"status":{"conditions":[{"type":"example.com/open","status":"True"}]}}`))
		for i := range pods.Items {
			s.ok(s.Status().Patch(ctx, &pods.Items[i], open))
		}
		s.awaitAvailable(d)
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: s.meta("db"), Spec: spec}
		budget.Spec.Selector = d.Spec.Selector
		s.create(budget)
		// A real server has the client wait and retry until its controller has seen the budget.
		if allowsOne {
			s.eventually("the budget allows it", func() bool { return evict(&pods.Items[1], client.DryRunAll) == nil })
			s.ok(evict(&pods.Items[0]))
			err := s.get(&pods.Items[0])
			assert.True(s, apierrors.IsNotFound(err) || pods.Items[0].DeletionTimestamp != nil, "%v", err)
		}
		err := evict(&pods.Items[1])
		s.refused(metav1.StatusReasonTooManyRequests, err)
		assert.True(s, apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause))
		s.ok(s.get(&pods.Items[1]))
		require.Nil(s, pods.Items[1].DeletionTimestamp)

		s.ok(s.Delete(ctx, budget))
		s.ok(evict(&pods.Items[1]))
	}
}
