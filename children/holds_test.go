package children_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/reconcilekit/reconcilekit/children"
)

func ingress(name string) *networkingv1.Ingress {
	return &networkingv1.Ingress{ObjectMeta: named(name), Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{{Host: name + ".example.com"}}}}
}

func TestWhatStaysUntilTheWorkloadsAreHealthy(t *testing.T) {
	good, bad, renamed := deployment("web", "web:1"), deployment("web", "bad"), deployment("new", "bad")
	config, account, door := configMap("config"), &corev1.ServiceAccount{ObjectMeta: named("web")}, ingress("door")
	cache, budget := deployment("cache", "cache:1"), func(app string) object {
		return &policyv1.PodDisruptionBudget{ObjectMeta: named(app), Spec: policyv1.PodDisruptionBudgetSpec{Selector: deployment(app, "").Spec.Selector}}
	}
	sealed := with(claim("data", "1Gi"), func(c *corev1.PersistentVolumeClaim) { c.Spec.AccessModes[0] = corev1.ReadWriteMany })
	for name, c := range map[string]struct {
		from, to   []children.Child
		stay, gone []object
		why        string
	}{
		"a renamed workload, and what it uses": {
			from: of(good, config, autoscaler("web", "web"), door), to: of(renamed),
			stay: []object{good, config, autoscaler("web", "")}, gone: []object{door}, why: "kept until Deployment prod/new is healthy",
		},
		"a rename that works": {from: of(good, config), to: of(deployment("new", "web:1")), gone: []object{good, config}},
		"a stuck rollout": {
			from: of(good, config, account, door, job("once", "db:1")), to: of(bad, configMap("new")),
			stay: []object{config, account}, gone: []object{door, job("once", "")}, why: "old pods of Deployment prod/web",
		},
		"a renamed Ingress": {from: of(good, door), to: of(bad, ingress("new")), stay: []object{door}},
		"a later wave that is kept": {
			from: append(of(config, door), after(good, config)), to: of(renamed), stay: []object{good, config}, gone: []object{door},
		},
		"a child that waits": {
			from: of(good, door, config), to: append(of(job("migrate", "db:1")), after(deployment("web", "web:2"), job("migrate", ""))),
			stay: []object{config}, gone: []object{door},
		},
		"the autoscaler and budget of a workload that stays": {
			from: of(good, cache, autoscaler("web", "web"), autoscaler("cache", "cache"), budget("web"), budget("cache")), to: of(bad),
			stay: []object{cache, autoscaler("cache", ""), budget("cache")}, gone: []object{autoscaler("web", ""), budget("web")},
		},
		"an autoscaler, while that of another workload waits": {
			from: of(good, autoscaler("web", "web")), to: append(of(good, renamed), after(autoscaler("new", "new"), renamed)),
			gone: []object{autoscaler("web", "")},
		},
		"a renamed autoscaler that waits": {
			from: of(good, autoscaler("web", "web")), to: append(of(good, renamed), after(autoscaler("new", "web"), renamed)),
			stay: []object{autoscaler("web", "")},
		},
		"a refused PVC": {from: of(claim("data", "1Gi"), door, config), to: of(sealed), gone: []object{door, config}},
		"a renamed Job": {from: of(job("one", "db:1")), to: of(job("two", "db:2")), gone: []object{job("one", "")}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NeverReady(isBad)
			w.settle(c.from...)
			require.NoError(t, w.Advance(t.Context(), time.Minute))
			var result children.Result
			require.NoError(t, w.Settle(t.Context(), func(context.Context) (time.Duration, error) {
				result, _ = w.try(w, c.to...)
				return 0, nil
			}))
			for _, obj := range append(c.stay, c.gone...) {
				assert.Equal(t, slices.Contains(c.stay, obj), w.has(obj), "%T %s", obj, obj.GetName())
			}
			assert.Len(t, result.Leftovers, len(c.stay))
			assert.Contains(t, result.Condition.Message, c.why)
		})
	}
}

func TestASickPodKeepsNothingOnceItsRolloutIsOver(t *testing.T) {
	w, old, added := newWorld(t), deployment("web", "web:1"), deployment("added", "bad")
	w.NeverReady(isBad)
	w.settle(of(old)...)
	require.NoError(t, w.Advance(t.Context(), time.Minute))
	w.settle(of(old, added, configMap("added"))...)
	w.report(old, fmt.Sprintf(`{"observedGeneration":%d,"replicas":1,"updatedReplicas":1,"conditions":[{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}`,
		get(w, old).GetGeneration()))
	assert.Equal(t, children.Progressing, w.sync(of(old)...).Children[0].Health)
	assert.False(t, w.has(added) || w.has(configMap("added")), "a rollback takes away what is younger")
}
