package soak

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

const soakTime = 2 * time.Minute

func (f fleet) owner() reconcilekit.Object {
	switch f.flavour {
	case listedPools:
		return f.listing()
	case tweakedPools:
		return f.tweaking()
	}
	daemon := &workload.YurtAppDaemon{ObjectMeta: named(ownerName), Spec: workload.YurtAppDaemonSpec{
		Selector: appSelector(), NodePoolSelector: f.selector(appSelector()), WorkloadTemplate: f.template(),
		RevisionHistoryLimit: &f.history, Spread: f.spreading(), RolloutStrategy: f.rollout(),
	}}
	if f.slip == misspeltName {
		daemon.Spec.NodePoolSelector.MatchLabels["app"] = "pap"
	}
	daemon.SetGroupVersionKind(workload.GroupVersion.WithKind("YurtAppDaemon"))
	return daemon
}

func (f fleet) listing() *adapter.YurtAppSet {
	set := &adapter.YurtAppSet{ObjectMeta: named(ownerName), Spec: adapter.YurtAppSetSpec{
		Selector: f.selector(appSelector()), WorkloadTemplate: f.template(),
		RevisionHistoryLimit: &f.history, Spread: f.spreading(), RolloutStrategy: f.rollout(),
	}}
	set.SetGroupVersionKind(adapter.GroupVersion.WithKind("YurtAppSet"))
	if f.slip == missingSelector {
		return set
	}
	set.Spec.Topology.Pools = []adapter.Pool{}
	for i, s := range f.sites {
		p := adapter.Pool{Name: poolNames[i]}
		if !f.autoscaled && f.spread == 0 {
			p.Replicas = &f.replicas
		}
		if s.tainted {
			p.Tolerations = []corev1.Toleration{{Key: "edge", Operator: corev1.TolerationOpExists}}
		}
		if s.image != "" {
			p.Patch = &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"app:%s"}]}}}}`, s.image)}
		}
		if i == 0 && f.flaw == "patch" {
			p.Patch = &runtime.RawExtension{Raw: []byte(`{"metadata":{"name":"other"}}`)}
		}
		if s.present {
			set.Spec.Topology.Pools = append(set.Spec.Topology.Pools, p)
		}
	}
	return set
}

func (f fleet) tweaking() *v1beta1.YurtAppSet {
	set := &v1beta1.YurtAppSet{ObjectMeta: named(ownerName), Spec: v1beta1.YurtAppSetSpec{
		NodePoolSelector: f.selector(appSelector()), Workload: v1beta1.Workload{WorkloadTemplate: f.template()},
		RevisionHistoryLimit: &f.history, Spread: f.spreading(), RolloutStrategy: f.rollout(),
	}}
	set.SetGroupVersionKind(v1beta1.GroupVersion.WithKind("YurtAppSet"))
	switch f.slip {
	case misspeltName:
		set.Spec.NodePoolSelector, set.Spec.Pools = nil, []string{"aa"}
	case missingSelector:
		set.Spec.NodePoolSelector = nil
	}
	tweak := func(name string, tweaks v1beta1.Tweaks) {
		set.Spec.Workload.WorkloadTweaks = append(set.Spec.Workload.WorkloadTweaks, v1beta1.WorkloadTweak{Pools: []string{name}, Tweaks: tweaks})
	}
	for i, s := range f.sites {
		if s.image != "" {
			tweak(poolNames[i], v1beta1.Tweaks{ContainerImages: []v1beta1.ContainerImage{{Name: "main", TargetImage: "app:" + s.image}}})
		}
	}
	if f.flaw == "patch" {
		tweak(poolNames[0], v1beta1.Tweaks{Patches: []v1beta1.Patch{{Operation: v1beta1.Remove, Path: "/spec/nothing"}}})
	}
	return set
}

func (f fleet) selector(s *metav1.LabelSelector) *metav1.LabelSelector {
	if f.flaw == "selector" {
		s.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "app", Operator: "Resembles"}}
	}
	return s
}

func (f fleet) template() (t pool.WorkloadTemplate) {
	meta, replicas := metav1.ObjectMeta{Labels: appLabels()}, &f.replicas
	if f.note != "" {
		meta.Annotations = map[string]string{"note": f.note}
	}
	// A listed pool starts at the template's count, and is then left alone.
	if f.autoscaled && f.flavour != listedPools {
		replicas = nil
	}
	if f.flaw == "both" || f.stateful && f.flaw != "neither" {
		t.StatefulSetTemplate = &pool.StatefulSetTemplateSpec{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: replicas, Selector: appSelector(), Template: f.pod(appLabels())}}
	}
	if f.flaw == "both" || !f.stateful && f.flaw != "neither" {
		t.DeploymentTemplate = &pool.DeploymentTemplateSpec{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: replicas, Selector: appSelector(), Template: f.pod(appLabels())}}
	}
	return t
}

func (f fleet) spreading() *pool.ReplicaSpread {
	if f.spread == 0 {
		return nil
	}
	return &pool.ReplicaSpread{Replicas: f.spread}
}

func (f fleet) rollout() *pool.Rollout {
	if f.flaw == "strategy" {
		return &pool.Rollout{Strategy: rollout.Strategy{Type: "Sideways"}}
	}
	if f.strategy == "" {
		return nil
	}
	var health rollout.Health
	if f.soak {
		health.MinSuccessTime = soakTime.String()
	}
	if f.deadline {
		health.ProgressDeadline = "30m"
	}
	r := &pool.Rollout{
		Strategy: rollout.Strategy{Type: f.strategy, Paused: f.paused},
		Groups:   []pool.Group{{Name: "canary", Pools: poolNames[:1]}, {Name: "rest", Pools: poolNames[1:]}},
	}
	if f.slip == misspeltCanary {
		r.Groups[0].Pools, r.Groups[1].Pools = []string{"aa"}, poolNames[:]
	}
	switch f.strategy {
	case rollout.Progressive:
		r.Progressive = &rollout.ProgressiveSettings{Health: health, MaxConcurrency: ptr.To(intstr.FromInt32(1))}
	case rollout.ProgressivePerGroup:
		r.ProgressivePerGroup = &rollout.PerGroupSettings{Health: health}
	}
	if f.gated {
		r.Gates = []rollout.Gate{{GroupName: "rest"}}
	}
	return r
}

func (f fleet) furnish(w *world) {
	w.moves, w.had = map[types.UID]*move{}, map[poolBuild]bool{}
	if f.webhook {
		w.AddWebhook(rewriteWorkloads)
	}
	labelsOf := func(set string) map[string]string {
		return map[string]string{"app": set, pool.PoolLabel: poolNames[0], pool.SetLabel: set}
	}
	// One has every label that one of ours would, and the other has no owner.
	for _, meta := range []metav1.ObjectMeta{neighbours("bystander", "bystander", labelsOf(ownerName)), unowned("orphan", labelsOf("other"))} {
		selector := map[string]string{"app": meta.Name}
		w.must(w.Create(w.ctx, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: ptr.To[int32](0), Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: program{image: "1"}.pod(selector),
		}}))
	}
}

// arrange creates, edits and deletes NodePools.
func (f fleet) arrange(w *world) error {
	if f.flavour == listedPools {
		return nil
	}
	for i, s := range f.sites {
		n := &workload.NodePool{ObjectMeta: metav1.ObjectMeta{Name: poolNames[i]}}
		n.SetGroupVersionKind(workload.GroupVersion.WithKind("NodePool"))
		exists := w.get(keyOf(n), n)
		if n.Labels, n.Spec.Taints = nil, nil; s.present {
			n.Labels = appLabels()
		}
		if s.tainted {
			n.Spec.Taints = []corev1.Taint{{Key: "edge", Effect: corev1.TaintEffectNoSchedule}}
		}
		switch wanted := s.present || s.ignored; {
		case wanted && exists:
			w.must(w.Update(w.ctx, n))
		case wanted:
			w.must(w.Create(w.ctx, n))
		case exists:
			w.must(w.Delete(w.ctx, n))
		}
	}
	return nil
}

// seeing returns the fleet with the NodePools that a pass read, which may be of
// another moment than its owner.
func (f fleet) seeing(pools []workload.NodePool) fleet {
	for i := range f.sites {
		at := slices.IndexFunc(pools, func(n workload.NodePool) bool { return n.Name == poolNames[i] })
		f.sites[i].present, f.sites[i].tainted = at >= 0 && len(pools[at].Labels) > 0, at >= 0 && len(pools[at].Spec.Taints) > 0
		f.sites[i].ignored = at >= 0 && !f.sites[i].present
	}
	if f.flaw == "patch" && !f.sites[0].present {
		f.flaw = ""
	}
	return f
}

func (f fleet) start(w *world, env reconciletest.Env) reconciletest.ReconcileFunc {
	c, live := w.connect(env)
	return func(ctx context.Context) (_ time.Duration, err error) {
		owner := []reconcilekit.Object{&adapter.YurtAppSet{}, &workload.YurtAppDaemon{}, &v1beta1.YurtAppSet{}}[f.flavour]
		if err := c.Get(ctx, types.NamespacedName{Namespace: namespace, Name: ownerName}, owner); err != nil {
			return 0, ignoreNotFound(err)
		}
		w.begin(owner)
		read := func(ctx context.Context, from reconcilekit.Reader) ([]workload.NodePool, error) {
			pools, err := workload.ListNodePools(ctx, from, workload.GroupVersion.Version)
			w.pass.spec = w.specOf(owner).(fleet).seeing(pools)
			return pools, err
		}
		var pools []workload.NodePool
		if f.flavour != listedPools {
			if pools, err = read(ctx, c); err != nil {
				return 0, err
			}
			if spec := w.specOf(owner).(fleet); spec.slip == shortList && len(pools) > 0 {
				pools = pools[:len(pools)-1]
				w.pass.spec = spec.seeing(pools)
			}
		}
		opts := workload.Options{Live: live, Clock: env.Clock}
		if !f.livePools {
			opts.Live = confirming{live, w, owner, pools}
		}
		if f.livePools {
			opts.LivePools = func(ctx context.Context) ([]workload.NodePool, error) { return read(ctx, live) }
		}
		if f.embedded {
			opts.Owner = owner
		}
		return syncFleet(ctx, c, owner, pools, opts)
	}
}

// confirming tells the checks of the NodePools that Sync finds, when it looks for
// those that have a workload and were not given to it.
type confirming struct {
	reconcilekit.Reader
	w     *world
	owner reconcilekit.Object
	given []workload.NodePool
}

func (c confirming) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	err := c.Reader.List(ctx, namespace, selector, into)
	if err != nil || into.GetObjectKind().GroupVersionKind().Kind != "NodePoolList" {
		return err
	}
	found, err := reconcilekit.Convert[workload.NodePoolList](into)
	if err != nil {
		return err
	}
	units := c.w.unitsOf(c.owner.GetUID())
	found.Items = slices.DeleteFunc(found.Items, func(n workload.NodePool) bool {
		return !slices.ContainsFunc(units, func(u unit) bool { return u.pool == n.Name })
	})
	c.w.pass.spec = c.w.specOf(c.owner).(fleet).seeing(slices.Concat(c.given, found.Items))
	return nil
}

func syncFleet(ctx context.Context, c *client, owner reconcilekit.Object, pools []workload.NodePool, opts workload.Options) (time.Duration, error) {
	switch owner := owner.(type) {
	case *adapter.YurtAppSet:
		return runSync(ctx, c, owner, &owner.Status.Status, func() (reconcilekit.Plan, pool.Status, error) {
			result, err := adapter.Sync(ctx, c, owner, adapter.Options{Owner: opts.Owner, Live: opts.Live, Clock: opts.Clock})
			return result.Plan, result.Status.Status, err
		})
	case *workload.YurtAppDaemon:
		return runSync(ctx, c, owner, &owner.Status.Status, func() (reconcilekit.Plan, pool.Status, error) {
			result, err := workload.Sync(ctx, c, owner, pools, opts)
			return result.Plan, result.Status.Status, err
		})
	}
	set := owner.(*v1beta1.YurtAppSet)
	return runSync(ctx, c, set, &set.Status.Status, func() (reconcilekit.Plan, pool.Status, error) {
		result, err := v1beta1.Sync(ctx, c, set, pools, opts)
		return result.Plan, result.Status.Status, err
	})
}
