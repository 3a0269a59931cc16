// Package dynamicclient is a [reconcilekit.Client] for programs that use client-go
// without controller-runtime. It is meant to be copied. Every read goes to the API
// server, so the Live option of a Sync can stay nil.
package dynamicclient

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/reconcilekit/reconcilekit"
)

// Client is a [reconcilekit.Client] and a [reconcilekit.StatusWriter].
type Client struct {
	Dynamic dynamic.Interface
	// Mapper finds the resource of a kind; restmapper.NewDeferredDiscoveryRESTMapper makes one.
	Mapper meta.RESTMapper
	// Scheme gives the kind of objects that have no TypeMeta.
	Scheme *runtime.Scheme
}

// Get replaces into with the object named key.
func (c Client) Get(ctx context.Context, key types.NamespacedName, into reconcilekit.Object) error {
	return c.call(into, key.Namespace, func(r dynamic.ResourceInterface, _ *unstructured.Unstructured) (runtime.Unstructured, error) {
		return r.Get(ctx, key.Name, metav1.GetOptions{})
	})
}

// List replaces into with the objects in namespace that match selector.
func (c Client) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	if selector == nil {
		selector = labels.Everything()
	}
	if _, selectable := selector.Requirements(); !selectable {
		// labels.Nothing prints as "", which the server reads as everything.
		return meta.SetList(into, nil)
	}
	return c.call(into, namespace, func(r dynamic.ResourceInterface, _ *unstructured.Unstructured) (runtime.Unstructured, error) {
		return r.List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	})
}

// Create creates obj and replaces it with what the server stored.
func (c Client) Create(ctx context.Context, obj reconcilekit.Object) error {
	return c.call(obj, obj.GetNamespace(), func(r dynamic.ResourceInterface, body *unstructured.Unstructured) (runtime.Unstructured, error) {
		return r.Create(ctx, body, metav1.CreateOptions{})
	})
}

// DryRunCreate asks whether the server would create obj, and leaves obj as it is. A Sync
// uses it to keep a pod whose successor would be refused.
func (c Client) DryRunCreate(ctx context.Context, obj reconcilekit.Object) error {
	return c.call(obj.DeepCopyObject(), obj.GetNamespace(), func(r dynamic.ResourceInterface, body *unstructured.Unstructured) (runtime.Unstructured, error) {
		return r.Create(ctx, body, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	})
}

// Update writes obj and replaces it with what the server stored.
func (c Client) Update(ctx context.Context, obj reconcilekit.Object) error {
	return c.call(obj, obj.GetNamespace(), func(r dynamic.ResourceInterface, body *unstructured.Unstructured) (runtime.Unstructured, error) {
		return r.Update(ctx, body, metav1.UpdateOptions{})
	})
}

// UpdateStatus writes the status of obj and replaces obj with what the server stored.
func (c Client) UpdateStatus(ctx context.Context, obj reconcilekit.Object) error {
	return c.call(obj, obj.GetNamespace(), func(r dynamic.ResourceInterface, body *unstructured.Unstructured) (runtime.Unstructured, error) {
		return r.UpdateStatus(ctx, body, metav1.UpdateOptions{})
	})
}

// Patch patches the object that obj names and replaces obj with what the server stored.
func (c Client) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	return c.call(obj, obj.GetNamespace(), func(r dynamic.ResourceInterface, _ *unstructured.Unstructured) (runtime.Unstructured, error) {
		return r.Patch(ctx, obj.GetName(), kind, patch, metav1.PatchOptions{})
	})
}

// DryRunPatch asks whether the server would accept a patch, and leaves obj as it is. A Sync
// uses it to keep the configuration of a workload whose change would be refused.
func (c Client) DryRunPatch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	return c.call(obj.DeepCopyObject(), obj.GetNamespace(), func(r dynamic.ResourceInterface, _ *unstructured.Unstructured) (runtime.Unstructured, error) {
		return r.Patch(ctx, obj.GetName(), kind, patch, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	})
}

// Delete deletes obj, with its UID and resourceVersion, where set, as preconditions.
func (c Client) Delete(ctx context.Context, obj reconcilekit.Object) error {
	var preconditions metav1.Preconditions
	if uid := obj.GetUID(); uid != "" {
		preconditions.UID = &uid
	}
	if version := obj.GetResourceVersion(); version != "" {
		preconditions.ResourceVersion = &version
	}
	options := metav1.DeleteOptions{Preconditions: &preconditions, PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return c.call(obj, obj.GetNamespace(), func(r dynamic.ResourceInterface, body *unstructured.Unstructured) (runtime.Unstructured, error) {
		return body, r.Delete(ctx, obj.GetName(), options)
	})
}

type request func(r dynamic.ResourceInterface, body *unstructured.Unstructured) (runtime.Unstructured, error)

// call sends a request about obj to the resource of its kind and replaces obj with the answer.
func (c Client) call(obj runtime.Object, namespace string, send request) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return err
	}
	body := &unstructured.Unstructured{Object: content}
	if body.GetKind() == "" {
		kinds, _, err := c.Scheme.ObjectKinds(obj)
		if err != nil {
			return err
		}
		body.SetGroupVersionKind(kinds[0])
	}
	kind := body.GroupVersionKind()
	if meta.IsListType(obj) {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	mapping, err := c.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	answer, err := send(c.Dynamic.Resource(mapping.Resource).Namespace(namespace), body)
	if err != nil {
		return err
	}
	if u, ok := obj.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(answer.UnstructuredContent())
		return nil
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(answer.UnstructuredContent(), obj)
}
