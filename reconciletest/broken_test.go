package reconciletest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// Each scenario here has a reconciler with one classic bug, which a flag mends.

func seeded(objects ...reconcilekit.Object) func() *reconciletest.Cluster {
	return func() *reconciletest.Cluster { return reconciletest.NewCluster(objects...) }
}

// stateless makes a Start from a pass that keeps nothing and never asks to be requeued.
func stateless(pass func(context.Context, reconciletest.Env) error) func(reconciletest.Env) reconciletest.ReconcileFunc {
	return func(env reconciletest.Env) reconciletest.ReconcileFunc {
		return func(ctx context.Context) (time.Duration, error) { return 0, pass(ctx, env) }
	}
}

// duplicatesUnderLag wants one pod, and gives it a generated name.
func duplicatesUnderLag(mended bool) reconciletest.Scenario {
	return reconciletest.Scenario{Setup: seeded(), Start: stateless(func(ctx context.Context, env reconciletest.Env) error {
		var have corev1.PodList
		if err := env.Client.List(ctx, namespace, nil, &have); err != nil || len(have.Items) > 0 {
			return err
		}
		worker := pod("worker", "db:1")
		if !mended {
			worker.Name, worker.GenerateName = "", "worker-"
		}
		return env.Client.Create(ctx, worker)
	})}
}

// hotLoop compares whole specs, so it never stops undoing the server's defaults,
// and notes each attempt in an annotation.
func hotLoop(mended bool) reconciletest.Scenario {
	return reconciletest.Scenario{Setup: seeded(deployment("web", 1)), Start: stateless(func(ctx context.Context, env reconciletest.Env) error {
		want, have := deployment("web", 2), deployment("web", 0)
		if err := env.Client.Get(ctx, key("web"), have); err != nil {
			return err
		}
		if mended && *have.Spec.Replicas == *want.Spec.Replicas || assert.ObjectsAreEqual(want.Spec, have.Spec) {
			return nil
		}
		have.Spec = want.Spec
		if !mended {
			metav1.SetMetaDataAnnotation(&have.ObjectMeta, "replaced", have.ResourceVersion)
		}
		return env.Client.Update(ctx, have)
	})}
}

// forgetsInACrash renames a ConfigMap, holding its data in memory between the
// delete and the create.
func forgetsInACrash(mended bool) reconciletest.Scenario {
	old := configMap("old")
	old.Data = map[string]string{"password": "swordfish"}
	return reconciletest.Scenario{Setup: seeded(old), Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
		var moving map[string]string
		create := func(ctx context.Context) error {
			err := env.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: named("new"), Data: moving})
			if err == nil || apierrors.IsAlreadyExists(err) {
				moving, err = nil, nil
			}
			return err
		}
		return func(ctx context.Context) (time.Duration, error) {
			var source corev1.ConfigMap
			switch err := env.Client.Get(ctx, key("old"), &source); {
			case apierrors.IsNotFound(err) && moving != nil:
				return 0, create(ctx)
			case apierrors.IsNotFound(err):
				return 0, nil
			case err != nil:
				return 0, err
			}
			if moving = source.Data; mended {
				if err := create(ctx); err != nil {
					return 0, err
				}
			}
			return 0, env.Client.Delete(ctx, &source)
		}
	}}
}

// deletesItsSuccessor clears expired ConfigMaps by name, while a third party may
// replace one with a fresh one.
func deletesItsSuccessor(mended bool) reconciletest.Scenario {
	expired := configMap("ticket")
	expired.Labels = map[string]string{"expired": "true"}
	return reconciletest.Scenario{
		Setup: seeded(expired),
		Start: stateless(func(ctx context.Context, env reconciletest.Env) error {
			var found corev1.ConfigMapList
			err := env.Client.List(ctx, namespace, labels.SelectorFromSet(expired.Labels), &found)
			for _, item := range found.Items {
				target := configMap(item.Name)
				if mended {
					target.UID = item.UID
				}
				err = errors.Join(err, env.Client.Delete(ctx, target))
			}
			return err
		}),
		Edits: []reconciletest.Action{{Name: "renew the ticket", Do: func(ctx context.Context, c *reconciletest.Cluster) error {
			if err := c.Delete(ctx, configMap("ticket")); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
			return c.Create(ctx, configMap("ticket"))
		}}},
		Invariant: func(_ context.Context, _ *reconciletest.Cluster, w reconciletest.Write) error {
			if w.By == reconciletest.Reconciler && w.Before().GetLabels()["expired"] == "" {
				return fmt.Errorf("%s had not expired", w.Key.Name)
			}
			return nil
		},
	}
}

// overwritesAnEdit writes back what it has read, but without the resourceVersion.
func overwritesAnEdit(mended bool) reconciletest.Scenario {
	s := mirroring()
	s.Edits = []reconciletest.Action{labelCopy()}
	s.Start = stateless(func(ctx context.Context, env reconciletest.Env) error {
		source, target := configMap("source"), configMap("copy")
		err := errors.Join(env.Client.Get(ctx, key("source"), source), env.Client.Get(ctx, key("copy"), target))
		if err != nil || source.Data["a"] == target.Data["a"] {
			return err
		}
		if target.Data = source.Data; !mended {
			target.ResourceVersion = ""
		}
		return env.Client.Update(ctx, target)
	})
	return s
}

func TestHarnessCatchesBrokenReconcilers(t *testing.T) {
	for name, tt := range map[string]struct {
		scenario           func(mended bool) reconciletest.Scenario
		seed, cause, story string
	}{
		"duplicate children under lag": {duplicatesUnderLag, "lag@3", "Pod shop/worker-#2 should not exist", `fault "lag" at call 3 (list Pod shop)`},
		"a hot update loop":            {hotLoop, "undisturbed", "not quiet after 500 passes", "update Deployment shop/web (metadata.annotations.replaced)"},
		"state lost in a crash":        {forgetsInACrash, "crash@2", "ConfigMap shop/new is missing", "reconciler: delete ConfigMap shop/old"},
		"deleting a recreated object":  {deletesItsSuccessor, "edit1@2", "ticket had not expired", "a third party's edit: renew the ticket"},
		"a lost update":                {overwritesAnEdit, "edit1@5", `metadata.labels.team is absent, want "a"`, "a third party's edit: label the copy"},
	} {
		t.Run(name, func(t *testing.T) {
			broken := tt.scenario(false)
			_, err := broken.Explore(t.Context())
			var failure *reconciletest.HistoryError
			require.ErrorAs(t, err, &failure)
			assert.Equal(t, tt.seed, failure.Seed)
			assert.ErrorContains(t, errors.Unwrap(failure), tt.cause)
			assert.Contains(t, strings.Join(failure.Story, "\n"), tt.story)
			assert.Less(t, len(failure.Story), 25)

			_, replayed := broken.Replay(t.Context(), failure.Seed)
			assert.EqualError(t, replayed, err.Error())

			_, err = broken.Soak(t.Context(), 1, 200)
			require.ErrorAs(t, err, &failure)
			_, replayed = broken.Replay(t.Context(), failure.Seed)
			assert.EqualError(t, replayed, err.Error())

			report, err := tt.scenario(true).Explore(t.Context())
			require.NoError(t, err)
			assert.Greater(t, report.Histories, 5)
			assert.Equal(t, report.Histories, report.Faults, "every fault tried was injected")
			_, err = tt.scenario(true).Soak(t.Context(), 1, 200)
			assert.NoError(t, err)
		})
	}
}
