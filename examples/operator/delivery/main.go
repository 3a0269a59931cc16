// Command delivery is a whole operator, which runs an app on the clusters that a Placement chooses.
package main

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/placement"
)

func main() {
	ctrlkit.Main(ctrlkit.For(fleetAppKind, reconcile))
}

func reconcile(ctx context.Context, pass *ctrlkit.Pass, app *FleetApp) error {
	render := func(cluster string, release Release) ([]children.Child, error) {
		return children.Of(manifestWork(app.Namespace, app.Name, cluster, release)), nil
	}
	_, err := pass.SyncPlacement(ctx, placement.Delivery{
		Placement: types.NamespacedName{Name: app.Spec.Placement},
		Strategy:  app.Spec.RolloutStrategy,
		Template:  placement.Render(app.Spec.Release, render),
	}, &app.Status.Delivery, placement.Options{})
	return err
}
