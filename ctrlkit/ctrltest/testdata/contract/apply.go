package contract

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func applyCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"apply: conflicts, force and removal":    applyConflicts,
		"apply: other writes own fields":         applyAfterWrites,
		"apply: a workload":                      applyWorkload,
		"apply: defaults belong to a creator":    applyAfterCreate,
		"apply: a custom resource's lists":       applyCustomLists,
		"apply: status":                          applyStatus,
		"apply: preconditions and bad requests":  applyRefusals,
		"apply: managedFields can be taken away": applyAfterReset,
	}
}

func (s *suite) applyPatch(obj client.Object, text string) client.Patch {
	s.Helper()
	data, err := s.like(obj, text).MarshalJSON()
	s.ok(err)
	return client.RawPatch(types.ApplyPatchType, data)
}

// apply applies the fields in a YAML text to obj, which gets the reply.
func (s *suite) apply(obj client.Object, text, owner string, opts ...client.PatchOption) error {
	return s.Patch(s.Context(), obj, s.applyPatch(obj, text), append(opts, client.FieldOwner(owner))...)
}

func (s *suite) applyStatus(obj client.Object, text, owner string, opts ...client.SubResourcePatchOption) error {
	return s.Status().Patch(s.Context(), obj, s.applyPatch(obj, text), append(opts, client.FieldOwner(owner))...)
}

func (s *suite) conflicts(with string, err error) {
	s.Helper()
	s.refused(metav1.StatusReasonConflict, err)
	assert.ErrorContains(s, err, with)
}

func applyConflicts(s *suite) {
	config := s.configMap("a")
	s.ok(s.apply(config, "data: {a: one, b: one, c: one}", "one"))
	version := config.ResourceVersion
	s.linger()
	s.ok(s.apply(config, "data: {a: one, b: one, c: one}", "one"))
	assert.Equal(s, version, config.ResourceVersion)

	s.conflicts(`conflict with "one": .data.a`, s.apply(config, "data: {a: two}", "two"))
	s.ok(s.apply(config, "data: {a: two, b: one}", "two", client.ForceOwnership))
	assert.Equal(s, map[string]string{"one Apply": "{data:{b,c}}", "two Apply": "{data:{a,b}}"}, owners(config))
	s.ok(s.apply(config, "{}", "one"))
	assert.Equal(s, map[string]string{"a": "two", "b": "one"}, config.Data, "a shared field stays")

	u := s.like(config, "data: {d: two}")
	s.ok(s.Apply(s.Context(), client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("two")))
	assert.Equal(s, map[string]any{"d": "two"}, u.Object["data"])
	assert.Equal(s, config.UID, u.GetUID())
}

func applyAfterWrites(s *suite) {
	ctx, config := s.Context(), s.configMap("a")
	s.ok(s.apply(config, "data: {a: one, b: one, c: one}", "one"))
	config.Data["a"], config.ManagedFields = "updated", nil
	s.ok(s.Update(ctx, config, client.FieldOwner("updater")))
	s.ok(s.Patch(ctx, config, mergePatch(`{"data":{"b":"patched","d":"patched"}}`), client.FieldOwner("one")))
	assert.Equal(s, map[string]string{"one Apply": "{data:{c}}", "updater Update": "{data:{a}}", "one Update": "{data:{b,d}}"}, owners(config))
	s.conflicts(`"updater" using v1`, s.apply(config, "data: {a: one}", "one"))
	s.conflicts(`"one" using v1`, s.apply(config, "data: {b: one}", "one"))
	s.ok(s.apply(config, "data: {a: one}", "one", client.ForceOwnership))
	assert.Equal(s, map[string]string{"a": "one", "b": "patched", "d": "patched"}, config.Data)

	s.ok(s.Patch(ctx, config, mergePatch(`{"data":{"a":"anonymous"}}`)))
	s.conflicts(".data.a", s.apply(config, "data: {a: one}", "one"))
}

