package placement_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/reconcilekit/reconcilekit/placement"
)

var (
	web       = types.NamespacedName{Namespace: "fleet", Name: "web"}
	errOutage = errors.New("the API server is down")
)

// decision returns a decision of the placement fleet/web.
func decision(index int, group string, clusters ...string) *placement.PlacementDecision {
	d := &placement.PlacementDecision{
		TypeMeta: metav1.TypeMeta{APIVersion: placement.GroupVersion.String(), Kind: "PlacementDecision"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: web.Namespace, Name: "web-" + strconv.Itoa(index),
			Labels: map[string]string{
				placement.PlacementLabel:          web.Name,
				placement.DecisionGroupIndexLabel: strconv.Itoa(index),
				placement.DecisionGroupNameLabel:  group,
			},
		},
	}
	for _, name := range clusters {
		d.Status.Decisions = append(d.Status.Decisions, placement.ClusterDecision{ClusterName: name})
	}
	return d
}

// store is a getter that hands out what it holds, as a cache does.
type store struct {
	decisions []*placement.PlacementDecision
	err       error
	calls     int
}

func (s *store) set(decisions ...*placement.PlacementDecision) { s.decisions = decisions }

func (s *store) List(labels.Selector, string) ([]*placement.PlacementDecision, error) {
	s.calls++
	return s.decisions, s.err
}

// rig is a tracker with the store and the clock that drive it.
type rig struct {
	*placement.PlacementDecisionClustersTracker
	store
	clock *clocktesting.FakeClock
}

func newRig(t testing.TB, opts placement.Options) *rig {
	r := &rig{clock: clocktesting.NewFakeClock(time.Date(2025, 3, 14, 9, 0, 0, 0, time.UTC))}
	opts.Clock = r.clock
	var err error
	r.PlacementDecisionClustersTracker, err = placement.NewTracker(web, &r.store, opts)
	require.NoError(t, err)
	return r
}

// upstreamRig has a tracker that believes every list at once.
func upstreamRig(existing placement.ClusterGroupsMap) *rig {
	r := &rig{}
	p := &placement.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: web.Name}}
	r.PlacementDecisionClustersTracker = placement.NewPlacementDecisionClustersTrackerWithGroups(p, &r.store, existing)
	return r
}

// changes refreshes, and returns what came and went as "+name" and "-name".
func (r *rig) changes(t testing.TB) (news []string) {
	added, deleted, err := r.GetClusterChanges()
	require.NoError(t, err)
	for _, name := range sets.List(added) {
		news = append(news, "+"+name)
	}
	for _, name := range sets.List(deleted) {
		news = append(news, "-"+name)
	}
	return news
}
