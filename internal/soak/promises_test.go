package soak

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A promise is one that every planner makes.
type promise int

const (
	converges promise = iota
	remembersNothing
	survivesLag
	touchesItsOwn
	neverOnDoubt
	restartsWhatChanged
	saysWhy
	keepsQuorum
	promises
)

func (p promise) String() string {
	return fmt.Sprintf("promise %d (%s)", int(p)+1, [...]string{
		"it converges, then is silent", "it remembers nothing that it cannot lose", "a lagging cache does no harm",
		"it touches only its own", "it never destroys on doubt", "it restarts only what changed", "it says why",
		"nothing that it chooses to do costs a quorum or data",
	}[p])
}

// check fails the history unless the promise was kept.
func (w *world) check(p promise, kept bool, format string, args ...any) {
	w.plot.tally.checks[p]++
	if !kept && w.err == nil {
		w.err = fmt.Errorf("%v is broken: %s", p, fmt.Sprintf(format, args...))
	}
}

// A pass is what the checks know of the latest call of the reconciler. Its writes
// are judged by the spec that it read, which may be behind the one in force.
type pass struct {
	running bool
	spec    spec
	owner   types.UID
	// edition is the same for passes that read the same spec of the same owner.
	edition    string
	ownerSince time.Time

	readFailed, writeFailed, repairFailed, dryRunFailed, readOwnerLive bool
	liveLists                                                          []liveList
	// raced says that someone else has written since it began.
	raced bool

	plan reconcilekit.Plan
	err  error
}

func (w *world) begin(owner metav1.Object) {
	w.pass = pass{running: true, spec: w.specOf(owner), owner: owner.GetUID(), ownerSince: owner.GetCreationTimestamp().Time, edition: editionOf(owner)}
}

func editionOf(owner metav1.Object) string {
	return fmt.Sprint(owner.GetUID(), "/", owner.GetGeneration())
}

// end judges what a Sync returned.
func (w *world) end(plan reconcilekit.Plan, err error) {
	w.pass.running, w.pass.plan, w.pass.err = false, plan, err
	for _, s := range plan.Steps {
		w.check(saysWhy, s.Reason != "" && s.Message != "", "the step %q has the reason %q", s, s.Reason)
	}
	for _, wait := range plan.Waits {
		w.check(saysWhy, wait.Reason != "" && wait.Message != "", "a wait is %+v", wait)
	}
}

func isOwnStatus(call reconciletest.Call) bool {
	return call.Verb == reconciletest.UpdateStatus && call.Kind != "Pod"
}

