package children_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func clusterRole(name string) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func (w *world) failing(verb reconciletest.Verb, kind string) *reconciletest.Client {
	return w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == verb && call.Kind == kind {
			return errors.New("refused")
		}
		return do()
	})
}

func TestPrunesLastAndToTheLastOfAKind(t *testing.T) {
	w := newWorld(t)
	w.sync(of(configMap("a"), widget("{}"), clusterRole("r"), in("other", configMap("b")))...)
	marker := "ConfigMap prod/" + w.markers()[0].GetName()
	assert.Equal(t, []string{
		"patch Shop prod/shop", "create Secret prod/s",
		"delete ConfigMap other/b", "delete ClusterRole r", "delete Widget prod/w", "delete ConfigMap prod/a",
		"patch " + marker, "delete " + marker, "patch Shop prod/shop",
	}, w.writes(func() { w.sync(of(secret("s", "x"))...) }))
	w.silent(of(secret("s", "x"))...)
	assert.Empty(t, get(w, w.owner).GetFinalizers())

	w.sync()
	w.silent()
	assert.False(t, w.has(secret("s", "")))
	assert.Equal(t, map[string]string{"reconcilekit.io/children": "{}"}, get(w, w.owner).GetAnnotations())
	assert.Equal(t, `{"unknown":"kept"}`, w.field(w.owner, "spec"))
}

func TestNothingIsPrunedOnDoubt(t *testing.T) {
	old := secret("old", "x")
	for name, c := range map[string]struct {
		verb    reconciletest.Verb
		kind    string
		creates bool
	}{
		"a wanted kind cannot be listed":   {reconciletest.List, "ConfigMap", false},
		"a former kind cannot be listed":   {reconciletest.List, "Role", true},
		"the owner cannot be read":         {reconciletest.Get, "Shop", false},
		"the owner cannot be patched":      {reconciletest.Patch, "Shop", false},
		"the replacement cannot be read":   {reconciletest.Get, "ConfigMap", false},
		"the replacement cannot be stored": {reconciletest.Create, "ConfigMap", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(of(old, role("get"))...)
			result, err := w.try(w.failing(c.verb, c.kind), of(configMap("new"))...)
			require.ErrorContains(t, err, "refused")
			assert.NotEqual(t, metav1.ConditionTrue, result.Condition.Status)
			assert.True(t, w.has(old))
			assert.Equal(t, c.creates, w.has(configMap("new")))

			w.sync(of(configMap("new"))...)
			assert.False(t, w.has(old) || w.has(role()))
		})
	}
}

func TestAStaleOwnerWritesNothing(t *testing.T) {
	for name, overtake := range map[string]func(*world){
		"edited":  func(w *world) { w.edit(w.owner, `{"spec":{"n":2}}`) },
		"deleted": func(w *world) { w.remove(w.owner) },
		"replaced": func(w *world) {
			w.remove(w.owner)
			require.NoError(t, w.Create(t.Context(), custom("Shop", "prod", "shop", "{}")))
		},
		"terminating": func(w *world) {
			w.edit(w.owner, `{"metadata":{"finalizers":["a.io/b"]}}`)
			w.remove(w.owner)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(of(configMap("a"))...)
			stale := get(w, w.owner)
			overtake(w)
			assert.Empty(t, w.writes(func() {
				result, err := children.Sync(t.Context(), w, stale, of(configMap("b")), w.opts)
				require.NoError(t, err)
				assert.Equal(t, children.ReasonStaleRead, result.Condition.Reason)
				assert.Positive(t, result.RequeueAfter)
			}))
		})
	}
}

func TestAnObjectThatReplacesAChildMeanwhileIsNotDeleted(t *testing.T) {
	w := newWorld(t)
	w.sync(of(configMap("a"))...)
	_, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Delete {
			w.remove(configMap("a"))
			require.NoError(t, w.Create(t.Context(), configMap("a")))
		}
		return do()
	}))
	require.NoError(t, err)
	w.sync()
	assert.True(t, w.has(configMap("a")))
}

