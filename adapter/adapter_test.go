package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// bothKinds is the set of the examples, with a template of each kind.
func bothKinds() *adapter.YurtAppSet {
	set := checkoutSet()
	pod := set.Spec.WorkloadTemplate.DeploymentTemplate.Spec.Template
	set.Spec.WorkloadTemplate.StatefulSetTemplate = &adapter.StatefulSetTemplateSpec{Spec: appsv1.StatefulSetSpec{Template: *pod.DeepCopy()}}
	return set
}

func raw(text string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(text)} }

func TestBadInputIsRefusedByPath(t *testing.T) {
	patch := func(text string) func(*rendering) {
		return func(r *rendering) { r.Set.Spec.Topology.Pools[0].Patch = raw(text) }
	}
	const at = "spec.topology.pools[0].patch"
	for want, edit := range map[string]func(*rendering){
		"owner: Required":                       func(r *rendering) { r.Set = nil },
		"kind: Required":                        func(r *rendering) { r.Set.TypeMeta = metav1.TypeMeta{} },
		"metadata.name: Invalid":                func(r *rendering) { r.Set.Name = "Checkout" },
		"revision: Invalid":                     func(r *rendering) { r.Revision = strings.Repeat("r", 64) },
		"pools[0].replicas: Invalid":            func(r *rendering) { r.Replicas = -1 },
		"pools[0].name: Invalid":                func(r *rendering) { r.Pool, r.Set.Spec.Topology.Pools[0].Name = "a,b", "a,b" },
		"spec.topology.pools: Too many":         func(r *rendering) { r.Set.Spec.Topology.Pools = make([]adapter.Pool, 10_001) },
		"template.metadata.labels: Invalid":     func(r *rendering) { r.Set.Spec.Selector.MatchLabels = map[string]string{"app": "other"} },
		"spec.selector: Invalid":                func(r *rendering) { r.Set.Spec.Selector.MatchExpressions = make([]metav1.LabelSelectorRequirement, 1) },
		at + ": Too long":                       patch(`{"metadata":{"annotations":{"a":"` + strings.Repeat("x", 128<<10) + `"}}}`),
		at + ": Invalid value: must be a JSON":  patch(`null`),
		at + ".spec.Replicas: Forbidden":        patch(`{"spec":{"Replicas":1}}`),
		at + ".spec.pasued: Forbidden":          patch(`{"spec":{"pasued":null}}`),
		"containers[0].imgae: Forbidden":        patch(`{"spec":{"template":{"spec":{"containers":[{"name":"new","imgae":"x"}]}}}}`),
		at + ".spec.$replace: Forbidden":        patch(`{"spec":{"$replace":true}}`),
		at + ".spec.replicas: Invalid":          patch(`{"spec":{"replicas":-1}}`),
		"replicas: Invalid value: must fit the": patch(`{"spec":{"replicas":4294967297}}`),
		"may not change metadata.name":          patch(`{"metadata":{"name":"other"}}`),
		"controller-revision-hash":              patch(`{"metadata":{"labels":{"apps.openyurt.io/controller-revision-hash":"x"}}}`),
		"label apps.openyurt.io/pool-name":      patch(`{"spec":{"template":{"metadata":{"labels":{"apps.openyurt.io/pool-name":null}}}}}`),
		"the pod's labels outside the selector": patch(`{"spec":{"template":{"metadata":{"labels":{"app":"other"}}}}}`),
	} {
		for _, kind := range []string{"Deployment", "StatefulSet"} {
			r, obj := &rendering{Set: bothKinds(), Pool: "lyon", Revision: "r1"}, emptyOf(kind)
			edit(r)
			err := r.onto(adapterOf(kind, nil), obj)
			assert.ErrorContains(t, err, want)
			assert.True(t, reconcilekit.IsTerminal(err), want)
			assert.Equal(t, emptyOf(kind), obj, want)
		}
	}
}

