package soak

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

type zonedNotes struct {
	// wentBack is the last edition of the spec under which a pool went back.
	wentBack string
	// ranWell is what each pool ran at the last quiet point, if the app was Ready then.
	ranWell map[string]program
	// hasWritten says that the reconciler has written a workload.
	hasWritten bool
	// lostPlace says that a pod has left the first pool, which had no room for its successor.
	lostPlace bool
}

func (z zoned) guard(w *world, write reconciletest.Write) {
	switch ours := write.By == reconciletest.Reconciler; {
	case write.Kind == "Pod" && ours:
		z.fleet().guard(w, write)
	case write.Kind == "Pod" && write.After() == nil:
		pod, room := write.Before().(*corev1.Pod), w.spec().(zoned).room
		w.lostPlace = w.lostPlace || room > 0 && poolOfPod(pod) == poolNames[0] && pod.Spec.NodeName != "" && w.scheduledInFirstPool() >= room
	case write.Kind == "PersistentVolumeClaim" && ours:
		for _, u := range w.unitsOf(w.pass.owner) {
			if strings.HasPrefix(write.Key.Name, "data-"+u.GetName()+"-") {
				w.checkListed(u.Object)
			}
		}
		asked := write.After().(*corev1.PersistentVolumeClaim).Spec.Resources.Requests.Storage()
		w.check(keepsQuorum, asked.Cmp(gibibytes(z.size)) == 0, "a PVC was given %v", asked)
	case write.Kind == "Service" && ours && write.Verb == reconciletest.Delete:
		w.check(neverOnDoubt, w.pass.raced || !slices.ContainsFunc(w.unitsOf(w.pass.owner), func(u unit) bool { return write.Key.Name == ownerName+"-"+u.pool }),
			"a Service went before its pool's workload")
	case write.Kind != "Deployment" && write.Kind != "StatefulSet":
	case !ours:
		z.fleet().guard(w, write) // which notes when a move ends
	case write.Verb == reconciletest.Create:
		z.guardCreate(w, unitOf(write.After()))
	case write.Verb == reconciletest.Delete:
		w.checkListed(write.Before())
		w.check(neverOnDoubt, !slices.Contains(z.pools(), unitOf(write.Before()).pool), "a wanted pool lost its workload")
	default:
		z.guardPatch(w, unitOf(write.Before()), unitOf(write.After()))
		w.hasWritten = true
	}
}

func (z zoned) guardCreate(w *world, made unit) {
	if plain := w.plainWorkload(); plain != nil && made.GetName() != plainName && !w.pass.raced {
		w.check(touchesItsOwn, z.plain != namedPlain || made.pool != poolNames[0], "the pool that names a workload got another")
		w.check(touchesItsOwn, z.plain != ignoredPlain || w.hasWritten || w.version > 0, "a new app doubled the plain workload")
	}
	w.hasWritten = true
}

func (z zoned) guardPatch(w *world, before, after unit) {
	if after.replicas < before.replicas && !w.pass.raced && !z.someFails() {
		z.guardServing(w, before, after)
	}
	if equality.Semantic.DeepEqual(before.template, after.template) {
		return
	}
	w.check(restartsWhatChanged, before.pool != "", "adopting restarts the pods")
	w.checkListed(after.Object)
	// An adopted pod template differs from the pool's in its labels and nodes.
	backToAdopted := before.template.Labels[pool.PoolLabel] != "" && after.template.Labels[pool.PoolLabel] == "" && after.GetName() == plainName
	w.check(restartsWhatChanged, before.program != after.program || backToAdopted, "the pods of pool %s restart, and still run %v", after.pool, after.program)
	if after.program != z.programOf(after.pool) || backToAdopted && before.program == after.program {
		w.check(restartsWhatChanged, z.rollsBack || z.abort, "pool %s moved to %v, which is not wanted", after.pool, after.program)
		w.wentBack = w.pass.edition
		delete(w.moves, after.GetUID())
		return
	}
	w.check(remembersNothing, w.wentBack != w.pass.edition || w.pass.raced, "pool %s tries again what was rolled back", after.pool)
	for _, u := range w.unitsOf(w.pass.owner) {
		if m := w.moves[u.GetUID()]; z.staged && m != nil && before.rolledOut && !w.pass.raced && after.pool != poolNames[0] &&
			u.pool != poolNames[0] && u.pool != after.pool && slices.Contains(z.pools(), u.pool) && u.program == z.programOf(u.pool) {
			w.check(survivesLag, !m.finished.IsZero() || u.image == "bad" && !z.rollsBack, "pool %s started while %s, of its group, was in flight", after.pool, u.pool)
		}
	}
	w.moves[after.GetUID()] = &move{}
}

