package patching_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/patching"
)

const original = `{"metadata":{"name":"web","labels":{"a":"1"},"finalizers":["x","y"]},"spec":{"replicas":2,
"strategy":{"type":"RollingUpdate","rollingUpdate":{"maxSurge":1}},"template":{"spec":{
"volumes":[{"name":"v","emptyDir":{}},{"name":"w","configMap":{"name":"w"}}],"tolerations":[{"key":"k"}],
"containers":[
 {"name":"a","image":"a:1","env":[{"name":"X","value":"1"},{"name":"Y"},{"name":"X","value":"2"}],"ports":[{"containerPort":80}]},
 {"name":"b","args":["1"],"resources":{"limits":{"cpu":"1"}},"readinessProbe":{"httpGet":{"port":80}}},
 {"name":"c","env":[{"name":"P"},{"name":"Q"},{"name":"R"}]}]}}}}`

func inPod(patch string) string { return `{"spec":{"template":{"spec":` + patch + `}}}` }

// Strategic takes short cuts. Whatever it accepts must come out as it does from
// the library, given the whole object.
func FuzzStrategicAgreesWithTheLibrary(f *testing.F) {
	for _, patch := range []string{
		`{}`, `{"$patch":"delete"}`, `{"spec":null}`, `{"spec":{"strategy":{"$retainKeys":["type"],"type":"Recreate"}}}`,
		`{"metadata":{"name":"","labels":{"a":null,"b":"2"},"finalizers":["z"]}}`, `{"metadata":{"$deleteFromPrimitiveList/finalizers":["x"]}}`,
		inPod(`{"containers":[{"name":"a","image":"a:2"},{"name":"c","env":[{"name":"P","value":"1"},{"name":"R","value":"2"}]}]}`),
		inPod(`{"containers":[{"name":"c","env":[{"name":"R"},{"name":"P"}]},{"name":"a"}]}`),
		inPod(`{"containers":[{"name":"a","env":[{"name":"X","value":"3"}],"ports":[{"containerPort":80,"name":"http"}]}]}`),
		inPod(`{"containers":[{"name":"b","args":[],"resources":{"limits":{"cpu":2,"memory":"1Gi"}},"readinessProbe":{"httpGet":{"port":"http"}}}]}`),
		inPod(`{"containers":[{"name":"b","readinessProbe":{"httpGet":{"$patch":"delete"}},"securityContext":{"privileged":false}}]}`),
		inPod(`{"containers":[{"name":"b"},{"name":"b","image":"twice"},{"name":"d"}],"tolerations":[]}`),
		inPod(`{"$setElementOrder/containers":[{"name":"c"},{"name":"a"}],"volumes":[{"name":"v","emptyDir":null,"secret":{}}]}`),
		inPod(`{"containers":[],"volumes":[{"name":"w","configMap":{"name":"x"}},{"name":"v","emptyDir":{"medium":"Memory"}}]}`),
	} {
		var d appsv1.Deployment
		require.NoError(f, json.Unmarshal([]byte(original), &d))
		require.Nil(f, patching.Strategic(&d, []byte(patch), nil), patch)
		f.Add(patch)
	}
	f.Fuzz(func(t *testing.T, patch string) {
		var got, want appsv1.Deployment
		require.NoError(t, json.Unmarshal([]byte(original), &got))
		whole, err := json.Marshal(&got)
		require.NoError(t, err)
		if patching.Strategic(&got, []byte(patch), field.NewPath("patch")) != nil {
			return
		}
		merged, err := strategicpatch.StrategicMergePatch(whole, []byte(patch), &want)
		require.NoError(t, err)
		require.NoError(t, utiljson.Unmarshal(merged, &want))
		if !equality.Semantic.DeepEqual(want, got) {
			require.Equal(t, want, got)
		}
	})
}

func TestStrategicRefuses(t *testing.T) {
	for patch, want := range map[string]string{
		inPod(`{"overhead":{"cpu":"1e-999999999"}}`): "patch.spec.template.spec: Invalid",
		`{`: "patch: Invalid value: must be a JSON object",
		inPod(`{"containers":[{"name":{}},{"name":{}}]}`):               "patch: Invalid value: malformed patch",
		inPod(`{"containers":[{"name":"b","resources":{"limit":{}}}]}`): "patch.spec.template.spec.containers[0].resources.limit: Forbidden",
		inPod(`{"containers":[{"name":"b","image":7}]}`):                "patch.spec.template.spec.containers[0].image: Invalid",
		inPod(`{"containers":[{"name":"b"},{"image":"x"}]}`):            "patch.spec.template.spec.containers[1].name: Required",
		inPod(`{"affinity":{"nodeAffinity":{"required":{}}}}`):          "affinity.nodeAffinity.required: Forbidden",
		inPod(`{"affinity":{"$patch":"explode"}}`):                      "affinity.$patch: Unsupported",
		inPod(`{"$setElementOrder/boxes":[]}`):                          "$setElementOrder/boxes: Forbidden",
	} {
		var d appsv1.Deployment
		require.NoError(t, json.Unmarshal([]byte(original), &d))
		fault := patching.Strategic(&d, []byte(patch), field.NewPath("patch"))
		if assert.NotNil(t, fault, patch) {
			assert.ErrorContains(t, fault, want)
		}
	}
}
