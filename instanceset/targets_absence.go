package instanceset

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// timeToStart takes the place of [gate.Patience] for a pod that is starting on a revision
// that has worked. It may be replaying a log.
const timeToStart = 10 * time.Minute

// startEnds returns until when a pod that is not ready may just be starting, or zero.
func (m *member) startEnds() time.Time {
	if !m.live() || m.Ready || podupdate.Unschedulable(m.pod) || (!podupdate.NeverReady(m.pod) || m.broken()) && podupdate.RebootedAt(m.pod).IsZero() {
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{podupdate.StartedAt(m.pod).Add(timeToStart), podupdate.ProbesAllow(m.pod)}, time.Time.Compare)
}

// absence is how much of an outage the members that lack a node, or are starting, account for.
// Without half of them there is no quorum, whatever the template says.
type absence struct {
	// away are on a node that does not answer, or on none. The edit may find the placeable ones a node.
	away, placeable sets.Set[*member]
	voters          int
	// spent counts the other voters that edits may have cost. They count towards half.
	spent    int
	halfAway bool
	// startsEnd is when fewer than half will be away or starting, unless halfAway.
	startsEnd time.Time
	// anyPresent says that an outdated instance is not away, and anyRisked that one has left what had served.
	anyPresent, anyRisked bool
}

// votes reports whether a quorum may count an instance: it has run, and is not known to have left or to have yet to join.
func (inv *inventory) votes(m *member) bool {
	return m.hasRun() && !m.outside && (!m.doubted || m.mayNotHaveLeft()) && (m.wanted() || m.leaving && inv.roster.does(Leave))
}

func (e evidence) findAbsence() absence {
	inv := e.inv
	a, h := absence{away: sets.New[*member](), placeable: sets.New[*member]()}, inv.history
	alike, inVain := map[[2]string]bool{}, false
	var starts []time.Time
	voters := filter(inv.members, inv.votes)
	for _, m := range voters {
		a.anyRisked = a.anyRisked || m.current != "" && !e.hasServed(m)
		switch {
		// A kubelet that answers can overrun a grace period too.
		case m.live() && inv.silentFor(m, 0), inv.silentFor(m, time.Minute):
			a.away.Insert(m)
		case m.live() && podupdate.Unschedulable(m.pod):
			a.away.Insert(m)
			inVain = inVain || !m.outdated() && !e.hasServed(m)
			edit := [2]string{m.current, m.target}
			if _, known := alike[edit]; !known {
				own := h.Load(m.current)
				alike[edit] = !m.wanted() || !m.outdated() || own != nil && podupdate.SchedulesAlike(&own.Template, &m.rendered.Template)
			}
			if !alike[edit] {
				a.placeable.Insert(m)
			}
		case m.outdated():
			if a.anyPresent = a.anyPresent || m.wanted(); !inv.onStalledEdit(m) {
				starts = append(starts, m.startEnds())
			}
		}
	}
	if inVain {
		a.placeable = nil
	}
	a.voters, a.spent = len(voters), e.countSpent(voters, a.away)
	short := max(1, (a.voters+1)/2-a.spent) - len(a.away)
	if a.halfAway = short <= 0 && len(voters) > 0; short > 0 && short <= len(starts) {
		slices.SortFunc(starts, time.Time.Compare)
		a.startsEnd = starts[len(starts)-short]
	}
	return a
}

// countSpent counts the voters that may be down for a bad edit: one that had stalled, or one that
// they took while others were away. None is if the edit runs where the old revision cannot.
func (e evidence) countSpent(voters []*member, away sets.Set[*member]) int {
	h := e.inv.history
	var recorded, stalled, tried int
	var whileAway, editRuns, oldCannot bool
	for _, m := range voters {
		recorded = max(recorded, h.Absence(m.current).Spent, h.Absence(m.target).Spent)
		whileAway = whileAway || h.Absence(m.target).Ongoing
		switch {
		case away.Has(m) || !m.wanted() || m.current == "":
		case e.inv.onStalledEdit(m):
			stalled++
		case e.hasServed(m):
			oldCannot = oldCannot || m.outdated() && m.cannotRun()
		default:
			tried++
			editRuns = editRuns || !m.outdated() && m.live() && podupdate.Runs(m.pod) && !podupdate.Crashed(m.pod)
		}
	}
	if editRuns && oldCannot {
		return 0
	}
	return max(recorded, stalled+tried*count(whileAway))
}

// absenceOn returns what a target that has yet to serve is to record. Nothing on a pod says when
// its node came back, nor that an earlier edit had cost the instance before it took this one.
func (e evidence) absenceOn(target string) history.Absence {
	if e.outdatedUp {
		return history.Absence{}
	}
	h := e.inv.history
	recorded := h.Absence(target)
	if h.Stored(target) == nil { // it takes over from the edit before it
		for _, r := range h.OldestFirst() {
			if earlier := h.Absence(r.Hash); earlier.Ongoing || !recorded.Ongoing && earlier.Ended.After(recorded.Ended) {
				recorded = earlier
			}
		}
	}
	next := history.Absence{Spent: e.absence.spent, Ongoing: e.absence.halfAway}
	if !next.Ongoing {
		if next.Ended = recorded.Ended; recorded.Ongoing {
			next.Ended = e.inv.now
		}
	}
	return next
}

// absenceEnds returns when the members that are starting, or have come back, no longer explain an outage.
func (e evidence) absenceEnds(target string) time.Time {
	return slices.MaxFunc([]time.Time{e.absence.startsEnd, e.absenceOn(target).Ended.Add(timeToStart)}, time.Time.Compare)
}

// awaitsOthers keeps an untried edit off the members while absent ones explain the outage. If it is a
// bad edit, they then have their quorum once those are back. It is tried only where that costs nothing.
func (e evidence) awaitsOthers(p *policy, m *member) note {
	a := e.absence
	// A pod on a lost node can show nothing, and the quorum may need it as it was when it returns.
	silent := e.inv.silentFor(m, 0)
	if e.outdatedUp && !silent || e.trialOf(m).up > 0 || !e.hasServed(m) || e.goesBack(m) || m.restart || a.placeable.Has(m) {
		return note{}
	}
	first := !a.anyRisked && len(a.placeable) == 0
	wait := note{about: aboutUpdates, reason: ReasonQuorum}
	until := e.absenceEnds(m.target)
	switch away := silent || a.away.Has(m); {
	case first && away && !silent && !a.anyPresent, first && !away && (!p.hasQuorum() || m.cannotRun()):
		return note{}
	case a.halfAway:
		wait.message = fmt.Sprintf("%s keeps its revision while %d of %d instances are on lost nodes or on none", m.name, len(a.away), a.voters)
	case e.inv.now.Before(until):
		wait.recheck = until.Sub(e.inv.now)
		wait.message = fmt.Sprintf("%s keeps its revision until the instances that are starting have had time to serve", m.name)
	case away:
		wait.message = fmt.Sprintf("%s keeps its revision until it has a node that answers, or an updated pod is available", m.name)
	default:
		return note{}
	}
	wait.message += ". To update it all the same, give the pod the annotation " + RestartAnnotationKey
	return wait
}
