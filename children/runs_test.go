package children_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func forceTTL(obj, _ object) error {
	if j, ok := obj.(*batchv1.Job); ok {
		j.Spec.TTLSecondsAfterFinished = ptr.To[int32](60)
	}
	return nil
}

// runs reports whether the Job exists and is not suspended.
func (w *world) runs(j *batchv1.Job) bool {
	return w.has(j) && !ptr.Deref(get(w, j).Spec.Suspend, false)
}

func TestAJobThatExpiresUnseenDoesNotRunAgain(t *testing.T) {
	migrate := job("migrate", "")
	for name, c := range map[string]struct {
		then    func(w *world)
		version string
		runs    bool
	}{
		"it is asked for": {func(w *world) { w.edit(w.owner, forgetNotes) }, "1", true},
		"it is changed":   {func(*world) {}, "2", true},
		"it had passed":   {func(w *world) { w.tamper(w.owner, "Progressing", "Healthy") }, "1", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.AddWebhook(forceTTL)
			w.sync(migrated("1")...)
			w.remove(migrate)
			for range 2 {
				condition := w.sync(migrated("1")...).Condition
				assert.Equal(t, "False Lost", string(condition.Status)+" "+condition.Reason)
				assert.Contains(t, condition.Message, "outcome is unknown")
			}
			assert.False(t, w.has(migrate) || w.has(deployment("app", "")))

			c.then(w)
			w.settle(migrated(c.version)...)
			assert.Equal(t, c.runs, w.runs(migrate))
			assert.Equal(t, !c.runs, w.has(deployment("app", "")))
		})
	}
}

func TestAJobThatWasNeverSentIsNotInDoubt(t *testing.T) {
	w, migrate, config := newWorld(t), job("migrate", "db:1"), configMap("config")
	w.AddWebhook(forceTTL)
	want := []children.Child{{Object: config}, after(migrate, config)}
	_, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Create {
			return errors.New("it has timed out")
		}
		return do()
	}), want...)
	require.Error(t, err)
	require.NoError(t, w.Advance(t.Context(), time.Hour))
	w.settle(want...)
	assert.True(t, w.runs(migrate))
}

// Each release's Job passes, and a forced TTL removes it a minute later.
func TestAReleaseRunsOnceAndInOrderUnderEveryFault(t *testing.T) {
	if testing.Short() {
		t.Skip("it has many histories")
	}
	shop := func() *unstructured.Unstructured { return custom("Shop", "prod", "shop", `{"version":"1"}`) }
	var ran sync.Map // the images, by cluster
	logOf := func(c *reconciletest.Cluster) string {
		log, _ := ran.LoadOrStore(c, "")
		return fmt.Sprint(log)
	}
	_, err := reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster {
			c := reconciletest.NewCluster(shop())
			c.AddWebhook(forceTTL)
			c.AddStandIn("jobs", func(ctx context.Context, jobs *reconciletest.Client) (time.Duration, error) {
				j := job("migrate", "")
				if err := jobs.Get(ctx, child.KeyOf(j), j); err != nil || ptr.Deref(j.Spec.Suspend, false) {
					return 0, child.IgnoreNotFound(err)
				}
				if j.Status.Conditions == nil {
					ran.Store(c, logOf(c)+j.Spec.Template.Spec.Containers[0].Image+" ")
					j.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: "True", LastTransitionTime: metav1.NewTime(c.Clock().Now())}}
					return time.Minute, jobs.UpdateStatus(ctx, j)
				}
				if left := time.Minute - c.Clock().Since(j.Status.Conditions[0].LastTransitionTime.Time); left > 0 {
					return left, nil
				}
				return 0, jobs.Delete(ctx, j)
			})
			return c
		},
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			return func(ctx context.Context) (time.Duration, error) {
				owner := shop()
				if err := env.Client.Get(ctx, child.KeyOf(owner), owner); err != nil {
					return 0, err
				}
				version, _, _ := unstructured.NestedString(owner.Object, "spec", "version")
				result, err := children.Sync(ctx, env.Client, owner, configured(version, version), children.Options{Clock: env.Clock})
				return result.RequeueAfter, err
			}
		},
		Steps: []reconciletest.Action{
			{Name: "wait", Do: func(ctx context.Context, c *reconciletest.Cluster) error { return c.Advance(ctx, time.Hour) }},
			{Name: "release", Do: func(ctx context.Context, c *reconciletest.Cluster) error {
				return c.Patch(ctx, shop(), types.MergePatchType, []byte(`{"spec":{"version":"2"}}`))
			}},
		},
		Invariant: func(_ context.Context, c *reconciletest.Cluster, write reconciletest.Write) error {
			if config, ok := write.After().(*corev1.ConfigMap); ok && config.Data["v"] == "2" && !strings.Contains(logOf(c), "app:2") {
				return errors.New("the configuration is ahead of its migration")
			}
			return nil
		},
		Check: func(_ context.Context, c *reconciletest.Cluster) error {
			if logOf(c) != "app:1 app:2 " {
				return fmt.Errorf("these ran: %s", logOf(c))
			}
			return nil
		},
		// Stamps, notes and digests tell of UIDs.
		Normalize: func(obj *unstructured.Unstructured) bool { return obj.GetKind() == "Secret" },
	}.Explore(t.Context())
	require.NoError(t, err)
}