// guard holds the rules that are the same for every reconciler.
func (w *world) guard(write reconciletest.Write) {
	ours := write.By == reconciletest.Reconciler
	if w.pass.spec == nil || ours && isOwnStatus(write.Call) {
		return
	}
	w.pass.raced = w.pass.raced || !ours
	w.pass.spec.guard(w, write)
	if !ours || write.Verb == reconciletest.Create {
		return
	}
	before, after := write.Before(), write.After()
	controller := metav1.GetControllerOfNoCopy(before)
	if controller != nil && controller.Kind == "StatefulSet" {
		// A stuck pod is ours if its StatefulSet is.
		set := &appsv1.StatefulSet{}
		w.get(types.NamespacedName{Namespace: namespace, Name: controller.Name}, set)
		controller = metav1.GetControllerOfNoCopy(set)
	}
	// A definition takes over the revisions of a deleted namesake.
	inherited := write.Kind == revisionKind && write.Verb == reconciletest.Patch && controller != nil && controller.Name == w.subject.GetName()
	// So does a set with what was made for one since, which looks like a restore from backup.
	if controller != nil && controller.Kind == "InstanceSet" && controller.UID != w.pass.owner && controller.Name == ownerName {
		inherited = !before.GetCreationTimestamp().Time.Before(w.pass.ownerSince)
	}
	// And an owner with the marker of a deleted namesake, which has the name of its own.
	if write.Verb == reconciletest.Patch && before.GetLabels()["reconcilekit.io/marker-of"] != "" {
		inherited = controller != nil && controller.Name == ownerName && w.pass.readOwnerLive
	}
	w.check(touchesItsOwn, !isForeign(before) && (controller == nil || controller.UID == w.pass.owner || inherited), "it is someone else's")
	if write.Verb == reconciletest.Delete {
		w.check(neverOnDoubt, !w.pass.readFailed, "a read of this pass failed")
		pod, isPod := before.(*corev1.Pod)
		ended := isPod && (pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded)
		w.check(neverOnDoubt, !w.pass.spec.traits().invalid || ended, "the spec is invalid")
	} else if after != nil {
		if controller == nil && controlledBy(after, w.pass.owner) {
			// The garbage collector would delete what is given to an owner that has gone.
			w.check(survivesLag, w.pass.readOwnerLive, "it was adopted for an owner known only from the cache")
		}
		w.checkKept(before.GetLabels(), after.GetLabels())
		w.checkKept(before.GetAnnotations(), after.GetAnnotations())
		for _, f := range before.GetFinalizers() {
			w.check(touchesItsOwn, !strings.HasPrefix(f, theirs) || slices.Contains(after.GetFinalizers(), f), "the finalizer %s is gone", f)
		}
	}
}

func (w *world) checkKept(before, after map[string]string) {
	for key, value := range before {
		if strings.HasPrefix(key, theirs) {
			w.check(touchesItsOwn, after[key] == value, "another's %s was changed", key)
		}
	}
}

// checkLive is for a write that takes something down or advances a rollout.
func (w *world) checkLive() {
	w.check(survivesLag, len(w.pass.liveLists) > 0, "it was decided from the cache alone")
}

type liveList struct {
	goType   string
	selector labels.Selector
}

// checkListed is checkLive for a write that depends on one object above all.
func (w *world) checkListed(obj reconcilekit.Object) {
	w.check(survivesLag, slices.ContainsFunc(w.pass.liveLists, func(l liveList) bool {
		return l.goType == fmt.Sprintf("%TList", obj) && l.selector.Matches(labels.Set(obj.GetLabels()))
	}), "%s is known from the cache alone", obj.GetName())
}

// checkConditions judges the status of a quiet cluster, and reports whether it is Ready.
func (w *world) checkConditions(list []metav1.Condition, generation int64) bool {
	ready := meta.FindStatusCondition(list, "Ready")
	if w.check(saysWhy, ready != nil && ready.ObservedGeneration == generation, "at generation %d, Ready is %+v", generation, ready); ready == nil {
		return false
	}
	isReady, stalled := ready.Status == metav1.ConditionTrue, meta.IsStatusConditionTrue(list, "Stalled")
	w.check(saysWhy, isReady || ready.Reason != "" && ready.Message != "", "Ready is %+v", ready)
	w.check(saysWhy, isReady != (stalled || meta.IsStatusConditionTrue(list, "Reconciling")), "the conditions disagree: %+v", list)
	if w.spec().traits().invalid {
		// A taken name may come free, and a refused pod be let in, so beside those the error is worth retrying.
		w.check(saysWhy, w.pass.err != nil && (w.intruded || stalled && (reconcilekit.IsTerminal(w.pass.err) || apierrors.IsForbidden(w.pass.err))), "an invalid spec gave the error %v and %+v", w.pass.err, list)
	}
	return isReady
}

// checkWaits is checkConditions for a reconciler with a plan.
func (w *world) checkWaits(list []metav1.Condition, generation int64) bool {
	ready := w.checkConditions(list, generation)
	w.check(saysWhy, ready || w.pass.err != nil || len(w.pass.plan.Waits) > 0, "it is not Ready, yet waits for nothing: %+v", list)
	return ready
}
