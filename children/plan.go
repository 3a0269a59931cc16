package children

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// Plan decides the next writes for an owner's children, from what was seen and nothing
// else. It changes none of its arguments. With an error there are no steps.
//
// Use it to preview and to test. To act, call [Sync], which also learns from the
// server's answers: what it or a webhook rewrites, which fields are immutable, and what it would refuse.
// And it alone looks for pods outside the list that still need a child which has left it.
func Plan(owner reconcilekit.Object, want []Child, seen Observed, opts Options) (Result, error) {
	s, list, err := prepare(owner, want, opts, seen.Now)
	if err != nil {
		return failed(owner, seen.Now, err), err
	}
	inv := make(inventory, len(seen.Objects))
	for i, obj := range seen.Objects {
		at := field.NewPath("seen", "objects").Index(i)
		kind, fault := kindOf(obj, opts, at)
		if fault == nil {
			if m, err := s.newMember(obj, kind); err != nil {
				fault = field.Invalid(at, field.OmitValueType{}, err.Error())
			} else {
				inv[m.id] = m
			}
		}
		if fault != nil {
			return failed(owner, seen.Now, invalid(fault)), invalid(fault)
		}
	}
	d := s.decide(list, view{inventory: inv}, owner)
	return s.result(list, d, d.plan, nil), nil
}

func prepare(owner reconcilekit.Object, want []Child, opts Options, now time.Time) (*scope, []*wanted, error) {
	s, err := newScope(owner, opts, now)
	if err != nil {
		return nil, nil, err
	}
	list, err := s.render(want)
	s.hint = s.hintOf(list)
	markFirstOfEachKind(list)
	if s.terminating() {
		return s, list, nil // A mistake in the spec must not keep its owner from being deleted.
	}
	return s, list, err
}

// A decision is a plan, and what Sync must know about it.
type decision struct {
	plan reconcilekit.Plan
	// writes has an entry for each step, which is nil for the owner's.
	writes    []*write
	states    []state
	remaining []leftover
	capped    bool
	// list and inventory are as the stages left them.
	list      []*wanted
	inventory inventory
	// doubted are the children that are not written, and yet must not be judged from a cache.
	doubted []*wanted
	// grows says that the first step is the owner's, and that all others need it.
	grows bool
	// marked says that there is a marker, may be one, or is to be one.
	marked bool
	// final is the owner's record once every step is made.
	final record
}

func (d decision) disrupts() bool {
	return slices.ContainsFunc(d.plan.Steps, func(step reconcilekit.Step) bool { return step.Disruptive })
}

