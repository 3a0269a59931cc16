package poolsync

import (
	"iter"
	"math/big"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A few refusals end a batch, and 500 writes fill a plan. So writes that the API
// server keeps refusing could hold back the others for ever. A Sync that left work
// undone because of refusals therefore plans again, without what it has tried and
// beginning at another pool. Each of those plans is a round.

const (
	maxRounds = 4
	// fixedRounds is how many of them begin at the same pool in every Sync.
	fixedRounds = 2
	// leastRing is more than the minutes of a controller's longest backoff.
	leastRing = 19
	// refusedShare is how many pools a round may write by a verb that was refused before.
	refusedShare = limits.CreatesPerPass / 5
)

// round is what a plan knows of the earlier ones of its Sync. The zero value is the first.
type round struct {
	number int
	minute int64
	made   int                // writes that succeeded
	pools  map[string]finding // those that were written, or refused
	others sets.Set[objectID] // the same, for objects of no wanted pool
	stuck  sets.Set[string]   // the pools that the server would not let go back
	shares map[reconcilekit.Verb]int
	// answers are those of the judge, who is asked about a pool once in a Sync.
	answers map[string]rollout.Answer
	refusals
}

// order yields the indexes of n pools: forwards, then backwards, and then from places
// that change every minute.
func (r round) order(n int) iter.Seq[int] {
	first, step := 0, 1
	if r.number == 1 {
		first, step = n-1, -1
	} else if r.number >= fixedRounds && n > 0 {
		first = r.start(n)
	}
	return func(yield func(int) bool) {
		for i := range n {
			if !yield((first + i*step) % n) {
				return
			}
		}
	}
}

// start comes to each of n pools in turn. The places form a ring of prime size, so that Syncs which are
// a steady number of minutes apart miss none. Its long stride soon finds a run of pools that can be written.
func (r round) start(n int) int {
	size := int64(max(n, leastRing))
	for !big.NewInt(size).ProbablyPrime(0) { // which is exact for an int64
		size++
	}
	place := r.minute%size + size + int64(r.number-fixedRounds)*size/(maxRounds-fixedRounds)
	return int(place * (size * 5 / 8) % size % int64(n))
}

// turns is order for what has an order of its own, which the fixed rounds keep.
func (r round) turns(n int) iter.Seq[int] {
	if r.number < fixedRounds {
		r.number = 0
	}
	return r.order(n)
}

// isReported reports whether the round shows in the status and the error. One that
// began at a changing place and wrote nothing does not: the status would name other
// pools every minute, and writing it would set off another pass.
func (r round) isReported(outcomes []reconcilekit.Outcome) bool {
	return r.number < fixedRounds || slices.ContainsFunc(outcomes, func(o reconcilekit.Outcome) bool { return o.Object != nil })
}

// next takes in what became of d's steps, and reports whether another round is due.
func (r *round) next(d *decision, outcomes []reconcilekit.Outcome, now time.Time) bool {
	if !slices.ContainsFunc(outcomes, func(o reconcilekit.Outcome) bool { return o.Err != nil }) {
		return false
	}
	if r.number++; r.number == 1 {
		r.minute, r.pools, r.others, r.shares = now.Unix()/60, map[string]finding{}, sets.New[objectID](), map[reconcilekit.Verb]int{}
		r.stuck = sets.New[string]()
	}
	worthProbing, untried, freesPlace := sets.New[string](), sets.New[string](), false
	for i, outcome := range outcomes {
		step, w := &d.Steps[i], d.writes[i]
		switch {
		case outcome.Object != nil:
			r.made++
		case outcome.Err == nil:
			untried.Insert(step.Batch)
			continue
		case isOverloaded(outcome.Err):
			return false
		case isOverQuota(outcome.Err):
			r.limit(step.Verb, w, 0)
		default:
			r.limit(step.Verb, w, refusedShare)
			worthProbing.Insert(step.Batch)
		}
		if outcome.Err != nil && step.Reason == pool.ReasonRollBack {
			r.stuck.Insert(d.targets[w.pool].Name)
			freesPlace = true
		}
		if w.pool == noPool {
			r.others.Insert(idOf(step.Object))
		} else {
			r.pools[d.targets[w.pool].Name] = d.findings[w.pool]
		}
	}
	return r.number < maxRounds && r.made < limits.CreatesPerPass/2 && (d.budget.cut || freesPlace || worthProbing.Intersection(untried).Len() > 0)
}

func (r *round) limit(verb reconcilekit.Verb, w write, share int) {
	if w.want != nil {
		r.shares[verb] = share
	}
}

// noteOutcomes corrects the findings of the pools whose writes failed, or were given up after a failure.
func (d *decision) noteOutcomes(outcomes []reconcilekit.Outcome) {
	failed := sets.New[string]()
	for i, outcome := range outcomes {
		if at := d.writes[i].pool; outcome.Err != nil && at != noPool && !isRefusedSpare(&d.Steps[i], outcome.Err) {
			failed.Insert(d.Steps[i].Batch)
			f := failure(pool.ReasonWriteFailed, outcome.Err)
			f.stalls = d.writes[i].want != nil && isRefusal(outcome.Err) && !isOverQuota(outcome.Err)
			d.findings[at] = d.findings[at].or(f)
		}
	}
	for i, outcome := range outcomes {
		if w := d.writes[i]; w.want != nil && outcome.Object == nil && failed.Has(d.Steps[i].Batch) && d.findings[w.pool].state != pool.Failed {
			d.findings[w.pool] = d.targets[w.pool].queued()
		}
	}
}

// appendPlan returns the steps of both plans, and the waits of the later.
func appendPlan(earlier, later reconcilekit.Plan) reconcilekit.Plan {
	if len(earlier.Steps) == 0 {
		return later
	}
	steps := earlier.Steps
	for _, step := range later.Steps {
		needs := step.Needs
		step.Needs = nil
		for _, i := range needs {
			step.Needs = append(step.Needs, i+len(earlier.Steps))
		}
		steps = append(steps, step)
	}
	later.Steps = steps
	return later
}
