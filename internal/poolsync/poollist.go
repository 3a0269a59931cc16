package poolsync

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
)

// OverPools returns the request that build makes of a list of NodePools, with the
// means to check that list. live, which may be nil, lists them past any cache.
func OverPools[N any](pools []N, live func(context.Context) ([]N, error), build func([]N) *Request) *Request {
	r := build(pools)
	if live != nil {
		r.ListIsInDoubt = false // any deletion is decided again, from the live list
		r.refresh = func(ctx context.Context) (*Request, error) {
			pools, err := live(ctx)
			fresh := build(pools)
			fresh.ListIsInDoubt = false
			return fresh, err
		}
		return r
	}
	r.extend = func(found []any) (*Request, error) {
		more, err := reconcilekit.Convert[[]N](found)
		if err != nil {
			return nil, err
		}
		return build(slices.Concat(pools, *more)), nil
	}
	return r
}

// doubtsList reports whether the list of pools has to be checked, since it lacks that of m. Deleting m
// is not the only harm: under a spread the other pools would take its replicas.
func (m *member) doubtsList() bool {
	return m.unlisted && (!m.vacant || m.health.AvailableReplicas > 0) && !m.terminating()
}

// checkList looks in the cluster for the pools of the workloads that put the caller's list
// in doubt. It returns the spec to decide again with, or nil if the list was right.
func (s *spec) checkList(ctx context.Context, live reconcilekit.Reader, unwanted []*member) (*spec, error) {
	byNodeLabel := map[string][]string{} // "" for NodePools
	for _, m := range unwanted {
		if m.doubtsList() {
			byNodeLabel[m.nodeLabel] = append(byNodeLabel[m.nodeLabel], m.pool)
		}
	}
	var found []any
	for _, label := range slices.Sorted(maps.Keys(byNodeLabel)) {
		existing, err := listPools(ctx, live, label, byNodeLabel[label])
		if apierrors.IsForbidden(err) {
			request, doubting := *s.Request, *s
			request.ListIsInDoubt, doubting.Request = true, &request
			return &doubting, nil
		}
		if err != nil {
			return nil, fmt.Errorf("confirming that a pool is gone: %w", err)
		}
		for _, name := range byNodeLabel[label] {
			if p, exists := existing[name]; exists {
				delete(existing, name) // a pool may have several workloads
				found = append(found, p)
			}
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	request, err := s.extend(found)
	if err != nil {
		return nil, fmt.Errorf("reading NodePools: %w", err)
	}
	longer, err := request.validate()
	if err == nil && len(longer.pools) > len(s.pools) {
		i := slices.IndexFunc(longer.pools, func(p Pool) bool { _, given := s.index[p.Name]; return !given })
		longer.omitted = longer.pools[i].Name
	}
	return longer, err
}

// nodePoolVersions are those that OpenYurt has served, newest first.
var nodePoolVersions = []string{"v1beta2", "v1beta1", "v1alpha1"}

// listPools returns by name, as the JSON of a NodePool, the pools that Nodes make
// with nodeLabel or, if that is "", OpenYurt's. It may leave out those that are not
// among names. A cluster that serves no NodePools has none.
func listPools(ctx context.Context, r reconcilekit.Reader, nodeLabel string, names []string) (map[string]any, error) {
	pools := map[string]any{}
	if nodeLabel != "" {
		var nodes corev1.NodeList
		err := r.List(ctx, "", oneOf(labels.NewSelector(), nodeLabel, names), &nodes)
		for i := range nodes.Items {
			name := nodes.Items[i].Labels[nodeLabel]
			pools[name] = map[string]any{
				"metadata": metav1.ObjectMeta{Name: name, Labels: map[string]string{nodeLabel: name}},
				"spec":     map[string]string{"nodeLabel": nodeLabel},
			}
		}
		return pools, err
	}
	for _, version := range nodePoolVersions {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(schema.GroupVersionKind{Group: "apps.openyurt.io", Version: version, Kind: "NodePoolList"})
		err := r.List(ctx, "", labels.Everything(), &list)
		if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
			continue
		}
		for _, item := range list.Items {
			pools[item.GetName()] = item.Object
		}
		return pools, err
	}
	return pools, nil
}
