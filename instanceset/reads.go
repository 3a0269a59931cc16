package instanceset

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
)

// reads is a part of what a set sees.
type reads struct {
	templates, pods, revisions, allPVCs bool
	pvcsOf                              sets.Set[string] // instances
}

// maxSelected is the most instances whose PVCs are asked for by name.
const maxSelected = 50

// readsFor says what the disruptive steps of a plan depend on. That is the pods, the
// revisions, and the PVCs of the instances that it acts on, but for the two plans that
// make up most of a rollout.
func (inv *inventory) readsFor(w writes, anyDue bool) (r reads) {
	// Who founds, joins or leaves depends on every instance.
	if anyDue || inv.roster.Membership != nil && slices.ContainsFunc(w.steps, func(s reconcilekit.Step) bool { return s.Disruptive }) {
		return reads{templates: true, pods: true, revisions: true, allPVCs: true}
	}
	var pods, newPVCs, revisions, others int
	for _, step := range w.steps {
		if !step.Disruptive {
			continue
		}
		if r.pvcsOf == nil {
			r.templates, r.pvcsOf = true, sets.New[string]()
		}
		switch object := step.Object.(type) {
		case *corev1.Pod:
			if pods++; slices.ContainsFunc(object.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }) {
				r.pvcsOf.Insert(object.Name)
			}
		case *corev1.PersistentVolumeClaim:
			r.pvcsOf.Insert(object.Labels[inv.scope.keys.Instance])
			newPVCs, others = newPVCs+count(step.Verb == reconcilekit.Create), others+count(step.Verb != reconcilekit.Create)
		case *appsv1.ControllerRevision:
			revisions++
		}
	}
	for _, in := range w.made {
		newPVCs -= len(in.newPVCs)
	}
	switch onlyIntents := others == 0 && newPVCs == 0 && pods == len(w.made); {
	case !r.templates:
	case onlyIntents && revisions == w.revisions.trims && !inv.anyOnItsWayOut() && all(w.made, intent.comesBack):
		// A pod that exists after all only fails to be created.
		r.revisions = pods > 0 && !inv.podsVouchForRevisions()
	case onlyIntents && pods > 0 && all(w.made, w.revisions.guards) && all(inv.members, inv.atRest):
		r.pods = true
	default:
		r.pods, r.revisions, r.allPVCs = true, true, inv.scope.set.Spec.FlatInstanceOrdinal
	}
	r.allPVCs = r.allPVCs || len(r.pvcsOf) > maxSelected
	return r
}

// comesBack reports whether an instance gets a pod on its target, which lists it already.
func (in intent) comesBack() bool {
	return in.cause == gate.Start && in.wanted() && !in.departed && in.current == in.target && in.next.Hash == in.target
}

// podsVouchForRevisions spares a large set one request for each pod. A cache of revisions
// that had missed a whole edit would lack what the pods, which are watched apart, run.
func (inv *inventory) podsVouchForRevisions() bool {
	live := filter(inv.members, (*member).live)
	return len(live) > longRollout && all(live, func(m *member) bool { return inv.history.Stored(m.current) != nil })
}

// guards reports whether an update waits for a write to its new revision, which fails
// if the cache has an old copy of that.
func (s storedRevisions) guards(in intent) bool {
	return in.cause == gate.Update && in.next != nil && s.byHash[in.next.Hash] != nil
}

// atRest reports whether the gate learns all about a member from its pod.
func (inv *inventory) atRest(m *member) bool {
	return m.wanted() && m.Available && inv.history.Stored(m.current) != nil || !m.wanted() && m.pod == nil && !m.leaving
}

func all[T any](list []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(list, func(item T) bool { return !holds(item) })
}

func (inv *inventory) vacantNames(yield func(question) bool) {
	for _, m := range inv.wanted {
		if m.pod != nil || m.foreignPod != nil {
			continue
		}
		missing, obstacle := missingPVCs(inv, m, m.rendered.Blueprint)
		if obstacle.reason != "" {
			continue
		}
		if !yield(question{podName, m.name}) {
			return
		}
		for _, t := range missing {
			if !yield(question{pvcName, inv.pvcName(m, t.Volume)}) {
				return
			}
		}
	}
}
