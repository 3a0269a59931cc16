package contract

import (
	"context"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
)

func evictionCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"an eviction has preconditions":       evictionPreconditions,
		"a budget of a number needs no owner": budgetOfNumber,
		"maxUnavailable needs a scale":        budgetWithoutScale,
		"an unready pod under a budget":       unreadyUnderBudget,
		"a pod under two budgets":             twoBudgets,
	}
}

// evictor skips the test for a client without the method, which is optional.
func (s *suite) evictor() reconcilekit.PodEvictor {
	c, ok := s.Client.(reconcilekit.PodEvictor)
	if !ok {
		s.Skip("the client has no EvictPod")
	}
	return c
}

func (s *suite) evict(pod *corev1.Pod) error { return s.evictor().EvictPod(s.Context(), pod) }

func (s *suite) evictByName(pod *corev1.Pod) error {
	return s.evict(&corev1.Pod{ObjectMeta: s.meta(pod.Name)})
}

// running returns a stored pod with the label app=db, which is ready unless its image is "bad".
func (s *suite) running(name, image string, owners ...*corev1.ConfigMap) *corev1.Pod {
	s.Helper()
	pod := s.pod(name)
	pod.Labels, pod.OwnerReferences, pod.Spec.Containers[0].Image = template("").Labels, ownedBy(owners...), image
	for i := range pod.OwnerReferences {
		pod.OwnerReferences[i].Controller = ptr.To(true)
	}
	s.ok(s.create(pod))
	s.await(pod, "runs", func() bool { return pod.Status.Phase == corev1.PodRunning && isReady(pod) == (image != "bad") })
	return pod
}

// budget stores one for the pods with the label app=db, and gives its controller a moment.
func (s *suite) budget(name string, spec policyv1.PodDisruptionBudgetSpec) *policyv1.PodDisruptionBudget {
	s.Helper()
	spec.Selector = &metav1.LabelSelector{MatchLabels: template("").Labels}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: s.meta(name), Spec: spec}
	s.ok(s.create(budget))
	s.linger()
	return budget
}

func atLeast(pods int32) policyv1.PodDisruptionBudgetSpec {
	return policyv1.PodDisruptionBudgetSpec{MinAvailable: ptr.To(intstr.FromInt32(pods))}
}

func (s *suite) protected(pod *corev1.Pod) {
	s.Helper()
	err := s.evictByName(pod)
	s.refused(metav1.StatusReasonTooManyRequests, err, pod.Name)
	assert.True(s, apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause))
	s.ok(s.get(pod))
	assert.Nil(s, pod.DeletionTimestamp)
}

func (s *suite) awaitEviction(pod *corev1.Pod) {
	s.Helper()
	s.eventually(pod.Name+" is evicted", func() bool { return s.evictByName(pod) == nil })
	s.awaitGone(pod)
}

func evictionPreconditions(s *suite) {
	s.refused(metav1.StatusReasonNotFound, s.evict(s.pod("missing")))
	pod := s.running("db", "db:1")
	stale, other := clone(pod), clone(pod)
	s.ok(s.merge(pod, `{"metadata":{"labels":{"a":"1"}}}`))
	other.UID, other.ResourceVersion = "other", ""
	s.refused(metav1.StatusReasonConflict, s.evict(stale), "resourceVersion")
	s.refused(metav1.StatusReasonConflict, s.evict(other), "UID")
	s.eventually("it is evicted", func() bool { return s.get(pod) == nil && s.evict(pod) == nil })
	s.awaitGone(pod)
}

func budgetOfNumber(s *suite) {
	a, b, _ := s.running("a", "db:1"), s.running("b", "db:1"), s.running("c", "db:1")
	s.budget("db", atLeast(2))
	s.awaitEviction(a)
	s.protected(b)
	s.running("d", "db:1")
	s.awaitEviction(b)
}

func budgetWithoutScale(s *suite) {
	owner := s.configMap("owner")
	s.ok(s.create(owner))
	a, _ := s.running("a", "db:1", owner), s.running("b", "db:1", owner)
	budget := s.budget("db", policyv1.PodDisruptionBudgetSpec{MaxUnavailable: ptr.To(intstr.FromInt32(1))})
	// A real server has the client wait and retry for this one, for minutes.
	ctx, cancel := context.WithTimeout(s.Context(), 3*time.Second)
	defer cancel()
	if err := s.evictor().EvictPod(ctx, &corev1.Pod{ObjectMeta: s.meta(a.Name)}); ctx.Err() == nil {
		s.refused(metav1.StatusReasonTooManyRequests, err)
	}
	s.ok(s.get(a))
	assert.Nil(s, a.DeletionTimestamp)
	s.ok(s.deleteByName(budget))
	s.awaitEviction(a)
}

func unreadyUnderBudget(s *suite) {
	ready, first, second := s.running("ready", "db:1"), s.running("first", "bad"), s.running("second", "bad")
	budget := s.budget("db", atLeast(1))
	s.protected(ready)
	s.awaitEviction(first)

	s.ok(s.edit(budget, func() { budget.Spec.MinAvailable = atLeast(2).MinAvailable }))
	s.linger()
	s.protected(second)
	s.ok(s.edit(budget, func() { budget.Spec.UnhealthyPodEvictionPolicy = ptr.To(policyv1.AlwaysAllow) }))
	s.awaitEviction(second)
	s.protected(ready)
}

func twoBudgets(s *suite) {
	pod := s.running("db", "db:1")
	s.budget("one", atLeast(0))
	s.budget("two", atLeast(0))
	assert.True(s, apierrors.IsInternalError(s.evictByName(pod)))
}
