package soak

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// scenario hands the plot to the fault harness, which checks by itself that each
// history becomes quiet, stays silent, and matches the one without faults.
func (p *plot) scenario(ctx context.Context) reconciletest.Scenario {
	var w *world // of the history being played
	s := reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster {
			w = newWorld(ctx, p, 0, nil)
			return w.Cluster
		},
		Start:  func(env reconciletest.Env) reconciletest.ReconcileFunc { return p.specs[0].start(w, env) },
		Faults: p.faults,
		// The loss waits for the end of the call. Were it made here, the harness would play
		// the history once more, to learn whether we were right to overwrite it.
		Edits: []reconciletest.Action{{Name: "lose the status", Do: func(context.Context, *reconciletest.Cluster) error {
			w.statusDoomed = true
			return nil
		}}},
		Invariant: func(_ context.Context, _ *reconciletest.Cluster, write reconciletest.Write) error {
			w.guard(write)
			return w.err
		},
		Check: func(context.Context, *reconciletest.Cluster) error {
			w.verify()
			w.compareWithCreating()
			return w.err
		},
		Normalize: func(obj *unstructured.Unstructured) bool { return w.comparable(obj) },
	}
	for i, first := range p.steps {
		if i > 0 && (first.when == atOnce || first.when == racing) {
			continue
		}
		end := i + 1
		for end < len(p.steps) && (p.steps[end].when == atOnce || p.steps[end].when == racing) {
			end++
		}
		action := reconciletest.Action{Name: describe(p.steps[i:end]), Do: func(context.Context, *reconciletest.Cluster) error { return w.take(i, end) }}
		if first.when != onceQuiet {
			action.AfterPasses = first.wait
		}
		s.Steps = append(s.Steps, action)
	}
	return s
}

func describe(steps []step) string {
	text := steps[0].name
	for _, s := range steps[1:] {
		if s.when == racing {
			text += fmt.Sprintf("\n\t    and just before write %d from then: %s", s.wait, s.name)
		} else {
			text += "\n\t    and at once: " + s.name
		}
	}
	return text
}

// take takes the first of the steps from start to end, and leaves the others due.
func (w *world) take(start, end int) error {
	first := w.plot.steps[start]
	quiet := first.when == onceQuiet
	if quiet {
		if w.verify(); w.err != nil {
			return w.err
		}
	}
	w.before, w.edited = nil, false
	if quiet && end == start+1 && len(w.due) == 0 && w.exists() && !w.intruded {
		w.before, w.previous, w.edited = w.spec().running(w), w.spec(), !first.harmless
	}
	// Those whose write never came go first, so that the order is the plot's.
	for len(w.due) > 0 {
		w.takeDue()
	}
	w.due, w.taken = w.plot.steps[start:end], end
	w.takeDue()
	return w.err
}

// takeDue takes the next step, and those that go with it.
func (w *world) takeDue() {
	for more := true; more; more = len(w.due) > 0 && w.due[0].when == atOnce {
		s := w.due[0]
		w.due, w.writes = w.due[1:], 0
		w.must(s.do(w))
	}
}

// race takes a step that is due just before this write.
func (w *world) race(call reconciletest.Call) {
	if len(w.due) == 0 || isOwnStatus(call) {
		return
	}
	if w.writes++; w.writes >= w.due[0].wait || call.Verb == reconciletest.Delete || call.Verb == reconciletest.EvictPod {
		w.target = call
		w.takeDue()
		w.target = reconciletest.Call{}
	}
}

// verify judges a quiet cluster.
func (w *world) verify() {
	if !w.exists() {
		return
	}
	s := w.spec()
	s.verify(w)
	if t := s.traits(); w.before != nil && !w.edited && !t.invalid && !t.frozen {
		after := s.running(w)
		for name, runs := range after {
			// Restoring an edited image restarts the pod, and a stalled update has spent the budget for that.
			if _, ran := w.before[name]; ran && t.stalls && strings.Contains(runs, "debug") {
				after[name] = w.before[name]
			}
			// And a pod that is lost takes that edit with it.
			if strings.Contains(w.before[name], "debug") && !strings.Contains(runs, "debug") {
				after[name] = w.before[name]
			}
		}
		switch s := s.(type) {
		case database:
			s.dropWhatMayChange(w.before, after)
		case ensemble:
			// Nothing is rebuilt beside a voter that the set could not adopt.
			maps.DeleteFunc(w.before, func(name, _ string) bool { return w.raft.needsUser && w.claim("data-"+name) == nil })
		case shipment:
			s.dropWhatCannotReturn(w, w.before, after)
		}
		w.check(remembersNothing, maps.Equal(w.before, after), "after a loss or an outside edit, %v became %v", w.before, after)
	}
}

