package placement

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
)

// absences are the clusters that no decision lists any more, each with the name of the
// decision that last did, or "" if that is not known.
type absences map[string]string

func findAbsences(last *following, served []string, listed sets.Set[string]) absences {
	absent := absences{}
	note := func(cluster, decision string) {
		if !listed.Has(cluster) {
			absent[cluster] = decision
		}
	}
	for _, cluster := range served {
		note(cluster, "")
	}
	if last == nil {
		return absent
	}
	for cluster, hold := range last.Unsettled {
		note(cluster, hold.Decision)
	}
	for _, p := range last.Pages {
		for _, cluster := range p.Clusters {
			note(cluster, p.Decision)
		}
	}
	for cluster := range last.Dropped {
		delete(absent, cluster)
	}
	return absent
}

func listedBy(decisions []*PlacementDecision) sets.Set[string] {
	listed := sets.New[string]()
	for _, d := range decisions {
		if d != nil {
			for _, c := range d.Status.Decisions {
				listed.Insert(c.ClusterName)
			}
		}
	}
	return listed.Delete("")
}

// selection is what a Placement's status says that its decisions add up to.
type selection struct {
	Status struct {
		Selected *int `json:"numberOfSelectedClusters"`
		Groups   []struct {
			Decisions []string `json:"decisions"`
		} `json:"decisionGroups"`
	} `json:"status"`
}

// doubt says why the absent clusters may not have left, or returns "". The Placement has
// the last word. Without it, only a decision that is still there can drop a cluster.
func (a absences) doubt(seen Observed, listed int) string {
	if len(a) == 0 {
		return ""
	}
	present, anyEmpty := sets.New[string](), false
	for _, d := range seen.Decisions {
		if d != nil {
			present.Insert(d.Name)
			anyEmpty = anyEmpty || len(d.Status.Decisions) == 0
		}
	}
	if seen.Placement != nil {
		if chosen, err := reconcilekit.Convert[selection](seen.Placement); err == nil && chosen.Status.Selected != nil {
			return chosen.differsFrom(present, listed)
		}
	}
	const unconfirmed = ", and no Placement's status can be read to confirm that it has left: if it has, "
	for _, cluster := range sortedKeys(a) {
		switch decision := a[cluster]; {
		case decision == "" && !anyEmpty:
			return fmt.Sprintf("no PlacementDecision is known to have dropped %.253s%sadd one with an empty list", cluster, unconfirmed)
		case decision != "" && !present.Has(decision):
			return fmt.Sprintf("PlacementDecision %s is gone with %.253s in it%srestore the decision with an empty list", decision, cluster, unconfirmed)
		}
	}
	return ""
}

func (s *selection) differsFrom(present sets.Set[string], listed int) string {
	for _, group := range s.Status.Groups {
		if i := slices.IndexFunc(group.Decisions, func(name string) bool { return !present.Has(name) }); i >= 0 {
			return fmt.Sprintf("the Placement's status names PlacementDecision %.253s, which is missing", group.Decisions[i])
		}
	}
	if *s.Status.Selected != listed {
		return fmt.Sprintf("the Placement has selected %d clusters, and its decisions list %d", *s.Status.Selected, listed)
	}
	return ""
}

// readPlacement returns nil if there is none that we may read.
func (s *scope) readPlacement(ctx context.Context, r reconcilekit.Reader) (*unstructured.Unstructured, error) {
	if s.isMulticluster(r) {
		return nil, nil // One of the same name would be another scheduler's.
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(GroupVersion.WithKind("Placement"))
	switch err := r.Get(ctx, s.Placement, obj); {
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading Placement %s: %w", s.Placement, err)
	}
	return obj, nil
}

func (s *scope) isMulticluster(r reconcilekit.Reader) bool {
	return s.opts.Getter != nil && s.opts.Getter(r).multicluster
}
