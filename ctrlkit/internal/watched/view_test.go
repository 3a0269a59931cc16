package watched

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

var diskKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Disk"}

type disk struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Size              resource.Quantity `json:"size"`
	Count             int32             `json:"count"`
	Commit            string            `json:"commit"`
}

func (d *disk) DeepCopyObject() runtime.Object { out := *d; return &out }

type rig struct {
	*testserver.Server
	cache *Cache
	mu    sync.Mutex
	woken []string
}

func newRig(t *testing.T, objects ...reconcilekit.Object) *rig {
	t.Parallel()
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	scheme.AddKnownTypeWithName(diskKind, &disk{})
	r := &rig{Server: testserver.New(reconciletest.NewCluster(objects...), diskKind)}
	server, err := client.NewWithWatch(r.Config(), client.Options{Scheme: scheme, Mapper: r.Mapper})
	require.NoError(t, err)
	r.cache = New(t.Context(), Config{Server: server, Wake: func(owner types.NamespacedName) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.woken = append(r.woken, owner.Name)
	}})
	r.cache.patience.refusal = 100 * time.Millisecond
	return r
}

func (r *rig) view(name string) *View { return r.cache.View(key(name)) }

// wakes requires that exactly these owners have been woken since the last call.
func (r *rig) wakes(t *testing.T, want ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		r.mu.Lock()
		defer r.mu.Unlock()
		assert.Equal(c, want, slices.Compact(slices.Sorted(slices.Values(r.woken))))
	}, time.Minute, time.Millisecond)
	time.Sleep(20 * time.Millisecond) // an update wakes for the new object, and then for the old
	r.mu.Lock()
	defer r.mu.Unlock()
	r.woken = nil
}

func key(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "shop", Name: name}
}

func secret(name, withLabels string) *corev1.Secret {
	set, _ := labels.ConvertSelectorToLabelsMap(withLabels)
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: set}, Data: map[string][]byte{"k": []byte(name)}}
}

func names(t *testing.T, v *View, namespace, selector string) (found []string) {
	t.Helper()
	parsed, err := labels.Parse(selector)
	require.NoError(t, err)
	var list corev1.SecretList
	require.NoError(t, v.List(t.Context(), namespace, parsed, &list))
	for _, item := range list.Items {
		found = append(found, item.Name)
	}
	return found
}

func TestListSelectsAsTheServerDoes(t *testing.T) {
	elsewhere := secret("e", "app=x")
	elsewhere.Namespace = "zoo"
	r := newRig(t, secret("a", "app=x,tier=1"), secret("b", "app=y,tier=1"), secret("c", "app=x"), secret("d", ""), elsewhere)
	v := r.view("owner")
	for _, selector := range []string{"app=x,tier=1", "app=x", "app in (x,y,x)", "app=z", "tier", "app,!tier", "app!=x", "app notin (y),tier>0", ""} {
		for _, namespace := range []string{"shop", "", "none"} {
			parsed, err := labels.Parse(selector)
			require.NoError(t, err)
			var want, got corev1.SecretList
			require.NoError(t, errors.Join(r.List(t.Context(), namespace, parsed, &want), v.List(t.Context(), namespace, parsed, &got)))
			require.Len(t, got.Items, len(want.Items), "%q in %q", selector, namespace)
			for i := range want.Items {
				assert.Equal(t, want.Items[i].UID, got.Items[i].UID)
			}
		}
	}
	list := corev1.SecretList{Items: make([]corev1.Secret, 1)}
	require.NoError(t, v.List(t.Context(), "", labels.Nothing(), &list))
	assert.Empty(t, list.Items)
	require.NoError(t, v.List(t.Context(), "", nil, &list))
	list.Items[0].Data["k"][0] = '!'
	require.NoError(t, v.List(t.Context(), "", nil, &list))
	assert.Equal(t, "a", string(list.Items[0].Data["k"]), "a reader's edit stays out of the cache")
}

func TestOnlyLabelledObjectsAreWatched(t *testing.T) {
	r := newRig(t, secret("ours", "app=x"), secret("theirs", ""))
	assert.Equal(t, []string{"ours"}, names(t, r.view("one"), "shop", "app=x"))
	assert.Empty(t, names(t, r.view("two"), "shop", "app=y,tier=1"))
	var sent []string
	for _, request := range r.Take() {
		sent = append(sent, request.Verb+" "+request.Selector)
	}
	assert.Equal(t, []string{"list app", "watch app"}, sent)

	for i := range 100 {
		names(t, r.view("many"), "shop", fmt.Sprint("key", i, "=x"))
	}
	assert.Len(t, r.Take(), 2*maxFilters, "keys from users' specs open no watches without end")
}

