package instanceset

import (
	"cmp"
	"math"
	"slices"
)

// progress is how far the instances of one template have come.
type progress struct {
	// oldest is the oldest revision that an outdated instance is on, and
	// shareable the oldest that a new instance could be put on too.
	oldest, shareable *record

	outdatedLive int
	updated      trial
}

func (p *planner) measureProgress() (outdated int) {
	older := func(have, other *record) *record {
		if have == nil || other.number < have.number {
			return other
		}
		return have
	}
	for i := range p.wanted {
		in, g := &p.wanted[i], p.wanted[i].template
		if !in.outdated() {
			continue
		}
		outdated++
		g.outdatedLive += count(in.live())
		if r := p.history.stored(in.current); r != nil {
			g.oldest = older(g.oldest, r)
			if r.annotation(customizedAnnotation) == "" {
				g.shareable = older(g.shareable, r)
			}
		}
	}
	return outdated
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// admit decides which instances may have their target.
//
// The canary limit counts the instances that have moved, and is not a position
// in the update order: that order changes with the roles, and each change would
// let one more through.
func (p *planner) admit() {
	updating := p.measureProgress() > 0
	if updating {
		p.weighEvidence()
	}
	limited := updating && p.policy.canary != unlimited
	for i := range p.wanted {
		in := &p.wanted[i]
		if limited {
			in.admitted = in.current == in.target || p.rollsBack(in)
		} else {
			in.admitted = !p.policy.onDelete || !in.live() || !in.outdated()
		}
	}
	if !limited {
		return
	}
	free := p.policy.canary - p.moved()
	if free <= 0 {
		return
	}
	order := p.updateOrder()
	for _, eligible := range []func(*instance) bool{p.goesFirst, (*instance).live} {
		for _, in := range order {
			if free > 0 && !in.admitted && eligible(in) {
				in.admitted = true
				free--
			}
		}
	}
}

// rollsBack reports whether the target is older than the instance's revision.
// Unused revisions are deleted, so other instances are still running it.
func (p *planner) rollsBack(in *instance) bool {
	return in.outdated() && p.history.number(in.target) < p.history.number(in.current)
}

// moved counts the instances that the rollout in progress has updated. Those
// whose template it does not change are on a revision from before it began.
func (p *planner) moved() (n int) {
	began := int64(math.MaxInt64)
	for i := range p.wanted {
		if in := &p.wanted[i]; in.outdated() && !p.rollsBack(in) {
			began = min(began, p.history.number(in.target))
		}
	}
	for i := range p.wanted {
		in := &p.wanted[i]
		n += count(in.current == in.target && p.history.number(in.target) >= began)
	}
	return n
}

// goesFirst picks the instances that an earlier canary left broken. One that
// merely lost its pod comes back as it was, unless its template has no pod left
// to try the target on.
func (p *planner) goesFirst(in *instance) bool {
	g := in.template
	earlierCanary := g.oldest != nil && p.history.number(in.current) > g.oldest.number
	return in.outdated() && (!in.ready && earlierCanary || !in.live() && g.outdatedLive == 0)
}

// blueprintFor returns the revision to create an instance's pod on.
func (p *planner) blueprintFor(in *instance) *blueprint {
	if in.admitted && !p.suspect(in) {
		return in.rendered.blueprint
	}
	old := p.history.load(in.current)
	if old == nil && in.template.shareable != nil {
		old = p.history.load(in.template.shareable.hash)
	}
	if old == nil || slices.ContainsFunc(old.Claims, func(v claimVolume) bool {
		return p.claimOf(in, v) == nil && in.rendered.claimTemplate(v) == nil
	}) {
		return in.rendered.blueprint
	}
	return old
}

// updateOrder sorts the wanted instances, and any others given, by ascending
// priority and then from the last name to the first.
func (p *planner) updateOrder(others ...*instance) []*instance {
	order := append(make([]*instance, 0, len(others)+len(p.wanted)), others...)
	for i := range p.wanted {
		order = append(order, &p.wanted[len(p.wanted)-1-i])
	}
	for _, in := range order {
		role, _ := p.policy.role(in.role)
		in.priority = role.UpdatePriority
	}
	slices.SortFunc(order, func(a, b *instance) int {
		if a.priority != b.priority {
			return cmp.Compare(a.priority, b.priority)
		}
		return compareNames(b, a)
	})
	return order
}
