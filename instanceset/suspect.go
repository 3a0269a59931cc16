package instanceset

// trial is how the instances that have reached their target are doing.
type trial struct{ up, down, pods int }

func (t trial) with(in *instance, up bool) trial {
	return trial{t.up + count(up), t.down + count(!up), t.pods + count(in.live())}
}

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
}

func (p *planner) weighEvidence() {
	e := evidence{trials: map[int64]trial{}, works: map[int64]bool{}}
	needRole := len(p.policy.roles) > 0 && p.anyWanted(func(in *instance) bool { return in.role != "" })
	for i := range p.wanted {
		in := &p.wanted[i]
		number := p.history.number(in.current)
		up := in.available && (in.role != "" || !needRole)
		if in.current == in.target {
			e.trials[number], in.template.updated = e.trials[number].with(in, up), in.template.updated.with(in, up)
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
	if !in.outdated() || p.policy.onDelete {
		return false
	}
	t := p.trialOf(in)
	return t.failing() && (p.evidence.works[p.history.number(in.current)] || p.wasHeldBack(in, t))
}

// wasHeldBack stands in for the evidence that a revision's last pods take with
// them. An instance that was down when the target's first pod was made would have
// been updated then, or have joined it: see [planner.joinsTarget].
func (p *planner) wasHeldBack(in *instance, target trial) bool {
	return !in.live() && target.pods > 0 && !p.rollsBack(in)
}

// joinsTarget reports whether an instance whose pod is yet to be made leaves its
// revision at once, since nothing speaks for that. So a set that was edited while
// stopped starts on the new revision alone, however long the first pod takes.
func (p *planner) joinsTarget(in *instance) bool {
	return in.outdated() && !in.live() && p.policy.canary == unlimited && !p.policy.stop && !p.history.incomplete &&
		!p.evidence.works[p.history.number(in.current)] && !p.suspect(in)
}

func (p *planner) trialOf(in *instance) trial {
	if own := in.template.updated; own != (trial{}) {
		return own
	}
	return p.evidence.trials[p.history.number(in.target)]
}

// overtakes reports whether an instance that lost its pod comes back without
// waiting for another that is down. Across an update, either may be down until
// the other is back, so the management policy does not order the two.
func (p *planner) overtakes(in, other *instance) bool {
	// An instance whose template the update leaves alone is on its near side too.
	across := in.current != "" && other.current != "" &&
		(in.outdated() != other.outdated() || !in.outdated() && p.history.number(in.current) < p.history.number(other.current))
	return p.evidence.midUpdate && across || p.suspect(in)
}
