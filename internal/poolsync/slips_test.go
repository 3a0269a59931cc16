package poolsync_test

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
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// site is a v1beta1 set over the NodePools of its cluster.
type site struct {
	*world
	tweaked *v1beta1.YurtAppSet
	options v1beta1.Options
	status  pool.Status
}

func nodePool(name string) *workload.NodePool {
	n := &workload.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"tier": "edge"}}}
	n.SetGroupVersionKind(workload.GroupVersion.WithKind("NodePool"))
	return n
}

// newSite has settled on the pools lyon and oslo, after edit.
func newSite(t *testing.T, edit func(*v1beta1.YurtAppSetSpec)) *site {
	s := &site{world: newWorld(t, poolsync.Deployment)}
	s.tweaked = &v1beta1.YurtAppSet{TypeMeta: s.set.TypeMeta, ObjectMeta: s.set.ObjectMeta, Spec: v1beta1.YurtAppSetSpec{
		NodePoolSelector: &metav1.LabelSelector{}, Workload: v1beta1.Workload{WorkloadTemplate: s.set.Spec.WorkloadTemplate},
	}}
	if s.options.Clock = s.Clock(); edit != nil {
		edit(&s.tweaked.Spec)
	}
	require.NoError(t, errors.Join(s.Create(ctx, nodePool("lyon")), s.Create(ctx, nodePool("oslo"))))
	s.run()
	return s
}

func (s *site) nodePools() []workload.NodePool {
	pools, err := workload.ListNodePools(ctx, s, "v1alpha1")
	require.NoError(s.t, err)
	return pools
}

func (s *site) pass(c reconcilekit.Client, pools []workload.NodePool) (time.Duration, error) {
	result, err := v1beta1.Sync(ctx, c, s.tweaked, pools, s.options)
	s.status, s.last.Status.Status = result.Status.Status, result.Status.Status
	return result.RequeueAfter, err
}

func (s *site) run() {
	s.t.Helper()
	require.NoError(s.t, s.Settle(ctx, func(context.Context) (time.Duration, error) { return s.pass(s.Cluster, s.nodePools()) }))
}

func (w *world) message(conditionType string) string {
	return ptr.Deref(meta.FindStatusCondition(w.last.Status.Conditions, conditionType), metav1.Condition{}).Message
}

func TestOnlyADeliberateSpecRemovesPools(t *testing.T) {
	const both = "lyon=web:1 oslo=web:1"
	for name, test := range map[string]struct {
		selector    *metav1.LabelSelector
		pools       []string
		want, ready string
	}{
		"nothing is given":             {nil, nil, both, "False/NoPools"},
		"the selector is misspelt":     {&metav1.LabelSelector{MatchLabels: map[string]string{"tier": "egde"}}, []string{}, both, "False/NoPools"},
		"the only name is misspelt":    {nil, []string{"lion"}, both, "False/NoPools"},
		"one of the names is misspelt": {nil, []string{"lyon", "olso"}, both, "False/RemovalBlocked"},
		"one is left out":              {nil, []string{"lyon"}, "lyon=web:1", "True/Ready"},
		"the list is empty":            {nil, []string{}, "", "True/Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, nil)
			s.tweaked.Spec.NodePoolSelector, s.tweaked.Spec.Pools = test.selector, test.pools
			var err error
			s.tweaked, err = reconcilekit.Convert[v1beta1.YurtAppSet](s.tweaked) // an empty list must survive JSON
			require.NoError(t, err)
			s.run()
			assert.Equal(t, test.want, s.images())
			assert.Equal(t, test.ready, s.condition("Ready"))
		})
	}
}

func TestATopologyThatIsLeftOutRemovesNothing(t *testing.T) {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "canary")
	pools := w.set.Spec.Topology.Pools
	w.set.Spec.Topology.Pools = nil
	w.setImage("web:bad")
	w.settle()
	assert.Equal(t, "a=web:1 canary=web:1", w.images())
	assert.Equal(t, "True/NoPools", w.condition("Stalled"))

	require.NoError(t, w.Delete(ctx, w.workload("a")))
	w.set.Spec.Topology.Pools = pools
	w.addPool("new")
	w.settle()
	assert.Equal(t, "a=web:1 canary=web:bad new=web:1", w.images(), "reaching no pool proved nothing")
}

