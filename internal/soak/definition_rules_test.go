package soak

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

type definitionNotes struct {
	instances          *instances
	hadRival           bool
	justReadDefinition bool
	// written is the properties that our last write gave the CRD.
	written string
	// subject is the definition of this pass, as it began.
	subject *unstructured.Unstructured
}

func (w *world) beginDefinition(d definition, name string) {
	w.subject = reference(definitionKind, name)
	w.get(keyOf(w.subject), w.subject)
	if w.subject.GetAnnotations()[versionKey] != "" && w.subject.GetDeletionTimestamp() == nil {
		d = w.specOf(w.subject).(definition)
	}
	w.pass = pass{running: true, spec: d, owner: w.subject.GetUID()}
}

func (w *world) crd() *unstructured.Unstructured {
	crd := reference(crdKind, crdName)
	if !w.get(keyOf(crd), crd) {
		return nil
	}
	return crd
}

func isCRDOf(crd *unstructured.Unstructured, definition string) bool {
	return crd != nil && crd.GetLabels()[rgdconditions.DefinitionNameLabel] == definition
}

// isServedFor reports whether the CRD is established, and labelled for that very definition.
func isServedFor(crd, definition *unstructured.Unstructured) bool {
	return isCRDOf(crd, definition.GetName()) && crd.GetLabels()[rgdconditions.DefinitionIDLabel] == string(definition.GetUID()) &&
		strings.Contains(fmt.Sprint(crd.Object["status"]), "Established")
}

func numberOf(revision *unstructured.Unstructured) int64 {
	number, _, _ := unstructured.NestedInt64(revision.Object, "spec", "revision")
	return number
}

func snapshotOf(revision *unstructured.Unstructured) graph {
	spec, _, _ := unstructured.NestedFieldNoCopy(revision.Object, "spec", "snapshot", "spec")
	return graphOf(spec)
}

// accepts reports whether every instance with the old properties fits the next.
func accepts(next, old string) bool {
	newRule := strings.Contains(next, "d") && !strings.Contains(old, "d")
	return !newRule && !strings.ContainsFunc(old, func(letter rune) bool { return !strings.ContainsRune(next, letter) })
}

func (d definition) guard(w *world, write reconciletest.Write) {
	if write.By != reconciletest.Reconciler {
		return
	}
	before, _ := write.Before().(*unstructured.Unstructured)
	after, _ := write.After().(*unstructured.Unstructured)
	name := w.subject.GetName()
	if write.Kind == crdKind && after != nil {
		w.written = lettersOf(after)
	}
	if write.Kind == crdKind || write.Kind == revisionKind && write.Verb != reconciletest.Patch {
		w.check(survivesLag, w.justReadDefinition, "the definition was not read again first")
	}
	if write.Kind == definitionKind && before != nil && slices.Contains(before.GetFinalizers(), rgdconditions.Finalizer) &&
		(after == nil || !slices.Contains(after.GetFinalizers(), rgdconditions.Finalizer)) {
		w.guardInstances("the finalizer is removed")
	}
	switch {
	case write.Kind == crdKind && before != nil:
		w.check(touchesItsOwn, isCRDOf(before, name), "the CRD is not that of %s", name)
		if write.Verb == reconciletest.Delete {
			w.check(neverOnDoubt, d.deleteCRDs && w.subject.GetDeletionTimestamp() != nil, "nobody asked for that")
		} else {
			allowed := w.subject.GetAnnotations()[rgdconditions.AllowBreakingChangesAnnotation] == "true"
			w.check(neverOnDoubt, allowed || accepts(lettersOf(after), lettersOf(before)), "the properties %s became %s", lettersOf(before), lettersOf(after))
		}
	case write.Kind == revisionKind && write.Verb == reconciletest.Create:
		d.guardIssue(w, after)
	case write.Kind == revisionKind && write.Verb == reconciletest.Delete && !w.pass.raced:
		if s := w.instances.serving; s != nil && s.Definition == name && isCRDOf(w.crd(), name) {
			w.check(neverOnDoubt, s.Serving.Revision != numberOf(before), "that revision is being served")
		}
	case write.Kind == definitionKind && after != nil:
		w.check(touchesItsOwn, after.GetGeneration() == before.GetGeneration(), "the spec was edited")
	}
}

func (w *world) guardConditions(conditions []metav1.Condition) {
	for _, c := range conditions {
		lostARace := strings.Contains(c.Message, "Operation cannot be fulfilled")
		w.check(saysWhy, !lostARace || c.Status != metav1.ConditionFalse, "a conflict is called a failure: %+v", c)
	}
}

