package ctrltest_test

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// BackupReconciler makes one Secret for each ConfigMap, or so its author thinks.
type BackupReconciler struct{ client.Client }

func (r *BackupReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var backups corev1.SecretList
	labels := client.MatchingLabels{"backup-of": req.Name}
	if err := r.List(ctx, &backups, client.InNamespace(req.Namespace), labels); err != nil || len(backups.Items) > 0 {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, r.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, GenerateName: "backup-", Labels: labels}})
}

// The harness finds that a reconciler trusts its cache.
func Example() {
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings"}}
	_, err := reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster { return ctrltest.NewCluster(nil, settings) },
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			c := ctrltest.NewClient(env.Client, ctrltest.Options{})
			return c.ReconcileEach(&corev1.ConfigMap{}, &BackupReconciler{Client: c})
		},
	}.Explore(context.Background())

	if failure := (*reconciletest.HistoryError)(nil); errors.As(err, &failure) {
		fmt.Println(failure.Seed, failure.Err)
	}
	// Output:
	// lag@5 at the end, the cluster differs from an undisturbed one:
	// 	Secret shop/backup-#2 should not exist
	// 	Secret shop/backup-#3 should not exist
	// 	Secret shop/backup-#4 should not exist
}
