package instanceset

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// standing is an instance's place in the service.
type standing struct {
	state MemberState // empty if it is no member, or if that is not known
	// outside says that the service is known not to count it as a full member.
	// roleless says that it lacks the role that all should have.
	outside, roleless bool
	// doubted says that the service is silent, and was last known not to count it.
	doubted bool
	founder bool
	// stray says that it may be of a template that was removed, or of another set.
	stray bool
	// pivotal says that the quorum cannot spare it, or could not once it has joined.
	pivotal bool
}

// unjoined reports whether it is not known to play its part, though its pod may be ready.
func (s standing) unjoined() bool {
	return s.outside || s.doubted || s.roleless
}

// outsideKey marks an instance that has yet to join, or is to leave: as a label on its
// pod, which a [DisruptionBudget] then leaves out, and as an annotation on its PVCs.
const outsideKey = "reconcilekit.io/outside"

// unbudgeted is the value of the label that a [DisruptionBudget] leaves out.
const unbudgeted = "true"

// outsideLabel is the label's value. It cannot change at the moment that the pod gains or
// loses its vote, so a budget goes on covering one whose eviction could then cost the quorum.
// Counting that one as up lets no other go, since the budget is spent even so.
func (s standing) outsideLabel() string { return pick(s.pivotal, "pivotal", unbudgeted) }

// roster is Options.Membership, held against the set. It is zero without one.
type roster struct {
	*Membership
	// known says that the service has answered, and joined how many of the instances are full members.
	known  bool
	joined int
	// begun says that some instance has run.
	begun bool
	// backAt is when a full member last started or became ready.
	backAt time.Time
}

func (ms *Membership) validate() (errs field.ErrorList) {
	if ms == nil {
		return nil
	}
	path := field.NewPath("options", "Membership")
	for i, kind := range ms.Skip {
		errs = append(errs, oneOf(path.Child("Skip").Index(i), kind, Prepare, Join, Switchover, Leave)...)
	}
	for _, name := range slices.Sorted(maps.Keys(ms.Members)) {
		if state := ms.Members[name]; state != MemberPrepared && state != MemberJoined {
			errs = append(errs, field.NotSupported(path.Child("Members").Key(name), state, []MemberState{MemberPrepared, MemberJoined}))
		}
	}
	return errs
}

// does reports whether an action can ever be due.
func (ms *Membership) does(kind ActionKind) bool { return ms != nil && !slices.Contains(ms.Skip, kind) }

// dismisses reports whether instances that go must leave the service first.
func (inv *inventory) dismisses(p *policy) bool {
	return inv.scope.opts.Membership.does(Leave) && !p.stop && inv.scope.set.Spec.replicas() > 0
}

// mayStillBelong reports whether an instance goes without the service being told.
func (inv *inventory) mayStillBelong(p *policy, m *member) bool {
	return inv.roster.does(Leave) && !inv.dismisses(p) && !m.takenToHaveLeft()
}

