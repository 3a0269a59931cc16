package gate

// Cause is why something is to be done to a member.
type Cause int

// The causes.
const (
	Start          Cause = iota // it has no pod, and gets one
	StartUpdated                // as Start, but on another revision than it had
	Ended                       // its pod has stopped for good, and is replaced
	Update                      // it is outdated, or its image was edited
	Drained                     // as Update, for a pod that an earlier pass took out of service
	DrainedOutside              // as Drained, for one that is not known to be a full member, and so was never in the budget
	Repair                      // as Update, for a pod that is not ready: this undoes a bad template
	Move                        // its ordinal passes to another template
	MoveUnready                 // as Move, for a pod that is not ready
	Remove                      // it is scaled in, renamed, offline or stopped
	RemoveUnready               // as Remove, for a pod that is not ready
	Release                     // as Remove, for a member that has lost its pod, and otherwise gets it back
	DeletePVCs                  // it has left, and whenScaled is Delete; or the first of its PVCs has gone for a Wipe
	Left                        // the service has forgotten it, and its pod is still there
	Rebuild                     // it is to start again on empty volumes, and has a pod
	Wipe                        // as Rebuild, once its pod has gone
	Resizing                    // an earlier pass began to resize its pod
)

// table holds the rules that a request of each cause must pass, in order. To add
// a reason to hold a restart back, write a rule and list it here.
var table = map[Cause]struct {
	// inOrder makes a request that waits hold back the later ones of its cause, so
	// that none overtakes it, least of all the leader.
	inOrder bool
	rules   []rule
}{
	Start:          {false, nil},
	StartUpdated:   {false, []rule{hook}},
	Ended:          {false, []rule{noObstacle}},
	Update:         {true, []rule{scalingDone, updateTurn, withinBudget, noObstacle, hook}},
	Drained:        {false, []rule{withinBudgetOfThoseMade, noObstacle}},
	DrainedOutside: {false, []rule{noObstacle}},
	Repair:         {false, []rule{targetNotSuspect, noObstacle, paced, hook}},
	Move:           {true, []rule{withinBudget, oneMoveAtATime, oneVoterAtATime, noObstacle, hook}},
	MoveUnready:    {false, []rule{noObstacle, paced, hook}},
	Remove:         {true, []rule{removalTurn, oneVoterAtATime, leaderLast, enoughStillServe, noObstacle, hook}},
	RemoveUnready:  {false, []rule{noObstacle, mayYetBeNeeded, removalTurn, oneVoterAtATime, hook}},
	Release:        {false, []rule{notNeededBack, noObstacle, hook}},
	DeletePVCs:     {false, []rule{podGone, noObstacle, dataNotNeeded, hook}},
	Left:           {false, []rule{noObstacle, hook}},
	Rebuild:        {false, []rule{othersCanSpare, noObstacle, hook}},
	Wipe:           {false, []rule{podGone, othersCanSpare, noObstacle, hook}},
	Resizing:       {false, nil},
}

// HasRules is false for a cause whose requests are always allowed.
func (c Cause) HasRules() bool { return len(table[c].rules) > 0 }

type rule func(*gate, request) Wait

// These are among the reasons that package instanceset exports.
const (
	reasonNotReady       = "NotReady"
	reasonScaling        = "Scaling"
	reasonHeld           = "Held"
	reasonMaxUnavailable = "MaxUnavailable"
	reasonQuorum         = "Quorum"
	reasonRebuildRefused = "RebuildRefused"
)

func noObstacle(_ *gate, r request) Wait {
	return Wait{Reason: r.Obstacle, Obstructed: r.Obstacle != ""}
}

func hook(g *gate, r request) Wait {
	if g.Hold != nil && !r.Harmless {
		if why := g.Hold(r.index); why != "" {
			return Wait{Reason: reasonHeld, Message: r.member.Name + " is held back: " + why, Held: true}
		}
	}
	return Wait{}
}

// podGone keeps a PVC while any pod may use it, or the instance may yet be wanted.
func podGone(g *gate, r request) Wait {
	if r.member.Pod != Absent || r.member.Leaving || g.Stopped || g.Short {
		return waitSilently
	}
	return Wait{}
}
