package patching_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/internal/patching"
)

// patched edits stored, of which we see only what a pod spec has, into the pod spec wanted.
func patched(t *testing.T, stored, wanted []byte) string {
	var seen, changed corev1.PodSpec
	require.NoError(t, json.Unmarshal(stored, &seen))
	require.NoError(t, json.Unmarshal(wanted, &changed))
	d, err := patching.Diff(&seen, &changed)
	require.NoError(t, err)
	data, err := d.Patch("")
	require.NoError(t, err)
	patch, err := jsonpatch.DecodePatch(data)
	require.NoError(t, err)
	result, err := patch.Apply(stored)
	require.NoError(t, err, "%s", data)
	return string(result)
}

func TestADifferenceLeavesUnknownFieldsWithTheirElement(t *testing.T) {
	for reason, c := range map[string]struct{ stored, wanted, want string }{
		"one with a key changes and moves": {`{"imagePullSecrets":[{"name":"a"}],"hostAliases":[{"ip":"1"},{"ip":"2","x":1}]}`,
			`{"hostAliases":[{"ip":"2","hostnames":["h"]},{"ip":"1"}]}`, `{"hostAliases":[{"ip":"2","hostnames":["h"],"x":1},{"ip":"1"}]}`},
		"one with none is another once it is about something else": {`{"tolerations":[{"key":"a","x":1},{"key":"b","x":2}]}`,
			`{"tolerations":[{"key":"c"},{"key":"b"}]}`, `{"tolerations":[{"key":"c"},{"key":"b","x":2}]}`},
		"but not for another number": {`{"tolerations":[{"key":"a","tolerationSeconds":1,"x":1},{"key":"b","x":2}]}`,
			`{"tolerations":[{"key":"b","tolerationSeconds":3},{"key":"a","tolerationSeconds":2}]}`,
			`{"tolerations":[{"key":"b","tolerationSeconds":3,"x":2},{"key":"a","tolerationSeconds":2,"x":1}]}`},
		"nor for an edit to a list in it": {`{"volumes":[{"name":"v","projected":{"sources":[{"x":{}},{"secret":{"name":"s","items":[{"key":"a","path":"a"}],"x":1}}]}}]}`,
			`{"volumes":[{"name":"v","projected":{"sources":[{"secret":{"name":"s","items":[{"key":"b","path":"b"}]}}]}}]}`,
			`{"volumes":[{"name":"v","projected":{"sources":[{"secret":{"name":"s","items":[{"key":"b","path":"b"}],"x":1}}]}}]}`},
		"nor for another text": {`{"tolerations":[{"key":"a","value":"1","x":1},{"key":"b","operator":"Equal","value":"1","x":2}]}`,
			`{"tolerations":[{"key":"b","operator":"Exists"},{"key":"a","value":"2","effect":"NoSchedule"}]}`,
			`{"tolerations":[{"key":"b","operator":"Exists","x":2},{"key":"a","value":"2","effect":"NoSchedule","x":1}]}`},
		"nor beside one with the same key": {`{"tolerations":[{"key":"a","effect":"NoExecute","x":1},{"key":"a","effect":"NoSchedule","x":2}]}`,
			`{"tolerations":[{"key":"a","effect":"PreferNoSchedule"},{"key":"a","effect":"NoExecute","tolerationSeconds":1}]}`,
			`{"tolerations":[{"key":"a","effect":"PreferNoSchedule","x":2},{"key":"a","effect":"NoExecute","tolerationSeconds":1,"x":1}]}`},
		"a source goes by what it names": {`{"containers":[{"name":"c","envFrom":[{"secretRef":{"name":"s"},"x":1},{"secretRef":{"name":"t"},"x":2}]}]}`,
			`{"containers":[{"name":"c","envFrom":[{"prefix":"P","secretRef":{"name":"s"}},{"configMapRef":{"name":"t"}}]}]}`,
			`{"containers":[{"name":"c","envFrom":[{"prefix":"P","secretRef":{"name":"s"},"x":1},{"configMapRef":{"name":"t"}}]}]}`},
		"or by its kind": {`{"volumes":[{"name":"v","projected":{"sources":[{"x":{}},{"serviceAccountToken":{"path":"t","audience":"a","x":1}}]}}]}`,
			`{"volumes":[{"name":"v","projected":{"sources":[{"serviceAccountToken":{"path":"u","audience":"b"}}]}}]}`,
			`{"volumes":[{"name":"v","projected":{"sources":[{"serviceAccountToken":{"path":"u","audience":"b","x":1}}]}}]}`},
		"unless it could be either of two": {`{"tolerations":[{"key":"a","tolerationSeconds":1,"x":1},{"key":"a","tolerationSeconds":2,"x":2}]}`,
			`{"tolerations":[{"key":"a","tolerationSeconds":3}]}`, `{"tolerations":[{"key":"a","tolerationSeconds":3}]}`},
		"a default is no change": {`{"volumes":[{"name":"v","projected":{"sources":[{"serviceAccountToken":{"path":"t","expirationSeconds":3600,"x":1}}]}}]}`,
			`{"volumes":[{"name":"v","projected":{"sources":[{"serviceAccountToken":{"path":"t"}}]}}]}`,
			`{"volumes":[{"name":"v","projected":{"sources":[{"serviceAccountToken":{"path":"t","x":1}}]}}]}`},
		"a port goes by its protocol too": {`{"containers":[{"name":"c","ports":[{"containerPort":1,"protocol":"UDP","x":1},{"containerPort":1,"protocol":"TCP","x":2}]}]}`,
			`{"containers":[{"name":"c","ports":[{"containerPort":1,"name":"p"}]}]}`, `{"containers":[{"name":"c","ports":[{"containerPort":1,"name":"p","x":2}]}]}`},
		"a union loses a member that we do not know": {`{"volumes":[{"name":"v","x":{}},{"name":"w","x":{}}]}`,
			`{"volumes":[{"name":"v","emptyDir":{}},{"name":"w"}]}`, `{"volumes":[{"name":"v","emptyDir":{}},{"name":"w","x":{}}]}`},
		"the server lacks a struct that JSON shows": {`{"containers":[{"name":"c","x":1}]}`,
			`{"containers":[{"name":"c","resources":{"limits":{"cpu":"1"}}}]}`, `{"containers":[{"name":"c","x":1,"resources":{"limits":{"cpu":"1"}}}]}`},
		"one behind a pointer is there": {`{"securityContext":{"x":1}}`, `{"securityContext":{"fsGroup":0}}`, `{"securityContext":{"fsGroup":0,"x":1}}`},
		"keys are escaped":              {`{"nodeSelector":{"a/b":"1","~":"1"}}`, `{"nodeSelector":{"a/b":""}}`, `{"nodeSelector":{"a/b":""}}`},
	} {
		assert.JSONEq(t, c.want, patched(t, []byte(c.stored), []byte(c.wanted)), reason)
	}
}

func TestADifferenceYieldsWhatIsWanted(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	word := func() string { return fmt.Sprint(r.IntN(4)) }
	random := func() []byte {
		var pod corev1.PodSpec
		for range 1 + r.IntN(4) {
			c := corev1.Container{Name: word(), Args: []string{word(), word()}[:r.IntN(3)]}
			for range r.IntN(6) {
				c.Env = append(c.Env, corev1.EnvVar{Name: word(), Value: word()[:r.IntN(2)]})
				pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: word()})
			}
			pod.Containers = append(pod.Containers, c)
		}
		data, err := json.Marshal(pod)
		require.NoError(t, err)
		return data
	}
	for range 500 {
		stored, wanted := random(), random()
		require.JSONEq(t, string(wanted), patched(t, stored, wanted), "from %s", stored)
	}
}