func TestAChangeWakesThoseWhoReadIt(t *testing.T) {
	a := secret("a", "by=us,set=one")
	r := newRig(t, a)
	one, two, named := r.view("one"), r.view("two"), r.view("named")
	names(t, one, "shop", "by=us,set=one")
	names(t, two, "shop", "by=us,set=two")
	assert.True(t, apierrors.IsNotFound(named.Get(t.Context(), key("b"), &corev1.Secret{})))

	require.NoError(t, r.Create(t.Context(), secret("b", "")))
	r.wakes(t, "named")
	a.Labels["set"] = "two"
	require.NoError(t, r.Update(t.Context(), a))
	r.wakes(t, "one", "two")

	one.EndPass()
	names(t, one, "shop", "by=us,set=three")
	one.EndPass()
	require.NoError(t, errors.Join(r.Create(t.Context(), secret("c", "by=us,set=one")), r.Delete(t.Context(), a)))
	r.wakes(t, "two")

	for _, v := range []*View{one, two, two, named, named} {
		v.EndPass()
	}
	assert.Empty(t, r.cache.readers.byKind[schema.GroupKind{Kind: "Secret"}])
}

func TestTheWorkOfAReadDoesNotGrowWithOtherOwners(t *testing.T) {
	var objects []reconcilekit.Object
	for i := range 300 {
		objects = append(objects, secret(fmt.Sprint(i), fmt.Sprint("by=us,set=", i)))
	}
	r := newRig(t, objects...)
	for i := range objects {
		require.Len(t, names(t, r.view(fmt.Sprint(i)), "shop", fmt.Sprint("by=us,set=", i)), 1)
	}
	s := r.cache.running(scope{kind: corev1.SchemeGroupVersion.WithKind("Secret")})[0]
	assert.Equal(t, []term{{"shop", "set", "7"}}, s.index.narrowest("shop", labels.SelectorFromSet(objects[7].GetLabels()), nil))
	for _, subs := range r.cache.readers.byKind[s.kind.GroupKind()] {
		assert.Len(t, subs, 1)
	}

	orphans, err := labels.Parse("by=us,!set")
	require.NoError(t, err)
	all := r.view("orphans")
	assert.Empty(t, names(t, all, "shop", orphans.String()))
	s = r.cache.running(s.scope)[1]
	assert.Equal(t, []term{{"shop", "set", absent}}, s.index.narrowest("shop", orphans, s.mayLack))
	objects[7].SetLabels(map[string]string{"by": "us"})
	require.NoError(t, r.Update(t.Context(), objects[7]))
	r.wakes(t, "7", "orphans")
	assert.Equal(t, []string{"7"}, names(t, all, "shop", orphans.String()))
}

func TestGetKeepsOnlyWhatWasAskedFor(t *testing.T) {
	wanted, other := secret("wanted", ""), secret("other", "")
	other.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "hunter2"}
	r := newRig(t, wanted, other, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}})
	v, got := r.view("owner"), &corev1.Secret{}
	assert.True(t, apierrors.IsNotFound(v.GetListed(t.Context(), key("wanted"), got)))
	assert.Empty(t, r.Take())
	for range 3 {
		require.NoError(t, v.Get(t.Context(), key("wanted"), got))
	}
	assert.Equal(t, "[list secrets watch secrets get secrets wanted]", fmt.Sprint(r.Take()))
	held := r.cache.running(scope{kind: got.GroupVersionKind(), form: namesOnly})[0].get(key("other"))
	assert.NotContains(t, fmt.Sprint(held), "hunter2")

	got.Data["k"] = []byte("new")
	require.NoError(t, r.Update(t.Context(), got))
	r.wakes(t, "owner")
	fresh := &corev1.Secret{}
	require.NoError(t, v.Get(t.Context(), key("wanted"), fresh))
	assert.Equal(t, "new", string(fresh.Data["k"]))
	assert.NoError(t, v.Get(t.Context(), key("node"), &corev1.Node{}), "a kind without namespaces ignores one")
}

