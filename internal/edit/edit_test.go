package edit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

func TestPatchesHoldTheChangeAndItsPrecondition(t *testing.T) {
	seen := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "db", ResourceVersion: "7", Labels: map[string]string{"kept": "x", "dropped": "y"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "db", Image: "old"}}},
	}
	wanted := seen.DeepCopy()
	delete(wanted.Labels, "dropped")
	wanted.Spec.Containers[0].Image = "new"
	const metadata = `"metadata":{"labels":{"dropped":null},"resourceVersion":"7"}`
	for _, tc := range []struct {
		diff func(seen, wanted reconcilekit.Object) (reconcilekit.Step, error)
		kind types.PatchType
		want string
	}{
		{edit.Strategic, types.StrategicMergePatchType, `{` + metadata + `,"spec":{"$setElementOrder/containers":[{"name":"db"}],"containers":[{"name":"db","image":"new"}]}}`},
		{edit.Merge, types.MergePatchType, `{` + metadata + `,"spec":{"containers":[{"name":"db","image":"new","resources":{}}]}}`},
	} {
		step, err := tc.diff(seen, wanted)
		require.NoError(t, err)
		assert.Equal(t, tc.kind, step.PatchType)
		assert.JSONEq(t, tc.want, string(step.Patch))
	}
}
