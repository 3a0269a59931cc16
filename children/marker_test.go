package children_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func (w *world) markers() (found []object) {
	var all corev1.ConfigMapList
	require.NoError(w.t, w.List(w.t.Context(), "prod", nil, &all))
	for _, cm := range all.Items {
		if strings.HasPrefix(cm.Name, "reconcilekit-") {
			found = append(found, &cm)
		}
	}
	return found
}

func TestOrphaningIsKnownThoughNoChildHasAReference(t *testing.T) {
	far := clusterRole("r")
	for name, lists := range map[string][][]children.Child{
		"cluster-scoped":             {of(far)},
		"in another namespace":       {of(far, in("other", configMap("a")))},
		"beside a retained one":      {of(far, claim("data", "1Gi"))},
		"the other has left":         {of(far, configMap("a")), of(far)},
		"the other waits":            {{{Object: far}, {Object: in("other", job("j", "j"))}, after(configMap("a"), in("other", job("j", "")))}},
		"the other is never created": {of(far, configMap("refused"))},
	} {
		for _, how := range []metav1.DeletionPropagation{metav1.DeletePropagationOrphan, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
			t.Run(name+", "+string(how), func(t *testing.T) {
				w, want := newWorld(t), lists[len(lists)-1]
				w.AddWebhook(refuseByName)
				// The second owner takes over whatever the first has left, and the third deletes it.
				for _, how := range []metav1.DeletionPropagation{how, how, metav1.DeletePropagationBackground} {
					for _, list := range lists {
						w.endure(list...)
					}
					assert.Len(t, w.markers(), 1)
					require.NoError(t, w.DeleteWith(t.Context(), get(w, w.owner), how))
					require.NoError(t, w.Settle(t.Context(), nil))

					seen, err := children.Observe(t.Context(), w, get(w, w.owner), want, w.opts)
					require.NoError(t, err)
					plan, err := children.Plan(get(w, w.owner), want, seen, w.opts)
					require.NoError(t, err)
					assert.Equal(t, how == metav1.DeletePropagationOrphan, len(plan.Leftovers) == 0)

					w.settle(want...)
					require.False(t, w.has(w.owner))
					assert.Equal(t, how == metav1.DeletePropagationOrphan, w.has(far))
					assert.Empty(t, w.markers())
					require.NoError(t, w.Create(t.Context(), custom("Shop", "prod", "shop", "{}")))
				}
			})
		}
	}
}

func TestAMarkerIsKeptOnlyWhileItIsNeeded(t *testing.T) {
	far := clusterRole("r")
	for name, want := range map[string][]children.Child{
		"all have a reference": of(secret("s", "x")),
		"all are retained":     {{Object: far, Retention: children.Retain}},
		"there are none":       nil,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.settle(want...)
			for _, write := range w.Writes() {
				assert.NotEqual(t, "ConfigMap", write.Kind)
			}
			w.settle(of(far)...)
			w.silent(of(far)...)
			assert.Len(t, w.markers(), 1)
			w.settle(want...)
			assert.Empty(t, w.markers())

			w.settle(of(far)...)
			w.edit(w.owner, `{"metadata":{"annotations":{"reconcilekit.io/children.notes":null}}}`)
			w.settle(want...)
			assert.Empty(t, w.markers(), "though the owner has lost its note")
		})
	}
}

func TestAMissingRightToTheMarkerHoldsUpOnlyTheChildrenThatNeedIt(t *testing.T) {
	far, kept, near := clusterRole("r"), in("other", claim("data", "1Gi")), secret("s", "x")
	w, want := newWorld(t), of(far, kept, near)
	client := w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Kind == "ConfigMap" {
			return apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "", errors.New("no"))
		}
		return do()
	})
	for range 2 {
		result, err := w.try(client, want...)
		assert.ErrorContains(t, err, "configmaps")
		assert.Contains(t, result.Condition.Message, "configmaps")
		assert.Equal(t, []bool{false, true, true}, []bool{w.has(far), w.has(kept), w.has(near)})
	}
	w.sync(want...)
	assert.Len(t, w.markers(), 1)

	w.remove(near)
	w.remove(w.owner)
	_, err := w.try(client, want...)
	assert.Error(t, err)
	assert.True(t, w.has(far), "nothing is deleted on doubt")
}

