package instanceset

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// judgesByData reports whether a Membership takes an instance to have no data. No create
// would show that to be wrong before the instance is founder, is told to leave or is kept waiting.
func (inv *inventory) judgesByData(p *policy) bool {
	return inv.roster.Membership != nil && !p.stop && slices.ContainsFunc(inv.wanted, func(m *member) bool { return m.pod == nil && inv.lacksPVC(m) })
}

// findHandedOver looks for PVCs that a user has given to the set, and reports whether it
// found any. They need only the set's label, so the usual list misses them, and so may a cache.
func (o *observer) findHandedOver(ctx context.Context, d decision) (found bool, _ error) {
	waits := slices.ContainsFunc(d.notes, func(n note) bool { return n.reason == ReasonClaimRenamed || n.reason == ReasonRestoring })
	if !waits && !d.judgesByData || !o.firstTime(handedOver, o.set.Name) {
		return false, nil
	}
	var list corev1.PersistentVolumeClaimList
	if err := o.live.List(ctx, o.set.Namespace, labels.SelectorFromValidatedSet(labels.Set{o.keys.Set: o.set.Name}), &list); err != nil {
		return false, fmt.Errorf("reading the PVCs that were given to set %s: %w", o.set.Name, err)
	}
	known := indexPVCs(o.seen.Claims, o.set.Namespace)()
	for _, pvc := range list.Items {
		if known[pvc.Name] == nil {
			o.seen.Claims, found, o.names.anyFound = append(o.seen.Claims, pvc), true, true
		}
	}
	return found, nil
}
