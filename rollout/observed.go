package rollout

import "time"

// State is how far a target has come with one revision.
type State string

const (
	// ToApply means that the target has not started. Progressive takes such
	// targets before those that have no status.
	ToApply State = "ToApply"
	// Progressing means that the target was given the revision and has not yet
	// succeeded or failed.
	Progressing State = "Progressing"
	// Succeeded means that the target is healthy on the revision.
	Succeeded State = "Succeeded"
	// Failed counts as a failure, but the target may still recover, so it stays
	// in flight until its deadline.
	Failed State = "Failed"
	// TimeOut is a failure that the rollout no longer waits for.
	TimeOut State = "TimeOut"
	// Skip means that the target is left out, and counts as done.
	Skip State = "Skip"
	// Unreachable means that nobody can tell how the target is doing. That is
	// neither a success nor a failure: it stays in flight, and has no deadline.
	Unreachable State = "Unreachable"
)

// Status is what you know about one target.
type Status struct {
	// Name is the target's name, as in [Group.Targets].
	Name string
	// State is required. For a target of which you know nothing, give no Status.
	State State
	// Since is when the target entered State on Revision. The zero time counts
	// as now, so such a target never finishes soaking and never reaches a
	// positive deadline. For a time in the future, see the package comment.
	Since time.Time
	// Revision is what State is about. If it is not the wanted revision, the
	// target has yet to start, whatever its State.
	Revision string
	// WantRevision, if set, is this target's wanted revision in place of
	// [Observed.Revision], for targets that each render a revision of their own.
	WantRevision string
	// LastGood goes with WantRevision: it is what this target ran when a rollout
	// last succeeded on every target. See [Observed.LastGood].
	LastGood string
	// Vacant says that the target runs no pods. It takes a revision in its turn,
	// but its success proves nothing, so it cannot serve as a canary.
	Vacant bool
	// Pinned says that the target's own settings override the change that others
	// would get. Like a vacant one, it cannot serve as a canary.
	Pinned bool
	// Ailing says that the target was failing before it got the wanted revision, and has
	// not been healthy since. Its failure is not that revision's: see the package comment.
	Ailing bool
	// Stays says that the target would be no better off on its last good revision, as when it was
	// failing there. Its failure only halts a rollout, and a rollback leaves it as it is.
	// An abort, or a judge that fails it, overrules this.
	Stays bool
	// Judgement is the last that [Result.Judgements] had for the target on Revision.
	Judgement Judgement
}

// Observed is everything that [Decide] knows about the world.
type Observed struct {
	// Revision names what is being rolled out, in any form. It is what gates are
	// approved for. It may be empty, if the revisions of the statuses are too.
	Revision string
	// LastGood is the last revision that succeeded on every target: store
	// [Result.LastGood] and pass it back. Rolling it out again is a revert. If it
	// is empty, a revert is paced and gated like any other update.
	LastGood string
	// Groups may come in any order, and those with equal keys merge. A target in
	// several counts once, in the one that the rollout reaches first.
	Groups []Group
	// Statuses may come in any order, at most one for a target.
	Statuses []Status
	// Now is the time against which soaks and deadlines are measured.
	Now time.Time
	// Rollback is the last [Result.Rollback].
	Rollback *Rollback
	// Departed is the last [Result.Departed]. Add a failed target that leaves if you know its
	// group, or if its status goes with it.
	Departed *Departures
	// Evidence, unless nil, makes every soak depend on a [Judge]. It has the answers
	// of this pass, and may be empty: see [Result.Trials].
	Evidence *Evidence
}

// isCurrent reports whether s is about the revision that its target should have.
func (o *Observed) isCurrent(s *Status) bool {
	if s.WantRevision != "" {
		return s.Revision == s.WantRevision
	}
	return s.Revision == o.Revision
}

// wantsLastGood reports whether the target of s, which may be nil, should have
// the last good revision.
func (o *Observed) wantsLastGood(s *Status) bool {
	if s != nil && s.LastGood != "" && s.LastGood == s.WantRevision {
		return true
	}
	return o.LastGood != "" && o.LastGood == o.Revision
}

// lastGoodOf returns what the target of s, which may be nil, goes back to, or "".
func (o *Observed) lastGoodOf(s *Status) string {
	if s != nil && s.WantRevision != "" {
		return s.LastGood
	}
	return o.LastGood
}
