//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/children"
)

// A parent is an owner in a namespace of its own, and an operator's cached client.
type parent struct {
	tb        testing.TB
	namespace string
	owner     *corev1.ServiceAccount
	client    client.Client
	live      client.Reader
	calls     *callLog
	ahead     time.Duration // of the operator's clock
}

// newParent gives the operator only the rights that the manual lists.
func newParent(tb testing.TB, cacheOptions cache.Options) *parent {
	ctx := tb.Context()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	require.NoError(tb, admin.Create(ctx, namespace))
	p := &parent{tb: tb, namespace: namespace.Name, owner: &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "owner"}}}
	user := metav1.ObjectMeta{Name: "operator-" + p.namespace}
	role := &rbacv1.ClusterRole{ObjectMeta: user, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch", "create", "patch", "delete"}},
		{APIGroups: []string{""}, Resources: []string{"serviceaccounts/finalizers"}, Verbs: []string{"update"}},
	}}
	if _, compares := tb.(*testing.B); compares {
		role.Rules[0].Verbs = append(role.Rules[0].Verbs, "update")
	}
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: user, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: user.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: user.Name}}}
	for _, obj := range []client.Object{p.owner, role, binding} {
		require.NoError(tb, admin.Create(ctx, obj))
	}
	config := rest.CopyConfig(adminConfig)
	config.Impersonate.UserName = user.Name
	config, p.calls = countCalls(config)
	cacheOptions.Scheme, cacheOptions.Mapper = admin.Scheme(), admin.RESTMapper()
	informers, err := cache.New(config, cacheOptions)
	require.NoError(tb, err)
	go func() { _ = informers.Start(ctx) }()
	require.True(tb, informers.WaitForCacheSync(ctx))
	options := client.Options{Scheme: admin.Scheme(), Mapper: admin.RESTMapper()}
	p.live, err = client.New(config, options)
	require.NoError(tb, err)
	options.Cache = &client.CacheOptions{Reader: informers, Unstructured: true}
	p.client, err = client.New(config, options)
	require.NoError(tb, err)
	require.Eventually(tb, func() bool { return p.live.Get(ctx, client.ObjectKeyFromObject(p.owner), p.owner) == nil }, patience, pollInterval)
	return p
}

func (p *parent) sync(want ...children.Child) (children.Result, error) {
	opts := children.Options{Live: bridge.NewReader(p.live), Clock: clocktesting.NewFakePassiveClock(time.Now().Add(p.ahead))}
	return children.Sync(p.tb.Context(), bridge.NewClient(p.client), p.owner, want, opts)
}

// awaitCache waits until the cache shows the objects as the server has them.
func (p *parent) awaitCache(want []children.Child) {
	require.EventuallyWithT(p.tb, func(c *assert.CollectT) {
		for _, child := range want {
			cached, stored := child.Object.DeepCopyObject().(client.Object), child.Object.DeepCopyObject().(client.Object)
			key := client.ObjectKeyFromObject(cached)
			assert.Equal(c, admin.Get(p.tb.Context(), key, stored) == nil, p.client.Get(p.tb.Context(), key, cached) == nil, key)
			assert.Equal(c, stored.GetResourceVersion(), cached.GetResourceVersion(), key)
		}
	}, patience, pollInterval)
}

// settle checks that the first pass to lose no race is the last to send a request.
func (p *parent) settle(want ...children.Child) {
	p.tb.Helper()
	for again := true; again; p.awaitCache(want) {
		result, err := p.sync(want...)
		require.NoError(p.tb, err)
		again = strings.Contains(result.String(), "changed since it was read")
	}
	p.calls.take()
	result, err := p.sync(want...)
	require.NoError(p.tb, err)
	reads, writes := p.calls.take()
	require.Empty(p.tb, append(reads, writes...), "%v", result)
}

// essence is an object without what differs between two that were created alike.
func essence(obj *unstructured.Unstructured) map[string]any {
	content := obj.DeepCopy().Object
	labels := obj.GetLabels()
	maps.DeleteFunc(labels, func(key, _ string) bool { return key != "old" })
	content["metadata"] = labels["old"]
	delete(content, "status")
	for _, path := range [][]string{{"clusterIP"}, {"clusterIPs"}, {"selector", "matchLabels", "batch.kubernetes.io/controller-uid"},
		{"template", "metadata", "labels", "batch.kubernetes.io/controller-uid"}, {"template", "metadata", "labels", "controller-uid"}} {
		unstructured.RemoveNestedField(content, append([]string{"spec"}, path...)...)
	}
	ports, _, _ := unstructured.NestedFieldNoCopy(content, "spec", "ports")
	if ports, ok := ports.([]any); ok && obj.GetKind() == "Service" {
		for _, port := range ports {
			port := port.(map[string]any)
			port["nodePort"] = port["nodePort"] != nil
		}
	}
	return content
}

