package controllers

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
)

// +kubebuilder:rbac:groups=example.reconcilekit.io,resources=pooledapps,verbs=get;list;watch
// +kubebuilder:rbac:groups=example.reconcilekit.io,resources=pooledapps/status;pooledapps/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets;controllerrevisions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;delete

// PooledApps reconciles [v1alpha1.PooledApp].
type PooledApps struct {
	client  *bridge.Client
	options adapter.Options
}

// NewPooledApps returns a reconciler on the clients of mgr.
func NewPooledApps(mgr ctrl.Manager) *PooledApps {
	return &PooledApps{
		client: bridge.NewClient(mgr.GetClient()),
		options: adapter.Options{
			Scheme:   mgr.GetScheme(),
			Live:     bridge.NewReader(mgr.GetAPIReader()),
			Recorder: bridge.NewRecorder(mgr.GetEventRecorder("pooledapp")),
		},
	}
}

// SetupWithManager has mgr call Reconcile when an app or a child of it changes.
func (r *PooledApps) SetupWithManager(mgr ctrl.Manager) error {
	kind := v1alpha1.GroupVersion.WithKind("PooledApp")
	builder := ctrl.NewControllerManagedBy(mgr).For(undecoded(kind)).WithOptions(retryOptions())
	for _, child := range adapter.ChildKinds(r.options) {
		builder = builder.Watches(child, enqueueOwner(kind.GroupKind(), adapter.OwnerOf))
	}
	return builder.Complete(decoding(mgr, kind, r.Reconcile))
}

// Reconcile makes one pass over an app's pools.
func (r *PooledApps) Reconcile(ctx context.Context, app *v1alpha1.PooledApp) (ctrl.Result, error) {
	set := &adapter.YurtAppSet{Spec: app.Spec, Status: app.Status}
	set.Namespace, set.Name = app.Namespace, app.Name
	opts := r.options
	opts.Owner = app

	result, err := adapter.Sync(ctx, r.client, set, opts)

	// The status is fit to publish even beside an error, which it explains.
	if equality.Semantic.DeepEqual(app.Status, result.Status) {
		return requeue(result.Plan, err)
	}
	app.Status = result.Status
	return requeue(result.Plan, err, ignoreStale(r.client.UpdateStatus(ctx, app)))
}
