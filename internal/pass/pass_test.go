package pass_test

import (
	"cmp"
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func object(name string, uid, controller types.UID) *corev1.ConfigMap {
	obj := &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: name, UID: uid},
	}
	if controller != "" {
		obj.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "owner", UID: controller, Controller: ptr.To(true)}}
	}
	return obj
}

func always(step reconcilekit.Step) pass.Decide {
	return func(context.Context, reconcilekit.Reader) (pass.Decision, error) {
		return pass.Decision{Plan: reconcilekit.Plan{Steps: []reconcilekit.Step{step}}}, nil
	}
}

func TestOnlyDisruptivePlansAreDecidedAgain(t *testing.T) {
	for _, disruptive := range []bool{false, true} {
		cluster, failed := reconciletest.NewCluster(object("child", "c", "")), errors.New("live read failed")
		live := cluster.Lagging()
		_, _, err := pass.Pass{Client: cluster, Live: live, Owner: object("owner", "me", "")}.Run(t.Context(), func(ctx context.Context, r reconcilekit.Reader) (pass.Decision, error) {
			if r == live {
				return pass.Decision{Plan: reconcilekit.Plan{}}, failed
			}
			return always(reconcilekit.Step{Verb: reconcilekit.Delete, Object: object("child", "c", ""), Disruptive: disruptive})(ctx, r)
		})
		assert.Equal(t, disruptive, errors.Is(err, failed))
		assert.Equal(t, disruptive, len(cluster.Writes()) == 0)
	}
}

func TestALostRaceIsAWait(t *testing.T) {
	labelled := object("child", "", "")
	labelled.Labels = map[string]string{"set": "db"}
	create := func(obj reconcilekit.Object) reconcilekit.Step {
		return reconcilekit.Step{Verb: reconcilekit.Create, Object: obj}
	}
	for _, tc := range []struct {
		name   string
		stored *corev1.ConfigMap
		step   reconcilekit.Step
		err    string
	}{
		{"our own child exists", object("child", "", "me"), create(object("child", "", "me")), ""},
		{"our own unowned child exists", labelled, create(labelled), ""},
		{"the child was replaced", object("child", "new", "me"), reconcilekit.Step{Verb: reconcilekit.Delete, Object: object("child", "old", "me")}, ""},
		{"the child is gone", object("other", "", ""), reconcilekit.Step{Verb: reconcilekit.Update, Object: object("child", "", "me")}, ""},
		{"another owner has the name", object("child", "", "them"), create(object("child", "", "me")), `is controlled by ConfigMap owner (uid "them")`},
		{"a stranger has the name", object("child", "", ""), create(labelled), "was not made for this owner"},
		{"the write is refused", object("other", "", ""), create(object("Child", "", "me")), "metadata.name"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			plan, _, err := pass.Pass{Client: reconciletest.NewCluster(tc.stored)}.Run(t.Context(), always(tc.step))
			if tc.err != "" {
				assert.ErrorContains(t, err, tc.err)
				return
			}
			require.NoError(t, err)
			assert.Len(t, plan.Waits, 1)
			assert.Equal(t, pass.Soon, plan.RequeueAfter)
		})
	}
}

func TestAdoptingNeedsTheSameLiveOwner(t *testing.T) {
	terminating := object("owner", "me", "")
	terminating.DeletionTimestamp, terminating.Finalizers = ptr.To(metav1.Unix(1, 0)), []string{"example.com/hold"}
	for want, stored := range map[string]*corev1.ConfigMap{
		"":                 object("owner", "me", ""),
		"not found":        object("other", "", ""),
		"was replaced":     object("owner", "successor", ""),
		"is being deleted": terminating,
	} {
		cluster := reconciletest.NewCluster(stored, object("child", "c", ""))
		_, _, err := pass.Pass{Client: cluster, Owner: object("owner", "me", "")}.Run(t.Context(),
			func(context.Context, reconcilekit.Reader) (pass.Decision, error) {
				step := reconcilekit.Step{Verb: reconcilekit.Update, Object: object("child", "c", "me")}
				return pass.Decision{Plan: reconcilekit.Plan{Steps: []reconcilekit.Step{step}}, Adopts: true}, nil
			})
		if want == "" {
			assert.NoError(t, err)
			assert.Len(t, cluster.Writes(), 1)
		} else {
			assert.ErrorContains(t, err, want)
			assert.Empty(t, cluster.Writes())
		}
	}
}

