package standin

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// RevisionAnnotation counts a Deployment's rollouts.
const RevisionAnnotation = "deployment.kubernetes.io/revision"

// A rollout is a Deployment and its ReplicaSets, kept current as they are scaled.
type rollout struct {
	*step
	deployment *appsv1.Deployment
	latest     *appsv1.ReplicaSet // nil until there is one for the template
	older      []*appsv1.ReplicaSet
	begun      bool // the template's rollout began in this step
}

func (s *step) syncDeployments() {
	deployments := apiserver.AllOf[*appsv1.Deployment](s.server, deploymentKind)
	if len(deployments) == 0 {
		return
	}
	sets := byController[*appsv1.ReplicaSet](s, replicaSetKind)
	for _, d := range deployments {
		r := rollout{step: s, deployment: d}
		hash := templateHash(&d.Spec.Template)
		for _, set := range sets[d.UID] {
			if set.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == hash {
				r.latest = set
			} else {
				r.older = append(r.older, set)
			}
		}
		switch {
		case terminating(d):
		case d.Spec.Paused:
			r.scalePaused()
		case d.Spec.Strategy.RollingUpdate == nil:
			r.recreate(hash)
		default:
			r.roll(hash)
		}
		r.report()
	}
}

func (r *rollout) all() []*appsv1.ReplicaSet {
	if r.latest == nil {
		return r.older
	}
	return append(slices.Clip(r.older), r.latest)
}

func (r *rollout) totals() (wanted, available int32) {
	for _, set := range r.all() {
		wanted, available = wanted+*set.Spec.Replicas, available+min(set.Status.AvailableReplicas, *set.Spec.Replicas)
	}
	return wanted, available
}

// limits resolves maxSurge and maxUnavailable. A malformed one counts as 0.
func (r *rollout) limits() (surge, unavailable int32) {
	rolling, replicas := r.deployment.Spec.Strategy.RollingUpdate, int(*r.deployment.Spec.Replicas)
	if rolling == nil {
		return 0, 0
	}
	up, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, replicas, true)
	down, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, replicas, false)
	if up == 0 && down == 0 {
		down = 1
	}
	return int32(up), int32(min(down, replicas))
}

func (r *rollout) scalePaused() {
	sets := r.all()
	active := slices.DeleteFunc(slices.Clone(sets), func(set *appsv1.ReplicaSet) bool { return *set.Spec.Replicas == 0 })
	if len(active) == 0 && len(sets) > 0 {
		active = append(active, slices.MaxFunc(sets, func(a, b *appsv1.ReplicaSet) int { return revisionOf(a) - revisionOf(b) }))
	}
	if len(active) == 1 {
		r.scale(active[0], *r.deployment.Spec.Replicas)
	}
}

func (r *rollout) recreate(hash string) {
	stopping := false
	pods := byController[*corev1.Pod](r.step, podKind)
	for i, set := range r.older {
		r.older[i] = r.scale(set, 0)
		stopping = stopping || slices.ContainsFunc(pods[set.UID], func(pod *corev1.Pod) bool { return !builtin.Finished(pod) })
	}
	if !stopping {
		r.scaleLatest(hash, *r.deployment.Spec.Replicas)
	}
}

func (r *rollout) roll(hash string) {
	replicas := *r.deployment.Spec.Replicas
	surge, unavailable := r.limits()
	wanted, _ := r.totals()
	size := max(replicas-wanted+surge, 0)
	if r.latest != nil {
		size += *r.latest.Spec.Replicas
	}
	if r.scaleLatest(hash, min(size, replicas)); r.latest == nil {
		return
	}

	// Old pods may go while enough of the rest would be available. Those that are
	// unavailable themselves go first.
	wanted, available := r.totals()
	spare := wanted - (replicas - unavailable) - max(*r.latest.Spec.Replicas-r.latest.Status.AvailableReplicas, 0)
	spareAvailable := available - (replicas - unavailable)
	r.shrinkOlder(spare, func(set *appsv1.ReplicaSet) int32 { return *set.Spec.Replicas - set.Status.AvailableReplicas })
	r.shrinkOlder(spareAvailable, func(set *appsv1.ReplicaSet) int32 { return *set.Spec.Replicas })
}

func (r *rollout) shrinkOlder(budget int32, removable func(*appsv1.ReplicaSet) int32) {
	for i, set := range r.older {
		if n := min(budget, removable(set)); n > 0 {
			r.older[i], budget = r.scale(set, *set.Spec.Replicas-n), budget-n
		}
	}
}

func (r *rollout) scale(set *appsv1.ReplicaSet, replicas int32) *appsv1.ReplicaSet {
	minReady := r.deployment.Spec.MinReadySeconds
	if *set.Spec.Replicas == replicas && set.Spec.MinReadySeconds == minReady {
		return set
	}
	return edit(r.step, apiserver.Update, set, func(set *appsv1.ReplicaSet) {
		set.Spec.Replicas, set.Spec.MinReadySeconds = &replicas, minReady
		set.Generation++
	})
}

// scaleLatest creates the template's ReplicaSet, or brings back an earlier one.
func (r *rollout) scaleLatest(hash string, replicas int32) {
	revision := 1
	for _, set := range r.older {
		revision = max(revision, revisionOf(set)+1)
	}
	if r.latest == nil {
		// An earlier Deployment's ReplicaSet may hold the name until it is collected.
		created, _ := r.create(newReplicaSet(r.deployment, hash, revision, replicas))
		r.latest, r.begun = created.(*appsv1.ReplicaSet)
		return
	}
	if revisionOf(r.latest) < revision {
		r.begun = true
		r.latest = edit(r.step, apiserver.Update, r.latest, func(set *appsv1.ReplicaSet) {
			metav1.SetMetaDataAnnotation(&set.ObjectMeta, RevisionAnnotation, strconv.Itoa(revision))
		})
	}
	r.latest = r.scale(r.latest, replicas)
}

func revisionOf(set *appsv1.ReplicaSet) int {
	revision, _ := strconv.Atoi(set.Annotations[RevisionAnnotation])
	return revision
}

func newReplicaSet(d *appsv1.Deployment, hash string, revision int, replicas int32) *appsv1.ReplicaSet {
	const longestPrefix = 253 - 11
	hashLabel := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	template, selector := d.Spec.Template, ptr.Deref(d.Spec.Selector, metav1.LabelSelector{})
	template.Labels, selector.MatchLabels = labels.Merge(template.Labels, hashLabel), labels.Merge(selector.MatchLabels, hashLabel)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name[:min(len(d.Name), longestPrefix)] + "-" + hash,
			Labels: template.Labels, Annotations: map[string]string{RevisionAnnotation: strconv.Itoa(revision)},
			OwnerReferences: controlledBy(d, deploymentKind),
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, MinReadySeconds: d.Spec.MinReadySeconds, Selector: &selector, Template: template},
	}
}
