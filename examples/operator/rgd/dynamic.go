package rgd

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// dynamicController is an [rgdconditions.DynamicController] that runs a ctrlkit controller for each kind.
type dynamicController struct {
	parent ctrl.Manager
	// wake asks for a pass of a definition.
	wake func(ctx context.Context, definition string)

	mu    sync.Mutex
	kinds map[schema.GroupVersionResource]*servedKind // nil once the parent has stopped
}

// Register starts the kind's controller, unless that is running, and has it follow the registration.
func (d *dynamicController) Register(ctx context.Context, resource schema.GroupVersionResource, with rgdconditions.Registration) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.kinds == nil {
		return errors.New("the operator is stopping")
	}
	if kind := d.kinds[resource]; kind != nil && kind.running() {
		kind.follow(with)
		return nil
	}
	kind, err := startKind(ctx, d.parent, resource.GroupVersion().WithKind(with.Kind), with, d.wake)
	if err == nil {
		d.kinds[resource] = kind
	}
	return err
}

// Deregister returns once the kind's last pass has ended.
func (d *dynamicController) Deregister(_ context.Context, resource schema.GroupVersionResource) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if kind := d.kinds[resource]; kind != nil {
		kind.stop()
		delete(d.kinds, resource)
	}
	return nil
}

// Start stops every kind when ctx ends, so that none outlives the parent's lease.
func (d *dynamicController) Start(ctx context.Context) error {
	<-ctx.Done()
	d.mu.Lock()
	defer d.mu.Unlock()
	var stopped sync.WaitGroup
	for _, kind := range d.kinds {
		stopped.Go(kind.stop)
	}
	stopped.Wait()
	d.kinds = nil
	return nil
}
