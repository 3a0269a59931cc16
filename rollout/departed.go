package rollout

import (
	"maps"
	"slices"
)

// Departures are the targets that left after they had failed on one revision. To remove a
// target does not mend that revision, and a scheduler may do so by itself. So their failures
// still count. It is made to be stored as JSON.
type Departures struct {
	// Revision is the [Observed.Revision] that they failed on. For any other they are void.
	Revision string `json:"revision"`
	// Groups has the group that each was in, by target.
	Groups map[string]GroupKey `json:"groups"`
}

// isFailureOfRevision reports whether the wanted revision is to blame for s, whose target is in no
// group. A status that names no revision may be left from any earlier rollout.
func (f *fleet) isFailureOfRevision(s *Status) bool {
	c, _ := f.classOnItsRevision(s)
	hasFailed := c.isFailure() || f.seen.Evidence != nil && s.Judgement.Verdict == Fail
	return hasFailed && s.Revision != "" && f.seen.isCurrent(s) && !s.Ailing && !f.seen.wantsLastGood(s)
}

// addDeparted adds the failures of the targets that have left to the stages, while the revision has others to reach.
func (f *fleet) addDeparted(byName map[string]*member) {
	var known map[string]GroupKey
	if d := f.seen.Departed; d != nil && d.Revision == f.seen.Revision {
		known = d.Groups
	}
	if len(known)+len(f.failedAndRemoved) == 0 {
		return
	}
	isAwaited := anyMember(f.stages, func(m *member) bool {
		return m.class != succeeded && m.class != skipped && (!m.isAiling() || !m.class.isFailure()) && !f.seen.wantsLastGood(m.status)
	})
	if !isAwaited && sum(f.stages)[succeeded] > 0 {
		return
	}
	groups, reached := map[string]GroupKey{}, f.lastReached()
	for name := range f.failedAndRemoved {
		groups[name] = reached
	}
	maps.Copy(groups, known)
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		switch m := byName[name]; {
		case m != nil && m.class == succeeded:
			delete(groups, name)
		case m != nil && !m.class.isPending() && !m.isAiling(): // it is back on the revision, and speaks for itself
		case isAwaited:
			s := f.stageOf(groups[name])
			status := &Status{Name: name, State: TimeOut, Revision: f.seen.Revision, Vacant: true}
			if !s.hasDeparted {
				s.members, s.hasDeparted = slices.Clip(s.members), true // the next stage's follow in the same array
			}
			s.members = append(s.members, member{name: name + " (has left)", status: status, class: reportedTimeOut, hasLeft: true})
			s.counts[reportedTimeOut]++
			f.size++
		}
	}
	if len(groups) > 0 {
		f.departed, f.countsDeparted = &Departures{f.seen.Revision, groups}, isAwaited
	}
}

// lastReached returns the furthest group that has the revision, or else the first. A failure whose
// group is not known counts there, which holds back every group that the revision has yet to reach.
func (f *fleet) lastReached() (key GroupKey) {
	for i := range f.stages {
		if i == 0 || anyMember(f.stages[i:i+1], func(m *member) bool { return !m.class.isPending() && !f.seen.wantsLastGood(m.status) }) {
			key = f.stages[i].key
		}
	}
	return key
}

// stageOf returns the stage of a group that may since have another index, or be gone. The one before it
// then stands in, but not a mandatory one for a group that tolerated failures. There must be a stage.
func (f *fleet) stageOf(was GroupKey) *stage {
	at := slices.IndexFunc(f.stages, func(s stage) bool { return s.key == was })
	if at < 0 && was.GroupName != "" {
		at = slices.IndexFunc(f.stages, func(s stage) bool { return s.key.GroupName == was.GroupName })
	}
	if at >= 0 {
		return &f.stages[at]
	}
	if Matcher(f.mandatory...)(was) {
		return &f.stages[0]
	}
	at = min(f.mandatoryStages, len(f.stages)-1)
	for at+1 < len(f.stages) && f.stages[at+1].key.GroupIndex < was.GroupIndex {
		at++
	}
	return &f.stages[at]
}

// toCleanUp leaves out of f.removed the failures that count. Their statuses may be all that shows them after a restart.
func (f *fleet) toCleanUp() []string {
	if !f.countsDeparted {
		return f.removed
	}
	return slices.DeleteFunc(slices.Clone(f.removed), f.failedAndRemoved.Has)
}
