package rollout_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/rollout"
)

const (
	simulatedDeadline = 10 * time.Minute
	longestUpdate     = 5 * time.Minute
)

// world is a fleet whose targets take time to update. It runs a pass only on an
// event or at the time that the last pass asked for, and judges every start by
// its own reading of the rules.
type world struct {
	t   *testing.T
	rng *rand.Rand
	rollout.Observed

	strategy          rollout.Strategy
	canaries          int // the first groups, which are mandatory
	window, tolerated int
	soak              time.Duration

	group    map[string]int
	outcomes map[int]rollout.Status // by index in Statuses: what each update will come to, and when
	faulty   bool                   // updates that start now may fail or hang
	last     rollout.Result

	misspelt bool         // a mandatory entry names no group
	vacant   map[int]bool // the groups whose targets run no pods
	good     string       // the last revision that was good everywhere, by the world's own count
}

func newWorld(t *testing.T, seed uint64) *world {
	rng := rand.New(rand.NewPCG(seed, 0))
	w := &world{
		t: t, rng: rng, Observed: rollout.Observed{Revision: "v1", LastGood: "v0", Now: now},
		canaries: rng.IntN(3), window: 1 + rng.IntN(4), tolerated: rng.IntN(3), soak: time.Duration(rng.IntN(3)) * time.Minute,
		group: map[string]int{}, outcomes: map[int]rollout.Status{}, vacant: map[int]bool{}, good: "v0",
	}
	names := rng.Perm(30)
	for g := range 2 + rng.IntN(4) {
		group := rollout.Group{Key: rollout.GroupKey{GroupName: "g" + strconv.Itoa(g), GroupIndex: int32(3 * g)}}
		size := rng.IntN(6)
		if g < w.canaries {
			size = max(size, 1)
		}
		for range size {
			name := strconv.Itoa(names[len(w.Statuses)])
			group.Targets, w.group[name] = append(group.Targets, name), g
			w.Statuses = append(w.Statuses, rollout.Status{Name: name, State: rollout.Succeeded, Revision: "v0", Since: now.Add(-time.Hour)})
		}
		w.Groups = append(w.Groups, group)
	}
	health := rollout.Health{ProgressDeadline: "10m", MinSuccessTime: w.soak.String(), MaxFailures: ptr.To(intstr.FromInt(w.tolerated))}
	for _, g := range w.Groups[:w.canaries] {
		health.MandatoryDecisionGroups = append(health.MandatoryDecisionGroups, g.Key)
	}
	w.strategy = rollout.Strategy{
		Type:                []rollout.Type{rollout.Progressive, rollout.ProgressivePerGroup}[seed%2],
		Progressive:         &rollout.ProgressiveSettings{Health: health, MaxConcurrency: ptr.To(intstr.FromInt(w.window))},
		ProgressivePerGroup: &rollout.PerGroupSettings{Health: health},
	}
	return w
}

// pass decides, checks the decision and carries it out.
func (w *world) pass() {
	for i, s := range w.Statuses {
		w.Statuses[i].Vacant = w.vacant[w.group[s.Name]]
	}
	var err error
	w.last, err = rollout.Decide(w.strategy, w.Observed)
	require.NoError(w.t, err)
	chosen := sortedNames(w.last.Start)
	for _, s := range w.Statuses {
		if slices.Contains(chosen, s.Name) {
			require.NoError(w.t, w.objection(s), "starting %s on %s", s.Name, w.Revision)
		} else if !w.strategy.Paused {
			require.False(w.t, w.isUrgent(s), "%s waits for the revert to %s", s.Name, w.Revision)
		}
	}
	require.LessOrEqual(w.t, w.last.RequeueAfter, simulatedDeadline)
	w.noteGood()
	// A revert may overfill the window, and so may a timed-out target that recovers.
	tookASlot := false
	for i, s := range w.Statuses {
		if slices.Contains(chosen, s.Name) {
			tookASlot = tookASlot || w.group[s.Name] >= w.canaries && !w.isUrgent(s)
			w.start(i)
		}
	}
	if w.strategy.Type == rollout.Progressive && tookASlot {
		inFlight := w.count(func(s rollout.Status, g int) bool { return g >= w.canaries && w.isActive(s) })
		require.LessOrEqual(w.t, inFlight, w.window)
	}
}

