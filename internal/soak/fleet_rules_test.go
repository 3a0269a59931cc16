package soak

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload"
)

type fleetNotes struct {
	// moves holds the last change of revision of each workload.
	moves map[types.UID]*move
	// had is what each pool may go back to. A pool that came late may go back to
	// what the others had, so it has the zero build as a mark.
	had map[poolBuild]bool
	// scaled has the count that an autoscaler gave each pool, as of the last quiet point.
	scaled map[string]int32
	zonedNotes
}

type poolBuild struct {
	pool string
	build
}

// A move was finished when the workload first rolled out afterwards.
type move struct{ finished time.Time }

// A unit is a Deployment or a StatefulSet.
type unit struct {
	reconcilekit.Object
	build
	pool                string
	template            *corev1.PodTemplateSpec
	replicas, available int32
	rolledOut           bool
	// updated is rolledOut, but allows for pods that scaling in has yet to remove.
	updated bool
}

func templateOf(obj reconcilekit.Object) *corev1.PodTemplateSpec {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return &obj.Spec.Template
	case *appsv1.StatefulSet:
		return &obj.Spec.Template
	}
	return nil
}

func unitOf(obj reconcilekit.Object) unit {
	u := unit{Object: obj, pool: obj.GetLabels()[pool.PoolLabel], template: templateOf(obj)}
	var observed int64
	var total, updated int32
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		s := obj.Status
		u.replicas, u.available, observed, total, updated = *obj.Spec.Replicas, s.AvailableReplicas, s.ObservedGeneration, s.Replicas, s.UpdatedReplicas
	case *appsv1.StatefulSet:
		s := obj.Status
		u.replicas, u.available, observed, total, updated = *obj.Spec.Replicas, s.AvailableReplicas, s.ObservedGeneration, s.Replicas, s.UpdatedReplicas
		u.stateful = true
	}
	u.program, u.tolerant = programOf(&u.template.Spec), len(u.template.Spec.Tolerations) > 0
	u.updated = observed == obj.GetGeneration() && total >= u.replicas && updated == total && u.available == total
	u.rolledOut = u.updated && total == u.replicas
	return u
}

func (w *world) unitsOf(owner types.UID) (all []unit) {
	for _, obj := range workloads(w) {
		if controlledBy(obj, owner) && obj.GetDeletionTimestamp() == nil {
			all = append(all, unitOf(obj))
		}
	}
	return all
}

// isOrphan reports whether obj was left by an owner of ours.
func isOrphan(obj reconcilekit.Object) bool {
	return len(obj.GetOwnerReferences()) == 0 && obj.GetLabels()[pool.PoolLabel] != "" && !isForeign(obj)
}

// wants returns what a pool should run, and whether it should exist.
func (f fleet) wants(name string) (build, bool) {
	s := f.sites[slices.Index(poolNames[:], name)]
	return f.buildFor(s), s.present && !f.picksNone()
}

func (f fleet) isCurrent(u unit) bool {
	wanted, present := f.wants(u.pool)
	return present && u.build == wanted
}

func (f fleet) guard(w *world, write reconciletest.Write) {
	ours := write.By == reconciletest.Reconciler
	switch {
	case write.Kind == "ControllerRevision" && (write.After() == nil || !controlledBy(write.After(), w.pass.owner)):
		if obj := write.Before(); obj != nil && isMemo(obj) { // its pool or its owner has gone
			delete(w.scaled, obj.GetLabels()[pool.PoolLabel])
		}
	case write.Kind == "Pod" && ours:
		w.checkLive()
		w.check(restartsWhatChanged, !hasCondition(write.Before().(*corev1.Pod), corev1.PodReady, corev1.ConditionTrue), "the pod was serving")
	case write.Kind != "Deployment" && write.Kind != "StatefulSet":
	case !ours:
		if after := write.After(); after != nil {
			if m := w.moves[after.GetUID()]; m != nil && m.finished.IsZero() && unitOf(after).updated {
				m.finished = write.Time
			}
		}
	case write.Verb == reconciletest.Create:
		f.guardCreate(w, unitOf(write.After()))
	case write.Verb == reconciletest.Delete:
		f.guardDelete(w, unitOf(write.Before()))
	default:
		f.guardPatch(w, unitOf(write.Before()), unitOf(write.After()))
	}
}

func isMemo(revision reconcilekit.Object) bool {
	return strings.HasPrefix(revision.GetAnnotations()["reconcilekit.io/stamp"], "memo=true")
}

func (f fleet) guardCreate(w *world, made unit) {
	if had, known := w.scaled[made.pool]; known {
		w.check(remembersNothing, made.replicas == had, "pool %s comes back with %d replicas, and had %d", made.pool, made.replicas, had)
	}
	if !slices.ContainsFunc(w.unitsOf(w.pass.owner), func(u unit) bool { return u.pool == made.pool && u.GetUID() != made.GetUID() }) && w.version > 0 {
		w.had[poolBuild{pool: made.pool}] = true
	}
	defer func() { w.had[poolBuild{made.pool, made.build}] = true }()
	for _, u := range w.unitsOf(w.pass.owner) {
		if u.pool == made.pool && u.GetUID() != made.GetUID() {
			w.check(survivesLag, u.stateful != made.stateful, "pool %s now has two workloads of a kind", u.pool)
			if f.isCurrent(made) {
				f.guardPace(w, u)
				w.moves[made.GetUID()] = &move{}
			}
		}
	}
}

