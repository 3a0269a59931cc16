package instanceset

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// findHandedOver looks for the PVCs with which a user answers a refused rename or a wait
// for a restore, and reports whether it found any. They need only the set's label, so the
// usual list misses them, and so may a cache.
func (o *observer) findHandedOver(ctx context.Context, d decision) (found bool, _ error) {
	if !slices.ContainsFunc(d.notes, func(n note) bool { return n.reason == ReasonClaimRenamed || n.reason == ReasonRestoring }) || !o.firstTime(handedOver, o.set.Name) {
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
