package instanceset

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
)

// recallRevisions finds the revision of each wanted instance that has no live pod.
// The revisions' lists count for a terminating pod too, since they are written
// before a pod is deleted for an update. In the middle of one, an instance is in two
// lists: then its target wins, or else the newer, and the other is its previous.
func (inv *inventory) recallRevisions() {
	if !slices.ContainsFunc(inv.wanted, func(m *member) bool { return !m.live() }) {
		return
	}
	listed := sets.New[*member]()
	for _, r := range inv.history.OldestFirst() {
		for _, entry := range r.AppendInstances(nil) {
			for _, m := range inv.wantedIn(entry) {
				switch {
				case m.live():
				case !listed.Has(m):
					m.current, m.departed = r.Hash, false
					listed.Insert(m)
				case m.current == m.target:
					m.previous = r.Hash
				default:
					m.previous, m.current = cmp.Or(m.previous, m.current), r.Hash
				}
			}
		}
	}
	inv.forgetPrevious()
	inv.catchUpReturning()
}

// catchUpReturning keeps an instance that returns in the middle of a rollout from starting further
// behind than those that stayed. It starts as a new one would if what it ran has never worked.
// One without a pod may itself have just returned. Data that has been on the target never goes back.
func (inv *inventory) catchUpReturning() {
	h, furthestBehind := inv.history, map[*group]string{}
	for _, m := range inv.wanted {
		if other, seen := furthestBehind[m.template]; m.outdated() && m.pod != nil && (!seen || h.Number(m.current) < h.Number(other)) {
			furthestBehind[m.template] = m.current
		}
	}
	for _, m := range inv.wanted {
		switch other, rollingOut := furthestBehind[m.template]; {
		case !m.departed || m.pod != nil || !rollingOut:
		case h.Proof(m.current) != history.Served || !m.outdated() && len(m.pvcs) == 0:
			m.current = ""
		case m.outdated() && h.Number(m.current) < h.Number(other) && h.Proof(other) == history.Served && !h.Known(other).Customized():
			m.current = other
		}
	}
}

// forgetPrevious keeps an instance that has run its revision from going back to an
// older one, which lists it only because that was not worth a request.
func (inv *inventory) forgetPrevious() {
	arriving := map[string]sets.Set[*member]{}
	for _, m := range inv.wanted {
		if m.previous == "" || m.current == "" {
			continue
		}
		if arriving[m.current] == nil {
			arriving[m.current] = sets.New[*member]()
			for _, entry := range inv.history.Stored(m.current).Arriving() {
				arriving[m.current].Insert(inv.wantedIn(entry)...)
			}
		}
		if some := arriving[m.current]; len(some) > 0 && !some.Has(m) {
			m.previous = ""
		}
	}
}

// wantedIn returns the wanted instances that an entry covers.
func (inv *inventory) wantedIn(e ordinals.Entry) []*member {
	compare := func(i int, ordinal int32) int {
		if m := inv.wanted[i]; !inv.scope.set.Spec.FlatInstanceOrdinal && m.template.name != e.Template {
			return strings.Compare(m.template.name, e.Template)
		}
		return cmp.Compare(inv.wanted[i].ordinal, ordinal)
	}
	from := sort.Search(len(inv.wanted), func(i int) bool { return compare(i, e.Lo) >= 0 })
	to := sort.Search(len(inv.wanted), func(i int) bool { return compare(i, e.Hi) > 0 })
	return inv.wanted[from:to]
}

func (inv *inventory) revisionsInUse(yield func(history.Instance) bool) {
	for _, m := range inv.members {
		in := history.Instance{Template: m.templateName, Current: m.current, Live: m.live(), Outdated: m.outdated(), Wanted: m.wanted()}
		if m.rendered != nil {
			in.Target = m.rendered.Blueprint
		}
		if !yield(in) {
			return
		}
	}
}
