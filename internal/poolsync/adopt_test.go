package poolsync_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

const plainName = "plain"

// plainWorkload has two replicas of what newSet asks for, and no label of its own.
func plainWorkload(kind *pool.Kind, edits ...func(reconcilekit.Object, pool.Parts)) reconcilekit.Object {
	var obj reconcilekit.Object
	if template := templateOf(kind, podTemplate("web:1")); kind == poolsync.Deployment {
		obj = &appsv1.Deployment{Spec: template.DeploymentTemplate.Spec}
	} else {
		obj = &appsv1.StatefulSet{Spec: template.StatefulSetTemplate.Spec}
	}
	obj.SetName(plainName)
	obj.SetNamespace(namespace)
	parts := kind.Parts(obj)
	*parts.Selector, *parts.Replicas = &metav1.LabelSelector{MatchLabels: appLabels()}, ptr.To[int32](2)
	for _, edit := range edits {
		edit(obj, parts)
	}
	return obj
}

// runPlain returns the pods of a new plain workload.
func (w *world) runPlain(edits ...func(reconcilekit.Object, pool.Parts)) []types.UID {
	require.NoError(w.t, w.Create(ctx, plainWorkload(w.kind, edits...)))
	require.NoError(w.t, w.Advance(ctx, 0))
	require.NotEmpty(w.t, w.plainPods())
	return w.plainPods()
}

func (w *world) plain() reconcilekit.Object {
	obj := w.kind.New()
	require.NoError(w.t, w.Get(ctx, types.NamespacedName{Namespace: namespace, Name: plainName}, obj))
	return obj
}

func (w *world) plainTemplate() *corev1.PodTemplateSpec { return w.kind.Parts(w.plain()).Template }

func (w *world) plainPods() (uids []types.UID) {
	for _, pod := range w.allPods() {
		if strings.HasPrefix(pod.Name, plainName+"-") {
			uids = append(uids, pod.UID)
		}
	}
	return uids
}

func otherLabels(_ reconcilekit.Object, parts pool.Parts) {
	parts.Template.Labels = map[string]string{"app": "legacy", "track": "stable", "team": "shop"}
	*parts.Selector = &metav1.LabelSelector{
		MatchLabels:      map[string]string{"app": "legacy"},
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "track", Operator: metav1.LabelSelectorOpExists}},
	}
}

func TestAPoolAdoptsAWorkloadAsItRuns(t *testing.T) {
	for name, edit := range map[string]func(reconcilekit.Object, pool.Parts){
		"the set's labels": func(reconcilekit.Object, pool.Parts) {},
		"other labels":     otherLabels,
		"other nodes": func(_ reconcilekit.Object, parts pool.Parts) {
			parts.Template.Spec.NodeSelector = map[string]string{"site": "lyon"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := newWorld(t, kind, "lyon", "oslo")
				pods := w.runPlain(edit)
				before := kind.Parts(w.plain())
				w.pool(0).Adopt = plainName
				w.settle()
				assert.Equal(t, pods, w.plainPods())
				assert.Equal(t, before.Template, w.plainTemplate())
				assert.True(t, metav1.IsControlledBy(w.plain(), w.set))
				assert.Len(t, w.allPods(), 4)
				assert.Equal(t, "True/Ready", w.condition("Ready"))
				assert.Equal(t, pool.ReasonAdopted, w.summary("lyon").Reason)
				assert.Contains(t, w.parts("oslo").Template.Labels, setIDKey)

				t.Log("scaling, a strategy and dropping the field restart nothing")
				w.pool(0).Replicas, w.pool(0).Adopt = ptr.To[int32](3), ""
				w.settle()
				w.set.Spec.RolloutStrategy = &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.Progressive, RollbackOnFailure: true,
					Progressive: &rollout.ProgressiveSettings{Health: rollout.Health{ProgressDeadline: "5m"}}}}
				w.settle()
				assert.Subset(t, w.plainPods(), pods)
				assert.Len(t, w.plainPods(), 3)

				t.Log("a rollback returns to what it ran")
				w.setImage("web:bad")
				w.settle()
				assert.Equal(t, "False/RolledBack", w.condition("Ready"))
				assert.Equal(t, before.Template, w.plainTemplate())
				w.setImage("web:1")
				w.pool(0).Replicas = ptr.To[int32](2)
				w.settle()
				assert.Equal(t, before.Template, w.plainTemplate())

				t.Log("an update brings the pool's nodes and label, and keeps the selector")
				w.setImage("web:2")
				w.settle()
				after := kind.Parts(w.plain())
				assert.Equal(t, "True/Ready", w.condition("Ready"))
				assert.Equal(t, *before.Selector, *after.Selector)
				assert.Subset(t, after.Template.Labels, before.Template.Labels)
				assert.NotNil(t, after.Template.Spec.Affinity)
				assert.Equal(t, w.plainPods(), w.pods("lyon"))

				t.Log("made anew, it has its name and selector again")
				w.set.Spec.RolloutStrategy, w.pool(0).Adopt = nil, plainName
				w.settle()
				require.NoError(t, w.Delete(ctx, w.plain()))
				w.settle()
				assert.Equal(t, *before.Selector, *kind.Parts(w.plain()).Selector)
				assert.Equal(t, "True/Ready", w.condition("Ready"))
			})
		})
	}
}

