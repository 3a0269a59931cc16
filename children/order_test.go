package children_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestAChildWaitsForOthersAndBlocksNobody(t *testing.T) {
	list := func(version string) []children.Child {
		db, middle := deployment("db", "db:"+version), configMap("middle")
		return []children.Child{after(configMap("app", "v", version), middle), after(middle, db), {Object: db}, {Object: configMap("free")}}
	}
	w := newWorld(t)
	w.NeverReady(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "db:2" })
	result := w.sync(list("1")...)
	assert.True(t, w.has(configMap("free")) && !w.has(configMap("middle")))
	assert.Contains(t, result.String(), "wait: ConfigMap prod/middle: it waits for Deployment prod/db")
	assert.Equal(t, metav1.ConditionUnknown, result.Condition.Status)
	assert.Equal(t, "4 of 4 children are healthy", w.settle(list("1")...).Condition.Message)

	result = w.settle(list("2")[:3]...)
	assert.Equal(t, "1", get(w, configMap("app")).Data["v"], "it waits through a child that needs no change")
	assert.True(t, w.has(configMap("free")), "what it may still refer to is not pruned")
	assert.Equal(t, metav1.ConditionFalse, result.Condition.Status)
	assert.Regexp(t, `^1 of 4 children are healthy; Deployment prod/db: `, result.Condition.Message, "the worst comes first")
	assert.Equal(t, []children.Health{children.Progressing, children.Healthy, children.Failed},
		[]children.Health{result.Children[0].Health, result.Children[1].Health, result.Children[2].Health})

	w.edit(configMap("app"), `{"data":{"v":"theirs"}}`)
	w.sync(append(list("2")[1:], list("1")[0])...)
	assert.Equal(t, "1", get(w, configMap("app")).Data["v"], "a repair does not wait")

	w.settle(list("3")...)
	assert.Equal(t, "3", get(w, configMap("app")).Data["v"])
	assert.Equal(t, []string{"delete ConfigMap prod/app", "patch Shop prod/shop", "delete ConfigMap prod/middle", "delete ConfigMap prod/free", "delete Deployment prod/db", "patch Shop prod/shop"},
		w.writes(func() { w.settle() }))
}

func TestWhatIsHealthyOnceWrittenCostsNoPass(t *testing.T) {
	want := []children.Child{after(in("new", configMap("a")), claim("data", "1Gi")), {Object: claim("data", "1Gi")}, {Object: namespace("new")}}
	w := newWorld(t)
	_, err := w.try(w.failing(reconciletest.Create, "Namespace"), want...)
	require.Error(t, err)
	assert.False(t, w.has(want[0].Object))
	assert.Equal(t, []string{"create Namespace new", "create ConfigMap new/a", "patch Shop prod/shop"}, w.writes(func() { w.sync(want...) }))
}

func TestACustomKindWaitsForItsCRD(t *testing.T) {
	crd := parse(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"widgets.example.com"},
		"spec":{"group":"example.com","scope":"Namespaced","names":{"kind":"Widget","plural":"widgets"},
		"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`)
	w := newWorld(t)
	unserved := w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Kind == "Widget" {
			return &meta.NoKindMatchError{}
		}
		return do()
	})
	assert.Empty(t, w.writes(func() {
		result, err := w.try(unserved, of(configMap("a"), widget("{}"))...)
		assert.ErrorContains(t, err, "want[1].object.kind")
		assert.True(t, reconcilekit.IsTerminal(err))
		assert.Positive(t, result.RequeueAfter)
	}))
	_, err := w.try(unserved, of(widget("{}"), crd)...)
	require.NoError(t, err)
	assert.Equal(t, metav1.ConditionTrue, w.settle(of(widget("{}"), crd)...).Condition.Status)
	w.silent(of(widget("{}"), crd)...)
	_, err = w.try(unserved)
	assert.NoError(t, err, "a kind that has gone has no children")
}

func TestAHookDecidesHealth(t *testing.T) {
	gate := children.Child{Object: configMap("gate"), Health: func(live object) (children.Health, string) {
		return children.Health(live.(*corev1.ConfigMap).Data["health"]), "ask the gatekeeper"
	}}
	w := newWorld(t)
	w.sync(gate)
	for _, c := range []struct {
		health string
		status metav1.ConditionStatus
	}{{"", metav1.ConditionUnknown}, {"Failed", metav1.ConditionFalse}, {"Healthy", metav1.ConditionTrue}} {
		w.edit(gate.Object, `{"data":{"health":"`+c.health+`"}}`)
		result := w.sync(gate, after(configMap("next"), gate.Object))
		assert.Equal(t, c.status, result.Condition.Status)
		assert.Equal(t, c.health == "Healthy", w.has(configMap("next")))
		assert.Equal(t, c.health != "Healthy", strings.Contains(result.Condition.Message, "ask the gatekeeper"))
	}
}