func (p *parent) stored(k commonKind) (*unstructured.Unstructured, error) {
	obj := k.object(p.tb, p.namespace, "", false).(*unstructured.Unstructured)
	return obj, admin.Get(p.tb.Context(), client.ObjectKeyFromObject(obj), obj)
}

func (p *parent) want(version func(commonKind) string, typed bool) (want []children.Child) {
	for _, k := range commonKinds {
		want = append(want, children.Child{Object: k.object(p.tb, p.namespace, version(k), typed), Retention: children.Delete})
	}
	return want
}

func (p *parent) editAll() {
	for _, k := range commonKinds {
		for _, patch := range []string{k.edit, `metadata: {labels: {theirs: kept}}`} {
			require.NoError(p.tb, admin.Patch(p.tb.Context(), k.object(p.tb, p.namespace, "", false), client.RawPatch(types.MergePatchType, flowJSON(p.tb, patch))), k.kind)
		}
	}
}

func firstVersion(k commonKind) string  { return k.first }
func secondVersion(k commonKind) string { return k.second }

func TestChildrenOfCommonKinds(t *testing.T) {
	t.Parallel()
	for name, typed := range map[string]bool{"typed": true, "unstructured": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, elsewhere := newParent(t, cache.Options{DefaultLabelSelector: children.ChildSelector()}), newNamespace(t)
			likeCreated := func(stage string, version func(commonKind) string) {
				for _, k := range commonKinds {
					created := k.object(t, elsewhere, version(k), false).(*unstructured.Unstructured)
					require.NoError(t, admin.Create(t.Context(), created, client.DryRunAll))
					stored, err := p.stored(k)
					require.NoError(t, err)
					assert.Equal(t, essence(created), essence(stored), "%s, %s", k.kind, stage)
					assert.Equal(t, stage != "created", stored.GetLabels()["theirs"] == "kept", "%s, %s", k.kind, stage)
				}
			}
			first, second := p.want(firstVersion, typed), p.want(secondVersion, typed)
			p.settle(first...)
			likeCreated("created", firstVersion)

			p.editAll()
			p.awaitCache(first)
			p.settle(first...)
			likeCreated("repaired", firstVersion)

			p.settle(second...)
			likeCreated("changed", secondVersion)

			eventually(t, func(c *assert.CollectT) {
				result, err := p.sync()
				assert.NoError(c, err)
				assert.Contains(c, result.String(), "ServiceAccount "+p.namespace+"/it: it is kept until the old pods have had the time to stop")
			})
			p.ahead = time.Minute
			p.settle()
			eventually(t, func(c *assert.CollectT) {
				for _, k := range commonKinds {
					_, err := p.stored(k)
					assert.True(c, apierrors.IsNotFound(err), k.kind)
				}
			})
		})
	}
}

