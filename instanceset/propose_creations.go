package instanceset

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// proposeCreations picks the missing pods that may start. An instance that has run
// before comes back at once, since the others may need it in order to be ready.
// The management policy paces only new ones, and those that have lost their PVCs.
func proposeCreations(p *policy, inv *inventory, t targets, limit int) proposal {
	out := proposal{blocked: sets.New[*member]()}
	if p.stop {
		return out
	}
	if inv.rival != nil {
		return proposeBesideRival(p, inv, t, limit)
	}
	if other := inv.selection.lookalike; other != nil {
		out.notes.add(aboutReady, ReasonScaling, "the first pod is created once status.selector is published, since spec.adopt also selects %s", other.Name).recheck = pass.Soon
		return out
	}
	left, starting := shareCreates(inv, limit), 0
	between, back := sync.OnceValue(inv.givingUpPod), map[*group]*member{}
	awaitedVoter := sync.OnceValue(inv.awaitedVoter)
	var yielding notes
	if err := inv.answers.noRoom; inv.refused > 0 {
		out.notes = append(out.notes, note{about: aboutReady, reason: ReasonRefused, message: err.Error(), err: err,
			warn: true, recheck: recheckTaken, stalls: inv.stoodStill(p, ConditionInstancesReady)})
	}
	create := func(m *member) bool {
		if m.refused {
			return true
		}
		if inv.yields(p, m) {
			// Another template's pod may be refused for good, which says nothing of this one.
			if first := cmp.Or(back[m.template], between(), awaitedVoter()); first != nil {
				yielding = notes{{reason: ReasonScaling, recheck: recheckDue, message: "new instances wait until " + first.name + " has its pod back"}}
				return true
			}
		}
		if left[m.template] == 0 {
			out.postponed = true
			return true
		}
		created := out.create(inv, t, m, p.onDelete)
		if left[m.template] -= count(created); created && !m.unstarted && !inv.hasYetToJoin(m) {
			back[m.template] = m
		}
		return created
	}
	var retried []*member
	for _, m := range inv.wanted {
		switch {
		case m.foreignPod != nil:
			out.block(m, nameTaken(inv, m, "pod", m.foreignPod))
		case m.pod != nil:
			starting += count(!m.Available)
		case !inv.comesBack(p, m) || inv.startsOver(p, m):
		case m.waited || inv.hasYetToJoin(m):
			retried = append(retried, m)
		default:
			starting += count(create(m))
		}
	}
	for _, m := range retried {
		starting += count(create(m))
	}
	// If a quota has room for one pod, it goes to an instance that has worked.
	untried := func(in intent) int { return count(!t.evidence.hasServed(in.member)) }
	slices.SortStableFunc(out.intents, func(a, b intent) int { return untried(a) - untried(b) })
	if inv.roster.Membership != nil {
		intents, waiting := proposeJoins(p, inv, create)
		asks := func(in intent) bool { return in.action == askOperator }
		out.joins, out.intents, out.notes = filter(intents, asks), append(out.intents, slices.DeleteFunc(intents, asks)...), slices.Concat(out.notes, yielding, waiting)
		return out
	}
	var awaited *member // under OrderedReady
	var waiting notes
	for i, m := range inv.wanted {
		if m.foreignPod != nil || m.hasRun() && !inv.startsOver(p, m) {
			continue
		}
		if i > 0 && (!inv.wanted[i-1].Available || inv.wanted[i-1].unjoined()) {
			awaited = inv.wanted[i-1]
		}
		switch {
		case p.parallel && starting < p.concurrency || !p.parallel && awaited == nil:
			if create(m) {
				starting, awaited = starting+1, m
			}
		case waiting != nil:
		case p.parallel:
			waiting.add(aboutPlan, ReasonScaling, "at most %d new pods may be starting at once", p.concurrency)
		case awaited.Available:
			waiting.add(aboutPlan, ReasonScaling, "%s is created once %s has a role", m.name, awaited.name)
		default:
			waiting.add(aboutPlan, ReasonScaling, "%s is created once %s is available", m.name, awaited.name)
		}
	}
	out.notes = slices.Concat(out.notes, yielding, waiting)
	return out
}

// startsOver reports whether an instance that has run must wait for its turn under OrderedReady. Without
// its data it is no help to the others, and might found a service of its own before they are up.
func (inv *inventory) startsOver(p *policy, m *member) bool {
	return !p.parallel && inv.roster.Membership == nil && m.pod == nil && len(m.pvcs) == 0 && !m.awaited &&
		len(m.rendered.Volumes) > 0 && !inv.awaitsWipe(p, m)
}

