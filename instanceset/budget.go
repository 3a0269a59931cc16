package instanceset

import (
	"fmt"
	"math"
	"slices"
)

// budget tracks how many instances, and how many voters, a pass may take down.
// It is worked out from the pods alone, so it holds across passes and crashes.
type budget struct {
	policy   *policy
	order    []*instance
	needRole bool

	down, taken int
	firstDown   *instance
	last        *instance // of those taken

	// A pod with no known role might be a voter, so it counts as one. While it
	// is down, that errs on the safe side.
	voters, votersDown int
	roleless           int // settled, but perhaps not in the quorum
	quorum             bool

	waves []int // by place in order; nil unless best-effort
	wave  int
}

func newBudget(p *policy, order []*instance) *budget {
	b := &budget{policy: p, order: order}
	anyRole := slices.ContainsFunc(order, func(in *instance) bool { return in.role != "" })
	b.needRole = len(p.roles) > 0 && (anyRole || p.members != SerialUpdateStrategy)
	for _, role := range p.roles {
		b.quorum = b.quorum || role.ParticipatesInQuorum && p.members != ParallelUpdateStrategy
	}
	for _, in := range order {
		// An undeclared role is no proof of a vote to spare.
		_, known := p.role(in.role)
		b.voters += count(b.votes(in) && (known || in.role == "" || !b.settled(in)))
		if b.settled(in) {
			b.roleless += count(in.role == "")
			continue
		}
		b.down++
		b.votersDown += count(b.votes(in))
		if b.firstDown == nil || b.firstDown.due() {
			b.firstDown = in
		}
	}
	if p.members == BestEffortParallelUpdateStrategy {
		b.waves = waves(p, order)
	}
	return b
}

// settled reports whether an instance is available and, if updated, has rejoined.
func (b *budget) settled(in *instance) bool {
	return in.available && (in.role != "" || in.outdated() || !b.needRole)
}

func (b *budget) votes(in *instance) bool {
	role, known := b.policy.role(in.role)
	return !known || role.ParticipatesInQuorum
}

// inBatch reports whether the member strategy lets order[i] go in the same pass
// as those taken so far.
func (b *budget) inBatch(i int) bool {
	switch {
	case b.taken == 0:
		return true
	case b.waves != nil:
		return b.waves[i] == b.wave
	}
	return b.policy.members == ParallelUpdateStrategy
}

// refuse says why an instance may not be taken down, if it may not.
func (b *budget) refuse(in *instance) (reason, why string) {
	self := count(!b.settled(in))
	if b.down-self >= b.policy.maxUnavailable {
		return ReasonMaxUnavailable, fmt.Sprintf("maxUnavailable is %d%s", b.policy.maxUnavailable, b.culprit(b.firstDown))
	}
	if !b.quorum || !b.votes(in) {
		return "", ""
	}
	missing, culprit := b.votersDown-self, b.firstDown
	// Pods without a role cannot wait for each other: there might be no others.
	if in.role != "" && b.roleless > 0 {
		missing += b.roleless
		if culprit == nil {
			culprit = b.order[slices.IndexFunc(b.order, func(in *instance) bool { return in.role == "" })]
		}
	}
	if spare := max(1, (b.voters-1)/2); missing >= spare {
		return ReasonQuorum, fmt.Sprintf("%d voters can spare %d%s", b.voters, spare, b.culprit(culprit))
	}
	return "", ""
}

func (b *budget) culprit(in *instance) string {
	if in == nil {
		return ""
	}
	return ", and " + in.name + " " + in.trouble()
}

func (b *budget) take(i int) {
	if in := b.order[i]; b.settled(in) {
		b.down++
		b.votersDown += count(b.votes(in))
		b.roleless -= count(in.role == "")
	}
	b.last = b.order[i]
	if b.taken++; b.waves != nil {
		b.wave = b.waves[i]
	}
}

// waves splits the update order into four: the pods below every voter, the two
// halves of the rest below the top priority, and the top priority.
func waves(p *policy, order []*instance) []int {
	top, lowestVoter := math.MinInt, math.MaxInt
	for _, role := range p.roles {
		top = max(top, role.UpdatePriority)
		if role.ParticipatesInQuorum {
			lowestVoter = min(lowestVoter, role.UpdatePriority)
		}
	}
	var first, last int // the middle is order[first:last]
	for _, in := range order {
		first += count(in.priority < min(lowestVoter, top))
		last += count(in.priority < top)
	}
	half := first + (last-first)/2
	list := make([]int, len(order))
	for i := range list {
		list[i] = count(i >= first) + count(i >= half) + count(i >= last)
	}
	return list
}
