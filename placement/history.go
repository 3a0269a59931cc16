package placement

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// history is what a tracker remembers of its rollouts. Losing it can only slow a
// revert down or lengthen a soak.
type history struct {
	mu        sync.Mutex
	lastGood  string
	later     sets.Set[string] // the revisions that were rolled out after it
	firstSeen map[futureStatus]time.Time
}

// futureStatus identifies a status that is dated in the future.
type futureStatus struct {
	cluster string
	since   int64
}

// revertTo returns revision if it is the last good one and a cluster has since
// left it, and otherwise nothing. The name alone is not enough: another owner
// that shares the tracker may use the same.
func (h *history) revertTo(revision string, statuses []rollout.Status) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if revision == h.lastGood && slices.ContainsFunc(statuses, func(s rollout.Status) bool { return h.later.Has(s.Revision) }) {
		return revision
	}
	return ""
}

// record notes a rollout of revision, and returns the last good one.
func (h *history) record(revision string, goodEverywhere bool) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if goodEverywhere {
		h.lastGood, h.later = revision, sets.New[string]()
	} else if h.lastGood != "" && revision != h.lastGood {
		h.later.Insert(revision)
	}
	return h.lastGood
}

// redate returns the statuses with each time in the future replaced by when it
// was first seen. The cluster then gets its whole soak or deadline, and no more.
func (h *history) redate(statuses []rollout.Status, now time.Time) []rollout.Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.firstSeen, func(s futureStatus, seen time.Time) bool { return s.since < now.Unix() || seen.After(now) })
	inFuture := func(s rollout.Status) bool { return s.Since.After(now) }
	if !slices.ContainsFunc(statuses, inFuture) {
		return statuses
	}
	statuses = slices.Clone(statuses)
	for i, s := range statuses {
		if key := (futureStatus{s.Name, s.Since.Unix()}); inFuture(s) {
			if _, seen := h.firstSeen[key]; !seen {
				h.firstSeen[key] = now
			}
			statuses[i].Since = h.firstSeen[key]
		}
	}
	return statuses
}