func TestAMarkerIsNeitherLeakedNorLostWhenAPassIsCutShort(t *testing.T) {
	bare, beside := of(clusterRole("r")), of(secret("s", "x"))
	for name, c := range map[string]struct {
		settled, cut []children.Child
		markers      int
	}{
		"while it is made":    {beside, bare, 0},
		"while it is removed": {bare, nil, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w, down := newWorld(t), false
			w.settle(c.settled...)
			_, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
				if down {
					return errors.New("it has crashed")
				}
				down = call.Kind == "ConfigMap" && call.Verb != reconciletest.Get
				return do()
			}), c.cut...)
			require.Error(t, err)
			w.settle(c.settled...)
			w.silent(c.settled...)
			assert.Len(t, w.markers(), c.markers)
		})
	}
}

func TestOrphaningIsKnownThoughSomeoneDeletesTheMarker(t *testing.T) {
	want := of(clusterRole("r"))
	for _, c := range []struct {
		how          metav1.DeletionPropagation
		forced, kept bool
	}{
		{metav1.DeletePropagationOrphan, false, true},
		{metav1.DeletePropagationOrphan, true, true},
		{metav1.DeletePropagationBackground, false, false},
		{metav1.DeletePropagationForeground, false, false},
	} {
		w := newWorld(t)
		w.settle(want...)
		marker := w.markers()[0]
		if c.forced {
			w.edit(marker, `{"metadata":{"finalizers":null}}`)
		}
		w.remove(marker)
		require.NoError(t, w.DeleteWith(t.Context(), get(w, w.owner), c.how))
		require.NoError(t, w.Settle(t.Context(), nil))
		w.settle(want...)
		assert.False(t, w.has(w.owner), c)
		assert.Equal(t, c.kept, w.has(want[0].Object), c)
		assert.Empty(t, w.markers(), c)
	}
}

func TestNoChildReliesOnAMarkerThatCouldNotBeMade(t *testing.T) {
	far, near := clusterRole("r"), secret("s", "x")
	for name, before := range map[string][]children.Child{"it is not created": nil, "the last with a reference is not pruned": of(near)} {
		w := newWorld(t)
		w.settle(before...)
		_, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
			if call.Kind == "ConfigMap" && call.Verb == reconciletest.Create {
				return errors.New("no answer")
			}
			return do()
		}), of(far)...)
		require.Error(t, err)
		assert.Equal(t, []bool{false, before != nil}, []bool{w.has(far), w.has(near)}, name)
	}
}

func TestAMarkerIsRemovedThoughItsChildNeverCameAndTheNotesAreLost(t *testing.T) {
	w := newWorld(t)
	w.AddWebhook(refuseByName)
	w.endure(of(clusterRole("refused"))...)
	require.Len(t, w.markers(), 1)
	w.edit(w.owner, `{"metadata":{"annotations":{"reconcilekit.io/children.notes":null}}}`)
	w.settle()
	assert.Empty(t, w.markers())
}

func TestTheMarkerOfAnOwnerThatWasForcedOutIsTakenOver(t *testing.T) {
	w, want := newWorld(t), of(clusterRole("r"))
	w.settle(want...)
	w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
	w.remove(w.owner)
	require.NoError(t, w.Settle(t.Context(), nil))
	require.NoError(t, w.Create(t.Context(), custom("Shop", "prod", "shop", "{}")))
	w.settle(want...)
	require.Len(t, w.markers(), 1)
	assert.True(t, metav1.IsControlledBy(w.markers()[0], get(w, w.owner)))
	require.NoError(t, children.ReleaseMarkers(t.Context(), w, w.owner.GetObjectKind().GroupVersionKind(), ""))
	w.silent(want...)

	w.deleteOwner(metav1.DeletePropagationOrphan, want...)
	assert.True(t, w.has(want[0].Object))
	assert.Empty(t, w.markers())
}

