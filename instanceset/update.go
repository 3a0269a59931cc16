package instanceset

import "slices"

// due reports whether a running pod has an update coming, or an image to restore.
func (in *instance) due() bool {
	return in.template != nil && in.live() && !in.ended() && (in.outdated() && in.admitted || in.drifted)
}

// decideUpdates first replaces the pods that are down anyway, and then takes
// down as many serving ones as the strategy allows.
func (p *planner) decideUpdates() {
	if p.policy.stop || p.history.incomplete || !p.anyWanted((*instance).due) {
		return
	}
	order := p.updateOrder()
	for _, in := range order {
		if in.due() && !in.ready {
			p.recover(in)
		}
	}
	for in := range p.all() {
		if in.template != nil && !in.live() || in.template == nil && in.pod != nil {
			p.wait(&p.report.updated, ReasonScaling, "updates wait for %s to be %s", in.name, pick(in.template != nil, "created", "gone"))
			return
		}
	}
	if len(p.allocation.short) == 0 {
		p.advance(order)
	}
}

func pick(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

// recover updates a pod that is not ready. That takes nothing down, so no budget
// applies, and it is what undoes a bad template. But while the target is the one
// that looks bad, a pod that stumbles keeps the revision that works.
func (p *planner) recover(in *instance) {
	if in.admitted && p.suspect(in) {
		p.wait(&p.report.updated, ReasonNotReady, "%s keeps its revision until an updated pod is available", in.name)
		return
	}
	p.update(in)
}

// advance updates the next batch of serving pods, in order. It stops at the first
// that it cannot update, so that none overtakes it, least of all the leader.
func (p *planner) advance(order []*instance) {
	b := newBudget(&p.policy, order)
	inFlight := func(in *instance) bool {
		return in.action != noAction || !in.due() && !in.outdated() && !b.settled(in)
	}
	// Under Parallel, as without roles, an updated pod that is down stops only
	// those after it. To those before, it counts against maxUnavailable.
	stop := slices.IndexFunc(order, inFlight)
	for i, in := range order {
		if !in.due() || in.action != noAction {
			continue
		}
		if b.taken > 0 && (stop >= 0 && stop < i || !b.inBatch(i)) {
			p.awaitBatch(in, b)
			return
		}
		if stop >= 0 && (stop < i || p.policy.members != ParallelUpdateStrategy) {
			p.wait(&p.report.updated, ReasonNotReady, "%s is updated after %s, which %s", in.name, order[stop].name, order[stop].trouble())
			return
		}
		if !in.ready {
			return // recover has said why
		}
		if reason, why := b.refuse(in); reason != "" {
			if b.taken == 0 {
				p.wait(&p.report.updated, reason, "%s is not updated: %s", in.name, why)
			} else {
				p.awaitBatch(in, b)
			}
			return
		}
		if p.update(in); in.action == noAction {
			return
		}
		b.take(i)
	}
}

// awaitBatch tells the plan who is next. The conditions name those being updated.
func (p *planner) awaitBatch(next *instance, b *budget) {
	p.result.Waitf(ReasonNotReady, "%s is updated after %s", next.name, b.last.name)
}

// update decides how a due pod gets to where it should be, if it may.
func (p *planner) update(in *instance) {
	if !in.outdated() || !in.admitted {
		if !p.held(in, ReasonUpdate, &p.report.updated) {
			p.act(in, editPod, ReasonUpdate, nil)
		}
		return
	}
	target := in.rendered.blueprint
	change := compare(p.history.load(in.current), target)
	switch change.method(&p.set.Spec, in.pod) {
	case forbidden:
		p.report.stalled = true
		p.wait(&p.report.updated, ReasonStrictInPlace, "%s needs a new pod, which StrictInPlace forbids", in.name)
	case inPlace:
		if restarts := change.images || in.drifted; !restarts || !p.held(in, ReasonUpdate, &p.report.updated) {
			p.act(in, editPod, ReasonUpdate, target)
		}
	case recreate:
		if p.stranded(in) {
			p.wait(&p.report.updated, ReasonNotReady, "%s is not updated: its new pod would wait for %s, which %s", in.name, in.previous.name, in.previous.trouble())
			return
		}
		// New claims come first: the pod stays if its successor could not start.
		if !p.held(in, ReasonUpdate, &p.report.updated) && p.provideClaims(in, target, 0) {
			p.act(in, deletePod, ReasonUpdate, target)
		}
	}
}

// stranded reports whether a serving pod, once deleted, would have to wait for
// one that is down although it has been updated.
func (p *planner) stranded(in *instance) bool {
	return in.ready && !p.policy.parallel && in.previous != nil && !in.previous.available && !in.previous.outdated()
}
