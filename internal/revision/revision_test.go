package revision_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// These forms are hashed into users' clusters. A change restarts their pods.
func TestCanonicalForm(t *testing.T) {
	for _, tc := range []struct{ name, in, want string }{
		{"nulls, zeros and empties go", `{"metadata":{"creationTimestamp":null,"labels":{}},"spec":{"containers":[],"hostPID":false}}`, `{}`},
		{"keys are sorted, and list entries stay", `{"spec":{"containers":[{"name":"a","image":"b","resources":{"limits":{}}},{}]}}`, `{"spec":{"containers":[{"image":"b","name":"a"},{}]}}`},
		{"an empty selector stays", `{"spec":{"topologySpreadConstraints":[{"labelSelector":{"matchLabels":{}}}]}}`, `{"spec":{"topologySpreadConstraints":[{"labelSelector":{}}]}}`},
		{"a pointer to zero stays", `{"spec":{"priority":0,"enableServiceLinks":false}}`, `{"spec":{"enableServiceLinks":false,"priority":0}}`},
		{"inline structs are flattened", `{"spec":{"volumes":[{"name":"a","emptyDir":{}}]}}`, `{"spec":{"volumes":[{"emptyDir":{},"name":"a"}]}}`},
		{"an empty label stays", `{"metadata":{"labels":{"b":"","a":"x"}}}`, `{"metadata":{"labels":{"a":"x","b":""}}}`},
		{"quantities are normalised", `{"spec":{"overhead":{"cpu":"1000m","memory":"1024Mi","x":0}}}`, `{"spec":{"overhead":{"cpu":"1","memory":"1Gi","x":"0"}}}`},
		{"ports keep their type", `{"spec":{"containers":[{"startupProbe":{"tcpSocket":{"port":80},"httpGet":{"port":"80"}}}]}}`, `{"spec":{"containers":[{"startupProbe":{"httpGet":{"port":"80"},"tcpSocket":{"port":80}}}]}}`},
		{"escapes are minimal", `{"spec":{"hostname":"<é\"\\\n\b"}}`, `{"spec":{"hostname":"<é\"\\\u000a\u0008"}}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var in, back corev1.PodTemplateSpec
			require.NoError(t, json.Unmarshal([]byte(tc.in), &in))
			got, err := revision.Canonical(&in)
			require.NoError(t, err)
			assert.Equal(t, tc.want, string(got))
			require.NoError(t, json.Unmarshal(got, &back))
			assert.True(t, equality.Semantic.DeepEqual(in, back), "it decodes to an equal value")
		})
	}
}

func TestCanonicalFreeJSON(t *testing.T) {
	got, err := revision.Canonical(&runtime.RawExtension{Raw: []byte(`{"b": [9007199254740993, null], "a": {}}`)})
	require.NoError(t, err)
	assert.Equal(t, `{"a":{},"b":[9007199254740993,null]}`, string(got))

	_, err = revision.Canonical(&runtime.RawExtension{Raw: []byte(`{`)})
	assert.Error(t, err)
}

func TestANewFieldChangesNothing(t *testing.T) {
	type later struct {
		Name    string                      `json:"name"`
		Added   string                      `json:"added"`
		Nested  corev1.ResourceRequirements `json:"nested"`
		Skipped string                      `json:"-"`
	}
	got, err := revision.Canonical(&later{Name: "a", Skipped: "x"})
	require.NoError(t, err)
	assert.Equal(t, `{"name":"a"}`, string(got))
}

func TestHashIsTheStartOfSHA256(t *testing.T) {
	assert.Equal(t, "ba7816bf8f01cfea", revision.Hash([]byte("abc")))
}

func TestHistory(t *testing.T) {
	var history []*appsv1.ControllerRevision
	for name, number := range map[string]int64{"used": 1, "old": 2, "mid": 3, "new": 7} {
		history = append(history, &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Name: name}, Revision: number})
	}
	assert.Equal(t, int64(8), revision.Next(history))
	for keep, want := range map[int][]string{-1: {"old", "mid", "new"}, 1: {"old", "mid"}, 5: nil} {
		var got []string
		for _, r := range revision.Expired(history, keep, func(r *appsv1.ControllerRevision) bool { return r.Name == "used" }) {
			got = append(got, r.Name)
		}
		assert.Equal(t, want, got, "keeping %d", keep)
	}
}

// A typed client that writes an owner back, as to add a finalizer, spells out
// the divisor that a manifest left out.
func TestAZeroQuantityFieldIsLeftOut(t *testing.T) {
	for in, want := range map[string]string{`{}`: `{}`, `{"divisor":"0"}`: `{}`, `{"divisor":"1m"}`: `{"divisor":"1m"}`} {
		var selector corev1.ResourceFieldSelector
		require.NoError(t, json.Unmarshal([]byte(in), &selector))
		got, err := revision.Canonical(&selector)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}
