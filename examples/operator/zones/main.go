// Command zones is a whole operator that spreads an application over a cluster's zones.
package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
)

func main() {
	ctrlkit.Main(ctrlkit.For(appKind, reconcile))
}

func reconcile(ctx context.Context, pass *ctrlkit.Pass, app *ZonedApp) error {
	synced, err := pass.SyncYurtAppDaemon(ctx, servers(app), zones, &app.Status, workload.Options{})
	want, unknown := synced.Children(func(zone pool.Info) []children.Child { return children.Of(service(zone)) })
	if unknown == nil { // even beside an error in one zone, which the pass reports and retries
		_, err = pass.SyncChildren(ctx, want, children.Options{})
	}
	return err
}

func zones(ctx context.Context, r reconcilekit.Reader) ([]workload.NodePool, error) {
	var nodes corev1.NodeList
	err := r.List(ctx, "", labels.Everything(), &nodes)
	return workload.PoolsFromNodes(nodes.Items, corev1.LabelTopologyZone), err
}
