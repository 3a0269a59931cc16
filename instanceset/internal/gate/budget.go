package gate

import (
	"fmt"
	"math"
	"slices"
)

// budget counts the members, and the voters, that are down.
type budget struct {
	set      *Set
	place    map[int]int // in the update order, by member
	needRole bool

	down      int
	unmade    int // of those: it has never run, and so has no role
	firstDown *Member
	last      *Member // of those that this pass takes down

	voters, votersDown int
	roleless           int // serving, but perhaps not in the quorum
	quorum             bool

	waves []int // by place in the update order; nil unless best-effort
	wave  int
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func newBudget(set *Set) *budget {
	b := &budget{set: set, place: make(map[int]int, len(set.Order))}
	b.needRole = len(set.Roles) > 0 && !set.RolesOptional && (set.anyRoleReported() || set.Strategy != Serial)
	b.quorum = set.Strategy != Parallel && set.hasVoters()
	for at, i := range set.Order {
		m := &set.Members[i]
		b.place[i] = at
		// An undeclared role is no proof of a vote to spare.
		b.voters += count(m.mayVote() && (m.Role.Declared || !m.Role.Reported || !b.serves(m)))
		if b.serves(m) {
			b.roleless += count(b.lacksRole(m))
			continue
		}
		b.down, b.unmade = b.down+1, b.unmade+count(!m.HasRun && m.Pod == Absent)
		b.votersDown += count(m.mayVote())
		if b.firstDown == nil || b.firstDown.Due {
			b.firstDown = m
		}
	}
	if set.Strategy == BestEffort {
		b.waves = waves(set)
	}
	return b
}

// serves reports whether a member is available and, if updated, has rejoined.
func (b *budget) serves(m *Member) bool {
	return m.Available && (m.Role.Reported || m.Outdated || !b.needRole)
}

func (b *budget) lacksRole(m *Member) bool { return !m.Role.Reported && !b.set.RolesOptional }

func (b *budget) othersDown(m *Member) int { return b.down - count(!b.serves(m)) }

// inBatch reports whether the member strategy lets the member at a place in the
// order go in the same pass as those taken so far.
func (b *budget) inBatch(at int) bool {
	return b.set.Strategy == Parallel || b.waves != nil && b.waves[at] == b.wave
}

// exceeded says which limit taking a member down would pass, if any.
func (b *budget) exceeded(m *Member) (reason, why string) {
	if b.othersDown(m) >= b.set.MaxUnavailable {
		return reasonMaxUnavailable, fmt.Sprintf("maxUnavailable is %d%s", b.set.MaxUnavailable, culprit(b.firstDown))
	}
	if !b.quorum || !m.mayVote() {
		return "", ""
	}
	missing, first := b.votersDown-count(!b.serves(m)), b.firstDown
	// Pods without a role cannot wait for each other: there might be no others.
	if m.Role.Reported && b.roleless > 0 {
		if missing += b.roleless; first == nil {
			at := slices.IndexFunc(b.set.Order, func(i int) bool { return !b.set.Members[i].Role.Reported })
			first = &b.set.Members[b.set.Order[at]]
		}
	}
	if spare := max(1, (b.voters-1)/2); missing >= spare {
		return reasonQuorum, fmt.Sprintf("%d voters can spare %d%s", b.voters, spare, culprit(first))
	}
	return "", ""
}

func culprit(m *Member) string {
	if m == nil {
		return ""
	}
	return ", and " + m.Name + " " + m.Trouble
}

func (b *budget) take(member int) {
	b.last = &b.set.Members[member]
	if b.serves(b.last) {
		b.down++
		b.votersDown += count(b.last.mayVote())
		b.roleless -= count(b.lacksRole(b.last))
	}
	if b.waves != nil {
		b.wave = b.waves[b.place[member]]
	}
}

// waves splits the update order into four: the pods below every voter, the two
// halves of the rest below the top priority, and the top priority.
func waves(set *Set) []int {
	top, lowestVoter := math.MinInt, math.MaxInt
	for _, role := range set.Roles {
		if top = max(top, role.Priority); role.Votes {
			lowestVoter = min(lowestVoter, role.Priority)
		}
	}
	var first, last int // the middle is Order[first:last]
	for _, i := range set.Order {
		first += count(set.Members[i].Role.Priority < min(lowestVoter, top))
		last += count(set.Members[i].Role.Priority < top)
	}
	half := first + (last-first)/2
	list := make([]int, len(set.Order))
	for i := range list {
		list[i] = count(i >= first) + count(i >= half) + count(i >= last)
	}
	return list
}