func TestARefusedMarkerChangesNoDeletion(t *testing.T) {
	far, resource := clusterRole("r"), schema.GroupResource{Resource: "configmaps"}
	want := of(far, in("other", secret("s", "x")))
	for why, refusal := range map[string]error{
		"a quota":  apierrors.NewForbidden(resource, "", errors.New("exceeded quota")),
		"a policy": apierrors.NewInvalid(schema.GroupKind{Kind: "ConfigMap"}, "", nil),
	} {
		for name, c := range map[string]struct {
			before func(w *world)
			goes   bool // far, with an owner that does not orphan it
		}{
			"the first":                 {func(*world) {}, true},
			"one more place":            {func(w *world) { w.settle(of(far)...) }, true},
			"a child was retained":      {func(w *world) { w.settle(children.Child{Object: far, Retention: children.Retain}) }, false},
			"a child is to be taken on": {func(w *world) { require.NoError(w.t, w.Create(w.t.Context(), clusterRole("r"))) }, false},
			"it was forced out": {func(w *world) {
				w.settle(of(far)...)
				w.edit(w.markers()[0], `{"metadata":{"finalizers":null}}`)
				w.remove(w.markers()[0])
			}, false},
			"an earlier owner orphaned it": {func(w *world) {
				w.settle(of(far)...)
				w.deleteOwner(metav1.DeletePropagationOrphan, of(far)...)
				require.NoError(w.t, w.Create(w.t.Context(), custom("Shop", "prod", "shop", "{}")))
			}, false},
		} {
			for _, how := range []metav1.DeletionPropagation{metav1.DeletePropagationOrphan, metav1.DeletePropagationBackground} {
				t.Run(why+", "+name+", "+string(how), func(t *testing.T) {
					w := newWorld(t)
					c.before(w)
					want[0].Adopt = true
					client := w.Intercept(func(call reconciletest.Call, do func() error) error {
						if call.Kind == "ConfigMap" && (call.Verb == reconciletest.Create || call.Verb == reconciletest.Patch) {
							return refusal
						}
						return do()
					})
					for range 3 {
						_, err := w.try(client, want...)
						require.Error(t, err)
						assert.False(t, reconcilekit.IsTerminal(err))
					}
					had := []bool{w.has(far), w.has(want[1].Object)}

					w.deleteOwner(how, want...)
					if how != metav1.DeletePropagationOrphan {
						had = []bool{had[0] && !c.goes, false}
					}
					assert.Equal(t, had, []bool{w.has(far), w.has(want[1].Object)})
				})
			}
		}
	}
}

// deleteOwner lets the garbage collector do its part before the operator sees the deletion.
func (w *world) deleteOwner(how metav1.DeletionPropagation, want ...children.Child) {
	require.NoError(w.t, w.DeleteWith(w.t.Context(), get(w, w.owner), how))
	require.NoError(w.t, w.Settle(w.t.Context(), nil))
	w.settle(want...)
	require.False(w.t, w.has(w.owner))
}

func TestChildrenGoWithANewOwnerWhereverItsFirstPassIsCutShort(t *testing.T) {
	kind, far := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Shop"}, clusterRole("r")
	for wants, want := range map[string][]children.Child{"nothing": nil, "the same": of(far), "another": of(clusterRole("second"))} {
		for _, forced := range []bool{false, true} {
			for writes := range 6 {
				t.Run(fmt.Sprint("it wants ", wants, ", writes: ", writes, ", forced out: ", forced), func(t *testing.T) {
					w, left := newWorld(t), writes
					w.settle(of(far)...)
					w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
					w.deleteOwner(metav1.DeletePropagationBackground)
					require.NoError(t, w.Create(t.Context(), custom("Shop", "prod", "shop", "{}")))
					_, _ = w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
						if left == 0 {
							return errors.New("it has crashed")
						}
						if call.Verb != reconciletest.Get && call.Verb != reconciletest.List {
							left--
						}
						return do()
					}), want...)

					if forced {
						w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
					}
					w.deleteOwner(metav1.DeletePropagationBackground, want...)
					require.NoError(t, children.ReleaseMarkers(t.Context(), w, kind, ""))
					assert.Equal(t, []bool{false, false}, []bool{w.has(far), w.has(clusterRole("second"))})
					assert.Empty(t, w.markers())
				})
			}
		}
	}
}

func TestOrphaningIsKnownThoughTheNamespaceIsDeletedNext(t *testing.T) {
	far, near := clusterRole("r"), secret("s", "x")
	for name, want := range map[string][]children.Child{"alone": of(far), "beside a child with a reference": of(far, near)} {
		for _, orphaned := range []bool{true, false} {
			w := newWorld(t)
			w.settle(want...)
			if orphaned {
				require.NoError(t, w.DeleteWith(t.Context(), get(w, w.owner), metav1.DeletePropagationOrphan))
				require.NoError(t, w.Settle(t.Context(), nil))
			}
			for _, obj := range append(w.markers(), near, w.owner) {
				if w.has(obj) {
					w.remove(obj)
				}
			}
			w.settle(want...)
			assert.Equal(t, []bool{false, orphaned}, []bool{w.has(w.owner), w.has(far)}, name)
			assert.Empty(t, w.markers(), name)
		}
	}
}

