package children_test

import (
	"cmp"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestDeletionNeedsRightsOnlyWhereChildrenWereMade(t *testing.T) {
	zone := custom("Zone", "", "z", "{}")
	newer := with(zone.DeepCopy(), func(u *unstructured.Unstructured) { u.SetAPIVersion("example.com/v2") })
	secrets := func(call reconciletest.Call) bool { return call.Kind == "Secret" }
	for name, c := range map[string]struct {
		want      []children.Child
		forbidden func(reconciletest.Call) bool
		edit      string
		blocked   bool
	}{
		"a new kind":      {of(zone, secret("s", "x")), secrets, `{}`, false},
		"a lost record":   {of(zone, secret("s", "x")), secrets, `{"metadata":{"annotations":null}}`, false},
		"a new version":   {of(newer), secrets, `{}`, false},
		"a new namespace": {of(zone, in("other", configMap("a"))), func(call reconciletest.Call) bool { return call.Key.Namespace == "other" }, `{}`, false},
		"a recorded kind": {of(zone), func(call reconciletest.Call) bool { return call.Kind == "Zone" }, `{}`, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(of(zone, configMap("a"))...)
			w.edit(w.owner, c.edit)
			w.remove(w.owner)
			client := w.Intercept(func(call reconciletest.Call, do func() error) error {
				if c.forbidden(call) {
					return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
				}
				return do()
			})
			for i := 0; i < 3 && w.has(w.owner); i++ {
				_, err := w.try(client, c.want...)
				assert.Equal(t, c.blocked, err != nil, "%v", err)
			}
			assert.Equal(t, c.blocked, w.has(w.owner))
			assert.Equal(t, c.blocked, w.has(zone))
		})
	}
}

func TestAChildThatLostItsMarksGoesWithItsOwner(t *testing.T) {
	const unlabel = `{"metadata":{"labels":null}}`
	for name, c := range map[string]struct {
		child children.Child
		edit  string
		how   metav1.DeletionPropagation
		stays bool
	}{
		"its labels":           {child: children.Child{Object: clusterRole("r")}, edit: unlabel},
		"its label's value":    {child: children.Child{Object: clusterRole("r")}, edit: `{"metadata":{"labels":{"reconcilekit.io/child-of":"x"}}}`},
		"its annotations":      {child: children.Child{Object: clusterRole("r")}, edit: `{"metadata":{"annotations":null}}`},
		"in another namespace": {child: children.Child{Object: in("other", configMap("a"))}, edit: unlabel},
		"every sign of us":     {child: children.Child{Object: clusterRole("r")}, edit: `{"metadata":{"labels":null,"annotations":null}}`, stays: true},
		"retained":             {child: children.Child{Object: clusterRole("r"), Retention: children.Retain}, edit: unlabel, stays: true},
		"orphaned":             {child: children.Child{Object: clusterRole("r")}, edit: unlabel, how: metav1.DeletePropagationOrphan, stays: true},
	} {
		t.Run(name, func(t *testing.T) {
			w, want := newWorld(t), append(of(clusterRole("intact"), configMap("near")), c.child)
			w.sync(want...)
			w.edit(c.child.Object, c.edit)
			require.NoError(t, w.DeleteWith(t.Context(), get(w, w.owner), cmp.Or(c.how, metav1.DeletePropagationBackground)))
			w.settle(want...)
			assert.False(t, w.has(w.owner))
			assert.Equal(t, c.stays, w.has(c.child.Object))
		})
	}
}

func TestAnUnlabelledChildKeepsItsTurn(t *testing.T) {
	w, want := newWorld(t), []children.Child{{Object: clusterRole("r")}, after(configMap("top"), clusterRole("r"))}
	w.sync(want...)
	w.edit(configMap("top"), `{"metadata":{"labels":null}}`)
	w.remove(w.owner)
	assert.Equal(t, []string{"delete ConfigMap prod/top"}, w.writes(func() {
		assert.Positive(t, w.sync(want...).RequeueAfter, "no watch shows it go")
	}))
}

func TestAChangedJobIsRecreated(t *testing.T) {
	job := func(image string) children.Child {
		j := &batchv1.Job{ObjectMeta: named("j"), Spec: batchv1.JobSpec{Template: deployment("j", image).Spec.Template}}
		j.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		return children.Child{Object: j, Recreate: true}
	}
	w := newWorld(t)
	w.sync(job("a"))
	before := get(w, job("").Object).GetUID()
	w.sync(job("b"))
	w.sync(job("b"))
	assert.NotEqual(t, before, get(w, job("").Object).GetUID())
	assert.Contains(t, w.field(job("").Object, "spec"), `"image":"b"`)
}
