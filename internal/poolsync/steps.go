package poolsync

import (
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/internal/patching"
	"github.com/reconcilekit/reconcilekit/pool"
)

// intent is a step that is proposed. With no verb, it only reports a finding.
type intent struct {
	reconcilekit.Step
	// leads says that the later intents which follow need this one to succeed.
	leads, follows bool
	adopts         bool
	want           *wanted              // what it writes to a workload, if it does
	overwrites     *patching.Difference // see [diff]
	note           note                 // what takes its place if the server refuses it
	finding        finding              // about its pool
	wait           *reconcilekit.Wait
	objection      string // why the gate refused a deletion
}

// schedule is a plan, and what it means for each pool.
type schedule struct {
	pass.Decision
	writes   []write   // one for each step
	findings []finding // one for each target
	removals []intent  // one for each unwanted workload
	notices  []notice
	budget   budget
	round    round
	faults   field.ErrorList
	errs     []error
}

// write is what a step is for.
type write struct {
	pool int // the index of its target, or noPool
	// These are as in an [intent].
	want       *wanted
	overwrites *patching.Difference
	note       note
}

const noPool = -1

// steps turns the targets into writes: the template's revision, releases, each
// pool in turn, and last what is no longer wanted.
func (s *spec) steps(inv *inventory, targets []target, staged staging, divided division, now time.Time) *schedule {
	notices := s.notices(inv, divided)
	out := &schedule{findings: make([]finding, len(targets)), notices: notices, budget: s.newBudget(), round: s.round}
	for _, n := range notices {
		if n.condition == pool.ConditionUnknownPool {
			continue // nothing waits on it
		}
		out.Waits = append(out.Waits, reconcilekit.Wait{Reason: n.reason, Message: n.message, Warning: n.reason != pool.ReasonNoPools || n.stalls})
		out.RecheckAfter(n.recheck)
	}
	if staged.result != nil {
		out.Waits = append(out.Waits, staged.result.Waits...)
		out.RecheckAfter(staged.result.RequeueAfter)
	}
	for i := range targets {
		out.add(i, &targets[i], nil, intent{finding: targets[i].finding}, intent{finding: staged.turns[i].finding})
	}
	g := s.gate(inv, targets, len(out.faults) == 0, now)
	g.awaitedHeir = divided.awaitedHeir

	var recorded []int
	awaitsServer := s.awaitsServer(&inv.history, targets)
	partial := staged.partial || awaitsServer && (inv.suspect || inv.isPartial(s.templateName()))
	// A set with a history counts as one that has run: see [stranger].
	waits := func(t target) bool { return t.finding.reason == pool.ReasonStranger }
	if g.specIsValid && !slices.ContainsFunc(targets, waits) && !s.isRestoring(&inv.history, targets, now) {
		recorded = out.add(noPool, nil, nil, s.recordTemplate(inv, partial)...)
	}
	rollback := s.storeRollback(inv, g, targets, staged)
	rollbackStored := out.add(noPool, nil, nil, rollback)
	unstored, stands := rollback.Verb != "" || rollback.wait != nil, s.standingRollback(&inv.history, targets) != nil
	// Once a rollback outlasts a restart, no pool waits for it to be brought up to date. Nor does one wait for the end of another.
	awaitsRollback := unstored && !stands && rollback.note != note{}
	configStored := out.add(noPool, nil, nil, s.storeConfig(inv, g, targets, staged.partial))
	released := map[string][]int{}
	for _, m := range inv.relabelled {
		released[m.pool] = append(released[m.pool], out.add(noPool, nil, nil, s.release(m))...)
	}
	idle, stored := make([]bool, len(targets)), make([]bool, len(targets))
	denials := map[int]denial{} // few pools have one
	for i := range targets {
		d := s.nextDenial(inv, &targets[i], staged.turns[i], stands, now)
		if d.unmade = inv.nextUnmade(&targets[i], now); d != (denial{}) {
			denials[i] = d
		}
	}
	denialsNote := s.noteOfDenials(inv, targets, denials)
	for i := range s.round.order(len(targets)) {
		t, turn, skipped := &targets[i], staged.turns[i], false
		if s.round.fallsBack {
			held, ok := s.fallbackTurn(inv, t, turn)
			turn, skipped = held, !ok
		}
		due := t.needsWrite() && !turn.held
		switch earlier, tried := s.round.pools[t.Name]; {
		case skipped:
		case t.invalid:
			if t.finding.reason == pool.ReasonInvalidSpec {
				out.add(noPool, nil, nil, s.grow(t.Pool, t.serving()))
			} else if isAwaitingRestore(*t) {
				out.add(noPool, nil, nil, s.scaleWhileWaiting(t))
			}
		case turn.goesBack && awaitsRollback && rollbackStored == nil:
			idle[i] = true
		case tried:
			out.findings[i] = out.findings[i].or(earlier)
		case t.deferred, out.budget.isSpent(), due && !out.budget.admits(t):
			if idle[i], out.budget.cut = true, true; due {
				out.report(i, t, t.queued())
			}
		default:
			after := released[t.Name]
			// Once its workload is updated, nothing else says that a pool has had another digest.
			if m := t.current; m != nil && !turn.held && m.revision() != t.revision {
				after = slices.Concat(after, configStored)
			}
			if turn.goesBack && awaitsRollback {
				after = slices.Concat(after, rollbackStored)
			}
			intents := s.poolIntents(inv, g, t, turn, now)
			idle[i] = out.add(i, t, after, intents...) == nil
			stored[i] = !slices.ContainsFunc(intents, func(in intent) bool { return in.Verb != "" && in.leads || in.wait != nil })
		}
		memo := s.remember(&inv.history, g, t, denials[i])
		if denials[i] != parseMemo(t.memo).denial {
			memo.leads, memo.note = true, denialsNote // a later round may have more to note than one that was refused
		}
		out.add(noPool, nil, nil, memo)
	}
	out.removals = s.removeUnwanted(inv, g, divided.lack)
	out.add(noPool, nil, nil, out.removals...)
	if recorded != nil || inv.hasTemplate(s.templateName()) {
		out.add(noPool, nil, recorded, s.pruneTemplates(&inv.history, g, partial || awaitsServer)...)
	}
	out.add(noPool, nil, nil, inv.pruneReplaced(g)...)
	out.add(noPool, nil, nil, s.pruneRecords(inv, g, targets, out.removals)...)
	out.add(noPool, nil, recorded, s.noteAbsences(inv, staged, now)...)
	s.addLabels(inv, out)
	s.dropNotes(targets, out, func(i int, key string) bool {
		if key == denialsNoteKey {
			return denialsNote == note{}
		}
		return stored[i] && (key == recordNoteKey || !stands || !unstored && !mayStand(targets))
	})

	for i := range targets {
		if !out.findings[i].updating {
			out.report(i, &targets[i], s.unmadeFinding(&targets[i], denials[i].unmade, now))
		}
		f := out.findings[i].or(healthOf(&targets[i], staged.turns[i], out.findings[i].updating))
		if kept := s.keptFinding(&targets[i]); kept.state != "" && f == (finding{state: pool.RolledOut}) {
			f = kept
		} else {
			f = f.or(kept)
		}
		if f.state == pool.RolledOut && targets[i].surplus > 0 {
			f = targets[i].moving()
		}
		if m := targets[i].serving(); m != nil {
			out.RecheckAfter(m.recheck)
		}
		// A pool with a step needs no wait, and the rollout has added those for the pools that it holds.
		if out.findings[i] = f; idle[i] && f.state != pool.RolledOut && (f.state != pool.Held || f.reason == pool.ReasonAdoptedDiffers) {
			message := fmt.Sprintf("pool %.253s: %.512s", targets[i].Name, f.message)
			out.Waits = append(out.Waits, reconcilekit.Wait{Reason: f.reason, Message: message, Warning: f.state == pool.Failed || f.state == pool.Held})
		}
	}
	return out
}

