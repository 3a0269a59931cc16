package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

var shopKind = schema.GroupKind{Group: "example.com", Kind: "Shop"}

func TestStrangersAreReportedAndNotTaken(t *testing.T) {
	controlled := with(configMap("c", "a", "theirs"), func(c *corev1.ConfigMap) {
		c.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Shop", Name: "shop", UID: "earlier", Controller: ptr.To(true)}}
	})
	marked := with(configMap("c", "a", "theirs"), func(c *corev1.ConfigMap) {
		c.Labels, c.Annotations = map[string]string{children.OwnerLabel: "x"}, map[string]string{children.OwnerLabel: "Shop.example.com/other/shop"}
	})
	for name, c := range map[string]struct {
		existing *corev1.ConfigMap
		adopt    bool
		says     string
	}{
		"nobody's":              {configMap("c", "a", "theirs"), false, "was not made for this owner"},
		"a namesake's":          {controlled, true, `controlled by Shop shop (uid "earlier")`},
		"in another's list":     {marked, true, "a child of Shop.example.com/other/shop"},
		"nobody's, and adopted": {configMap("c", "a", "theirs", "b", "kept"), true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.existing)
			want := []children.Child{{Object: configMap("c", "a", "ours"), Adopt: c.adopt}, {Object: configMap("next")}}
			before := get(w, c.existing)
			result := w.sync(want...)
			assert.True(t, w.has(configMap("next")))
			assert.Empty(t, w.writes(func() { w.sync(want...) }))
			if c.says == "" {
				assert.Equal(t, map[string]string{"a": "ours", "b": "kept"}, get(w, c.existing).Data)
				assert.True(t, metav1.IsControlledBy(get(w, c.existing), get(w, w.owner)))
				return
			}
			assert.Equal(t, metav1.ConditionFalse, result.Condition.Status)
			assert.Equal(t, children.ReasonNameTaken, result.Condition.Reason)
			assert.Contains(t, result.String(), c.says)
			assert.Contains(t, w.events[len(w.events)-1], "Warning NameTaken ConfigMap prod/c")
			assert.Positive(t, result.RequeueAfter)
			w.sync()
			assert.Equal(t, before, get(w, c.existing))
		})
	}
}

func TestChildrenThatAreRestoredIntoAnotherNamespaceGoWithTheirOwner(t *testing.T) {
	list := func(password string) []children.Child {
		return []children.Child{{Object: configMap("c", "a", "ours")}, {Object: secret("s", password), CreateOnce: true}}
	}
	first := newWorld(t)
	first.sync(list("first")...)
	for owner, taken := range map[string]bool{"shop": true, "another": false} {
		backup := []object{get(first, configMap("c")), get(first, secret("s", ""))}
		for _, obj := range backup {
			obj.SetNamespace("restored")
			obj.SetOwnerReferences(nil)
			obj.SetResourceVersion("")
			obj.SetUID("")
		}
		w, want := worldOf(t, custom("Shop", "restored", owner, `{}`), backup...), list("second")
		for _, c := range want {
			c.Object.SetNamespace("")
		}
		assert.Equal(t, taken, w.settle(want...).Condition.Status == metav1.ConditionTrue, owner)
		assert.Equal(t, taken, metav1.IsControlledBy(get(w, backup[0]), get(w, w.owner)), owner)
		assert.Equal(t, "first", string(get(w, backup[1].(*corev1.Secret)).Data["password"]), owner)
	}
}

func TestAStrangerThatWinsTheRaceIsReported(t *testing.T) {
	w := newWorld(t)
	_, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Create {
			require.NoError(t, w.Create(t.Context(), configMap("c")))
		}
		return do()
	}), of(configMap("c"))...)
	assert.ErrorContains(t, err, "was not made for this owner")
}

func TestWhatTheOwnerAlreadyControlsBecomesAChild(t *testing.T) {
	w := newWorld(t)
	owner := get(w, w.owner)
	pvc := claim("data", "1Gi")
	pvc.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, shopKind.WithVersion("v1"))}
	require.NoError(t, w.Create(t.Context(), pvc))
	assert.Equal(t, metav1.ConditionTrue, w.settle(of(pvc)...).Condition.Status)
	assert.Empty(t, get(w, pvc).OwnerReferences)
}

