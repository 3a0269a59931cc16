package children_test

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// entry returns the backend of a site, the pods that it selects and its target port.
func (w *world) entry() string {
	front := get(w, service(get(w, &networkingv1.Ingress{ObjectMeta: named("web")}).Spec.DefaultBackend.Service.Name))
	return fmt.Sprint(front.Name, " ", front.Spec.Selector["app"], " ", front.Spec.Ports[0].TargetPort.StrVal)
}

// evictAll has every pod replaced, and leaves the new ones to become ready.
func (w *world) evictAll() {
	var pods corev1.PodList
	require.NoError(w.t, w.List(w.t.Context(), "prod", nil, &pods))
	for i := range pods.Items {
		require.NoError(w.t, w.Evict(w.t.Context(), child.KeyOf(&pods.Items[i])))
	}
}

func TestAReferenceWaitsThroughALossOfTheOldPods(t *testing.T) {
	for name, to := range map[string]site{
		"a target port":                {port: "n"},
		"a selector":                   {workload: "n"},
		"a backend":                    {workload: "n", service: "n"},
		"a port of a renamed Service":  {port: "n", service: "n"},
		"a port of a renamed workload": {port: "n", workload: "n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NeverReady(isBad)
			w.settle(site{}.children()...)
			to.image = "bad"
			w.settle(to.children()...)
			w.evictAll()
			w.settle(to.children()...)
			w.silent(to.children()...)
			assert.Equal(t, "web web web", w.entry())

			to.image = "good"
			assert.Equal(t, metav1.ConditionTrue, w.settle(to.children()...).Condition.Status)
			assert.Equal(t, cmp.Or(to.service, "web")+" "+cmp.Or(to.workload, "web")+" "+cmp.Or(to.port, "web"), w.entry())
			assert.NotContains(t, w.field(service(cmp.Or(to.service, "web")), "metadata"), "kept")
		})
	}
}

func TestAReferenceDoesNotWaitWithPodsThatCannotReturn(t *testing.T) {
	for name, c := range map[string]struct {
		from, to site
		strategy appsv1.DeploymentStrategyType
		deleted  bool
		want     string
	}{
		"they never served":         {from: site{image: "bad"}, to: site{workload: "n", image: "bad"}, want: "web n web"},
		"their workload is deleted": {to: site{workload: "n", image: "bad"}, deleted: true, want: "web n web"},
		"they make way for the new": {to: site{port: "n", image: "bad"}, strategy: appsv1.RecreateDeploymentStrategyType, want: "web web n"},
	} {
		t.Run(name, func(t *testing.T) {
			w, want := newWorld(t), c.to.children()
			w.NeverReady(isBad)
			w.settle(c.from.children()...)
			want[0].Object.(*appsv1.Deployment).Spec.Strategy.Type = c.strategy
			if w.settle(want...); c.deleted {
				w.remove(deployment("web", ""))
				w.settle(want...)
			}
			assert.Equal(t, c.want, w.entry())
		})
	}
}

func TestAReferenceWaitsWithAWorkloadThatIsMadeAgainAsItWas(t *testing.T) {
	for name, c := range map[string]struct {
		to          site
		propagation metav1.DeletionPropagation
		want        string
	}{
		"a target port":               {site{port: "n"}, metav1.DeletePropagationBackground, "web web web web: web tool"},
		"in the foreground":           {site{port: "n"}, metav1.DeletePropagationForeground, "web web web web: web tool"},
		"a port of a renamed Service": {site{port: "n", service: "n"}, metav1.DeletePropagationBackground, "web web web web: web tool"},
		"an account":                  {site{account: "n"}, metav1.DeletePropagationBackground, "web web web web: n tool web"},
	} {
		t.Run(name, func(t *testing.T) {
			w, migrate := newWorld(t), job("migrate", "db:2")
			w.settle(site{}.children()...)
			want := append(c.to.children(), children.Child{Object: migrate})
			want[0].After = []object{migrate}
			w.settle(want...)
			w.report(migrate, jobFailed)
			w.settle(want...)
			require.NoError(t, w.DeleteWith(t.Context(), get(w, deployment("web", "")), c.propagation))
			w.settle(want...)
			w.silent(want...)
			assert.Equal(t, c.want, w.references())

			w.remove(migrate)
			w.settle(want...)
			w.report(migrate, jobPassed)
			assert.Equal(t, metav1.ConditionTrue, w.settle(want...).Condition.Status)
		})
	}
}
