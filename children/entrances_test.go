package children_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestPodsDoNotMoveWhereTheirServiceCannotFollow(t *testing.T) {
	type list = []children.Child
	pods := func(l list) *corev1.PodTemplateSpec { return &l[0].Object.(*appsv1.Deployment).Spec.Template }
	renamed := func(l list, version string) {
		if version == "2" {
			l[1].Object.SetName("next")
			l[2].Object.(*networkingv1.Ingress).Spec.DefaultBackend.Service.Name = "next"
		}
	}
	for name, c := range map[string]struct {
		from    entrance
		target  int32
		change  func(l list, version string)
		refused string // a kind
		waits   bool
		mishap  func(w *world)
	}{
		"a new port":           {target: 9090, refused: "Service", waits: true},
		"an undeclared port":   {target: 9090, refused: "Service", waits: true, change: func(l list, _ string) { pods(l).Spec.Containers[0].Ports = nil }},
		"a Service after them": {target: 9090, refused: "Service", waits: true, change: func(l list, _ string) { l[1].After = []object{l[0].Object} }},
		"a renamed Service":    {target: 9090, refused: "Service", waits: true, change: renamed},
		"its route stays":      {target: 9090, refused: "Ingress", waits: true, change: renamed},
		"the pods are evicted": {target: 9090, refused: "Service", waits: true, mishap: func(w *world) {
			w.report(deployment("web", ""), `{"replicas":1,"updatedReplicas":1}`)
		}},
		"the Deployment is deleted": {target: 9090, refused: "Service", waits: true, mishap: func(w *world) { w.remove(deployment("web", "")) }},
		"the Service is deleted":    {target: 9090, refused: "Service", waits: true, mishap: func(w *world) { w.remove(service("web")) }},
		"the port stays":            {refused: "Service"},
		"renamed, and it stays":     {refused: "Service", change: renamed},
		"a port is only closed":     {from: entrance{debug: true}, refused: "Service"},
		"nothing serves":            {from: entrance{image: "bad"}, target: 9090, refused: "Service"},
		"the pods keep the old port": {target: 9090, refused: "Service", change: func(l list, version string) {
			if main := &pods(l).Spec.Containers[0]; version == "2" {
				main.Ports = append(main.Ports, corev1.ContainerPort{ContainerPort: 8080})
			}
		}},
		"new labels": {refused: "Service", waits: true, change: func(l list, version string) {
			pods(l).Labels = map[string]string{"app": "web", "version": version}
			l[1].Object.(*corev1.Service).Spec.Selector = pods(l).Labels
		}},
	} {
		t.Run(name, func(t *testing.T) {
			build := func(e entrance, version string) list {
				e.name = "http"
				l := append(e.children(), of(configMap("config", "v", version))...)
				if l[0].RestartOn = []object{l[3].Object}; c.change != nil {
					c.change(l, version)
				}
				return l
			}
			w, refusing := newWorld(t), true
			w.NeverReady(isBad)
			w.settle(build(c.from, "1")...)
			w.AddWebhook(func(obj, _ object) error {
				if refusing && obj.GetLabels()["typo"] != "" {
					return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("against the policy"))
				}
				return nil
			})
			want := build(entrance{target: c.target, image: "web:2", refused: c.refused}, "2")
			if c.mishap != nil {
				w.persist(w, want...)
				c.mishap(w)
				_, _ = w.try(w, want...)
			}
			result := w.persist(w, want...)
			assert.Equal(t, metav1.ConditionFalse, result.Condition.Status)
			assert.Equal(t, c.waits, get(w, deployment("web", "")).Spec.Template.Spec.Containers[0].Image != "web:2")
			assert.Equal(t, c.waits, get(w, configMap("config")).Data["v"] == "1")
			if c.waits {
				assert.Regexp(t, "no request would reach its new pods.*against the policy", result.Children[0].Message)
			}

			refusing = false
			assert.Equal(t, metav1.ConditionTrue, w.settle(want...).Condition.Status)
		})
	}
}
