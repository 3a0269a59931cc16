package instances_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions/instances"
)

func TestWhatLeavesTheGraphIsPruned(t *testing.T) {
	for name, next := range map[string]node{
		"excluded": {id: "b", include: func(values) (bool, error) { return false, nil }},
		"emptied":  {id: "b", collection: true, render: just()},
		"renamed":  {id: "b", render: just(configMap("c", ""))},
	} {
		w := newWorld(t, plain("a"), plain("b"))
		w.settle()
		w.graph.nodes[1] = next
		assert.Equal(t, []string{"b"}, w.written(reconciletest.Delete, w.settle), name)
		assert.Equal(t, "ACTIVE", w.status()["state"], name)
	}
}

func TestAFailureIsShownAndDeletesNothing(t *testing.T) {
	broken := errors.New("division by zero")
	rendering := func(n node, rendered ...object) func(*world) {
		return func(w *world) { n.id, n.render = "a", just(rendered...); w.graph.nodes[0] = n }
	}
	unreadable := func(n node, rendered object) func(*world) {
		return func(w *world) {
			n.kind = "Secret"
			rendering(n, rendered)(w)
			w.client = w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Kind == "Secret" {
					return errDown
				}
				return do()
			})
		}
	}
	secret := parse(`{apiVersion: v1, kind: Secret, metadata: {name: s}}`)
	for want, breakIt := range map[string]func(*world){
		"resources[a]: Invalid value: division by zero": func(w *world) { w.graph.nodes[0].render = func(values) (objects, error) { return nil, broken } },
		"resources[a]: Invalid value: division by":      func(w *world) { w.graph.nodes[0].include = func(values) (bool, error) { return false, broken } },
		"resources[a]: Invalid value: division":         func(w *world) { w.graph.nodes[0].ready = func(values) error { return broken } },
		"status: Invalid value: division":               func(w *world) { w.graph.status = func(values) (map[string]any, error) { return nil, broken } },
		"status.conditions: Invalid value: division": func(w *world) {
			w.graph.conditions = func([]metav1.Condition) ([]metav1.Condition, error) { return nil, broken }
		},
		"no such field":                       func(w *world) { w.graph.refusal = errors.New("no such field") },
		"renders as 0 objects":                rendering(node{}),
		"metadata.name is empty":              rendering(node{}, configMap("", "")),
		"not all strings":                     rendering(node{}, parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {size: 1}}}`)),
		"Duplicate value":                     rendering(node{collection: true}, configMap("a", ""), configMap("a", "")),
		"metadata.selector":                   rendering(node{external: true, collection: true}, parse(`{apiVersion: v1, kind: ConfigMap, metadata: {selector: all}}`)),
		"listing the kind Secret: the server": unreadable(node{}, secret),
		"reading Secret prod/s: the server":   unreadable(node{external: true}, secret),
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, plain("a"), plain("b"))
			w.graph.status = func(values) (map[string]any, error) { return map[string]any{"url": "x"}, nil }
			w.settle()
			w.graph.nodes = w.graph.nodes[:1]
			breakIt(w)
			var err error
			assert.Empty(t, w.written(reconciletest.Delete, func() { err = w.run() }))
			require.ErrorContains(t, err, want)
			assert.Equal(t, !errors.Is(err, errDown), reconcilekit.IsTerminal(err))
			assert.Equal(t, "ERROR", w.status()["state"])
			assert.Equal(t, w.graph.refusal == nil && want != "status: Invalid value: division", w.status()["url"] == "x", "a field stays only while it has a value")
			assert.Contains(t, w.mark(instances.ResourcesReady), want)
		})
	}
}

func TestAConditionOnAChildThatIsAboutToChangeDeletesNothing(t *testing.T) {
	b := plain("b", "a")
	b.include = func(v values) (bool, error) { return v.text("a", "data", "value") == specValue(v), nil }
	w := newWorld(t, copying("a", specValue), b)
	w.settle()
	require.True(t, w.has("b"))
	w.edit(w.instance, `{spec: {value: two}}`)
	assert.Empty(t, w.written(reconciletest.Delete, w.settle))
}

// lagging shows an old value of the ConfigMap "switch".
type lagging struct{ reconcilekit.Client }

func (l lagging) Get(ctx context.Context, key types.NamespacedName, into reconcilekit.Object) error {
	err := l.Client.Get(ctx, key, into)
	if obj, ok := into.(object); ok && key.Name == "switch" {
		obj.Object["data"] = map[string]any{"value": "off"}
	}
	return err
}

func TestALaggingCacheDeletesNothing(t *testing.T) {
	b := plain("b", "switch")
	b.include = func(v values) (bool, error) { return v.text("switch", "data", "value") == "on", nil }
	w := newWorld(t, node{id: "switch", external: true, render: just(configMap("switch", ""))}, b)
	w.create(configMap("switch", "on"))
	w.settle()
	require.True(t, w.has("b"))
	w.client = lagging{w.Cluster}
	assert.Empty(t, w.written(reconciletest.Delete, w.settle))
}

func TestDeletionIsInReverseAndNeedsNoExpression(t *testing.T) {
	namespace := parse(`{apiVersion: v1, kind: Namespace, metadata: {name: tenant, namespace: ignored}}`)
	// The order holds through a node that has no objects of its own.
	w := newWorld(t, plain("a"), node{id: "none", needs: []string{"a"}, collection: true, render: just()}, plain("b", "none"), plain("c", "a", "b"),
		node{id: "tenant", kind: "Namespace", render: just(namespace)})
	w.settle()
	w.edit(configMap("b", ""), `{metadata: {finalizers: [example.com/hold]}}`)
	w.graph.refusal = errors.New("broken")
	require.NoError(t, w.Delete(t.Context(), w.get(w.instance)))
	assert.Equal(t, []string{"c", "b"}, w.written(reconciletest.Delete, w.settle))
	assert.Equal(t, "DELETING", w.status()["state"])
	assert.Regexp(t, "^False/UnderDeletion: .*prod/b", w.mark(instances.ResourcesReady))

	w.edit(configMap("b", ""), `{metadata: {finalizers: null}}`)
	assert.Equal(t, []string{"a"}, w.written(reconciletest.Delete, w.settle))
	assert.Nil(t, w.get(parse(`{apiVersion: v1, kind: Namespace, metadata: {name: tenant}}`)))
	assert.Nil(t, w.get(w.instance))
}

func TestAnEarlierControllersInventoryIsTakenOver(t *testing.T) {
	w := newWorld(t, plain("kept"))
	instance := w.get(w.instance)
	inventory := []any{"malformed"}
	for _, name := range []string{"kept", "dropped", "released", "gone"} {
		obj := configMap(name, "")
		if name != "released" {
			obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(instance, instance.GroupVersionKind())})
		}
		if name != "gone" {
			w.create(obj)
		}
		inventory = append(inventory, map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "prod", "name": name})
	}
	instance.Object["status"] = map[string]any{"appliedResources": inventory}
	require.NoError(t, w.UpdateStatus(t.Context(), instance))
	assert.Empty(t, w.written(reconciletest.Create, func() {
		assert.Equal(t, []string{"dropped"}, w.written(reconciletest.Delete, w.settle))
	}))
	assert.Equal(t, "ACTIVE", w.status()["state"])
	assert.NotContains(t, w.status(), "appliedResources")
}
