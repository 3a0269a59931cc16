package ctrlkit

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	eventsv1 "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/watched"
)

const (
	defaultWorkers = 16
	defaultTimeout = 5 * time.Minute
)

// SetupWithManager adds the controller to a manager that has not started yet. Turn on its
// leader election: two versions of an operator that run at once can take two members down together.
//
// The manager's cache decides which owners are served, and needs no options for
// anything else: the controller keeps the watches of what it reads. If that cache is
// limited to some namespaces, those watches are namespaced too. It also calls
// children.ReleaseMarkers for the owners that are gone.
func (c *Controller) SetupWithManager(mgr manager.Manager) error {
	_, err := c.setup(mgr)
	return err
}

func (c *Controller) setup(mgr manager.Manager) (*reconciler, error) {
	if err := c.validate(mgr == nil, "manager"); err != nil {
		return nil, err
	}
	c.register(mgr.GetScheme())
	server, err := client.NewWithWatch(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return nil, err
	}
	// The manager of controller-runtime v0.22 has no recorder for events.k8s.io.
	sink, err := eventsv1.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: sink})
	r := &reconciler{
		Controller: *c, owners: mgr.GetCache(), client: mgr.GetClient(), live: bridge.NewReader(mgr.GetAPIReader()),
		recorder: bridge.NewRecorder(broadcaster.NewRecorder(mgr.GetScheme(), c.name())), memories: &memories{},
	}
	// A controller starts all its sources before its first pass.
	start := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		wake := func(owner types.NamespacedName) { queue.Add(reconcile.Request{NamespacedName: owner}) }
		serves := func(namespace string) bool { return c.serves(ctx, mgr.GetCache(), namespace) }
		limited := !serves("-") // which cannot exist
		r.cache = watched.New(ctx, watched.Config{Server: server, PerNamespace: limited, Wake: wake})
		r.markers = &markerWatch{perNamespace: limited, serves: serves, enqueue: wake}
		r.markers.request(c.namespace)
		context.AfterFunc(ctx, broadcaster.Shutdown)
		return broadcaster.StartRecordingToSinkWithContext(ctx)
	})
	defaults := mgr.GetControllerOptions()
	workers := cmp.Or(c.Workers, defaults.GroupKindConcurrency[c.kind.GroupKind().String()], defaults.MaxConcurrentReconciles, defaultWorkers)
	r.lane = newSlowLane(workers)
	b := builder.ControllerManagedBy(mgr).Named(c.name()).
		For(c.undecoded(), builder.WithPredicates(predicate.Funcs{UpdateFunc: r.memories.isNews})).
		WatchesRawSource(start).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers, RateLimiter: retryTimes{r.memories},
			ReconciliationTimeout: cmp.Or(c.Timeout, defaults.ReconciliationTimeout, defaultTimeout),
		})
	for _, s := range c.Sources {
		if s == nil {
			return nil, errors.New("ctrlkit: Sources: one is nil")
		}
		b = b.WatchesRawSource(s)
	}
	return r, b.Complete(r)
}

// serves asks for an owner that cannot exist, since a manager does not show the
// options of its cache. One that is limited to other namespaces refuses at once.
func (c *Controller) serves(ctx context.Context, cache client.Reader, namespace string) bool {
	ctx, cancel := context.WithCancel(ctx)
	cancel() // any other would wait for its first list
	err := cache.Get(ctx, types.NamespacedName{Namespace: namespace, Name: "-"}, c.undecoded())
	return err == nil || !strings.Contains(err.Error(), "unknown namespace")
}