// guardServing judges a write that scales a workload in.
func (z zoned) guardServing(w *world, before, after unit) {
	w.checkListed(after.Object)
	lost, left := min(before.available, before.replicas)-min(after.available, after.replicas), int32(0)
	for _, obj := range workloads(w) {
		// The pass may have yet to come to an orphan, which serves all the same.
		if u := unitOf(obj); slices.Contains(z.pools(), u.pool) && obj.GetDeletionTimestamp() == nil && (controlledBy(obj, w.pass.owner) || isOrphan(obj)) {
			left += min(u.available, u.replicas)
		}
	}
	w.check(keepsQuorum, lost == 0 || left >= z.total, "pool %s shrinks, and leaves %d of %d replicas serving", after.pool, left, z.total)
}

func (z zoned) running(w *world) map[string]string {
	all := map[string]string{}
	for _, obj := range workloads(w) {
		if u := unitOf(obj); !isOrphan(obj) || slices.Contains(z.pools(), u.pool) { // nobody would bring back any other
			all[obj.GetName()] = fmt.Sprint(u.program)
		}
	}
	return all
}

func (z zoned) verify(w *world) {
	stored, status := w.stored(), w.status.(pool.Status)
	ready, all := w.checkWaits(status.Conditions, stored.GetGeneration()), w.unitsOf(stored.GetUID())
	runs, good := map[string]program{}, w.ranWell
	for _, u := range all {
		runs[u.pool] = u.program
	}
	if w.ranWell = nil; ready {
		w.ranWell = runs
	}
	// Going back to an earlier spec may ask for less than a StatefulSet was made with.
	if z.flawed || slices.ContainsFunc(workloads(w), z.asksToShrink) {
		return
	}
	verifyCounts(w, all, status)
	z.verifyServices(w, all)
	z.verifyPVCs(w, all)
	if previous, _ := w.previous.(zoned); good != nil && w.before != nil && w.edited && previous.third == z.third {
		z.verifyEdit(w, previous, good, runs, status)
	}

	var serving, observed int32
	current := len(all) == len(z.pools())
	for _, u := range all {
		serving, current = serving+u.available, current && u.program == z.programOf(u.pool)
	}
	selector, err := labels.Parse(status.Selector)
	w.must(err)
	for _, pod := range list[corev1.PodList](w).Items {
		observed += int32(count(err == nil && selector.Matches(labels.Set(pod.Labels))))
	}
	if z.image == banned {
		z.verifyRefused(w, all, good != nil, status)
	}
	if ready {
		w.check(saysWhy, current && serving == z.total, "it is Ready with %d replicas of %v", serving, runs)
		w.check(saysWhy, len(workloads(w)) > len(all) || status.ObservedReplicas == observed, "an autoscaler is told of %d pods, and selects %d", status.ObservedReplicas, observed)
		z.verifySpread(w, all, status)
	}
	// A StatefulSet's update stops there, since each further pod would lose its place too.
	// A Deployment's does if giving up a pod has made no room, which looks the same as new pods
	// that fit nowhere. Then it must be reported as failed.
	w.lostPlace = w.lostPlace && z.room > 0 && (z.stateful || !ready)
	isStuck := w.lostPlace && (z.stateful || meta.IsStatusConditionTrue(status.Conditions, "Stalled"))
	if !isStuck && !z.someFails() && !z.unreachable() && !z.abort && z.plain == noPlain && !meta.IsStatusConditionTrue(status.Conditions, rollout.ConditionHalted) || z == z.release() {
		w.check(converges, ready, "it stopped at %v, with %v", runs, w.pass.plan)
	}
}

// verifyEdit judges what one edit has made of an app that was Ready, with the programs good.
func (z zoned) verifyEdit(w *world, previous zoned, good, runs map[string]program, status pool.Status) {
	if previous.someFails() || previous.unreachable() || z.plain != previous.plain {
		return
	}
	for name, was := range good {
		switch {
		case z.abort:
			w.check(restartsWhatChanged, runs[name] == was, "pool %s runs %v, though the rollout is aborted", name, runs[name])
		case z.unreachable():
			w.check(neverOnDoubt, runs[name] == map[bool]program{true: z.program, false: was}[name == poolNames[0]] || z.room > 0,
				"pool %s runs %v, while nobody can tell how the canary does", name, runs[name])
		case z.rollsBack && z.someFails():
			w.check(converges, runs[name] == was, "pool %s runs %v after a failure, and not %v: %+v", name, runs[name], was, status.Conditions)
			w.check(saysWhy, meta.IsStatusConditionTrue(status.Conditions, "Stalled"), "a rollback is not reported: %+v", status.Conditions)
		}
	}
}

