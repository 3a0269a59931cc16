package poolsync

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/pool"
)

// recheckName is how often to look at a name that is about to come free. The
// object that has it may not be one of the children that the caller watches.
const recheckName = 5 * time.Second

// freeName returns the name of the workload to create, or what is in the way.
func (s *spec) freeName(inv *inventory, t *target) (string, finding) {
	if f := s.awaitsAdoption(t).or(inv.awaitsStranger(t)); f.state != "" {
		return "", f
	}
	kind := s.Template.Kind
	ofKind := func(m *member) bool { return m.kind == kind }
	awaiting := func(m *member) finding {
		return finding{state: pool.Missing, reason: pool.ReasonAwaitingDeletion, message: m.String() + " has yet to go", recheck: recheckName}
	}
	// Under another name a stateful workload would start on empty PVCs.
	if i := slices.IndexFunc(t.released, ofKind); i >= 0 && kind.Stateful {
		return "", stalled(pool.ReasonNameTaken, fmt.Sprintf("%s was released: restore its labels, or delete it", t.released[i]))
	}
	if i := slices.IndexFunc(t.others, ofKind); i >= 0 && kind.Stateful {
		return "", awaiting(t.others[i])
	}
	name := s.firstName(kind, t)
	for attempt := 1; slices.Contains(t.released, inv.named()[name]); attempt++ {
		name = s.workloadName(kind, t.Name, attempt)
	}
	other := inv.named()[name]
	if other == nil {
		return name, finding{}
	}
	taken := stalled(pool.ReasonNameTaken, other.String()+" exists, and was not made for this owner")
	switch controller := metav1.GetControllerOfNoCopy(other.obj); {
	// What an earlier owner of the same name left is about to be collected.
	case other.terminating(), controller != nil && !s.owner.Is(controller) && controller.Kind == s.Owner.Kind && controller.Name == s.Owner.Name:
		return "", awaiting(other)
	case controller != nil:
		taken.message = fmt.Sprintf("%s exists, and is controlled by %s %s", other, controller.Kind, controller.Name)
	}
	taken.err = errors.New(taken.message)
	return "", taken
}

// firstName is the name that a pool's new workload has if nothing is in the way.
func (s *spec) firstName(kind *pool.Kind, t *target) string {
	if last := parseMemo(t.memo); last.isAbout(kind) {
		return last.name
	}
	return s.workloadName(kind, t.Name, 0)
}

// create proposes a pool's workload.
func (s *spec) create(inv *inventory, t *target, w *wanted, held bool) intent {
	name, message := t.name, "pool "+t.Name+" has no "+w.kind.GroupVersionKind.Kind
	if w.kind != s.Template.Kind {
		name = s.firstName(w.kind, t)
	}
	obj := w.object()
	obj.GetObjectKind().SetGroupVersionKind(w.kind.GroupVersionKind)
	obj.SetName(name)
	obj.SetNamespace(s.Namespace)
	obj.SetOwnerReferences([]metav1.OwnerReference{*s.Owner.DeepCopy()})
	if at := w.kind.Parts(obj).Replicas; at != nil && *at == nil {
		*at = s.firstCount(inv, t, &w.pod.Spec)
	}
	s.putLabel(inv, obj)
	s.stampOn(obj, t.Pool, w, stamp{generation: 1, replaces: inv.replacedBy(t), without: inv.vacant, sizes: inv.sizesForNew(obj)})
	if held {
		message += ", and is held on revision " + w.revision
	}
	// Whatever the spec says now, a cache that lags could hide a record, a memo, or a workload of another name.
	return intent{
		Step:  reconcilekit.Step{Verb: reconcilekit.Create, Object: obj, Reason: pool.ReasonCreate, Message: message, Disruptive: true},
		leads: true, follows: true, want: w,
		finding: finding{state: pool.Missing, reason: pool.ReasonCreating, message: "the workload is being created"},
	}
}

// replacedBy returns [stamp.replaces] for a new workload of t. A pool that only changes its kind is no newer for that.
func (inv *inventory) replacedBy(t *target) child.Keys {
	if old := t.serving(); old != nil {
		return old.stillReplaces()
	}
	return inv.leaving
}

// stillReplaces returns what a write keeps of [stamp.replaces].
func (m *member) stillReplaces() child.Keys {
	if m.health.Available {
		return ""
	}
	return m.stamp.replaces
}

// firstCount is where a count that is left to others begins.
func (s *spec) firstCount(inv *inventory, t *target, pod *corev1.PodSpec) *int32 {
	var count *int32
	switch old, last := t.serving(), parseMemo(t.memo); {
	case old != nil: // of another kind
		count = replicasOf(old.kind.Parts(old.obj))
	case last.counted:
		count = &last.replicas
	case inv.beforeRestore()[t.Name].WorkloadName != "":
		count = ptr.To(max(inv.beforeRestore()[t.Name].Replicas, 0))
	// The pool may have been renamed, and the old workload goes once this one is available.
	case inv.leavingCounts.highest > 0:
		count = ptr.To(inv.leavingCounts.forPool(pod))
	}
	if count = cmp.Or(count, s.startingCount(t.Pool)); count == nil {
		return nil
	}
	return ptr.To(*count)
}

// startingCount is what the spec gives a new pool that leaves its count to others, or nil
// for the server's default. OpenYurt gives a listed pool no pods unless it asks for some.
func (s *spec) startingCount(p *Pool) *int32 {
	if count := s.Template.Replicas(); count != nil || p.NodeLabel != "" {
		return count
	}
	return ptr.To[int32](0)
}

// stampOn records on obj that it was made from w. st has the rest of the stamp.
func (s *spec) stampOn(obj reconcilekit.Object, p *Pool, w *wanted, st stamp) {
	st.revision, st.inputs, st.fixed, st.settings = w.revision, w.inputs, w.fixed(), w.settings()
	if st.podSpec == "" {
		st.podSpec = encodePaths(pathsOf(w.pod.Spec))
	}
	if w.label != w.revision {
		st.label = w.label
	}
	if p.Replicas != nil {
		st.replicas, st.shortage, st.handsOver, st.interim = strconv.Itoa(int(*p.Replicas)), p.shortage, p.handsOver, p.interim
	}
	setAnnotation(obj, managedKey, w.managed().String())
	setAnnotation(obj, stampKey, s.withState(st, w.kind, obj).String())
}
