package rgd

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/instances"
)

// A servedKind is the controller of one kind's instances. It has a manager of its own,
// since a manager cannot stop one of its controllers.
type servedKind struct {
	kind    schema.GroupVersionKind
	mgr     ctrl.Manager
	with    atomic.Pointer[rgdconditions.Registration]
	changed chan event.GenericEvent // the registration has
	cancel  context.CancelFunc
	ended   chan struct{}
}

// untilDiscovered covers the moment between a CRD's being established and its showing in discovery.
var untilDiscovered = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 7}

func startKind(ctx context.Context, parent ctrl.Manager, kind schema.GroupVersionKind, with rgdconditions.Registration, wake func(context.Context, string)) (*servedKind, error) {
	mgr, err := ctrl.NewManager(parent.GetConfig(), ctrl.Options{
		Logger:     parent.GetLogger(),
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)}, // a kind can be served again
	})
	if err != nil {
		return nil, err
	}
	k := &servedKind{kind: kind, mgr: mgr, changed: make(chan event.GenericEvent, 1), ended: make(chan struct{})}
	k.with.Store(&with)
	// A watch that is refused would only log. This way the definition's status says which right is missing.
	err = retry.OnError(untilDiscovered, meta.IsNoMatchError, func() error { return mgr.GetAPIReader().List(ctx, k.newList(), client.Limit(1)) })
	if err != nil {
		return nil, fmt.Errorf("listing the instances: %w", err)
	}

	controller := ctrlkit.For(kind, func(ctx context.Context, pass *ctrlkit.Pass, instance *unstructured.Unstructured) error {
		return instances.Sync(ctx, pass, pass.Client, instance, *k.with.Load(), instances.Options{})
	})
	controller.Name = with.RecorderName
	controller.Sources = []source.Source{source.Channel(k.changed, handler.EnqueueRequestsFromMapFunc(k.all)), k.whenNoneIsLeft(wake)}
	if err := controller.SetupWithManager(mgr); err != nil {
		return nil, err
	}
	lifetime, cancel := context.WithCancel(context.Background())
	k.cancel = cancel
	go func() {
		err := mgr.Start(lifetime)
		if close(k.ended); lifetime.Err() == nil { // the definition's next pass starts another
			parent.GetLogger().Error(err, "The controller of a kind has stopped", "kind", kind)
			wake(lifetime, k.with.Load().Definition)
		}
	}()
	return k, nil
}

// follow brings a pass of every instance, by the new registration.
func (k *servedKind) follow(with rgdconditions.Registration) {
	k.with.Store(&with)
	select {
	case k.changed <- event.GenericEvent{Object: &unstructured.Unstructured{}}:
	default: // one is on its way
	}
}

// whenNoneIsLeft wakes the definition, which waits for its last instance if it is being deleted.
func (k *servedKind) whenNoneIsLeft(wake func(context.Context, string)) source.Source {
	instance := &unstructured.Unstructured{}
	instance.SetGroupVersionKind(k.kind)
	return source.Kind[client.Object](k.mgr.GetCache(), instance, handler.Funcs{
		DeleteFunc: func(ctx context.Context, _ event.DeleteEvent, _ workqueue.TypedRateLimitingInterface[ctrl.Request]) {
			if left := k.newList(); k.mgr.GetCache().List(ctx, left, client.Limit(1)) == nil && len(left.Items) == 0 {
				wake(ctx, k.with.Load().Definition)
			}
		},
	})
}

func (k *servedKind) all(ctx context.Context, _ client.Object) (requests []ctrl.Request) {
	list := k.newList()
	if err := k.mgr.GetCache().List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
		return nil // the cache has yet to fill, which brings those passes, or has stopped
	}
	for i := range list.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
	}
	return requests
}

func (k *servedKind) newList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(k.kind.GroupVersion().WithKind(k.kind.Kind + "List"))
	return list
}

func (k *servedKind) running() bool {
	select {
	case <-k.ended:
		return false
	default:
		return true
	}
}

func (k *servedKind) stop() {
	k.cancel()
	<-k.ended
}
