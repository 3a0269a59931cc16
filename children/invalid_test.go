package children_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestBadInputWritesNothing(t *testing.T) {
	a, b, wide, cyclic := configMap("a"), configMap("b"), configMap("wide"), widget("{}")
	for i := range 20_001 {
		wide.Data[fmt.Sprint(i)] = ""
	}
	cyclic.Object["spec"] = cyclic.Object
	foreign := with(configMap("a"), func(c *corev1.ConfigMap) {
		c.OwnerReferences = []metav1.OwnerReference{{UID: "x", Controller: ptr.To(true)}}
	})
	for _, c := range []struct {
		says string
		want []children.Child
	}{
		{"want[1].object: Required", of(a, nil)},
		{"want[0].object: Required", of((*corev1.Pod)(nil))},
		{"want[0].object.metadata.name: Required", of(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"}})},
		{"want[0].object.metadata.name: Invalid", of(configMap("../b"))},
		{"want[0].object.metadata.namespace: Invalid", of(in("a,b", configMap("a")))},
		{`want[2].object: Duplicate value: "ConfigMap prod/a"`, of(a, b, parse(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}`))},
		{"want[0].object.kind", of(&Gadget{ObjectMeta: named("g")})},
		{"want[0].object.kind", of(&unstructured.Unstructured{})},
		{"want[0].object.kind", of(&metav1.PartialObjectMetadata{ObjectMeta: named("g")})},
		{"want[0].object.kind", of(parse(`{"apiVersion":"v1","kind":"Configmap","metadata":{"name":"a"}}`))},
		{"not a well-formed Secret", of(parse(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"},"data":{"k":"hunter2!"}}`))},
		{"not a well-formed Widget", of(parse(`{"apiVersion":"a.io/v1","kind":"Widget","metadata":{"name":"a","labels":{"k":1}}}`))},
		{"want[0].object: Invalid value: it does not encode", of(cyclic)},
		{"may set at most 20000", of(wide)},
		{"is the owner itself", of(custom("Shop", "prod", "shop", "{}"))},
		{"want[0].object.metadata.ownerReferences", of(foreign)},
		{"want: Too many: 10001", make([]children.Child, 10_001)},
		{"want[1].after: Invalid value: \"ConfigMap prod/a\": closes a cycle", []children.Child{after(a, b), after(b, a)}},
		{"want[0].after: Invalid", []children.Child{after(a, a)}},
		{"want[0].after[0]: Invalid value: \"ConfigMap prod/b\": is not in the list", []children.Child{after(a, b)}},
		{"want[0].after[0]: Required", []children.Child{after(a, nil)}},
		{"want[0].retention: Unsupported", []children.Child{{Object: a, Retention: "Keep"}}},
		{"want[0].recreate: Forbidden", []children.Child{{Object: claim("c", "1Gi"), Recreate: true}}},
		{"want[0].restartOn: Forbidden", []children.Child{{Object: a, RestartOn: []object{b}}}},
		{"want[0].restartOn[0].data: Required", []children.Child{{Object: web(nil), RestartOn: []object{&corev1.ConfigMap{ObjectMeta: named("theirs")}}}}},
		{"want[0].restartOn[0].metadata.uid", []children.Child{{Object: web(nil), RestartOn: []object{secret("s", "hunter2")}}}},
	} {
		t.Run(c.says, func(t *testing.T) {
			w := newWorld(t)
			w.sync(of(configMap("old"))...)
			result, err := w.try(w.Intercept(func(call reconciletest.Call, _ func() error) error { return fmt.Errorf("made the call %s", call) }), c.want...)
			require.ErrorContains(t, err, c.says)
			assert.True(t, reconcilekit.IsTerminal(err))
			assert.Equal(t, metav1.ConditionFalse, result.Condition.Status)
			assert.Empty(t, validation.ValidateCondition(result.Condition, nil))
			assertNoPassword(t, result)
			_, planErr := children.Plan(get(w, w.owner), c.want, children.Observed{}, children.Options{})
			assert.Equal(t, err, planErr)
		})
	}
}

func TestBadArguments(t *testing.T) {
	w := newWorld(t)
	owner := get(w, w.owner)
	for says, c := range map[string]struct {
		client reconcilekit.Client
		owner  object
		opts   children.Options
	}{
		"client: Required":    {nil, owner, children.Options{}},
		"owner: Required":     {w, (*corev1.Pod)(nil), children.Options{}},
		"owner.metadata.name": {w, &corev1.Pod{}, children.Options{}},
		"owner.metadata.uid":  {w, w.owner, children.Options{}},
		"give a Scheme":       {w, &Gadget{ObjectMeta: named("g")}, children.Options{}},
		"options.name":        {w, owner, children.Options{Name: "A b"}},
		"options.kinds[0]":    {w, owner, children.Options{Kinds: []object{nil}}},
	} {
		_, err := children.Sync(t.Context(), c.client, c.owner, of(configMap("a")), c.opts)
		assert.ErrorContains(t, err, says)
	}
	_, err := children.Plan(owner, nil, children.Observed{Objects: []object{nil}}, children.Options{})
	assert.ErrorContains(t, err, "seen.objects[0]")
	assert.Empty(t, w.Writes())
}

func TestPlanIsPureAndCanBeApplied(t *testing.T) {
	w := newWorld(t)
	w.sync(of(withEnv("A"), ingress("old"))...)
	inputs := func() (object, []children.Child, children.Observed) {
		return get(w, w.owner), of(withEnv("B"), in("", secret("s", "x")), widget(`{"a":null}`)),
			children.Observed{Objects: []object{get(w, web(nil)), get(w, ingress("old"))}}
	}
	owner, want, seen := inputs()
	first, err := children.Plan(owner, want, seen, children.Options{})
	require.NoError(t, err)
	second, _ := children.Plan(owner, want, seen, children.Options{})
	assert.Equal(t, first, second)
	sameOwner, sameWant, sameSeen := inputs()
	assert.Equal(t, []any{sameOwner, sameWant, sameSeen}, []any{owner, want, seen})
	assert.IsType(t, &appsv1.Deployment{}, first.Steps[1].Object)

	_, err = first.Apply(t.Context(), w, reconcilekit.ApplyOptions{})
	require.NoError(t, err)
	assert.Equal(t, []string{"patch Shop prod/shop", "patch Shop prod/shop"}, w.writes(func() { w.sync(want...) }), "only the record is left, to grow by the new UIDs and to shrink")
}

// FuzzSync has a spec created, edited by someone else and changed. One pass must then be enough.
func FuzzSync(f *testing.F) {
	f.Add(`{"a":[{"name":"x","v":1},{"name":"x"},{"name":"x#2"}]}`, `{"a":[{"name":"x#2"},{"name":"x"},{"name":"x"}]}`, `{"a":[{"name":"y"},{"name":"x"}]}`)
	f.Add(`{"a":[[1,null],{"b":{}}],"c":1.5}`, `{"a":{"b":[]},"c":null}`, `{"a":[{"name":"x","l":[{"name":"y"}]}],"#":""}`)
	f.Fuzz(func(t *testing.T, first, edit, then string) {
		var specs [3]map[string]any
		for i, text := range []string{first, edit, then} {
			if json.Unmarshal([]byte(text), &specs[i]) != nil || specs[i] == nil || len(text) > 2000 {
				t.Skip()
			}
		}
		build := func(spec map[string]any) object {
			return with(widget("{}"), func(u *unstructured.Unstructured) { u.Object["spec"] = spec })
		}
		w := newWorld(t)
		w.sync(of(build(specs[0]))...)
		w.silent(of(build(specs[0]))...)
		require.NoError(t, w.Update(t.Context(), with(get(w, widget("{}")), func(u *unstructured.Unstructured) { u.Object["spec"] = specs[1] })))
		w.sync(of(build(specs[2]))...)
		w.silent(of(build(specs[2]))...)
		assert.NotContains(t, get(w, widget("{}")).GetAnnotations()["reconcilekit.io/stamp"], "rewrites", "the server stored what it was sent, so that must be what is wanted")
	})
}

func TestTheLongestChainIsPlanned(t *testing.T) {
	want := manyConfigMaps(10_000)
	for i := range want[1:] {
		want[i].After = []object{want[i+1].Object}
	}
	result, err := children.Plan(custom("Shop", "prod", "shop", "{}"), want, children.Observed{}, children.Options{})
	require.NoError(t, err)
	require.Len(t, result.Steps, 499, "the last write is kept for the notes")
	assert.Equal(t, "c-09999", result.Steps[1].Object.GetName())
}