func (f fleet) guardDelete(w *world, gone unit) {
	w.checkLive()
	if _, wanted := f.wants(gone.pool); wanted && !w.pass.raced {
		w.check(neverOnDoubt, slices.ContainsFunc(w.unitsOf(w.pass.owner), func(u unit) bool {
			return u.pool == gone.pool && u.stateful == f.stateful && (u.available > 0 || u.replicas == 0)
		}), "pool %s is wanted, and nothing has taken the workload's place", gone.pool)
	} else if !wanted && !w.pass.raced {
		f.guardRemoval(w, gone.pool)
	}
}

// guardRemoval judges the deletion of a workload whose pool the pass did not want.
func (f fleet) guardRemoval(w *world, name string) {
	if s := f.sites[slices.Index(poolNames[:], name)]; f.flavour != listedPools && !s.present && !s.ignored {
		n := &workload.NodePool{}
		n.SetGroupVersionKind(workload.GroupVersion.WithKind("NodePool"))
		w.check(neverOnDoubt, !w.get(types.NamespacedName{Name: name}, n) || len(n.Labels) == 0, "pool %s was only missing from a list", name)
	} else {
		w.check(neverOnDoubt, !f.picksNone(), "pool %s was dropped by a spec that picks none", name)
	}
	all := w.unitsOf(w.pass.owner)
	for _, other := range poolNames {
		_, wanted := f.wants(other)
		w.check(neverOnDoubt, !wanted || slices.ContainsFunc(all, func(u unit) bool { return u.pool == other }),
			"pool %s went before %s, which may be its new name, had a workload", name, other)
	}
}

func (f fleet) guardPatch(w *world, before, after unit) {
	w.checkKept(before.template.Annotations, after.template.Annotations)
	w.check(touchesItsOwn, before.template.Annotations[restartKey] == after.template.Annotations[restartKey], "the restart annotation changed")
	w.check(touchesItsOwn, !f.autoscaled || before.replicas == after.replicas, "an autoscaler's count went from %d to %d", before.replicas, after.replicas)
	if equality.Semantic.DeepEqual(before.template, after.template) {
		return
	}
	w.checkLive()
	w.check(restartsWhatChanged, before.build != after.build, "the pods of pool %s restart, and still run %v", before.pool, after.build)
	if before.template.Labels[pool.RevisionLabel] != after.template.Labels[pool.RevisionLabel] {
		w.check(restartsWhatChanged, f.isCurrent(after), "pool %s moved to %v, which is not wanted", after.pool, after.build)
		f.guardPace(w, before)
		w.moves[after.GetUID()], w.had[poolBuild{after.pool, after.build}] = &move{}, true
	}
}

// guardPace judges the start of a pool that had the given workload.
func (f fleet) guardPace(w *world, started unit) {
	if f.strategy == "" {
		return
	}
	w.checkLive()
	wanted, _ := f.wants(started.pool)
	canary := started.pool == poolNames[0] && f.slip != misspeltCanary
	mayRevert := w.had[poolBuild{started.pool, wanted}] || w.had[poolBuild{pool: started.pool}]
	w.check(restartsWhatChanged, !f.paused && (!f.gated || canary || mayRevert), "pool %s passed a pause or a gate", started.pool)
	all := w.unitsOf(w.pass.owner)
	if f.strategy == rollout.ProgressivePerGroup && !canary && !mayRevert && !w.pass.raced {
		w.check(restartsWhatChanged, f.slip != misspeltCanary && f.sites[0].present, "pool %s started with no canary", started.pool)
	}
	// One that is not well may jump the queue.
	if f.strategy == rollout.All || !started.rolledOut || w.pass.raced {
		return
	}
	for _, u := range all {
		replaced := u.stateful != f.stateful && slices.ContainsFunc(all, func(v unit) bool { return v.pool == u.pool && v.stateful == f.stateful })
		_, present := f.wants(u.pool)
		ahead := f.strategy == rollout.Progressive || u.pool == poolNames[0] && f.slip != misspeltCanary
		if !present || !ahead || u.pool == started.pool || replaced {
			continue
		}
		if !f.isCurrent(u) {
			w.check(survivesLag, u.pool > started.pool || u.image == "debug", "pool %s went before %s", started.pool, u.pool)
		} else if m := w.moves[u.GetUID()]; m != nil {
			done := !m.finished.IsZero() && (!f.soak || w.Clock().Since(m.finished) >= soakTime)
			w.check(survivesLag, done, "pool %s started while %s was in flight", started.pool, u.pool)
		}
	}
}