func TestTheExportedReasonsAreTheSame(t *testing.T) {
	assert.Equal(t, pass.ReasonStaleRead, instanceset.ReasonStaleRead)
	assert.Equal(t, pass.ReasonStaleRead, pool.ReasonStaleRead)
}

func TestAClientsOwnUncachedReadsAreUsed(t *testing.T) {
	cluster := reconciletest.NewCluster()
	cache := cluster.Lagging()
	require.NoError(t, cluster.Create(t.Context(), object("child", "c", "")))
	var found []bool
	_, _, err := pass.Pass{Client: cache, Owner: object("owner", "me", "")}.Run(t.Context(), func(ctx context.Context, r reconcilekit.Reader) (pass.Decision, error) {
		seen := object("child", "", "")
		found = append(found, r.Get(ctx, child.KeyOf(seen), seen) == nil)
		return always(reconcilekit.Step{Verb: reconcilekit.Delete, Object: seen, Disruptive: true})(ctx, r)
	})
	require.NoError(t, err)
	assert.Equal(t, []bool{false, true}, found)
}

func TestAStaleOwnerDisruptsNothing(t *testing.T) {
	type meta = metav1.ObjectMeta
	deleted := ptr.To(metav1.Unix(1, 0))
	for name, c := range map[string]struct {
		given, stored meta
		stale         bool
	}{
		"current":                  {meta{UID: "u", Generation: 2}, meta{UID: "u", Generation: 2}, false},
		"edited":                   {meta{UID: "u", Generation: 1}, meta{UID: "u", Generation: 2}, true},
		"annotated":                {meta{UID: "u", ResourceVersion: "0"}, meta{UID: "u", Annotations: map[string]string{"backup": "running"}}, true},
		"labelled":                 {meta{UID: "u", ResourceVersion: "0"}, meta{UID: "u", Labels: map[string]string{"paused": "true"}}, true},
		"annotated by the library": {meta{UID: "u", ResourceVersion: "0"}, meta{UID: "u", Annotations: map[string]string{"reconcilekit.io/children": "{}"}}, false},
		"a test's, no version":     {meta{UID: "u"}, meta{UID: "u", Annotations: map[string]string{"backup": "running"}}, false},
		"replaced":                 {meta{UID: "u", Generation: 2}, meta{UID: "v", Generation: 1}, true},
		"being deleted":            {meta{UID: "u"}, meta{UID: "u", DeletionTimestamp: deleted, Finalizers: []string{"a/b"}}, true},
		"gone":                     {meta{UID: "u", ResourceVersion: "7"}, meta{Name: "other"}, true},
		"gone, as was expected":    {meta{UID: "u", ResourceVersion: "7", DeletionTimestamp: deleted}, meta{Name: "other"}, false},
		"a test's, never stored":   {meta{UID: "u", Generation: 1}, meta{Name: "other"}, false},
		"a test's, no generation":  {meta{UID: "u"}, meta{UID: "u", Generation: 2}, false},
	} {
		t.Run(name, func(t *testing.T) {
			victim := object("child", "c", "")
			owner := func(m meta) *corev1.ConfigMap {
				m.Name, m.Namespace = cmp.Or(m.Name, "owner"), victim.Namespace
				return &corev1.ConfigMap{TypeMeta: victim.TypeMeta, ObjectMeta: m}
			}
			cluster := reconciletest.NewCluster(owner(c.stored), victim)
			plan, _, err := pass.Pass{Client: cluster, Owner: owner(c.given)}.Run(t.Context(),
				always(reconcilekit.Step{Verb: reconcilekit.Delete, Object: victim, Disruptive: true}))
			require.NoError(t, err)
			assert.Equal(t, c.stale, len(cluster.Writes()) == 0)
			assert.Equal(t, c.stale, plan.RequeueAfter > 0)
		})
	}
}
