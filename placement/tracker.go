package placement

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// PlacementDecisionClustersTracker follows the clusters that one [Placement] has
// chosen. All its methods are safe for concurrent use, and every set or map
// that it takes or returns is the caller's to change.
type PlacementDecisionClustersTracker struct {
	placement types.NamespacedName
	getter    PlacementDecisionGetter // nil if there is nothing to refresh from
	clock     clock.PassiveClock

	// mu makes listing, comparing and replacing one step.
	mu       sync.Mutex
	pages    []page
	index    clusterIndex
	settling settling

	// Readers take the view without mu, so a slow getter never blocks them.
	view atomic.Pointer[view]

	history  history
	failures failures
}

// Refresh lists the placement's decisions, in one call to the getter, and
// replaces the groups with them. The changes that it takes in are not reported
// by a later [PlacementDecisionClustersTracker.GetClusterChanges].
//
// Decisions with equal keys merge, and one with no clusters still makes its
// group exist. An error leaves the groups as they were. It wraps the getter's,
// or says which decision has a bad index label, or lacks one while others have
// it. From a tracker of [NewTracker] it may wrap [ErrNoDecisions]. With a nil
// placement or getter, Refresh does nothing.
func (t *PlacementDecisionClustersTracker) Refresh() error {
	_, _, err := t.GetClusterChanges()
	return err
}

// GetClusterChanges refreshes, and returns the clusters that this added to and
// deleted from all the groups taken together. A move between groups is neither.
// Of concurrent callers, exactly one hears of each change. With an error both
// sets are nil.
func (t *PlacementDecisionClustersTracker) GetClusterChanges() (added, deleted sets.Set[string], err error) {
	if t.getter == nil {
		return sets.New[string](), sets.New[string](), nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()

	decisions, err := t.list()
	var unwritten string
	if err == nil && t.failsClosed() {
		unwritten, err = checkWritten(decisions)
	}
	if err != nil {
		err = fmt.Errorf("listing the decisions of Placement %s: %w", t.placement, err)
		if t.failsClosed() && (errors.Is(err, ErrNoDecisions) || errors.Is(err, errUnknownShape)) {
			v := *t.current()
			v.err = err
			t.view.Store(&v)
		}
		return nil, nil, err
	}
	pages, changed, err := readPages(decisions, t.pages)
	if err != nil {
		return nil, nil, err
	}
	added, deleted = t.replace(pages, refresh{changed: changed, incomplete: unwritten != "", at: t.clock.Now()}, unwritten)
	return added, deleted, nil
}

// failsClosed tells a tracker of NewTracker from those that behave as Open
// Cluster Management's do.
func (t *PlacementDecisionClustersTracker) failsClosed() bool { return t.settling.settleTime > 0 }

func (t *PlacementDecisionClustersTracker) list() ([]*PlacementDecision, error) {
	if errs := checkName(t.placement.Name); len(errs) > 0 {
		return nil, &reconcilekit.InvalidSpecError{Errs: errs}
	}
	return t.getter.List(labels.SelectorFromSet(labels.Set{PlacementLabel: t.placement.Name}), t.placement.Namespace)
}

// replace makes pages the current decisions and publishes them. The caller has locked t.mu.
func (t *PlacementDecisionClustersTracker) replace(pages []page, r refresh, unwritten string) (added, deleted sets.Set[string]) {
	v := t.current()
	if r.changed {
		r.changes = t.index.update(pages)
	} else {
		r.entered = sets.New[string]()
	}
	if !v.grouped && len(t.pages) == 1 && t.pages[0].Key == (GroupKey{}) {
		r.moved = nil // The existing clusters were given without their groups.
	}
	t.pages = pages
	added, deleted = t.settling.observe(r, &t.index)

	// Keeping a view that is still true keeps the sets that it has built.
	if r.changed || !v.grouped || v.err != nil || v.holding || t.settling.unsure {
		v = newView(pages, &t.settling, true)
		v.unwritten = unwritten
		t.view.Store(v)
	}
	return added, deleted
}

// ExistingClusterGroups returns the groups that match any of the keys, as of the
// last refresh; no keys match none. A key with a name matches every group of
// that name, and its index is ignored. One without matches by index.
func (t *PlacementDecisionClustersTracker) ExistingClusterGroups(groupKeys ...GroupKey) ClusterGroupsMap {
	return t.current().groups().filter(rollout.Matcher(groupKeys...))
}

// ExistingClusterGroupsBesides returns the groups that
// [PlacementDecisionClustersTracker.ExistingClusterGroups] would not, so with no
// keys it returns all of them.
func (t *PlacementDecisionClustersTracker) ExistingClusterGroupsBesides(groupKeys ...GroupKey) ClusterGroupsMap {
	matches := rollout.Matcher(groupKeys...)
	return t.current().groups().filter(func(key GroupKey) bool { return !matches(key) })
}

// RequeueAfter returns how soon to refresh again so that what
// [Options.SettleTime] holds back is released, since no event will announce it. Zero means
// that nothing is held.
func (t *PlacementDecisionClustersTracker) RequeueAfter() time.Duration {
	if v := t.current(); v.holding {
		return v.requeueAfter(t.clock.Now())
	}
	return 0
}

func (t *PlacementDecisionClustersTracker) current() *view {
	if v := t.view.Load(); v != nil {
		return v
	}
	return newView(nil, &settling{}, false) // The zero tracker follows nothing.
}
