package poolsync

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
)

// A count and a template go in one write, and the server may refuse that for the template's sake.
// So a Sync whose writes were refused ends with one more round, the fallback. It holds each pool
// that is still without the spec's template on the one that it runs, and scales, repairs or
// rebuilds it on that. The next Sync tries the spec's again.

// refusals is what the rounds of a Sync have seen of the writes to workloads.
type refusals struct {
	// denied has the server's answer for each pool that was refused, or spared because the like was.
	denied  map[string]error
	written sets.Set[string]
	// blocked says that a write was not made in a round that had a refusal.
	blocked bool
	// newTemplate says that the template was not yet complete when the Sync began.
	newTemplate bool
	// fallsBack says that this round is the fallback.
	fallsBack bool
}

// noteRefusals takes in what became of d's steps.
func (r *round) noteRefusals(d *decision, outcomes []reconcilekit.Outcome) {
	answers := map[string]error{}
	for i, outcome := range outcomes {
		if isRefusal(outcome.Err) {
			answers[d.Steps[i].Batch] = outcome.Err
		}
	}
	if r.denied == nil {
		r.denied, r.written = map[string]error{}, sets.New[string]()
		r.newTemplate = d.inventory.lastComplete(d.spec.templateName()) != nil
	}
	for i, outcome := range outcomes {
		if d.writes[i].want == nil {
			continue
		}
		name, answer := d.targets[d.writes[i].pool].Name, cmp.Or(outcome.Err, answers[d.Steps[i].Batch])
		if outcome.Object != nil {
			r.written.Insert(name)
			delete(r.denied, name)
			continue
		}
		if r.blocked = r.blocked || len(answers) > 0; isRefusal(answer) && (outcome.Err != nil || r.number < fixedRounds) {
			r.denied[name] = answer
		}
	}
}

// beginFallback makes r the fallback, and reports whether that is due.
func (r *round) beginFallback() bool {
	r.number, r.pools, r.fallsBack = 0, nil, true
	for verb, share := range r.shares {
		if share > 0 { // only a quota refuses whatever the template
			delete(r.shares, verb)
		}
	}
	return r.blocked
}

// fallbackTurn holds t on what it runs or, if it has no workload, on what it ran or the others run.
// ok is false if that is no different from the write that its turn gave it.
func (s *spec) fallbackTurn(inv *inventory, t *target, given turn) (held turn, ok bool) {
	if s.round.written.Has(t.Name) || !t.rendered || given.held && !given.goesBack || given.unproven {
		return given, false
	}
	held = given
	held.held, held.goesBack = true, false
	_, overQuota := s.round.shares[reconcilekit.Create]
	switch m, r := t.serving(), cmp.Or(t.recordOf(nil), t.spare); {
	case given.goesBack:
		return held, m != nil && m.version() != given.wayBack()
	case m != nil:
		return held, s.nameOf(m.version()) != t.revision || m.rendered() && m.stamp.inputs != t.inputs
	case overQuota, s.round.denied[t.Name] == nil:
		return given, false
	case s.decode(r) != nil:
		return held, r.inputs != t.inputs
	}
	earlier := inv.renderEarlier(t.Pool, "")
	if earlier != nil {
		held.earlier = earlier.version()
	}
	return held, earlier != nil
}

// mayBeRefused is [history.suspect]. Without a rollout a template is stored as complete before any pool is written.
func (s *spec) mayBeRefused(inv *inventory) bool {
	if !s.round.fallsBack || s.round.newTemplate {
		return s.round.fallsBack
	}
	some := false
	for i := range inv.pools {
		if m := inv.pools[i].serving(); m != nil {
			if some = true; m.stamp.inputs == s.pools[i].digest(s.shared) {
				return false
			}
		}
	}
	return some
}

// awaitsServer reports whether the server has yet to accept a new template for the pools. Till
// then the one before stays the last complete one, to fall back on.
func (s *spec) awaitsServer(h *history, targets []target) bool {
	if len(targets) == 0 || h.lastComplete(s.templateName()) == nil {
		return false
	}
	hasIt := func(t target) bool { return t.serving() != nil && t.serving().stamp.inputs == t.inputs }
	return !slices.ContainsFunc(targets, hasIt) || slices.ContainsFunc(targets, func(t target) bool {
		if t.serving() == nil { // one that can be had on no template is not waited for
			return t.finding.state == "" && !t.denial().capped
		}
		return !hasIt(t) && !t.denial().lasting
	})
}
