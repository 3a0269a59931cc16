package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reconcilekit/reconcilekit"
)

// ErrNoDecisions means that no PlacementDecision says which clusters a Placement
// has chosen: its name is misspelt, its scheduler has yet to run, or the decisions
// were deleted. That is not a choice of no clusters, which the scheduler writes as
// an empty status.decisions. It wraps [reconcilekit.ErrNotYet].
var ErrNoDecisions = fmt.Errorf("no PlacementDecision lists its clusters: %w", reconcilekit.ErrNotYet)

var errUnknownShape = errors.New("not a PlacementDecision of a known shape")

// checkWritten returns ErrNoDecisions unless a decision names a cluster or has an
// empty list. It also returns the name of one that has no list yet.
func checkWritten(decisions []*PlacementDecision) (unwritten string, err error) {
	err = ErrNoDecisions
	for _, d := range decisions {
		switch {
		case d == nil:
		// Only in an object from an API server does nil differ from empty.
		case d.Status.Decisions == nil && d.ResourceVersion != "":
			unwritten = max(unwritten, d.Namespace+"/"+d.Name)
		case len(d.Status.Decisions) == 0, slices.ContainsFunc(d.Status.Decisions, ClusterDecision.isFilled):
			err = nil
		}
	}
	return unwritten, err
}

func (c ClusterDecision) isFilled() bool { return c.ClusterName != "" }

// convert refuses an item that may have its clusters in a field that we do not
// read, since it would pass for a decision without them.
func convert(item any) (*PlacementDecision, error) {
	d, err := reconcilekit.Convert[PlacementDecision](item)
	if err != nil {
		return nil, err
	}
	if entries := d.Status.Decisions; len(entries) > 0 && !slices.ContainsFunc(entries, func(c ClusterDecision) bool { return !c.isFilled() }) {
		return d, nil
	}
	object, err := reconcilekit.Convert[map[string]any](item)
	if err != nil {
		return nil, err
	}
	status, _ := (*object)["status"].(map[string]any)
	entries, listed := status["decisions"].([]any)
	for i, entry := range entries {
		if fields, _ := entry.(map[string]any); fields["clusterName"] == nil {
			return nil, fmt.Errorf("status.decisions[%d] has no clusterName", i)
		}
	}
	if listed {
		return d, nil
	}
	if key, found := otherKey(*object, "apiVersion", "kind", "metadata", "spec", "status"); found {
		return nil, fmt.Errorf("it has %q and no status.decisions", key)
	}
	if key, found := otherKey(status, "decisions", "conditions"); found {
		return nil, fmt.Errorf("it has %q and no status.decisions", "status."+key)
	}
	return d, nil
}

func otherKey(object map[string]any, known ...string) (string, bool) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(known, key) {
			return key, true
		}
	}
	return "", false
}
