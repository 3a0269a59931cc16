package ctrltest_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest/testdata/contract"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

var key = client.ObjectKey{Namespace: namespace, Name: "a"}

func pod(name string) *corev1.Pod { return &corev1.Pod{ObjectMeta: named(name)} }

func merge(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }

// applyQueue returns an apply patch of the Queue named a, with further fields in YAML.
func applyQueue(fields string) client.Patch {
	return client.RawPatch(types.ApplyPatchType, fmt.Appendf(nil, "{apiVersion: %s, kind: Queue, %s}", contract.GroupVersion, fields))
}

func TestEachCallIsOneCall(t *testing.T) {
	ctx, owner, web := t.Context(), client.FieldOwner("one"), &appsv1.Deployment{ObjectMeta: named("a")}
	for want, call := range map[string]func(c *ctrltest.Client) error{
		"get Queue shop/a":    func(c *ctrltest.Client) error { return c.Get(ctx, key, &contract.Queue{}) },
		"get Pod shop/a":      func(c *ctrltest.Client) error { return c.APIReader().Get(ctx, key, &corev1.Pod{}) },
		"list Queue":          func(c *ctrltest.Client) error { return c.List(ctx, &contract.QueueList{}) },
		"list Pod":            func(c *ctrltest.Client) error { return c.APIReader().List(ctx, &corev1.PodList{}, client.Limit(1)) },
		"create Queue shop/b": func(c *ctrltest.Client) error { return c.Create(ctx, queue("b")) },
		"update Pod shop/a":   func(c *ctrltest.Client) error { return c.Update(ctx, pod("a")) },
		"delete Pod shop/a":   func(c *ctrltest.Client) error { return c.Delete(ctx, pod("a")) },
		"delete all Pod shop": func(c *ctrltest.Client) error { return c.DeleteAllOf(ctx, pod(""), client.InNamespace(namespace)) },

		"dry-run patch Pod shop/a":  func(c *ctrltest.Client) error { return c.Patch(ctx, pod("a"), merge("{}"), client.DryRunAll) },
		"apply ConfigMap shop/a":    func(c *ctrltest.Client) error { return c.Apply(ctx, coreac.ConfigMap("a", namespace), owner) },
		"update status Pod shop/a":  func(c *ctrltest.Client) error { return c.Status().Update(ctx, pod("a")) },
		"patch status Queue shop/a": func(c *ctrltest.Client) error { return c.Status().Patch(ctx, queue("a"), merge("{}")) },
		"apply status Queue shop/a": func(c *ctrltest.Client) error { return c.Status().Patch(ctx, queue("a"), applyQueue(""), owner) },
		"create eviction Pod shop/a": func(c *ctrltest.Client) error {
			return c.SubResource("eviction").Create(ctx, pod("a"), &policyv1.Eviction{})
		},
		"get Deployment shop/a": func(c *ctrltest.Client) error { return c.SubResource("scale").Get(ctx, web, &autoscalingv1.Scale{}) },
		"update scale Deployment shop/a": func(c *ctrltest.Client) error {
			return c.SubResource("scale").Update(ctx, web, client.WithSubResourceBody(&autoscalingv1.Scale{}))
		},
	} {
		for _, fault := range []error{nil, apierrors.NewTooManyRequests("later", 1), errors.New("cut off")} {
			cluster := ctrltest.NewCluster(scheme, queue("a"), pod("a"), pod("b"), web)
			var calls []string
			err := call(ctrltest.NewClient(cluster.Intercept(func(call reconciletest.Call, do func() error) error {
				if calls = append(calls, call.String()); fault != nil {
					return fault
				}
				return do()
			}), ctrltest.Options{Scheme: scheme}))
			assert.Equal(t, []string{want}, calls)
			if apierrors.IsTooManyRequests(fault) {
				assert.True(t, apierrors.IsTooManyRequests(err), "%s: %v", want, err)
			} else {
				assert.ErrorIs(t, err, fault, want)
			}
			if fault != nil {
				assert.Empty(t, cluster.Writes(), want)
			}
		}
	}
}

