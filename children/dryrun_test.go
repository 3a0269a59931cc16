package children_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestNothingIsDeletedForAReplacementThatIsRefused(t *testing.T) {
	sealed := func(password string) object {
		return with(secret("s", password), func(s *corev1.Secret) { s.Immutable = ptr.To(true) })
	}
	port := corev1.ServicePort{Port: 80}
	forbidden := func(why string) error { return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(why)) }
	for kind, change := range map[string][2]object{
		"Deployment": {deployment("web", "web:1"), with(deployment("other", "web:1"), func(d *appsv1.Deployment) { d.Name = "web" })},
		"Secret":     {sealed("a"), sealed("hunter2")},
		"Service":    {with(service("s", port), func(s *corev1.Service) { s.Spec.ClusterIP = "None" }), service("s", port)},
	} {
		for name, c := range map[string]struct {
			answer error
			stays  bool
		}{
			"a policy":                       {forbidden("no hunter2"), true},
			"an outage":                      {errors.New("down"), true},
			"a quota that the old one fills": {forbidden("exceeded quota: objects"), false},
			"no dry runs":                    {errors.ErrUnsupported, false},
		} {
			t.Run(kind+", "+name, func(t *testing.T) {
				w := newWorld(t)
				w.settle(of(change[0])...)
				result, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
					if call.Verb == reconciletest.DryRunCreate {
						return c.answer
					}
					return do()
				}), children.Child{Object: change[1], Recreate: true})
				assert.Equal(t, c.stays, err != nil, "%v", err)
				assert.Equal(t, c.stays, result.Children[0].Reason == children.ReasonWriteFailed)
				assert.Equal(t, c.stays, slices.IndexFunc(result.Steps, func(s reconcilekit.Step) bool { return s.Verb == reconcilekit.Delete }) < 0)
				if kind == "Secret" {
					assert.NotContains(t, fmt.Sprint(err, result), "hunter2")
				}
			})
		}
	}
}

func TestAServiceIsNotRefusedThePortThatItHolds(t *testing.T) {
	w := newWorld(t)
	at := func(ip string) children.Child {
		return children.Child{Recreate: true, Object: with(service("s", corev1.ServicePort{Port: 80, NodePort: 30080}), func(s *corev1.Service) {
			s.Spec.Type, s.Spec.ClusterIP = corev1.ServiceTypeNodePort, ip
		})}
	}
	w.settle(at("10.0.0.1"))
	held := true
	w.Watch(func(write reconciletest.Write) { held = held && write.Verb != reconciletest.Delete })
	w.AddWebhook(func(obj, old object) error {
		if s, ok := obj.(*corev1.Service); ok && old == nil && held && s.Spec.Ports[0].NodePort == 30080 {
			return errors.New("provided port is already allocated")
		}
		return nil
	})
	assert.Equal(t, metav1.ConditionTrue, w.settle(at("10.0.0.2")).Condition.Status)
}

func TestPruningBesideARefusedReplacementIsConfirmed(t *testing.T) {
	w, plain := newWorld(t), service("s", corev1.ServicePort{Port: 80})
	w.settle(of(with(plain.DeepCopy(), func(s *corev1.Service) { s.Spec.ClusterIP = "None" }), ingress("door"))...)
	w.opts.ConfirmPruning = func(context.Context) (bool, error) { return false, nil }
	_, _ = w.try(w.failing(reconciletest.DryRunCreate, "Service"), children.Child{Object: plain, Recreate: true})
	assert.True(t, w.has(plain) && w.has(ingress("door")))
}

func TestAnObjectIsAdoptedBeforeItIsRecreated(t *testing.T) {
	sealed := func(password string) object {
		return with(secret("login", password), func(s *corev1.Secret) { s.Immutable = ptr.To(true) })
	}
	open := service("web", corev1.ServicePort{Port: 80})
	for name, c := range map[string]struct{ stored, want object }{
		"an immutable Secret": {sealed("old"), sealed("new")},
		"a headless Service":  {with(open.DeepCopy(), func(s *corev1.Service) { s.Spec.ClusterIP = "None" }), with(open.DeepCopy(), func(s *corev1.Service) { s.Spec.ClusterIP = "10.0.0.9" })},
	} {
		t.Run(name, func(t *testing.T) {
			w, want := newWorld(t, c.stored), children.Child{Object: c.want, Adopt: true, Recreate: true}
			before := get(w, c.want).GetUID()
			assert.NotEqual(t, metav1.ConditionTrue, w.sync(want).Condition.Status)
			assert.Equal(t, before, get(w, c.want).GetUID())
			assert.True(t, metav1.IsControlledBy(get(w, c.want), get(w, w.owner)))

			assert.Equal(t, metav1.ConditionTrue, w.settle(want).Condition.Status)
			assert.NotEqual(t, before, get(w, c.want).GetUID())
		})
	}
}
