package ctrlkit_test

import (
	"context"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
)

// Add a controller to a manager of your own, beside its webhooks and other controllers.
func ExampleController_SetupWithManager() {
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Team"}
	teams := ctrlkit.For(kind, func(ctx context.Context, pass *ctrlkit.Pass, team *unstructured.Unstructured) error {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: team.GetName()}}
		_, err := pass.SyncChildren(ctx, children.Of(account), children.Options{})
		return err
	})
	teams.Workers = 4

	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{LeaderElection: true, LeaderElectionID: "teams.example.com"})
	if err != nil {
		log.Fatal(err)
	}
	if err := teams.SetupWithManager(mgr); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
