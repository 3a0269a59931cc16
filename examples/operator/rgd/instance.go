package rgd

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// Whoever can write a definition can use these rights, so they cover only kinds
// in the default group and three kinds of children. Add what your graphs need.
//
// +kubebuilder:rbac:groups=kro.run,resources=*,verbs=get;list;watch;patch;update
// +kubebuilder:rbac:groups="",resources=configmaps;services,verbs=get;create;patch
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;create;patch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const (
	resourcesApplied  = "ResourcesApplied"
	appliedAnnotation = "examples.reconcilekit.io/applied"
	fieldOwner        = client.FieldOwner("reconcilekit-rgd")
)

var instanceConditions = conditions.Set{Dependents: []string{resourcesApplied}}

// An instanceHandler reconciles the instances of one kind by one revision.
type instanceHandler struct {
	rgdconditions.Registration

	client   client.Client
	recorder reconcilekit.EventRecorder
	graph    *graph
}

func newInstanceHandler(c client.Client, recorder reconcilekit.EventRecorder, with rgdconditions.Registration) (instanceHandler, error) {
	g, ok := with.Serving.Graph.(*graph)
	if !ok {
		return instanceHandler{}, fmt.Errorf("a %T is not from this package's Builder", with.Serving.Graph)
	}
	return instanceHandler{with, c, recorder, g}, nil
}

func (h instanceHandler) reconcile(ctx context.Context, instance *unstructured.Unstructured) error {
	if err := h.label(ctx, instance); err != nil {
		return client.IgnoreNotFound(err)
	}
	known := scope{schemaID: instance.Object}
	err := h.applyAll(ctx, instance, known)
	statusErr := h.report(ctx, instance, known, err)
	if errors.Is(err, reconcilekit.ErrNotYet) {
		err = nil
	}
	return errors.Join(err, client.IgnoreNotFound(statusErr))
}

func (h instanceHandler) label(ctx context.Context, instance *unstructured.Unstructured) error {
	wanted := labels.Merge(instance.GetLabels(), h.Labels)
	if maps.Equal(wanted, instance.GetLabels()) {
		return nil
	}
	patch := client.MergeFrom(instance.DeepCopy())
	instance.SetLabels(wanted)
	return h.client.Patch(ctx, instance, patch)
}

// applyAll adds each child to known, as the server has it, for later nodes to refer to.
func (h instanceHandler) applyAll(ctx context.Context, instance *unstructured.Unstructured, known scope) error {
	for _, id := range h.graph.order {
		child, err := h.graph.render(id, known)
		if err == nil {
			child, err = h.apply(ctx, instance, child)
		}
		if err != nil {
			return fmt.Errorf("resource %s: %w", id, err)
		}
		known[id] = child.Object
	}
	return nil
}

// apply writes child unless it is what was applied last time.
func (h instanceHandler) apply(ctx context.Context, instance, child *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if err := h.claim(instance, child); err != nil {
		return nil, err
	}
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(child.GroupVersionKind())
	switch err := h.client.Get(ctx, client.ObjectKeyFromObject(child), stored); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, err
	case !metav1.IsControlledBy(stored, instance):
		return nil, fmt.Errorf("%s %s exists and is not this instance's", child.GetKind(), child.GetName())
	case stored.GetAnnotations()[appliedAnnotation] == child.GetAnnotations()[appliedAnnotation]:
		return stored, nil
	}
	if err := h.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(child), fieldOwner, client.ForceOwnership); err != nil {
		return nil, err
	}
	h.recorder.Eventf(instance, corev1.EventTypeNormal, "Applied", "applied %s %s from revision %d", child.GetKind(), child.GetName(), h.Serving.Revision)
	return child, nil
}

// claim gives child its namespace, its owner and the digest of all that.
func (h instanceHandler) claim(instance, child *unstructured.Unstructured) error {
	if h.Scope == rgdconditions.NamespacedScope {
		namespaced, err := h.client.IsObjectNamespaced(child)
		if err != nil {
			return err
		}
		if !namespaced || child.GetNamespace() != "" && child.GetNamespace() != instance.GetNamespace() {
			return errors.New("an instance can own only objects in its own namespace")
		}
		child.SetNamespace(instance.GetNamespace())
	}
	child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(instance, instance.GroupVersionKind())})
	content, err := child.MarshalJSON()
	child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{appliedAnnotation: fmt.Sprintf("%x", sha256.Sum256(content))}))
	return err
}

func (h instanceHandler) report(ctx context.Context, instance *unstructured.Unstructured, known scope, passErr error) error {
	stored, _ := instance.Object["status"].(map[string]any)
	var status conditions.Status
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored, &status); err != nil {
		return err
	}
	m := instanceConditions.ForStatus(&status, instance.GetGeneration(), time.Now())
	if passErr == nil {
		m.MarkTrue(resourcesApplied, "Applied", fmt.Sprintf("follows revision %d", h.Serving.Revision))
	} else {
		m.MarkFalse(resourcesApplied, "NotApplied", passErr.Error())
	}
	m.Conclude(passErr)

	next, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return err
	}
	maps.Copy(next, h.graph.renderStatus(known))
	if reflect.DeepEqual(stored, next) {
		return nil
	}
	instance.Object["status"] = next
	if err := h.client.Status().Update(ctx, instance); !apierrors.IsConflict(err) { // the newer version is on its way to the queue
		return err
	}
	return nil
}
