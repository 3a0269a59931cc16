package rgdconditions_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func (r *rig) editStatus(edit func(status object)) {
	stored := r.get(rgdKind, "app")
	edit(stored.Object["status"].(object))
	require.NoError(r.t, r.cluster.UpdateStatus(r.t.Context(), stored))
}

// beforeStatusWrite runs f once, just ahead of the operator's next status write.
func (r *rig) beforeStatusWrite(f func()) {
	r.fail = func(call reconciletest.Call) error {
		if call.Verb == reconciletest.UpdateStatus {
			r.fail = nil
			f()
		}
		return nil
	}
}

func TestAStatusWriteThatLosesARaceKeepsTheWinnersFields(t *testing.T) {
	r := servingRig(t, config{})
	theirs := object{"type": "Audited", "status": "True"}
	r.beforeStatusWrite(func() {
		r.editStatus(func(status object) {
			status["future"] = "x"
			status["conditions"] = append(status["conditions"].([]any), theirs, object{"type": "ResourceGraphAccepted", "status": "True"})
		})
	})
	r.patch(rgdKind, "app", addColour)
	_, err := r.pass(t.Context(), "app")
	require.NoError(t, err)
	status := r.get(rgdKind, "app").Object["status"].(object)
	assert.Subset(t, status, object{"future": "x", "lastIssuedRevision": int64(2)})
	assert.Contains(t, status["conditions"], theirs)
	assert.Equal(t, "absent", r.condition("ResourceGraphAccepted"))

	require.NoError(t, r.settle())
	assert.Empty(t, r.writesDuring(func() { require.NoError(t, r.settle()) }))
}

func TestANamesakeDoesNotGetTheStatus(t *testing.T) {
	r := servingRig(t, config{})
	r.beforeStatusWrite(func() {
		r.patch(rgdKind, "app", `{metadata: {finalizers: null}}`)
		r.delete(rgdKind, "app")
		require.NoError(t, r.cluster.Create(t.Context(), definition("app")))
	})
	r.patch(rgdKind, "app", addColour)
	_, err := r.pass(t.Context(), "app")
	require.NoError(t, err)
	assert.Zero(t, r.status("app"))
}

func TestAStatusFailureJoinsThePassesOwn(t *testing.T) {
	r := servingRig(t, config{})
	r.failing(reconciletest.UpdateStatus, rgdKind, apierrors.NewConflict(schema.GroupResource{}, "app", errDown))
	r.patch(rgdKind, "app", withNodes("cycle"))
	_, err := r.pass(t.Context(), "app")
	assert.ErrorContains(t, err, "a cycle")
	assert.True(t, apierrors.IsConflict(err))
}

func TestACRDWithoutObservedGenerationCausesNoWrites(t *testing.T) {
	r := servingRig(t, config{})
	r.editStatus(func(status object) { delete(status, "observedGeneration") })
	assert.Empty(t, r.writesDuring(func() { require.NoError(t, r.settle()) }))
}
