package ctrlkit

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/pool"
)

func syncList(name string, objects ...reconcilekit.Object) storeFunc {
	return func(ctx context.Context, p *Pass, _ *store) error {
		_, err := p.SyncChildren(ctx, children.Of(objects...), children.Options{Name: name})
		return err
	}
}

func mark(conditionType string, status metav1.ConditionStatus) storeFunc {
	return func(_ context.Context, p *Pass, _ *store) error {
		p.Mark(conditionType, status, "Because", "so")
		return nil
	}
}

// licensed marks a condition, so that Ready has something to go by, and then takes the steps.
func licensed(steps ...storeFunc) *Controller {
	return For(storeKind, func(ctx context.Context, p *Pass, s *store) (err error) {
		p.Mark("Licensed", metav1.ConditionTrue, "Licensed", "")
		for _, step := range steps {
			err = errors.Join(err, step(ctx, p, s))
		}
		return err
	})
}

func TestASyncThatIsLeftOutKeepsReadyFromBeingTrue(t *testing.T) {
	members := func(replicas int32) storeFunc {
		return func(ctx context.Context, p *Pass, s *store) error {
			s.Spec.Replicas = &replicas
			return syncMembers(ctx, p, s)
		}
	}
	shard := func(replicas int32) storeFunc {
		return func(ctx context.Context, p *Pass, _ *store) error {
			set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: "shard"}, Spec: newStore("", replicas).Spec}
			_, err := p.SyncInstanceSet(ctx, set, &instanceset.InstanceSetStatus{}, instanceset.Options{})
			return err
		}
	}
	pools := func(want ...adapter.Pool) storeFunc {
		return func(ctx context.Context, p *Pass, s *store) error {
			set := &adapter.YurtAppSet{}
			spec := appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}, Template: s.Spec.Template}
			spec.Template.Labels = spec.Selector.MatchLabels
			set.Spec.Selector, set.Spec.Topology.Pools = spec.Selector, want
			set.Spec.WorkloadTemplate.DeploymentTemplate = &pool.DeploymentTemplateSpec{Spec: spec}
			_, err := p.SyncYurtAppSet(ctx, set, &adapter.YurtAppSetStatus{}, adapter.Options{})
			return err
		}
	}
	drop := func(_ context.Context, _ *Pass, s *store) error { s.Status.Members = nil; return nil }
	other := syncList("other", configMap("other"))
	for _, tc := range []struct {
		name          string
		on, off, rest storeFunc
		message       string
	}{
		{"the list", syncList("", configMap("a")), syncList(""), drop, "list of children: .*an empty list"},
		{"the list, beside another", syncList("", configMap("a")), syncList(""), other, "list of children: .*an empty list"},
		{"a list that failed", syncList("", configMap("strangers")), syncList(""), drop, "list of children: .*an empty list"},
		{"a list that was invalid", syncList("", configMap("")), syncList(""), drop, "list of children: .*an empty list"},
		{"a named list", syncList("extra", configMap("a")), syncList("extra"), other, "children extra: .*an empty list"},
		{"a set whose status is dropped", members(2), members(0), drop, "instance set db: .*zero replicas"},
		{"a set whose status is elsewhere", shard(1), shard(0), other, "instance set shard: .*zero replicas"},
		{"a set of pools", pools(adapter.Pool{Name: "a"}), pools([]adapter.Pool{}...), other, "set of pools db: .*an empty list"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRig(t, newStore("db", 1), configMap("strangers"))
			_, _ = r.pass(licensed(tc.on), "db") // one pass is enough to leave objects behind
			r.settle(licensed(tc.rest), "db")
			assert.Regexp(t, "^Unknown NotSynced: .*"+tc.message, r.condition("db", conditions.Ready))

			r.settle(licensed(tc.off, tc.rest), "db")
			r.settle(licensed(tc.rest), "db")
			assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
			assert.Regexp(t, "^(True|$)", r.condition("db", children.ConditionChildrenReady))
			assert.Regexp(t, "^(True Tracked: children/other)?$", r.condition("db", conditionTracked))
			var left appsv1.DeploymentList
			require.NoError(t, r.List(t.Context(), "", labels.Everything(), &left))
			assert.Empty(t, left.Items)
		})
	}
	t.Run("a missing list of pools deletes nothing, and so turns nothing off", func(t *testing.T) {
		r := newRig(t, newStore("db", 1))
		r.settle(licensed(pools(adapter.Pool{Name: "a"}), other), "db")
		r.settle(licensed(pools(), other), "db")
		r.settle(licensed(other), "db")
		assert.Regexp(t, "^Unknown NotSynced: .*set of pools db", r.condition("db", conditions.Ready))
	})
}

func TestTheConditionNamesWhatEveryListMadeOnlyOnce(t *testing.T) {
	generate := func(name string) storeFunc {
		return func(ctx context.Context, p *Pass, _ *store) error {
			login := children.Child{Object: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}, CreateOnce: true}
			_, err := p.SyncChildren(ctx, []children.Child{login}, children.Options{Name: name})
			return err
		}
	}
	r := newRig(t, newStore("db", 1), configMap("strangers"))
	r.settle(licensed(generate("a"), syncList("worse", configMap("strangers")), generate("b")), "db")
	assert.Regexp(t, "^False NameTaken: .*; made only once: Secret shop/a; made only once: Secret shop/b$", r.condition("db", children.ConditionChildrenReady))
}

