package children_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const (
	jobPassed = `{"conditions":[{"type":"Complete","status":"True"}]}`
	jobFailed = `{"conditions":[{"type":"Failed","status":"True"}]}`
)

// migrated is a release whose Deployment comes after a Job, and whose Service after that.
func migrated(version string) []children.Child {
	migrate, app := job("migrate", "app:"+version), deployment("app", "app:"+version)
	app.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "ONLY_IN_" + version}}
	return []children.Child{{Object: migrate, Recreate: true}, after(app, migrate),
		after(service("app", corev1.ServicePort{Port: 80}), app), after(configMap("announce", "version", version), app)}
}

func (w *world) migrate(version, outcome string) children.Result {
	w.t.Helper()
	w.settle(migrated(version)...)
	w.report(job("migrate", ""), outcome)
	return w.settle(migrated(version)...)
}

func TestAChildThatIsDeletedWhileItWaitsComesBack(t *testing.T) {
	app, front, announce := deployment("app", ""), service("app"), configMap("announce")
	for name, c := range map[string]struct {
		outcome, version string
		lost             object
		foreground       bool
		withJob          bool
	}{
		"a Deployment, after a failed Job":     {outcome: jobFailed, version: "2", lost: app},
		"a Deployment, after a running Job":    {outcome: `{}`, version: "2", lost: app},
		"a Deployment, in the foreground":      {outcome: jobFailed, version: "2", lost: app, foreground: true},
		"a Service, after a failed Job":        {outcome: jobFailed, version: "2", lost: front},
		"a Service, after a failed Deployment": {outcome: jobPassed, version: "bad", lost: front},
		"a ConfigMap with a change":            {outcome: jobFailed, version: "2", lost: announce},
		"the same, after a failed Deployment":  {outcome: jobPassed, version: "bad", lost: announce},
		"a Deployment, with the Job":           {outcome: jobFailed, version: "2", lost: app, withJob: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NeverReady(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "app:bad" })
			w.migrate("1", jobPassed)
			w.migrate(c.version, c.outcome)
			w.silent(migrated(c.version)...)
			content := func() string { return w.field(c.lost, "spec", "template") + w.field(c.lost, "data") }
			before := content()
			if c.withJob {
				w.remove(job("migrate", ""))
			}
			if c.foreground {
				require.NoError(t, w.DeleteWith(t.Context(), get(w, c.lost), metav1.DeletePropagationForeground))
			} else {
				w.remove(c.lost)
			}

			assert.NotEqual(t, metav1.ConditionTrue, w.settle(migrated(c.version)...).Condition.Status)
			assert.Equal(t, before, content())
			w.silent(migrated(c.version)...)

			assert.Equal(t, metav1.ConditionTrue, w.migrate("3", jobPassed).Condition.Status)
			assert.Equal(t, []corev1.EnvVar{{Name: "ONLY_IN_3"}}, get(w, app).Spec.Template.Spec.Containers[0].Env)
			for _, holder := range []object{app, front, job("migrate", "")} {
				assert.NotContains(t, w.field(holder, "metadata", "annotations"), "copies")
			}
		})
	}
}

func TestOnlyWhatWasStoredLastComesBack(t *testing.T) {
	w, app := newWorld(t), deployment("app", "")
	w.migrate("1", jobFailed)
	assert.False(t, w.has(app), "it has never existed")

	w.migrate("2", jobPassed)
	w.migrate("3", jobFailed)
	w.edit(app, `{"spec":{"replicas":7}}`)
	w.migrate("4", jobFailed)
	w.remove(app)
	w.settle(migrated("4")...)
	restored := get(w, app)
	assert.Equal(t, "app:2", restored.Spec.Template.Spec.Containers[0].Image)
	assert.EqualValues(t, 7, restored.Status.AvailableReplicas)
}

func TestAJobHoldsNoCopyOfAnotherNamespacesWorkload(t *testing.T) {
	w := newWorld(t)
	for _, version := range []string{"1", "2"} {
		migrate := job("migrate", "app:"+version)
		want := []children.Child{{Object: migrate, Recreate: true}, after(in("far", deployment("app", "far:"+version)), migrate)}
		w.settle(want...)
		assert.NotContains(t, w.field(migrate, "metadata", "annotations"), "far:")
		w.report(migrate, jobPassed)
		w.settle(want...)
	}
}

func TestAWaitingChildComesBackUnderEveryFault(t *testing.T) {
	shop := func() *unstructured.Unstructured { return custom("Shop", "prod", "shop", `{"version":"1"}`) }
	finish := func(outcome batchv1.JobConditionType) reconciletest.Action {
		return reconciletest.Action{Name: string(outcome), Do: func(ctx context.Context, c *reconciletest.Cluster) error {
			migrate := job("migrate", "")
			if err := c.Get(ctx, child.KeyOf(migrate), migrate); err != nil {
				return err
			}
			migrate.Status.Conditions = []batchv1.JobCondition{{Type: outcome, Status: corev1.ConditionTrue}}
			return c.UpdateStatus(ctx, migrate)
		}}
	}
	explore(t, reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster { return reconciletest.NewCluster(shop()) },
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			return func(ctx context.Context) (time.Duration, error) {
				owner := shop()
				if err := env.Client.Get(ctx, child.KeyOf(owner), owner); err != nil {
					return 0, err
				}
				version, _, _ := unstructured.NestedString(owner.Object, "spec", "version")
				result, err := children.Sync(ctx, env.Client, owner, migrated(version)[:2], children.Options{Clock: env.Clock})
				return result.RequeueAfter, err
			}
		},
		Steps: []reconciletest.Action{
			finish(batchv1.JobComplete),
			{Name: "release", Do: func(ctx context.Context, c *reconciletest.Cluster) error {
				return c.Patch(ctx, shop(), types.MergePatchType, []byte(`{"spec":{"version":"2"}}`))
			}},
			finish(batchv1.JobFailed),
			{Name: "delete", Do: func(ctx context.Context, c *reconciletest.Cluster) error { return c.Delete(ctx, deployment("app", "")) }},
		},
		Check: func(ctx context.Context, c *reconciletest.Cluster) error {
			app := deployment("app", "")
			if err := c.Get(ctx, child.KeyOf(app), app); err != nil {
				return err
			}
			if image := app.Spec.Template.Spec.Containers[0].Image; image != "app:1" {
				return fmt.Errorf("it runs %s", image)
			}
			return nil
		},
	})
}
