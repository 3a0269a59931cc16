package reconciletest_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// Sketch is a custom resource as someone in a hurry writes one: its TypeMeta has no
// tag, one field is unexported, and its copy is shallow.
type Sketch struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              map[string]uint `json:"spec"`
	note              string
}

func (s *Sketch) DeepCopyObject() runtime.Object {
	shallow := *s
	return &shallow
}

// Polished has the methods that a generator writes.
type Polished Sketch

func (p *Polished) DeepCopyInto(out *Polished) {
	*out = Polished{TypeMeta: p.TypeMeta, ObjectMeta: *p.DeepCopy(), Spec: maps.Clone(p.Spec)}
}

func (p *Polished) DeepCopyObject() runtime.Object {
	out := &Polished{}
	p.DeepCopyInto(out)
	return out
}

type SketchList struct {
	WidgetList
	Items []*Sketch
}

func TestReadersOfACustomTypeShareNothing(t *testing.T) {
	kind := metav1.TypeMeta{APIVersion: "example.com/v1", Kind: "Sketch"}
	c := reconciletest.NewCluster(&Sketch{TypeMeta: kind, ObjectMeta: named("a"), Spec: map[string]uint{"size": 1}, note: "not stored"})
	for range 3 {
		sketch, polished := reread(t, c, &Sketch{ObjectMeta: named("a")}), reread(t, c, &Polished{TypeMeta: kind, ObjectMeta: named("a")})
		for _, got := range []*Sketch{sketch, (*Sketch)(polished)} {
			assert.Equal(t, kind, got.TypeMeta)
			assert.Equal(t, map[string]uint{"size": 1}, got.Spec)
			assert.Empty(t, got.note)
			got.Spec["size"] = 9
		}
	}

	polished := reread(t, c, &Polished{ObjectMeta: named("a")})
	require.NoError(t, c.Patch(t.Context(), polished, types.MergePatchType, []byte(`{"spec":{"size":2}}`)))
	assert.EqualValues(t, 2, reread(t, c, polished).Spec["size"])
	polished.APIVersion = "example.com/v2"
	assert.Equal(t, "example.com/v2", reread(t, c, polished).APIVersion)

	var list SketchList
	require.NoError(t, c.List(t.Context(), namespace, nil, &list))
	require.Len(t, list.Items, 1)
	assert.EqualValues(t, 2, list.Items[0].Spec["size"])
}

func TestAStatusUpdateLeavesEarlierVersionsAlone(t *testing.T) {
	c := reconciletest.NewCluster(widget("a"))
	stale, before, w := c.Lagging(), reread(t, c, widget("a")), reread(t, c, widget("a"))
	w.Status.Seen = 1
	require.NoError(t, c.UpdateStatus(t.Context(), w))
	assert.Equal(t, before, reread(t, stale, widget("a")))
}

func TestASketchOfASeedCanBeEdited(t *testing.T) {
	ownerless := configMap("a")
	ownerless.OwnerReferences = []metav1.OwnerReference{{Name: "nameless"}}
	unselected := deployment("a", 1)
	unselected.Spec.Selector = nil
	for _, seed := range []reconcilekit.Object{&corev1.Pod{ObjectMeta: named("a")}, ownerless, unselected} {
		c := reconciletest.NewCluster(seed)
		require.NoError(t, c.Update(t.Context(), seed))
		assert.False(t, c.Writes()[0].Changed(), "%T", seed)
		assert.NoError(t, c.Patch(t.Context(), seed, types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`)), "%T", seed)
		assert.True(t, apierrors.IsInvalid(c.Patch(t.Context(), seed, types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"no spaces"}}}`))), "%T", seed)
	}
}

func TestAPodReadyByTheRealClockIsAvailable(t *testing.T) {
	d := deployment("web", 1)
	c := reconciletest.NewCluster(d)
	require.NoError(t, c.Advance(t.Context(), 0))
	p := &pods(t, c)[0]
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	require.NoError(t, c.UpdateStatus(t.Context(), p))
	require.NoError(t, c.Advance(t.Context(), 0))
	assert.EqualValues(t, 1, reread(t, c, d).Status.AvailableReplicas)
}

func TestGeneratedNamesDoNotDependOnOtherPrefixes(t *testing.T) {
	last := func(prefixes ...string) (name string) {
		c := reconciletest.NewCluster()
		for _, prefix := range prefixes {
			config := configMap("")
			config.GenerateName = prefix
			require.NoError(t, c.Create(t.Context(), config))
			name = config.Name
		}
		return name
	}
	assert.Equal(t, last("a-"), last("b-", "a-"))
	assert.NotEqual(t, last("a-"), last("a-", "a-"))
}