func TestNilArguments(t *testing.T) {
	for kind, typedNil := range map[string]reconcilekit.Object{"Deployment": (*appsv1.Deployment)(nil), "StatefulSet": (*appsv1.StatefulSet)(nil)} {
		a := adapterOf(kind, nil)
		assert.IsType(t, typedNil, a.NewResourceObject())
		assert.Equal(t, "*v1."+kind+"List", fmt.Sprintf("%T", a.NewResourceListObject()))
		assert.Nil(t, a.GetPoolFailure())
		assert.NoError(t, a.PostUpdate(nil, a.NewResourceObject(), ""))
		for _, obj := range []reconcilekit.Object{nil, typedNil} {
			_, detailsErr := a.GetDetails(obj)
			_, availableErr := a.GetAvailableStatus(obj)
			for _, err := range []error{
				detailsErr, availableErr, a.ApplyPoolTemplate(bothKinds(), "lyon", "r1", 1, obj), a.PostUpdate(bothKinds(), obj, "r1"),
				adapter.CreateNewPatchedObject(raw(`{}`), obj, emptyOf(kind)), adapter.CreateNewPatchedObject(raw(`{}`), emptyOf(kind), obj),
			} {
				assert.True(t, reconcilekit.IsTerminal(err), "%v", err)
			}
			assert.Zero(t, a.GetStatusObservedGeneration(obj))
			assert.False(t, a.IsExpected(obj, ""))
			assert.False(t, adapter.PoolHasPatch(nil, obj))
		}
	}
	assert.ErrorContains(t, adapter.StrategicMergeByPatches("text", raw(`{}`), &appsv1.Deployment{}), "oldobj")
}

func TestRenderingOverAnExistingWorkload(t *testing.T) {
	set, a := bothKinds(), &adapter.DeploymentAdapter{}
	const restartedAt = "kubectl.kubernetes.io/restartedAt"
	toleration := corev1.Toleration{Key: "edge", TolerationSeconds: ptr.To[int64](5)}
	longer := corev1.Toleration{Key: "edge", TolerationSeconds: ptr.To[int64](6)}
	set.Spec.WorkloadTemplate.DeploymentTemplate.Spec.Template.Spec.Tolerations = []corev1.Toleration{toleration}
	set.Spec.Topology.Pools[0].Tolerations = []corev1.Toleration{*toleration.DeepCopy(), longer}

	var d appsv1.Deployment
	d.Spec.Template.Annotations = map[string]string{restartedAt: "2025-01-01T00:00:00Z"}
	require.NoError(t, a.ApplyPoolTemplate(set, "lyon", "r1", 1, &d))
	assert.Equal(t, "2025-01-01T00:00:00Z", d.Spec.Template.Annotations[restartedAt])
	assert.Equal(t, []corev1.Toleration{toleration, longer}, d.Spec.Template.Spec.Tolerations)

	set.UID = "a-successor"
	assert.ErrorContains(t, a.ApplyPoolTemplate(set, "lyon", "r1", 1, &d), "already controlled")
}

// Claims are named after their StatefulSet, so these may never change.
func TestGoldenNames(t *testing.T) {
	long := strings.Repeat("warehouse-", 5)
	for _, test := range []struct{ kind, set, pool, want string }{
		{"Deployment", "a-b", "c", "a-b-c-7l38ukos"},
		{"Deployment", "a", "b-c", "a-b-c-csu22o63"},
		{"Deployment", "checkout", "eu.west", "checkout-eu.west-9l0j11m4"},
		{"Deployment", "checkout", "Site_A", "checkout-kh1c59gp"},
		{"StatefulSet", "checkout", "eu.west", "checkout-eu-west-9l0j11m4"},
		{"StatefulSet", "checkout", long + "1", "checkout-warehouse-warehouse-warehouse-ware-jfpojav8"},
		{"StatefulSet", "checkout", long + "2", "checkout-warehouse-warehouse-warehouse-ware-ev1np7t6"},
	} {
		set, obj := bothKinds(), emptyOf(test.kind)
		set.Name, set.Spec.Topology.Pools[0].Name = test.set, test.pool
		require.NoError(t, adapterOf(test.kind, nil).ApplyPoolTemplate(set, test.pool, "r1", 1, obj))
		assert.Equal(t, test.want, obj.GetName())
		assert.LessOrEqual(t, len(obj.GetName()), 52)
		assert.Empty(t, validation.IsDNS1123Subdomain(obj.GetName()))
	}
}