func TestWhichReadsLag(t *testing.T) {
	ctx, kind := t.Context(), metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	for want, opts := range map[string]ctrltest.Options{
		"[typed metadata]":              {},
		"[typed metadata unstructured]": {CacheUnstructured: true},
		"[]":                            {DisableCacheFor: []client.Object{&corev1.Pod{}}},
	} {
		cluster := ctrltest.NewCluster(nil, pod("a"))
		c := ctrltest.NewClient(cluster.Lagging(), opts)
		require.NoError(t, c.Delete(ctx, pod("a")))
		var stale []string
		for i, err := range []error{
			c.Get(ctx, key, &corev1.Pod{}),
			c.Get(ctx, key, &metav1.PartialObjectMetadata{TypeMeta: kind}),
			c.Get(ctx, key, &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod"}}),
			c.APIReader().Get(ctx, key, &corev1.Pod{}),
		} {
			if require.NoError(t, client.IgnoreNotFound(err)); err == nil {
				stale = append(stale, []string{"typed", "metadata", "unstructured", "APIReader"}[i])
			}
		}
		assert.Equal(t, want, fmt.Sprint(stale))
		assert.Equal(t, opts.CacheUnstructured, bridge.NewClient(c).Live().List(ctx, namespace, nil, &corev1.PodList{}) != nil)
	}
}

func TestApplyToACustomKindWithoutACRD(t *testing.T) {
	seed := queue("a")
	seed.Spec.Topics, seed.Finalizers, seed.Status.Phase = []string{"a"}, []string{"example.com/a"}, "Ready"
	ctx, one, got := t.Context(), client.FieldOwner("one"), queue("a")
	c := ctrltest.NewClient(&ctrltest.NewCluster(scheme, seed).Client, ctrltest.Options{Scheme: scheme})

	require.NoError(t, c.Status().Patch(ctx, got, applyQueue("status: {replicas: 1}"), one))
	assert.ErrorContains(t, c.Patch(ctx, got, applyQueue("spec: {replicas: 3}"), one), `conflict with "before-first-apply"`)
	assert.ErrorContains(t, c.Status().Patch(ctx, got, applyQueue("status: {phase: New}"), one), `conflict with "before-first-apply"`)
	assert.ErrorContains(t, c.Patch(ctx, got, applyQueue("spec: {topics: [b]}"), one, client.ForceOwnership), "the list .spec.topics, and only a CRD can say")

	require.NoError(t, c.Patch(ctx, got, applyQueue("metadata: {finalizers: [example.com/b]}, spec: {replicas: 3}"), one, client.ForceOwnership))
	assert.ElementsMatch(t, []string{"example.com/a", "example.com/b"}, got.Finalizers)
	assert.Equal(t, contract.QueueSpec{Replicas: 3, Topics: []string{"a"}}, got.Spec)
}

func TestACustomKindHasTheScopeOfItsObjects(t *testing.T) {
	c := ctrltest.NewClient(&ctrltest.NewCluster(scheme, &contract.Queue{ObjectMeta: metav1.ObjectMeta{Name: "a"}}).Client, ctrltest.Options{Scheme: scheme})
	namespaced, err := c.IsObjectNamespaced(&contract.Queue{})
	require.NoError(t, err)
	assert.False(t, namespaced)
	assert.NoError(t, c.Create(t.Context(), &contract.Queue{ObjectMeta: metav1.ObjectMeta{Name: "b"}}))
}

func TestOwnershipHoldsAcrossVersions(t *testing.T) {
	both, v2 := contract.Scheme(), contract.GroupVersion
	v2.Version = "v2"
	type QueueV2 struct{ contract.Queue }
	both.AddKnownTypeWithName(v2.WithKind("Queue"), &QueueV2{})
	c := ctrltest.NewClient(&ctrltest.NewCluster(nil).Client, ctrltest.Options{Scheme: both})
	require.NoError(t, c.Create(t.Context(), queue("a")))
	config := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"namespace": namespace, "name": "a"}, "spec": map[string]any{"replicas": int64(3)}}}
	config.SetGroupVersionKind(v2.WithKind("Queue"))
	err := c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(config), client.FieldOwner("one"))
	assert.ErrorContains(t, err, `conflict with "test" using ctrltest.reconcilekit.io/v1: .spec.replicas`)
}

