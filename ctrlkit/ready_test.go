package ctrlkit

import (
	"context"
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
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/workload"
)

type storeFunc = func(context.Context, *Pass, *store) error

// Each case follows a Ready owner's edit with one pass.
func TestReadyJoinsAllThatAPassFound(t *testing.T) {
	then := func(more storeFunc) storeFunc {
		return func(ctx context.Context, p *Pass, s *store) error {
			return errors.Join(syncStore(ctx, p, s), more(ctx, p, s))
		}
	}
	fails := func(err error) storeFunc { return func(context.Context, *Pass, *store) error { return err } }
	marks := func(conditionType string, status metav1.ConditionStatus) storeFunc {
		return func(_ context.Context, p *Pass, _ *store) error {
			p.Mark(conditionType, status, "Because", "so")
			return nil
		}
	}
	second := func(name string, replicas int32) storeFunc {
		return func(ctx context.Context, p *Pass, _ *store) error {
			set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: newStore("", replicas).Spec}
			_, _ = p.SyncInstanceSet(ctx, set, &instanceset.InstanceSetStatus{}, instanceset.Options{})
			return nil
		}
	}
	list := func(name string, obj reconcilekit.Object) storeFunc {
		return func(ctx context.Context, p *Pass, _ *store) error {
			_, _ = p.SyncChildren(ctx, children.Of(obj), children.Options{Name: name})
			return nil
		}
	}
	const done, retried, stalled = "", conditions.Reconciling, conditions.Stalled
	for _, tc := range []struct {
		name      string
		reconcile storeFunc
		ready     string // a regular expression
		outcome   string
	}{
		{"all is well", then(marks("BackedUp", "True")), "^True", done},
		{"a mark is False", then(marks("BackedUp", "False")), "^False Because: so", done},
		{"a mark is Unknown", then(marks("BackedUp", "Unknown")), "^Unknown Because: so", done},
		{"Ready is marked", then(marks("Ready", "True")), "^False InvalidSpec.*worked out", stalled},
		{"ChildrenReady is marked", then(marks(children.ConditionChildrenReady, "True")), "^False InvalidSpec.*worked out", stalled},
		{"what is tracked is marked", then(marks(conditionTracked, "True")), "^False InvalidSpec.*worked out", stalled},
		{"a type that only the set's own status has is marked", then(marks(instanceset.ConditionInstancesReady, "True")), "^True", done},
		{"a mark has no type", then(marks("", "False")), "^False InvalidSpec.*conditionType", stalled},
		{"an error", then(fails(errors.New("down"))), "^Unknown Retrying: down", retried},
		{"a conflict", then(fails(apierrors.NewConflict(schema.GroupResource{}, "x", errors.New("lost")))), "^Unknown Retrying.*lost", retried},
		{"not yet", fails(fmt.Errorf("backup: %w", reconcilekit.ErrNotYet)), "^Unknown Waiting: backup", retried},
		{"a terminal error", fails(reconcile.TerminalError(errors.New("no"))), "^False InvalidSpec.*no", stalled},
		{"a terminal error and another", fails(errors.Join(reconcile.TerminalError(errors.New("no")), errors.New("down"))), "^Unknown Retrying", retried},
		{"a Sync is left out", marks("BackedUp", "True"), "^Unknown NotSynced.* status.members", done},
		{"nothing is done", func(_ context.Context, _ *Pass, s *store) error { s.Status.Members = nil; return nil }, "^Unknown NotSynced", done},
		{"a second set is not ready", then(second("replica", 1)), "^False .*: replica: ", done},
		{"a Sync's error is dropped", then(second("replica", -1)), "^False InvalidSpec: .*spec.replicas", stalled},
		{"two sets share a name", then(second("", 0)), "^False InvalidSpec.*a name of its own", stalled},
		{"two sets share a status", then(func(ctx context.Context, p *Pass, s *store) error {
			set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: "replica"}, Spec: s.Spec}
			_, err := p.SyncInstanceSet(ctx, set, s.Status.Members, instanceset.Options{})
			return err
		}), "^False InvalidSpec.*a status of its own", stalled},
		{"two lists share a name", then(list("", configMap("more"))), "^False InvalidSpec.*options.Name", stalled},
		{"the first of two lists is worse", func(ctx context.Context, p *Pass, s *store) error {
			return errors.Join(list("more", configMap("strangers"))(ctx, p, s), syncStore(ctx, p, s))
		}, "^False .*strangers", done},
		{"arguments are nil", func(ctx context.Context, p *Pass, _ *store) error {
			_, _ = p.SyncInstanceSet(ctx, nil, nil, instanceset.Options{})
			_, _ = p.SyncYurtAppSet(ctx, nil, nil, adapter.Options{})
			_, _ = p.SyncYurtAppDaemon(ctx, nil, nil, nil, workload.Options{})
			_, _ = p.SyncYurtAppSetV1beta1(ctx, nil, nil, nil, workload.Options{})
			return nil
		}, "^False InvalidSpec: (.*Required value.*\n?){4}", stalled},
		{"a right on finalizers is missing", fails(errors.New("forbidden: an ownerReference " + refusedFinalizers)),
			`^False MissingRight: .* update stores/finalizers in the API group "example.com"`, retried},
		{"a quota is no missing right", fails(errors.New("forbidden: exceeded quota")), "^Unknown Retrying", retried},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRig(t, newStore("db", 1), configMap("strangers"))
			r.settle(For(storeKind, syncStore), "db")
			r.patch("db", `{"spec":{"minReadySeconds":0}, "note":"a new generation"}`)
			_, err := r.pass(For(storeKind, tc.reconcile), "db")
			assert.Regexp(t, tc.ready, r.condition("db", conditions.Ready))
			assert.EqualValues(t, 2, statusOf(r.stored("db").Object)["observedGeneration"])
			assert.Equal(t, tc.outcome != done, err != nil, err)
			assert.Equal(t, tc.outcome == stalled, errors.Is(err, reconcile.TerminalError(nil)))
			assert.Equal(t, tc.outcome == stalled, r.condition("db", stalled) != "")
			assert.Equal(t, tc.outcome != stalled && tc.ready != "^True", r.condition("db", conditions.Reconciling) != "")
			assert.NotContains(t, fmt.Sprint(r.stored("db")), unstoredPrefix)
			assert.NoError(t, r.Get(t.Context(), key("db-0"), &corev1.Pod{}))
			assert.NoError(t, r.Get(t.Context(), key("db"), &corev1.ConfigMap{}))

			if strings.Contains(r.condition("db", conditionTracked), "replica") {
				r.settle(For(storeKind, then(second("replica", 0))), "db")
			}
			if strings.Contains(r.condition("db", conditionTracked), "more") {
				r.settle(For(storeKind, then(syncList("more"))), "db")
			}
			r.settle(For(storeKind, syncStore), "db")
			assert.True(t, strings.HasPrefix(r.condition("db", conditions.Ready), "True"), "nothing of the failure lingers")
		})
	}
}

