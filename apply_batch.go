package reconcilekit

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
)

// failuresInARow ends a batch. One would let a single refused object starve those behind it.
const failuresInARow = 3

// batch is the steps of one [Step.Batch], and how they have fared.
type batch struct {
	steps     []int
	size      int // of the next round
	inARow    int
	anyFailed bool
}

func batchesOf(steps []Step) map[string]*batch {
	batches := map[string]*batch{}
	for i, step := range steps {
		if batches[step.Batch] == nil {
			batches[step.Batch] = &batch{size: 1}
		}
		batches[step.Batch].steps = append(batches[step.Batch].steps, i)
	}
	return batches
}

func (a *applier) makeBatch(ctx context.Context, b *batch) {
	for units := a.takeUnits(b); len(units) > 0 && b.inARow < failuresInARow && ctx.Err() == nil; {
		from := a.next(b, units)
		to := min(from+b.size, len(units))
		if a.makeRound(ctx, units[from:to], b.anyFailed) {
			b.size, b.inARow = min(2*b.size, max(1, a.opts.Concurrency)), 0
		} else {
			if b.inARow > 1 && len(units) > 1 {
				a.forgetErrors(units[from])
			}
			b.size, b.inARow, b.anyFailed = 1, b.inARow+1, true
		}
		units = slices.Delete(units, from, to)
	}
}

// forgetErrors is for a unit that was picked at random. Naming it would change the
// caller's status with every pass, and two others have been named already.
func (a *applier) forgetErrors(u unit) {
	for _, i := range u {
		a.outcomes[i].Err = nil
	}
}

// next picks the unit to try. One of several steps is picked at random only if it
// can be tried dry, since its first steps may be in vain.
func (a *applier) next(b *batch, units []unit) int {
	switch b.inARow {
	case 0:
		return 0
	case 1:
		return len(units) - 1
	}
	if at := rand.New(rand.NewPCG(uint64(a.opts.Seed), 0)).IntN(len(units)); len(units[at]) == 1 || a.dryRunner() != nil {
		return at
	}
	return 0
}

// takeUnits returns the steps of b that need nothing outside it that is still to
// come. A step shares its unit with those that it needs.
func (a *applier) takeUnits(b *batch) (units []unit) {
	unitOf := map[int]int{}
	toCome := func(need int) bool { return !a.taken[need] }
	for _, i := range b.steps {
		if a.taken[i] || slices.ContainsFunc(a.steps[i].Needs, toCome) {
			continue
		}
		var joined unit
		for _, need := range a.steps[i].Needs {
			if at, ok := unitOf[need]; ok {
				joined, units[at] = append(joined, units[at]...), nil
			}
		}
		joined = append(joined, i)
		slices.Sort(joined)
		for _, step := range joined {
			unitOf[step] = len(units)
		}
		units, a.taken[i] = append(units, joined), true
	}
	return slices.DeleteFunc(units, func(u unit) bool { return u == nil })
}

// makeRound makes units at once, and reports whether no step failed.
func (a *applier) makeRound(ctx context.Context, units []unit, wary bool) bool {
	var wg sync.WaitGroup
	panics := make([]any, len(units))
	for i, u := range units[1:] {
		wg.Add(1)
		go func() {
			defer wg.Done()
			defer func() { panics[i] = recover() }()
			a.make(ctx, u)
		}()
	}
	func() {
		defer wg.Wait()
		if !wary || !a.wouldBeRefused(ctx, units[0]) {
			a.make(ctx, units[0])
		}
	}()
	for _, p := range panics {
		if p != nil {
			panic(p) // the Writer's own, here where the caller's framework can recover it
		}
	}
	return !slices.ContainsFunc(slices.Concat(units...), a.failed)
}

func (a *applier) dryRunner() DryRunner {
	d, _ := a.writer.(DryRunner)
	return d
}

// wouldBeRefused asks about the last step of a unit before the others are made for
// it. Otherwise each pass would leave one more PVC whose pod cannot exist.
func (a *applier) wouldBeRefused(ctx context.Context, u unit) bool {
	last := u[len(u)-1]
	if len(u) == 1 || a.steps[last].Verb != Create || a.dryRunner() == nil {
		return false
	}
	outcome := a.steps[last].apply(ctx, dryWriter{a.writer, a.dryRunner()}, nil)
	if outcome.Err == nil || errors.Is(outcome.Err, errors.ErrUnsupported) {
		return false
	}
	a.outcomes[last] = outcome
	return true
}

type dryWriter struct {
	Writer
	DryRunner
}

func (d dryWriter) Create(ctx context.Context, obj Object) error { return d.DryRunCreate(ctx, obj) }
