package placement

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// storing is the writes that bring a store up to date, in an order in which the record
// never names a template that is not there.
type storing struct {
	reconcilekit.Plan
	// first is how many of the steps must be made before any delivered object is written.
	first  int
	adopts bool
	// createsTemplate says that the first step stores the present revision.
	createsTemplate bool
}

func (s *scope) storeSteps(st store, next record, r rollout.Result) (w storing) {
	if w.createsTemplate = st.revisions[s.revision] == nil && s.unstored == nil; w.createsTemplate {
		w.Add(s.createTemplate(st, next, s.revision))
	}
	if !st.holds(next) || st.standby != nil || !s.isMarked(st.configMap) {
		step := s.writeRecord(st.configMap, next, st.templates)
		step.Needs, step.Disruptive = upTo(len(w.Steps)), st.text == nil || st.standby != nil || next.directs(st.record)
		if n := len(r.Revert); n > 0 {
			step.Reason, step.Message, step.Bookkeeping = ReasonRollBack, fmt.Sprintf("sends %d of the clusters back from revision %s", n, s.revision), false
		} else if n := len(r.Start); n > 0 {
			step.Reason, step.Message, step.Bookkeeping = ReasonRollOut, fmt.Sprintf("gives revision %s to %d of the clusters", s.revision, n), false
		}
		w.adopts = st.configMap != nil && !s.owner.Controls(st.configMap)
		w.Add(step)
	}
	w.first = len(w.Steps)
	inUse := next.revisions().Insert(s.revision)
	if s.unstored != nil {
		inUse.Insert(s.unstored.revision) // only the answer may have been lost
	}
	for _, rev := range sortedKeys(st.revisions) {
		obj, outcome := st.revisions[rev], next.outcomeOf(rev)
		needs := upTo(w.first)
		for _, original := range st.replaced[rev] { // it would count again if it outlasted its copy
			needs = append(needs, w.Add(reconcilekit.Step{Verb: reconcilekit.Delete, Object: original, Reason: ReasonRecord,
				Message: "a copy has taken its place", Disruptive: true, Bookkeeping: true}))
		}
		var step reconcilekit.Step
		switch controlled := s.owner.Controls(obj); {
		case controlled && !inUse.Has(rev):
			step = reconcilekit.Step{Verb: reconcilekit.Delete, Object: obj, Message: "no cluster needs its template"}
		case !s.isMarked(obj) || obj.Annotations[outcomeKey] != outcome || obj.Annotations[standbyKey] != "":
			changed := obj.DeepCopy()
			child.Annotate(changed, outcomeKey, outcome)
			annotations := map[string]any{outcomeKey: orNull(outcome)}
			if obj.Annotations[standbyKey] != "" {
				child.Annotate(changed, standbyKey, "")
				annotations[standbyKey] = nil
			}
			step = s.patch(changed, map[string]any{}, annotations)
			step.Message, w.adopts = "notes its owner and how its rollout ended", w.adopts || !controlled
		default:
			continue
		}
		step.Reason, step.Needs, step.Disruptive, step.Bookkeeping = ReasonRecord, needs, true, true
		w.Add(step)
	}
	for _, rev := range s.unkept(st, next) {
		if rev != s.revision && s.unstored == nil {
			step := s.createTemplate(st, next, rev)
			step.Needs = upTo(w.first)
			w.Add(step)
		}
	}
	for _, arrival := range st.arrivals {
		w.Add(reconcilekit.Step{Verb: reconcilekit.Delete, Object: arrival, Reason: ReasonRecord,
			Message: "the owner has its record", Needs: upTo(w.first), Disruptive: true, Bookkeeping: true})
	}
	return w
}

// directs reports whether r differs from old in what any cluster is to run, now or
// after a failure. Other changes only note what was seen.
func (r record) directs(old record) bool {
	sameTurn := func(a, b entry) bool { return a.Revision == b.Revision && a.Digest == b.Digest && a.Passed == b.Passed }
	return r.Good != old.Good || (r.Rollback == nil) != (old.Rollback == nil) || r.Rollback != nil && *r.Rollback != *old.Rollback ||
		!maps.EqualFunc(r.Clusters, old.Clusters, sameTurn)
}

func upTo(n int) (indexes []int) {
	for i := range n {
		indexes = append(indexes, i)
	}
	return indexes
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (s *scope) isMarked(obj metav1.Object) bool {
	return s.owner.Controls(obj) && obj.GetLabels()[DeliveryLabel] == s.id
}

func (s *scope) newMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Namespace: s.owner.Namespace, Labels: map[string]string{DeliveryLabel: s.id},
		OwnerReferences: []metav1.OwnerReference{*s.owner.Ref.DeepCopy()},
	}
}

func (s *scope) createTemplate(st store, next record, rev string) reconcilekit.Step {
	data, _ := revision.Canonical(&storedTemplate{string(st.templates[rev])}) // one string
	obj := &appsv1.ControllerRevision{
		TypeMeta:   metav1.TypeMeta{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "ControllerRevision"},
		ObjectMeta: s.newMeta(s.freeName(st, rev)), Data: revision.Data(data),
	}
	if rev == s.revision { // any other is older than those that are there
		obj.Revision = revision.Next(slices.Collect(maps.Values(st.revisions)))
	}
	child.Annotate(obj, outcomeKey, next.outcomeOf(rev))
	return reconcilekit.Step{Verb: reconcilekit.Create, Object: obj, Reason: ReasonRecord, Message: "keeps a template", Disruptive: true, Bookkeeping: true}
}

// writeRecord replaces the record of stored, which may be nil.
func (s *scope) writeRecord(stored *corev1.ConfigMap, next record, templates map[string][]byte) (step reconcilekit.Step) {
	if stored == nil {
		step = reconcilekit.Step{Verb: reconcilekit.Create, Object: &corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: s.newMeta(s.nameOf("")), BinaryData: dataOf(next, nil, templates),
		}}
	} else {
		changed := stored.DeepCopy()
		changed.BinaryData = dataOf(next, stored.BinaryData, templates)
		edits := map[string][]byte{}
		for key := range sets.KeySet(stored.BinaryData).Union(sets.KeySet(changed.BinaryData)) {
			if data := changed.BinaryData[key]; !bytes.Equal(data, stored.BinaryData[key]) {
				edits[key] = data // nil removes it
			}
		}
		step = s.patch(changed, map[string]any{"binaryData": edits}, nil)
	}
	step.Reason, step.Message, step.Bookkeeping = ReasonRecord, "notes how the clusters stand", true
	return step
}

// patch writes body and the annotations to obj, which it takes over, if that is still as
// it was seen. It also makes obj ours.
func (s *scope) patch(obj reconcilekit.Object, body, annotations map[string]any) reconcilekit.Step {
	metadata := map[string]any{"resourceVersion": obj.GetResourceVersion()}
	if annotations != nil {
		metadata["annotations"] = annotations
	}
	if !s.isMarked(obj) {
		labels := map[string]string{}
		maps.Copy(labels, obj.GetLabels())
		labels[DeliveryLabel] = s.id
		obj.SetLabels(labels)
		child.Adopt(obj, s.owner.Ref)
		metadata["labels"], metadata["ownerReferences"] = labels, obj.GetOwnerReferences()
	}
	body["metadata"] = metadata
	data, _ := json.Marshal(body) // plain data
	return reconcilekit.Step{Verb: reconcilekit.Patch, Object: obj, PatchType: types.MergePatchType, Patch: data}
}