// stuckSet has a letter for each pod, by ordinal: capital if it is ready, o if
// outdated, n if new, t if outdated and terminating, f if another's, - if missing.
func stuckSet(pods string) (*appsv1.StatefulSet, []reconcilekit.Object) {
	labels := map[string]string{"app": "db"}
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "db", Namespace: "shop", UID: "db-1", Generation: 3},
		Spec:       appsv1.StatefulSetSpec{Replicas: ptr.To(int32(len(pods))), Selector: &metav1.LabelSelector{MatchLabels: labels}},
		Status:     appsv1.StatefulSetStatus{ObservedGeneration: 3, CurrentRevision: "o", UpdateRevision: "n"},
	}
	var objects []reconcilekit.Object
	for i, letter := range strings.Split(pods, "") {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint("db-", i), Namespace: "shop", Labels: map[string]string{"app": "db", appsv1.StatefulSetRevisionLabel: strings.ToLower(letter)},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))},
		}}
		switch letter {
		case "-":
			continue
		case "O", "N":
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		case "t":
			pod.DeletionTimestamp, pod.Finalizers = ptr.To(metav1.Now()), []string{"example.com/keep"}
		case "f":
			pod.OwnerReferences[0].UID = "db-0"
		}
		objects = append(objects, pod)
	}
	return set, objects
}

func TestPostUpdate(t *testing.T) {
	partition := func(n int32) func(*appsv1.StatefulSet) {
		return func(s *appsv1.StatefulSet) {
			s.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: &n}
		}
	}
	for _, test := range []struct {
		reason, pods, deleted string
		edit                  func(*appsv1.StatefulSet)
	}{
		{reason: "the template was reverted", pods: "NNo", deleted: "db-2"},
		{reason: "the template was fixed", pods: "OOo", deleted: "db-2"},
		{reason: "the higher ones are done", pods: "OoN", deleted: "db-1"},
		{reason: "the controller waits for the lowest", pods: "ooo", deleted: "db-0"},
		{reason: "inside the partition", pods: "OoN", deleted: "db-1", edit: partition(1)},
		{reason: "ordinals start later", pods: "-Oo", deleted: "db-2", edit: func(s *appsv1.StatefulSet) {
			s.Spec.Ordinals, s.Spec.Replicas = &appsv1.StatefulSetOrdinals{Start: 1}, ptr.To[int32](2)
		}},
		{reason: "the bad template is in force", pods: "Oon"},
		{reason: "a healthy rollout", pods: "OON"},
		{reason: "out of its turn, it still stops the others", pods: "oON", deleted: "db-0"},
		{reason: "a higher one is missing", pods: "Oo-"},
		{reason: "already going", pods: "Oot"},
		{reason: "not ours", pods: "OOf"},
		{reason: "all done", pods: "NNN"},
		{reason: "it would come back the same", pods: "OoN", edit: partition(2)},
		{reason: "the status is behind", pods: "OOo", edit: func(s *appsv1.StatefulSet) { s.Generation++ }},
		{reason: "some versions let a parallel set stick", pods: "oOo", deleted: "db-2", edit: func(s *appsv1.StatefulSet) { s.Spec.PodManagementPolicy = "Parallel" }},
		{reason: "a person deletes pods", pods: "OOo", edit: func(s *appsv1.StatefulSet) { s.Spec.UpdateStrategy.Type = "OnDelete" }},
	} {
		set, pods := stuckSet(test.pods)
		if test.edit != nil {
			test.edit(set)
		}
		cluster := reconciletest.NewCluster(pods...)
		require.NoError(t, (&adapter.StatefulSetAdapter{Client: cluster}).PostUpdate(checkoutSet(), set, "r1"), test.reason)
		var deleted string
		for _, write := range cluster.Writes() {
			deleted += write.Key.Name
		}
		assert.Equal(t, test.deleted, deleted, test.reason)
	}
}