// listedByService returns the names in the membership that this set could have given.
// One may be all that is left of an instance.
func (inv *inventory) listedByService(p *policy) (names []string) {
	if !inv.dismisses(p) {
		return nil
	}
	prefix := inv.scope.set.Name + "-"
	for name := range inv.scope.opts.Membership.Members {
		if _, _, ok := splitExactName(name); ok && strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}

// markStrays finds the members that only the service knows of, and that no template names. One
// that the last status had under a template is ours. Any other may be another set's.
func (inv *inventory) markStrays() {
	stems, last := sync.OnceValue(inv.stems), inv.scope.set.Status.InstanceStatus
	for _, m := range inv.unwanted() {
		if m.hasRun() || stems().Has(m.stem()) {
			continue
		}
		if at := slices.IndexFunc(last, func(in InstanceStatus) bool { return in.PodName == m.name }); at >= 0 {
			m.templateName = last[at].TemplateName
		}
		m.stray = m.templateName == DefaultTemplateName
	}
}

// whoseIsIt is the obstacle to removing a stray.
func (m *member) whoseIsIt() note {
	return note{about: aboutReady, reason: ReasonUnknownMember, stalls: true, message: m.name + " is a member of the service, and no template names it, so it counts as down. " +
		"To have it leave, list its template with no replicas. If it is another set's, leave it out of Members"}
}

// stems returns what the set's templates put before an ordinal.
func (inv *inventory) stems() sets.Set[string] {
	set := inv.scope.set
	stems := sets.New(set.Name)
	for _, t := range inv.allocation.templates {
		if t.Name != DefaultTemplateName && !set.Spec.FlatInstanceOrdinal {
			stems.Insert(set.Name + "-" + t.Name)
		}
	}
	return stems
}

// takeRoll gives each member its standing.
func (inv *inventory) takeRoll(p *policy) roster {
	r := roster{Membership: inv.scope.opts.Membership}
	if p.allHaveRoles && inv.anyRoleReported() {
		for _, m := range inv.wanted {
			m.roleless = m.role == ""
		}
	}
	if r.Membership == nil {
		return r
	}
	inv.markStrays()
	// An answer that names none of our instances is more likely a slip than the truth.
	r.known = r.Members != nil && len(r.Members) == 0 || slices.ContainsFunc(inv.members, func(m *member) bool { return r.Members[m.name] != "" && !m.stray })
	for _, m := range inv.members {
		if r.known {
			m.state = r.Members[m.name]
		}
		m.outside = r.known && m.state != MemberJoined
		m.doubted = !r.known && m.markedOutside && !m.wasSeenToJoin()
		r.joined += count(m.state == MemberJoined)
		if m.state == MemberJoined && m.live() {
			since := podupdate.RestartedAt(m.pod)
			if m.Ready {
				since, _ = podupdate.ReadySince(m.pod)
			}
			if since.After(r.backAt) {
				r.backAt = since
			}
		}
		r.begun = r.begun || m.hasRun() || m.foreignPod != nil
		// One that went while the set was stopped has yet to leave, and the quorum may need it until then.
		belongs := m.state != "" || !r.known && m.departed && !m.takenToHaveLeft() && len(m.pvcs) > 0
		if belongs && !m.wanted() && !m.moving() && m.foreignPod == nil && inv.dismisses(p) {
			m.leaving, m.departed = true, false
		}
		if !m.wanted() && m.leaving {
			m.offered = inv.untakenPVCs()[m.name]
		}
	}
	if len(r.Members) == 0 {
		if founder := inv.founder(); founder != nil {
			founder.founder = true
		}
	}
	for _, m := range inv.pivotal(p, r.known) {
		m.pivotal = true
	}
	return r
}

// pivotal returns the voters that are up if none of them can be spared, or the instance that is to be the second.
func (inv *inventory) pivotal(p *policy, known bool) []*member {
	voters := filter(inv.members, func(m *member) bool {
		presumed := !known && (m.wanted() && m.hasRun() || m.leaving) && (!m.doubted || m.mayNotHaveLeft())
		return p.hasQuorum() && (m.state == MemberJoined || presumed) && !p.lacksVote(m.role)
	})
	switch up := filter(voters, func(m *member) bool { return m.Ready }); {
	case len(voters) == 1:
		outside := filter(inv.wanted, func(m *member) bool { return m.outside })
		running := filter(outside, func(m *member) bool { return m.live() && (m.Ready || podupdate.Runs(m.pod)) })
		return append(running, outside...)[:min(1, len(outside))]
	case len(voters) == 2:
		return voters
	case 2*(len(up)-1) <= len(voters):
		return up
	}
	return nil
}

// founder is the one instance that has data, or else the first.
func (inv *inventory) founder() *member {
	switch have := filter(inv.members, func(m *member) bool {
		return m.pod != nil || m.foreignPod != nil || len(m.pvcs) > 0 && (m.wanted() || !m.toldToLeave)
	}); {
	case len(have) > 1 || inv.othersHaveRun():
	case len(have) == 1 && have[0].wanted() && !have[0].toldToLeave:
		return have[0]
	case len(have) == 0 && len(inv.wanted) > 0:
		return inv.wanted[0]
	}
	return nil
}

// serves reports whether the pod is ready and, as far as is known, a full member.
func (m *member) serves() bool { return m.Ready && !m.outside && !m.doubted }

// estranged reports whether the service has forgotten an instance that has data, and not at
// our request. It cannot join with that data, which only a person may give up.
func (inv *inventory) estranged(m *member) bool {
	r := inv.roster
	return m.outside && m.state == "" && r.joined > 0 && r.FreshVolumes && r.does(Prepare) && !m.toldToLeave && !all(m.pvcs, terminating)
}

// wasSeenToJoin reports whether its pod has lost the mark that a PVC of it may still have.
func (m *member) wasSeenToJoin() bool {
	return m.live() && m.Ready && !m.arriving() && !m.toldToLeave && m.pod.Labels[outsideKey] == ""
}

// mayNotHaveLeft reports whether a full member was told to leave before the service fell silent.
func (m *member) mayNotHaveLeft() bool { return m.doubted && m.toldToLeave && !m.leftUnjoined }

// hasLeft reports whether the service has forgotten an instance at our request.
func (m *member) hasLeft() bool { return m.toldToLeave && m.outside && m.state == "" }