// add appends the intents of one pool, or of none, as far as the cap on a pass
// allows. after are the steps that they follow, and it returns those that lead next.
func (out *schedule) add(at int, t *target, after []int, intents ...intent) []int {
	for _, in := range intents {
		switch {
		case in.Verb == "":
		case at == noPool && !in.leads && out.round.others.Has(idOf(in.Object)):
			in.Verb = ""
		case !out.budget.take():
			in.Verb = ""
			if out.RecheckAfter(pass.Soon); in.want != nil {
				in.finding = t.queued()
			}
		}
		out.report(at, t, in.finding)
		if in.wait != nil {
			out.Waits = append(out.Waits, *in.wait)
		}
		if in.Verb == "" {
			continue
		}
		if in.follows {
			in.Needs = after
		}
		in.Batch = fmt.Sprintf("%s %T %s", in.Verb, in.Object, in.Reason)
		in.Bookkeeping = isBookkeepingStep(in.Step)
		if index := out.Add(in.Step); in.leads {
			after = []int{index}
		}
		out.writes, out.Adopts = append(out.writes, write{at, in.want, in.overwrites, in.note}), out.Adopts || in.adopts
	}
	return after
}

// objects returns those that the steps so far write to.
func (out *schedule) objects() sets.Set[objectID] {
	written := sets.New[objectID]()
	for _, step := range out.Steps {
		written.Insert(idOf(step.Object))
	}
	return written
}

func isBookkeepingStep(step reconcilekit.Step) bool {
	_, isRevision := step.Object.(*appsv1.ControllerRevision)
	return isRevision || step.Reason == pool.ReasonRecord
}

func (out *schedule) report(at int, t *target, f finding) {
	if out.RecheckAfter(f.recheck); at != noPool {
		out.findings[at] = out.findings[at].or(f)
	}
	if f.err == nil {
		return
	}
	switch invalid := new(reconcilekit.InvalidSpecError); {
	case errors.As(f.err, &invalid):
		out.faults = append(out.faults, invalid.Errs...)
	case at != noPool:
		out.errs = append(out.errs, fmt.Errorf("pool %s: %w", t.Name, f.err))
	default:
		out.errs = append(out.errs, f.err)
	}
}

func (out *schedule) err() error {
	const named = 10 // the status has the rest
	errs := slices.Clone(out.errs[:min(len(out.errs), named)])
	if rest := len(out.errs) - named; rest > 0 {
		errs = append(errs, fmt.Errorf("and %d more", rest))
	}
	return errors.Join(append(errs, Invalid(out.faults...))...)
}