func (f fleet) running(w *world) map[string]string {
	all, present := map[string]string{}, workloads(w)
	for _, obj := range present {
		u := unitOf(obj)
		if u.stateful != f.stateful && !isForeign(obj) && slices.ContainsFunc(present, func(other reconcilekit.Object) bool {
			return !isForeign(other) && unitOf(other).pool == u.pool && unitOf(other).stateful == f.stateful
		}) {
			continue // the pool has moved on to its successor, which may have the same name
		}
		if _, wanted := f.wants(u.pool); !wanted && isOrphan(obj) {
			continue // nobody would bring it back
		}
		all[u.pool+"/"+u.GetName()] = fmt.Sprint(u.build)
	}
	return all
}

func (f fleet) verify(w *world) {
	stored, status := w.stored(), w.status.(pool.Status)
	ready := w.checkWaits(status.Conditions, stored.GetGeneration())
	all := w.unitsOf(stored.GetUID())
	if f.flaw == "patch" && f.strategy == "" && !w.intruded {
		for _, name := range poolNames[1:] {
			_, present := f.wants(name)
			served := slices.ContainsFunc(all, func(u unit) bool { return u.pool == name && f.isCurrent(u) })
			w.check(converges, served || !present, "pool %s waits for another's patch", name)
		}
	}
	if w.scaled = map[string]int32{}; f.flaw != "" {
		return
	}
	verifyCounts(w, all, status)
	if f.picksNone() || f.slip == shortList {
		w.check(saysWhy, !ready || !f.picksNone(), "it picks no pool, and is Ready")
		return
	}
	var wanted, reached int
	var replicas int32
	allServe := true
	for i, s := range f.sites {
		wanted += count(s.present)
		allServe = allServe && (!s.present || slices.ContainsFunc(all, func(u unit) bool { return u.pool == poolNames[i] && f.isCurrent(u) && u.rolledOut }))
	}
	for _, u := range all {
		_, present := f.wants(u.pool)
		w.check(converges, present || !allServe, "pool %s is gone, and its workload is not", u.pool)
		sized := f.autoscaled || f.spread > 0 || u.replicas == f.replicas
		reached += count(f.isCurrent(u) && u.rolledOut && sized && u.GetAnnotations()["note"] == f.note)
		if replicas += u.replicas; f.autoscaled && present && u.stateful == f.stateful && u.replicas > 1 {
			w.scaled[u.pool] = u.replicas
		}
	}
	done := len(all) == wanted && reached == wanted && (f.spread == 0 || replicas == f.spread)
	// A canary with no replicas proves nothing, so stopped pools keep their revision, and no pod is missing.
	heldAndStopped := len(all) == wanted && replicas == 0 && f.replicas == 0 && f.spread == 0 &&
		slices.ContainsFunc(status.Conditions, func(c metav1.Condition) bool { return c.Reason == rollout.ReasonNoCanary })
	w.check(saysWhy, ready == done || ready && heldAndStopped, "Ready is %v at %v: %+v", ready, f.running(w), status)
	if f == f.reachable() && !w.intruded {
		w.check(converges, done, "it stopped at %v, with %v", f.running(w), w.pass.plan)
	}
	var templates int
	for _, r := range list[appsv1.ControllerRevisionList](w).Items {
		templates += count(controlledBy(&r, stored.GetUID()) && r.Labels[pool.PoolLabel] == "")
	}
	// Beside the present one, a rollout keeps the template that new pools start on, also for one that joins behind a closed gate.
	unproven := !done || replicas == 0 || f.gated && f.slip != misspeltCanary && !anyPresent(f.sites[1:])
	w.check(converges, templates >= 1 && templates <= int(f.history)+1+count(f.strategy != "" && unproven), "%d templates are kept under a limit of %d", templates, f.history)
}

// verifyCounts allows for a pool with two workloads, of which either may speak for it.
func verifyCounts(w *world, all []unit, status pool.Status) {
	var ready int32
	for _, s := range status.WorkloadSummary {
		ready += s.ReadyReplicas
		w.check(saysWhy, s.WorkloadName == "" && s.ReadyReplicas == 0 || slices.ContainsFunc(all, func(u unit) bool {
			return u.GetName() == s.WorkloadName && u.pool == s.Pool && u.replicas == s.Replicas && u.available == s.ReadyReplicas
		}), "no workload is as the status says: %+v", s)
	}
	w.check(saysWhy, status.ReadyReplicas == ready, "the total is not that of the pools: %+v", status)
}

func (fleet) identity(*world, reconcilekit.Object) string { return "" }

func isTemplateHistory(revision *unstructured.Unstructured) bool {
	name, labelled := revision.GetLabels()[pool.PoolLabel]
	return labelled && name == ""
}

func hasNoData(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "ControllerRevision" && fmt.Sprint(obj.Object["data"]) == "map[]"
}

// withoutThePast drops restarts, and the counts that an autoscaler chose.
func (f fleet) withoutThePast(obj *unstructured.Unstructured) {
	editKeys(obj.Object, func(key string) bool { return key == restartKey })
	if obj.GetKind() == "Deployment" || obj.GetKind() == "StatefulSet" || f.autoscaled {
		delete(obj.Object, "status")
	}
	if f.autoscaled {
		unstructured.RemoveNestedField(obj.Object, "spec", "replicas")
	}
}
