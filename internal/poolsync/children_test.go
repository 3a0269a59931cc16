package poolsync_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

func serviceOf(p pool.Info) []children.Child {
	return children.Of(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: p.ObjectName()}, Spec: corev1.ServiceSpec{Selector: p.PodLabels}})
}

// endpoints counts the pods that each pool's Service selects.
func (w *world) endpoints() map[string]int {
	want, err := w.last.Children(serviceOf)
	require.NoError(w.t, err)
	counts := map[string]int{}
	for _, child := range want {
		selector := labels.SelectorFromSet(child.Object.(*corev1.Service).Spec.Selector)
		counts[child.Object.GetName()] = len(slices.DeleteFunc(w.allPods(), func(pod corev1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) }))
	}
	return counts
}

func TestAPoolsObjectsLastAsLongAsItsWorkload(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon", "oslo")
	w.neighbour("same-selector", "web")
	w.sync()
	first := w.last.Pools
	w.settle()
	assert.Equal(t, first, w.last.Pools, "the labels are known before the workload exists")
	assert.Equal(t, map[string]int{"web-lyon": 2, "web-oslo": 2}, w.endpoints())

	t.Log("a renamed pool keeps them until its successor serves")
	w.pool(1).Name, w.pool(1).Patch = "bergen", imagePatch("web:bad")
	w.settle()
	assert.Equal(t, map[string]int{"web-bergen": 2, "web-lyon": 2, "web-oslo": 2}, w.endpoints())
	w.pool(1).Patch = nil
	w.settle()
	assert.Equal(t, map[string]int{"web-bergen": 2, "web-lyon": 2}, w.endpoints())

	t.Log("an invalid spec gives no list, which would prune them")
	w.set.Spec.Selector = nil
	require.Error(t, w.syncWith(w))
	_, err := w.last.Children(serviceOf)
	require.ErrorContains(t, err, "not known")
}

func TestTheServiceOfAnAdoptedWorkloadLosesNoPod(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon", "oslo")
	w.runPlain()
	w.pool(0).Adopt = plainName
	w.settle()
	assert.Equal(t, 4, w.endpoints()["web-lyon"])
	w.pool(0).Patch = imagePatch("web:bad")
	w.settle()
	assert.Equal(t, 5, w.endpoints()["web-lyon"], "the pods that serve still lack the pool label")
	w.pool(0).Patch = imagePatch("web:2")
	w.settle()
	assert.Equal(t, 2, w.endpoints()["web-lyon"])

	t.Log("nor during a change of kind")
	w.set.Spec.WorkloadTemplate, w.pool(0).Patch = templateOf(poolsync.StatefulSet, podTemplate("web:1")), imagePatch("web:bad")
	w.settle()
	assert.Equal(t, 3, w.endpoints()["web-lyon"])
}

func TestObjectNamesAreValidForServices(t *testing.T) {
	for _, test := range []struct{ set, pool, want string }{
		{"web", "eu-west-1a", "web-eu-west-1a"},
		{"web", "Rack_1.a", "web-rack-1-a-gq07o9t2"},
		{"2048", "a", "pool-2048-a-hn5c16ha"},
		{"web", strings.Repeat("a", 63), "web-" + strings.Repeat("a", 50) + "-dfsda0u7"},
	} {
		assert.Equal(t, test.want, pool.Info{Set: test.set, Name: test.pool}.ObjectName())
	}
}
