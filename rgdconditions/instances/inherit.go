package instances

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// inventoryField is where the example operator's first controller listed an instance's objects.
const inventoryField = "appliedResources"

// inherited returns the objects of that inventory which are the instance's and lack the label
// of package children, as children to mark and not to change. Unmarked, one that has left
// the graph would never be pruned.
func inherited(ctx context.Context, live reconcilekit.Reader, instance *unstructured.Unstructured) (unmarked []children.Child, _ error) {
	entries, _ := statusOf(instance)[inventoryField].([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		text := func(key string) string { value, _ := fields[key].(string); return value }
		if text("apiVersion") == "" || text("kind") == "" || text("name") == "" {
			continue
		}
		named := &unstructured.Unstructured{Object: map[string]any{"apiVersion": text("apiVersion"), "kind": text("kind")}}
		named.SetNamespace(text("namespace"))
		named.SetName(text("name"))
		stored := named.DeepCopy()
		switch err := live.Get(ctx, child.KeyOf(named), stored); {
		case child.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err):
			return nil, fmt.Errorf("reading %s: %w", nameOf(named), err)
		case err == nil && metav1.IsControlledBy(stored, instance) && stored.GetDeletionTimestamp() == nil && stored.GetLabels()[children.OwnerLabel] == "":
			unmarked = append(unmarked, children.Child{Object: named, CreateOnce: true, Retention: children.Delete})
		}
	}
	return unmarked, nil
}

// withInherited adds to want those that it lacks.
func withInherited(want, unmarked []children.Child) []children.Child {
	listed := identities(want)
	for _, c := range unmarked {
		if named := identityOf(c.Object); !listed.Has(named) {
			listed.Insert(named)
			want = append(want, c)
		}
	}
	return want
}

// adopting returns want with Adopt set for the objects that kro's own controller made for
// this instance. It labels them with the instance's UID, and gives them no owner reference.
func adopting(ctx context.Context, ours source, live reconcilekit.Reader, instance metav1.Object, want []children.Child) ([]children.Child, error) {
	want = slices.Clone(want)
	kros := newSource(live, labels.SelectorFromValidatedSet(labels.Set{IDLabel: string(instance.GetUID())}))
	for i, c := range want {
		kind, key := c.Object.GetObjectKind().GroupVersionKind(), child.KeyOf(c.Object)
		if ours.listed[kind][key] != nil {
			continue
		}
		made, err := kros.children(ctx, kind)
		if err != nil {
			return nil, err
		}
		want[i].Adopt = made[key] != nil
	}
	return want, nil
}
