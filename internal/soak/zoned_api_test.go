package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// fleet returns the part of the app that the model of a fleet has.
func (z zoned) fleet() fleet {
	f := fleet{flavour: z.flavour, program: z.program, stateful: z.stateful, spread: z.total, history: 1}
	f.sites = [...]site{{present: true}, {present: true, image: z.own}, {present: z.third}}
	return f
}

func (z zoned) owner() reconcilekit.Object {
	spread := &pool.ReplicaSpread{Replicas: z.total, Overflow: z.overflow}
	if z.ordered {
		spread.Strategy = pool.Ordered
	}
	for _, name := range poolNames {
		spread.Pools = append(spread.Pools, pool.Weight{Name: name, Min: 1})
	}
	var name string
	adopt := map[string]string{}
	if z.plain == namedPlain {
		name, adopt[poolNames[0]] = plainName, plainName
	}
	if z.flawed {
		name, adopt[poolNames[0]] = "Not a name", "Not a name"
	}
	owner := z.fleet().owner()
	switch owner := owner.(type) {
	case *adapter.YurtAppSet:
		s := &owner.Spec
		s.WorkloadTemplate, s.Spread, s.RolloutStrategy, s.Topology.Pools[0].Adopt = z.template(), spread, z.rollout(), name
	case *workload.YurtAppDaemon:
		s := &owner.Spec
		s.WorkloadTemplate, s.Spread, s.RolloutStrategy, s.Adopt = z.template(), spread, z.rollout(), adopt
	case *v1beta1.YurtAppSet:
		s := &owner.Spec
		s.Workload.WorkloadTemplate, s.Spread, s.RolloutStrategy, s.Adopt = z.template(), spread, z.rollout(), adopt
	}
	return owner
}

func gibibytes(n int) resource.Quantity { return resource.MustParse(fmt.Sprint(n, "Gi")) }

func (z zoned) template() pool.WorkloadTemplate {
	t := z.fleet().template()
	if z.stateful {
		t.StatefulSetTemplate.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: ptr.To("disk"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: gibibytes(z.size)}},
		}}}
	}
	return t
}

func (z zoned) rollout() *pool.Rollout {
	if !z.staged {
		return nil
	}
	settings := &rollout.PerGroupSettings{Health: rollout.Health{ProgressDeadline: "30m"}, MaxConcurrency: ptr.To(intstr.FromString("10%"))}
	if z.judged {
		settings.MinSuccessTime = "40s"
	}
	return &pool.Rollout{
		Strategy: rollout.Strategy{Type: rollout.ProgressivePerGroup, ProgressivePerGroup: settings, RollbackOnFailure: z.rollsBack, Abort: z.abort},
		Groups:   []pool.Group{{Name: "canary", Pools: poolNames[:1]}},
	}
}

// poolOfPod counts the pods of the plain workload to the first pool.
func poolOfPod(pod *corev1.Pod) string {
	if name := pod.Labels[pool.PoolLabel]; name != "" {
		return name
	}
	return poolNames[0]
}

func (z zoned) furnish(w *world) {
	w.moves = map[types.UID]*move{}
	w.must(w.Create(w.ctx, &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Provisioner: "example.com/disk", AllowVolumeExpansion: ptr.To(true)}))
	w.NeverSchedule(func(pod *corev1.Pod) bool {
		room := w.spec().(zoned).room
		return room > 0 && poolOfPod(pod) == poolNames[0] && w.scheduledInFirstPool() >= room
	})
	w.AddWebhook(func(obj, _ reconcilekit.Object) error {
		switch obj.(type) {
		case *appsv1.Deployment, *appsv1.StatefulSet:
			if unitOf(obj).image == banned {
				return errors.New("the image is not signed")
			}
		}
		return nil
	})
	if z.plain == noPlain {
		return
	}
	t := zoned{stateful: z.stateful, program: program{image: "1"}, size: 1}.template()
	if z.stateful {
		t.StatefulSetTemplate.Spec.Replicas = ptr.To[int32](2)
		w.must(w.Create(w.ctx, &appsv1.StatefulSet{ObjectMeta: named(plainName), Spec: t.StatefulSetTemplate.Spec}))
	} else {
		t.DeploymentTemplate.Spec.Replicas = ptr.To[int32](2)
		w.must(w.Create(w.ctx, &appsv1.Deployment{ObjectMeta: named(plainName), Spec: t.DeploymentTemplate.Spec}))
	}
	w.must(w.Advance(w.ctx, 0))
}

func (w *world) scheduledInFirstPool() (n int32) {
	for _, pod := range list[corev1.PodList](w).Items {
		n += int32(count(poolOfPod(&pod) == poolNames[0] && pod.Spec.NodeName != ""))
	}
	return n
}

