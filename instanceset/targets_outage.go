package instanceset

import (
	"maps"
	"slices"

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

// sparesLeader keeps an untried edit off a leader that has lost readiness and still runs, until the
// progress deadline. It may only be busy, and a bad edit would turn that into an outage that lasts.
func (e evidence) sparesLeader(p *policy, m *member) note {
	if !p.role(m.role).Leads || m.Ready || m.restart || m.broken() || len(e.inv.wanted) == 1 || e.safeToLeave(m) {
		return note{}
	}
	left, _ := e.inv.timeToServe(p, m)
	if left <= 0 {
		return note{}
	}
	return note{about: aboutUpdates, reason: ReasonNotReady, recheck: left, message: m.name +
		" leads, and may recover: it keeps its revision until the progress deadline. To update it all the same, give the pod the annotation " + RestartAnnotationKey}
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
