package controllers

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

// undecoded returns an object by which to watch a kind as unstructured data. The
// server stores values that Go cannot decode, such as 99999999999 for an int32,
// and one such object stops a typed informer, and so all the owners of its kind.
func undecoded(kind schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj
}

// decoding is reconcile.AsReconciler for a kind that is watched [undecoded].
func decoding[T any](mgr ctrl.Manager, kind schema.GroupVersionKind, pass func(context.Context, *T) (ctrl.Result, error)) reconcile.Func {
	return func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		stored := undecoded(kind)
		if err := mgr.GetCache().Get(ctx, req.NamespacedName, stored); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		owner, err := reconcilekit.Convert[T](stored)
		if err != nil {
			return requeue(reconcilekit.Plan{}, err, ignoreStale(reportUndecodable(ctx, mgr.GetClient(), stored, err)))
		}
		return pass(ctx, owner)
	}
}

// reportUndecodable marks an owner Stalled, and keeps the rest of its status.
func reportUndecodable(ctx context.Context, c client.Client, owner *unstructured.Unstructured, cause error) error {
	stored, _ := owner.Object["status"].(map[string]any)
	var status conditions.Status
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored, &status); err != nil {
		return err
	}
	m := new(conditions.Set).ForStatus(&status, owner.GetGeneration(), time.Now())
	if m.Conclude(cause); !m.Changed() {
		return nil
	}
	marked, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return err
	}
	next := map[string]any{}
	maps.Copy(next, stored)
	maps.Copy(next, marked)
	owner.Object["status"] = next
	return c.Status().Update(ctx, owner)
}
