package revision

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
)

// Next returns the number for a revision that follows all of history.
func Next(history []*appsv1.ControllerRevision) int64 {
	var highest int64
	for _, r := range history {
		highest = max(highest, r.Revision)
	}
	return highest + 1
}

// Expired returns the revisions to delete, oldest first: those not in use, but
// for the newest keep of them.
func Expired(history []*appsv1.ControllerRevision, keep int, inUse func(*appsv1.ControllerRevision) bool) []*appsv1.ControllerRevision {
	var unused []*appsv1.ControllerRevision
	for _, r := range history {
		if r.DeletionTimestamp == nil && !inUse(r) {
			unused = append(unused, r)
		}
	}
	slices.SortFunc(unused, func(a, b *appsv1.ControllerRevision) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), strings.Compare(a.Name, b.Name))
	})
	return unused[:max(0, len(unused)-max(0, keep))]
}