func TestReadsWaitForTheOwnersWrites(t *testing.T) {
	r := newRig(t)
	v, a := r.view("owner"), secret("a", "app=x")
	names(t, v, "shop", "app=x")
	r.Lag(100 * time.Millisecond)
	require.NoError(t, r.Create(t.Context(), a))
	v.Wrote(a)
	assert.Equal(t, []string{"a"}, names(t, v, "shop", "app=x"))
	require.NoError(t, r.Delete(t.Context(), a))
	v.Deleted(secret("a", ""))
	assert.Empty(t, names(t, v, "shop", "app=x"))

	r.Lag(time.Hour)
	b := secret("b", "app=x")
	require.NoError(t, r.Create(t.Context(), b))
	v.Wrote(b)
	assert.Empty(t, names(t, v, "shop", "app=x"), "but not for ever")
}

func TestChangesDuringABrokenWatchAreFound(t *testing.T) {
	gone := secret("gone", "app=x")
	r := newRig(t, gone, secret("same", "app=z"))
	x, y := r.view("x"), r.view("y")
	names(t, x, "shop", "app=x")
	names(t, y, "shop", "app=y")
	names(t, r.view("z"), "shop", "app=z")
	r.Lag(time.Hour)
	require.NoError(t, errors.Join(r.Delete(t.Context(), gone), r.Create(t.Context(), secret("new", "app=y"))))
	r.Expire()
	r.wakes(t, "x", "y")
	assert.Empty(t, names(t, x, "shop", "app=x"))
	assert.Equal(t, []string{"new"}, names(t, y, "shop", "app=y"))
}

func TestARefusedWatchIsAnErrorUntilTheRightIsGranted(t *testing.T) {
	for _, verb := range []string{"list", "watch"} {
		t.Run(verb, func(t *testing.T) {
			r := newRig(t, secret("a", ""))
			v := r.view("owner")
			list := func() error { return v.List(t.Context(), "shop", nil, &corev1.SecretList{}) }
			refuse := func(request testserver.Request) error {
				if request.Verb == verb {
					return testserver.Forbidden(request)
				}
				return nil
			}
			r.Before(refuse)
			require.ErrorContains(t, list(), "cannot "+verb)
			r.Before(nil)
			require.Eventually(t, func() bool { return list() == nil }, time.Minute, 50*time.Millisecond)

			r.Before(refuse)
			r.Expire()
			r.wakes(t, "owner")
			assert.ErrorContains(t, list(), "cannot "+verb, "a cache that has stopped is not served")
		})
	}
}

func TestAnObjectThatDoesNotDecodeFailsOnlyItsReader(t *testing.T) {
	stored := func(name, field string, value any) reconcilekit.Object {
		obj := &unstructured.Unstructured{Object: map[string]any{field: value, "metadata": map[string]any{"namespace": "shop", "name": name}}}
		obj.SetGroupVersionKind(diskKind)
		return obj
	}
	r := newRig(t, stored("good", "commit", "12e45678"), stored("overflow", "count", int64(99999999999)), stored("endless", "size", "1e-999999999"))
	v, all := r.view("owner"), &unstructured.UnstructuredList{}
	all.SetGroupVersionKind(diskKind.GroupVersion().WithKind("DiskList"))
	require.NoError(t, v.List(t.Context(), "shop", nil, all))
	assert.Len(t, all.Items, 3)
	var d disk
	assert.ErrorContains(t, v.Get(t.Context(), key("overflow"), &d), "decoding Disk shop/overflow")
	assert.ErrorContains(t, v.Get(t.Context(), key("endless"), &d), "decoding Disk shop/endless")
	require.NoError(t, v.Get(t.Context(), key("good"), &d))
	assert.Equal(t, "12e45678", d.Commit)
}

func TestBadReadsAreErrors(t *testing.T) {
	r := newRig(t)
	v, ctx := r.view("owner"), t.Context()
	assert.Error(t, v.Get(ctx, key("a"), (*corev1.Secret)(nil)))
	assert.Error(t, v.List(ctx, "", nil, nil))
	assert.Error(t, v.Get(ctx, key("a"), &unstructured.Unstructured{}))
	assert.True(t, apierrors.IsBadRequest(v.Get(ctx, key(""), &corev1.Secret{})))
	assert.True(t, meta.IsNoMatchError(v.List(ctx, "", nil, &corev1.LimitRangeList{})))
	assert.True(t, apierrors.IsBadRequest(v.List(ctx, "", labels.SelectorFromValidatedSet(labels.Set{"a,b": "c"}), &corev1.SecretList{})))
	assert.Empty(t, r.Take())
}
