package placement

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
)

const (
	placementKeyLabel  = "multicluster.x-k8s.io/placement-key"
	decisionKeyLabel   = "multicluster.x-k8s.io/decision-key"
	decisionIndexLabel = "multicluster.x-k8s.io/decision-index"
)

var multiclusterKind = schema.GroupVersionKind{Group: "multicluster.x-k8s.io", Version: "v1alpha1", Kind: "PlacementDecision"}

// multiclusterDecision is SIG-Multicluster's PlacementDecision.
type multiclusterDecision struct {
	metav1.ObjectMeta `json:"metadata"`

	Decisions []struct {
		ClusterProfileRef struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"clusterProfileRef"`
		Reason string `json:"reason"`
	} `json:"decisions"`
}

// MulticlusterGetter is [GetterFromReader] for SIG-Multicluster's PlacementDecisions,
// of multicluster.x-k8s.io/v1alpha1. Their labels in that group are read so:
//
//   - placement-key is the placement's name. If no decision has that, decision-key is.
//   - decision-index is the index of a group, and decision-key its name.
//
// A cluster goes by the name of its ClusterProfile. Two of one name in different
// namespaces are an error.
func MulticlusterGetter(reader reconcilekit.Reader) *ReaderGetter {
	g := GetterFromReader(reader)
	g.multicluster = true
	return g
}

func (g *ReaderGetter) listMulticluster(selector labels.Selector, namespace string) ([]*PlacementDecision, error) {
	if selector == nil {
		selector = labels.Everything()
	}
	selectors := []labels.Selector{selector}
	name, named := selector.RequiresExactMatch(PlacementLabel)
	if named {
		selectors = []labels.Selector{labels.SelectorFromSet(labels.Set{placementKeyLabel: name}), labels.SelectorFromSet(labels.Set{decisionKeyLabel: name})}
	}
	var decisions []*PlacementDecision
	homes := map[string]string{}
	for _, one := range selectors {
		items, err := listKind(g.ctx, g.reader, g.scheme, multiclusterKind, namespace, one)
		if err != nil {
			return nil, err
		}
		for i, item := range items {
			given, err := reconcilekit.Convert[multiclusterDecision](item)
			if err != nil {
				return nil, fmt.Errorf("item %d is %w: %s", i, errUnknownShape, err)
			}
			if key, has := given.Labels[placementKeyLabel]; named && has && key != name {
				continue // another placement's, whose decision has our name
			}
			d, err := given.translate(homes)
			if err != nil {
				return nil, fmt.Errorf("PlacementDecision %s/%s: %w", given.Namespace, given.Name, err)
			}
			decisions = append(decisions, d)
		}
		if len(decisions) > 0 {
			break
		}
	}
	return decisions, nil
}

// translate notes in homes the namespace of each ClusterProfile.
func (given *multiclusterDecision) translate(homes map[string]string) (*PlacementDecision, error) {
	d := &PlacementDecision{ObjectMeta: given.ObjectMeta}
	d.Labels = map[string]string{}
	for theirs, ours := range map[string]string{placementKeyLabel: PlacementLabel, decisionKeyLabel: DecisionGroupNameLabel, decisionIndexLabel: DecisionGroupIndexLabel} {
		if value, found := given.Labels[theirs]; found {
			d.Labels[ours] = value
		}
	}
	if given.Decisions != nil {
		d.Status.Decisions = make([]ClusterDecision, len(given.Decisions))
	}
	for i, chosen := range given.Decisions {
		ref := chosen.ClusterProfileRef
		if ref.Namespace == "" {
			ref.Namespace = given.Namespace
		}
		if ref.Name == "" {
			return nil, fmt.Errorf("it is %w: decisions[%d] has no clusterProfileRef.name", errUnknownShape, i)
		}
		if home, found := homes[ref.Name]; found && home != ref.Namespace {
			return nil, fmt.Errorf("decisions[%d]: the ClusterProfiles %q of the namespaces %q and %q cannot be told apart", i, ref.Name, home, ref.Namespace)
		}
		homes[ref.Name], d.Status.Decisions[i] = ref.Namespace, ClusterDecision{ClusterName: ref.Name, Reason: chosen.Reason}
	}
	return d, nil
}
