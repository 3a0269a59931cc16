package main

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

func (p *previewer) appSet(m *manifest) (view, error) {
	set, err := decodeOwner[adapter.YurtAppSet](p.input, m)
	if err != nil {
		return view{}, err
	}
	return p.workloads(set, func(c children) (reconcilekit.Plan, error) {
		result, err := adapter.Plan(set, adapter.Observed{
			Deployments: c.deployments, StatefulSets: c.statefulSets, Pods: c.pods, Revisions: c.revisions, Now: p.now}, adapter.Options{})
		return result.Plan, err
	})
}

func (p *previewer) tweakedAppSet(m *manifest) (view, error) {
	set, err := decodeOwner[v1beta1.YurtAppSet](p.input, m)
	if err != nil {
		return view{}, err
	}
	return p.workloads(set, func(c children) (reconcilekit.Plan, error) {
		result, err := v1beta1.Plan(set, p.withPools(c), workload.Options{})
		return result.Plan, err
	})
}

func (p *previewer) appDaemon(m *manifest) (view, error) {
	daemon, err := decodeOwner[workload.YurtAppDaemon](p.input, m)
	if err != nil {
		return view{}, err
	}
	return p.workloads(daemon, func(c children) (reconcilekit.Plan, error) {
		result, err := workload.Plan(daemon, p.withPools(c), workload.Options{})
		return result.Plan, err
	})
}

func (p *previewer) withPools(c children) workload.Observed {
	seen := workload.Observed{Deployments: c.deployments, StatefulSets: c.statefulSets, Pods: c.pods, Revisions: c.revisions, Now: p.now}
	if p.poolLabel != "" {
		seen.Pools = workload.PoolsFromNodes(lookUp[corev1.Node](p.input, schema.GroupKind{Kind: "Node"}, metav1.NamespaceAll), p.poolLabel)
	} else {
		seen.Pools = lookUp[workload.NodePool](p.input, workload.GroupVersion.WithKind("NodePool").GroupKind(), metav1.NamespaceAll)
	}
	return seen
}

func (p *previewer) workloads(owner reconcilekit.Object, planFor planner) (view, error) {
	plan, err := planFor(p.liveChildren(owner))
	if err != nil {
		return view{}, err
	}
	v := view{plan: &plan, header: []string{"POOL", "KIND", "WORKLOAD", "REPLICAS", "IMAGE"}}
	if _, err := v.render(planFor); err != nil {
		return view{}, err
	}
	kinds := map[string]pool.Kind{"Deployment": pool.Deployment(), "StatefulSet": pool.StatefulSet()}
	for _, obj := range v.objects {
		kind := obj.GetObjectKind().GroupVersionKind().Kind
		parts, replicas := kinds[kind].Parts(obj), ""
		if count := *parts.Replicas; count != nil {
			replicas = strconv.Itoa(int(*count))
		}
		v.rows = append(v.rows, []string{obj.GetLabels()[pool.PoolLabel], kind, obj.GetName(), replicas, images(&parts.Template.Spec)})
	}
	if len(v.rows) == 0 && owner.GetDeletionTimestamp() == nil {
		v.remarks = append(v.remarks, "No pool in the input is selected.")
	}
	return v, nil
}