func TestTheFinalizerCleansUpInReverse(t *testing.T) {
	w := newWorld(t)
	far := in("other", configMap("far"))
	want := []children.Child{{Object: clusterRole("r")}, {Object: configMap("base")}, after(far, configMap("base")), after(configMap("top"), far), {Object: claim("data", "1Gi")}}
	w.settle(want...)
	assert.Empty(t, get(w, far).OwnerReferences)
	assert.Equal(t, []string{children.Finalizer(w.opts)}, get(w, w.owner).GetFinalizers())
	w.edit(configMap("top"), `{"metadata":{"finalizers":["a.io/slow"]}}`)
	w.remove(w.owner)

	assert.Equal(t, []string{"delete ConfigMap prod/top"}, w.writes(func() { w.settle(want...) }))
	w.edit(configMap("top"), `{"metadata":{"finalizers":null}}`)
	// A list that is no longer valid does not hold it up.
	marker := "ConfigMap prod/" + w.markers()[0].GetName()
	assert.Equal(t, []string{"delete ConfigMap other/far", "delete ClusterRole r", "patch " + marker, "patch Shop prod/shop"}, w.writes(func() { w.settle(children.Child{}) }))
	assert.False(t, w.has(w.owner) || w.has(configMap("base")))
	assert.True(t, w.has(claim("data", "1Gi")))
}

func TestATerminatingOwnerGetsNothingNew(t *testing.T) {
	w := newWorld(t)
	w.sync(of(configMap("a"), secret("s", "x"))...)
	assert.Empty(t, get(w, w.owner).GetFinalizers(), "the garbage collector is enough")
	w.edit(w.owner, `{"metadata":{"finalizers":["a.io/backup"]}}`)
	w.remove(w.owner)
	assert.Empty(t, w.writes(func() {
		assert.Equal(t, children.ReasonTerminating, w.sync(of(configMap("a", "k", "v"), configMap("b"))...).Condition.Reason)
	}))
	w.sync(children.Child{Object: secret("s", "x"), Retention: children.Retain})
	assert.Empty(t, get(w, secret("s", "")).OwnerReferences)
}

func TestOrphaningKeepsEveryChild(t *testing.T) {
	for _, collectorFirst := range []bool{false, true} {
		w, want := newWorld(t), of(configMap("a"), clusterRole("r"))
		w.sync(want...)
		require.NoError(t, w.DeleteWith(t.Context(), get(w, w.owner), metav1.DeletePropagationOrphan))
		if collectorFirst {
			require.NoError(t, w.Settle(t.Context(), nil))
		}
		w.settle(want...)
		require.False(t, w.has(w.owner))
		require.True(t, w.has(configMap("a")) && w.has(clusterRole("r")))

		require.NoError(t, w.Create(t.Context(), custom("Shop", "prod", "shop", "{}")))
		assert.Equal(t, metav1.ConditionTrue, w.sync(want...).Condition.Status)
		assert.True(t, metav1.IsControlledBy(get(w, configMap("a")), get(w, w.owner)))
	}
}

func TestAClusterScopedOwnerReferencesEverything(t *testing.T) {
	w := worldOf(t, custom("Shop", "", "shop", "{}"))
	w.sync(of(configMap("a"), in("ignored", clusterRole("r")))...)
	assert.Empty(t, get(w, w.owner).GetFinalizers())
	for _, obj := range []object{get(w, configMap("a")), get(w, clusterRole("r"))} {
		assert.True(t, metav1.IsControlledBy(obj, get(w, w.owner)))
		key, _ := children.OwnerOf(obj, shopKind)
		assert.Equal(t, types.NamespacedName{Name: "shop"}, key)
	}
	_, err := w.try(w, of(in("", configMap("b")))...)
	assert.ErrorContains(t, err, "want[0].object.metadata.namespace: Required")
}