func TestAListOfPoolsIsCheckedBeforeOneIsRemoved(t *testing.T) {
	failing := func(s *site, err error) reconcilekit.Client {
		return s.Intercept(func(call reconciletest.Call, do func() error) error {
			if call.Kind == "NodePool" {
				return err
			}
			return do()
		})
	}
	s := newSite(t, func(spec *v1beta1.YurtAppSetSpec) { spec.Spread = &pool.ReplicaSpread{Replicas: 4} })
	writes := len(s.Writes())
	for _, short := range [][]workload.NodePool{nil, {}, s.nodePools()[:1]} {
		_, err := s.pass(s.Cluster, short)
		require.NoError(t, err)
		assert.Equal(t, "False/PoolListIncomplete", s.condition("Ready"))
	}
	_, err := s.pass(failing(s, errors.New("unreachable")), s.nodePools()[:1])
	require.ErrorContains(t, err, "unreachable")
	assert.Len(t, s.Writes(), writes)

	require.NoError(t, s.Delete(ctx, nodePool("oslo")))
	_, err = s.pass(failing(s, apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))), s.nodePools())
	require.NoError(t, err)
	assert.Equal(t, "lyon=web:1 oslo=web:1", s.images())
	assert.Equal(t, "False/RemovalBlocked", s.condition(v1beta1.ConditionAppDispatched))

	require.NoError(t, s.Delete(ctx, nodePool("lyon")))
	s.run()
	assert.Empty(t, s.images(), "even the last goes, once it is confirmed gone")
	assert.Equal(t, "False/NoPools", s.condition("Ready"))
}

func TestAZoneIsPrunedOnlyIfItHasNoNode(t *testing.T) {
	s := newSite(t, func(spec *v1beta1.YurtAppSetSpec) {
		spec.NodePoolSelector.MatchLabels = map[string]string{"zone": "north"}
	})
	s.options.PruneEmptyPools = true
	node := corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: metav1.ObjectMeta{Name: "n1", Labels: map[string]string{"zone": "north"}}}
	require.NoError(t, s.Create(ctx, &node))
	for _, nodes := range [][]corev1.Node{{node}, nil} {
		_, err := s.pass(s.Cluster, workload.PoolsFromNodes(nodes, "zone"))
		require.NoError(t, err)
		assert.Equal(t, "north=web:1", s.images())
	}
	require.NoError(t, s.Delete(ctx, &node))
	_, err := s.pass(s.Cluster, workload.PoolsFromNodes(nil, "zone"))
	require.NoError(t, err)
	assert.Empty(t, s.images())
}

func TestARemovedPoolWaitsForTheOneThatMayReplaceIt(t *testing.T) {
	drop := func(w *world) { w.set.Spec.Topology.Pools = w.set.Spec.Topology.Pools[1:] }
	for name, test := range map[string]struct {
		story func(*world)
		stays bool
	}{
		"renamed": {func(w *world) { w.pool(0).Name = "down"; w.settle() }, true},
		"renamed, scaled, and down for a day": {func(w *world) {
			w.pool(0).Name = "down"
			w.settle()
			w.pool(0).Replicas = ptr.To[int32](3)
			require.NoError(w.t, w.Advance(ctx, 24*time.Hour))
			w.settle()
		}, true},
		"renamed in two edits": {func(w *world) { w.addPool("down"); w.sync(); drop(w); w.sync() }, true},
		"beside a pool that has long been down": {func(w *world) {
			w.addPool("down")
			w.settle()
			require.NoError(w.t, w.Advance(ctx, time.Hour))
			drop(w)
			w.sync()
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, poolsync.Deployment, "old", "other")
			require.NoError(t, w.Advance(ctx, time.Minute))
			w.NeverReady(func(pod *corev1.Pod) bool { return pod.Labels[pool.PoolLabel] == "down" })
			test.story(w)
			assert.Equal(t, test.stays, len(w.all("old")) == 1)
			assert.Equal(t, test.stays, strings.Contains(w.last.String(), "pool down may be taking its place"))

			w.NeverReady(func(*corev1.Pod) bool { return false })
			w.settle()
			assert.Equal(t, "down=web:1 other=web:1", w.images())
		})
	}
}