// guardInstances checks that the definition of this pass leaves no instance behind.
func (w *world) guardInstances(what string) {
	if !w.pass.raced && w.subject.GetUID() != "" && isServedFor(w.crd(), w.subject) {
		w.check(neverOnDoubt, len(w.all(instanceKind)) == 0, "%s, and an instance is left", what)
	}
}

func (d definition) guardIssue(w *world, issued *unstructured.Unstructured) {
	w.check(neverOnDoubt, !strings.Contains(snapshotOf(issued).nodes, "!"), "the spec is invalid")
	var latest *unstructured.Unstructured
	for _, r := range w.all(revisionKind) {
		if controlledBy(&r, w.pass.owner) && r.GetUID() != issued.GetUID() && r.GetDeletionTimestamp() == nil && (latest == nil || numberOf(&r) > numberOf(latest)) {
			latest = &r
		}
	}
	if latest != nil && !w.pass.raced {
		w.check(survivesLag, numberOf(issued) > numberOf(latest), "%s is older than %s", issued.GetName(), latest.GetName())
		w.check(restartsWhatChanged, snapshotOf(issued) != snapshotOf(latest), "%s repeats %s", issued.GetName(), latest.GetName())
	}
}

func (w *world) guardRegistration(with rgdconditions.Registration) {
	if w.pass.raced {
		return
	}
	crd, served := w.crd(), with.Serving.Graph.(graph)
	w.check(touchesItsOwn, isCRDOf(crd, with.Definition), "%s serves a kind that is not its own", with.Definition)
	if crd != nil {
		// Instances go on being served beside someone's edit that we could not undo, or that goes with its CRD.
		unrepaired := (w.pass.repairFailed || crd.GetDeletionTimestamp() != nil) && w.written == served.properties
		w.check(survivesLag, lettersOf(crd) == served.properties || unrepaired, "instances follow %v, and the CRD has %s", served, lettersOf(crd))
	}
}

func (definition) running(w *world) map[string]string {
	all := map[string]string{}
	if crd := w.crd(); crd != nil {
		all["CRD"] = lettersOf(crd)
	}
	if s := w.instances.serving; s != nil {
		all[s.Definition] = fmt.Sprint(s.Serving.Graph)
	}
	return all
}

func (d definition) verify(w *world) {
	owner, err := reconcilekit.Convert[rgdconditions.ResourceGraphDefinition](w.stored())
	if w.must(err); err != nil {
		return
	}
	ready, now := w.checkConditions(owner.Status.Conditions, owner.Generation), d.running(w)
	done := now["CRD"] == d.properties && now[ownerName] == fmt.Sprint(graph{d.properties, sorted(d.nodes)})
	w.check(saysWhy, ready == done, "Ready is %v at %v: %+v", ready, now, owner.Status)
	if !d.traits().invalid && !w.intruded && (d.allowBreaking || accepts(d.properties, now["CRD"])) {
		w.check(converges, done, "it stopped at %v: %+v", now, owner.Status)
	}
	// Once its revision is deleted by hand, a crash is enough to stop them.
	if w.before[ownerName] != "" && w.taken <= w.plot.exact && w.edited && !w.intruded && w.previous != w.spec() && w.subject.GetGeneration() > 1 {
		w.check(neverOnDoubt, now[ownerName] != "", "an edit stopped the instances: %+v", owner.Status)
	}
	if !isCRDOf(w.crd(), ownerName) {
		running := now[ownerName] != "" || meta.IsStatusConditionTrue(owner.Status.Conditions, rgdconditions.ControllerReady)
		w.check(touchesItsOwn, w.crd() == nil || !running, "it serves another's kind: %v, %+v", now, owner.Status)
	}
	var kept int
	for _, r := range w.all(revisionKind) {
		kept += count(controlledBy(&r, owner.UID))
	}
	w.check(converges, !ready || kept <= d.kept, "%d revisions are kept under a limit of %d", kept, d.kept)
}

func (definition) identity(*world, reconcilekit.Object) string { return "" }

var digits = regexp.MustCompile(`\d+`)

func withoutRevisionNumbers(owner *unstructured.Unstructured) {
	status, _ := owner.Object["status"].(object)
	delete(status, "lastIssuedRevision")
	conditions, _ := status["conditions"].([]any)
	for _, c := range conditions {
		c.(object)["message"] = digits.ReplaceAllString(fmt.Sprint(c.(object)["message"]), "N")
	}
}