func TestWhatIsNotModelledIsRefused(t *testing.T) {
	ctx, cluster := t.Context(), ctrltest.NewCluster(scheme, contract.CRD(), pod("a"), queue("a"))
	c := ctrltest.NewClient(&cluster.Client, ctrltest.Options{Scheme: scheme})
	scale := client.RawPatch(types.ApplyPatchType, []byte("{apiVersion: autoscaling/v1, kind: Scale, spec: {replicas: 1}}"))
	for _, err := range []error{
		c.SubResource("ephemeralcontainers").Update(ctx, pod("a")),
		c.SubResource("binding").Create(ctx, pod("a"), &corev1.Binding{}),
		c.SubResource("finalize").Update(ctx, &corev1.Namespace{ObjectMeta: named("a")}),
		c.SubResource("scale").Patch(ctx, queue("a"), scale, client.FieldOwner("one")),
		c.APIReader().List(ctx, &corev1.PodList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "1", ResourceVersionMatch: "Exact"}}),
	} {
		assert.ErrorIs(t, err, errors.ErrUnsupported)
	}
	assert.Empty(t, cluster.Writes())
}

func TestBadInput(t *testing.T) {
	ctx, cluster := t.Context(), ctrltest.NewCluster(nil, pod("a"))
	c := ctrltest.NewClient(&cluster.Client, ctrltest.Options{})
	get := func(c client.Client) error { return c.Get(ctx, key, &corev1.Pod{}) }
	pass := func(reconcile reconciletest.ReconcileFunc) error { _, err := reconcile(ctx); return err }
	for want, err := range map[string]error{
		"must come from NewCluster":     get(ctrltest.NewClient(nil, ctrltest.Options{})),
		"Options.DisableCacheFor[1]":    get(ctrltest.NewClient(&cluster.Client, ctrltest.Options{DisableCacheFor: []client.Object{pod(""), queue("")}})),
		"objects[0]: want a non-nil":    get(ctrltest.NewClient(&ctrltest.NewCluster(nil, nil).Client, ctrltest.Options{})),
		"objects[1]: the kind of":       get(ctrltest.NewClient(&ctrltest.NewCluster(nil, pod("a"), queue("a")).Client, ctrltest.Options{})),
		"no kind is registered":         c.Get(ctx, key, &contract.Queue{}),
		"IndexField: want an object":    c.IndexField(ctx, (*corev1.Pod)(nil), "a", controllerName),
		`the function for "a" is nil`:   c.IndexField(ctx, pod(""), "a", nil),
		`no index "a" of typed Pod`:     c.List(ctx, &corev1.PodList{}, client.MatchingFields{"a": "b"}),
		"ReconcileEach: want an object": pass(c.ReconcileEach(nil, applying(c))),
		"the reconciler is nil":         pass(c.ReconcileEach(pod(""), nil)),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestConcurrentAppliesAllCount(t *testing.T) {
	const writers = 8
	c := ctrltest.NewClient(&ctrltest.NewCluster(nil).Client, ctrltest.Options{})
	var group sync.WaitGroup
	for i := range writers {
		group.Add(1)
		go func() {
			defer group.Done()
			name := fmt.Sprint("writer", i)
			assert.NoError(t, c.Apply(t.Context(), coreac.ConfigMap("a", namespace).WithData(map[string]string{name: "here"}), client.FieldOwner(name)))
			assert.NoError(t, c.List(t.Context(), &corev1.ConfigMapList{}))
		}()
	}
	group.Wait()
	var config corev1.ConfigMap
	require.NoError(t, c.Get(t.Context(), key, &config))
	assert.Len(t, config.Data, writers)
	assert.Len(t, config.ManagedFields, writers)
}
