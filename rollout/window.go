package rollout

import "slices"

// window is a run of stages that share maxConcurrency: all that are not mandatory
// under Progressive, and one under ProgressivePerGroup.
type window struct{ from, to int }

func (f *fleet) stagesOf(w window) []stage { return f.stages[w.from:w.to] }

// hasWindow reports whether the walk takes stage i a few targets at a time.
func (f *fleet) hasWindow(i int) bool { return i >= f.mandatoryStages && f.maxConcurrency.n > 0 }

// openWindow returns the window from which the next target would start.
func (f *fleet) openWindow() (window, bool) {
	if f.strategyType == Progressive {
		return window{f.mandatoryStages, len(f.stages)}, true
	}
	i := slices.IndexFunc(f.stages, func(s stage) bool { return s.counts.pending() > 0 })
	return window{i, i + 1}, f.hasWindow(i)
}

// width is how many targets of w may be in flight.
func (f *fleet) width(w window) int {
	total := 0
	for i := w.from; i < w.to; i++ {
		total += len(f.stages[i].members)
	}
	return f.widthOf(total)
}

func (r rules) widthOf(total int) int {
	if n := r.maxConcurrency.of(total); n > 0 {
		return n
	}
	return total
}

// Concurrency returns how many of total targets maxConcurrency lets be in flight, for pacing
// [Result.Revert]. Under [ProgressivePerGroup], total is the size of one group. The strategy must be valid.
func (s Strategy) Concurrency(total int) int {
	r, _ := s.parse(nil)
	return r.widthOf(total)
}

func (f *fleet) freeSlots(w window) int {
	t := sum(f.stagesOf(w))
	free := f.width(w) - t.moving() - t[failing]
	// The last good revision is not what has put a target out of reach.
	for i := w.from; i < w.to && t[unreachable] > 0; i++ {
		for j := range f.stages[i].members {
			if m := &f.stages[i].members[j]; m.class == unreachable && f.reverts(m) {
				free++
			}
		}
	}
	return free
}

// fill starts targets until w is full. An unreachable one waits until it is back,
// since it would keep its slot and prove nothing.
func (f *fleet) fill(w window) {
	f.startByName(w, failedEarlier, f.freeSlots(w))
	f.startByName(w, superseded, f.freeSlots(w))
	for _, c := range []class{queued, untouched} {
		// A superseded target that a gate holds back is still in flight.
		f.startByName(w, c, f.freeSlots(w)-sum(f.stagesOf(w))[superseded])
	}
}

// startByName starts the first n by name of the targets of class c in w.
func (f *fleet) startByName(w window, c class, n int) {
	candidates := sum(f.stagesOf(w))[c]
	if n <= 0 || candidates == 0 {
		return
	}
	names := make([]string, 0, candidates)
	for i := w.from; i < w.to; i++ {
		for j := range f.stages[i].members {
			if m := &f.stages[i].members[j]; m.class == c && f.mayStart(i, m) {
				names = append(names, m.name)
			}
		}
	}
	slices.Sort(names)
	for i := w.from; i < w.to; i++ {
		f.start(i, func(m *member) bool { return m.class == c && (n >= len(names) || m.name < names[n]) })
	}
}
