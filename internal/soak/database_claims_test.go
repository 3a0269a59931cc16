package soak

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func (d database) guardClaim(w *world, write reconciletest.Write) {
	before, _ := write.Before().(*corev1.PersistentVolumeClaim)
	after, _ := write.After().(*corev1.PersistentVolumeClaim)
	switch {
	case write.By != reconciletest.Reconciler:
		if write.Verb == reconciletest.Delete && write.By != reconciletest.Test {
			asked := slices.ContainsFunc(w.plot.specs[:w.version+1], func(s spec) bool { return s.(database).deleteWithOwner })
			w.check(neverOnDoubt, asked, "a claim went with its owner, which no spec asked for")
		}
	case write.Verb == reconciletest.Delete:
		w.checkCurrent()
		w.checkListed(before)
		instance := before.Labels[instanceKey]
		w.discarded = with(w.discarded, before.Name, w.pass.edition)
		w.check(neverOnDoubt, d.mayDiscard(instance), "the spec retains the claim")
		w.check(keepsQuorum, !d.holds(instance), "its instance is held")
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
		// Where nothing has worked yet, a rename goes ahead. Undoing it takes a person.
		w.intruded = w.intruded || d.renamed && strings.HasPrefix(after.Name, d.volume())
		m := w.member(after.Labels[instanceKey])
		w.check(keepsQuorum, m.data == "", "%s gets an empty volume, and its data is in %s", m.name, m.data)
	}
}

// withoutUnstarted drops what only a status remembers. It decides who is first for a quota, which no plot has.
func withoutUnstarted(obj *unstructured.Unstructured) {
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "instanceStatus")
	instances, _ := field.([]any)
	for _, instance := range instances {
		delete(instance.(map[string]any), "unstarted")
	}
}

// withoutThePast drops what tells of a claim that cannot shrink, or that a renamed template left behind.
func (d database) withoutThePast(w *world, obj *unstructured.Unstructured) {
	if claim := w.claim(d.volume() + "-" + obj.GetName()); claim != nil && claim.Spec.Resources.Requests.Storage().Cmp(d.size()) > 0 ||
		w.claim("data-"+obj.GetName()) != nil && w.claim("store-"+obj.GetName()) != nil {
		editKeys(obj.Object, func(key string) bool { return key == "reconcilekit.io/inputs" })
	}
	if w.withoutDenial(obj); d.replicas() == 0 {
		unstructured.RemoveNestedField(obj.Object, "status", "keptRevisions") // it remembers those that have left
	}
	if conditions, found, _ := unstructured.NestedSlice(obj.Object, "status", "conditions"); found && obj.GetKind() == "InstanceSet" {
		w.must(unstructured.SetNestedSlice(obj.Object, slices.DeleteFunc(conditions, func(c any) bool {
			return c.(map[string]any)["reason"] == instanceset.ReasonClaimImmutable
		}), "status", "conditions"))
	}
}

func (d database) mayDiscard(instance string) bool {
	return d.deleteWhenScaled && !d.stop && instance != d.offline && (d.flat || !slices.Contains(d.names(), instance))
}

func (d database) verifyClaims(w *world, all []corev1.Pod) {
	var inUse int
	for _, claim := range list[corev1.PersistentVolumeClaimList](w).Items {
		if isForeign(&claim) || claim.DeletionTimestamp != nil {
			continue
		}
		instance, owned := claim.Labels[instanceKey], len(claim.OwnerReferences) > 0
		w.check(neverOnDoubt, !owned || d.deleteWithOwner && instance != d.offline, "%s is retained, and would go with the owner", claim.Name)
		w.check(keepsQuorum, owned || instance == "" || strings.Contains(claim.Annotations["argocd.argoproj.io/sync-options"], "Prune=false"), "Argo CD would prune %s", claim.Name)
		if slices.ContainsFunc(all, func(pod corev1.Pod) bool { return claimOf(&pod) == claim.Name && d.allows(&pod) }) {
			inUse++
			size := claim.Spec.Resources.Requests.Storage()
			// One that is kept only until others serve is not worth growing.
			leaves := d.flat && waitsFor(w.pass.plan, instanceset.ReasonMaxUnavailable, instance+" is not deleted")
			w.check(converges, (size.Cmp(d.size()) >= 0 || leaves || d.quorum && d != d.release()) && owned == d.deleteWithOwner, "%s has %v and the owners %v", claim.Name, size, claim.OwnerReferences)
		}
	}
	if d == d.release() && !w.intruded {
		w.check(converges, inUse == min(d.gigs, 1)*len(all), "%d pods have %d claims", len(all), inUse)
	}
}