func TestAutoscaledPoolsThatAreRenamedTogetherKeepServing(t *testing.T) {
	for name, test := range map[string]struct {
		template   *int32
		otherNodes bool
		want       string
	}{
		"each has the count of its nodes":   {nil, false, "c=3 d=2"},
		"and not the template's":            {ptr.To[int32](1), false, "c=3 d=2"},
		"on other nodes, it is the highest": {ptr.To[int32](1), true, "c=3 d=3"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, poolsync.Deployment, "a", "b")
			w.pool(0).Replicas, w.pool(1).Replicas = nil, nil
			w.set.Spec.WorkloadTemplate.DeploymentTemplate.Spec.Replicas = test.template
			w.settle()
			w.scale("a", 3)
			w.scale("b", 2)
			w.settle()
			fewest := w.fewestServing()
			for i, name := range []string{"c", "d"} {
				if w.pool(i).Name = name; test.otherNodes {
					w.pool(i).NodeSelectorTerm = newPool(name, 0).NodeSelectorTerm
				}
			}
			w.settle()
			assert.Equal(t, "c=web:1 d=web:1", w.images())
			assert.Equal(t, test.want, w.counts())
			assert.Equal(t, 5, fewest())
		})
	}
}

func TestASpreadRunsWhatFits(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "a", "b", "fixed")
	w.pool(0).Replicas, w.pool(1).Replicas = nil, nil
	w.set.Spec.Spread = &pool.ReplicaSpread{Replicas: 9, Pools: []pool.Weight{{Name: "a", Max: ptr.To[int32](3)}, {Name: "b", Weight: ptr.To[int32](0), Min: 1}}}
	w.settle()
	w.setImage("web:2")
	w.settle()
	assert.Equal(t, "a=web:2 b=web:2 fixed=web:2", w.images())
	assert.Equal(t, []int32{3, 1, 2}, []int32{w.replicas("a"), w.replicas("b"), w.replicas("fixed")})
	assert.Equal(t, "False/InsufficientCapacity", w.condition("Ready"))
	assert.Contains(t, w.message("Ready"), "3 of the 9 replicas")

	w.set.Spec.Spread.Replicas = 6
	w.settle()
	assert.Equal(t, "True/Ready", w.condition("Ready"))
}

func TestAnImageForNoContainerIsReported(t *testing.T) {
	s := newSite(t, func(spec *v1beta1.YurtAppSetSpec) {
		spec.Workload.WorkloadTweaks = []v1beta1.WorkloadTweak{{Pools: []string{"lyon"}, Tweaks: v1beta1.Tweaks{
			ContainerImages: []v1beta1.ContainerImage{{Name: "main", TargetImage: "web:2"}, {Name: "mian", TargetImage: "web:3"}},
		}}}
	})
	assert.Equal(t, "lyon=web:2 oslo=web:1", s.images())
	assert.Equal(t, "False/UnknownContainer", s.condition("Ready"))
	assert.Contains(t, s.message("Ready"), "workloadTweaks[0].tweaks.containerImages[1].name")
}

func TestAPatchMayReplaceAllLabels(t *testing.T) {
	check := func(t *testing.T, w *world, ownerKey string) {
		assert.Equal(t, "True/Ready", w.condition("Ready"))
		for key, got := range map[string]map[string]string{ownerKey: w.workload("lyon").GetLabels(), "app": w.parts("lyon").Template.Labels} {
			assert.Subset(t, got, map[string]string{"team": "x", key: "web", pool.PoolLabel: "lyon"})
			assert.NotEmpty(t, got[pool.RevisionLabel])
			assert.NotContains(t, got, "tier")
		}
	}
	t.Run("strategic", func(t *testing.T) {
		w := newWorld(t, poolsync.Deployment, "lyon")
		const metadata = `"metadata":{"labels":{"$patch":"replace","team":"x"}}`
		w.pool(0).Patch = rawPatch(`{` + metadata + `,"spec":{"template":{` + metadata + `}}}`)
		w.settle()
		check(t, w, "app")
	})
	t.Run("RFC 6902", func(t *testing.T) {
		s := newSite(t, func(spec *v1beta1.YurtAppSetSpec) {
			spec.Workload.WorkloadTemplate.DeploymentTemplate.Spec.Selector = &metav1.LabelSelector{MatchLabels: appLabels()}
			spec.Workload.WorkloadTweaks = []v1beta1.WorkloadTweak{{Pools: []string{"lyon"}, Tweaks: v1beta1.Tweaks{Patches: []v1beta1.Patch{
				{Operation: v1beta1.Add, Path: "/metadata/labels", Value: []byte(`{"team":"x"}`)},
				{Operation: v1beta1.Replace, Path: "/spec/template/metadata/labels", Value: []byte(`{"team":"x"}`)},
			}}}}
		})
		check(t, s.world, pool.SetLabel)
	})
}

