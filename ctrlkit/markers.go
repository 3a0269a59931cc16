package ctrlkit

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/watched"
)

// A marker whose owner is gone gets no pass, and its finalizer would keep its namespace. So the queue
// also has requests without a name, each for the markers of one namespace or of all.

// markerWatch is how a controller in a manager comes by those requests.
type markerWatch struct {
	perNamespace bool
	serves       func(namespace string) bool
	enqueue      func(types.NamespacedName)
	views        sync.Map // by namespace
}

// request asks for a look at the markers of a namespace. It takes a nil m.
func (m *markerWatch) request(namespace string) {
	switch {
	case m == nil:
	case m.perNamespace:
		m.enqueue(types.NamespacedName{Namespace: namespace})
	default:
		m.enqueue(types.NamespacedName{})
	}
}

func (r *reconciler) releaseMarkers(ctx context.Context, namespace string) (reconcile.Result, error) {
	var err error
	if r.markers.perNamespace && namespace == "" {
		err = r.findMarkers(ctx)
	} else {
		kept, _ := r.markers.views.LoadOrStore(namespace, r.cache.View(types.NamespacedName{Namespace: namespace}))
		view, _ := kept.(*watched.View)
		defer view.EndPass()
		err = children.ReleaseMarkers(ctx, passClient{Client: bridge.NewClient(r.client), live: r.live, view: view}, r.kind, namespace)
	}
	switch {
	case err == nil:
		return reconcile.Result{}, nil
	case apierrors.IsForbidden(err): // an operator that needs no markers needs no right on ConfigMaps
		return reconcile.Result{RequeueAfter: 10 * time.Minute}, nil
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	log.FromContext(ctx).Error(err, "Markers were not released")
	return reconcile.Result{RequeueAfter: lastRetry}, nil
}

// findMarkers tries the whole cluster, since a manager does not show which namespaces it is limited to.
func (r *reconciler) findMarkers(ctx context.Context) error {
	var markers corev1.ConfigMapList
	err := r.live.List(ctx, "", children.MarkerSelector(r.kind.GroupKind()), &markers)
	for _, marker := range markers.Items {
		if r.markers.serves(marker.Namespace) {
			r.markers.request(marker.Namespace)
		}
	}
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
