// Command etcd is an operator for etcd. See README.md.
package main

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/examples/operator/etcd/api"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func main() { ctrlkit.Main(ctrlkit.For(api.Kind, reconcile)) }

func reconcile(ctx context.Context, pass *ctrlkit.Pass, cluster *api.EtcdCluster) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	pass.RequeueAfter(10 * time.Second) // an election changes nothing that is watched
	set := &instanceset.InstanceSet{ObjectMeta: cluster.ObjectMeta, Spec: cluster.Spec.InstanceSetSpec}
	set.Spec.Roles = roles
	opts := instanceset.Options{Owner: cluster, Keys: keys, ServiceName: cluster.Spec.ServiceName, Evictor: pass.Evictor}
	service, err := instanceset.HeadlessService(set, opts) // for its name
	if err != nil {
		return err
	}
	etcd := ask(ctx, service.Name+"."+cluster.Namespace+".svc", cluster.Status.InstanceStatus)
	opts.Membership, opts.Role = etcd.membership(), etcd.role
	opts.FirstBoot = func(boot instanceset.Boot) []corev1.EnvVar { return etcd.firstBoot(boot, string(cluster.UID)) }
	var result instanceset.Result
	var heir *appsv1.StatefulSet
	if !cluster.Spec.HandBack {
		result, err = pass.SyncInstanceSet(ctx, set, &cluster.Status, opts)
	} else if heir, err = instanceset.ToStatefulSet(set, opts); err == nil {
		_, err = pass.HandBack(ctx, set, heir, &cluster.Status, opts)
	}
	for _, action := range result.Due {
		// etcd refuses for some seconds after any change, and the action is then due again.
		logr.FromContextOrDiscard(ctx).Info(string(action.Kind), "member", action.Instance, "refusal", etcd.do(ctx, action))
	}

	set.Status = cluster.Status
	budget, invalid := instanceset.DisruptionBudget(set, opts)
	if invalid == nil {
		service, invalid = instanceset.HeadlessService(set, opts)
	}
	if invalid != nil {
		return err // which says the same
	}
	want := children.Of(budget)
	if cluster.Spec.ServiceName == "" {
		want = children.Of(budget, service)
	}
	_, _ = pass.SyncChildren(ctx, want, children.Options{}) // the pass reports and retries any error
	return err
}
