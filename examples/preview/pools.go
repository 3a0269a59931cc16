package main

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

func (p *previewer) appSet(m *manifest) (view, error) {
	set, err := decodeOwner[adapter.YurtAppSet](p.input, m)
	if err != nil {
		return view{}, err
	}
	policy, fresh := poolPolicy{set.Spec.Spread, set.Spec.RolloutStrategy, map[string]string{}}, set.DeepCopy()
	for i, listed := range set.Spec.Topology.Pools {
		if listed.Adopt != "" {
			policy.adopt[listed.Name], fresh.Spec.Topology.Pools[i].Adopt = listed.Adopt, ""
		}
	}
	return workloads(p, set, fresh, policy, func(set *adapter.YurtAppSet, c children) (reconcilekit.Plan, error) {
		result, err := adapter.Plan(set, adapter.Observed{
			Deployments: c.deployments, StatefulSets: c.statefulSets, Pods: c.pods, Claims: c.claims, Revisions: c.revisions, Now: p.now}, adapter.Options{})
		return result.Plan, err
	})
}

func (p *previewer) tweakedAppSet(m *manifest) (view, error) {
	set, err := decodeOwner[v1beta1.YurtAppSet](p.input, m)
	if err != nil {
		return view{}, err
	}
	policy, fresh := poolPolicy{set.Spec.Spread, set.Spec.RolloutStrategy, set.Spec.Adopt}, set.DeepCopy()
	fresh.Spec.Adopt = nil
	return workloads(p, set, fresh, policy, func(set *v1beta1.YurtAppSet, c children) (reconcilekit.Plan, error) {
		result, err := v1beta1.Plan(set, p.withPools(c), workload.Options{})
		return result.Plan, err
	})
}

func (p *previewer) appDaemon(m *manifest) (view, error) {
	daemon, err := decodeOwner[workload.YurtAppDaemon](p.input, m)
	if err != nil {
		return view{}, err
	}
	policy, fresh := poolPolicy{daemon.Spec.Spread, daemon.Spec.RolloutStrategy, daemon.Spec.Adopt}, daemon.DeepCopy()
	fresh.Spec.Adopt = nil
	return workloads(p, daemon, fresh, policy, func(daemon *workload.YurtAppDaemon, c children) (reconcilekit.Plan, error) {
		result, err := workload.Plan(daemon, p.withPools(c), workload.Options{})
		return result.Plan, err
	})
}

func (p *previewer) withPools(c children) workload.Observed {
	seen := workload.Observed{Deployments: c.deployments, StatefulSets: c.statefulSets, Pods: c.pods, Claims: c.claims, Revisions: c.revisions, Now: p.now}
	if p.poolLabel != "" {
		seen.Pools = workload.PoolsFromNodes(lookUp[corev1.Node](p.input, schema.GroupKind{Kind: "Node"}, metav1.NamespaceAll), p.poolLabel)
	} else {
		seen.Pools = lookUp[workload.NodePool](p.input, workload.GroupVersion.WithKind("NodePool").GroupKind(), metav1.NamespaceAll)
	}
	return seen
}

// workloads plans for owner, and renders fresh: a copy that adopts nothing, as an empty cluster has nothing to adopt.
func workloads[T reconcilekit.Object](p *previewer, owner, fresh T, policy poolPolicy, planFor func(T, children) (reconcilekit.Plan, error)) (view, error) {
	plan, err := planFor(owner, p.liveChildren(owner))
	if err != nil {
		return view{}, err
	}
	v := view{plan: &plan, header: []string{"POOL", "KIND", "WORKLOAD", "REPLICAS", "IMAGE"}}
	fresh.SetUID(owner.GetUID())
	if _, err := v.render(func(c children) (reconcilekit.Plan, error) { return planFor(fresh, c) }); err != nil {
		return view{}, err
	}
	kinds := map[string]pool.Kind{"Deployment": pool.Deployment(), "StatefulSet": pool.StatefulSet()}
	for _, obj := range v.objects {
		kind := obj.GetObjectKind().GroupVersionKind().Kind
		parts, replicas := kinds[kind].Parts(obj), ""
		if count := *parts.Replicas; count != nil {
			replicas = strconv.Itoa(int(*count))
		}
		name := obj.GetLabels()[pool.PoolLabel]
		if adopted := policy.adopt[name]; adopted != "" {
			obj.SetName(adopted)
			v.remarks = append(v.remarks, fmt.Sprintf("Pool %s adopts %s %s, which keeps its selector, and its pods until the next update.", name, kind, adopted))
		}
		v.rows = append(v.rows, []string{name, kind, obj.GetName(), replicas, images(&parts.Template.Spec)})
	}
	if len(v.rows) == 0 && owner.GetDeletionTimestamp() == nil {
		v.remarks = append(v.remarks, "No pool in the input is selected.")
	}
	v.remarks = append(v.remarks, policy.remarks()...)
	return v, nil
}

// poolPolicy is the part of a spec that the rendered workloads do not show.
type poolPolicy struct {
	spread  *pool.ReplicaSpread
	rollout *pool.Rollout
	adopt   map[string]string
}

func (p poolPolicy) remarks() (lines []string) {
	say := func(set bool, format string, args ...any) {
		if set {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	if s := p.spread; s != nil {
		say(s.Strategy == pool.Ordered, "The %d replicas fill one pool after another.", s.Replicas)
		say(s.Overflow, "Replicas that are unschedulable for %ds overflow to other pools.", ptr.Deref(s.RescheduleCriticalSeconds, 30))
	}
	if r := p.rollout; r != nil {
		window := ptr.Deref(r.ProgressivePerGroup, rollout.PerGroupSettings{}).MaxConcurrency
		say(r.Type == rollout.ProgressivePerGroup && window != nil, "An update has a maxConcurrency of %s in each group.", window)
		say(r.RollbackOnFailure, "An update that fails is rolled back.")
		say(r.Abort, "The update is aborted: pools return to their last good revision.")
	}
	return lines
}
