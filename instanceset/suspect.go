package instanceset

import "github.com/reconcilekit/reconcilekit/internal/limits"

// trial is how the instances that have reached their target are doing.
type trial struct{ up, down int }

func (t trial) with(up bool) trial { return trial{t.up + count(up), t.down + count(!up)} }

func (t trial) failing() bool { return t.down > 0 && t.up == 0 }

// evidence is what the pods say about the edits that they are on. It goes by the
// number of a revision and not its hash, since one edit brings a revision for
// each template, or with Options.Customize for each instance.
type evidence struct {
	trials map[int64]trial
	works  map[int64]bool
	// midUpdate says that the set was running when the update began, and is not
	// being brought up.
	midUpdate bool
	podless   int // instances without a live pod
}

func (p *planner) weighEvidence() {
	e := evidence{trials: map[int64]trial{}, works: map[int64]bool{}}
	needRole := len(p.policy.roles) > 0 && p.anyWanted(func(in *instance) bool { return in.role != "" })
	for i := range p.wanted {
		in := &p.wanted[i]
		number := p.history.number(in.current)
		up := in.available && (in.role != "" || !needRole)
		e.podless += count(!in.live())
		if in.current == in.target {
			e.trials[number], in.template.updated = e.trials[number].with(up), in.template.updated.with(up)
		}
		if up || p.stumbled(in) {
			e.works[number] = true
			e.midUpdate = e.midUpdate || in.outdated()
		}
	}
	p.evidence = e
}

// stumbled reports whether an outdated pod went down only after its target was
// stored. The edit was then no fix for it, and may well be the cause: members
// that lose their quorum all stop being ready.
func (p *planner) stumbled(in *instance) bool {
	target := p.history.stored(in.target)
	if target == nil || in.pod == nil || !in.outdated() || p.rollsBack(in) {
		return false
	}
	since, _ := readySince(in.pod)
	began := target.object.CreationTimestamp.Time
	return since.After(began) || in.pod.CreationTimestamp.After(began)
}

// suspect reports whether an instance's target looks worse than the revision
// that it is on. If such an instance goes down, it stays on that revision, or
// each eviction would cost the set another member.
func (p *planner) suspect(in *instance) bool {
	return p.evidence.works[p.history.number(in.current)] && p.targetFails(in)
}

// returnsAsItWas reports whether an instance that lost its pod is kept from its
// target. The last pod of a revision takes the evidence with it, but had it been
// down, it would have been updated with the others.
func (p *planner) returnsAsItWas(in *instance) bool {
	// In a set that was edited while stopped, the old revision must not run again.
	mayBeStarting := p.evidence.podless > 1 || len(p.wanted) > limits.CreatesPerPass
	return p.suspect(in) || !mayBeStarting && !p.rollsBack(in) && p.targetFails(in)
}

func (p *planner) targetFails(in *instance) bool {
	if !in.outdated() || p.policy.onDelete {
		return false
	}
	if own := in.template.updated; own != (trial{}) {
		return own.failing()
	}
	return p.evidence.trials[p.history.number(in.target)].failing()
}

// overtakes reports whether an instance that lost its pod comes back without
// waiting for another that is down. Across an update, either may be down until
// the other is back, so the management policy does not order the two.
func (p *planner) overtakes(in, other *instance) bool {
	across := in.current != "" && other.current != "" && in.outdated() != other.outdated()
	return p.evidence.midUpdate && across || p.suspect(in)
}
