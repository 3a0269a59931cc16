package pool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconcilekit/reconcilekit/pool"
)

func TestHealth(t *testing.T) {
	const (
		three    = "observedGeneration: 2, replicas: 3, readyReplicas: 3, availableReplicas: 3, "
		deadline = `{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}`
		quota    = `{type: ReplicaFailure, status: "True", reason: FailedCreate}`
	)
	both, deployment, statefulSet := []pool.Kind{pool.Deployment(), pool.StatefulSet()}, []pool.Kind{pool.Deployment()}, []pool.Kind{pool.StatefulSet()}
	for _, test := range []struct {
		reason               string
		kinds                []pool.Kind
		spec, status         string
		available, rolledOut bool
		failure              string
	}{
		{reason: "done", kinds: both, status: three + "updatedReplicas: 3", available: true, rolledOut: true},
		{reason: "ready but not updated", kinds: both, status: three + "updatedReplicas: 1", available: true},
		{reason: "the status is about an older spec", kinds: both, status: "observedGeneration: 1, replicas: 3, availableReplicas: 3, updatedReplicas: 3", available: true},
		{reason: "a pod too many", kinds: both, status: "observedGeneration: 2, replicas: 4, availableReplicas: 4, updatedReplicas: 3", available: true},
		{reason: "no pod yet", kinds: both, status: "observedGeneration: 2"},
		{reason: "enough by its own measure", kinds: deployment, status: `availableReplicas: 2, conditions: [{type: Available, status: "True"}]`, available: true},
		{reason: "but none is never enough", kinds: deployment, status: `conditions: [{type: Available, status: "True"}]`},
		{reason: "past its deadline", kinds: deployment, status: "observedGeneration: 2, conditions: [" + deadline + "]", failure: "ProgressDeadlineExceeded"},
		{reason: "an older spec's failure", kinds: deployment, status: "observedGeneration: 1, conditions: [" + deadline + "]"},
		{reason: "quota says more", kinds: deployment, status: "observedGeneration: 2, conditions: [" + quota + ", " + deadline + "]", failure: "FailedCreate"},
		{reason: "in either order", kinds: deployment, status: "observedGeneration: 2, conditions: [" + deadline + ", " + quota + "]", failure: "FailedCreate"},
		{reason: "a partition asks for fewer", kinds: statefulSet, spec: "updateStrategy: {rollingUpdate: {partition: 2}}",
			status: three + "updatedReplicas: 1", available: true, rolledOut: true},
	} {
		for _, kind := range test.kinds {
			workload := kind.New()
			require.NoError(t, yaml.Unmarshal([]byte("metadata: {generation: 2}\nspec: {replicas: 3, "+test.spec+"}\nstatus: {"+test.status+"}"), workload))
			h := kind.Health(workload)
			assert.Equal(t, []any{test.available, test.rolledOut, test.failure}, []any{h.Available, h.RolledOut, h.FailureReason}, "%T: %s", workload, test.reason)
			assert.Zero(t, kind.Parts(&corev1.Pod{}))
		}
	}
}
