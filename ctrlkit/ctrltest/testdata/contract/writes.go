package contract

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const finalizer = "ctrltest.reconcilekit.io/hold"

func writeCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"dry runs":          dryRuns,
		"delete options":    deleteOptions,
		"grace periods":     gracePeriods,
		"DeleteAllOf":       deleteAllOf,
		"strict validation": strictValidation,
		"controllerutil":    helpers,
	}
}

func dryRuns(s *suite) {
	ctx, d := s.Context(), s.deployment(0)
	d.Name, d.GenerateName = "", "db-"
	s.ok(s.Create(ctx, d, client.DryRunAll))
	assert.Len(s, d.Name, 8)
	assert.NotEmpty(s, d.UID)
	assert.Empty(s, d.ResourceVersion)
	assert.NotEmpty(s, d.Spec.Strategy.Type)
	s.refused(metav1.StatusReasonNotFound, s.get(d))
	s.refused(metav1.StatusReasonInvalid, s.Create(ctx, s.configMap("Bad"), client.DryRunAll))
	s.refused(metav1.StatusReasonInvalid, s.Create(ctx, s.configMap("a"), &client.CreateOptions{DryRun: []string{"Some"}}))

	stored := s.queue("a")
	s.ok(s.apply(stored, "spec: {replicas: 1}", "one", client.DryRunAll))
	stored = s.queue("a")
	s.refused(metav1.StatusReasonNotFound, s.get(stored))
	s.create(stored)
	dry := client.NewDryRunClient(s)
	s.refused(metav1.StatusReasonAlreadyExists, dry.Create(ctx, s.queue("a")))
	for name, write := range map[string]func(*Queue) error{
		"update": func(q *Queue) error { q.Spec.Replicas = 2; return dry.Update(ctx, q) },
		"patch":  func(q *Queue) error { return dry.Patch(ctx, q, mergePatch(`{"spec":{"replicas":2}}`)) },
		"apply": func(q *Queue) error {
			return s.apply(q, "spec: {replicas: 2}", "one", client.DryRunAll, client.ForceOwnership)
		},
	} {
		answer := stored.DeepCopyObject().(*Queue)
		s.ok(write(answer))
		assert.Equal(s, []any{int32(2), int64(2), stored.ResourceVersion}, []any{answer.Spec.Replicas, answer.Generation, answer.ResourceVersion}, name)
	}
	answer := s.queue("a")
	s.ok(dry.Status().Patch(ctx, answer, mergePatch(`{"status":{"phase":"Ready"}}`)))
	assert.Equal(s, "Ready", answer.Status.Phase)
	s.ok(dry.Delete(ctx, stored))
	s.ok(dry.DeleteAllOf(ctx, &Queue{}, client.InNamespace(s.Namespace)))
	s.ok(s.get(answer))
	assert.Equal(s, stored, answer)
}

func deleteOptions(s *suite) {
	ctx, config := s.Context(), s.configMap("a")
	s.create(config)
	stale := config.DeepCopy()
	s.ok(s.Patch(ctx, config, mergePatch(`{"data":{"a":"2"}}`)))
	for _, wrong := range []client.Preconditions{
		{ResourceVersion: &stale.ResourceVersion}, {UID: ptr.To[types.UID]("other")}, {UID: ptr.To[types.UID]("")}, {ResourceVersion: ptr.To("")},
	} {
		s.refused(metav1.StatusReasonConflict, s.Delete(ctx, config, wrong))
	}
	s.refused(metav1.StatusReasonInvalid, s.Delete(ctx, config, client.PropagationPolicy("Sideways")))
	stale.UID = "other"
	s.ok(s.Delete(ctx, stale)) // the object's own fields are no preconditions
	s.refused(metav1.StatusReasonNotFound, s.Delete(ctx, stale))

	// Only a Job needs no option to leave its dependents behind.
	template := s.deployment(0).Spec.Template
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	for owner, opts := range map[client.Object][]client.DeleteOption{
		s.configMap("owner"): {client.PropagationPolicy(metav1.DeletePropagationOrphan)},
		&batchv1.Job{ObjectMeta: s.meta("job"), Spec: batchv1.JobSpec{Suspend: ptr.To(true), Template: template}}: nil,
	} {
		child := s.configMap(owner.GetName() + "-child")
		s.create(owner)
		s.ok(controllerutil.SetControllerReference(owner, child, s.Scheme()))
		s.create(child)
		s.linger() // until the garbage collector knows of the child
		s.ok(s.Delete(ctx, owner, opts...))
		s.eventually("the owner is gone", func() bool { return apierrors.IsNotFound(s.get(owner)) })
		s.ok(s.get(child))
		assert.Empty(s, child.OwnerReferences)
	}
}