type eventLog struct{ strings.Builder }

func (l *eventLog) Eventf(_ runtime.Object, _, _, format string, args ...any) {
	fmt.Fprintf(l, format, args...)
}

func TestNoValueOfAPatchOrTemplateIsPrinted(t *testing.T) {
	const secret = "31337313373"
	inPod := func(spec string) func(*world) {
		return func(w *world) {
			w.pool(0).Patch = rawPatch(`{"spec":{"template":{"spec":` + strings.ReplaceAll(spec, "?", secret) + `}}}`)
		}
	}
	for name, edit := range map[string]func(*world){
		"no merge key":       inPod(`{"containers":[{"env":[{"name":"PASSWORD","value":"?"}]}]}`),
		"a number too large": inPod(`{"priority":?}`),
		"the wrong type":     inPod(`{"containers":[{"name":"main","env":[{"name":"PIN","value":?}]}]}`),
		"a scalar in a list": inPod(`{"containers":["?"]}`),
		"a directive":        inPod(`{"affinity":{"$patch":"?"}}`),
		"a bad order":        inPod(`{"$setElementOrder/containers":[{"name":"a"}],"containers":[{"name":"main","image":"?"}]}`),
		"a quantity":         inPod(`{"overhead":{"cpu":"x?"}}`),
		"refused by the server": func(w *world) {
			w.pool(0).Patch = rawPatch(`{"spec":{"template":{"metadata":{"labels":{"token":"not a label ` + secret + `"}}}}}`)
		},
		"a time": func(w *world) {
			w.pool(0).Patch = rawPatch(`{"spec":{"template":{"metadata":{"creationTimestamp":"` + secret + `"}}}}`)
		},
		"labels outside the selector": func(w *world) {
			w.editPod(func(pod *corev1.PodTemplateSpec) { pod.Labels = map[string]string{"token": secret} })
		},
		"a custom template": func(w *world) {
			w.opts.Kinds = []pool.Kind{fleetKind}
			w.set.Spec.WorkloadTemplate = pool.WorkloadTemplate{CustomTemplate: &pool.CustomTemplateSpec{Kind: "Fleet", Spec: *rawPatch(`{"size":` + secret + `}`)}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, events := settledWorld(t, poolsync.Deployment, "lyon"), &eventLog{}
			w.opts.Recorder = events
			edit(w)
			err := w.syncWith(w.Cluster)
			require.ErrorContains(t, err, "spec.")
			assert.NotContains(t, fmt.Sprint(err, w.last.Status, w.last.String(), events), secret)
		})
	}
	t.Run("a tweak", func(t *testing.T) {
		s := newSite(t, nil)
		s.tweaked.Spec.Workload.WorkloadTweaks = []v1beta1.WorkloadTweak{{Pools: []string{"lyon"}, Tweaks: v1beta1.Tweaks{Patches: []v1beta1.Patch{
			{Operation: v1beta1.Add, Path: "/spec/paused", Value: []byte(`false`)},
			{Operation: v1beta1.Add, Path: "/spec/no/where", Value: []byte(secret)},
			{Operation: v1beta1.Remove, Path: "/spec/paused"},
		}}}}
		_, err := s.pass(s.Cluster, s.nodePools())
		require.ErrorContains(t, err, `cannot add "/spec/no/where"`)
		assert.NotContains(t, fmt.Sprint(err, s.status), secret)
	})
}
