package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
)

// ListNodePools reads OpenYurt's NodePools in the version that the cluster
// serves, such as "v1beta2". It reads them as unstructured data, so no scheme
// needs to know them.
func ListNodePools(ctx context.Context, r reconcilekit.Reader, version string) ([]NodePool, error) {
	if r == nil || version == "" {
		return nil, poolsync.Invalid(field.Required(field.NewPath("version"), "a reader and a version are both needed"))
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: GroupVersion.Group, Version: version, Kind: "NodePoolList"})
	if err := r.List(ctx, "", labels.Everything(), &list); err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	pools, err := reconcilekit.Convert[NodePoolList](&list)
	if err != nil {
		return nil, fmt.Errorf("reading NodePools: %w", err)
	}
	if pools.Items == nil {
		return []NodePool{}, nil // to Sync, nil is a list that is not known
	}
	return pools.Items, nil
}

// PoolsFromNodes makes a pool for each value that nodes have for label, such as
// [corev1.LabelTopologyZone], in order of name. Nodes without a value are in none.
//
// A pool is named after its value and carries that one label, for selectors to
// pick it by. Its pods select nodes by the label and inherit no taints, since a
// taint on a node is there to keep pods off. When its last node goes its workload
// stays, unless [Options.PruneEmptyPools] is set.
func PoolsFromNodes(nodes []corev1.Node, label string) []NodePool {
	statuses := map[string]NodePoolStatus{}
	for i := range nodes {
		node := &nodes[i]
		name := node.Labels[label]
		if name == "" {
			continue
		}
		status := statuses[name]
		status.Nodes = append(status.Nodes, node.Name)
		if slices.ContainsFunc(node.Status.Conditions, isReady) {
			status.ReadyNodeNum++
		} else {
			status.UnreadyNodeNum++
		}
		statuses[name] = status
	}
	pools := make([]NodePool, 0, len(statuses))
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		slices.Sort(statuses[name].Nodes)
		pools = append(pools, NodePool{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{label: name}},
			Spec:       NodePoolSpec{NodeLabel: label},
			Status:     statuses[name],
		})
	}
	return pools
}

func isReady(c corev1.NodeCondition) bool {
	return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
}
