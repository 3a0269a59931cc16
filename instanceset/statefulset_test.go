package instanceset_test

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// everyField sets each field of a StatefulSet's spec to something other than its default.
func everyField(s *appsv1.StatefulSetSpec) {
	leftToDefaults(s)
	partition(1)(s)
	stsRetention("Delete", "Retain")(s)
	s.UpdateStrategy.RollingUpdate.MaxUnavailable = ptr.To(intstr.FromString("70%"))
	s.PodManagementPolicy, s.MinReadySeconds, s.RevisionHistoryLimit = "Parallel", 20, ptr.To[int32](4)
	s.Ordinals = &appsv1.StatefulSetOrdinals{Start: 5}
}

func TestEveryFieldOfAStatefulSetCarriesOverAndBack(t *testing.T) {
	sts := newStatefulSet(everyField)
	for i, fields := 0, reflect.ValueOf(sts.Spec); i < fields.NumField(); i++ {
		require.False(t, fields.Field(i).IsZero(), "convert %s, and set it in everyField", fields.Type().Field(i).Name)
	}
	converted, opts, err := instanceset.FromStatefulSet(sts)
	require.NoError(t, err)
	require.Equal(t, instanceset.Options{ServiceName: "peers"}, opts)
	set := newSet(storage("1Gi"), parallel, retention("Delete", "Retain"), canary("2"), maxUnavailable("70%"), func(s *spec) {
		s.Template, s.Adopt, s.MinReadySeconds, s.RevisionHistoryLimit = sts.Spec.Template, sts.Spec.Selector, 20, ptr.To[int32](4)
		s.Ordinals.Ranges, s.PodUpdatePolicy = []instanceset.Range{{Start: 5, End: math.MaxInt32}}, "ReCreate"
	})
	require.Equal(t, set.Spec, converted)

	back, err := instanceset.ToStatefulSet(set, opts)
	require.NoError(t, err)
	want := sts.Spec.DeepCopy()
	want.Template.Labels = map[string]string{"app": "db", setKey: "db", instanceset.ManagedByLabelKey: "InstanceSet"}
	require.Equal(t, *want, back.Spec)

	converted.Template.Labels["app"], converted.Adopt.MatchLabels["app"], back.Spec.Template.Spec.Containers[0].Image = "x", "x", "x"
	require.Equal(t, newStatefulSet(everyField), sts)
}

