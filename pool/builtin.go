package pool

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
)

// Deployment describes apps/v1 Deployments. One fails when it cannot create
// pods, as for want of quota, or passes its progress deadline.
func Deployment() Kind {
	return Kind{
		GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("Deployment"),
		New:              func() reconcilekit.Object { return &appsv1.Deployment{} },
		NewList:          func() runtime.Object { return &appsv1.DeploymentList{} },
		Parts: on(func(d *appsv1.Deployment) Parts {
			return Parts{&d.Spec.Template, &d.Spec.Selector, &d.Spec.Replicas, &d.Spec.RevisionHistoryLimit}
		}),
		Health: on(deploymentHealth),
	}
}

// StatefulSet describes apps/v1 StatefulSets. Their status tells of no failure,
// so give a [Rollout] over them a progress deadline.
func StatefulSet() Kind {
	return Kind{
		GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("StatefulSet"),
		New:              func() reconcilekit.Object { return &appsv1.StatefulSet{} },
		NewList:          func() runtime.Object { return &appsv1.StatefulSetList{} },
		Parts: on(func(s *appsv1.StatefulSet) Parts {
			return Parts{&s.Spec.Template, &s.Spec.Selector, &s.Spec.Replicas, &s.Spec.RevisionHistoryLimit}
		}),
		Health:          on(statefulSetHealth),
		ImmutableFields: []string{"serviceName", "podManagementPolicy", "volumeClaimTemplates"},
		Stateful:        true,
	}
}

// on makes read take any workload, and answer zero for one of another type.
func on[W, R any](read func(*W) R) func(reconcilekit.Object) R {
	return func(workload reconcilekit.Object) (result R) {
		if typed, _ := any(workload).(*W); typed != nil {
			result = read(typed)
		}
		return result
	}
}

func deploymentHealth(d *appsv1.Deployment) Health {
	s, want := &d.Status, ptr.Deref(d.Spec.Replicas, 1)
	h := Health{Replicas: want, ReadyReplicas: s.ReadyReplicas, AvailableReplicas: s.AvailableReplicas, UpdatedReplicas: s.UpdatedReplicas}
	h.Available, h.ObservedReplicas, h.Current = s.AvailableReplicas >= want, s.Replicas, s.ObservedGeneration >= d.Generation
	for i := range s.Conditions {
		switch c := &s.Conditions[i]; {
		case c.Type == appsv1.DeploymentAvailable:
			// The condition is True with no pod at all if maxUnavailable allows it.
			h.Available = h.Available || c.Status == corev1.ConditionTrue && s.AvailableReplicas > 0
		case !h.Current:
		case c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue,
			// A refused pod says more than the deadline that it made us miss.
			c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse && h.FailureReason == "":
			h.FailureReason, h.FailureMessage = cmp.Or(c.Reason, ReasonFailed), c.Message
		}
	}
	if h.Current && s.UpdatedReplicas >= want && s.Replicas <= s.UpdatedReplicas && s.AvailableReplicas >= s.UpdatedReplicas {
		h.RolledOut, h.FailureReason, h.FailureMessage = true, "", ""
	}
	return h
}

func statefulSetHealth(set *appsv1.StatefulSet) Health {
	s, want := &set.Status, ptr.Deref(set.Spec.Replicas, 1)
	h := Health{Replicas: want, ReadyReplicas: s.ReadyReplicas, AvailableReplicas: s.AvailableReplicas, UpdatedReplicas: s.UpdatedReplicas}
	h.Available, h.ObservedReplicas, h.Current = s.AvailableReplicas >= want, s.Replicas, s.ObservedGeneration >= set.Generation
	var partition int32
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		partition = ptr.Deref(rolling.Partition, 0)
	}
	h.RolledOut = h.Current && h.Available && s.Replicas <= want && s.UpdatedReplicas >= want-partition
	return h
}
