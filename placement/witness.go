package placement

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Once the clusters have gone back or left, only the store shows that a revision has failed, and all of that
// is in one namespace. So a few delivered objects, the witnesses, repeat it. The annotation is no part of
// what package children is given, where it would count as a change, and run a Job again.

const (
	failureKey = "reconcilekit.io/failure"
	// witnessCount is how many clusters have a witness.
	witnessCount = 3
)

// failure is the part of a record that keeps a bad revision from going out.
type failure struct {
	Rollback *rollout.Rollback   `json:"rollback,omitempty"`
	Departed *rollout.Departures `json:"departed,omitempty"`
}

// failureOf returns the annotation for a revision, or "". An abort needs none, as it is in the spec.
func (r record) failureOf(rev string) string {
	f := failure{Departed: departuresOf(rev, groupsThatFit(departedOn(rev, r.Departed)))}
	if r.Rollback != nil && r.Rollback.Revision == rev && !r.Rollback.Aborted {
		f.Rollback = r.Rollback
	}
	if f == (failure{}) {
		return ""
	}
	text, _ := json.Marshal(f) // plain data
	return string(text)
}

// withWitnessed adds what the witnesses say of the present revision to a record that is lost, or may be older than they are.
func (s *scope) withWitnessed(st store, live map[string][]reconcilekit.Object) record {
	r := st.record
	isLost := st.text == nil && st.revisions[s.revision] == nil
	if !isLost && !s.isInherited(st) || r.failureOf(s.revision) != "" {
		return r
	}
	for _, name := range sortedKeys(live) {
		for _, obj := range live[name] {
			var f failure
			if text := obj.GetAnnotations()[failureKey]; text == "" || json.Unmarshal([]byte(text), &f) != nil {
				continue
			}
			if (record{Rollback: f.Rollback, Departed: f.Departed}).failureOf(s.revision) != "" {
				r.Rollback, r.Departed = f.Rollback, f.Departed
				return r
			}
		}
	}
	return r
}

// witnessSteps returns the writes that leave the annotation on one object in each of the first clusters, and on no other.
func (s *scope) witnessSteps(next record, clusters []cluster, live map[string][]reconcilekit.Object) (steps []reconcilekit.Step) {
	text, witnesses := next.failureOf(s.revision), sets.New[objectID]()
	for i := 0; text != "" && i < len(clusters) && len(witnesses) < witnessCount; i++ {
		if obj := clusters[i].witness(live[clusters[i].name]); obj != nil {
			witnesses.Insert(idOf(obj))
		}
	}
	for i := range clusters {
		for _, obj := range live[clusters[i].name] {
			want := ""
			if text != "" && witnesses.Has(idOf(obj)) {
				want = text
			}
			// One that is wanted no more may be about to go.
			if obj.GetAnnotations()[failureKey] != want && clusters[i].wants(obj) {
				steps = append(steps, noteFailure(obj, want))
			}
		}
	}
	slices.SortFunc(steps, func(a, b reconcilekit.Step) int { return byKindAndKey(a.Object, b.Object) })
	return steps
}

// witness returns the first by name of c's objects that are there to stay, or nil. A cluster that waits
// to go back has none: a write may make a Deployment look unfinished, and cost the cluster its place in line.
func (c *cluster) witness(live []reconcilekit.Object) (first reconcilekit.Object) {
	for _, obj := range live {
		if !c.Withdrawn && idOf(obj).kind != jobKind && c.wants(obj) && (first == nil || byKindAndKey(obj, first) < 0) {
			first = obj
		}
	}
	return first
}

func byKindAndKey(a, b reconcilekit.Object) int {
	return cmp.Or(strings.Compare(kindAndName(a), kindAndName(b)), strings.Compare(a.GetNamespace(), b.GetNamespace()))
}

func (c *cluster) wants(obj reconcilekit.Object) bool {
	return slices.ContainsFunc(c.objects, func(one children.Child) bool { return idOf(one.Object) == idOf(obj) })
}

func noteFailure(seen reconcilekit.Object, text string) reconcilekit.Step {
	obj := seen.DeepCopyObject().(reconcilekit.Object) // a copy has its original's type
	child.Annotate(obj, failureKey, text)
	step, _ := edit.Merge(seen, obj) // what the server has sent can be encoded
	step.Reason, step.Message, step.Bookkeeping = ReasonRecord, "notes whether the revision has failed", true
	return step
}
