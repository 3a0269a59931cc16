package instanceset

import (
	"slices"

	"github.com/reconcilekit/reconcilekit/internal/interval"
)

// markMoves finds the pods of a flat set whose ordinal passes from one named
// template to another. Such an instance loses its pod, but keeps its name and
// its claims. To the database that is a restart, so it is paced like an update
// and not like scaling in.
func (p *planner) markMoves() (moving []*instance) {
	if len(p.allocation.short) == 0 || p.policy.stop {
		return nil
	}
	var spans []interval.Span
	for _, s := range p.allocation.short {
		spans = append(spans, s.ordinals.set()...)
	}
	awaited := interval.Union(spans)
	for _, in := range p.unwanted {
		if in.pod != nil && in.stem() == p.set.Name && awaited.Has(in.ordinal) && !p.offline.Has(in.name) {
			in.moving, moving = true, append(moving, in)
		}
	}
	return moving
}

// decideMoves deletes the moving pods that are down anyway, or else one more.
func (p *planner) decideMoves(moving []*instance) {
	if len(moving) == 0 {
		return
	}
	for _, in := range moving {
		if in.live() && !in.ready && !p.held(in, ReasonMove, &p.report.ready) {
			p.act(in, deletePod, ReasonMove, nil)
		}
	}
	order := p.updateOrder(moving...)
	next := order[slices.IndexFunc(order, func(in *instance) bool { return in.moving })]
	if !next.ready {
		return
	}
	b := newBudget(&p.policy, order)
	reason, why := b.refuse(next)
	if reason == "" && p.policy.members != ParallelUpdateStrategy && b.down > count(!b.settled(next)) {
		reason, why = ReasonNotReady, "members move one at a time"+b.culprit(b.firstDown)
	}
	if reason != "" {
		p.wait(&p.report.ready, reason, "%s is not moved: %s", next.name, why)
	} else if !p.held(next, ReasonMove, &p.report.ready) {
		p.act(next, deletePod, ReasonMove, nil)
	}
}