// comparable picks what must be the same with faults and without.
func (w *world) comparable(obj *unstructured.Unstructured) bool {
	if w.taken > w.plot.exact {
		return false
	}
	w.plot.tally.checks[remembersNothing]++
	if _, ok := w.spec().(ensemble); ok {
		return w.raft.essence(obj)
	}
	if obj.GetName() == ownerName && (w.spec().traits().invalid || !w.plot.publishes && obj.GetKind() != definitionKind) {
		// Beside an error the last status stands, or none if it was lost.
		unstructured.RemoveNestedField(obj.Object, "status")
	}
	withoutUnstarted(obj)
	if obj.GetKind() == "Pod" && w.spec().traits().invalid {
		// If the reply to its creation was lost, its images are recorded by the next pass that can plan.
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", "reconcilekit.io/applied")
	}
	if s, ok := w.spec().(shipment); ok {
		s.withoutTimes(obj)
		withoutCopyCount(obj)
	}
	withoutUIDs(obj)
	return true
}

// compareWithCreating checks that editing A into B has ended like creating B.
func (w *world) compareWithCreating() {
	if w.err != nil {
		return
	}
	owner := w.spec().owner()
	identity := w.spec().identity(w, owner)
	if w.plot.created[identity] == nil {
		fresh := newWorld(w.ctx, w.plot, w.version, owner)
		env := reconciletest.Env{Client: &fresh.Client, Live: fresh.Cluster, Clock: fresh.Clock()}
		if w.err = cmp.Or(fresh.Settle(w.ctx, w.spec().start(fresh, env)), fresh.err); w.err != nil {
			return
		}
		w.plot.created[identity] = fresh.Cluster
	}
	differences := reconciletest.Diff(w.plot.created[identity], w.Cluster, w.withoutThePast)
	w.check(converges, len(differences) == 0, "editing did not end like creating:\n\t%s", strings.Join(differences, "\n\t"))
}

// withoutThePast drops what rightly tells of earlier specs and of third parties.
// The models check these themselves.
func (w *world) withoutThePast(obj *unstructured.Unstructured) bool {
	if _, ok := w.spec().(ensemble); ok {
		return w.raft.essence(obj)
	}
	switch obj.GetKind() {
	case "PersistentVolumeClaim", "GraphRevision":
		return false
	case "ControllerRevision":
		unstructured.RemoveNestedField(obj.Object, "revision")
		if isTemplateHistory(obj) || onlyRemembers(obj) || len(obj.GetOwnerReferences()) == 0 {
			return false
		}
		editKeys(obj.Object, func(key string) bool { return key == departedKey })
	case "Deployment", "StatefulSet":
		// An orphan whose pool is not wanted stays. Any other is then reported missing.
		if len(obj.GetOwnerReferences()) == 0 {
			return false
		}
	case definitionKind:
		withoutRevisionNumbers(obj)
	case "InstanceSet", "YurtAppSet", "YurtAppDaemon":
		if !w.plot.publishes {
			return false
		}
	}
	switch s := w.spec().(type) {
	case fleet:
		if s.withoutThePast(obj); s.autoscaled && hasNoData(obj) {
			return false // it notes the count
		}
	case zoned:
		if !s.keepsNoPast(w, obj) {
			return false
		}
	case database:
		s.withoutThePast(w, obj)
	case majority:
		s.set.withoutThePast(w, obj)
	case shipment:
		if s.withoutTimes(obj); s.isUnwanted(obj) {
			return false
		}
		withoutCopyCount(obj)
	case bundle:
		s.withoutThePast(obj)
	}
	withoutUIDs(obj)
	editKeys(obj.Object, func(key string) bool { return strings.HasPrefix(key, theirs) })
	return true
}

// withoutCopyCount is for a revision whose name a former owner's still had. As a generated
// name, a second object of one revision still counts as a difference.
func withoutCopyCount(obj *unstructured.Unstructured) {
	if obj.GetKind() == "ControllerRevision" {
		name, _ := revision.SplitName(obj.GetName())
		obj.SetName("")
		obj.SetGenerateName(name)
	}
}

const departedKey = "reconcilekit.io/departed"

// onlyRemembers finds a set's revision that is kept as history, or for instances that have left.
func onlyRemembers(revision *unstructured.Unstructured) bool {
	notes, owner := revision.GetAnnotations(), metav1.GetControllerOf(revision)
	inUse := notes["reconcilekit.io/instances"]+notes["reconcilekit.io/planned"]+notes["reconcilekit.io/leaving"]+notes["reconcilekit.io/arriving"] != ""
	return owner != nil && owner.Kind == "InstanceSet" && !inUse
}

func withoutUIDs(obj *unstructured.Unstructured) {
	editKeys(obj.Object, func(key string) bool {
		return key == "reconcilekit.io/delete-when-scaled" || key == "kro.run/resource-graph-definition-id"
	})
}

// editKeys drops labels and annotations, of the object and of its pod template.
func editKeys(obj map[string]any, drop func(key string) bool) {
	for _, path := range [][]string{{"metadata"}, {"spec", "template", "metadata"}} {
		value, _, _ := unstructured.NestedFieldNoCopy(obj, path...)
		metadata, _ := value.(map[string]any)
		for _, field := range []string{"labels", "annotations"} {
			entries, _ := metadata[field].(map[string]any)
			if maps.DeleteFunc(entries, func(key string, _ any) bool { return drop(key) }); len(entries) == 0 {
				delete(metadata, field)
			}
		}
	}
}
