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
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// endure is settle for a list of which the server refuses a part.
func (w *world) endure(want ...children.Child) {
	w.t.Helper()
	require.NoError(w.t, w.Settle(w.t.Context(), func(context.Context) (time.Duration, error) {
		_, _ = w.try(w, want...)
		return 0, nil
	}))
}

func refuseByName(obj, _ object) error {
	if obj.GetName() == "refused" {
		return apierrors.NewForbidden(schema.GroupResource{}, "refused", errors.New("over quota"))
	}
	return nil
}

func TestAnEditToAChildThatWaitsIsPutBack(t *testing.T) {
	app := func(v string) object {
		d := deployment("app", "app:"+v)
		d.Spec.Replicas = ptr.To[int32](2)
		return d
	}
	for name, c := range map[string]struct {
		child       func(version string) object
		edit, field string
	}{
		"a scale to zero": {app, `{"spec":{"replicas":0}}`, "spec"},
		"an image":        {app, `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"app:debug"}]}}}}`, "spec"},
		"a ConfigMap":     {func(v string) object { return configMap("c", "k", v) }, `{"data":null}`, "data"},
		"a custom kind":   {func(v string) object { return widget(`{"k":"` + v + `"}`) }, `{"spec":{"k":"theirs"}}`, "spec"},
		"a wider Role": {func(v string) object {
			return with(role("get"), func(r *rbacv1.Role) { r.Labels = map[string]string{"v": v} })
		},
			`{"rules":[{"apiGroups":[""],"resources":["*"],"verbs":["*"]}]}`, "rules"},
	} {
		for _, obstacle := range []object{job("migrate", "db:2"), configMap("refused")} {
			t.Run(name+", after "+obstacle.GetName(), func(t *testing.T) {
				w, first := newWorld(t), configMap("first")
				w.AddWebhook(mirror)
				w.AddWebhook(refuseByName)
				w.settle(children.Child{Object: first}, after(c.child("1"), first))
				want := []children.Child{{Object: obstacle}, after(c.child("2"), obstacle)}
				before := w.field(c.child("1"), c.field)
				w.edit(c.child("1"), c.edit) // before any pass has seen the wait
				w.endure(want...)
				assert.Equal(t, before, w.field(c.child("1"), c.field))
			})
		}
	}
}

func TestAChildThatARefusalHoldsBackOutlastsADeletion(t *testing.T) {
	front, refused := children.Child{Object: service("app", corev1.ServicePort{Port: 80})}, configMap("refused")
	for name, want := range map[string][]children.Child{
		"of one that it comes after": {front, {Object: refused}, after(deployment("app", "app:2"), refused)},
		"of one that it restarts on": {front, {Object: refused}, {Object: deployment("app", "app:1"), RestartOn: []object{refused}}},
		"of its own change":          {front, {Object: deployment("app", "forbidden")}},
	} {
		t.Run(name, func(t *testing.T) {
			w, app := newWorld(t), deployment("app", "app:1")
			w.AddWebhook(refuseByName)
			w.AddWebhook(func(obj, _ object) error {
				if d, ok := obj.(*appsv1.Deployment); ok && d.Spec.Template.Spec.Containers[0].Image == "forbidden" {
					return refuseByName(refused, nil)
				}
				return nil
			})
			w.settle(front, children.Child{Object: app})
			w.endure(want...)
			w.remove(app)
			w.endure(want...)
			assert.Equal(t, "app:1", get(w, app).Spec.Template.Spec.Containers[0].Image)
		})
	}
}

func TestAStampGrantsNoRight(t *testing.T) {
	w, migrate := newWorld(t), job("migrate", "db:2")
	w.settle(children.Child{Object: configMap("first")}, after(role("get"), configMap("first")))
	want := []children.Child{{Object: migrate}, after(role("list"), migrate)}
	w.settle(want...)
	w.remove(role("get"))
	w.settle(want...)
	assert.Empty(t, get(w, role("get")).Rules, "its old rule is neither wanted nor stored")
}