func TestAdoptedPodsThatDifferFromTheSpecStayUntilSomeoneDecides(t *testing.T) {
	differ := func(_ reconcilekit.Object, parts pool.Parts) {
		main := &parts.Template.Spec.Containers[0]
		main.Image, main.Env = "web:0", append(main.Env, corev1.EnvVar{Name: "TOKEN", Value: "sesame"})
	}
	for name, test := range map[string]struct {
		decide       func(*world)
		image, ready string
	}{
		"nobody":                {func(*world) {}, "", "False/AdoptedDiffers"},
		"the spec comes closer": {func(w *world) { w.setImage("web:0") }, "", "False/AdoptedDiffers"},
		"the spec matches": {func(w *world) {
			w.editPod(func(pod *corev1.PodTemplateSpec) { differ(nil, pool.Parts{Template: pod}) })
		}, "", "True/Ready"},
		"the field is removed":         {func(w *world) { w.pool(0).Adopt = "" }, "web:1", "True/Ready"},
		"the spec asks for other pods": {func(w *world) { w.setImage("web:2") }, "web:2", "True/Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, poolsync.Deployment, "lyon")
			pods := w.runPlain(differ)
			w.pool(0).Adopt = plainName
			w.settle()
			assert.Contains(t, w.message("Ready"), "containers[main].image, spec.template.spec.containers[main].env[TOKEN]")
			assert.NotContains(t, fmt.Sprint(w.last.Status), "sesame")
			assert.Zero(t, w.last.Status.UpdatedReplicas)
			test.decide(w)
			w.settle()
			assert.Equal(t, test.ready, w.condition("Ready"))
			if test.image == "" {
				assert.Equal(t, pods, w.plainPods())
			} else {
				assert.Equal(t, test.image, w.plainTemplate().Spec.Containers[0].Image)
			}
		})
	}
}

func TestAdoptedPodsAreNoCanaryForWhatTheyDoNotRun(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a")
	w.runPlain()
	w.addPool("canary")
	w.pool(1).Adopt = plainName
	w.setImage("web:2")
	w.settle()
	assert.Equal(t, "=web:1 a=web:1", w.images())
}

func TestAnEditToAnAdoptedWorkloadIsRepaired(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon")
	w.runPlain()
	w.pool(0).Adopt = plainName
	w.settle()
	obj := w.plain()
	obj.GetLabels()["app"], w.kind.Parts(obj).Template.Spec.Containers[0].Image = "debug", "web:debug"
	require.NoError(t, w.Update(ctx, obj))
	w.settle()
	assert.Equal(t, "=web:1", w.images())
	assert.Equal(t, "web", w.plain().GetLabels()["app"])
}