// proposeBesideRival brings back only the instances that the set has run, on PVCs that are still
// its own. A StatefulSet that was made again after adoption would wait for those for ever.
func proposeBesideRival(p *policy, inv *inventory, t targets, limit int) proposal {
	out := proposal{blocked: sets.New[*member]()}
	for _, m := range inv.wanted {
		switch {
		case m.foreignPod != nil:
			out.block(m, note{}) // which is said once for all
		case m.pod != nil || m.departed || inv.history.Stored(m.current) == nil || inv.lacksPVC(m) || !inv.comesBack(p, m):
		case limit > 0:
			limit -= count(out.create(inv, t, m, p.onDelete))
		default:
			out.postponed = true
		}
	}
	return out
}

func (p *proposal) block(m *member, why note) {
	if p.blocked.Insert(m); why.message != "" {
		p.notes = append(p.notes, why)
	}
}

// create reports whether the instance can have its pod. If that would also update
// it, Options.Hold has a say, and it may come back as it was.
func (p *proposal) create(inv *inventory, t targets, m *member, onDelete bool) bool {
	to := t.of[m.index]
	if to.withheld != nil {
		p.block(m, *to.withheld)
		return false
	}
	var intents []intent
	in := creation(inv, m, to.newPod)
	if _, renamed := t.renamed[m.template]; renamed && to.newPod.Hash == m.target && (len(in.newPVCs) > 0 || m.current != m.target) {
		in.obstacle = note{about: aboutReady, reason: ReasonClaimRenamed, message: m.name + " is not created while a PVC template is renamed or unmounted"}
	}
	if to.lastResort && to.newPod.Hash != m.target {
		in.lastResort = m.rendered.Blueprint
		// One that is only presumed to have worked is given up at the first refusal.
		if inv.history.Proof(to.newPod.Hash) == history.Inherited && slices.Equal(to.newPod.Volumes, m.rendered.Volumes) {
			in.fallback = in.lastResort
		}
	}
	var back intent
	if to.fallback != nil {
		back = creation(inv, m, to.fallback)
	}
	canFallBack := back.member != nil && back.obstacle.reason == ""
	if canFallBack && len(back.newPVCs) == 0 {
		in.fallback = to.fallback
	}
	if canFallBack && m.outdated() && !onDelete {
		in.cause = gate.StartUpdated
	}
	if in.obstacle.reason == "" {
		intents = append(intents, in)
	}
	if canFallBack && (in.cause == gate.StartUpdated || intents == nil) {
		// A revision that the server refuses, and that has never worked, is nothing to be held on.
		if h := inv.history; intents != nil && len(in.newPVCs) == 0 && h.Stored(in.next.Hash) != nil && h.Proof(back.next.Hash) != history.Served {
			back.fallback = in.next
		}
		intents = append(intents, back)
	}
	if p.intents = append(p.intents, intents...); intents == nil {
		p.block(m, in.obstacle)
	}
	return intents != nil
}

func creation(inv *inventory, m *member, next *history.Blueprint) intent {
	in := intent{member: m, action: createPod, reason: ReasonCreate, cause: gate.Start, next: next}
	for _, v := range next.Volumes {
		if pvc, _ := inv.pvcOf(m, v); pvc != nil && pvc.DeletionTimestamp != nil {
			in.obstacle = note{about: aboutReady, reason: ReasonScaling, message: m.name + " waits for its old PVC " + pvc.Name + " to be gone"}
			return in
		}
	}
	if in.obstacle = inv.leavesDataBehind(m, next); in.obstacle.reason == "" {
		in.newPVCs, in.obstacle = missingPVCs(inv, m, next)
	}
	return in
}

// missingPVCs returns the PVCs that a pod on next lacks, or why it cannot have them.
func missingPVCs(inv *inventory, m *member, next *history.Blueprint) (missing []*pvcTemplate, obstacle note) {
	if m.awaited {
		return nil, note{reason: ReasonRestoring} // which is said once for all
	}
	for _, v := range next.Volumes {
		switch own, foreign := inv.pvcOf(m, v); {
		case foreign != nil:
			return nil, nameTaken(inv, m, "PVC", foreign)
		case own == nil:
			missing = append(missing, m.rendered.pvcTemplate(v))
		}
	}
	return missing, note{}
}

// nameTaken says that an instance needs a name that another's object has. That
// object's going sends this owner no event.
func nameTaken(inv *inventory, m *member, kind string, taken metav1.Object) note {
	return note{about: aboutReady, reason: ReasonNameTaken, recheck: recheckTaken, warn: true, taken: taken,
		message: fmt.Sprintf("%s is blocked: %s %s %s", m.name, kind, taken.GetName(), cmp.Or(m.misfit, inv.ownership.describeForeign(taken)))}
}
