package drift_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconcilekit/reconcilekit/internal/drift"
)

func paths(differences []drift.Difference) (out []string) {
	for _, d := range differences {
		out = append(out, d.Path)
	}
	return out
}

func TestChangedAndAdded(t *testing.T) {
	type list = []string
	for _, test := range []struct {
		reason, want, have string
		changed, added     list
	}{
		{"a default is only added", `{}`, `{dnsPolicy: ClusterFirst, securityContext: {}}`, nil, list{".dnsPolicy"}},
		{"a pointer to zero is set", `{priority: 0}`, `{priority: 1}`, list{".priority"}, nil},
		{"and so is an empty struct", `{volumes: [{name: v, emptyDir: {}}]}`, `{volumes: [{name: v, hostPath: {path: /}}]}`,
			list{".volumes[v].emptyDir"}, list{".volumes[v].hostPath.path"}},
		{"an empty value in a map is set", `{nodeSelector: {a: "", b: "", c: x}}`, `{nodeSelector: {b: v, c: x, d: ""}}`,
			list{".nodeSelector[a]", ".nodeSelector[b]"}, list{".nodeSelector[d]"}},
		{"quantities are compared by value", `{overhead: {cpu: "0.5", memory: 1Gi}}`, `{overhead: {cpu: 500m, memory: 1G}}`, list{".overhead[memory]"}, nil},
		{"a keyed list may grow", `{containers: [{name: a}, {name: b}]}`, `{containers: [{name: x}, {name: a}, {name: b}]}`, nil, list{".containers[x]"}},
		{"but not shrink", `{containers: [{name: a}, {name: b}]}`, `{containers: [{name: a}]}`, list{".containers[b]"}, nil},
		{"or be reordered", `{initContainers: [{name: a}, {name: b}]}`, `{initContainers: [{name: b}, {name: a}]}`, list{".initContainers[b]"}, nil},
		{"equal keys pair up in order", `{containers: [{name: a, ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]}]}`,
			`{containers: [{name: a, ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53, protocol: TCP}]}]}`, nil, list{".containers[a].ports[53].protocol"}},
		{"other lists are exact", `{tolerations: [{key: a}]}`, `{tolerations: [{key: a}, {key: b}]}`, list{".tolerations"}, nil},
		{"down to an empty element", `{containers: [{name: a, args: [""]}]}`, `{containers: [{name: a, args: [x]}]}`, list{".containers[a].args[0]"}, nil},
		{"an empty list is not set", `{tolerations: []}`, `{tolerations: [{key: a}]}`, nil, list{".tolerations"}},
	} {
		var want, have corev1.PodSpec
		require.NoError(t, yaml.Unmarshal([]byte(test.want), &want), test.reason)
		require.NoError(t, yaml.Unmarshal([]byte(test.have), &have), test.reason)
		assert.Equal(t, test.changed, paths(drift.Changed("", &want, &have)), test.reason)
		assert.Equal(t, test.added, paths(drift.Added("", &want, &have)), test.reason)
	}
}

func TestADifferenceHoldsBothValues(t *testing.T) {
	assert.Equal(t, []drift.Difference{{Path: "labels[a]", Want: `"1"`, Have: `"2"`}, {Path: "labels[b]", Want: `"1"`}},
		drift.Changed("labels", map[string]string{"a": "1", "b": "1"}, map[string]string{"a": "2"}))
}