// verifyRefused judges an app whose template the server refuses.
func (z zoned) verifyRefused(w *world, all []unit, wasReady bool, status pool.Status) {
	if z.room > 0 || z.plain != noPlain || z.abort {
		return
	}
	var asked, serving int32
	for _, u := range all {
		asked, serving = asked+u.replicas, serving+u.available
	}
	if previous, _ := w.previous.(zoned); wasReady && w.before != nil && previous.plain == noPlain && previous.own == z.own {
		w.check(converges, serving == z.total && len(all) == len(z.pools()), "%d pools serve %d of %d replicas under a refused template", len(all), serving, z.total)
		w.check(saysWhy, meta.IsStatusConditionTrue(status.Conditions, "Stalled"), "a refused template is not reported: %+v", status.Conditions)
	} else if len(all) == len(z.pools()) && len(workloads(w)) == len(all) {
		w.check(converges, asked >= z.total, "the pools ask for %d of %d replicas under a refused template", asked, z.total)
	}
}

// verifySpread judges an app that is Ready.
func (z zoned) verifySpread(w *world, all []unit, status pool.Status) {
	short := meta.IsStatusConditionTrue(status.Conditions, pool.ConditionShortOfNodes)
	w.check(saysWhy, short == slices.ContainsFunc(all, func(u unit) bool { return u.available < u.replicas }), "ShortOfNodes is %v", short)
	w.check(converges, !short || z.room > 0, "the replicas did not come back")
	for _, u := range all {
		least, most := z.total/int32(len(all)), (z.total-1)/int32(len(all))+1
		if z.ordered {
			least = 1 + (z.total-int32(len(all)))*int32(count(u.pool == poolNames[0]))
			most = least
		}
		w.check(converges, short || u.replicas >= least && u.replicas <= most, "pool %s has %d of %d replicas", u.pool, u.replicas, z.total)
	}
}

func (z zoned) asksToShrink(obj reconcilekit.Object) bool {
	set, ok := obj.(*appsv1.StatefulSet)
	return ok && set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().Cmp(gibibytes(z.size)) > 0
}

func (z zoned) verifyPVCs(w *world, all []unit) {
	for _, pvc := range list[corev1.PersistentVolumeClaimList](w).Items {
		for _, u := range all {
			for i := range u.available {
				if pvc.Name == fmt.Sprint("data-", u.GetName(), "-", i) && slices.Contains(z.pools(), u.pool) {
					w.check(converges, pvc.Status.Capacity.Storage().Cmp(gibibytes(z.size)) >= 0, "%s has not grown", pvc.Name)
				}
			}
		}
	}
}

func (z zoned) verifyServices(w *world, all []unit) {
	selectors := map[string]labels.Set{}
	for _, service := range list[corev1.ServiceList](w).Items {
		if controlledBy(&service, w.stored().GetUID()) {
			selectors[strings.TrimPrefix(service.Name, ownerName+"-")] = service.Spec.Selector
		}
	}
	for _, name := range poolNames {
		wanted := slices.Contains(z.pools(), name) || slices.ContainsFunc(all, func(u unit) bool { return u.pool == name })
		w.check(converges, wanted == (selectors[name] != nil), "pool %s has the Service %v", name, selectors[name])
	}
	for _, u := range all {
		// One that was lost just after its adoption is made again from its record, under another name.
		hasPlainPods := u.GetName() == plainName || u.pool == poolNames[0] && u.GetAnnotations()["reconcilekit.io/adopted"] == "true"
		for _, pod := range list[corev1.PodList](w).Items {
			its, selected := strings.HasPrefix(pod.Name, u.GetName()+"-"), selectors[u.pool].AsSelector().Matches(labels.Set(pod.Labels))
			w.check(converges, its == selected || selected && hasPlainPods, "the Service of pool %s selects %s: %v", u.pool, pod.Name, selected)
		}
	}
}

func (zoned) identity(*world, reconcilekit.Object) string { return "" }

// keepsNoPast drops what tells of an adoption, or of the size that a StatefulSet was made with.
func (z zoned) keepsNoPast(w *world, obj *unstructured.Unstructured) bool {
	z.fleet().withoutThePast(obj)
	unstructured.RemoveNestedField(obj.Object, "spec", "volumeClaimTemplates")
	unstructured.RemoveNestedField(obj.Object, "data", "spec", "volumeClaimTemplates")
	ofFirstPool := obj.GetLabels()[pool.PoolLabel] == poolNames[0] || obj.GetName() == ownerName+"-"+poolNames[0] || obj.GetName() == ownerName
	// Like its workload, the orphaned Service of a pool that is not wanted stays.
	isLeft := obj.GetKind() == "Service" && len(obj.GetOwnerReferences()) == 0 && !z.third && obj.GetName() == ownerName+"-"+poolNames[2]
	return !hasNoData(obj) && !isLeft && (!ofFirstPool || w.plot.specs[0].(zoned).plain == noPlain)
}