// plainWorkload returns it, or nil.
func (w *world) plainWorkload() reconcilekit.Object {
	for _, obj := range workloads(w) {
		if obj.GetName() == plainName {
			return obj
		}
	}
	return nil
}

func (z zoned) arrange(w *world) error {
	if plain := w.plainWorkload(); z.plain == noPlain && plain != nil && plain.GetLabels()[pool.PoolLabel] == "" {
		w.must(w.Delete(w.ctx, plain))
	}
	return z.fleet().arrange(w)
}

func services(w *world) []reconcilekit.Object { return objects(list[corev1.ServiceList](w).Items) }

func serviceOf(p pool.Info) []children.Child {
	return children.Of(&corev1.Service{ObjectMeta: named(p.ObjectName()), Spec: corev1.ServiceSpec{Selector: p.PodLabels, Ports: []corev1.ServicePort{{Port: 80}}}})
}

// judge goes by what a pool's workload runs, as one that reads an error rate does.
func (z zoned) judge(w *world) rollout.Judge {
	if !z.judged {
		return nil
	}
	return func(_ context.Context, trial rollout.Trial) (rollout.Verdict, string) {
		for _, u := range w.unitsOf(w.pass.owner) {
			switch {
			case u.pool != trial.Name:
			case u.GetLabels()[pool.RevisionLabel] != trial.Revision, u.pool == poolNames[0] && u.image == unreachableImage:
				return rollout.Unknown, "no data"
			case z.fails(u.pool, u.program):
				return rollout.Fail, "too many errors"
			default:
				return rollout.Pass, ""
			}
		}
		return rollout.Unknown, "no workload"
	}
}

func (z zoned) start(w *world, env reconciletest.Env) reconciletest.ReconcileFunc {
	c, live := w.connect(env)
	nodePools := func(ctx context.Context, from reconcilekit.Reader) ([]workload.NodePool, error) {
		pools, err := workload.ListNodePools(ctx, from, workload.GroupVersion.Version)
		seen := w.pass.spec.(zoned)
		seen.third = slices.ContainsFunc(pools, func(n workload.NodePool) bool { return n.Name == poolNames[2] })
		w.pass.spec = seen
		return pools, err
	}
	opts := workload.Options{Live: live, Clock: env.Clock, Judge: z.judge(w)}
	opts.LivePools = func(ctx context.Context) ([]workload.NodePool, error) { return nodePools(ctx, live) }
	return func(ctx context.Context) (_ time.Duration, err error) {
		owner := []reconcilekit.Object{&adapter.YurtAppSet{}, &workload.YurtAppDaemon{}, &v1beta1.YurtAppSet{}}[z.flavour]
		if err := c.Get(ctx, types.NamespacedName{Namespace: namespace, Name: ownerName}, owner); err != nil {
			return 0, ignoreNotFound(err)
		}
		w.begin(owner)
		var pools []workload.NodePool
		if z.flavour != listedPools {
			if pools, err = nodePools(ctx, c); err != nil {
				return 0, err
			}
		}
		// finish syncs the Services, unless the pools are not known.
		finish := func(plan reconcilekit.Plan, status pool.Status, err error, render func(func(pool.Info) []children.Child) ([]children.Child, error)) (reconcilekit.Plan, pool.Status, error) {
			if want, unknown := render(serviceOf); unknown == nil {
				w.pass.readFailed = false // the list stands by itself
				result, childErr := children.Sync(ctx, c, owner, want, children.Options{Live: live, Clock: env.Clock})
				plan.RecheckAfter(result.RequeueAfter)
				err = errors.Join(err, childErr)
			}
			return plan, status, err
		}
		switch owner := owner.(type) {
		case *adapter.YurtAppSet:
			return runSync(ctx, c, owner, &owner.Status.Status, func() (reconcilekit.Plan, pool.Status, error) {
				r, err := adapter.Sync(ctx, c, owner, adapter.Options{Live: live, Clock: env.Clock, Judge: opts.Judge})
				return finish(r.Plan, r.Status.Status, err, r.Children)
			})
		case *workload.YurtAppDaemon:
			return runSync(ctx, c, owner, &owner.Status.Status, func() (reconcilekit.Plan, pool.Status, error) {
				r, err := workload.Sync(ctx, c, owner, pools, opts)
				return finish(r.Plan, r.Status.Status, err, r.Children)
			})
		}
		set := owner.(*v1beta1.YurtAppSet)
		return runSync(ctx, c, set, &set.Status.Status, func() (reconcilekit.Plan, pool.Status, error) {
			r, err := v1beta1.Sync(ctx, c, set, pools, opts)
			return finish(r.Plan, r.Status.Status, err, r.Children)
		})
	}
}