func applyWorkload(s *suite) {
	ctx, d := s.Context(), s.deployment(0)
	wanted := func(image string) *appsac.DeploymentApplyConfiguration {
		return appsac.Deployment(d.Name, d.Namespace).WithSpec(appsac.DeploymentSpec().
			WithSelector(metaac.LabelSelector().WithMatchLabels(d.Spec.Selector.MatchLabels)).
			WithTemplate(coreac.PodTemplateSpec().WithLabels(d.Spec.Selector.MatchLabels).
				WithSpec(coreac.PodSpec().WithContainers(coreac.Container().WithName("main").WithImage(image)))))
	}
	s.ok(s.Apply(ctx, wanted("db:1"), client.FieldOwner("one")))
	s.ok(s.get(d))
	assert.EqualValues(s, 1, *d.Spec.Replicas)
	s.ok(s.apply(d, "spec: {replicas: 0, template: {spec: {containers: [{name: side, image: side}]}}}", "two"))
	s.awaitAvailable(d)
	assert.Equal(s, "{spec:{selector,template:{metadata:{labels:{app}},spec:{containers:{k:{name:main}:{.,image,name}}}}}}", owners(d)["one Apply"])
	s.conflicts(".status.observedGeneration", s.applyStatus(d, "status: {observedGeneration: 99}", "one"))

	generation := d.Generation
	s.ok(s.Apply(ctx, wanted("db:1"), client.FieldOwner("one")))
	s.ok(s.Apply(ctx, wanted("db:2"), client.FieldOwner("one")))
	s.ok(s.get(d))
	assert.Contains(s, []int64{generation + 1, generation + 2}, d.Generation, "the controller's annotation may count too")
	require.Len(s, d.Spec.Template.Spec.Containers, 2)
	s.ok(s.apply(d, "{}", "two"))
	assert.EqualValues(s, 1, *d.Spec.Replicas, "a removed field goes back to its default")
	require.Len(s, d.Spec.Template.Spec.Containers, 1)
	assert.Equal(s, "db:2", d.Spec.Template.Spec.Containers[0].Image)
}

func applyAfterCreate(s *suite) {
	d, queue := s.deployment(0), s.queue("a")
	queue.Status.Phase = "Dropped"
	s.create(d, queue)
	assert.Equal(s, map[string]string{"creator Update": "{spec:{.,replicas}}"}, owners(queue))
	assert.Equal(s, "{spec:{progressDeadlineSeconds,replicas,revisionHistoryLimit,selector,strategy:{rollingUpdate:{.,maxSurge,maxUnavailable},type},"+
		"template:{metadata:{labels:{.,app}},spec:{containers:{k:{name:main}:{.,image,imagePullPolicy,name,resources,terminationMessagePath,terminationMessagePolicy}},"+
		"dnsPolicy,restartPolicy,schedulerName,securityContext,terminationGracePeriodSeconds}}}}", owners(d)["creator Update"])
	s.conflicts(`"creator"`, s.apply(d, "spec: {revisionHistoryLimit: 1}", "one"))
	s.ok(s.apply(d, "spec: {minReadySeconds: 1}", "one"))
}

func applyCustomLists(s *suite) {
	queue := s.queue("a")
	s.ok(s.apply(queue, "{metadata: {finalizers: [example.com/one]}, spec: {topics: [a]}}", "one"))
	s.conflicts(".spec.topics", s.apply(queue, "spec: {topics: [b]}", "two"))
	s.ok(s.apply(queue, "{metadata: {finalizers: [example.com/two]}, spec: {replicas: 2}}", "two"))
	assert.ElementsMatch(s, []string{"example.com/one", "example.com/two"}, queue.Finalizers)
	assert.Equal(s, QueueSpec{Replicas: 2, Topics: []string{"a"}}, queue.Spec)
	assert.EqualValues(s, 2, queue.Generation)

	s.ok(s.Delete(s.Context(), queue))
	s.ok(s.apply(queue, "spec: {topics: [a]}", "one"))
	s.ok(s.apply(queue, "spec: {replicas: 2}", "two"))
	s.refused(metav1.StatusReasonNotFound, s.get(queue))
}