func TestPostUpdateGoesByItsClock(t *testing.T) {
	for down, deletions := range map[time.Duration]int{59 * time.Second: 0, time.Minute: 1} {
		set, pods := stuckSet("Oo-")
		since := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
		pods[1].(*corev1.Pod).Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(since)}}
		cluster := reconciletest.NewCluster(pods...)
		a := &adapter.StatefulSetAdapter{Client: cluster, Clock: clocktesting.NewFakePassiveClock(since.Add(down))}
		require.NoError(t, a.WithContext(t.Context()).PostUpdate(nil, set, ""))
		assert.Len(t, cluster.Writes(), deletions, down)
	}
}

func TestPostUpdateReportsFailures(t *testing.T) {
	set, pods := stuckSet("OOo")
	cluster := reconciletest.NewCluster(pods...)
	assert.ErrorContains(t, (&adapter.StatefulSetAdapter{}).PostUpdate(nil, set, ""), "client: Required")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, (&adapter.StatefulSetAdapter{Client: cluster}).WithContext(cancelled).PostUpdate(nil, set, ""), context.Canceled)

	refusing := cluster.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Delete {
			return errors.New("refused")
		}
		return do()
	})
	assert.EqualError(t, (&adapter.StatefulSetAdapter{Client: refusing}).PostUpdate(nil, set, ""), "deleting the stuck pod db-2: refused")
}

// The yardstick is one deep copy of the result.
func BenchmarkApplyPoolTemplate(b *testing.B) {
	for _, c := range casefile.Read[casefile.Call[caseInput]](b, "testdata/cases.jsonl") {
		name := map[string]string{"deployment-new": "plain", "deployment-patch-image": "patched"}[c.Name]
		if name == "" {
			continue
		}
		var rendered *appsv1.Deployment
		a := &adapter.DeploymentAdapter{}
		b.Run(name+"/ours", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if rendered = new(appsv1.Deployment); c.Input.onto(a, rendered) != nil {
					b.Fatal("the rendering failed")
				}
			}
		})
		b.Run(name+"/yardstick", func(b *testing.B) {
			rendered = new(appsv1.Deployment)
			require.NoError(b, c.Input.onto(a, rendered))
			b.ReportAllocs()
			for b.Loop() {
				rendered = rendered.DeepCopy()
			}
		})
	}
}

// checkoutSet runs a shop's checkout at two sites.
func checkoutSet() *adapter.YurtAppSet {
	site := func(name string, replicas int32) adapter.Pool {
		return adapter.Pool{Name: name, Replicas: &replicas, NodeSelectorTerm: corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "example.com/site", Operator: "In", Values: []string{name}}},
		}}
	}
	return &adapter.YurtAppSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps.openyurt.io/v1alpha1", Kind: "YurtAppSet"},
		ObjectMeta: metav1.ObjectMeta{Name: "checkout", Namespace: "shop", UID: "5d1c7a2e"},
		Spec: adapter.YurtAppSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "checkout"}},
			WorkloadTemplate: adapter.WorkloadTemplate{DeploymentTemplate: &adapter.DeploymentTemplateSpec{
				Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "checkout"}},
					Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "checkout:1"}}},
				}},
			}},
			Topology: adapter.Topology{Pools: []adapter.Pool{site("lyon", 2), site("oslo", 1)}},
		},
	}
}
