package instanceset_test

import (
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestAnInvalidSpecPlansNothingAndSaysWhere(t *testing.T) {
	ordinals := func(o instanceset.Ordinals) tweak { return func(s *spec) { s.Ordinals = o } }
	claims := func(edit func([]corev1.PersistentVolumeClaim)) tweak {
		return func(s *spec) {
			s.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{claimTemplate("data", "1Gi"), claimTemplate("wal", "1Gi")}
			edit(s.VolumeClaimTemplates)
		}
	}
	prefix := func(p string) map[string]string { return map[string]string{"apps.kubeblocks.io/pvc-name-prefix": p} }
	badLabel := named("a", 1)
	badLabel.Labels = map[string]string{"a b": "", "c d": ""}
	s := running(t, storage("1Gi"), retention("Delete", "Delete"))
	seen, before := s.observed(), s.set()

	for want, tweaks := range map[string][]tweak{
		"spec.replicas: Invalid value: -1":                         {replicas(-1)},
		"spec.replicas: Invalid value: 150001":                     {replicas(150_001)},
		"spec.replicas: Invalid value: 3: must be at least 4":      {templates(named("a", 4))},
		"spec.instances[1].replicas":                               {templates(named("a", 100_000), named("b", math.MaxInt32))},
		"spec.instances[1].replicas: Invalid value: 60000":         {templates(named("a", 100_000), named("b", 60_000))},
		"spec.instances[1].name: Duplicate":                        {templates(named("a", 1), named("a", 1))},
		"spec.instances[0].name: Required":                         {templates(named("", 1))},
		`spec.instances[0].name: Invalid value: "A"`:               {templates(named("A", 0))},
		`gives the instance name "db-a.b-0"`:                       {templates(named("a.b", 1))},
		"spec.instances[0].ordinals.discrete[1]":                   {templates(named("a", 1, 0, -1))},
		"spec.ordinals.ranges[0]":                                  {ordinals(instanceset.Ordinals{Ranges: []instanceset.Range{{Start: 2, End: 1}}})},
		"3 replicas need as many ordinals":                         {ordinals(instanceset.Ordinals{Discrete: []int32{1}})},
		`spec.instances[1].ordinals: Invalid value: 1: is also`:    {flat, templates(named("a", 1, 1), named("b", 1, 1))},
		"spec.offlineInstances[0]":                                 {flat, offline("leader")},
		"spec.template.spec.containers: Required":                  {func(s *spec) { s.Template.Spec.Containers = nil }},
		"spec.template.spec.containers[0].name: Duplicate":         {func(s *spec) { s.Template.Spec.InitContainers = s.Template.Spec.Containers }},
		"(as merged with spec.instances[0])":                       {templates(badLabel)},
		"spec.volumeClaimTemplates[1].metadata.name: Duplicate":    {claims(func(c []corev1.PersistentVolumeClaim) { c[1].Name = "data" })},
		"spec.volumeClaimTemplates[0].metadata.name: Invalid":      {claims(func(c []corev1.PersistentVolumeClaim) { c[0].Name = "" })},
		`pvc-name-prefix]: Duplicate value: "data-db"`:             {claims(func(c []corev1.PersistentVolumeClaim) { c[1].Annotations = prefix("data-db") })},
		`pvc-name-prefix]: Invalid value: "A"`:                     {claims(func(c []corev1.PersistentVolumeClaim) { c[1].Annotations = prefix("A") })},
		"spec.volumeClaimTemplates: Too many":                      {func(s *spec) { s.VolumeClaimTemplates = make([]corev1.PersistentVolumeClaim, 499) }},
		"volumeClaimTemplates[0].spec.resources.requests[storage]": {storage("1e999999999")},
		"spec.template.spec.containers[0].resources.limits[cpu]": {func(s *spec) {
			s.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("1e999999999")}
		}},
		"spec.minReadySeconds":                                     {func(s *spec) { s.MinReadySeconds = -1 }},
		"spec.podManagementPolicy: Unsupported":                    {func(s *spec) { s.PodManagementPolicy = "parallel" }},
		"spec.podUpgradePolicy: Unsupported":                       {func(s *spec) { s.PodUpgradePolicy = "Recreate" }},
		"spec.memberUpdateStrategy: Unsupported":                   {roles("Fast")},
		"spec.roles[1].name: Duplicate":                            {roles(serial), func(s *spec) { s.Roles[1].Name = "LEADER" }},
		"spec.roles[0].name: Required":                             {roles(serial), func(s *spec) { s.Roles[0].Name = "" }},
		"spec.parallelPodManagementConcurrency":                    {concurrency("many")},
		"spec.instanceUpdateStrategy.rollingUpdate.replicas":       {canary("-1%"), replicas(0)},
		"spec.instanceUpdateStrategy.rollingUpdate.maxUnavailable": {maxUnavailable("-1")},
		"spec.persistentVolumeClaimRetentionPolicy.whenScaled":     {retention("delete", ""), replicas(0)},
	} {
		t.Run(want, func(t *testing.T) {
			set := before.DeepCopy()
			set.Generation++
			for _, edit := range tweaks {
				edit(&set.Spec)
			}
			s.t = t
			var err error
			s.last, err = instanceset.Plan(set, seen, instanceset.Options{})
			require.ErrorContains(t, err, want)
			require.True(t, reconcilekit.IsTerminal(err))
			require.Empty(t, s.last.Steps)
			s.requireCondition("Stalled", "True", want)
			require.Equal(t, before.Status.InstanceStatus, s.last.Status.InstanceStatus)
			require.Equal(t, set.Generation, s.last.Status.ObservedGeneration)
		})
	}
}

