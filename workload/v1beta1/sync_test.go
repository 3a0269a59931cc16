package v1beta1_test

import (
	"encoding/json"
	"log"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

func planned(t *testing.T, set *v1beta1.YurtAppSet, pools []v1beta1.NodePool) map[string]*appsv1.Deployment {
	result, err := v1beta1.Plan(set, v1beta1.Observed{Pools: pools}, v1beta1.Options{})
	require.NoError(t, err)
	byPool := map[string]*appsv1.Deployment{}
	for _, step := range result.Steps {
		assert.True(t, v1beta1.ChildSelector(v1beta1.Options{}).Matches(labels.Set(step.Object.GetLabels())))
		if d, ok := step.Object.(*appsv1.Deployment); ok {
			byPool[d.Annotations[pool.PoolAnnotation]] = d
		}
	}
	return byPool
}

func addTweak(set *v1beta1.YurtAppSet, tweaks v1beta1.Tweaks, pools ...string) {
	set.Spec.Workload.WorkloadTweaks = append(set.Spec.Workload.WorkloadTweaks, v1beta1.WorkloadTweak{Pools: pools, Tweaks: tweaks})
}

func patch(operation v1beta1.Operation, path, value string) v1beta1.Tweaks {
	return v1beta1.Tweaks{Patches: []v1beta1.Patch{{Operation: operation, Path: path, Value: json.RawMessage(value)}}}
}

func TestTweaksApplyInOrder(t *testing.T) {
	set, pools := tillSet(), nodePools()
	pools[2].Spec.Taints = []corev1.Taint{{Key: "edge", Effect: corev1.TaintEffectNoSchedule}}
	addTweak(set, patch(v1beta1.Replace, "/spec/template/spec/initContainers/0/image", `"migrate:patched"`), "lyon")
	addTweak(set, patch(v1beta1.Add, "/spec/template/spec/containers/0/args/-", `"--once"`), "lyon", "lyon")
	addTweak(set, patch(v1beta1.Add, "/metadata/labels/site", `"{{nodepool-name}}"`), "lyon")
	addTweak(set, patch(v1beta1.Remove, "/spec/template/spec/containers/0/args", ""), "cloud")
	addTweak(set, v1beta1.Tweaks{Replicas: ptr.To[int32](0), ContainerImages: []v1beta1.ContainerImage{
		{Name: "main", TargetImage: "till:2"}, {Name: "migrate", TargetImage: "migrate:2"}, {Name: "unknown", TargetImage: "x"},
	}}, "lyon", "cloud", "unknown")
	before := set.DeepCopy()

	got := planned(t, set, pools)
	lyon, cloud := got["lyon"].Spec.Template.Spec, got["cloud"].Spec.Template.Spec
	assert.Equal(t, []string{"till:2", "migrate:patched", "migrate:2"}, []string{lyon.Containers[0].Image, lyon.InitContainers[0].Image, cloud.InitContainers[0].Image})
	assert.Equal(t, []string{"--site=lyon", "--once"}, lyon.Containers[0].Args)
	assert.Empty(t, cloud.Containers[0].Args)
	assert.Zero(t, *got["cloud"].Spec.Replicas)
	assert.Empty(t, lyon.Tolerations)
	assert.Subset(t, got["lyon"].Labels, map[string]string{"site": "lyon", pool.SetLabel: "till", pool.PoolLabel: "lyon"})
	assert.Equal(t, before, set)
}

func TestSelectorsAndNames(t *testing.T) {
	set, scheme := tillSet(), runtime.NewScheme()
	set.Name, set.Spec.NodePoolSelector = strings.Repeat("a", 100), nil
	set.Spec.Workload.WorkloadTemplate.DeploymentTemplate.Spec.Selector = nil
	got := planned(t, set, nodePools())
	require.Len(t, got, 1)
	assert.Equal(t, map[string]string{pool.PoolLabel: "cloud", "reconcilekit.io/set-id": got["cloud"].Spec.Template.Labels["reconcilekit.io/set-id"]}, got["cloud"].Spec.Selector.MatchLabels)
	assert.Len(t, got["cloud"].Labels[pool.SetLabel], 63)

	require.NoError(t, v1beta1.AddToScheme(scheme))
	set.TypeMeta = metav1.TypeMeta{}
	result, err := v1beta1.Plan(set, v1beta1.Observed{}, v1beta1.Options{Scheme: scheme})
	require.NoError(t, err)
	key, _ := v1beta1.OwnerOf(result.Steps[0].Object, schema.GroupKind{Group: "apps.openyurt.io", Kind: "YurtAppSet"})
	assert.Equal(t, set.Name, key.Name)
	assert.Contains(t, v1beta1.ChildKinds(v1beta1.Options{}), reconcilekit.Object(&appsv1.ControllerRevision{}))
}

func TestATweakedCountIsItsPartOfASpread(t *testing.T) {
	set := tillSet()
	set.Spec.Spread = &pool.ReplicaSpread{Replicas: 10}
	got := planned(t, set, nodePools())
	assert.Equal(t, []int32{3, 7}, []int32{*got["cloud"].Spec.Replicas, *got["lyon"].Spec.Replicas})
}

func TestOnlyThePoolsThatATweakChangesAreWritten(t *testing.T) {
	set, pools := tillSet(), nodePools()
	set.Status.Conditions = []metav1.Condition{{Type: "PoolFound", Status: "True"}}
	cluster := reconciletest.NewCluster(set)
	updated := func() (steps []string) {
		result, err := v1beta1.Sync(t.Context(), cluster, set, pools, v1beta1.Options{})
		require.NoError(t, err)
		assert.Nil(t, meta.FindStatusCondition(result.Status.Conditions, "PoolFound"))
		for _, step := range result.Steps {
			steps = append(steps, step.Reason+" "+step.Object.GetLabels()[pool.PoolLabel])
		}
		return steps
	}
	updated()
	set.Spec.Workload.WorkloadTweaks[0].Tweaks.ContainerImages[0].TargetImage = "till:2-arm"
	assert.Equal(t, []string{"Update lyon", "Record lyon"}, updated())
	assert.Equal(t, []string{"Prune lyon"}, updated())
	set.Spec.Workload.WorkloadTweaks[1].Tweaks.Replicas = ptr.To[int32](4)
	assert.Equal(t, []string{"Scale cloud"}, updated())
	pools[0].Labels = pools[2].Labels
	assert.Equal(t, []string{"Update cloud", "Record cloud"}, updated())
	assert.Empty(t, updated())
}

func TestBadTweaks(t *testing.T) {
	const at = "spec.workload.workloadTweaks"
	large := patch(v1beta1.Add, "/metadata/annotations/a", `"`+strings.Repeat("x", 100<<10)+`"`)
	for want, tweaks := range map[string][]v1beta1.Tweaks{
		at + "[2].tweaks.replicas: Invalid":                       {{Replicas: ptr.To[int32](-1)}},
		at + "[2].tweaks.containerImages[0].targetImage":          {{ContainerImages: []v1beta1.ContainerImage{{Name: "main"}}}},
		at + "[2].tweaks.patches[0].operation: Unsupported":       {patch("copy", "/spec", "")},
		at + "[2].tweaks.patches[0].path: Invalid":                {patch(v1beta1.Remove, "spec", "")},
		at + "[2].tweaks.patches[0].value: Required":              {patch(v1beta1.Add, "/spec/paused", "")},
		at + "[2].tweaks.patches: Too long":                       {{Patches: append(large.Patches, large.Patches...)}},
		at + "[lyon]: Too long":                                   {large, large},
		at + "[lyon]: Invalid":                                    {patch(v1beta1.Remove, "/spec/template/spec/containers/7", "")},
		at + "[lyon].spec.pasued: Forbidden":                      {patch(v1beta1.Add, "/spec/pasued", "true")},
		at + "[lyon]: Forbidden: may not change spec.selector":    {patch(v1beta1.Remove, "/spec/selector", "")},
		at + "[lyon]: Forbidden: may not change metadata.namespa": {patch(v1beta1.Replace, "/metadata/namespace", `"kube-system"`)},
	} {
		set := tillSet()
		for _, tweak := range tweaks {
			addTweak(set, tweak, "lyon")
		}
		result, err := v1beta1.Plan(set, v1beta1.Observed{Pools: nodePools()}, v1beta1.Options{})
		assert.ErrorContains(t, err, want)
		assert.True(t, reconcilekit.IsTerminal(err), want)
		assert.NotContains(t, result.String(), "till-lyon", want)
		assert.Equal(t, strings.Contains(want, "[lyon]"), strings.Contains(result.String(), "till-cloud"), want)
	}
}

func TestBadSets(t *testing.T) {
	broken := &metav1.LabelSelector{MatchLabels: map[string]string{"a b": ""}}
	for want, edit := range map[string]func(*v1beta1.YurtAppSetSpec){
		"spec.nodepoolSelector: Invalid":      func(s *v1beta1.YurtAppSetSpec) { s.NodePoolSelector = broken },
		"Tweaks[1].nodepoolSelector: Invalid": func(s *v1beta1.YurtAppSetSpec) { s.Workload.WorkloadTweaks[1].NodePoolSelector = broken },
		"spec.pools: Too many":                func(s *v1beta1.YurtAppSetSpec) { s.Pools = make([]string, 10_001) },
		"workloadTweaks: Too many":            func(s *v1beta1.YurtAppSetSpec) { s.Workload.WorkloadTweaks = make([]v1beta1.WorkloadTweak, 10_001) },
		"spec.workload.workloadTemplate: Inv": func(s *v1beta1.YurtAppSetSpec) { s.Workload.WorkloadTemplate.DeploymentTemplate = nil },
	} {
		set := tillSet()
		edit(&set.Spec)
		_, err := v1beta1.Plan(set, v1beta1.Observed{Pools: nodePools()}, v1beta1.Options{})
		assert.ErrorContains(t, err, want)
	}
	_, planErr := v1beta1.Plan(nil, v1beta1.Observed{}, v1beta1.Options{})
	_, syncErr := v1beta1.Sync(t.Context(), nil, nil, nil, v1beta1.Options{})
	assert.True(t, reconcilekit.IsTerminal(planErr) && reconcilekit.IsTerminal(syncErr))
}

func FuzzTweaks(f *testing.F) {
	f.Add("add", "/spec/template/spec/containers/-", `{"name":"{{nodepool-name}}"}`)
	f.Add("replace", "/spec/template", `null`)
	f.Add("remove", "/spec/template/spec/containers/-1", ``)
	f.Add("replace", "/metadata/annotations", `[]`)
	f.Add("remove", "/metadata/annotations", ``)
	f.Fuzz(func(t *testing.T, operation, path, value string) {
		set := tillSet()
		addTweak(set, patch(v1beta1.Operation(operation), path, value), "lyon")
		result, err := v1beta1.Plan(set, v1beta1.Observed{Pools: nodePools()[2:]}, v1beta1.Options{})
		if err != nil {
			require.True(t, reconcilekit.IsTerminal(err), "%v", err)
			require.Empty(t, result.Steps)
			return
		}
		d := result.Steps[1].Object.(*appsv1.Deployment)
		require.True(t, metav1.IsControlledBy(d, set))
		require.Equal(t, "shop lyon lyon", d.Namespace+" "+d.Spec.Selector.MatchLabels[pool.PoolLabel]+" "+d.Spec.Template.Labels[pool.PoolLabel])
	})
}

const manifest = `
apiVersion: apps.openyurt.io/v1beta1
kind: YurtAppSet
metadata: {name: till, namespace: shop, uid: 9d3a5d1c}
spec:
  nodepoolSelector: {matchLabels: {tier: edge}}
  pools: [cloud]
  workload:
    workloadTemplate:
      deploymentTemplate:
        spec:
          replicas: 1
          selector: {matchLabels: {app: till}}
          template:
            metadata: {labels: {app: till}}
            spec:
              initContainers: [{name: migrate, image: "migrate:1"}]
              containers: [{name: main, image: "till:1", args: [--site=none]}]
    workloadTweaks:
    - nodepoolSelector: {matchLabels: {tier: edge}}
      tweaks:
        containerImages: [{name: main, targetImage: "till:1-arm"}]
        patches:
        - {operation: replace, path: /spec/template/spec/containers/0/args/0, value: "--site={{nodepool-name}}"}
    - pools: [cloud]
      tweaks: {replicas: 3}
`

func tillSet() *v1beta1.YurtAppSet {
	var set v1beta1.YurtAppSet
	if err := yaml.Unmarshal([]byte(manifest), &set); err != nil {
		log.Fatal(err)
	}
	return &set
}

func nodePools() []v1beta1.NodePool {
	return []v1beta1.NodePool{
		{ObjectMeta: metav1.ObjectMeta{Name: "cloud"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "lab"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "lyon", Labels: map[string]string{"tier": "edge"}}},
	}
}