func TestAMapperGivesTheScopeOfCustomKinds(t *testing.T) {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(widget("{}").GroupVersionKind(), meta.RESTScopeNamespace)
	mapper.Add(custom("Zone", "", "", "{}").GroupVersionKind(), meta.RESTScopeRoot)
	w := newWorld(t)
	w.opts.Mapper = mapper
	w.sync(of(in("", widget("{}")), custom("Zone", "prod", "z", "{}"), custom("Unmapped", "", "u", "{}"))...)
	assert.True(t, w.has(widget("{}")) && w.has(custom("Zone", "", "z", "{}")) && w.has(custom("Unmapped", "", "u", "{}")))
}

func TestTheCallersOwnerStaysFitToWrite(t *testing.T) {
	w := worldOf(t, service("owner", corev1.ServicePort{Port: 80}))
	owner := get(w, w.owner)
	for _, want := range [][]children.Child{of(clusterRole("r")), of(configMap("a")), nil} {
		_, err := children.Sync(t.Context(), w, owner, want, children.Options{})
		require.NoError(t, err)
		assert.Equal(t, get(w, w.owner).GetResourceVersion(), owner.GetResourceVersion())
	}
	assert.False(t, w.has(clusterRole("r")) || w.has(configMap("a")))

	w.edit(w.owner, `{"metadata":{"labels":{"theirs":"1"}}}`)
	_, err := children.Sync(t.Context(), w, owner, of(configMap("a")), children.Options{})
	require.NoError(t, err)
	assert.Error(t, w.Update(t.Context(), owner), "a copy that lacks someone's edit stays stale")
}

func TestAnOwnerThatWasNeverStored(t *testing.T) {
	w, owner := newWorld(t), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "by-hand", UID: "1"}}
	for _, want := range [][]children.Child{of(secret("s", "x")), of(configMap("a"))} {
		_, err := children.Sync(t.Context(), w, owner, want, children.Options{})
		require.NoError(t, err)
	}
	assert.True(t, w.has(configMap("a")) && !w.has(secret("s", "")))
}

func TestWhatAControllerWatches(t *testing.T) {
	w := newWorld(t)
	want := of(configMap("a"), in("other", configMap("b")), claim("c", "1Gi"), clusterRole("r"), widget("{}"), web(nil))
	w.settle(want...)
	for _, c := range want {
		live := get(w, c.Object)
		key, ok := children.OwnerOf(live, shopKind)
		assert.True(t, ok && children.ChildSelector().Matches(labels.Set(live.GetLabels())))
		assert.Equal(t, types.NamespacedName{Namespace: "prod", Name: "shop"}, key)
		_, ok = children.OwnerOf(live, schema.GroupKind{Kind: "Other"})
		assert.False(t, ok)
	}
	_, ok := children.OwnerOf(nil, shopKind)
	assert.False(t, ok)

	kinds, err := children.ChildKinds(want, w.opts)
	require.NoError(t, err)
	assert.Len(t, kinds, 5)
	assert.IsType(t, &corev1.ConfigMap{}, kinds[0])
	_, err = children.ChildKinds(of(nil), w.opts)
	assert.ErrorContains(t, err, "want[0].object")
}

func TestACopyOfTheOwnerFromBeforeItsRecordStillPrunes(t *testing.T) {
	w := newWorld(t)
	assert.Empty(t, w.writes(func() { w.sync() }))
	old := get(w, w.owner)
	for _, want := range [][]children.Child{of(configMap("a"), secret("s", "x")), of(configMap("a")), nil} {
		_, err := children.Sync(t.Context(), w, old.DeepCopyObject().(object), want, children.Options{})
		require.NoError(t, err)
	}
	assert.False(t, w.has(configMap("a")) || w.has(secret("s", "")))
}

func TestAnnotationsCopiedFromTheOwnerRestartNothing(t *testing.T) {
	w := newWorld(t)
	inheriting := func() object {
		d := web(nil)
		d.Annotations, d.Spec.Template.Annotations = get(w, w.owner).GetAnnotations(), get(w, w.owner).GetAnnotations()
		return d
	}
	w.sync(of(inheriting())...)
	w.silent(of(inheriting())...)
}