func TestInvalidArguments(t *testing.T) {
	type options = instanceset.Options
	withMeta := func(edit func(*instanceset.InstanceSet)) *instanceset.InstanceSet {
		set := newSet()
		edit(set)
		return set
	}
	for want, c := range map[string]struct {
		set  *instanceset.InstanceSet
		opts options
	}{
		"the InstanceSet is nil":     {},
		"has no apiVersion and kind": {set: withMeta(func(s *instanceset.InstanceSet) { s.Kind = "" })},
		"metadata.name: Invalid":     {set: withMeta(func(s *instanceset.InstanceSet) { s.Name = "db,app=x" })},
		"cannot be a hostname":       {set: withMeta(func(s *instanceset.InstanceSet) { s.Name = strings.Repeat("a", 62) })},
		"must be a JSON object": {set: withMeta(func(s *instanceset.InstanceSet) {
			s.Annotations = map[string]string{instanceset.TemplateRefAnnotationKey: "["}
		})},
		"must be the owner's":          {newSet(), options{Owner: withMeta(func(s *instanceset.InstanceSet) { s.Namespace = "other" })}},
		"owner: Required":              {newSet(), options{Owner: (*corev1.ConfigMap)(nil)}},
		"options.Keys: Invalid":        {newSet(), options{Keys: instanceset.Keys{Set: "a b"}}},
		"options.Keys: Duplicate":      {newSet(), options{Keys: instanceset.Keys{Set: "x", Role: "x"}}},
		"options.ServiceName: Invalid": {newSet(), options{ServiceName: "a.b"}},
		"after customizing db-0":       {newSet(), options{Customize: func(in *instanceset.Instance) error { in.Pod.Spec.Containers = nil; return nil }}},
	} {
		t.Run(want, func(t *testing.T) {
			cluster := reconciletest.NewCluster()
			_, planErr := instanceset.Plan(c.set, instanceset.Observed{}, c.opts)
			result, syncErr := instanceset.Sync(t.Context(), cluster, c.set, c.opts)
			require.ErrorContains(t, planErr, want)
			require.ErrorContains(t, syncErr, want)
			require.True(t, meta.IsStatusConditionTrue(result.Status.Conditions, "Stalled"))
			require.Empty(t, cluster.Writes())
		})
	}
	_, err := instanceset.Sync(t.Context(), nil, newSet(), options{})
	require.ErrorContains(t, err, "client: Required")
}

func TestTheNamingAPIRefusesNil(t *testing.T) {
	_, err := instanceset.BuildInstanceSetExt(nil, nil)
	require.True(t, reconcilekit.IsTerminal(err))
	_, _, err = instanceset.ResolveHistoricalTemplate(nil, "db-0", nil)
	require.True(t, reconcilekit.IsTerminal(err))
	_, err = instanceset.HeadlessService(nil, instanceset.Options{})
	require.True(t, reconcilekit.IsTerminal(err))
	for _, ext := range []*instanceset.InstanceSetExt{nil, {}, {InstanceSet: newSet(), InstanceTemplates: map[string]*instanceset.InstanceTemplate{"a": nil}}} {
		_, err = instanceset.NewPodNameBuilder(ext, nil)
		require.True(t, reconcilekit.IsTerminal(err))
		require.Nil(t, instanceset.BuildInstanceTemplateExt(ext))
	}
}

func TestAnExtThatWasEditedIsCheckedAgain(t *testing.T) {
	ext, err := instanceset.BuildInstanceSetExt(newSet(), nil)
	require.NoError(t, err)
	ext.InstanceTemplates[""].Replicas = ptr.To[int32](math.MaxInt32)
	builder, err := instanceset.NewPodNameBuilder(ext, nil)
	require.NoError(t, err)
	_, err = builder.GenerateAllInstanceNames()
	require.ErrorContains(t, err, "at most 150000 instances")
}

func TestACompressedQuantityCannotHangTheDecoder(t *testing.T) {
	set := newSet()
	set.Annotations = map[string]string{instanceset.TemplateRefAnnotationKey: `{"db":"more"}`}
	err := instanceset.ValidateInstanceTemplates(set, &instanceset.ObjectTree{
		ConfigMaps: []corev1.ConfigMap{{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "more"},
			BinaryData: map[string][]byte{"instances": []byte(`[{"name":"a","resources":{"limits":{"cpu":"1e-999999999"}}}]`)},
		}},
		Decompress: func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(r), nil },
	})
	require.ErrorContains(t, err, "binaryData[instances] of this ConfigMap: quantities must match")
}