func TestAWaitingWorkloadKeepsTheCountOfAnAutoscalerThatLeaves(t *testing.T) {
	w, migrate, app := newWorld(t), job("migrate", "db:2"), deployment("app", "app:1")
	app.Spec.Replicas = ptr.To[int32](1)
	w.settle(of(app, autoscaler("app", "app"))...)
	w.edit(app, `{"spec":{"replicas":5}}`)
	w.settle(children.Child{Object: migrate}, after(deployment("app", "app:2"), migrate))
	assert.Equal(t, "5", w.field(app, "spec", "replicas"))
}

// tamper edits our annotations on an object.
func (w *world) tamper(like object, from, to string) {
	w.t.Helper()
	obj := get(w, like)
	annotations := obj.GetAnnotations()
	require.Contains(w.t, fmt.Sprint(annotations), from)
	for key, text := range annotations {
		annotations[key] = strings.ReplaceAll(text, from, to)
	}
	obj.SetAnnotations(annotations)
	require.NoError(w.t, w.Update(w.t.Context(), obj))
}

func TestAnAlteredCopyIsNotUsed(t *testing.T) {
	for name, c := range map[string]struct {
		altered []object
		back    bool
	}{
		"another is intact": {[]object{job("migrate", "")}, true},
		"all are altered":   {[]object{job("migrate", ""), service("app")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, app := newWorld(t), deployment("app", "")
			w.migrate("1", jobPassed)
			w.migrate("2", jobFailed)
			assert.NotContains(t, w.field(w.owner, "metadata"), "app:1", "the owner holds no content")
			for _, keeper := range c.altered {
				w.tamper(keeper, "app:1", "other:1")
			}
			w.remove(app)
			w.settle(migrated("2")...)
			if require.Equal(t, c.back, w.has(app)); c.back {
				assert.Equal(t, "app:1", get(w, app).Spec.Template.Spec.Containers[0].Image)
			}
		})
	}
}

func TestAReferenceThatIsKeptOutlastsADeletion(t *testing.T) {
	ingress, binding := &networkingv1.Ingress{ObjectMeta: named("web")}, &rbacv1.RoleBinding{ObjectMeta: named("web")}
	for name, c := range map[string]struct {
		to   site
		lost object
	}{
		"a selector":    {site{workload: "n"}, service("web")},
		"a target port": {site{port: "n"}, service("web")},
		"a backend":     {site{workload: "n", service: "n"}, ingress},
		"a subject":     {site{account: "n"}, binding},
		"a scale":       {site{workload: "n"}, autoscaler("web", "")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NeverReady(isBad)
			w.settle(site{}.children()...)
			c.to.image = "bad"
			w.settle(c.to.children()...)
			before := w.entry() + w.references()
			w.remove(c.lost)
			w.settle(c.to.children()...)
			assert.Equal(t, before, w.entry()+w.references())
			w.silent(c.to.children()...)

			c.to.image = "good"
			assert.Equal(t, metav1.ConditionTrue, w.settle(c.to.children()...).Condition.Status)
		})
	}
}

func TestABindingKeepsTheOldAccountThoughItsRecreationIsCutShort(t *testing.T) {
	w, to := newWorld(t), site{account: "n", role: "n", image: "bad"}.children()
	w.NeverReady(isBad)
	w.AddWebhook(func(obj, old object) error {
		if was, ok := old.(*rbacv1.RoleBinding); ok && was.RoleRef != obj.(*rbacv1.RoleBinding).RoleRef {
			return apierrors.NewInvalid(schema.GroupKind{Kind: "RoleBinding"}, "web", field.ErrorList{field.Invalid(field.NewPath("roleRef"), "", "cannot change roleRef")})
		}
		return nil
	})
	w.settle(site{}.children()...)
	var down bool
	crashing := w.Intercept(func(call reconciletest.Call, do func() error) error {
		if down {
			return errors.New("it has crashed")
		}
		down = call.Verb == reconciletest.Delete && call.Kind == "RoleBinding"
		return do()
	})
	for range 3 {
		_, _ = w.try(crashing, to...)
	}
	require.False(t, w.has(&rbacv1.RoleBinding{ObjectMeta: named("web")}))
	w.settle(to...)
	assert.Equal(t, "web web web n: n tool web", w.references())
}
