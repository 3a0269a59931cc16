package controllers

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit"
)

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// enqueueOwner wakes the owner of a child that changed, as a package's OwnerOf finds it.
func enqueueOwner(kind schema.GroupKind, ownerOf func(metav1.Object, schema.GroupKind) (types.NamespacedName, bool)) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []ctrl.Request {
		if owner, ok := ownerOf(child, kind); ok {
			return []ctrl.Request{{NamespacedName: owner}}
		}
		return nil
	})
}

// ignoreStale drops the error of a write that was based on an old view of a
// watched object. The event that corrects the view brings another pass.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// requeue tells controller-runtime when a pass needs another.
func requeue(plan reconcilekit.Plan, errs ...error) (ctrl.Result, error) {
	switch err := errors.Join(errs...); {
	case err != nil && !reconcilekit.IsTerminal(err):
		return ctrl.Result{}, err
	case err != nil && plan.RequeueAfter == 0:
		return ctrl.Result{}, reconcile.TerminalError(err)
	}
	// One invalid pool is in the status, and must not stop the others' timers.
	return ctrl.Result{RequeueAfter: plan.RequeueAfter}, nil
}

// retryOptions caps the wait after an error. controller-runtime drops a RequeueAfter
// beside one and backs off for up to 17 minutes, so one child that the server keeps
// refusing would hold up the timers of all the others.
func retryOptions() controller.Options {
	return controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](5*time.Millisecond, 30*time.Second)}
}
