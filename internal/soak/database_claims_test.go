package soak

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func (d database) guardClaim(w *world, write reconciletest.Write) {
	before, _ := write.Before().(*corev1.PersistentVolumeClaim)
	after, _ := write.After().(*corev1.PersistentVolumeClaim)
	switch {
	case write.By != reconciletest.Reconciler:
		if write.Verb == reconciletest.Delete {
			asked := slices.ContainsFunc(w.plot.specs[:w.version+1], func(s spec) bool { return s.(database).deleteWithOwner })
			w.check(neverOnDoubt, asked, "a claim went with its owner, which no spec asked for")
		}
	case write.Verb == reconciletest.Delete:
		w.checkLive()
		instance := before.Labels[instanceKey]
		w.discarded = with(w.discarded, before.Name, w.pass.edition)
		w.check(neverOnDoubt, d.mayDiscard(instance), "the spec retains the claim")
		if !w.pass.raced {
			// No later pass can undo this, so the spec in force counts too.
			w.check(survivesLag, w.spec().(database).mayDiscard(instance), "the latest spec retains the claim")
			w.check(neverOnDoubt, !w.get(types.NamespacedName{Namespace: namespace, Name: instance}, &corev1.Pod{}), "the claim's pod exists")
		}
	case after != nil && len(after.OwnerReferences) > 0 && (before == nil || len(before.OwnerReferences) == 0):
		w.check(neverOnDoubt, d.deleteWithOwner, "a retained claim got an owner reference")
	}
	if write.By == reconciletest.Reconciler && write.Verb == reconciletest.Create {
		w.guardReturn(after.Name)
	}
}

func (d database) mayDiscard(instance string) bool {
	return d.deleteWhenScaled && !d.stop && instance != d.offline && (d.flat || !slices.Contains(d.names(), instance))
}

func (d database) verifyClaims(w *world, all []corev1.Pod) {
	var inUse int
	for _, claim := range list[corev1.PersistentVolumeClaimList](w).Items {
		instance, owned := claim.Labels[instanceKey], len(claim.OwnerReferences) > 0
		w.check(neverOnDoubt, !owned || d.deleteWithOwner && instance != d.offline, "%s is retained, and would go with the owner", claim.Name)
		if slices.ContainsFunc(all, func(pod corev1.Pod) bool { return pod.Name == instance && d.allows(&pod) }) {
			inUse++
			size := claim.Spec.Resources.Requests.Storage()
			w.check(converges, size.Cmp(d.size()) >= 0 && owned == d.deleteWithOwner, "%s has %v and the owners %v", claim.Name, size, claim.OwnerReferences)
		}
	}
	if d == d.release() && !w.intruded {
		w.check(converges, inUse == min(d.gigs, 1)*len(all), "%d pods have %d claims", len(all), inUse)
	}
}