func TestTheMarkerLeavesTheLastOfAQuotaToAChild(t *testing.T) {
	far, config := clusterRole("r"), configMap("config")
	for name, want := range map[string][]children.Child{"it is listed first": of(config, far), "it is listed last": of(far, secret("s", "x"), config)} {
		w, made := newWorld(t), 0
		client := w.Intercept(func(call reconciletest.Call, do func() error) error {
			if call.Kind == "ConfigMap" && call.Verb == reconciletest.Create {
				if made++; made > 1 {
					return apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "", errors.New("exceeded quota"))
				}
			}
			return do()
		})
		for range 2 {
			_, err := w.try(client, want...)
			assert.ErrorContains(t, err, "exceeded quota", name)
		}
		assert.Equal(t, []bool{true, false}, []bool{w.has(config), w.has(far)}, name)
	}
}

func TestAMarkerIsReleasedOnlyIfItsOwnerIsGone(t *testing.T) {
	forceOut := func(w *world) {
		w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
		w.remove(w.owner)
	}
	for name, c := range map[string]struct {
		mishap   func(w *world, marker object) object
		released bool
	}{
		"all is well":        {mishap: func(_ *world, marker object) object { return marker }},
		"someone deleted it": {mishap: func(w *world, marker object) object { w.remove(marker); return marker }},
		"the owner is orphaning": {mishap: func(w *world, marker object) object {
			require.NoError(w.t, w.DeleteWith(w.t.Context(), get(w, w.owner), metav1.DeletePropagationOrphan))
			return marker
		}},
		"the owner was forced out": {released: true, mishap: func(w *world, marker object) object { forceOut(w); return marker }},
		"another has its name, and nothing to take over": {released: true, mishap: func(w *world, marker object) object {
			forceOut(w)
			w.remove(clusterRole("r"))
			require.NoError(w.t, w.Create(w.t.Context(), custom("Shop", "prod", "shop", "{}")))
			return marker
		}},
		"it is a copy, beside a copy of the owner": {released: true, mishap: func(w *world, marker object) object {
			marker.SetUID("")
			marker.SetResourceVersion("")
			marker.SetOwnerReferences(nil)
			require.NoError(w.t, w.Create(w.t.Context(), in("clone", marker)))
			require.NoError(w.t, w.Create(w.t.Context(), custom("Shop", "clone", "shop", "{}")))
			return marker
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.settle(of(clusterRole("r"))...)
			marker, kind := c.mishap(w, w.markers()[0]), schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Shop"}
			require.NoError(t, w.Settle(t.Context(), nil))
			isHeld := func() bool { return w.has(marker) && len(get(w, marker).GetFinalizers()) > 0 }

			require.NoError(t, children.ReleaseMarkers(t.Context(), w, kind.GroupVersion().WithKind("Other"), ""))
			_ = children.ReleaseMarkers(t.Context(), w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Verb == reconciletest.List || call.Verb == reconciletest.Patch && marker.GetNamespace() == "prod" {
					return do()
				}
				return errors.New("no answer")
			}), kind, "")
			require.True(t, isHeld(), "neither by another kind's operator nor on doubt")

			require.NoError(t, children.ReleaseMarkers(t.Context(), w, kind, ""))
			assert.Equal(t, []bool{!c.released, !c.released}, []bool{isHeld(), w.has(marker)})
		})
	}
}

