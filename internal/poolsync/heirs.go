package poolsync

import (
	"fmt"

	"github.com/reconcilekit/reconcilekit/pool"
)

// Under a spread, the replicas of a removed pool go to others, its heirs. Only they delay
// the removal, since a large fleet always has some pools that are down.

// leavingReplicas counts the replicas of the removed pools. One that is down may only be restarting.
func (inv *inventory) leavingReplicas() (total int32) {
	for _, m := range inv.unwanted {
		if !m.vacant && !m.terminating() {
			add(&total, m.health.Replicas)
		}
	}
	return total
}

// awaitedHeir says why the wanted pools cannot yet do without the removed ones, or returns "".
func (s *spec) awaitedHeir(inv *inventory, d *division, shares []pool.Share) string {
	leaving := inv.leavingReplicas()
	if leaving <= 0 || len(d.pools) == 0 {
		return ""
	}
	if homeless := d.overMax + d.unplaced; homeless > 0 {
		return fmt.Sprintf("the other pools have no room for %d of the %d replicas", homeless, s.Spread.Replicas)
	}
	// This fails if the minimums come to more, and then any pool may be an heir.
	without, err := s.divider(s.Spread.Replicas - leaving)(shares)
	for i, due := range d.due {
		members := &inv.pools[i]
		m := members.serving()
		inherits := err != nil || due > without[i] || m == nil || m.stamp.replaces != ""
		if inherits && members.available() < due {
			return fmt.Sprintf("pool %s takes over replicas, and serves %d of %d", d.pools[i].Name, members.available(), due)
		}
	}
	return ""
}
