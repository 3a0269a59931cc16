package instanceset

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// describePods says what keeps the set from being ready and updated, beyond what
// the stages have said. It names the pods that are down before those that wait for them.
func describePods(p *policy, inv *inventory, t targets, made []intent, blocked sets.Set[*member]) (n notes) {
	acted := sets.New[*member]()
	for _, in := range made {
		if acted.Insert(in.member); in.isUpdate() && in.action != awaitDrain && in.action != awaitResize && in.action != createPod {
			n.add(aboutUpdates, ReasonUpdate, "%s is being updated", in.name).progress = true
			// Otherwise the condition would be True for a moment between any two pods of a rollout.
			if in.Available && !in.harmless {
				n.add(aboutReady, ReasonUpdate, "%s is being updated", in.name).progress = true
			}
		}
		if in.cause == gate.Rebuild && in.action == deletePod && in.Available {
			n.add(aboutReady, ReasonRebuild, "%s is being rebuilt", in.name).progress = true
		}
	}
	for _, s := range inv.allocation.short {
		n.add(aboutReady, ReasonOrdinalsNotEnough, "%s", s)
	}
	for _, m := range inv.members {
		if m.AvailableIn > 0 {
			n = append(n, note{progress: true, recheck: m.AvailableIn})
		}
		if m.joining(inv.now) && !m.Ready && inv.scope.opts.Evictor != nil { // a budget stops waiting for it with no event
			n = append(n, note{progress: true, recheck: m.startEnds().Sub(inv.now)})
		}
		switch wanted := m.wanted() && !p.stop; {
		case m.pod == nil && m.leaving && acted.Has(m):
			n.add(aboutReady, ReasonScaling, "%s gets its pod back", m.name).progress = true
		case m.pod == nil && m.leaving && m.state != "" && inv.dismisses(p):
			n.add(aboutReady, ReasonScaling, "%s has yet to leave", m.name).progress = true
		case m.pod == nil, wanted && m.Available && !m.unjoined():
		case !wanted && m.live():
			n.add(aboutReady, ReasonScaling, "%s has yet to be deleted", m.name).progress = true
		default:
			said := n.add(aboutReady, pick(wanted, ReasonNotReady, ReasonScaling), "%s %s", m.name, m.trouble())
			if wanted && !m.Ready && m.live() && m.outdated() && !t.of[m.index].admitted && !p.onDelete {
				said.message += ", and the canary limit keeps it on its revision"
			}
			said.progress = acted.Has(m)
			if said.warn, said.recheck = inv.stuck(m); m.Ready && m.unjoined() {
				said.recheck = recheckHeld // nothing that is watched need change when it joins
			}
		}
	}
	if wait := t.evidence.failures.recheck; wait > 0 {
		n = append(n, note{progress: true, recheck: wait})
	}
	before := len(n)
	for _, m := range inv.wanted {
		switch {
		case m.pod != nil || blocked.Has(m) || p.stop:
		case len(n) < before+named:
			n.add(aboutReady, ReasonScaling, "%s has no pod yet", m.name).progress = true
		default:
			n[len(n)-1].others++
		}
	}
	return n
}

// stuckAfter is how long a pod may be down before that is worth a Warning.
const stuckAfter = 5 * time.Minute

// stuck also says when to look again in order to warn, if anyone would hear it.
func (inv *inventory) stuck(m *member) (bool, time.Duration) {
	left := podupdate.DownSince(m.pod).Add(stuckAfter).Sub(inv.now)
	if m.Ready || inv.scope.opts.Recorder == nil {
		return !m.Ready && left <= 0, 0
	}
	return left <= 0, left
}

// describeUpdates speaks of the outdated pods if no other note has.
func describeUpdates(p *policy, inv *inventory, t targets, said notes) (n notes) {
	var due, kept int
	for i, m := range inv.wanted {
		if due += count(t.due(m)); m.arriving() && m.outdated() && t.due(m) && len(n) < named {
			n.add(aboutUpdates, ReasonUpdate, "%s %s", m.name, m.arrival.describe()).progress = true
		}
		kept += count(m.live() && m.outdated() && !t.of[i].admitted)
	}
	switch reason, _ := said.summary(aboutUpdates); {
	case reason != "" || len(n) > 0:
	case due > 0:
		n.add(aboutUpdates, ReasonUpdate, "%d of %d instances have yet to be updated", due, len(inv.wanted)).progress = true
	case kept > 0:
		n.add(aboutKept, pick(p.onDelete, ReasonOnDelete, ReasonCanaryLimit), "%d of %d instances keep their old revision until %s",
			kept, len(inv.wanted), pick(p.onDelete, "their pods are deleted", "the canary limit is raised"))
	}
	return append(n, unknownContainers(inv)...)
}

// unknownContainers reports the images of templates that can have no effect.
func unknownContainers(inv *inventory) (n notes) {
	set := inv.scope.set
	containers := sync.OnceValue(func() map[string]string { return podupdate.Images(&set.Spec.Template.Spec) })
	for _, t := range inv.allocation.templates {
		if len(t.Images) == 0 {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(t.Images)) {
			if _, known := containers()[name]; !known && len(n) < named {
				n.add(aboutUpdates, ReasonUnknownContainer, "%s: the pod has no such container", templatePath(set, t.Name).Child("images").Key(name)).stalls = true
			}
		}
	}
	return n
}