func TestWhatCannotBeAdoptedIsReportedAndNotDoubled(t *testing.T) {
	for want, edit := range map[string]func(reconcilekit.Object, pool.Parts){
		"does not exist": func(obj reconcilekit.Object, parts pool.Parts) { obj.SetName("plain-2") },
		"is controlled by ConfigMap shop": func(obj reconcilekit.Object, _ pool.Parts) {
			obj.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "shop", UID: "shop", Controller: ptr.To(true)}})
		},
		"is the workload of pool oslo": func(obj reconcilekit.Object, _ pool.Parts) { obj.SetLabels(map[string]string{pool.PoolLabel: "oslo"}) },
		"is in a list of children": func(obj reconcilekit.Object, _ pool.Parts) {
			obj.SetLabels(map[string]string{children.OwnerLabel: "x"})
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, poolsync.Deployment, "lyon")
			w.Cluster = newCluster(w.set, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "shop", UID: "shop"}})
			w.runPlain(edit)
			before := list(t, w, w.kind)
			w.pool(0).Adopt = plainName
			w.settle()
			assert.Equal(t, before, list(t, w, w.kind))
			assert.Equal(t, "True/CannotAdopt", w.condition("Stalled"))
			assert.Contains(t, w.message("Stalled"), "spec.topology.pools[0].adopt names Deployment plain, which "+want)
		})
	}

	t.Run("the pool has a workload", func(t *testing.T) {
		w := settledWorld(t, poolsync.Deployment, "lyon")
		pods := w.runPlain()
		w.pool(0).Adopt = plainName
		w.settle()
		assert.Contains(t, w.message("Stalled"), "adopt has no effect")
		require.NoError(t, w.Delete(ctx, w.workload("lyon")))
		w.settle()
		assert.Equal(t, "True/Ready", w.condition("Ready"))
		assert.Equal(t, pods, w.plainPods())
		assert.Len(t, w.allPods(), 2)
	})

	t.Run("an immutable field differs", func(t *testing.T) {
		w := newWorld(t, poolsync.StatefulSet, "lyon")
		w.runPlain(func(obj reconcilekit.Object, _ pool.Parts) { obj.(*appsv1.StatefulSet).Spec.ServiceName = "other" })
		w.pool(0).Adopt = plainName
		require.ErrorContains(t, w.syncWith(w), "statefulSetTemplate.spec.serviceName: Forbidden: differs from that of StatefulSet plain")
		assert.Empty(t, w.last.Steps)
	})
}

func TestAnInvalidAdoptionNamesItsField(t *testing.T) {
	for want, names := range map[string][2]string{
		"spec.topology.pools[1].adopt: Invalid value":   {"", "Not a name"},
		"spec.topology.pools[1].adopt: Duplicate value": {"web", "web"},
	} {
		w := newWorld(t, poolsync.Deployment, "lyon", "oslo")
		w.pool(0).Adopt, w.pool(1).Adopt = names[0], names[1]
		err := w.syncWith(w)
		require.ErrorContains(t, err, want)
		assert.True(t, reconcilekit.IsTerminal(err))
		assert.Empty(t, w.Writes())
	}
}

func TestAnAdoptedWorkloadShrinksToItsShareWithNoDip(t *testing.T) {
	w := spreadWorld(t, poolsync.Deployment, pool.ReplicaSpread{Replicas: 6}, "a", "b", "c")
	pods := w.runPlain(func(_ reconcilekit.Object, parts pool.Parts) { **parts.Replicas = 6 })
	w.pool(0).Adopt = plainName
	w.sync()
	assert.EqualValues(t, 6, **w.kind.Parts(w.plain()).Replicas)
	fewest := w.fewestServing()
	w.settle()
	assert.Equal(t, 6, fewest())
	assert.Len(t, w.plainPods(), 2)
	assert.Subset(t, pods, w.plainPods())
}

func TestAnAdoptedWorkloadShrinksOnlyAsTheOtherPoolsServe(t *testing.T) {
	n := ptr.To[int32]
	for name, test := range map[string]struct {
		spread *pool.ReplicaSpread
		count  *int32
	}{
		"to its own count":              {nil, n(2)},
		"to its own count, in a spread": {&pool.ReplicaSpread{Replicas: 4}, n(2)},
		"to its maximum":                {&pool.ReplicaSpread{Replicas: 4, Pools: []pool.Weight{{Name: "a", Max: n(2)}}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := newWorld(t, kind, "a", "b")
				w.runPlain(func(_ reconcilekit.Object, parts pool.Parts) { **parts.Replicas = 4 })
				w.set.Spec.Spread, w.pool(0).Replicas, w.pool(0).Adopt = test.spread, test.count, plainName
				fewest := w.fewestServing()
				for room, want := range []int{4, 3, 2} {
					w.limit(map[string]int{"b": room})
					w.settle()
					assert.Len(t, w.plainPods(), want)
				}
				assert.Equal(t, 4, fewest())
				assert.Equal(t, "True/Ready", w.condition("Ready"))

				t.Log("from then on its own count holds, whatever the others lack")
				w.pool(0).Replicas, w.pool(1).Replicas = n(1), n(3)
				w.settle()
				assert.Len(t, w.plainPods(), 1)
			})
		})
	}
}

func TestAnAdoptedWorkloadOverflows(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := spreadWorld(t, kind, spotFirst(4), "spot", "rest")
		w.runPlain()
		w.limit(map[string]int{"": 2})
		w.pool(0).Adopt = plainName
		w.settle()
		assert.Equal(t, map[string]int{"": 4, "rest": 2}, w.serving())
	})

	t.Run("that does not hide pods which differ from the spec", func(t *testing.T) {
		w := spreadWorld(t, poolsync.Deployment, spotFirst(4), "spot", "rest")
		w.runPlain()
		w.limit(map[string]int{"": 2})
		w.pool(0).Adopt = plainName
		w.setImage("web:2")
		w.settle()
		assert.Equal(t, "False/AdoptedDiffers", w.condition("Ready"))
	})
}

