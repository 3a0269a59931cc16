package soak

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// guard keeps the operator from ending a quorum that stands.
func (m majority) guard(w *world, write reconciletest.Write) {
	before, _ := write.Before().(*corev1.Pod)
	after, _ := write.After().(*corev1.Pod)
	if write.By == reconciletest.Reconciler && before == nil && after != nil && !w.pass.raced && m.set.flaw == "" {
		w.check(remembersNothing, isStored(w, after), "%s is on revision %s, which is not stored", after.Name, after.Labels[revisionKey])
	}
	if write.By != reconciletest.Reconciler || before == nil || before.DeletionTimestamp != nil ||
		after != nil && after.DeletionTimestamp == nil && imageOf(after) == imageOf(before) {
		return
	}
	w.checkListed(before)
	// A pod reads the configuration that is wanted when it starts, whatever its checksum says.
	reconfigured := slices.ContainsFunc(w.plot.specs[:w.version+1], func(s spec) bool { return s.(majority).set.config != m.set.config })
	w.check(restartsWhatChanged, m.set.stop || m.set.needsRestart(before) || reconfigured, "%s already ran %v", before.Name, programOf(&before.Spec))
	if !m.set.stop && !w.pass.raced && hasCondition(before, corev1.PodReady, corev1.ConditionTrue) && w.quorate {
		// One that has failed and is still reported ready counts, since nothing else is known of it.
		others := slices.DeleteFunc(list[corev1.PodList](w).Items, func(pod corev1.Pod) bool {
			return pod.Name == before.Name || pod.DeletionTimestamp != nil || !w.works(&pod) && !hasCondition(&pod, corev1.PodReady, corev1.ConditionTrue)
		})
		w.check(keepsQuorum, 2*len(others) > m.set.plain, "without %s only %d work", before.Name, len(others))
	}
}

// verify holds that no edit costs the quorum once the blows have passed, and that a sound image always gets through.
func (m majority) verify(w *world) {
	d, status := m.set, w.status.(instanceset.InstanceSetStatus)
	ready := w.checkWaits(status.Conditions, w.stored().GetGeneration())
	if d.stop || d.flaw != "" {
		return
	}
	w.check(saysWhy, !ready || len(w.working()) == d.plain, "it is Ready with %v", m.running(w))
	w.check(keepsQuorum, w.quorate || !w.founded || len(w.rotten) > 0, "all nodes are back, and there is no quorum among %v: %v", m.running(w), w.pass.plan)
	w.check(converges, ready || !w.isSound(d.image) || d.image == w.blamed, "it stopped at %v, with %v", m.running(w), w.pass.plan)
}

func (majority) running(w *world) map[string]string {
	all := map[string]string{}
	for _, pod := range list[corev1.PodList](w).Items {
		all[pod.Name] = fmt.Sprint(programOf(&pod.Spec))
	}
	return all
}

func (majority) identity(*world, reconcilekit.Object) string { return "" }
