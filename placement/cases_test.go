package placement_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/placement"
)

// recordedCase is a line of testdata/placement.jsonl. Its answers were recorded
// from Open Cluster Management, unless the line says how we depart from them.
type recordedCase struct {
	Name  string
	Input struct {
		Placement             *metav1.ObjectMeta
		NilGetter, WithGroups bool
		ExistingClusters      []string
		ExistingGroups        []recordedGroup
		Steps                 []recordedStep
	}
	Want struct{ Steps []recordedAnswer }
}

type recordedKey struct {
	Name  string
	Index int32
}

type recordedGroup struct {
	Name     string
	Index    int32
	Clusters []string
}

type recordedStep struct {
	Op        string
	ListError bool
	Queries   [][]recordedKey
	Decisions []*struct {
		Namespace               string
		Placement, Index, Group *string
		Clusters                []string
	}
}

type recordedQuery struct{ In, Besides []recordedGroup }

type recordedAnswer struct {
	Error                    bool
	Added, Deleted, Clusters []string
	Groups                   []recordedGroup
	ClusterTo                map[string]recordedKey
	Queries                  []recordedQuery
}

func (s *recordedStep) List(selector labels.Selector, namespace string) (found []*placement.PlacementDecision, err error) {
	if s.ListError {
		return nil, errOutage
	}
	for _, stored := range s.Decisions {
		if stored == nil {
			found = append(found, nil)
			continue
		}
		d := decision(0, "", stored.Clusters...)
		clear(d.Labels)
		for label, value := range map[string]*string{
			placement.PlacementLabel:          stored.Placement,
			placement.DecisionGroupIndexLabel: stored.Index,
			placement.DecisionGroupNameLabel:  stored.Group,
		} {
			if value != nil {
				d.Labels[label] = *value
			}
		}
		if stored.Namespace == namespace && selector.Matches(labels.Set(d.Labels)) {
			found = append(found, d)
		}
	}
	return found, nil
}

// consume returns the names in s and then spoils it, which its owner may do.
func consume(s sets.Set[string]) []string {
	names := sets.List(s)
	if s != nil {
		s.Delete(names...).Insert("spoilt")
	}
	return names
}

func consumeGroups(m placement.ClusterGroupsMap) (groups []recordedGroup) {
	for _, key := range m.GetOrderedGroupKeys() {
		groups = append(groups, recordedGroup{key.GroupName, key.GroupIndex, consume(m[key])})
	}
	clear(m)
	return groups
}

func (c *recordedCase) tracker(getter placement.PlacementDecisionGetter) *placement.PlacementDecisionClustersTracker {
	var p *placement.Placement
	if c.Input.Placement != nil {
		p = &placement.Placement{ObjectMeta: *c.Input.Placement}
	}
	if c.Input.NilGetter {
		getter = nil
	}
	if !c.Input.WithGroups {
		existing := sets.New(c.Input.ExistingClusters...)
		defer consume(existing)
		return placement.NewPlacementDecisionClustersTracker(p, getter, existing)
	}
	existing := placement.ClusterGroupsMap{}
	for _, g := range c.Input.ExistingGroups {
		existing[placement.GroupKey{GroupName: g.Name, GroupIndex: g.Index}] = sets.New(g.Clusters...)
	}
	defer consumeGroups(existing)
	return placement.NewPlacementDecisionClustersTrackerWithGroups(p, getter, existing)
}

func (s *recordedStep) answer(t *testing.T, tracker *placement.PlacementDecisionClustersTracker) recordedAnswer {
	var added, deleted sets.Set[string]
	var err error
	switch s.Op {
	case "changes":
		added, deleted, err = tracker.GetClusterChanges()
	case "refresh":
		err = tracker.Refresh()
	}
	if err != nil && s.ListError {
		assert.ErrorIs(t, err, errOutage)
	}
	all := tracker.ExistingClusterGroupsBesides()
	got := recordedAnswer{
		Error: err != nil, Added: consume(added), Deleted: consume(deleted),
		Clusters: consume(all.GetClusters()), ClusterTo: map[string]recordedKey{},
	}
	for cluster, key := range all.ClusterToGroupKey() {
		got.ClusterTo[cluster] = recordedKey{key.GroupName, key.GroupIndex}
	}
	got.Groups = consumeGroups(all)
	for _, query := range s.Queries {
		keys := make([]placement.GroupKey, len(query))
		for i, key := range query {
			keys[i] = placement.GroupKey{GroupName: key.Name, GroupIndex: key.Index}
		}
		got.Queries = append(got.Queries, recordedQuery{
			consumeGroups(tracker.ExistingClusterGroups(keys...)),
			consumeGroups(tracker.ExistingClusterGroupsBesides(keys...)),
		})
	}
	return got
}

func TestRecordedCases(t *testing.T) {
	for _, c := range casefile.Read[recordedCase](t, "testdata/placement.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			var step recordedStep
			tracker := c.tracker(&step)
			var got []recordedAnswer
			for _, step = range c.Input.Steps {
				got = append(got, step.answer(t, tracker))
			}
			assert.Empty(t, cmp.Diff(c.Want.Steps, got, cmpopts.EquateEmpty()))
		})
	}
}
