package soak

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// The aftermath of a shipment is what follows its rollout: an image comes to fail, or the hub is restored
// from backups of different times. That takes many steps in order, so these plots are made of scenes.
// Their rules go by what the clusters run, and never read the record.

type aftermathNotes struct {
	// backup has the ConfigMap and the ControllerRevisions, and toCome the works that a restore has yet to bring.
	backup, toCome []unstructured.Unstructured
	// wasDown are the images on which a cluster was failing at a quiet point.
	wasDown map[clusterOn]bool
	// mendedOf is the image that all of prod had been down on, and had left for one that works, at the last quiet point.
	mendedOf cargo
	// inProd are the images that prod has had.
	inProd map[cargo]bool
	// quietVersion is that of the spec at the last quiet point.
	quietVersion int
}

func firstAftermath(r *rand.Rand) spec {
	s := shipment{aftermath: true, soak: !chance(r, 3), hangs: chance(r, 2), cargo: cargo{Image: "1"}, rollsBack: !chance(r, 4)}
	s.strategy = oneOf(r, rollout.ProgressivePerGroup, rollout.ProgressivePerGroup, rollout.Progressive, rollout.All)
	s.window, s.chosen = r.IntN(3), oneOf(r, "dp", "dsp", "dspq")
	return s
}

// hasRotted reports whether c has come to fail on a cluster.
func (s shipment) hasRotted(cluster string, c cargo) bool {
	return slices.Contains(strings.Fields(s.rotten), c.Image+cluster)
}

func (s shipment) fails(cluster string, c cargo) bool {
	return c.failsOn(cluster) || s.hasRotted(cluster, c)
}

// A teller writes the steps of an aftermath.
type teller struct {
	*plot
	r      *rand.Rand
	s      shipment
	images int
	hadBad bool
}

func tellAftermath(p *plot, r *rand.Rand) *plot {
	t := &teller{plot: p, r: r, s: p.last().(shipment), images: 1}
	t.add(backUp, onceQuiet)
	if chance(r, 3) {
		t.nextImage(true)
		t.ask(onceQuiet)
		t.add(backUp, midway, midway, onceQuiet)
		if chance(r, 3) {
			t.nextImage(true)
			t.ask(midway, onceQuiet)
		}
		t.restore()
	} else {
		t.relapse()
	}
	for range 1 + r.IntN(3) {
		t.trouble()
	}
	t.nextImage(false)
	t.s.paused, t.s.gated = false, false
	t.ask(onceQuiet)
	return p
}

func (t *teller) add(a act, timings ...timing) {
	t.steps = append(t.steps, step{act: a, when: oneOf(t.r, timings...), wait: 1 + t.r.IntN(8)})
}

func (t *teller) ask(timings ...timing) { t.add(t.editTo(t.s), timings...) }

// nextImage takes one that is new. An older backup may know another's outcome from an earlier try.
func (t *teller) nextImage(mayBeBad bool) {
	if t.images++; mayBeBad && !t.hadBad && chance(t.r, 2) {
		t.s.Image, t.hadBad = "bad", true
	} else {
		t.s.Image = strconv.Itoa(t.images)
	}
}

func (t *teller) rot(clusters string) {
	for _, cluster := range clusters {
		t.s.rotten += fmt.Sprintf("%s%c ", t.s.Image, cluster)
	}
}

// relapse has an image finish its rollout and fail, and its user revert or fix it.
func (t *teller) relapse() {
	t.nextImage(false)
	t.ask(onceQuiet)
	if chance(t.r, 2) {
		t.add(backUp, onceQuiet)
	}
	t.rot(oneOf(t.r, "pqr", "spqr", "dspqr"))
	t.ask(onceQuiet)
	if t.s.Image, t.s.gated = "1", chance(t.r, 2); chance(t.r, 3) {
		t.nextImage(false)
	} else if chance(t.r, 2) {
		t.rot("d") // so that the revert is rolled back
	}
	t.ask(onceQuiet)
}

func (t *teller) trouble() {
	switch t.r.IntN(8) {
	case 0, 1, 2:
		t.s.chosen += map[bool]string{false: "q", true: "r"}[strings.Contains(t.s.chosen, "q")]
		t.s.chosen = strings.Replace(t.s.chosen, "rr", "r", 1)
		t.ask(onceQuiet, onceQuiet, midway)
	case 3:
		t.nextImage(true)
		t.ask(onceQuiet, midway)
	case 4:
		t.s.paused = !t.s.paused
		t.ask(onceQuiet, midway)
	case 5, 6:
		t.add(act{name: "delete the record", do: func(w *world) error {
			forgetWhoIsDown(w)
			for _, record := range records(w) {
				w.must(remove(w, record))
			}
			return nil
		}}, onceQuiet, midway)
	default:
		t.restore()
	}
}

func storeOf(w *world) []unstructured.Unstructured {
	all := slices.Concat(allOf(w, corev1.SchemeGroupVersion.WithKind("ConfigMap")), allOf(w, appsv1.SchemeGroupVersion.WithKind("ControllerRevision")))
	return slices.DeleteFunc(all, func(obj unstructured.Unstructured) bool { return obj.GetLabels()[placement.DeliveryLabel] == "" })
}

var backUp = act{name: "back up the ConfigMap and the ControllerRevisions", do: func(w *world) error {
	w.backup = storeOf(w)
	return nil
}}

