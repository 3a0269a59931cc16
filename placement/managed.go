package placement

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
)

var managedClusterKind = schema.GroupVersionKind{Group: GroupVersion.Group, Version: "v1", Kind: "ManagedCluster"}

// managedCluster has what tells whether the hub hears from a ManagedCluster.
type managedCluster struct {
	Metadata struct {
		Name    string       `json:"name"`
		Deleted *metav1.Time `json:"deletionTimestamp"`
	} `json:"metadata"`
	Spec struct {
		Taints []taint `json:"taints"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type taint struct {
	Key string `json:"key"`
}

// isOfOutage picks the taints that the scheduler goes by. They outlast the outage for a while.
func (t taint) isOfOutage() bool {
	return t.Key == GroupVersion.Group+"/unreachable" || t.Key == GroupVersion.Group+"/unavailable"
}

// readUnreachable names the ManagedClusters that are not available. The status of their
// ManifestWorks is as old as the last contact. A hub that has no such kind leaves
// silence to the progress deadline.
//
// The scheduler also drops a cluster that has no status, as after a restore of the hub. So one
// of the unlisted is unreachable unless it is known to be available, or is being deleted. It also is while
// it is tainted for an outage, or is one of stillDropped. One that has no ManagedCluster has left, unless
// it is awaited: those are also returned as unregistered.
func (s *scope) readUnreachable(ctx context.Context, r reconcilekit.Reader, unlisted, stillDropped, awaited sets.Set[string]) (names []string, unregistered sets.Set[string], _ error) {
	items, err := listKind(ctx, r, s.opts.Scheme, managedClusterKind, "", labels.Everything())
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("listing ManagedClusters: %w", err)
	}
	unregistered = awaited.Clone()
	for _, item := range items {
		c, err := reconcilekit.Convert[managedCluster](item)
		if err != nil {
			return nil, nil, fmt.Errorf("reading a ManagedCluster: %s", err.Error()) // not terminal: it is in no spec of the caller's
		}
		unregistered.Delete(c.Metadata.Name)
		isKeptOut := unlisted.Has(c.Metadata.Name) && (stillDropped.Has(c.Metadata.Name) || slices.ContainsFunc(c.Spec.Taints, taint.isOfOutage))
		switch available := meta.FindStatusCondition(c.Status.Conditions, "ManagedClusterConditionAvailable"); {
		case available != nil && available.Status == metav1.ConditionTrue && !isKeptOut:
		case unlisted.Has(c.Metadata.Name) && c.Metadata.Deleted == nil, !unlisted.Has(c.Metadata.Name) && available != nil:
			names = append(names, c.Metadata.Name)
		}
	}
	return append(names, sets.List(unregistered.Intersection(unlisted))...), unregistered, nil
}