func TestChildrenGoThoughTheOwnersFinalizerIsForcedOff(t *testing.T) {
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Shop"}
	far, kept := []object{clusterRole("r"), in("other", configMap("a")), custom("Widget", "other", "w", "{}")}, in("other", claim("data", "1Gi"))
	for name, c := range map[string]struct {
		how       metav1.DeletionPropagation
		list      string
		fault     error
		successor bool
		stay      bool
	}{
		"in the background":        {how: metav1.DeletePropagationBackground},
		"in the foreground":        {how: metav1.DeletePropagationForeground},
		"in a named list":          {how: metav1.DeletePropagationBackground, list: "second"},
		"after an outage":          {how: metav1.DeletePropagationBackground, fault: errors.New("no answer")},
		"the operator may not":     {how: metav1.DeletePropagationBackground, fault: apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), stay: true},
		"they were orphaned":       {how: metav1.DeletePropagationOrphan, stay: true},
		"a new owner has its name": {how: metav1.DeletePropagationBackground, successor: true, stay: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.opts.Name = c.list
			w.settle(of(far[0])...)
			w.settle(of(append(far, kept)...)...)
			copied := get(w, far[0])
			copied.SetName("copy")
			copied.SetUID("")
			copied.SetResourceVersion("")
			require.NoError(t, w.Create(t.Context(), copied))

			require.NoError(t, w.DeleteWith(t.Context(), get(w, w.owner), c.how))
			require.NoError(t, w.Settle(t.Context(), nil))
			w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
			require.NoError(t, w.Settle(t.Context(), nil))
			if c.successor {
				require.NoError(t, w.Create(t.Context(), custom("Shop", "prod", "shop", "{}")))
			}
			if c.fault != nil {
				require.Error(t, children.ReleaseMarkers(t.Context(), w.Intercept(func(call reconciletest.Call, do func() error) error {
					if call.Verb == reconciletest.Delete && call.Key.Namespace != "prod" {
						return c.fault
					}
					return do()
				}), kind, ""))
			}
			require.NoError(t, children.ReleaseMarkers(t.Context(), w, kind, ""))
			for _, obj := range far {
				assert.Equal(t, c.stay, w.has(obj), obj.GetName())
			}
			assert.True(t, w.has(kept) && w.has(copied))
			if c.successor {
				w.settle(of(far...)...)
				w.settle()
			}
			assert.Empty(t, w.markers())
		})
	}
}

func TestANewOwnerPrunesWhatOnlyTheEarlierOnesMarkerLeadsTo(t *testing.T) {
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Shop"}
	far, kept := []object{clusterRole("r"), custom("Widget", "other", "w", "{}")}, in("other", claim("data", "1Gi"))
	for name, want := range map[string][]children.Child{
		"it wants nothing":                nil,
		"it wants nothing elsewhere":      of(configMap("near")),
		"it wants another kind elsewhere": of(in("third", secret("s", "x"))),
		"it wants one of them":            of(far[0]),
	} {
		for order, c := range map[string]struct{ syncsFirst, outage bool }{
			"Sync is first": {syncsFirst: true}, "Sync is last": {}, "Sync is first, in an outage": {true, true}, "Sync is last, in an outage": {outage: true},
		} {
			t.Run(name+", "+order, func(t *testing.T) {
				w := newWorld(t)
				w.opts.Name = "main"
				w.settle(of(append(far, kept)...)...)
				w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
				w.remove(w.owner)
				require.NoError(t, w.Settle(t.Context(), nil))
				require.NoError(t, w.Create(t.Context(), custom("Shop", "prod", "shop", "{}")))
				client := w.Intercept(func(call reconciletest.Call, do func() error) error {
					if c.outage && call.Kind == "Widget" {
						return errors.New("no answer")
					}
					return do()
				})
				if c.syncsFirst {
					w.persist(client, want...)
					assert.True(t, len(want) == 0 || w.has(want[0].Object), "a kind that is not wanted holds up no write")
				}
				_ = children.ReleaseMarkers(t.Context(), client, kind, "")
				require.NoError(t, children.ReleaseMarkers(t.Context(), w, kind, ""))
				w.settle(want...)
				w.silent(want...)
				assert.Equal(t, []bool{len(want) > 0 && want[0].Object == far[0], false, true}, []bool{w.has(far[0]), w.has(far[1]), w.has(kept)})

				w.remove(w.owner)
				w.settle(want...)
				assert.Empty(t, w.markers())
			})
		}
	}
}