func TestALaggingCacheHidesNoChild(t *testing.T) {
	w := newWorld(t)
	w.sync(of(configMap("a"))...)
	stale, both := w.Lagging(), of(configMap("a"), in("other", configMap("b")))
	w.sync(both...)
	assert.Empty(t, w.writes(func() { _, err := w.try(stale, both...); require.NoError(t, err) }))
	_, err := w.try(stale, both[0])
	require.NoError(t, err)
	assert.False(t, w.has(both[1].Object))
}

func TestOnlyOurOwnArePruned(t *testing.T) {
	w := newWorld(t)
	w.sync(of(configMap("a"), in("other", configMap("a")))...)
	var others []object
	for name, change := range map[string]func(*corev1.ConfigMap){
		"copy":      func(*corev1.ConfigMap) {},
		"labelled":  func(c *corev1.ConfigMap) { c.Annotations, c.OwnerReferences = nil, nil },
		"hand-made": func(c *corev1.ConfigMap) { c.Annotations, c.Labels = nil, nil },
	} {
		for _, ns := range []string{"prod", "other"} {
			other := with(get(w, in(ns, configMap("a"))), change)
			other.Name, other.UID, other.ResourceVersion = name, "", ""
			require.NoError(t, w.Create(t.Context(), other))
			others = append(others, other)
		}
	}
	w.opts.Name = "second"
	w.sync(of(configMap("b"))...)
	assert.Contains(t, w.sync(of(configMap("b"), configMap("a"))...).Condition.Message, "another of this owner's lists")
	assert.True(t, w.has(configMap("a")))

	w.opts.Name = ""
	w.sync()
	assert.False(t, w.has(configMap("a")) || w.has(in("other", configMap("a"))))
	for _, other := range append(others, configMap("b")) {
		assert.True(t, w.has(other), other.GetName())
	}
}

func TestRetention(t *testing.T) {
	for name, c := range map[string]struct {
		child children.Child
		stays bool
	}{
		"a PVC":              {children.Child{Object: claim("c", "1Gi")}, true},
		"a Namespace":        {children.Child{Object: namespace("n")}, true},
		"a PVC, if told":     {children.Child{Object: claim("c", "1Gi"), Retention: children.Delete}, false},
		"a Namespace, told":  {children.Child{Object: namespace("n"), Retention: children.Delete}, false},
		"a Secret":           {children.Child{Object: secret("s", "x")}, false},
		"a generated Secret": {children.Child{Object: secret("s", "x"), CreateOnce: true}, true},
		"the same, if told":  {children.Child{Object: secret("s", "x"), CreateOnce: true, Retention: children.Delete}, false},
		"a ConfigMap, once":  {children.Child{Object: configMap("c"), CreateOnce: true}, false},
		"a Secret, retained": {children.Child{Object: secret("s", "x"), Retention: children.Retain}, true},
	} {
		for how, end := range map[string]func(*world){
			"pruned":        func(w *world) { w.settle(); w.silent() },
			"owner deleted": func(w *world) { w.remove(w.owner); w.settle(); assert.False(t, w.has(w.owner)) },
		} {
			t.Run(name+", "+how, func(t *testing.T) {
				w := newWorld(t)
				w.settle(c.child)
				uid := get(w, c.child.Object).GetUID()
				end(w)
				require.Equal(t, c.stays, w.has(c.child.Object))
				if !w.has(w.owner) {
					require.NoError(t, w.Create(t.Context(), custom("Shop", "prod", "shop", "{}")))
				}
				assert.Equal(t, metav1.ConditionTrue, w.settle(c.child).Condition.Status)
				assert.Equal(t, c.stays, uid == get(w, c.child.Object).GetUID(), "a retained child comes back")
			})
		}
	}
}

func TestASecretThatIsPassedBackKeepsItsRetention(t *testing.T) {
	for _, generated := range []bool{false, true} {
		w := newWorld(t)
		w.sync(children.Child{Object: secret("s", "x"), CreateOnce: generated})
		w.silent(children.Child{Object: get(w, secret("s", "")), CreateOnce: true})
		w.sync()
		assert.Equal(t, generated, w.has(secret("s", "")))
	}
}

func TestANewRetentionDoesNotWait(t *testing.T) {
	w := newWorld(t)
	w.sync(of(secret("s", "x"))...)
	w.sync(children.Child{Object: web(nil)}, children.Child{Object: secret("s", "y"), Retention: children.Retain, After: []object{web(nil)}})
	assert.Empty(t, get(w, secret("s", "")).OwnerReferences)
	assert.Equal(t, "x", string(get(w, secret("s", "")).Data["password"]))
}