// decide calls the stages in order. The owner's metadata may be newer than the scope's.
func (s *scope) decide(list []*wanted, seen view, owner metav1.Object) decision {
	allowance, stored := newAllowance(list), s.recordOf(owner)
	if s.terminating() {
		pruned := s.finalize(seen.inventory, index(list), stored, allowance)
		final := record{stored.places, stored.finalizer && len(pruned.remaining) > 0, stored.notes}
		d := s.sequence(owner, proposal{}, pruned, stored, final)
		d.marked = stored.finalizer && !final.finalizer && s.mayHaveMarker(owner, stored, seen.inventory)
		return d
	}
	known := stored
	if stored.notes == nil {
		if known.notes = s.recoveredNotes(list, seen.inventory); s.mayHaveMarker(owner, stored, seen.inventory) {
			known.notes = notes{s.keyOf(s.markerID()): markerInDoubt}.with(known.notes)
		}
	}
	known.notes = s.withInUse(known.notes, seen.inUse)
	list = withRestoredSources(s.withNotes(list, known.notes), seen.inventory, s.wasRestored(list, seen.inventory, known.notes, wasHeldBack))
	list = s.withPreviews(withNewKeys(list, seen.inventory), seen.inventory)
	byID := index(list)
	seen.inventory = withFormer(s.withInherited(withReplaced(seen.inventory, list), list), byID)
	gone := slices.DeleteFunc(unwanted(seen.inventory, byID), wasLetGo)
	list = withSpent(s.withLast(withCounts(list, seen.inventory, gone), seen.inventory), seen.inventory)
	var certain, spared []*member
	for _, m := range gone {
		if m = s.disposed(m); m.disposal.MayReturn {
			spared = append(spared, m)
		} else {
			certain = append(certain, m)
		}
	}
	standIns, expected := s.standInsOf(list, seen.inventory, certain, known.notes)
	retiring := s.retirementsOf(certain, byID, seen, known.notes)
	list = withReferences(withSpares(list, seen.inventory, stored.notes == nil), view{inventory: expected, denied: seen.denied, retiring: retiring})
	list = withRestored(list, seen, s.wasRestored(list, seen.inventory, known.notes, keptAReference))
	if !s.opts.Partial {
		list = withFormerJobs(list, seen.inventory, certain)
	}
	risked := atRisk(list, seen)
	list = withHolders(list, risked, seen.inventory)
	proposed := s.propose(list, seen, allowance)
	standIns = s.stillNeeded(standIns, list, seen.inventory, proposed.states)
	list, shared := s.withCopies(list, standIns, seen.inventory, proposed.states)
	if shared {
		allowance = newAllowance(list)
		proposed = s.propose(list, seen, allowance)
	}
	if proposed.capped {
		allowance = newAllowance(list)
		proposed = s.propose(inTurns(list, s.now), seen, allowance)
	}
	var held holds
	if len(certain) > 0 {
		held = holdsOf(list, risked, seen.inventory, proposed, certain)
		held.accounts, held.others = retiring.keeping(certain), seen.used
	}
	if seen.unread != nil || s.opts.Partial || s.opts.ConfirmPruning != nil && len(proposed.writes) > 0 {
		held.all = untilWritten
	}
	pruned := s.prune(certain, held, allowance)
	doubted := s.restoreStandIns(&pruned, standIns, seen, allowance.Take)
	// A place that we may not read has to stay out of the record, or it would hold up the owner's deletion.
	readable := slices.DeleteFunc(slices.Clone(list), func(w *wanted) bool { return seen.denied[w.id] })
	final := s.recordFor(readable, pruned.remaining)
	marked := s.needsMarker(list, pruned.remaining, spared)
	if marked || s.hasMarker(known) || len(retiring) > 0 || stored.notes != nil || len(proposed.writes) > 0 || !final.equal(stored) || slices.ContainsFunc(list, isOneOff) {
		noted, changed := s.notesFor(list, seen, proposed) // the first are not worth a write of their own
		noteStandIns(noted, standIns, seen.inventory)
		s.noteRetirements(noted, retiring, pruned.remaining)
		final.notes, doubted = noted, append(doubted, changed...)
	}
	grown := final.with(known)
	for _, m := range gone {
		if !m.terminating() {
			grown.places.add(m.kind.GroupVersionKind, m.id.key.Namespace) // it may have been found without the record
		}
	}
	if seen.unread != nil {
		grown.places.addAll(seen.rediscovered) // nothing may lead there again
	}
	if seen.unread != nil || s.opts.Partial || len(spared) > 0 {
		final = grown
	}
	grown, final = s.noteMarker(marked, known, grown, final)
	d := s.sequence(owner, proposed, pruned, grown, final)
	d.marked = s.hasMarker(grown)
	d.list, d.inventory, d.doubted = list, seen.inventory, doubted
	if len(seen.used) > 0 {
		d.plan.RecheckAfter(recheck)
	}
	if wait := retiring.next(s.now); wait > 0 {
		d.plan.RecheckAfter(wait)
	}
	return d
}

// newAllowance keeps two writes for the owner, and one for a marker if the list may need one.
func newAllowance(list []*wanted) *child.Allowance {
	if slices.ContainsFunc(list, func(w *wanted) bool { return !w.referenced && !w.retain }) {
		return &child.Allowance{Limit: limits.CreatesPerPass - 3}
	}
	return &child.Allowance{Limit: limits.CreatesPerPass - 2}
}

// inTurns starts each wave somewhere else every minute, so that children whose writes
// are refused cannot use up every pass.
func inTurns(list []*wanted, now time.Time) []*wanted {
	turned := make([]*wanted, 0, len(list))
	for len(list) > 0 {
		end := slices.IndexFunc(list, func(w *wanted) bool { return w.turn != list[0].turn })
		if end < 0 {
			end = len(list)
		}
		const share = limits.CreatesPerPass / 2
		start := share * int(max(now.Unix(), 0)/60%int64(end/share+1))
		turned, list = append(append(turned, list[start:end]...), list[:start]...), list[end:]
	}
	return turned
}