func TestCreateOnce(t *testing.T) {
	once := func(password string) children.Child {
		return children.Child{Object: secret("s", password), CreateOnce: true}
	}
	w := newWorld(t)
	w.sync(once("first"))
	w.silent(once("second"))
	w.edit(secret("s", ""), `{"stringData":{"password":"rotated"},"metadata":{"labels":null}}`)
	w.sync(once("third"))
	assert.Equal(t, "rotated", string(get(w, secret("s", "")).Data["password"]))
	w.sync()
	assert.NotContains(t, get(w, secret("s", "")).Labels, children.OwnerLabel, "it is released")
}

func TestAnImmutableChange(t *testing.T) {
	sealed := func(obj *corev1.Secret) { obj.Immutable = ptr.To(true) }
	port := corev1.ServicePort{Port: 80}
	for name, c := range map[string]struct {
		from, to object
		field    string
	}{
		"a selector": {web(nil), with(deployment("other", "web:1"), func(d *appsv1.Deployment) { d.Name = "web" }), "spec.selector"},
		"a Secret":   {with(secret("s", "a"), sealed), with(secret("s", "b"), sealed), "data"},
		"headless":   {with(service("s", port), func(s *corev1.Service) { s.Spec.ClusterIP = "None" }), service("s", port), "spec.clusterIP"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.settle(of(c.from)...)
			uid := get(w, c.from).GetUID()
			result, err := w.try(w, of(c.to)...)
			assert.True(t, err == nil || reconcilekit.IsTerminal(err), "%v", err)
			assert.Equal(t, children.ReasonImmutable, result.Condition.Reason)
			assert.Contains(t, result.Condition.Message, c.field+" cannot change")
			assert.Equal(t, uid, get(w, c.from).GetUID())

			assert.Equal(t, metav1.ConditionTrue, w.settle(children.Child{Object: c.to, Recreate: true}).Condition.Status)
			assert.NotEqual(t, uid, get(w, c.from).GetUID())
			w.silent(of(c.to)...)
		})
	}
}

func TestAnInvalidChangeRecreatesNothing(t *testing.T) {
	path := field.NewPath("data")
	for name, faults := range map[string]field.ErrorList{
		"beside an immutable one": {field.Forbidden(path, "field is immutable"), field.Required(path.Key("k"), "")},
		"that quotes the word":    {field.Invalid(path, "immutable", "must be a number")},
		"with no cause":           nil,
	} {
		w := newWorld(t)
		w.sync(of(configMap("c"))...)
		w.AddWebhook(func(_, _ object) error { return apierrors.NewInvalid(schema.GroupKind{Kind: "ConfigMap"}, "c", faults) })
		result, err := w.try(w, children.Child{Object: configMap("c", "k", "v"), Recreate: true})
		assert.True(t, apierrors.IsInvalid(err), name)
		assert.Equal(t, children.ReasonWriteFailed, result.Condition.Reason, name)
		assert.True(t, w.has(configMap("c")), name)
	}
}

func manyConfigMaps(n int) (want []children.Child) {
	for i := range n {
		want = append(want, children.Child{Object: configMap(fmt.Sprintf("c-%05d", i), "k", "v")})
	}
	return want
}

func TestAPassWritesAtMost500Objects(t *testing.T) {
	w := newWorld(t)
	for _, want := range [][]children.Child{manyConfigMaps(600), nil} {
		assert.LessOrEqual(t, len(w.writes(func() { assert.Positive(t, w.sync(want...).RequeueAfter) })), 500)
		assert.Equal(t, metav1.ConditionTrue, w.sync(want...).Condition.Status)
		w.silent(want...)
	}
}

func TestRefusedChildrenDoNotUseUpEveryPass(t *testing.T) {
	w, want := newWorld(t), append(manyConfigMaps(520), children.Child{Object: secret("last", "x")})
	w.AddWebhook(func(obj, _ object) error {
		if _, refused := obj.(*corev1.ConfigMap); refused {
			return errors.New("over quota")
		}
		return nil
	})
	for range 3 {
		_, err := w.try(w, want...)
		require.ErrorContains(t, err, "over quota")
		require.NoError(t, w.Advance(t.Context(), time.Minute))
	}
	assert.True(t, w.has(secret("last", "")))
}
