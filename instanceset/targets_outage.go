package instanceset

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// mayBeTheFix reports whether the target came while all that it replaces was down,
// and that has not served since. Otherwise it may well be the cause: members that
// lose their quorum all stop being ready. One that a restore brings is older than the outage.
func (e evidence) mayBeTheFix(m *member) bool {
	h := e.inv.history
	return e.byEdit != nil && !e.outdatedUp && (h.Stored(m.target) == nil && !e.triedBefore.Has(m.target) && !e.stillFaulty.Has(m.template) || h.Proof(m.target) == history.Repair)
}

// findStillFaulty looks for an edit that was tried while others served, and never has. A later one
// that keeps its images, or its whole pod spec as a new digest does, mends no outage that came since.
func (inv *inventory) findStillFaulty() sets.Set[*group] {
	h, good, tried, faulty := inv.history, map[*group]*history.Blueprint{}, map[*group]*member{}, sets.New[*group]()
	for _, m := range inv.wanted {
		switch {
		case inv.onStalledEdit(m):
			tried[m.template] = m
		case m.outdated() && h.Stored(m.current) != nil && h.Proof(m.current) == history.Served:
			good[m.template] = h.Load(m.current)
		}
	}
	sameImages := func(a, b *corev1.PodSpec) bool { return maps.Equal(podupdate.Images(a), podupdate.Images(b)) }
	sameSpec := func(a, b *corev1.PodSpec) bool { return equality.Semantic.DeepEqual(a, b) }
	for g, m := range tried {
		old, failing, next := good[g], h.Load(m.current), h.Load(m.target)
		if old == nil || failing == nil || next == nil {
			continue
		}
		for _, same := range []func(a, b *corev1.PodSpec) bool{sameImages, sameSpec} {
			if same(&next.Template.Spec, &failing.Template.Spec) && !same(&old.Template.Spec, &failing.Template.Spec) {
				faulty.Insert(g)
			}
		}
	}
	return faulty
}

// onStalledEdit reports whether an instance is on an earlier edit, which was tried while others served and never has.
func (inv *inventory) onStalledEdit(m *member) bool {
	proof := inv.history.Proof(m.current)
	return m.wanted() && m.outdated() && inv.history.Stored(m.current) != nil && (proof == history.Unproven || proof == history.Failed)
}

// breakdown is when half of the members cannot even run on the revision that they are to leave.
type breakdown struct {
	half bool
	// early says that this began before any updated pod had had its time to start.
	early bool
}

func (m *member) cannotRun() bool { return m.live() && m.broken() && !podupdate.Runs(m.pod) }

func (inv *inventory) findBreakdown() breakdown {
	voters := filter(inv.members, inv.votes)
	// One that keeps crashing also runs for moments.
	down := filter(voters, func(m *member) bool {
		return m.outdated() && (m.cannotRun() || m.live() && podupdate.Crashed(m.pod) && podupdate.RebootedAt(m.pod).IsZero() && podupdate.JustRestarted(m.pod, inv.now))
	})
	if len(down) == 0 || 2*len(down) < len(voters) {
		return breakdown{}
	}
	began := podupdate.DownSince(slices.MinFunc(down, func(a, b *member) int { return podupdate.DownSince(a.pod).Compare(podupdate.DownSince(b.pod)) }).pod)
	return breakdown{half: true, early: all(inv.wanted, func(m *member) bool {
		return m.outdated() || !m.live() || !podupdate.NeverReady(m.pod) || m.startEnds().After(began)
	})}
}

// overtaken reports whether an instance's revision broke down under an update that nothing speaks
// against. The updated pods then only lack a quorum, which the old revision can never give them.
func (e evidence) overtaken(m *member) bool {
	return e.breakdown.half && m.cannotRun() && (e.breakdown.early || e.inv.history.Proof(m.target) == history.Served)
}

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
	// spent counts the other voters that an earlier edit has cost. They count towards half.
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
	alike, inVain, spentBefore := map[[2]string]bool{}, false, 0
	var starts []time.Time
	voters := filter(inv.members, inv.votes)
	for _, m := range voters {
		a.anyRisked = a.anyRisked || m.current != "" && !e.hasServed(m)
		spentBefore = max(spentBefore, h.Absence(m.current).Spent, h.Absence(m.target).Spent)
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
			if a.anyPresent = a.anyPresent || m.wanted(); inv.onStalledEdit(m) {
				a.spent++
			} else {
				starts = append(starts, m.startEnds())
			}
		}
	}
	if inVain {
		a.placeable = nil
	}
	if a.voters, a.spent = len(voters), max(a.spent, spentBefore); e.breakdown.half && e.breakdown.early {
		a.spent = 0 // the rest could not give them a quorum
	}
	short := max(1, (a.voters+1)/2-a.spent) - len(a.away)
	if a.halfAway = short <= 0 && len(voters) > 0; short > 0 && short <= len(starts) {
		slices.SortFunc(starts, time.Time.Compare)
		a.startsEnd = starts[len(starts)-short]
	}
	return a
}

// absenceOn returns what a target that has yet to serve is to record. Nothing on a pod says when
// its node came back, nor that an earlier edit had cost the instance before it took this one.
func (e evidence) absenceOn(target string) history.Absence {
	if e.outdatedUp {
		return history.Absence{}
	}
	recorded := e.inv.history.Absence(target)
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