// restore empties the hub. The owner and the works come back as they were, and the rest from the last backup.
func (t *teller) restore() {
	without := oneOf(t.r, "", "", "ConfigMap", "ControllerRevision")
	t.add(act{name: "the hub is restored, but for the works " + without, do: func(w *world) error {
		forgetWhoIsDown(w)
		owner := w.stored()
		w.toCome = allOf(w, workKind)
		w.must(w.Patch(w.ctx, owner.DeepCopy(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
		for _, obj := range slices.Concat([]unstructured.Unstructured{*w.stored()}, storeOf(w), w.toCome) {
			w.must(remove(w, &obj))
		}
		bring(w, slices.DeleteFunc(slices.Clone(w.backup), func(obj unstructured.Unstructured) bool { return obj.GetKind() == without }))
		bring(w, []unstructured.Unstructured{*owner})
		return nil
	}}, onceQuiet, midway)
	t.add(act{name: "the works are restored", do: func(w *world) error {
		bring(w, w.toCome)
		w.toCome = nil
		return nil
	}}, atOnce, midway, onceQuiet, onceQuiet)
}

// bring restores as Velero does: with no status and no owner references, and nothing that exists.
func bring(w *world, saved []unstructured.Unstructured) {
	for i := range saved {
		obj := saved[i].DeepCopy()
		for _, name := range []string{"uid", "resourceVersion", "creationTimestamp", "generation", "ownerReferences"} {
			unstructured.RemoveNestedField(obj.Object, "metadata", name)
		}
		if delete(obj.Object, "status"); !w.get(keyOf(obj), obj.DeepCopy()) {
			w.must(w.Create(w.ctx, obj))
		}
	}
}

// forgetWhoIsDown is for a lost record. Nothing else says for how long a cluster has been failing on what it still runs.
func forgetWhoIsDown(w *world) {
	maps.DeleteFunc(w.wasDown, func(on clusterOn, _ bool) bool { return runsNow(w, on.cluster) == on.cargo })
}

func (s shipment) guardAftermath(w *world, write reconciletest.Write) {
	if write.Kind != workKind.Kind || write.By != reconciletest.Reconciler {
		return
	}
	w.check(neverOnDoubt, write.Verb != reconciletest.Delete, "no cluster has left")
	cluster, was, next, now := write.Key.Namespace, cargoOf(write.Before()), cargoOf(write.After()), w.spec().(shipment)
	if was == next {
		return
	}
	w.checkLive()
	// After a crash, a turn that was taken under one spec is written under the next.
	recent := append([]spec{s}, w.plot.specs[min(w.quietVersion+1, w.version):w.version+1]...)
	inAny := func(is func(shipment) bool) bool {
		return slices.ContainsFunc(recent, func(asked spec) bool { return is(asked.(shipment)) })
	}
	isAskedFor := inAny(func(asked shipment) bool { return asked.cargo == next })
	w.check(restartsWhatChanged, was == cargo{} || inAny(func(asked shipment) bool { return !asked.paused }), "%s gets %v during a pause", cluster, next)
	switch late := slices.IndexFunc(w.toCome, func(work unstructured.Unstructured) bool { return work.GetNamespace() == cluster }); {
	case late >= 0 && was == cargo{}:
		runs := cargoOf(&w.toCome[late])
		w.check(neverOnDoubt, next == runs || isAskedFor && !next.isBroken() || now.fails(cluster, runs), "%s serves %v, and gets %v before its work is restored", cluster, runs, next)
	case was == cargo{}:
		w.check(restartsWhatChanged, isAskedFor || next != w.mendedOf, "%s joins on %v, which has failed in all of its group", cluster, next)
	case !now.fails(cluster, was):
		w.check(remembersNothing, isAskedFor || !w.wasDown[clusterOn{cluster, next}], "%s serves %v, and is sent back to %v, which it was failing on", cluster, was, next)
		w.check(restartsWhatChanged, isAskedFor || s.rollsBack && (now.rotten != "" || w.hasAskedForBad()), "%s is sent back from %v to %v, and nothing has failed", cluster, was, next)
	}
	if groupOf(cluster) == 2 {
		w.check(restartsWhatChanged, w.inProd[next] || inAny(func(asked shipment) bool { return !asked.gated }), "%s gets %v past its gate", cluster, next)
		w.inProd[next] = true
	}
}

func (w *world) hasAskedForBad() bool {
	return slices.ContainsFunc(w.plot.specs[:w.version+1], func(asked spec) bool { return asked.(shipment).isBroken() })
}

func (s shipment) verifyAftermath(w *world, ready bool) {
	mended := map[cargo]int{}
	prod := slices.DeleteFunc(works(w), func(work reconcilekit.Object) bool { return groupOf(work.GetNamespace()) < 2 })
	for _, cluster := range strings.Split(s.chosen, "") {
		runs := runsNow(w, cluster)
		w.check(saysWhy, !ready || runs == s.cargo && !s.fails(cluster, runs), "it is Ready, and %s runs %v", cluster, runs)
		if s.hasRotted(cluster, runs) && runs.Image == "2" && !isRestoring(w) {
			w.wasDown[clusterOn{cluster, runs}] = true
		}
		for on := range w.wasDown {
			mended[on.cargo] += count(on.cluster == cluster && groupOf(cluster) == 2 && runs != cargo{} && !s.fails(cluster, runs))
		}
	}
	w.mendedOf, w.quietVersion = cargo{}, w.version
	for c, n := range mended {
		if n > 0 && n == len(prod) {
			w.mendedOf = c
		}
	}
	w.check(converges, ready || w.version < len(w.plot.specs)-1, "a good image ends with %v and %v", w.pass.err, w.pass.plan)
}

func isRestoring(w *world) bool {
	return len(w.pass.plan.Waits) > 0 && w.pass.plan.Waits[0].Reason == placement.ReasonRestoring
}
