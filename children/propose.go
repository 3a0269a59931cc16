package children

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// A proposal is the writes for the wanted children, and how each child stands.
type proposal struct {
	writes []write
	states []state // by index in the caller's list
	capped bool
}

// A state is how one child stands.
type state struct {
	status          metav1.ConditionStatus
	reason, message string
	// current is the live object, if that is up to date.
	current map[string]any
	// inForce is what pods go on with while a ConfigMap or a Secret is not up to date.
	inForce map[string]any
	// open says that those who come after it may go ahead, once the write of index needs, if any, is made.
	open  bool
	needs *int
	// held says that it has a change, which waits for longer than this pass.
	held bool
}

// data returns nil if a ConfigMap or a Secret has none for pods to run on.
func (st state) data() map[string]any {
	if st.current != nil {
		return st.current
	}
	return st.inForce
}

func waiting(reason, format string, args ...any) state {
	return state{status: metav1.ConditionUnknown, reason: reason, message: fmt.Sprintf(format, args...)}
}

var postponed = waiting(ReasonPending, "it is left for the next pass")

func failing(reason, message string) state {
	return state{status: metav1.ConditionFalse, reason: reason, message: message}
}

// propose takes the children in order, since each depends on the states of earlier ones.
func (s *scope) propose(list []*wanted, seen view, allowance *child.Allowance) proposal {
	p, inv := proposal{states: make([]state, len(list))}, seen.inventory
	stopped := map[id]bool{} // several Jobs may follow the same one
	for _, w := range list {
		if seen.denied[w.id] {
			p.states[w.index] = waiting(ReasonPending, "a right that it needs is missing")
			continue
		}
		if p.capped && inv[w.id] == nil {
			p.states[w.index] = postponed
			continue
		}
		needs, awaited := prerequisites(slices.Concat(w.after, gatesFor(w, inv)), p.states)
		w = w.untilResumed(inv)
		awaited = cmp.Or(w.holds, awaited, w.waitsForRefused, w.waitsForPaused)
		next, st := s.consider(w, inv, p.states, awaited)
		stored := inForce(w, inv[w.id], next, st)
		switch {
		case next == nil:
		case (next.replaces || next.wanted == nil) && seen.unread != nil, stopped[next.id]:
			next = nil
		case !allowance.Take(1):
			if p.capped = true; st.current == nil {
				st = postponed
			}
			next = nil
		default:
			if next.complete && awaited == nil && st.current == nil {
				next.needs = needs
				at := len(p.writes)
				st.open, st.needs = healthyAtOnce(w), &at
			}
			if next.resumes() {
				next.needs, next.Disruptive = needs, true // a cache may show as written what no longer is
			}
			if next.wanted == nil {
				stopped[next.id] = true
			}
			p.writes = append(p.writes, *next)
		}
		// What holds back a child holds back those after it, even if it needs no write itself.
		st.open = st.open && awaited == nil && (needs == nil || st.needs != nil)
		st.inForce = stored
		p.states[w.index] = st
	}
	return p
}

// prerequisites returns the writes of these children that another has to follow, or else one that it has to wait for.
func prerequisites(after []*wanted, states []state) (needs []int, awaited *wanted) {
	for _, earlier := range after {
		switch st := states[earlier.index]; {
		case !st.open:
			return nil, earlier
		case st.needs != nil:
			needs = append(needs, *st.needs)
		}
	}
	return needs, nil
}

// consider returns the write for one child, if it needs one that can be made now.
func (s *scope) consider(w *wanted, inv inventory, states []state, awaited *wanted) (*write, state) {
	live := inv[w.id]
	switch {
	case live == nil:
	case live.tie == taken:
		return nil, failing(ReasonNameTaken, "it already exists, and "+live.holder)
	case live.tie == unowned && !w.Adopt:
		return nil, failing(ReasonNameTaken, "it already exists, and was not made for this owner")
	case live.terminating() && w.isIrreplaceable():
		return nil, failing(ReasonLost, "it is being deleted, and will not be created again: save its data")
	case live.terminating():
		return nil, waiting(ReasonTerminating, "it is being deleted, and will be created again")
	case w.isGenerated():
		return s.keepGenerated(w, live, awaited)
	case w.CreateOnce && s.mayHaveRun(w, live):
		return nil, unknownRun
	case w.CreateOnce && live.stamp.StoppedFor == anotherJob && awaited != nil:
		return s.remark(w, live), waiting(ReasonDependency, "it waits for %s", awaited.id)
	case w.CreateOnce && live.stamp.StoppedFor == anotherJob:
		return s.resumption(w, live), judge(w, live.content)
	case w.CreateOnce:
		return s.remark(w, live), judge(w, live.content)
	}
	if w.unserved != nil {
		return s.remark(w, live), s.untilServed(w)
	}
	// To wait for a source that is written in this pass is not to be held back.
	held := awaited != nil && (live != nil || !lacksPlace(w, awaited, inv))
	var unwritten *wanted
	if len(w.sources) > 0 {
		var parts digestParts
		if parts, unwritten = w.currentParts(states); unwritten != nil {
			awaited = cmp.Or(w.holds, unwritten)
		} else {
			w = w.withDigest(w.unspent(parts.digest(), live))
			w.parts = parts
		}
	}
	var next *write
	switch {
	case live == nil:
		if st, barred := s.notAgain(w); barred {
			return nil, st
		}
		if next = s.createCounted(w); w.isRetry() {
			next = s.createSuspended(w)
		}
		next.repairs = held && w.isUnchanged()
	case unwritten != nil:
		next = &write{}
	case s.mayHaveRun(w, live):
		return nil, unknownRun
	default:
		next = s.update(scalingBack(w, live), live)
	}
	switch {
	case next == nil || next.cosmetic && (!held || !w.lacksRights(live)):
		return next, judge(w, live.content)
	case held && (!next.repairs || w.isFrozen()):
		return s.holdBack(w.scalingMeanwhile(live, states).undoingMeanwhile(live, states), live), whileHeld(w, live, awaited, states)
	case awaited != nil && !next.repairs:
		return s.remark(w, live), waiting(ReasonDependency, "it waits for %s", awaited.id)
	case slices.ContainsFunc(w.follows, hasPods):
		return stopFormer(w.follows)
	case w.crowdedOut && w.follows != nil:
		return nil, waiting(ReasonDependency, "it is created once %s is gone, since a quota has no room for both", w.follows[0].id)
	case next.immutable != "" && !w.Recreate:
		return s.remark(w, live), failing(ReasonImmutable, cannotChange(next.immutable))
	case next.immutable != "" && w.refusal != nil:
		return s.remark(w, live), notWritten(w.refusal)
	case next.immutable != "":
		return s.recreation(w, live, next.immutable)
	}
	// A cache may show as healthy what no longer is, and a refused patch may end in a deletion.
	next.Disruptive = next.Disruptive || len(w.after)+len(w.gates) > 0 || w.moves || len(w.follows) > 0 || w.Recreate && live != nil ||
		claimsOf(live) != nil
	return next, waiting(ReasonPending, "it is not up to date")
}