func TestArgoCDIsToldToKeepAnOwnerlessChild(t *testing.T) {
	w, pvc := newWorld(t), claim("c", "1Gi")
	pvc.Labels = map[string]string{"app.kubernetes.io/instance": "shop"}
	w.sync(of(pvc)...)
	assert.Equal(t, "Prune=false,Delete=false", get(w, pvc).Annotations["argocd.argoproj.io/sync-options"])

	pvc.Annotations = map[string]string{"argocd.argoproj.io/sync-options": "Replace=true"}
	w.sync(of(pvc)...)
	assert.Equal(t, "Replace=true,Prune=false,Delete=false", get(w, pvc).Annotations["argocd.argoproj.io/sync-options"])
}

func TestKindsAreSearchedWhenTheRecordIsLost(t *testing.T) {
	w := newWorld(t)
	w.opts.Kinds = []object{&corev1.ConfigMap{}, &rbacv1.ClusterRole{}}
	w.sync(of(configMap("a"), clusterRole("r"))...)
	w.edit(w.owner, `{"metadata":{"annotations":{"reconcilekit.io/children":"{\"/\":[\"\"],\"v1/Secret\":[\"a/b\"]}"}}}`)
	w.sync()
	assert.False(t, w.has(configMap("a")) || w.has(clusterRole("r")))
}

func TestManyNamespacesTakeOneList(t *testing.T) {
	w := newWorld(t)
	var want []children.Child
	for i := range 30 {
		want = append(want, children.Child{Object: in(fmt.Sprint("team-", i), configMap("ca"))})
	}
	w.sync(want...)
	w.silent(want...)
	assert.JSONEq(t, `{"v1/ConfigMap":[""]}`, get(w, w.owner).GetAnnotations()["reconcilekit.io/children"])
	assert.Len(t, w.events, 1, "a long run of creates shares an event")
	w.sync(want[0])
	assert.False(t, w.has(want[29].Object))
	assert.JSONEq(t, `{"v1/ConfigMap":["team-0"]}`, get(w, w.owner).GetAnnotations()["reconcilekit.io/children"])
}

func TestAChildIsGoneBeforeWhatItCameAfter(t *testing.T) {
	w := newWorld(t)
	w.sync(children.Child{Object: secret("login", "x")}, after(widget("{}"), secret("login", "")))
	w.edit(widget("{}"), `{"metadata":{"finalizers":["a.io/drop-database"]}}`)
	assert.Contains(t, w.settle().String(), "Secret prod/login: it is deleted after Widget prod/w")
	w.edit(widget("{}"), `{"metadata":{"finalizers":null}}`)
	w.sync()
	assert.False(t, w.has(secret("login", "")))
}

func TestAnOwnerThatIsReplacedWholeLeaksNothing(t *testing.T) {
	for name, failure := range map[string]error{"no right": apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), "an outage": errors.New("down")} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			want := of(configMap("stays"), in("other", widget("{}")), secret("later", "x"))
			w.sync(want[:2]...)
			w.sync(want...)
			w.edit(w.owner, `{"metadata":{"annotations":null,"finalizers":null}}`)
			_, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Kind == "Pod" {
					return failure
				}
				return do()
			}), want[0])
			assert.Equal(t, apierrors.IsForbidden(failure), err == nil, "%v", err)
			w.sync(want[0])
			w.silent(want[0])
			assert.False(t, w.has(want[1].Object) || w.has(want[2].Object))
		})
	}
}

func TestANewRetentionSurvivesARefusedChange(t *testing.T) {
	w := newWorld(t)
	w.settle(children.Child{Object: claim("data", "1Gi"), Retention: children.Delete})
	_, err := w.try(w, of(with(claim("data", "1Gi"), func(c *corev1.PersistentVolumeClaim) { c.Spec.AccessModes[0] = corev1.ReadWriteMany }))...)
	require.ErrorContains(t, err, "cannot change in place")
	w.remove(w.owner)
	w.settle()
	assert.True(t, w.has(claim("data", "1Gi")))
}
