package instances

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// labelInstance leaves in instance what the server stored.
func labelInstance(ctx context.Context, w reconcilekit.Writer, instance *unstructured.Unstructured, ours map[string]string) error {
	wanted := labels.Merge(instance.GetLabels(), ours)
	if maps.Equal(wanted, instance.GetLabels()) {
		return nil
	}
	next := instance.DeepCopy()
	next.SetLabels(wanted)
	step, err := edit.Merge(instance, next)
	if err == nil {
		err = w.Patch(ctx, instance, step.PatchType, step.Patch)
	}
	if err != nil {
		return fmt.Errorf("labelling the instance: %w", err)
	}
	return nil
}

// commonLabels are those of all the objects of an instance.
func commonLabels(instance *unstructured.Unstructured, with rgdconditions.Registration) labels.Set {
	kind := instance.GroupVersionKind()
	return labels.Set{
		rgdconditions.OwnedLabel: "true", rgdconditions.VersionLabel: with.Labels[rgdconditions.VersionLabel],
		IDLabel: string(instance.GetUID()), NameLabel: instance.GetName(), NamespaceLabel: instance.GetNamespace(),
		GroupLabel: kind.Group, APIVersionLabel: kind.Version, KindLabel: kind.Kind,
	}
}

func nodeLabels(common labels.Set, id string, resource Resource, index, size int) labels.Set {
	all := labels.Merge(common, labels.Set{NodeLabel: id})
	if resource.Collection {
		all[CollectionIndexLabel], all[CollectionSizeLabel] = strconv.Itoa(index), strconv.Itoa(size)
	}
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" || len(validation.IsValidLabelValue(value)) > 0 })
	return all
}

// labelObject adds ours to the labels of a template.
func labelObject(obj *unstructured.Unstructured, ours labels.Set) error {
	given, _, err := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", "labels")
	if err != nil {
		return fmt.Errorf("the labels of %s %s are not all strings", obj.GetKind(), obj.GetName())
	}
	// Copied from the instance to one of another definition, these would have the two controllers fight.
	delete(given, rgdconditions.DefinitionNameLabel)
	delete(given, rgdconditions.DefinitionIDLabel)
	obj.SetLabels(labels.Merge(labels.Merge(labels.Set{"app.kubernetes.io/managed-by": "kro"}, given), ours))
	return nil
}