func applyStatus(s *suite) {
	queue := s.queue("a")
	s.refused(metav1.StatusReasonNotFound, s.applyStatus(queue, "status: {phase: Ready}", "one"))
	s.ok(s.apply(queue, "{spec: {replicas: 1}, status: {phase: Dropped}}", "one"))
	assert.Empty(s, queue.Status)
	s.ok(s.applyStatus(queue, "{metadata: {labels: {a: b}}, spec: {replicas: 9}, status: {conditions: [{type: A, reason: One}]}}", "one"))
	s.ok(s.applyStatus(queue, "status: {conditions: [{type: B, reason: Two}]}", "two"))
	s.ok(s.Status().Patch(s.Context(), queue, mergePatch(`{"status":{"phase":"Ready"}}`), client.FieldOwner("three")))
	assert.Equal(s, map[string]string{
		"one Apply": "{spec:{replicas}}", "three Update status": "{status:{phase}}",
		"one Apply status": "{metadata:{labels:{a}},status:{conditions:{k:{type:A}:{.,reason,type}}}}", "two Apply status": "{status:{conditions:{k:{type:B}:{.,reason,type}}}}",
	}, owners(queue))
	assert.Equal(s, []any{int32(1), int64(1), 0}, []any{queue.Spec.Replicas, queue.Generation, len(queue.Labels)})

	s.conflicts(`"three" with subresource "status"`, s.applyStatus(queue, "status: {phase: Failed}", "one"))
	s.ok(s.applyStatus(queue, "status: {phase: Failed}", "one", client.ForceOwnership))
	assert.Equal(s, QueueStatus{Phase: "Failed", Conditions: []metav1.Condition{{Type: "B", Reason: "Two"}}}, queue.Status)
}

func applyRefusals(s *suite) {
	ctx, config := s.Context(), s.configMap("a")
	s.refused(metav1.StatusReasonInvalid, s.Patch(ctx, config, s.applyPatch(config, "{}")))
	s.refused(metav1.StatusReasonInvalid, s.Patch(ctx, config, mergePatch("{}"), client.ForceOwnership))
	s.refused(metav1.StatusReasonConflict, s.apply(config, "metadata: {uid: gone}", "one"))
	s.refused(metav1.StatusReasonInvalid, s.apply(s.configMap("Bad"), "{}", "one"))
	s.refused(metav1.StatusReasonUnknown, s.apply(config, "dta: {a: b}", "one"))
	for _, patch := range []client.Patch{
		client.RawPatch(types.ApplyPatchType, []byte("data: {a: b}")), client.RawPatch(types.ApplyPatchType, []byte("{")),
		s.applyPatch(s.configMap("other"), "{}"), s.applyPatch(&corev1.Secret{ObjectMeta: config.ObjectMeta}, "{}"),
		s.applyPatch(config, "metadata: {managedFields: [{manager: one}]}"),
	} {
		s.refused(metav1.StatusReasonBadRequest, s.Patch(ctx, config, patch, client.FieldOwner("one")))
	}

	s.ok(s.apply(config, `{metadata: {resourceVersion: "1"}, data: {a: one}}`, "one"))
	version := config.ResourceVersion
	s.ok(s.apply(config, `{metadata: {resourceVersion: "`+version+`"}, data: {a: two}}`, "one"))
	s.refused(metav1.StatusReasonConflict, s.apply(config, `{metadata: {resourceVersion: "`+version+`"}, data: {a: three}}`, "one"))
	s.refused(metav1.StatusReasonInvalid, s.apply(config, "metadata: {uid: other}", "one"))
}

func applyAfterReset(s *suite) {
	config := s.configMap("a")
	s.create(config)
	s.ok(s.Patch(s.Context(), config, mergePatch(`{"metadata":{"managedFields":[{}]}}`)))
	s.ok(s.Patch(s.Context(), config, mergePatch(`{"data":{"b":"1"}}`)))
	assert.Empty(s, config.ManagedFields)
	s.conflicts(`"before-first-apply"`, s.apply(config, "data: {b: one}", "one"))
}
