package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

func partitioned(n int32) appsv1.StatefulSetUpdateStrategy {
	return appsv1.StatefulSetUpdateStrategy{Type: "RollingUpdate", RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: ptr.To(n)}}
}

func (w *world) setUpdateStrategy(poolName string, strategy appsv1.StatefulSetUpdateStrategy) {
	w.edit(poolName, func(obj reconcilekit.Object, _ pool.Parts) { obj.(*appsv1.StatefulSet).Spec.UpdateStrategy = strategy })
}

func TestOnlyTheSpecsPartitionExcusesOutdatedPods(t *testing.T) {
	type strategy = appsv1.StatefulSetUpdateStrategy
	for name, test := range map[string]struct {
		template, others strategy
		patch            string
		rolledOut        bool
	}{
		"someone else's covers all pods":   {others: partitioned(2)},
		"or some":                          {others: partitioned(1)},
		"the template gives only the type": {template: strategy{Type: "RollingUpdate"}, others: partitioned(1)},
		"the template's":                   {template: partitioned(1), others: partitioned(1), rolledOut: true},
		"a patch's":                        {patch: `{"spec":{"updateStrategy":{"rollingUpdate":{"partition":1}}}}`, others: partitioned(1), rolledOut: true},
	} {
		for how, rollout := range map[string]*pool.Rollout{"at once": nil, "staged": canaryFirst("")} {
			t.Run(name+"/"+how, func(t *testing.T) {
				w := newWorld(t, poolsync.StatefulSet, "a", "canary")
				spec := &w.set.Spec.WorkloadTemplate.StatefulSetTemplate.Spec
				if w.set.Spec.RolloutStrategy, spec.UpdateStrategy = rollout, test.template; test.patch != "" {
					w.pool(1).Patch = rawPatch(test.patch)
				}
				w.settle()
				w.setUpdateStrategy("canary", test.others)
				w.settle()
				assert.Equal(t, "True/Ready", w.condition("Ready"), "no pod is outdated yet")

				spec.Template = podTemplate("web:2")
				w.settle()
				assert.Equal(t, test.rolledOut, w.condition("Ready") == "True/Ready")
				assert.Equal(t, test.rolledOut || rollout == nil, w.container("a").Image == "web:2")
				if test.rolledOut {
					return
				}
				if rollout == nil {
					assert.Contains(t, w.summary("canary").Message, "which the spec does not ask for")
				} else {
					assert.Equal(t, pool.ReasonTimedOut, w.summary("canary").Reason)
				}
				w.setUpdateStrategy("canary", partitioned(0))
				w.settle()
				assert.Equal(t, "True/Ready", w.condition("Ready"))
			})
		}
	}
}

func TestAShortageOfNodesExcusesNoOutdatedPods(t *testing.T) {
	for name, strategy := range map[string]appsv1.StatefulSetUpdateStrategy{"partition": partitioned(2), "OnDelete": {Type: "OnDelete"}} {
		t.Run(name, func(t *testing.T) {
			z := newZonedWorld(t, poolsync.StatefulSet, nil)
			z.limit(map[string]int{"a": 2})
			z.daemon.Spec.Spread = &pool.ReplicaSpread{Replicas: 9, Overflow: true}
			assert.Equal(t, pool.RolledOut, z.statusAfter(3).WorkloadSummary[0].State)
			z.setUpdateStrategy("a", strategy)
			z.setImage("web:2")
			worst := z.statusAfter(3).WorkloadSummary[0]
			assert.Equal(t, "a=Progressing", worst.Pool+"="+string(worst.State))
		})
	}
}