func (w *world) noteGood() {
	healthy := w.count(func(s rollout.Status, _ int) bool {
		return s.Revision == w.Revision && s.State == rollout.Succeeded && !w.isActive(s)
	})
	unapproved := slices.ContainsFunc(w.strategy.Gates, func(gate rollout.Gate) bool {
		return gate.ApprovedRevision != w.Revision && w.count(func(_ rollout.Status, g int) bool { return w.Groups[g].Key.GroupName == gate.GroupName }) == 0
	})
	if healthy == len(w.Statuses) && !unapproved && w.count(func(s rollout.Status, _ int) bool { return !s.Vacant }) > 0 {
		w.good = w.Revision
	}
	require.Equal(w.t, w.good, w.last.LastGood)
	w.LastGood = w.last.LastGood
}

// isUrgent reports whether a revert must reach s at once.
func (w *world) isUrgent(s rollout.Status) bool {
	return w.Revision == w.good && s.Revision != w.Revision && s.State != rollout.Succeeded
}

// age is how long s has been in its state. One dated in the far future has been
// so for long enough.
func (w *world) age(s rollout.Status) time.Duration {
	if s.Since.After(w.Now) {
		return time.Hour
	}
	return w.Now.Sub(s.Since)
}

func (w *world) start(i int) {
	w.Statuses[i] = rollout.Status{Name: w.Statuses[i].Name, State: rollout.Progressing, Revision: w.Revision, Since: w.Now}
	outcome, faulty := w.Statuses[i], w.faulty && w.Revision != w.good
	outcome.State, outcome.Since = rollout.Succeeded, w.Now.Add(1+time.Duration(w.rng.Int64N(int64(longestUpdate))))
	if faulty && w.rng.IntN(3) == 0 {
		outcome.State = rollout.Failed
	}
	w.outcomes[i] = outcome
	if faulty && w.rng.IntN(8) == 0 {
		delete(w.outcomes, i) // It hangs.
	}
}

// wake moves to the next event or recheck, and reports false if none will come.
func (w *world) wake() bool {
	var times []time.Time
	for _, outcome := range w.outcomes {
		times = append(times, outcome.Since)
	}
	if w.last.RequeueAfter > 0 {
		times = append(times, w.Now.Add(w.last.RequeueAfter))
	}
	if len(w.last.Start) > 0 {
		times = append(times, w.Now) // Our own write is an event.
	}
	if len(times) == 0 {
		return false
	}
	w.Now = slices.MinFunc(times, time.Time.Compare)
	for i, outcome := range maps.Clone(w.outcomes) {
		if !outcome.Since.After(w.Now) {
			w.Statuses[i] = outcome
			delete(w.outcomes, i)
		}
	}
	return true
}

func (w *world) count(matches func(s rollout.Status, group int) bool) (n int) {
	for _, s := range w.Statuses {
		if matches(s, w.group[s.Name]) {
			n++
		}
	}
	return n
}

func (w *world) isDown(s rollout.Status) bool {
	return s.State == rollout.Failed || s.State == rollout.Progressing && w.age(s) >= simulatedDeadline
}

func (w *world) hasFailed(s rollout.Status) bool { return s.Revision == w.Revision && w.isDown(s) }

func (w *world) isActive(s rollout.Status) bool {
	if s.State == rollout.Succeeded {
		return s.Revision == w.Revision && w.age(s) < w.soak
	}
	return s.Revision == w.Revision && w.age(s) < simulatedDeadline
}

// objection says which rule starting s would break.
func (w *world) objection(s rollout.Status) error {
	own, windowed := w.group[s.Name], w.strategy.Type == rollout.Progressive
	switch {
	case s.Revision == w.Revision:
		return fmt.Errorf("it has started before")
	case w.strategy.Paused:
		return fmt.Errorf("the rollout is paused")
	case w.isUrgent(s):
		return nil
	case w.misspelt && w.Revision != w.good:
		return fmt.Errorf("a mandatory group does not exist")
	case windowed && own >= w.canaries && w.count(func(s rollout.Status, _ int) bool { return w.hasFailed(s) }) > w.tolerated:
		return fmt.Errorf("the fleet is breached")
	}
	for g := range own + 1 {
		if w.Revision != w.good && slices.ContainsFunc(w.strategy.Gates, func(gate rollout.Gate) bool {
			return gate.GroupName == w.Groups[g].Key.GroupName && gate.ApprovedRevision != w.Revision
		}) {
			return fmt.Errorf("the gate before group %d is closed", g)
		}
		if g == own || windowed && g >= w.canaries {
			continue
		}
		if g < w.canaries && w.vacant[g] && w.Revision != w.good {
			return fmt.Errorf("group %d has proved nothing", g)
		}
		failed := w.count(func(s rollout.Status, in int) bool { return in == g && w.hasFailed(s) })
		if failed > w.tolerated || failed > 0 && g < w.canaries {
			return fmt.Errorf("group %d is breached", g)
		}
		unfinished := w.count(func(s rollout.Status, in int) bool {
			return in == g && (s.Revision != w.Revision || w.isActive(s) && !w.hasFailed(s))
		})
		if unfinished > 0 && (g < w.canaries || !w.isDown(s)) {
			return fmt.Errorf("group %d is unfinished", g)
		}
	}
	return nil
}

