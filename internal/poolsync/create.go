package poolsync

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

// recheckName is how often to look at a name that is about to come free. Its
// holder may not be one of the children that the caller watches.
const recheckName = 5 * time.Second

// findName gives s the name of the workload to create, or says what is in the way.
func (p *planner) findName(s *slot) bool {
	kind := p.Template.Kind
	ofKind := func(c *child) bool { return c.kind == kind }
	// Under another name a stateful workload would start on empty claims.
	if i := slices.IndexFunc(s.released, ofKind); i >= 0 && kind.Stateful {
		s.mark(pool.Failed, pool.ReasonNameTaken, fmt.Sprintf("%s was released: restore its labels, or delete it", s.released[i]))
		return false
	}
	if i := slices.IndexFunc(s.others, ofKind); i >= 0 && kind.Stateful {
		p.awaitName(s, s.others[i])
		return false
	}
	for attempt := 0; ; attempt++ {
		name := p.workloadName(kind, s.Name, attempt)
		holder := p.holderOf(name)
		if holder == nil {
			s.name = name
			return true
		}
		if slices.Contains(s.released, holder) {
			continue
		}
		switch controller := metav1.GetControllerOfNoCopy(holder.obj); {
		case holder.terminating(), controller != nil && !p.isOwner(controller) && p.hasOwnersName(controller):
			p.awaitName(s, holder)
		case controller != nil:
			p.fail(s, pool.ReasonNameTaken, fmt.Errorf("%s exists, and is controlled by %s %s", holder, controller.Kind, controller.Name))
		default:
			p.fail(s, pool.ReasonNameTaken, errors.New(holder.String()+" exists, and was not made for this owner"))
		}
		return false
	}
}

// awaitName waits for a workload that is terminating, or is left from an earlier
// owner of the same name and so about to be collected.
func (p *planner) awaitName(s *slot, holder *child) {
	s.mark(pool.Missing, pool.ReasonAwaitingDeletion, holder.String()+" has yet to go")
	p.plan.RecheckAfter(recheckName)
}

// holderOf returns the workload of the wanted kind that has the name, or nil.
func (p *planner) holderOf(name string) *child {
	if p.taken == nil {
		p.taken = map[string]*child{}
		for i := range p.children {
			if c := &p.children[i]; c.kind == p.Template.Kind {
				p.taken[c.obj.GetName()] = c
			}
		}
	}
	return p.taken[name]
}

// create plans a pool's workload, and reports whether it could.
func (p *planner) create(s *slot, w *wanted) bool {
	name, message := s.name, "pool "+s.Name+" has no "+w.kind.GroupVersionKind.Kind
	if w.kind != p.Template.Kind {
		name = p.workloadName(w.kind, s.Name, 0)
	}
	if name == "" {
		return false
	}
	if !p.mayCreate() {
		p.postpone(s)
		return false
	}
	obj := w.object()
	obj.GetObjectKind().SetGroupVersionKind(w.kind.GroupVersionKind)
	obj.SetName(name)
	obj.SetNamespace(p.Namespace)
	obj.SetOwnerReferences([]metav1.OwnerReference{*p.Owner.DeepCopy()})
	if at := w.kind.Parts(obj).Replicas; at != nil && *at == nil {
		*at = p.firstCount(s)
	}
	p.stampOn(obj, s, w, stamp{fixed: w.fixed(), generation: 1})
	if s.held {
		message += ", and is held on revision " + w.revision
	}
	at := p.add(s, reconcilekit.Step{
		Verb: reconcilekit.Create, Object: obj, Reason: pool.ReasonCreate, Message: message, Needs: s.after,
		// A cache that lags could hide a record, or a workload of another name.
		Disruptive: p.Rollout != nil || w.kind.Stateful,
	})
	p.writes[at], s.after = write{s, w}, []int{at}
	s.mark(pool.Missing, pool.ReasonCreating, "the workload is being created")
	return true
}

// firstCount is where a count that is left to others begins.
func (p *planner) firstCount(s *slot) *int32 {
	var count *int32
	if old := s.serving(); old != nil {
		count = replicasOf(old.kind.Parts(old.obj))
	}
	// OpenYurt gives a listed pool no pods unless it asks for some.
	if count = cmp.Or(count, p.Template.Replicas()); count == nil && s.NodeLabel != "" {
		return nil
	}
	return ptr.To(ptr.Deref(count, 0))
}

// stampOn records on obj that it was made from w. st has the rest of the stamp.
func (s *spec) stampOn(obj reconcilekit.Object, at *slot, w *wanted, st stamp) {
	st.revision, st.inputs, st.settings = w.revision, w.inputs, w.settings()
	if w.label != w.revision {
		st.label = w.label
	}
	if at.Replicas != nil {
		st.replicas = strconv.Itoa(int(*at.Replicas))
	}
	setAnnotation(obj, managedKey, w.managed().String())
	setAnnotation(obj, stampKey, s.seal(st, w.kind, obj).String())
}