func TestChildrenAreRecreatedForTheServersRefusals(t *testing.T) {
	t.Parallel()
	p := newParent(t, cache.Options{DefaultLabelSelector: children.ChildSelector()})
	pod := func(app, command string) string {
		return fmt.Sprintf(`{metadata: {labels: {app: %s}}, spec: {restartPolicy: %%s, containers: [{name: main, image: a, command: [%s]}]}}`, app, command)
	}
	workload := func(app string) string {
		return `spec: {replicas: 0, selector: {matchLabels: {app: ` + app + `}}, template: ` + fmt.Sprintf(pod(app, "a"), "Always") + `}`
	}
	job := func(command string) string {
		return `spec: {suspend: true, template: ` + fmt.Sprintf(pod("it", command), "Never") + `}`
	}
	for _, k := range []commonKind{
		{apiVersion: "v1", kind: "ConfigMap", first: `immutable: true, data: {a: "1"}`, second: `immutable: true, data: {a: "2"}`},
		{apiVersion: "v1", kind: "Secret", first: `stringData: {a: hunter1}`, second: `type: a.example/b, stringData: {a: hunter2}`},
		{apiVersion: "v1", kind: "Service", first: `spec: {ports: [{port: 1}]}`, second: `spec: {clusterIP: None, ports: [{port: 1}]}`},
		{apiVersion: "v1", kind: "Service", first: `spec: {clusterIP: None, ports: [{port: 1}]}`, second: `spec: {ports: [{port: 1}]}`},
		{apiVersion: "v1", kind: "Pod", first: `spec: {schedulerName: none, containers: [{name: a, image: a}]}`, second: `spec: {schedulerName: none, containers: [{name: a, image: a, args: [b]}]}`},
		{apiVersion: "apps/v1", kind: "Deployment", first: workload("a"), second: workload("b")},
		{apiVersion: "apps/v1", kind: "StatefulSet", first: workload("a"), second: workload("b")},
		{apiVersion: "batch/v1", kind: "Job", first: job("a"), second: job("b")},
		{apiVersion: "rbac.authorization.k8s.io/v1", kind: "RoleBinding", first: `roleRef: {kind: ClusterRole, name: operator-` + p.namespace + `}`, second: `roleRef: {kind: ClusterRole, name: view}`},
	} {
		first, second := children.Of(k.object(t, p.namespace, k.first, true)), children.Of(k.object(t, p.namespace, k.second, true))
		p.settle(first...)
		before, err := p.stored(k)
		require.NoError(t, err)
		eventually(t, func(c *assert.CollectT) {
			result, err := p.sync(second...)
			assert.Equal(c, children.ReasonImmutable, result.Condition.Reason, "%s: %v", k.kind, err)
			assert.NotContains(c, fmt.Sprint(result, result.Condition, err), "hunter")
		})
		second[0].Recreate = true
		eventually(t, func(c *assert.CollectT) {
			_, err := p.sync(second...)
			require.NoError(c, err)
			after, err := p.stored(k)
			require.NoError(c, err)
			assert.NotEqual(c, before.GetUID(), after.GetUID(), k.kind)
		})
		p.settle(second...)
		eventually(t, func(c *assert.CollectT) {
			_, syncErr := p.sync()
			_, err := p.stored(k)
			assert.True(c, syncErr == nil && apierrors.IsNotFound(err), "%s: %v", k.kind, syncErr)
		})
	}
}

func TestChildrenBeyondTheNamespace(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), newParent(t, cache.Options{DefaultLabelSelector: children.ChildSelector()})
	group := p.namespace + ".example.com"
	crd := commonKind{apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition"}.object(t, "", `spec: {group: `+group+`, scope: Namespaced,
		names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
			spec: {type: object, properties: {tls: {type: object, properties: {issuer: {type: string}, enabled: {type: boolean, default: true}}}}}}}}}]}`, false)
	crd.SetName("widgets." + group)
	t.Cleanup(func() { assert.NoError(t, client.IgnoreNotFound(admin.Delete(context.Background(), crd))) })
	widgets, far := commonKind{apiVersion: group + "/v1", kind: "Widget"}, newNamespace(t)
	widget := widgets.object(t, far, `spec: {tls: {issuer: ca}, unknown: 1}`, false)
	stranger := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: "taken"}}
	require.NoError(t, admin.Create(ctx, stranger.DeepCopy()))

	_, err := p.sync(children.Of(widget)...)
	require.ErrorContains(t, err, "want[0].object.kind")
	require.True(t, reconcilekit.IsTerminal(err))

	eventually(t, func(c *assert.CollectT) {
		result, err := p.sync(children.Of(widget, crd)...)
		require.NoError(c, err)
		assert.Equal(c, metav1.ConditionTrue, result.Condition.Status)
	})
	p.settle(children.Of(widget, crd)...)
	widget = widgets.object(t, far, `spec: {}`, false)
	p.settle(children.Of(widget, crd)...)
	stored := widget.DeepCopyObject().(*unstructured.Unstructured)
	require.NoError(t, admin.Get(ctx, client.ObjectKeyFromObject(widget), stored))
	assert.Empty(t, stored.Object["spec"], "the default went with the part that it was in")

	result, err := p.sync(children.Of(widget, crd, stranger)...)
	require.NoError(t, err)
	assert.Equal(t, children.ReasonNameTaken, result.Condition.Reason, "the cache hides it, and it is still found")

	require.NoError(t, admin.Delete(ctx, p.owner))
	eventually(t, func(c *assert.CollectT) {
		err := admin.Get(ctx, client.ObjectKeyFromObject(p.owner), p.owner)
		if assert.True(c, apierrors.IsNotFound(err)); err == nil {
			_, err = p.sync()
			assert.NoError(c, err)
		}
	})
	err = admin.Get(ctx, client.ObjectKeyFromObject(widget), stored)
	assert.True(t, apierrors.IsNotFound(err) && !meta.IsNoMatchError(err), "%v", err)
	assert.NoError(t, admin.Get(ctx, client.ObjectKeyFromObject(crd), crd), "a CRD is retained")
	assert.NoError(t, admin.Get(ctx, client.ObjectKeyFromObject(stranger), stranger))
}