func TestAStrangerWhosePodsWouldBeDoubled(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(reconcilekit.Object, pool.Parts)
		held string
	}{
		"the same pods": {func(reconcilekit.Object, pool.Parts) {}, "lyon oslo"},
		"from a mirror": {func(_ reconcilekit.Object, p pool.Parts) {
			p.Template.Spec.Containers[0].Image = "mirror:5000/shop/web@sha256:1"
		}, "lyon oslo"},
		"in one pool": {func(_ reconcilekit.Object, p pool.Parts) {
			p.Template.Spec.NodeSelector = map[string]string{"site": "oslo"}
		}, "oslo"},
		"other labels": {otherLabels, ""},
		"other images": {func(_ reconcilekit.Object, p pool.Parts) { p.Template.Spec.Containers[0].Image = "exporter:1" }, ""},
		"allowed": {func(obj reconcilekit.Object, _ pool.Parts) {
			obj.SetAnnotations(map[string]string{pool.CoexistAnnotation: "true"})
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, poolsync.Deployment, "lyon", "oslo")
			w.runPlain(test.edit)
			w.settle()
			for _, name := range []string{"lyon", "oslo"} {
				held := strings.Contains(test.held, name)
				assert.Equal(t, held, len(w.all(name)) == 0, name)
				assert.Equal(t, held, strings.Contains(w.summary(name).Message, "would double those of Deployment plain"), name)
			}
			assert.Equal(t, test.held == "", w.condition("Ready") == "True/Ready")
			require.NoError(t, w.Delete(ctx, w.plain()))
			w.settle()
			assert.Equal(t, "True/Ready", w.condition("Ready"))
		})
	}

	t.Run("a set that has run only warns", func(t *testing.T) {
		w := settledWorld(t, poolsync.Deployment, "lyon")
		w.runPlain(func(obj reconcilekit.Object, _ pool.Parts) { obj.SetLabels(appLabels()) })
		require.NoError(t, w.Delete(ctx, w.workload("lyon")))
		w.settle()
		assert.Equal(t, "True/Ready", w.condition("Ready"))
		assert.Contains(t, w.message(pool.ConditionDoubled), "Deployment plain runs the same pods as pool lyon")
		require.NoError(t, w.Delete(ctx, w.plain()))
		w.settle()
		assert.Empty(t, w.condition(pool.ConditionDoubled))
	})
}

func TestAdoptionUnderFaults(t *testing.T) {
	t.Parallel()
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		explore(t, reconciletest.Scenario{
			Setup: func() *reconciletest.Cluster {
				set := newSet(kind, "canary", "oslo")
				set.Spec.Topology.Pools[0].Adopt, set.Spec.RolloutStrategy = plainName, rollingBack()
				return newCluster(set, plainWorkload(kind))
			},
			Start: reconcileSet(kind),
			Steps: []reconciletest.Action{editOwner("drop the field", func(set *adapter.YurtAppSet) { set.Spec.Topology.Pools[0].Adopt = "" })},
			Invariant: func(_ context.Context, _ *reconciletest.Cluster, write reconciletest.Write) error {
				if write.Kind == "Pod" && write.Verb == reconciletest.Delete {
					return errors.New("a pod was deleted")
				}
				return nil
			},
			Check: wantImages(t, kind, "=web:1 oslo=web:1"),
		})
	})
}

func TestARollbackLeavesAdoptedPodsThatHaveYetToServe(t *testing.T) {
	for name, edit := range map[string]func(*world){
		"an abort": func(w *world) {
			w.setImage("web:2")
			w.set.Spec.RolloutStrategy.Abort = true
		},
		"a failure": func(w *world) { w.setImage("web:bad") },
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				w := newWorld(t, kind, "canary", "a")
				w.NeverReady(func(pod *corev1.Pod) bool {
					return pod.Spec.Containers[0].Image == "web:bad" || strings.HasPrefix(pod.Name, plainName)
				})
				pods, before := w.runPlain(), w.plainTemplate()
				w.pool(1).Adopt, w.set.Spec.RolloutStrategy = plainName, rollingBack()
				w.runFor(1)
				edit(w)
				w.settle()
				assert.Equal(t, "False/RolledBack", w.condition("Ready"))
				assert.Equal(t, before, w.plainTemplate())
				assert.Equal(t, pods, w.plainPods())
			})
		})
	}
}
