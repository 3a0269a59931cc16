package instanceset

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

var setConditions = conditions.Set{Dependents: []string{ConditionInstancesReady, ConditionInstancesUpdated}}

// pvcConditions are False or absent, and no part of Ready.
var pvcConditions = []struct {
	name  string
	about topic
}{{ConditionClaimsResized, aboutSize}, {ConditionClaimsMatch, aboutPVCs}}

// describePods says what keeps the set from being ready and updated, beyond what
// the stages have said. It names the pods that are down before those that wait for them.
func describePods(p *policy, inv *inventory, made []intent, blocked sets.Set[*member]) (n notes) {
	acted := sets.New[*member]()
	for _, in := range made {
		if acted.Insert(in.member); in.isUpdate() && in.action != awaitDrain && in.action != createPod {
			n.add(aboutUpdates, ReasonUpdate, "%s is being updated", in.name).progress = true
		}
	}
	for _, s := range inv.allocation.short {
		n.add(aboutReady, ReasonOrdinalsNotEnough, "%s", s)
	}
	for _, m := range inv.members {
		if m.AvailableIn > 0 {
			n = append(n, note{progress: true, recheck: m.AvailableIn})
		}
		switch wanted := m.wanted() && !p.stop; {
		case m.pod == nil && m.leaving && acted.Has(m):
			n.add(aboutReady, ReasonScaling, "%s gets its pod back", m.name).progress = true
		case m.pod == nil, wanted && m.Available:
		case !wanted && m.live():
			n.add(aboutReady, ReasonScaling, "%s has yet to be deleted", m.name).progress = true
		default:
			n.add(aboutReady, pick(wanted, ReasonNotReady, ReasonScaling), "%s %s", m.name, m.trouble()).progress = acted.Has(m)
		}
	}
	for _, m := range inv.wanted {
		if m.pod == nil && !blocked.Has(m) && !p.stop {
			n.add(aboutReady, ReasonScaling, "%s has no pod yet", m.name).progress = true
		}
	}
	return n
}

// describeUpdates speaks of the outdated pods if no other note has.
func describeUpdates(p *policy, inv *inventory, t targets, said notes) (n notes) {
	var due, kept int
	for i, m := range inv.wanted {
		due += count(t.due(m))
		kept += count(m.live() && m.outdated() && !t.of[i].admitted)
	}
	switch reason, _ := said.summary(aboutUpdates); {
	case reason != "":
	case due > 0:
		n.add(aboutUpdates, ReasonUpdate, "%d of %d instances have yet to be updated", due, len(inv.wanted)).progress = true
	case kept > 0:
		n.add(aboutKept, pick(p.onDelete, ReasonOnDelete, ReasonCanaryLimit), "%d of %d instances keep their old revision until %s",
			kept, len(inv.wanted), pick(p.onDelete, "their pods are deleted", "the canary limit is raised"))
	}
	return n
}

func (s *scope) markConditions(status *InstanceSetStatus, p *policy, n notes, now time.Time) {
	m := setConditions.For(&status.Conditions, status.ObservedGeneration, now)
	switch reason, message := n.summary(aboutReady); {
	case reason != "":
		m.MarkFalse(ConditionInstancesReady, reason, message)
	case p.stop:
		m.MarkTrue(ConditionInstancesReady, ReasonStop, "the set is stopped")
	default:
		m.MarkTrue(ConditionInstancesReady, conditions.ReasonReady, "")
	}
	if reason, message := n.summary(aboutUpdates); reason != "" {
		m.MarkFalse(ConditionInstancesUpdated, reason, message)
	} else {
		reason, message = n.summary(aboutKept)
		m.MarkTrue(ConditionInstancesUpdated, cmp.Or(reason, conditions.ReasonReady), message)
	}
	for _, c := range pvcConditions {
		if reason, message := n.summary(c.about); reason != "" {
			m.MarkFalse(c.name, reason, message)
		} else {
			m.Remove(c.name)
		}
	}
	stall := slices.IndexFunc(n, func(n note) bool { return n.stalls })
	if stall >= 0 {
		_, message := n.summary(n[stall].about)
		m.MarkStalled(n[stall].reason, message)
	}
	// Until this, the root may still quote the Reconciling of an earlier pass.
	m.Conclude(nil)
	if root := m.Root(); s.set.Spec.Paused && stall < 0 && root.Status != metav1.ConditionTrue {
		m.MarkReconciling(ReasonPaused, "spec.paused is set, and "+root.Message)
	}
}

// failed is the result of a pass that could not plan: the last status stands,
// with the error in its conditions.
func failed(set *InstanceSet, opts Options, now time.Time, err error) (result Result) {
	if set != nil {
		result.Status = *set.Status.DeepCopy()
		result.Status.ObservedGeneration = set.Generation
	}
	if _, refErr := child.OwnerRef(opts.Owner, opts.Scheme); refErr == nil {
		result.Status.ObservedGeneration = opts.Owner.GetGeneration()
	}
	setConditions.For(&result.Status.Conditions, result.Status.ObservedGeneration, now).Conclude(err)
	return result
}
