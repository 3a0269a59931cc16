package instanceset

import (
	"fmt"
	"math"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
)

// oldRevisions is what the outdated instances of one template are on.
type oldRevisions struct {
	// shareable is the oldest that a new instance could be put on too, which none is that was reverted.
	oldest, shareable *history.Revision
	anyLive           bool
}

func findOldRevisions(inv *inventory) map[*group]oldRevisions {
	older := func(have, other *history.Revision) *history.Revision {
		if have == nil || other.Number < have.Number {
			return other
		}
		return have
	}
	byTemplate := map[*group]oldRevisions{}
	for _, m := range inv.wanted {
		if !m.outdated() {
			continue
		}
		old := byTemplate[m.template]
		old.anyLive = old.anyLive || m.live()
		if r := inv.history.Known(m.current); r != nil {
			if old.oldest = older(old.oldest, r); !r.Customized() && !inv.rollsBack(m) {
				old.shareable = older(old.shareable, r)
			}
		}
		byTemplate[m.template] = old
	}
	return byTemplate
}

// admit says, by index, which instances may have their target.
//
// The canary limit counts the instances that have moved, and is not a position
// in the update order: that order changes with the roles, and each change would
// let one more through.
func admit(p *policy, inv *inventory, old map[*group]oldRevisions) []bool {
	admitted := make([]bool, len(inv.wanted))
	limited := len(old) > 0 && p.canary != unlimited
	for i, m := range inv.wanted {
		if limited {
			admitted[i] = m.current == m.target || inv.rollsBack(m)
		} else {
			admitted[i] = !p.onDelete || !m.live() || !m.outdated()
		}
	}
	if !limited {
		return admitted
	}
	// Those that an earlier canary left broken go first. One that merely lost its pod
	// comes back as it was, unless its template has no pod left to try the target on.
	goesFirst := func(m *member) bool {
		o := old[m.template]
		earlierCanary := o.oldest != nil && inv.history.Number(m.current) > o.oldest.Number
		return m.outdated() && (!m.Ready && earlierCanary || !m.live() && !o.anyLive || o.shareable == nil && inv.lacksRevision(m))
	}
	free, order := p.canary-countMoved(inv), updateOrder(p, inv.wanted)
	for _, eligible := range []func(*member) bool{goesFirst, (*member).live} {
		for _, m := range order {
			if free > 0 && !admitted[m.index] && eligible(m) {
				admitted[m.index] = true
				free--
			}
		}
	}
	return admitted
}

// withhold keeps an instance that the canary limit does not admit, and that has nothing else to start on,
// off its target. Options.Customize cannot render an old revision for a new one, so that waits for a canary to serve.
func (e evidence) withhold(p *policy, m *member, old oldRevisions) *note {
	wait := note{about: aboutReady, reason: ReasonCanaryLimit}
	switch {
	case e.inv.lacksRevision(m):
		wait.stalls, wait.message = true, fmt.Sprintf("%s has no pod: its ControllerRevision %s is lost, and the canary limit keeps it off the new one", m.name, m.current)
	case !m.hasRun() && old.oldest != nil && old.oldest.Customized() && e.trialOf(m).up == 0:
		wait.stalls, wait.message = p.canary == 0, m.name+" can start only on the new revision, and is created once a canary is available"
	default:
		return nil
	}
	wait.message += ". Revert the template, or raise the limit"
	return &wait
}

// countMoved counts the instances that the rollout in progress has updated. Those
// whose template it does not change are on a revision from before it began.
func countMoved(inv *inventory) (n int) {
	began := int64(math.MaxInt64)
	for _, m := range inv.wanted {
		if m.outdated() && !inv.rollsBack(m) {
			began = min(began, inv.history.Number(m.target))
		}
	}
	for _, m := range inv.wanted {
		n += count(m.current == m.target && inv.history.Number(m.target) >= began)
	}
	return n
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
