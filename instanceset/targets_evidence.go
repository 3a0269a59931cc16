package instanceset

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// trial is how the instances that have reached their target are doing.
type trial struct {
	up, down int
	// running counts the pods whose containers run and have not crashed, ready or not.
	running, crashed int
}

func (t trial) with(m *member, up bool) trial {
	crashed := m.live() && podupdate.Crashed(m.pod)
	return trial{t.up + count(up), t.down + count(!up), t.running + count(m.live() && podupdate.Runs(m.pod) && !crashed), t.crashed + count(crashed)}
}

// templateEdit is what one edit made of one template.
type templateEdit struct {
	template string
	number   int64
}

// evidence is what the pods say about the edits that they are on. It goes by the
// number of a revision and not its hash, since one edit brings a revision for
// each template, or with Options.Customize for each instance.
type evidence struct {
	inv      *inventory
	needRole bool
	// The rest is zero unless an instance is outdated.
	byEdit     map[int64]trial
	byTemplate map[*group]trial
	// served holds the edits on which an instance serves now, and outdatedUp says
	// that an outdated one does.
	served     sets.Set[templateEdit]
	outdatedUp bool
	failures   failures
	// triedBefore holds the targets that were tried under an earlier owner, as before a backup or an adoption.
	triedBefore sets.Set[string]
	// These three are zero while an outdated instance serves. stillFaulty holds the templates
	// whose target is not taken for the fix of an outage, since it is like an edit that has failed.
	stillFaulty sets.Set[*group]
	absence     absence
	breakdown   breakdown
	// untried is the last edit that an outdated instance awaits and that has yet to serve.
	untried int64
}

func weighEvidence(p *policy, inv *inventory) evidence {
	e := evidence{inv: inv, needRole: len(p.roles) > 0 && !inv.rolesOptional && inv.anyRoleReported()}
	if !slices.ContainsFunc(inv.wanted, (*member).outdated) {
		return e
	}
	e.byEdit, e.byTemplate, e.served = map[int64]trial{}, map[*group]trial{}, sets.New[templateEdit]()
	e.triedBefore = sets.New[string]()
	for _, m := range inv.wanted {
		number, up := inv.history.Number(m.current), e.up(m)
		if m.current == m.target && !m.refused && !inv.lacksNodeAnyway(m) {
			e.byEdit[number], e.byTemplate[m.template] = e.byEdit[number].with(m, up), e.byTemplate[m.template].with(m, up)
		}
		if m.resumes || m.current == m.target && m.pod != nil && !inv.scope.controls(m.pod) {
			e.triedBefore.Insert(m.target)
		}
		if up {
			e.served.Insert(templateEdit{m.templateName, number})
			e.outdatedUp = e.outdatedUp || m.outdated()
		}
		if m.outdated() && inv.history.Proof(m.target) != history.Served {
			e.untried = max(e.untried, inv.history.Number(m.target))
		}
	}
	if !e.outdatedUp {
		e.absence, e.breakdown, e.stillFaulty = e.findAbsence(), inv.findBreakdown(), inv.findStillFaulty()
	}
	// The one that tried the edit may be the one that is scaled in.
	for _, m := range inv.unwanted() {
		if m.live() && !m.Ready && inv.history.Stored(m.current) != nil && inv.history.Proof(m.current) != history.Served {
			e.byEdit[inv.history.Number(m.current)] = e.byEdit[inv.history.Number(m.current)].with(m, false)
		}
	}
	e.failures = e.findFailures()
	return e
}

// lacksNodeAnyway reports whether an instance that no quorum counts has no node, and would have
// none on the revision that the others are on. It says nothing about its own.
func (inv *inventory) lacksNodeAnyway(m *member) bool {
	return m.live() && podupdate.Unschedulable(m.pod) && !inv.votes(m) && inv.schedulesAsOthers(m)
}

func (inv *inventory) schedulesAsOthers(m *member) bool {
	at := slices.IndexFunc(inv.wanted, func(other *member) bool { return other.templateName == m.templateName && other.outdated() })
	if at < 0 {
		return false
	}
	old, own := inv.history.Load(inv.wanted[at].current), inv.history.Load(m.current)
	return old != nil && own != nil && podupdate.SchedulesAlike(&old.Template, &own.Template)
}

// editedSince reports whether the template of an instance has had an edit after the one that it is on.
func (inv *inventory) editedSince(m *member) bool {
	at := slices.IndexFunc(inv.wanted, func(other *member) bool { return other.templateName == m.templateName })
	return at >= 0 && inv.history.Number(inv.wanted[at].target) > inv.history.Number(m.current)
}

// failedToStart tells a pod that is broken from one that is slow, or on a lost node.
func (m *member) failedToStart(now time.Time) bool {
	if !m.live() || m.Ready || !podupdate.UnansweredSince(m.pod).IsZero() {
		return false
	}
	return m.broken() || now.Sub(podupdate.RestartedAt(m.pod)) >= timeToStart
}

// broken reports whether a container of its pod has crashed or cannot start.
func (m *member) broken() bool {
	reason, container := podupdate.Complaint(m.pod)
	return container != "" && reason != "ContainerCreating" || m.ended() || podupdate.Crashed(m.pod)
}

func (e evidence) up(m *member) bool {
	return m.Available && !m.outside && (m.role != "" || !e.needRole)
}

func (e evidence) trialOf(m *member) trial {
	return cmp.Or(e.byTemplate[m.template], e.byEdit[e.inv.history.Number(m.target)])
}

// hasServed reports whether the revision that an instance is on has ever worked. If that
// is lost, or a restore from backup has yet to bring it, only a crash speaks against it.
// If the proof of it went with an earlier owner, so does a container that cannot start.
func (e evidence) hasServed(m *member) bool {
	h := e.inv.history
	return h.Proof(m.current) == history.Served || e.served.Has(templateEdit{m.templateName, h.Number(m.current)}) ||
		m.outdated() && (m.live() && h.Load(m.current) == nil && !m.ended() && !podupdate.Crashed(m.pod) ||
			h.Proof(m.current) == history.Inherited && (m.pod == nil && h.FailingSince(m.current).IsZero() || m.pod != nil && !m.broken()))
}

// suspect reports whether an outdated instance's target is failing where its own
// revision has worked. A rollback is suspect only beside pods that serve. What may be
// the fix is only if it does not even run, unless both crash, as they may for want of peers.
func (e evidence) suspect(m *member) bool {
	t := e.trialOf(m)
	excused := t.running > 0 && e.overtaken(m) || e.mayBeTheFix(m) && (t.running > 0 || !m.live() || t.crashed > 0 && podupdate.Crashed(m.pod) && !podupdate.Runs(m.pod))
	return t.down > 0 && t.up == 0 && e.hasServed(m) && !excused && (e.outdatedUp || !e.goesBack(m))
}

// goesBack reports whether the target is a rollback, and not from what has worked to what never has.
// The order alone does not tell, since an owner that is restored before its revisions numbers its own from 1.
func (e evidence) goesBack(m *member) bool {
	h := e.inv.history
	return e.inv.rollsBack(m) && (h.Proof(m.target) == history.Served || h.Proof(m.current) != history.Served)
}

// safeToLeave reports whether an outdated instance that is down loses nothing by
// giving up its revision: that has never worked, or the target is known to.
func (e evidence) safeToLeave(m *member) bool {
	return !e.hasServed(m) || e.trialOf(m).up > 0 || e.goesBack(m) && !e.suspect(m)
}
