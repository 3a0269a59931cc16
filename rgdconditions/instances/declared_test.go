package instances_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/instances"
)

func (w *world) declare(err error, declared ...metav1.Condition) map[string]metav1.Condition {
	w.graph.conditions = func([]metav1.Condition) ([]metav1.Condition, error) { return declared, err }
	w.settle()
	status, err := reconcilekit.Convert[conditions.Status](w.status())
	require.NoError(w.t, err)
	byType := map[string]metav1.Condition{}
	for _, c := range status.Conditions {
		byType[c.Type] = c
	}
	return byType
}

func TestDeclaredConditions(t *testing.T) {
	w := newWorld(t, plain("a"))
	instance := w.get(w.instance)
	instance.Object["status"] = parse(`{conditions: [{type: example.com/Theirs, status: "True"}, {type: Former, status: "True"}]}`).Object
	require.NoError(t, w.UpdateStatus(t.Context(), instance))

	first := w.declare(nil, metav1.Condition{Type: "Open", Status: "False", Reason: "Night"})
	assert.Contains(t, first, "example.com/Theirs")
	assert.NotContains(t, first, "Former")
	assert.Equal(t, "absent", w.mark("Open"), "it does not count towards Ready")

	require.NoError(t, w.Advance(t.Context(), time.Minute))
	reworded := w.declare(nil, metav1.Condition{Type: "Open", Status: "False", Reason: "Holiday"})["Open"]
	assert.Equal(t, []any{"Holiday", first["Open"].LastTransitionTime}, []any{reworded.Reason, reworded.LastTransitionTime})
	opened := w.declare(nil, metav1.Condition{Type: "Open", Status: "True"})["Open"]
	assert.Equal(t, time.Minute, opened.LastTransitionTime.Sub(reworded.LastTransitionTime.Time))

	assert.Equal(t, opened, w.declare(reconcilekit.ErrNotYet)["Open"], "it has no value for now")
	assert.Contains(t, w.mark(instances.DeclaredReady), "Unknown/", "nor may a declared Ready")

	stored := w.declare(nil, metav1.Condition{Type: "Ready", Status: "False", Reason: "Cold"}, metav1.Condition{Type: instances.ResourcesReady, Status: "Unknown", Reason: "Mine"})
	assert.Len(t, stored, 1)
	assert.Equal(t, "False/Cold: ", w.mark(instances.DeclaredReady))
	assert.Equal(t, "Unknown/Mine: ", w.mark(instances.ResourcesReady))
}

func TestDeclaredConditionsSeeTheBuiltInReady(t *testing.T) {
	w := newWorld(t, node{id: "a", external: true, render: just(configMap("a", ""))})
	var ready bool
	w.graph.conditions = func(builtIn []metav1.Condition) ([]metav1.Condition, error) {
		ready = meta.IsStatusConditionTrue(builtIn, conditions.Ready)
		return nil, nil
	}
	w.settle()
	assert.False(t, ready)
	w.create(configMap("a", ""))
	w.settle()
	assert.True(t, ready)
}
