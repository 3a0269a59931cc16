package instanceset

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// room is how many more writes fit in a pass. Creates have an allowance of their own.
// The rest share another, of which no kind gets more than half, so that writes that
// the server keeps refusing leave room for others.
type room struct {
	creates, changes child.Allowance
	byKind           [changeKinds]child.Allowance
	share            int
}

type changeKind int

const (
	disruptions changeKind = iota
	podMends
	pvcWrites
	revisionWrites
	changeKinds
)

func newRoom(limit int) *room {
	r := &room{creates: child.Allowance{Limit: limit}, changes: child.Allowance{Limit: limit}, share: limit / 2}
	for kind := range r.byKind {
		r.byKind[kind].Limit = r.share
	}
	return r
}

func (r *room) take(kind changeKind) bool { return r.byKind[kind].Take(1) && r.changes.Take(1) }

func (r *room) changesExceeded() bool {
	return r.changes.Exceeded || slices.ContainsFunc(r.byKind[:], func(a child.Allowance) bool { return a.Exceeded })
}

// fits takes the room that an intent needs. After one that does not fit, no update may overtake it.
func (r *room) fits(in intent) bool {
	creates := len(in.newPVCs) + count(in.action == createPod)
	if r.creates.Exceeded && (creates > 0 || in.cause == gate.Update) || !r.creates.Take(creates) {
		return false
	}
	return !in.onPod() || in.action == createPod || r.take(disruptions)
}

// inTurn yields a list that is longer than a stride from a place that moves on by a
// stride every minute, so that each item is at times among the first.
func inTurn[T any](list []T, stride int, now time.Time) iter.Seq[T] {
	from := 0
	if len(list) > stride {
		strides := int64((len(list) + stride - 1) / stride)
		from = int(max(0, now.Unix()/60)%strides) * stride
	}
	return func(yield func(T) bool) {
		for i := range list {
			if !yield(list[(from+i)%len(list)]) {
				return
			}
		}
	}
}

// shareCreates says how many pods each template may create in a pass of limit
// creates. Those that ask for little get it all, and the others share the rest.
func shareCreates(inv *inventory, limit int) map[*group]int {
	asked := map[*group]int{}
	var groups []*group
	for _, m := range inv.wanted {
		if m.pod == nil {
			if asked[m.template]++; asked[m.template] == 1 {
				groups = append(groups, m.template)
			}
		}
	}
	groups = slices.Collect(inTurn(groups, max(1, limit/4), inv.now))
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(asked[a], asked[b]) })
	for i, g := range groups {
		cost := 1 + len(g.plain.Volumes)
		asked[g] = min(asked[g], max(limit/(len(groups)-i)/cost, count(limit > 0)))
		limit -= asked[g] * cost
	}
	return asked
}
