package rgd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// Whoever can write a definition can use these rights, so they cover only kinds
// in the default group and three kinds of children. Add what your graphs need.
//
// +kubebuilder:rbac:groups=kro.run,resources=*,verbs=get;list;watch;patch;update
// +kubebuilder:rbac:groups="",resources=configmaps;services,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const resourcesApplied = "ResourcesApplied"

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

// An instancePass is the state of one reconcile of one instance.
type instancePass struct {
	instanceHandler

	instance *unstructured.Unstructured
	status   instanceStatus
	known    scope
	current  map[childRef]types.UID // the children applied so far
}

// instanceStatus is the controller's part of an instance's status.
type instanceStatus struct {
	conditions.Status `json:",inline"`

	AppliedResources []appliedResource `json:"appliedResources,omitempty"`
}

func (h instanceHandler) reconcile(ctx context.Context, instance *unstructured.Unstructured) error {
	if err := h.label(ctx, instance); err != nil {
		return client.IgnoreNotFound(err)
	}
	p := &instancePass{instanceHandler: h, instance: instance, known: scope{schemaID: instance.Object}, current: map[childRef]types.UID{}}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(p.storedStatus(), &p.status); err != nil {
		return err
	}
	err := p.applyAll(ctx)
	if err == nil {
		err = p.prune(ctx)
	}
	if apierrors.IsConflict(err) {
		return err // a lost race says nothing about the instance, and is retried
	}
	statusErr := p.report(ctx, err)
	if apierrors.IsConflict(statusErr) || apierrors.IsNotFound(statusErr) {
		return nil // the instance is gone, or its newer version is on its way to the queue
	}
	if errors.Is(err, reconcilekit.ErrNotYet) {
		err = nil
	}
	return errors.Join(err, statusErr)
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

func (p *instancePass) report(ctx context.Context, passErr error) error {
	m := instanceConditions.ForStatus(&p.status.Status, p.instance.GetGeneration(), time.Now())
	if passErr == nil {
		m.MarkTrue(resourcesApplied, "Applied", fmt.Sprintf("follows revision %d", p.Serving.Revision))
	} else {
		m.MarkFalse(resourcesApplied, "NotApplied", passErr.Error())
	}
	m.Conclude(passErr)
	return p.writeStatus(ctx, p.graph.renderStatus(p.known))
}

func (p *instancePass) storedStatus() map[string]any {
	stored, _ := p.instance.Object["status"].(map[string]any)
	return stored
}

// writeStatus stores p.status beside the given fields, unless that changes nothing.
func (p *instancePass) writeStatus(ctx context.Context, others map[string]any) error {
	ours, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&p.status)
	if err != nil {
		return err
	}
	status := map[string]any{}
	maps.Copy(status, others)
	maps.Copy(status, ours)
	if reflect.DeepEqual(p.storedStatus(), status) {
		return nil
	}
	next := p.instance.DeepCopy()
	next.Object["status"] = status
	if err := p.client.Status().Update(ctx, next); err != nil {
		return err
	}
	p.instance = next
	return nil
}
