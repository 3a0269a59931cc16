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
// before a pod is deleted for an update. A pass that was cut short may have left an
// instance in two lists: then its target wins, or else the newer.
func (inv *inventory) recallRevisions() {
	if !slices.ContainsFunc(inv.wanted, func(m *member) bool { return !m.live() }) {
		return
	}
	onTarget := sets.New[*member]()
	for _, r := range inv.history.OldestFirst() {
		for _, entry := range r.Instances() {
			for _, m := range inv.wantedIn(entry) {
				if m.live() || onTarget.Has(m) {
					continue
				}
				if m.current = r.Hash; r.Hash == m.target {
					onTarget.Insert(m)
				}
			}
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
		in := history.Instance{Current: m.current, Live: m.live(), Outdated: m.outdated(), Wanted: m.wanted()}
		if m.rendered != nil {
			in.Target = m.rendered.Blueprint
		}
		if !yield(in) {
			return
		}
	}
}
