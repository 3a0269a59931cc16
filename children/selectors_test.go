package children_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
)

func isBad(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "bad" }

func TestASelectorWaitsForItsPods(t *testing.T) {
	version := func(v string) map[string]string { return map[string]string{"app": "web", "v": v} }
	workload := func(name, image string, selector, pods map[string]string) children.Child {
		return children.Child{Object: with(deployment(name, image), func(d *appsv1.Deployment) { d.Spec.Selector.MatchLabels, d.Spec.Template.Labels = selector, pods })}
	}
	front := func(v string) *corev1.Service {
		return with(service("web", corev1.ServicePort{Port: 80}), func(s *corev1.Service) { s.Spec.Selector = version(v) })
	}
	budget := func(v string) *policyv1.PodDisruptionBudget {
		return &policyv1.PodDisruptionBudget{ObjectMeta: named("web"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: version(v)}}}
	}
	app, two := map[string]string{"app": "web"}, version("2")
	for name, c := range map[string]struct {
		to                     children.Child
		recreate, afterService bool
		want                   string
	}{
		"the workload is refused":        {to: workload("web", "web:1", two, two), want: "1"},
		"the same, after the Service":    {to: workload("web", "web:1", two, two), afterService: true, want: "1"},
		"it is recreated":                {to: workload("web", "bad", two, two), recreate: true, want: "2"},
		"its rollout is stuck":           {to: workload("web", "bad", app, two), want: "1"},
		"it rolls out after the Service": {to: workload("web", "web:2", app, two), afterService: true, want: "2"},
		"it is renamed":                  {to: workload("new", "web:2", two, two), want: "2"},
		"the new pods are not ours":      {to: workload("web", "web:1", app, version("1")), want: "2"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NeverReady(isBad)
			w.settle(append(of(front("1"), budget("1")), workload("web", "web:1", app, version("1")))...)
			if c.to.Recreate = c.recreate; c.afterService {
				c.to.After = []object{front("2")}
			}
			var result children.Result
			require.NoError(t, w.Settle(t.Context(), func(context.Context) (time.Duration, error) {
				result, _ = w.try(w, append(of(front("2"), budget("2")), c.to)...)
				return 0, nil
			}))
			assert.Equal(t, c.want, get(w, front("")).Spec.Selector["v"])
			assert.Equal(t, c.want, get(w, budget("")).Spec.Selector.MatchLabels["v"])
			assert.Equal(t, c.want == "1", strings.Contains(result.Children[0].Message, "keeps its selector until Deployment prod/web"))
		})
	}
}

func TestAServiceThatIsMadeAnAliasGetsItsPodsBack(t *testing.T) {
	for name, c := range map[string]struct {
		selector   map[string]string
		edit, want corev1.ServiceType
	}{
		"an alias ignores the selector": {map[string]string{"app": "web"}, corev1.ServiceTypeExternalName, corev1.ServiceTypeClusterIP},
		"a node port does not":          {map[string]string{"app": "web"}, corev1.ServiceTypeNodePort, corev1.ServiceTypeNodePort},
		"there is no selector":          {nil, corev1.ServiceTypeExternalName, corev1.ServiceTypeExternalName},
	} {
		t.Run(name, func(t *testing.T) {
			w, front := newWorld(t), service("web", corev1.ServicePort{Port: 80})
			front.Spec.Selector = c.selector
			w.settle(of(front)...)
			w.edit(front, `{"spec":{"type":"`+string(c.edit)+`","externalName":"example.com"}}`)
			w.settle(of(front)...)
			w.silent(of(front)...)
			assert.Equal(t, c.want, get(w, front).Spec.Type)
		})
	}
}
