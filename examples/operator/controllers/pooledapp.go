package controllers

import (
	"context"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
)

// +kubebuilder:rbac:groups=example.reconcilekit.io,resources=pooledapps,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=example.reconcilekit.io,resources=pooledapps/status;pooledapps/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets;controllerrevisions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;delete
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;list;patch

// PooledApps returns the controller of [v1alpha1.PooledApp].
func PooledApps() *ctrlkit.Controller {
	return ctrlkit.For(v1alpha1.GroupVersion.WithKind("PooledApp"), func(ctx context.Context, pass *ctrlkit.Pass, app *v1alpha1.PooledApp) error {
		_, err := pass.SyncYurtAppSet(ctx, &adapter.YurtAppSet{Spec: app.Spec}, &app.Status, adapter.Options{})
		return err
	})
}
