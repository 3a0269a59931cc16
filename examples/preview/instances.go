package main

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func (p *previewer) instanceSet(m *manifest) (view, error) {
	set, err := decodeOwner[instanceset.InstanceSet](p.input, m)
	if err != nil {
		return view{}, err
	}
	live := p.liveChildren(set)
	plan, err := p.instancePlanner(set)(live)
	if err != nil {
		return view{}, err
	}
	v := view{plan: &plan, header: []string{"INSTANCE", "TEMPLATE", "IMAGE", "PVCS"}}
	if len(set.Spec.Roles) > 0 {
		v.remarks = append(v.remarks, "Roles, in the order of an update: "+roles(set.Spec.Roles))
	}

	// The table shows where the set ends up, so nothing may wait for anything.
	eager := set.DeepCopy()
	eager.Spec.PodManagementPolicy, eager.Spec.ParallelPodManagementConcurrency = appsv1.ParallelPodManagement, nil
	eager.Spec.Paused, eager.Spec.Stop = false, nil
	made, err := v.render(p.instancePlanner(eager))
	if err != nil {
		return view{}, err
	}
	claims := map[string][]string{}
	for _, claim := range made.claims {
		pod := claim.Labels[instanceset.InstanceLabelKey]
		claims[pod] = append(claims[pod], claim.Name+" ("+claim.Spec.Resources.Requests.Storage().String()+")")
	}
	for _, pod := range made.pods {
		template, _ := instanceset.TemplateNameFromLabels(pod.Labels)
		v.rows = append(v.rows, []string{pod.Name, cmp.Or(template, "(default)"), images(&pod.Spec), strings.Join(claims[pod.Name], ", ")})
	}
	return v, nil
}

func (p *previewer) instancePlanner(set *instanceset.InstanceSet) planner {
	var configMaps []corev1.ConfigMap
	if set.Annotations[instanceset.TemplateRefAnnotationKey] != "" {
		configMaps = lookUp[corev1.ConfigMap](p.input, schema.GroupKind{Kind: "ConfigMap"}, set.Namespace)
	}
	opts := instanceset.Options{Decompress: func(io.Reader) (io.ReadCloser, error) {
		return nil, errors.New("the preview has no zstd: list the templates under spec.instances")
	}}
	return func(c children) (reconcilekit.Plan, error) {
		result, err := instanceset.Plan(set, instanceset.Observed{
			Pods: c.pods, Claims: c.claims, Revisions: c.revisions, ConfigMaps: configMaps, Now: p.now}, opts)
		return result.Plan, err
	}
}

func roles(declared []instanceset.ReplicaRole) string {
	var names []string
	byPriority := func(a, b instanceset.ReplicaRole) int { return cmp.Compare(a.UpdatePriority, b.UpdatePriority) }
	for _, role := range slices.SortedStableFunc(slices.Values(declared), byPriority) {
		if role.ParticipatesInQuorum {
			role.Name += " (votes)"
		}
		names = append(names, role.Name)
	}
	return strings.Join(names, ", ")
}

func images(pod *corev1.PodSpec) string {
	var names []string
	for _, container := range pod.Containers {
		names = append(names, container.Image)
	}
	return strings.Join(names, ", ")
}