func (s *suite) linger() {
	for range 10 {
		s.Wait()
	}
}

func gracePeriods(s *suite) {
	// Without the option, a pod on a node would wait for its kubelet.
	pod := &corev1.Pod{ObjectMeta: s.meta("a"), Spec: s.deployment(0).Spec.Template.Spec}
	pod.Spec.NodeName = "absent"
	s.create(pod)
	s.ok(s.Delete(s.Context(), pod, client.GracePeriodSeconds(0)))
	s.refused(metav1.StatusReasonNotFound, s.get(pod))
}

func deleteAllOf(s *suite) {
	ctx, here, list := s.Context(), client.InNamespace(s.Namespace), &corev1.SecretList{}
	held := s.secret("d", "y", "db")
	held.Finalizers = []string{finalizer}
	s.create(s.secret("a", "x", "db"), s.secret("b", "x", "web"), s.secret("c", "y", "db"), held)
	s.refused(metav1.StatusReasonMethodNotAllowed, s.DeleteAllOf(ctx, &corev1.Secret{}, client.MatchingLabels{"tier": s.Namespace}))
	s.refused(metav1.StatusReasonBadRequest, s.DeleteAllOf(ctx, &corev1.Secret{}, here, where("tier=db")))
	s.ok(s.DeleteAllOf(ctx, &corev1.Secret{}, here, client.MatchingLabels{"tier": "none"}))
	s.ok(s.DeleteAllOf(ctx, &corev1.Secret{}, here, client.MatchingLabels{"tier": "db"}, where("type=x")))
	assert.Equal(s, "bcd", s.names(s.APIReader, list))
	s.ok(s.DeleteAllOf(ctx, &corev1.Secret{}, here))
	require.Equal(s, "d", s.names(s.APIReader, list))
	assert.NotNil(s, list.Items[0].DeletionTimestamp)
}

func strictValidation(s *suite) {
	misspelt := s.like(s.configMap("a"), "dta: {a: b}")
	s.refused(metav1.StatusReasonBadRequest, s.Create(s.Context(), misspelt, client.FieldValidation("Strict")))
	s.ok(s.Create(s.Context(), misspelt))
	assert.NotContains(s, misspelt.Object, "dta")
	s.ok(s.Update(s.Context(), misspelt, client.FieldValidation("Strict")))
}

func helpers(s *suite) {
	ctx, queue := s.Context(), s.queue("a")
	s.create(queue)
	cached := func(obj client.Object) {
		s.eventually("the cache has caught up", func() bool {
			seen := obj.DeepCopyObject().(client.Object)
			return s.Get(ctx, client.ObjectKeyFromObject(obj), seen) == nil && seen.GetResourceVersion() == obj.GetResourceVersion()
		})
	}
	config := s.configMap("a")
	for _, step := range []struct{ value, want string }{{"1", "created"}, {"1", "unchanged"}, {"2", "updated"}} {
		result, err := controllerutil.CreateOrUpdate(ctx, s, config, func() error {
			config.Data["a"] = step.value
			return controllerutil.SetControllerReference(queue, config, s.Scheme())
		})
		s.ok(err)
		assert.EqualValues(s, step.want, result)
		cached(config)
	}
	assert.True(s, metav1.IsControlledBy(config, queue))

	cached(queue)
	result, err := controllerutil.CreateOrPatch(ctx, s, queue, func() error {
		controllerutil.AddFinalizer(queue, finalizer)
		queue.Status.Phase = "Ready"
		return nil
	})
	s.ok(err)
	assert.Equal(s, controllerutil.OperationResultUpdatedStatus, result)
	s.ok(s.Delete(ctx, queue))
	s.ok(s.get(queue))
	assert.Equal(s, "Ready", queue.Status.Phase)
	assert.True(s, controllerutil.RemoveFinalizer(queue, finalizer))
	s.ok(s.Update(ctx, queue))
	s.refused(metav1.StatusReasonNotFound, s.get(queue))
}
