package children_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// backup returns an object as a restore would create it.
func (w *world) backup(like object) object {
	obj := get(w, like)
	obj.SetUID("")
	obj.SetResourceVersion("")
	obj.SetOwnerReferences(nil)
	obj.SetCreationTimestamp(metav1.Time{})
	return obj
}

// orphan deletes the owner alone, and creates next in its place.
func (w *world) orphan(next object, want ...children.Child) {
	require.NoError(w.t, w.DeleteWith(w.t.Context(), get(w, w.owner), metav1.DeletePropagationOrphan))
	w.settle(want...)
	require.NoError(w.t, w.Create(w.t.Context(), next))
}

func TestANewOwnerTakesOverWhatHasLeftTheList(t *testing.T) {
	stuck, extra := site{workload: "new", image: "bad"}.children(), widget("{}")
	for name, c := range map[string]struct{ midRename, restored, deleted bool }{
		"the new manifest renames":        {},
		"a rename is under way":           {midRename: true},
		"it is restored during a rename":  {midRename: true, restored: true},
		"it is deleted before that works": {midRename: true, deleted: true},
	} {
		t.Run(name, func(t *testing.T) {
			w, old, kept := newWorld(t), deployment("web", ""), []object{claim("data", "1Gi"), configMap("kept")}
			w.NeverReady(isBad)
			want := append(site{}.children(), children.Child{Object: extra}, children.Child{Object: kept[0]})
			w.settle(append(want, children.Child{Object: kept[1], Retention: children.Retain})...)
			if w.settle(want...); c.midRename {
				want = append(of(extra, kept[0]), stuck...)
				w.settle(want...)
			}
			next := object(custom("Shop", "prod", "shop", "{}"))
			if c.restored {
				next = w.backup(w.owner)
			}
			w.orphan(next, want...)
			before := []object{get(w, kept[0]), get(w, kept[1])}

			w.settle(stuck...)
			assert.Equal(t, "web web web", w.entry())
			assert.True(t, metav1.IsControlledBy(get(w, old), get(w, w.owner)))
			if c.deleted {
				w.remove(w.owner)
				w.settle(stuck...)
			} else {
				fixed := site{workload: "new"}.children()
				assert.Equal(t, metav1.ConditionTrue, w.settle(fixed...).Condition.Status)
				assert.Equal(t, "web new web", w.entry())
				w.silent(fixed...)
			}
			assert.False(t, w.has(old))
			assert.False(t, w.has(extra), "a kind that is no longer wanted")
			assert.Equal(t, before, []object{get(w, kept[0]), get(w, kept[1])})
		})
	}
}

func TestANewOwnerFindsAKindThatWasAddedLater(t *testing.T) {
	w, kept, added := newWorld(t), configMap("kept"), widget("{}")
	w.settle(of(kept)...)
	w.settle(of(kept, added)...)
	w.orphan(custom("Shop", "prod", "shop", "{}"), of(kept, added)...)
	w.settle(of(kept)...)
	assert.False(t, w.has(added))
}

func TestARestoredWorkloadIsOlderThanItsSuccessor(t *testing.T) {
	for _, namespace := range []string{"prod", "restored"} {
		t.Run(namespace, func(t *testing.T) {
			first, old, next := newWorld(t), deployment("old", "1"), deployment("new", "1")
			unready := children.Child{Object: next, Health: func(object) (children.Health, string) { return children.Progressing, "no" }}
			first.settle(of(old, secret("login", "a"))...)
			first.settle(unready)
			w := worldOf(t, custom("Shop", namespace, "shop", "{}"))
			for _, like := range []object{next, old, secret("login", "")} {
				if first.has(like) {
					require.NoError(t, w.Create(t.Context(), in(namespace, first.backup(like))))
					require.NoError(t, w.Advance(t.Context(), time.Minute))
				}
			}
			// Each cluster counts its UIDs from the same start.
			w.orphan(custom("Shop", namespace, "shop", "{}"))
			old.Namespace, next.Namespace = namespace, namespace
			w.settle(unready)
			assert.True(t, w.has(old))
			w.settle(of(next)...)
			assert.False(t, w.has(old) || w.has(in(namespace, secret("login", ""))))
		})
	}
}

func TestAnOwnerThatIsRestoredFirstWaitsForItsData(t *testing.T) {
	list := func(password string) []children.Child {
		return []children.Child{{Object: in("", secret("login", password)), CreateOnce: true}, {Object: in("", claim("data", "1Gi"))}}
	}
	for name, c := range map[string]struct {
		namespace, name string
		waits           bool
	}{
		"in its place":         {"prod", "shop", true},
		"in another namespace": {"restored", "shop", true},
		"a copy":               {"prod", "copy", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.settle(list("first")...)
			owner, data := w.backup(w.owner), []object{w.backup(secret("login", "")), w.backup(claim("data", "1Gi"))}
			for _, obj := range append(data, w.owner) {
				w.remove(obj)
			}
			w.settle()
			owner.SetName(c.name)
			w.owner = in(c.namespace, owner)
			require.NoError(t, w.Create(t.Context(), w.owner))
			result := w.settle(list("second")...)
			for i, obj := range data {
				assert.Equal(t, c.waits, result.Children[i].Reason == children.ReasonLost)
				if require.Equal(t, c.waits, !w.has(in(c.namespace, obj))); c.waits {
					require.NoError(t, w.Create(t.Context(), obj))
				}
			}
			assert.Equal(t, metav1.ConditionTrue, w.settle(list("third")...).Condition.Status)
			login := &corev1.Secret{}
			require.NoError(t, w.Get(t.Context(), child.KeyOf(data[0]), login))
			assert.Equal(t, c.waits, string(login.Data["password"]) == "first")
		})
	}
}