func TestAJobWhoseCreateHadNoAnswerRunsOnce(t *testing.T) {
	const refused, lost, made = "refused", "lost", "made"
	for name, c := range map[string]struct {
		create string
		ttl    bool
		down   time.Duration
		runs   bool
	}{
		"it ran and expired":      {create: made, ttl: true, down: time.Hour},
		"it could have":           {create: lost, ttl: true, down: time.Hour},
		"it has not had the time": {create: lost, ttl: true, down: time.Second, runs: true},
		"it has no TTL":           {create: lost, down: time.Hour, runs: true},
		"it was refused":          {create: refused, ttl: true, down: time.Hour, runs: true},
	} {
		for _, once := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", CreateOnce ", once), func(t *testing.T) {
				w, migrate := newWorld(t), job("migrate", "db:1")
				migrate.Spec.Suspend = ptr.To(false)
				want := children.Child{Object: migrate, CreateOnce: once}
				if c.ttl {
					w.AddWebhook(forceTTL)
				}
				var crashed bool
				failing := w.Intercept(func(call reconciletest.Call, do func() error) error {
					switch {
					case crashed:
					case call.Verb != reconciletest.Create:
						return do()
					case c.create == refused:
						return refuseByName(configMap("refused"), nil)
					case c.create == made:
						require.NoError(t, do())
					}
					crashed = true
					return errors.New("it has crashed")
				})
				_, err := w.try(failing, want)
				require.Error(t, err)
				if c.create == refused {
					assert.Empty(t, w.writes(func() { _, _ = w.try(failing, want) }), "the owner is not patched for each retry")
				}
				if c.create == made {
					w.remove(migrate)
				}
				require.NoError(t, w.Advance(t.Context(), c.down))

				for range 3 {
					reason := w.sync(want).Condition.Reason
					require.True(t, c.runs || !w.runs(migrate), reason)
				}
				if assert.Equal(t, c.runs, w.runs(migrate)); !c.runs {
					assert.Contains(t, w.sync(want).Condition.Message, "may have run")
					w.edit(migrate, `{"spec":{"suspend":false}}`)
				}
				w.settle(want)
				assert.True(t, w.runs(migrate))
				w.report(migrate, jobPassed)
				w.settle(want)
				if c.ttl {
					w.remove(migrate)
				}
				assert.Equal(t, metav1.ConditionTrue, w.silent(want).Condition.Status)
			})
		}
	}
}
