package rgd

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

const fieldOwner = "reconcilekit-rgd"

// A childRef names one object of an instance.
type childRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func refOf(obj *unstructured.Unstructured) childRef {
	return childRef{obj.GetAPIVersion(), obj.GetKind(), obj.GetNamespace(), obj.GetName()}
}

// An appliedResource is an entry of an instance's inventory, which is how a child
// is found once the graph no longer names it.
type appliedResource struct {
	childRef `json:",inline"`

	// Digest is that of the last apply, and empty until there has been one.
	Digest string `json:"digest,omitempty"`
}

// applyAll adds each child to p.known, as the server has it, for later nodes to refer to.
func (p *instancePass) applyAll(ctx context.Context) error {
	for _, id := range p.graph.order {
		child, err := p.graph.render(id, p.known)
		if err == nil {
			child, err = p.apply(ctx, child)
		}
		if err != nil {
			return fmt.Errorf("resource %s: %w", id, err)
		}
		p.known[id], p.current[refOf(child)] = child.Object, child.GetUID()
	}
	return nil
}

// apply writes wanted, unless neither it nor our part of the stored child has
// changed since last time.
func (p *instancePass) apply(ctx context.Context, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if err := p.setOwner(wanted); err != nil {
		return nil, err
	}
	ref := refOf(wanted)
	if _, taken := p.current[ref]; taken {
		return nil, fmt.Errorf("%s %s is also another resource of the graph", ref.Kind, ref.Name)
	}
	stored, err := p.get(ctx, ref)
	if err != nil {
		return nil, err
	}
	if stored != nil && !metav1.IsControlledBy(stored, p.instance) {
		return nil, fmt.Errorf("%s %s exists and is not this instance's", ref.Kind, ref.Name)
	}
	entry, err := p.remember(ctx, ref)
	if err != nil || stored != nil && entry.Digest == digest(wanted, stored) {
		return stored, err
	}
	child := wanted.DeepCopy()
	if err := p.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(child), client.FieldOwner(fieldOwner), client.ForceOwnership); err != nil {
		return nil, withoutValues(err)
	}
	entry.Digest = digest(wanted, child)
	if stored == nil || stored.GetResourceVersion() != child.GetResourceVersion() {
		p.recorder.Eventf(p.instance, corev1.EventTypeNormal, "Applied", "applied %s %s from revision %d", ref.Kind, ref.Name, p.Serving.Revision)
	}
	return child, nil
}

// withoutValues keeps the code of a refused apply and the fields at fault. The
// server's own message can quote the template, and so a password.
func withoutValues(err error) error {
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) {
		return err
	}
	status := refusal.Status()
	status.Message = fmt.Sprintf("the API server refused it: %d %s", status.Code, http.StatusText(int(status.Code)))
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			status.Message += fmt.Sprintf("; %s %s", cause.Field, cause.Type)
		}
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// digest covers what we ask for, and the fields that the server counts as ours.
// Whoever changes or removes one of those takes it from us, so an edit shows,
// while defaults, status and other people's fields do not.
func digest(wanted, stored *unstructured.Unstructured) string {
	parts := []any{wanted.Object}
	for _, entry := range stored.GetManagedFields() {
		if entry.Manager == fieldOwner {
			parts = append(parts, entry.FieldsV1)
		}
	}
	data, _ := json.Marshal(parts) // all of it was decoded from JSON
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// setOwner gives child its namespace and its owner.
func (p *instancePass) setOwner(child *unstructured.Unstructured) error {
	switch namespaced, err := p.client.IsObjectNamespaced(child); {
	case err != nil:
		return err
	case p.Scope == rgdconditions.NamespacedScope:
		if !namespaced || child.GetNamespace() != "" && child.GetNamespace() != p.instance.GetNamespace() {
			return errors.New("an instance can own only objects in its own namespace")
		}
		child.SetNamespace(p.instance.GetNamespace())
	case !namespaced: // as the server will return it
		child.SetNamespace("")
	}
	child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(p.instance, p.instance.GroupVersionKind())})
	return nil
}

// remember returns the child's entry in the inventory. A new one is stored before
// the child is made, so that a crash leaves no child unlisted.
func (p *instancePass) remember(ctx context.Context, ref childRef) (*appliedResource, error) {
	inventory := p.status.AppliedResources
	if i := slices.IndexFunc(inventory, func(r appliedResource) bool { return r.childRef == ref }); i >= 0 {
		return &inventory[i], nil
	}
	p.status.AppliedResources = append(inventory, appliedResource{childRef: ref})
	return &p.status.AppliedResources[len(inventory)], p.writeStatus(ctx, p.storedStatus())
}

// prune deletes, last made first, the children that this pass did not apply.
// Call it only if the pass applied the whole graph.
func (p *instancePass) prune(ctx context.Context) error {
	for i := len(p.status.AppliedResources) - 1; i >= 0; i-- {
		ref := p.status.AppliedResources[i].childRef
		if _, wanted := p.current[ref]; wanted {
			continue
		}
		if err := p.delete(ctx, ref); err != nil {
			return fmt.Errorf("deleting %s %s: %w", ref.Kind, ref.Name, err)
		}
		p.status.AppliedResources = slices.Delete(p.status.AppliedResources, i, i+1)
	}
	return nil
}

func (p *instancePass) delete(ctx context.Context, ref childRef) error {
	child, err := p.get(ctx, ref)
	if meta.IsNoMatchError(err) { // the whole kind is gone
		return nil
	}
	if child == nil || !metav1.IsControlledBy(child, p.instance) || p.applied(child.GetUID()) {
		return err
	}
	unchanged := client.Preconditions{UID: new(child.GetUID()), ResourceVersion: new(child.GetResourceVersion())}
	if err := p.client.Delete(ctx, child, unchanged, client.PropagationPolicy(metav1.DeletePropagationBackground)); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.recorder.Eventf(p.instance, corev1.EventTypeNormal, "Deleted", "deleted %s %s, which is no longer in the graph", ref.Kind, ref.Name)
	return nil
}

// applied knows a child that the graph now names under another apiVersion.
func (p *instancePass) applied(uid types.UID) bool {
	return slices.Contains(slices.Collect(maps.Values(p.current)), uid)
}

// get returns nil if there is no such object.
func (p *instancePass) get(ctx context.Context, ref childRef) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": ref.APIVersion, "kind": ref.Kind}}
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}