// meddle does what a person might in the middle of a rollout.
func (w *world) meddle() {
	switch w.rng.IntN(20) {
	case 0:
		w.strategy.Paused = !w.strategy.Paused
	case 1:
		w.Revision, w.faulty = "r"+strconv.Itoa(w.rng.Int()), w.rng.IntN(2) == 0
	case 2:
		w.strategy.Gates = []rollout.Gate{{GroupName: w.Groups[w.rng.IntN(len(w.Groups))].Key.GroupName}}
	case 3, 4:
		for i := range w.strategy.Gates {
			w.strategy.Gates[i].ApprovedRevision = w.Revision
		}
	case 5:
		w.Revision = w.good
	case 6:
		w.vacant[w.rng.IntN(len(w.Groups))] = true
	case 7:
		w.misspell(true)
	case 8, 9, 10:
		w.misspell(false)
		clear(w.vacant)
	case 11:
		w.misdate()
	}
}

func (w *world) misspell(misspelt bool) {
	w.misspelt = misspelt
	for _, h := range []*rollout.Health{&w.strategy.Progressive.Health, &w.strategy.ProgressivePerGroup.Health} {
		if h.MandatoryDecisionGroups = h.MandatoryDecisionGroups[:w.canaries]; misspelt {
			h.MandatoryDecisionGroups = append(h.MandatoryDecisionGroups, rollout.GroupKey{GroupName: "canry"})
		}
	}
}

// misdate gives one status the time of a clock that was years off, unless the last
// wrong one still stands.
func (w *world) misdate() {
	if len(w.Statuses) > 0 && w.count(func(s rollout.Status, _ int) bool { return s.Since.After(w.Now) }) == 0 {
		w.Statuses[w.rng.IntN(len(w.Statuses))].Since = w.Now.AddDate([]int{-50, 50}[w.rng.IntN(2)], 0, 0)
	}
}

// finish lets a healthy revision roll out with no help, and checks that it does.
func (w *world) finish() {
	w.strategy.Paused, w.faulty = false, false
	if w.Revision != w.good { // A revert needs no approval, and no canary.
		w.strategy.Gates = nil
		w.misspell(false)
		clear(w.vacant)
	}
	began, passes := w.Now, 0
	for w.pass(); w.wake(); w.pass() {
		passes++
		require.LessOrEqual(w.t, passes, 5*len(w.Statuses), "the rollout spins")
	}
	require.Equal(w.t, rollout.ReasonRolledOut, w.last.Reason, w.last.Message)
	require.Equal(w.t, len(w.Statuses), w.count(func(s rollout.Status, _ int) bool {
		return s.Revision == w.Revision && s.State == rollout.Succeeded && !w.isActive(s)
	}))
	require.LessOrEqual(w.t, w.Now.Sub(began), time.Duration(len(w.Statuses))*(longestUpdate+w.soak), "the rollout overslept")
}

func TestAHealthyRolloutEndsOnEventsAndRechecksAlone(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { newWorld(t, seed).finish() })
	}
}

func TestNoHistoryBreaksARuleAndAFixOrRevertAlwaysGetsThrough(t *testing.T) {
	met := map[string]int{}
	const histories = 1000
	for seed := range uint64(histories) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w := newWorld(t, seed)
			w.faulty = true
			for range 60 {
				w.pass()
				met[w.last.Reason]++
				w.wake()
				w.meddle()
			}
			w.Revision = []string{"fix", w.good}[w.rng.IntN(2)]
			w.finish()
		})
	}
	if passes := met[rollout.ReasonProgressing]; passes > histories { // and not one seed, picked with -run
		require.Len(t, met, 9, "the histories should meet every reason: %v", met)
	}
}
