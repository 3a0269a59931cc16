package children_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
)

// refuseImage is an admission rule for the images with this prefix.
func (w *world) refuseImage(kind, prefix string, onlyCreates bool) {
	w.AddWebhook(func(obj, old object) error {
		content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if strings.HasSuffix(fmt.Sprintf("%T", obj), kind) && (old == nil || !onlyCreates) && strings.Contains(fmt.Sprint(content["spec"]), "image:"+prefix) {
			return apierrors.NewForbidden(schema.GroupResource{}, obj.GetName(), errors.New("not that image"))
		}
		return nil
	})
}

// persist is settle for passes that fail.
func (w *world) persist(c reconcilekit.Client, want ...children.Child) (last children.Result) {
	for range 3 {
		require.NoError(w.t, w.Settle(w.t.Context(), func(context.Context) (time.Duration, error) {
			last, _ = w.try(c, want...)
			return 0, nil
		}))
	}
	return last
}

func TestConfigurationWaitsForAWorkloadThatIsRefused(t *testing.T) {
	const warning = "a pod that is replaced gets the new configuration"
	app := deployment("app", "")
	for name, c := range map[string]struct {
		migrates, noDryRun, createsOnly bool
		noPatches                       bool
		mishap                          object
		config, image, message          string
	}{
		"a policy":                     {config: "1 a", image: "app:1", message: "not that image"},
		"after its migration":          {migrates: true, config: "1 a", image: "app:1", message: "not that image"},
		"the ConfigMap is deleted":     {mishap: configMap("config"), config: "1 a", image: "app:1", message: "not that image"},
		"the Deployment is deleted":    {mishap: app, config: "1 a", image: "app:1", message: "not that image"},
		"a rule for creates alone":     {createsOnly: true, config: "2 b", image: "app:2"},
		"a client that tries no patch": {noPatches: true, config: "1 a", image: "app:1", message: "not that image"},
		"and a rule for creates alone": {noPatches: true, createsOnly: true, config: "2 b", image: "app:2"},
		"a client with no dry run":     {noDryRun: true, config: "2 b", image: "app:1", message: warning},
	} {
		t.Run(name, func(t *testing.T) {
			list := func(version, password string) []children.Child {
				l := configured(version, password)
				if !c.migrates {
					l[2], l[3].After = children.Child{Object: job("migrate", "same")}, nil
				}
				return l
			}
			w, want := newWorld(t), list("2", "b")
			var client reconcilekit.Client = w
			if c.noDryRun {
				client = struct{ reconcilekit.Client }{w}
			}
			if c.noPatches {
				client = struct {
					reconcilekit.Client
					reconcilekit.DryRunner
				}{w, w}
			}
			w.release(list("1", "a"), jobPassed)
			if c.createsOnly {
				w.refuseImage("Deployment", "app:", true)
			} else {
				w.refuseImage("Deployment", "app:2", false)
			}
			w.persist(client, want...)
			w.report(job("migrate", ""), jobPassed)
			if w.persist(client, want...); c.mishap != nil {
				w.remove(c.mishap)
			}
			result := w.persist(client, want...)
			assert.Equal(t, c.config, w.configuration())
			assert.Equal(t, c.image, get(w, app).Spec.Template.Spec.Containers[0].Image)
			assert.Contains(t, result.Condition.Message, c.message)
			assert.Equal(t, c.message != "", result.Condition.Status == metav1.ConditionFalse)
			if !c.noDryRun {
				assert.Empty(t, w.writes(func() { _, _ = w.try(client, want...) }))
			}

			assert.Equal(t, metav1.ConditionTrue, w.release(list("3", "c"), jobPassed).Condition.Status)
			assert.Equal(t, "3 c", w.configuration())
		})
	}
}

func TestConfigurationWaitsForARuleOnUpdates(t *testing.T) {
	list := func(version, selects string, recreate bool) []children.Child {
		config, app := configMap("config", "version", version), deployment("app", "app:1")
		app.Spec.Selector.MatchLabels = map[string]string{"app": selects}
		app.Spec.Template.Labels = app.Spec.Selector.MatchLabels
		return []children.Child{{Object: config}, {Object: app, RestartOn: []object{config}, Recreate: recreate}}
	}
	frozen := func(w *world) {
		w.AddWebhook(func(obj, old object) error {
			if app, ok := obj.(*appsv1.Deployment); ok && old != nil && !equality.Semantic.DeepEqual(app.Spec.Template.Annotations, old.(*appsv1.Deployment).Spec.Template.Annotations) {
				return apierrors.NewForbidden(schema.GroupResource{}, obj.GetName(), errors.New("no restarts today"))
			}
			return nil
		})
	}
	noCreates := func(w *world) { w.refuseImage("Deployment", "app:", true) }
	unlabel := func(w *world) {
		w.edit(deployment("app", ""), `{"metadata":{"labels":{"reconcilekit.io/child-of":null}}}`)
	}
	for name, c := range map[string]struct {
		selects, version, reason string
		recreate                 bool
		arrange                  func(*world)
	}{
		"an immutable field":            {"b", "1", children.ReasonImmutable, false, func(*world) {}},
		"and it has lost its label":     {"b", "1", children.ReasonImmutable, false, unlabel},
		"it may be recreated":           {"b", "2", "", true, func(*world) {}},
		"its replacement is refused":    {"b", "1", children.ReasonWriteFailed, true, noCreates},
		"a rule against the new digest": {"a", "1", children.ReasonWriteFailed, false, frozen},
	} {
		t.Run(name, func(t *testing.T) {
			w, want := newWorld(t), list("2", c.selects, c.recreate)
			w.settle(list("1", "a", c.recreate)...)
			c.arrange(w)
			w.persist(w, want...)
			result, err := w.try(w, want...)
			assert.Equal(t, c.version, get(w, configMap("config")).Data["version"])
			assert.Equal(t, c.reason, result.Children[1].Reason)
			assert.Equal(t, c.reason == children.ReasonImmutable, reconcilekit.IsTerminal(err))
			assert.Empty(t, w.writes(func() { _, _ = w.try(w, want...) }))
			assert.Equal(t, metav1.ConditionTrue, w.settle(list("1", "a", c.recreate)...).Condition.Status)
		})
	}
}