func TestReadyNamesTheErrorThatHoldsItUp(t *testing.T) {
	const quota = "exceeded quota: team"
	ownStatus := func(ctx context.Context, p *Pass, o *owner[instanceset.InstanceSetStatus]) error {
		_, err := p.SyncInstanceSet(ctx, &instanceset.InstanceSet{Spec: o.Spec}, &o.Status, instanceset.Options{})
		return err
	}
	waitsAndFails := func(message, failure string) *Controller {
		return For(storeKind, func(_ context.Context, p *Pass, _ *store) error {
			p.Mark("BackedUp", metav1.ConditionFalse, "NoBackup", message)
			return errors.New(failure)
		})
	}
	for _, tc := range []struct {
		name       string
		controller *Controller
		refused    string
		ready      string // a regular expression
	}{
		{"a pod is refused", For(storeKind, syncStore), "create pods", "^False .*(db-0 has no pod yet; create Pod.*" + quota + "|create Pod.*" + quota + "; db-0 has no pod yet)$"},
		{"a revision is refused", For(storeKind, syncStore), "create controllerrevisions", "^False .*; create ControllerRevision.*" + quota + "$"},
		{"a child is refused", For(storeKind, syncStore), "create configmaps", "^False .*" + quota},
		{"the set's status is the owner's", For(storeKind, ownStatus), "create pods", "^False .*create Pod.*" + quota},
		{"the function fails", waitsAndFails("none yet", quota+"\nand more"), "nothing", "^False NoBackup: none yet; " + quota + "$"},
		{"Ready has the error already", waitsAndFails(quota, quota), "nothing", "^False NoBackup: " + quota + "$"},
		{"there is no room for the error", waitsAndFails(quota, strings.Repeat("x", maxMessage)), "nothing", "^False NoBackup: " + quota + "$"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRig(t, newStore("db", 1))
			r.refuse(tc.refused, func(request testserver.Request) error {
				return apierrors.NewForbidden(schema.GroupResource{Resource: request.Resource}, "", errors.New(quota))
			})
			for range 3 {
				r.Take()
				_, err := r.pass(tc.controller, "db")
				require.Error(t, err)
				assert.Regexp(t, tc.ready, r.condition("db", conditions.Ready))
				assert.Equal(t, 1, strings.Count(r.condition("db", conditions.Ready), quota))
			}
			assert.Zero(t, count(r.Take(), "update stores/status"), "the same failure is not written again")
		})
	}
}

func TestASyncsStatusCanBeTheOwners(t *testing.T) {
	r := newRig(t, newStore("db", 1))
	backedUp := metav1.ConditionFalse
	c := For(storeKind, func(ctx context.Context, p *Pass, o *owner[instanceset.InstanceSetStatus]) error {
		p.Mark("BackedUp", backedUp, "Backup", "none yet")
		_, err := p.SyncInstanceSet(ctx, &instanceset.InstanceSet{Spec: o.Spec}, &o.Status, instanceset.Options{})
		return err
	})
	_, err := r.pass(c, "db")
	require.NoError(t, err)
	assert.Equal(t, r.condition("db", instanceset.ConditionInstancesReady), r.condition("db", conditions.Ready))
	r.settle(c, "db")
	assert.Equal(t, "False Backup: none yet", r.condition("db", conditions.Ready))

	// The Sync finds Ready True in each pass, which must not move the time of the owner's.
	r.Take()
	c.Clock = r.Clock()
	_, err = r.pass(c, "db")
	require.NoError(t, err)
	assert.Zero(t, count(r.Take(), "update"))

	backedUp = metav1.ConditionTrue
	r.settle(c, "db")
	assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
	assert.EqualValues(t, 1, statusOf(r.stored("db").Object)["readyReplicas"])
}