func TestAnotherControllersListIsNotOursToSync(t *testing.T) {
	r := newRig(t, newStore("db", 1))
	_, err := children.Sync(t.Context(), r.Cluster, r.stored("db"), children.Of(configMap("backup")), children.Options{Name: "backup"})
	require.NoError(t, err)
	r.settle(For(storeKind, syncStore), "db")
	assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
}

func TestAMarkThatIsNotRepeatedLapses(t *testing.T) {
	r := newRig(t, newStore("db", 1))
	theirs := map[string]any{"type": "Audited", "status": "False", "reason": "Because", "message": "so", "observedGeneration": int64(1), "lastTransitionTime": "2020-01-01T00:00:00Z"}
	r.editStatus("db", func(status map[string]any) { status["conditions"] = []any{theirs} })
	r.settle(licensed(mark("Up", "False"), mark("BackedUp", "Unknown")), "db")

	_, err := r.pass(licensed(func(context.Context, *Pass, *store) error { return errors.New("down") }), "db")
	require.Error(t, err)
	assert.Equal(t, "False Because: so", r.condition("db", "Up"), "a pass that failed may not have come to it")

	r.settle(licensed(), "db")
	assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
	assert.Empty(t, r.condition("db", "Up")+r.condition("db", "BackedUp")+r.condition("db", conditionTracked))
	assert.Contains(t, statusOf(r.stored("db").Object)["conditions"], theirs)
}

func TestAMarkCannotReplaceAPlannersCondition(t *testing.T) {
	r := newRig(t, newStore("db", 1))
	_, err := r.pass(For(storeKind, func(ctx context.Context, p *Pass, o *owner[instanceset.InstanceSetStatus]) error {
		p.Mark(instanceset.ConditionInstancesReady, metav1.ConditionTrue, "Fine", "")
		_, err := p.SyncInstanceSet(ctx, &instanceset.InstanceSet{Spec: o.Spec}, &o.Status, instanceset.Options{})
		return err
	}), "db")
	require.ErrorContains(t, err, "InstancesReady")
	assert.Regexp(t, "^False InvalidSpec", r.condition("db", conditions.Ready))
	assert.Regexp(t, "^False", r.condition("db", instanceset.ConditionInstancesReady))
}

func TestAFailedChildStallsItsOwner(t *testing.T) {
	r, health := newRig(t, newStore("db", 1)), children.Failed
	c := licensed(syncMembers, func(ctx context.Context, p *Pass, _ *store) error {
		judge := func(reconcilekit.Object) (children.Health, string) { return health, "out of tries" }
		_, err := p.SyncChildren(ctx, []children.Child{{Object: configMap("a"), Health: judge}}, children.Options{})
		return err
	})
	_, err := r.pass(c, "db") // the set is still reconciling
	require.NoError(t, err)
	assert.Regexp(t, "^True Failed: .*out of tries", r.condition("db", conditions.Stalled))
	assert.Regexp(t, "^False Failed: .*out of tries", r.condition("db", conditions.Ready))
	assert.Empty(t, r.condition("db", conditions.Reconciling))

	health = children.Progressing
	r.settle(c, "db")
	assert.Empty(t, r.condition("db", conditions.Stalled))
	assert.Regexp(t, "^True Progressing", r.condition("db", conditions.Reconciling))
}

func TestMembersHealWhileTheirConfigurationIsRefused(t *testing.T) {
	r, config := newRig(t, newStore("db", 2)), configMap("db")
	c := For(storeKind, func(ctx context.Context, p *Pass, s *store) error {
		synced, _ := p.SyncChildren(ctx, children.Of(config), children.Options{})
		digest, err := synced.Digest(config)
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&s.Spec.Template.ObjectMeta, children.DigestAnnotation, digest)
		return syncMembers(ctx, p, s)
	})
	pod := func(name string) *corev1.Pod {
		var pod corev1.Pod
		require.NoError(t, r.Get(t.Context(), key(name), &pod))
		return &pod
	}
	r.settle(c, "db")
	kept := pod("db-1")
	config.Data["k"] = "new"
	r.refuse("patch configmaps", testserver.Forbidden)
	require.NoError(t, r.Delete(t.Context(), pod("db-0")))
	for range 5 {
		_, _ = r.Step(t.Context())
		_, err := r.pass(c, "db")
		require.Error(t, err)
	}
	assert.Equal(t, kept.Annotations[children.DigestAnnotation], pod("db-0").Annotations[children.DigestAnnotation])
	assert.Equal(t, kept.UID, pod("db-1").UID)
	assert.Regexp(t, "^False", r.condition("db", conditions.Ready))

	r.Before(nil)
	r.settle(c, "db")
	assert.NotEqual(t, kept.UID, pod("db-1").UID)
}
