package poolsync

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
)

// gate gathers the facts about the set as a whole.
func (s *spec) gate(inv *inventory, targets []target, specIsValid bool, now time.Time) gate {
	g := gate{specIsValid: specIsValid, wantsNone: s.WantsNone, picksNone: len(targets) == 0, listIsWhole: !s.ListIsInDoubt}
	g.unchecked = slices.ContainsFunc(targets, func(t target) bool { return t.deferred && t.current != nil })
	g.replaced = sets.New[string]()
	for _, r := range inv.replaced {
		g.replaced.Insert(revision.Name(r))
	}
	if len(inv.unwanted) == 0 {
		return g
	}
	hadWorkload := sets.New[string]()
	for _, m := range inv.unwanted {
		hadWorkload.Insert(m.pool)
	}
	for _, name := range s.NamedPools {
		if _, exists := s.index[name]; !exists && !hadWorkload.Has(name) {
			g.unknownPool = name
			break
		}
	}
	g.newPools = findNewPools(targets, now)
	return g
}

// removeUnwanted proposes to delete the workloads of pools that are not wanted. lack is [division.lack].
func (s *spec) removeUnwanted(inv *inventory, g gate, lack int32) (intents []intent) {
	needsQuota := s.Spread != nil && inv.vacant != "" && inv.lacksQuota()
	for _, m := range inv.unwanted {
		in := g.delete(poolRemoved, m.obj, m, "pool "+m.pool+" is no longer wanted")
		in.finding = progressing(pool.ReasonRemoving, "it is no longer wanted, and its workload has yet to go")
		if in.objection != "" && !m.vacant {
			in.finding = progressing(pool.ReasonRemovalBlocked, "its workload stays, because "+in.objection).recheckedAfter(g.newPools.recheck)
			in.wait = &reconcilekit.Wait{Reason: in.finding.reason, Message: "pool " + m.pool + ": " + in.finding.message, Warning: true}
		}
		if objection := in.objection; m.strays {
			in, lack = s.drain(g, m, lack)
			in.objection = objection // the workload stays, and so do its records
		}
		if m.vacant && needsQuota && in.Verb == "" {
			in = s.freeQuota(g, m, in)
		}
		intents = append(intents, in)
	}
	return intents
}

const (
	// anyPool is stored in place of a list of pools that is too long for a stamp.
	anyPool = "*"
	// renameWindow is how long a new workload that is not available delays the removal
	// of older pools, since it may be one of them under a new name. It is limited
	// because a large fleet always has some pools that are down.
	renameWindow = 10 * time.Minute
)

// leavingPools lists, for [stamp.replaces], the pools that a new one may replace.
func (inv *inventory) leavingPools() child.Keys {
	return inv.poolsWhere(func(m *member) bool { return !m.vacant && !m.terminating() })
}

// poolsWhere lists the pools of some unwanted workloads, for a stamp.
func (inv *inventory) poolsWhere(match func(*member) bool) child.Keys {
	const most = 20
	var names []string
	for _, m := range inv.unwanted {
		if match(m) {
			if names = append(names, m.pool); len(names) > most {
				return anyPool
			}
		}
	}
	return child.KeyList(names)
}

// newPools are the wanted pools that may replace others, and do not serve yet.
type newPools struct {
	missing   string            // one that has no workload
	replacing map[string]string // by the pool that was leaving when its workload was made
	youngest  *member           // within the renameWindow
	recheck   time.Duration     // until that ends
}

func findNewPools(targets []target, now time.Time) *newPools {
	found := &newPools{replacing: map[string]string{}}
	for i := range targets {
		switch m := targets[i].serving(); {
		case m == nil:
			found.missing = cmp.Or(found.missing, targets[i].Name)
		case !m.health.Available && !targets[i].fillsItsRoom(m):
			for leaving := range m.stamp.replaces.All {
				found.replacing[leaving] = m.pool
			}
			if left := m.obj.GetCreationTimestamp().Add(renameWindow).Sub(now); left > found.recheck {
				found.youngest, found.recheck = m, left
			}
		}
	}
	found.recheck = min(found.recheck, renameWindow)
	return found
}

// fillsItsRoom reports whether p overflows, and m serves in all the room that it has, which is some.
// A pod of m then waits for good. The rest of its share is for [heirsServe] to await.
func (p *Pool) fillsItsRoom(m *member) bool {
	return p.shortage.short && m.health.AvailableReplicas >= max(p.shortage.room, 1)
}

// awaitedBy returns a pool that has to serve before old may go, or "".
func (n *newPools) awaitedBy(old *member) string {
	var younger string
	if n.youngest != nil && n.youngest.obj.GetCreationTimestamp().After(old.obj.GetCreationTimestamp().Time) {
		younger = n.youngest.pool
	}
	return cmp.Or(n.missing, n.replacing[old.pool], n.replacing[anyPool], younger)
}
