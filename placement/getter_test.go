package placement_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestGetterFromReader(t *testing.T) {
	elsewhere, others := decision(0, "", "x"), decision(1, "", "y")
	elsewhere.Namespace, others.Labels[placement.PlacementLabel] = "lab", "db"
	getter := placement.GetterFromReader(reconciletest.NewCluster(decision(0, "canary", "a"), elsewhere, others))
	selector := labels.SelectorFromSet(labels.Set{placement.PlacementLabel: "web"})

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := getter.WithContext(cancelled).List(selector, "fleet")
	assert.ErrorIs(t, err, context.Canceled)

	got, err := getter.List(selector, "fleet")
	require.NoError(t, err, "WithContext leaves its receiver alone")
	require.Len(t, got, 1)
	assert.Equal(t, decision(0, "canary", "a").Status, got[0].Status)
}

// foreignDecision stands for another project's Go type, with more fields.
type foreignDecision struct {
	*placement.PlacementDecision
	Spec struct{ Unknown bool } `json:"spec"`
}

// namespaceLister has the shape of client-go's.
type namespaceLister[T any] interface {
	List(labels.Selector) ([]T, error)
}

type listFunc[T any] func(labels.Selector) ([]T, error)

func (f listFunc[T]) List(selector labels.Selector) ([]T, error) { return f(selector) }

// listerOf holds the items, and expects to be asked for web's in its namespace.
func listerOf[T any](t *testing.T, err error, items ...T) func(string) namespaceLister[T] {
	return func(namespace string) namespaceLister[T] {
		return listFunc[T](func(selector labels.Selector) ([]T, error) {
			assert.Equal(t, "fleet", namespace)
			assert.Equal(t, "cluster.open-cluster-management.io/placement=web", selector.String())
			return items, err
		})
	}
}

func TestGetterFromLister(t *testing.T) {
	d := decision(3, "prod", "a")
	raw, err := runtime.DefaultUnstructuredConverter.ToUnstructured(d)
	require.NoError(t, err)
	for holding, getter := range map[string]placement.PlacementDecisionGetter{
		"our type":     placement.GetterFromLister(listerOf(t, nil, nil, d)),
		"another type": placement.GetterFromLister(listerOf(t, nil, nil, &foreignDecision{PlacementDecision: d})),
		"values":       placement.GetterFromLister(listerOf(t, nil, *d)),
		"unstructured": placement.GetterFromLister(listerOf[runtime.Object](t, nil, nil, &unstructured.Unstructured{Object: raw})),
	} {
		tracker, err := placement.NewTracker(web, getter, placement.Options{})
		require.NoError(t, err)
		require.NoError(t, tracker.Refresh(), holding)
		assert.Equal(t, map[string]placement.GroupKey{"a": {GroupName: "prod", GroupIndex: 3}},
			tracker.ExistingClusterGroupsBesides().ClusterToGroupKey(), holding)
	}
}

func TestABrokenGetterIsAnErrorAndNotAnEmptyAnswer(t *testing.T) {
	var noLister func(string) namespaceLister[*foreignDecision]
	misshapen := map[string]any{"status": map[string]any{"decisions": "none"}}
	for _, c := range []struct {
		getter placement.PlacementDecisionGetter
		want   string
	}{
		{placement.GetterFromReader(nil), "made from nil"},
		{(*placement.ReaderGetter)(nil), "made from nil"},
		{placement.GetterFromLister(noLister), "made from nil"},
		{placement.GetterFromFunc[*foreignDecision](nil), "made from nil"},
		{placement.GetterFromLister(listerOf[*foreignDecision](t, errOutage)), errOutage.Error()},
		{placement.GetterFromLister(listerOf(t, nil, misshapen)), "status.decisions"},
	} {
		tracker, err := placement.NewTracker(web, c.getter, placement.Options{})
		require.NoError(t, err)
		err = tracker.Refresh()
		assert.ErrorContains(t, err, c.want)
		assert.False(t, reconcilekit.IsTerminal(err), c.want)
	}
}
