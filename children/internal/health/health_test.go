package health

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

func TestOf(t *testing.T) {
	const seen, up = `"observedGeneration":2,`, `"replicas":3,"readyReplicas":3,"availableReplicas":3,`
	condition := func(name, status string) string {
		return `"conditions":[{"type":"` + name + `","status":"` + status + `","reason":"ProgressDeadlineExceeded"}]`
	}
	const size = `,"resources":{"requests":{"storage":"2Gi"}}`
	bound := func(capacity string) string { return `"phase":"Bound","capacity":{"storage":"` + capacity + `"}` }
	for _, c := range []struct{ kind, spec, status, want string }{
		{"Deployment.apps", ``, seen + up + `"updatedReplicas":3`, "True"},
		{"Deployment.apps", ``, `"observedGeneration":1,` + up + `"updatedReplicas":3`, "Unknown"},
		{"Deployment.apps", ``, seen + up + `"updatedReplicas":1`, "Unknown"},
		{"Deployment.apps", ``, seen + `"replicas":4,"availableReplicas":3,"updatedReplicas":3`, "Unknown"},
		{"Deployment.apps", ``, seen + condition("Progressing", "False"), "False"},
		{"Deployment.apps", ``, seen + condition("ReplicaFailure", "True"), "False"},
		{"StatefulSet.apps", ``, ``, "Unknown"},
		{"StatefulSet.apps", ``, seen + up + `"updatedReplicas":2`, "Unknown"},
		{"StatefulSet.apps", `,"updateStrategy":{"rollingUpdate":{"partition":1}}`, seen + up + `"updatedReplicas":2`, "True"},
		{"StatefulSet.apps", `,"updateStrategy":{"type":"OnDelete"}`, seen + up + `"updatedReplicas":0`, "True"},
		{"StatefulSet.apps", `,"minReadySeconds":5`, seen + `"readyReplicas":3,"updatedReplicas":3`, "Unknown"},
		{"DaemonSet.apps", ``, ``, "Unknown"},
		{"DaemonSet.apps", ``, seen + `"desiredNumberScheduled":2,"updatedNumberScheduled":1,"numberAvailable":2`, "Unknown"},
		{"DaemonSet.apps", `,"updateStrategy":{"type":"OnDelete"}`, seen + `"desiredNumberScheduled":2,"numberAvailable":2`, "True"},
		{"ReplicaSet.apps", ``, ``, "Unknown"},
		{"ReplicaSet.apps", ``, seen + `"availableReplicas":3`, "True"},
		{"ReplicaSet.apps", ``, seen + condition("ReplicaFailure", "True"), "False"},
		{"Job.batch", ``, `"active":1`, "Unknown"},
		{"Job.batch", ``, condition("Complete", "True"), "True"},
		{"Job.batch", ``, condition("Failed", "True"), "False"},
		{"Pod", ``, condition("Ready", "False"), "Unknown"},
		{"Pod", ``, `"observedGeneration":1,` + condition("Ready", "True"), "Unknown"},
		{"Pod", ``, condition("Ready", "True"), "True"},
		{"Pod", ``, `"phase":"Succeeded"`, "True"},
		{"Pod", ``, `"phase":"Failed"`, "False"},
		{"PersistentVolumeClaim", ``, `"phase":"Pending"`, "Unknown"},
		{"PersistentVolumeClaim", ``, `"phase":"Bound"`, "True"},
		{"PersistentVolumeClaim", size, bound("2048Mi"), "True"},
		{"PersistentVolumeClaim", size, bound("3Gi"), "True"},
		{"PersistentVolumeClaim", size, bound("1Gi"), "Unknown"},
		{"PersistentVolumeClaim", size, bound("1Gi") + "," + condition("ControllerResizeError", "True"), "Unknown"},
		{"PersistentVolumeClaim", size, bound("1Gi") + `,"allocatedResourceStatuses":{"storage":"ControllerResizeInfeasible"}`, "False"},
		{"PersistentVolumeClaim", size, bound("1Gi") + `,"allocatedResourceStatuses":{"storage":"NodeResizeFailed"}`, "False"},
		{"PersistentVolumeClaim", ``, `"phase":"Lost"`, "False"},
		{"Service", `,"type":"LoadBalancer"`, ``, "Unknown"},
		{"Service", `,"type":"LoadBalancer"`, `"loadBalancer":{"ingress":[{}]}`, "True"},
		{"PodDisruptionBudget.policy", ``, `"observedGeneration":1`, "True"},
		{"Widget.a.io", ``, `"conditions":"malformed"`, "True"},
		{"Widget.a.io", ``, `"observedGeneration":1`, "Unknown"},
		{"Widget.a.io", ``, `"observedGeneration":-1`, "Unknown"}, // a CRD's default
		{"Widget.a.io", ``, `"conditions":[{"type":"Ready","status":"True","observedGeneration":1}]`, "Unknown"},
		{"Widget.a.io", ``, condition("Ready", "False"), "Unknown"},
		{"Widget.a.io", ``, condition("Reconciling", "True"), "Unknown"},
		{"Widget.a.io", ``, condition("Stalled", "True"), "False"},
	} {
		var content map[string]any
		require.NoError(t, json.Unmarshal([]byte(`{"metadata":{"generation":2},"spec":{"replicas":3`+c.spec+`},"status":{`+c.status+`}}`), &content))
		got := Of(schema.ParseGroupKind(c.kind), c.kind != "Widget.a.io", content)
		assert.EqualValues(t, c.want, got.Status, "%+v", c)
		assert.Equal(t, c.want == "True", got.Message == "", "%+v", c)
	}
}

func TestRolledOut(t *testing.T) {
	const seen = `"observedGeneration":2,`
	for _, c := range []struct {
		reason, kind, status string
		want                 bool
	}{
		{"healthy", "Deployment.apps", seen + `"replicas":1,"updatedReplicas":1,"availableReplicas":1`, true},
		{"the old pod was just evicted", "Deployment.apps", seen + `"replicas":1,"updatedReplicas":1`, false},
		{"healthy, with an old pod", "StatefulSet.apps", seen + `"replicas":1,"readyReplicas":1`, false},
		{"an old pod can come back", "StatefulSet.apps", seen + `"currentRevision":"a","updateRevision":"b"`, false},
		{"only sick", "StatefulSet.apps", seen + `"currentRevision":"b","updateRevision":"b"`, true},
		{"not seen", "DaemonSet.apps", `"observedGeneration":1`, false},
		{"an old pod", "DaemonSet.apps", seen + `"currentNumberScheduled":2,"updatedNumberScheduled":1`, false},
		{"only sick", "DaemonSet.apps", seen + `"desiredNumberScheduled":1,"currentNumberScheduled":1,"updatedNumberScheduled":1`, true},
		{"not ready", "Widget.a.io", `"conditions":[{"type":"Ready","status":"False"}]`, false},
	} {
		var content map[string]any
		require.NoError(t, json.Unmarshal([]byte(`{"metadata":{"generation":2},"spec":{"updateStrategy":{"type":"OnDelete"}},"status":{`+c.status+`}}`), &content))
		assert.Equal(t, c.want, RolledOut(schema.ParseGroupKind(c.kind), c.kind != "Widget.a.io", content), "%+v", c)
	}
}