func TestChildrenGoThoughTheNewOwnerIsDeletedBeforeItTakesThemOver(t *testing.T) {
	w, far, kind := newWorld(t), clusterRole("r"), schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Shop"}
	w.settle(of(far)...)
	w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
	w.remove(w.owner)
	require.NoError(t, w.Settle(t.Context(), nil))
	require.NoError(t, w.Create(t.Context(), custom("Shop", "prod", "shop", "{}")))
	require.NoError(t, children.ReleaseMarkers(t.Context(), w, kind, ""))
	w.remove(w.owner)
	require.NoError(t, children.ReleaseMarkers(t.Context(), w, kind, ""))
	assert.False(t, w.has(far))
	assert.Empty(t, w.markers())
}

func TestChildrenGoWithANewOwnerHoweverFarItHasGot(t *testing.T) {
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Shop"}
	far, kept := []object{clusterRole("r"), custom("Widget", "other", "w", "{}")}, in("other", claim("data", "1Gi"))
	for wants, want := range map[string][]children.Child{"nothing": nil, "the same": of(far...), "another": of(clusterRole("second"))} {
		for name, c := range map[string]struct{ passes, told, forced bool }{
			"it has had no pass":                       {},
			"it has only been told of them":            {told: true},
			"it could not take them over":              {passes: true},
			"it could not, and is forced out, as well": {passes: true, forced: true},
		} {
			for _, how := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
				t.Run("it wants "+wants+", "+name+", "+string(how), func(t *testing.T) {
					w := newWorld(t)
					w.settle(of(append(far, kept)...)...)
					w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
					w.remove(w.owner)
					require.NoError(t, w.Settle(t.Context(), nil))
					heir := custom("Shop", "prod", "shop", "{}")
					heir.SetFinalizers([]string{children.Finalizer(w.opts)}) // as in an exported manifest
					require.NoError(t, w.Create(t.Context(), heir))
					if c.told {
						require.NoError(t, children.ReleaseMarkers(t.Context(), w, kind, ""))
					}
					if c.passes {
						w.persist(w.Intercept(func(call reconciletest.Call, do func() error) error {
							if call.Verb == reconciletest.Patch && call.Key.Namespace != "prod" {
								return errors.New("no answer")
							}
							return do()
						}), want...)
					}

					require.NoError(t, w.DeleteWith(t.Context(), get(w, w.owner), how))
					require.NoError(t, w.Settle(t.Context(), nil))
					if c.forced {
						w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
					}
					w.settle(want...)
					require.False(t, w.has(w.owner))
					require.NoError(t, children.ReleaseMarkers(t.Context(), w, kind, ""))
					orphaned := c.passes && how == metav1.DeletePropagationOrphan // before a pass, they were not its to orphan
					assert.Equal(t, []bool{orphaned, orphaned, true}, []bool{w.has(far[0]), w.has(far[1]), w.has(kept)})
					assert.Empty(t, w.markers())
				})
			}
		}
	}
}

func TestReleaseMarkersSparesWhatANewOwnerTakesOverMeanwhile(t *testing.T) {
	w, want := newWorld(t), of(clusterRole("r"))
	w.settle(want...)
	w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
	w.remove(w.owner)
	require.NoError(t, w.Settle(t.Context(), nil))
	_ = children.ReleaseMarkers(t.Context(), w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Kind == "ClusterRole" && !w.has(w.owner) {
			require.NoError(t, w.Create(t.Context(), custom("Shop", "prod", "shop", "{}")))
			w.sync(want...)
		}
		return do()
	}), w.owner.GetObjectKind().GroupVersionKind(), "")
	assert.True(t, w.has(want[0].Object))
	assert.Len(t, w.markers(), 1)
}

func TestOrphanedChildrenStayThoughTheMarkerWasNeverNotedAndIsDeleted(t *testing.T) {
	w, want := newWorld(t), of(clusterRole("r"))
	client := w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Kind == "Shop" && call.Verb == reconciletest.Patch && w.has(want[0].Object) {
			return errors.New("it has crashed")
		}
		return do()
	})
	w.persist(client, want...)
	w.remove(w.markers()[0])
	require.NoError(t, w.DeleteWith(t.Context(), get(w, w.owner), metav1.DeletePropagationOrphan))
	require.NoError(t, w.Settle(t.Context(), nil))
	w.persist(client, want...)
	w.settle(want...)
	require.NoError(t, children.ReleaseMarkers(t.Context(), w, w.owner.GetObjectKind().GroupVersionKind(), ""))
	assert.Equal(t, []bool{false, true}, []bool{w.has(w.owner), w.has(want[0].Object)})
	assert.Empty(t, w.markers())
}