func TestFromStatefulSet(t *testing.T) {
	type from = appsv1.StatefulSetSpec
	for name, c := range map[string]struct {
		sts  stsTweak
		want tweak
	}{
		"a partition of 0 is no limit":     {partition(0), func(*spec) {}},
		"a partition above all holds all":  {partition(9), canary("0")},
		"absent replicas are one":          {func(s *from) { partition(1)(s); s.Replicas = nil }, func(s *spec) { canary("0")(s); s.Replicas = nil }},
		"the status of a PVC is dropped":   {func(s *from) { s.VolumeClaimTemplates[0].Status.Phase = "Pending" }, func(*spec) {}},
		"what a StatefulSet overwrites is": {func(s *from) { s.Template.Spec.Hostname, s.Template.Labels[appsv1.PodIndexLabel] = "x", "7" }, func(*spec) {}},
		"OnDelete": {func(s *from) { s.UpdateStrategy.Type = "OnDelete" },
			func(s *spec) { s.InstanceUpdateStrategy = &instanceset.InstanceUpdateStrategy{Type: "OnDelete"} }},
		"an expression that no PVC meets is dropped": {func(s *from) {
			s.Template.Labels["tier"], s.Selector.MatchExpressions = "data", []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "Exists"}}
		}, func(s *spec) { s.Template.Labels["tier"] = "data" }},
	} {
		want, _, err := instanceset.FromStatefulSet(newStatefulSet())
		require.NoError(t, err)
		c.want(&want)
		got, _, err := instanceset.FromStatefulSet(newStatefulSet(c.sts))
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func requireFaultAt(t *testing.T, path string, err error) {
	t.Helper()
	var invalid *reconcilekit.InvalidSpecError
	require.ErrorAs(t, err, &invalid, path)
	require.Equal(t, path, invalid.Errs[0].Field)
}

func TestWhatCannotCarryOver(t *testing.T) {
	type from = appsv1.StatefulSetSpec
	exists := []metav1.LabelSelectorRequirement{{Key: "app", Operator: "Exists"}}
	for _, c := range []struct {
		path string
		edit stsTweak
	}{
		{"spec.serviceName", func(s *from) { s.ServiceName = "" }},
		{"spec.serviceName", func(s *from) { s.ServiceName = "1st" }},
		{"spec.selector", func(s *from) { s.Selector = nil }},
		{"spec.selector", func(s *from) { s.Selector.MatchLabels = nil }},
		{"spec.selector", func(s *from) { s.Selector.MatchLabels["app"] = "other" }},
		{"spec.selector", func(s *from) { s.Selector.MatchLabels["app"] = "a,b" }},
		{"spec.selector.matchLabels", func(s *from) { s.Selector = &metav1.LabelSelector{MatchExpressions: exists} }},
		{"spec.replicas", func(s *from) { *s.Replicas = -1 }},
		{"spec.replicas", func(s *from) { *s.Replicas = 150_001 }},
		{"spec.ordinals.start", func(s *from) { s.Ordinals = &appsv1.StatefulSetOrdinals{Start: -1} }},
		{"spec.ordinals.start", func(s *from) { s.Ordinals = &appsv1.StatefulSetOrdinals{Start: math.MaxInt32} }},
		{"spec.updateStrategy.type", func(s *from) { s.UpdateStrategy.Type = "Recreate" }},
		{"spec.updateStrategy.rollingUpdate.partition", partition(-1)},
		{"spec.updateStrategy.rollingUpdate.maxUnavailable", func(s *from) {
			s.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{MaxUnavailable: ptr.To(intstr.FromString("many"))}
		}},
		{"spec.podManagementPolicy", func(s *from) { s.PodManagementPolicy = "Random" }},
		{"spec.revisionHistoryLimit", func(s *from) { s.RevisionHistoryLimit = ptr.To[int32](-1) }},
		{"spec.persistentVolumeClaimRetentionPolicy.whenScaled", stsRetention("Drop", "")},
		{"spec.template.spec.containers", func(s *from) { s.Template.Spec.Containers = nil }},
		{"spec.template.metadata.labels[" + setKey + "]", func(s *from) { s.Template.Labels[setKey] = "other" }},
		{"spec.volumeClaimTemplates[0].metadata.annotations[apps.kubeblocks.io/pvc-name-prefix]", func(s *from) {
			s.VolumeClaimTemplates[0].Annotations = map[string]string{"apps.kubeblocks.io/pvc-name-prefix": "disk"}
		}},
	} {
		got, _, err := instanceset.FromStatefulSet(newStatefulSet(c.edit))
		requireFaultAt(t, c.path, err)
		require.Zero(t, got)
	}
	_, _, err := instanceset.FromStatefulSet(nil)
	requireFaultAt(t, "spec", err)
}

func TestToStatefulSet(t *testing.T) {
	from5 := func(s *spec) { s.Ordinals.Ranges = []instanceset.Range{{Start: 5, End: 9}} }
	for want, tweaks := range map[string][]tweak{
		"3 from 0, RollingUpdate from 0, <nil> at once": {},
		"3 from 1, RollingUpdate from 0, <nil> at once": {offline("db-0", "db-9")},
		"0 from 5, RollingUpdate from 0, <nil> at once": {replicas(0), from5},
		"0 from 0, RollingUpdate from 0, <nil> at once": {stopped(true)},
		"5 from 0, RollingUpdate from 2, 2 at once":     {replicas(5), canary("50%"), maxUnavailable("2")},
		"5 from 0, RollingUpdate from 0, <nil> at once": {replicas(5), maxUnavailable("5"), roles(bestEffort)},
		"3 from 0, OnDelete from 0, <nil> at once":      {func(s *spec) { s.InstanceUpdateStrategy = &instanceset.InstanceUpdateStrategy{Type: "OnDelete"} }},
	} {
		sts, err := instanceset.ToStatefulSet(newSet(tweaks...), instanceset.Options{})
		require.NoError(t, err)
		s, rolling := sts.Spec, ptr.Deref(sts.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
		require.Equal(t, want, fmt.Sprintf("%d from %d, %s from %d, %v at once", *s.Replicas, ptr.Deref(s.Ordinals, appsv1.StatefulSetOrdinals{}).Start,
			s.UpdateStrategy.Type, ptr.Deref(rolling.Partition, 0), rolling.MaxUnavailable))
		require.Equal(t, map[string]string{setKey: "db", instanceset.ManagedByLabelKey: "InstanceSet"}, s.Selector.MatchLabels)
	}
}

func TestWhatNoStatefulSetCanDo(t *testing.T) {
	type set = instanceset.InstanceSet
	for path, edit := range map[string]func(*set, *instanceset.Options){
		"spec.instances":        func(s *set, _ *instanceset.Options) { templates(named("a", 1))(&s.Spec) },
		"spec.offlineInstances": func(s *set, _ *instanceset.Options) { offline("db-1")(&s.Spec) },
		"spec.ordinals":         func(s *set, _ *instanceset.Options) { s.Spec.Ordinals.Discrete = []int32{0, 1, 3} },
		"spec.replicas":         func(s *set, _ *instanceset.Options) { replicas(-1)(&s.Spec) },
		"spec.minReadySeconds":  func(s *set, _ *instanceset.Options) { s.Spec.MinReadySeconds = -1 },
		"options.Customize":     func(_ *set, o *instanceset.Options) { o.Customize = mountOwnSecret("tls") },
		"options.ServiceName":   func(_ *set, o *instanceset.Options) { o.ServiceName = "a.b" },
		"metadata.annotations[" + instanceset.TemplateRefAnnotationKey + "]": func(s *set, _ *instanceset.Options) {
			s.Annotations = map[string]string{instanceset.TemplateRefAnnotationKey: `{"db":"templates"}`}
		},
	} {
		s, opts := newSet(), instanceset.Options{}
		edit(s, &opts)
		sts, err := instanceset.ToStatefulSet(s, opts)
		requireFaultAt(t, path, err)
		require.Nil(t, sts)
	}
}

// FuzzStatefulSet checks that whatever converts can be planned, has the StatefulSet's
// names, and converts back to the same.
func FuzzStatefulSet(f *testing.F) {
	for _, tweak := range []stsTweak{everyField, byHelm, partition(9)} {
		data, err := json.Marshal(newStatefulSet(tweak).Spec)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		from, err := reconcilekit.Convert[appsv1.StatefulSetSpec](json.RawMessage(data))
		if err != nil {
			return
		}
		converted, opts, err := instanceset.FromStatefulSet(newStatefulSet(func(s *appsv1.StatefulSetSpec) { *s = *from }))
		if err != nil {
			require.True(t, reconcilekit.IsTerminal(err), "%v", err)
			return
		}
		set, n := newSet(func(s *spec) { *s = converted }), ptr.Deref(from.Replicas, 1)
		back, err := instanceset.ToStatefulSet(set, opts)
		require.NoError(t, err)
		start := ptr.Deref(from.Ordinals, appsv1.StatefulSetOrdinals{}).Start
		require.Equal(t, []any{n, start, from.ServiceName},
			[]any{*back.Spec.Replicas, ptr.Deref(back.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start, back.Spec.ServiceName})
		if n == 0 || n > 20 {
			return
		}
		result, err := instanceset.Plan(set, instanceset.Observed{}, opts)
		require.NoError(t, err)
		require.Contains(t, podSteps(result), fmt.Sprint("create db-", start))
		for _, step := range result.Steps {
			if pod, ok := step.Object.(*corev1.Pod); ok {
				require.Subset(t, pod.Labels, converted.Template.Labels)
			}
		}
	})
}
