package rgd

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// dynamicController runs an informer for each registered kind, all feeding one queue.
type dynamicController struct {
	mgr     ctrl.Manager
	dynamic dynamic.Interface
	queue   workqueue.TypedRateLimitingInterface[instanceKey]
	// wake asks for a pass of a definition.
	wake func(ctx context.Context, definition string)

	// Informers outlive the pass that starts them, so they run under this.
	lifetime context.Context
	end      context.CancelFunc

	mu    sync.Mutex
	kinds map[schema.GroupVersionResource]servedKind
}

type instanceKey struct {
	resource schema.GroupVersionResource
	name     string // namespace/name
}

type servedKind struct {
	store   cache.Store
	stop    context.CancelFunc
	handler instanceHandler
}

func newDynamicController(mgr ctrl.Manager, wake func(context.Context, string)) (*dynamicController, error) {
	client, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	d := &dynamicController{
		mgr:     mgr,
		dynamic: client,
		wake:    wake,
		queue:   workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[instanceKey]()),
		kinds:   map[schema.GroupVersionResource]servedKind{},
	}
	d.lifetime, d.end = context.WithCancel(context.Background())
	return d, nil
}

// Register does not wait for a new informer to fill: its instances arrive as events.
func (d *dynamicController) Register(_ context.Context, resource schema.GroupVersionResource, with rgdconditions.Registration) error {
	handler, err := newInstanceHandler(d.mgr.GetClient(), bridge.NewRecorder(d.mgr.GetEventRecorder(with.RecorderName)), with)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	kind, running := d.kinds[resource]
	if !running {
		if kind, err = d.watch(resource, with.Definition); err != nil {
			return err
		}
	}
	kind.handler = handler
	d.kinds[resource] = kind
	for _, name := range kind.store.ListKeys() {
		d.queue.Add(instanceKey{resource, name})
	}
	return nil
}

func (d *dynamicController) watch(resource schema.GroupVersionResource, definition string) (servedKind, error) {
	informer := dynamicinformer.NewFilteredDynamicInformer(d.dynamic, resource, "", 0, nil, nil).Informer()
	enqueue := func(obj any) {
		if name, err := cache.MetaNamespaceKeyFunc(obj); err == nil {
			d.queue.Add(instanceKey{resource, name})
		}
	}
	ctx, stop := context.WithCancel(d.lifetime)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, obj any) { enqueue(obj) },
		// The garbage collector takes the children. A deleted definition waits for the last instance.
		DeleteFunc: func(any) {
			if len(informer.GetStore().ListKeys()) == 0 {
				d.wake(ctx, definition)
			}
		},
	})
	if err != nil {
		stop()
		return servedKind{}, err
	}
	go informer.RunWithContext(ctx)
	return servedKind{store: informer.GetStore(), stop: stop}, nil
}

// Deregister stops the kind's informer. Its queued instances are dropped as they come up.
func (d *dynamicController) Deregister(_ context.Context, resource schema.GroupVersionResource) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if kind, running := d.kinds[resource]; running {
		kind.stop()
		delete(d.kinds, resource)
	}
	return nil
}

// Start works through the queue until ctx ends.
func (d *dynamicController) Start(ctx context.Context) error {
	defer d.end()
	context.AfterFunc(ctx, d.queue.ShutDown)
	for {
		key, done := d.queue.Get()
		if done {
			return nil
		}
		d.process(ctx, key)
		d.queue.Done(key)
	}
}

func (d *dynamicController) process(ctx context.Context, key instanceKey) {
	handler, instance := d.lookUp(key)
	if instance == nil || instance.GetDeletionTimestamp() != nil {
		d.queue.Forget(key)
		return
	}
	err := handler.reconcile(ctx, instance.DeepCopy())
	if err != nil {
		d.mgr.GetLogger().Error(err, "reconciling an instance", "resource", key.resource.GroupResource(), "name", key.name)
	}
	d.requeue(key, handler.RequeueInterval, err)
}

// requeue polls, since nothing watches the children. An error can only bring the
// next pass forward: backing off further would leave the other children untended.
func (d *dynamicController) requeue(key instanceKey, interval time.Duration, err error) {
	if err != nil {
		d.queue.AddRateLimited(key)
	} else {
		d.queue.Forget(key)
	}
	d.queue.AddAfter(key, interval)
}

func (d *dynamicController) lookUp(key instanceKey) (instanceHandler, *unstructured.Unstructured) {
	d.mu.Lock()
	defer d.mu.Unlock()
	kind, running := d.kinds[key.resource]
	if !running {
		return instanceHandler{}, nil
	}
	item, _, _ := kind.store.GetByKey(key.name) // an informer's store never fails
	instance, _ := item.(*unstructured.Unstructured)
	return kind.handler, instance
}
