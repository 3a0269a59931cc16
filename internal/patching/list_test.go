package patching_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/reconcilekit/reconcilekit/internal/patching"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// The order of a list is part of a revision, so any difference would restart pods.
func TestListsMergeAsInTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(key string, bodies ...string) string {
		var items []string
		for _, i := range random.Perm(6)[:random.IntN(6)] {
			items = append(items, "{"+fmt.Sprintf(key, max(i, random.IntN(20)/19))+bodies[random.IntN(len(bodies))]+"}")
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	const name, port, remove = `"name":"n%d"`, `"containerPort":8%d`, `,"$patch":"delete"`
	for range 2_000 {
		original := `{"containers":` + some(name, "", `,"env":`+some(name, "", `,"value":"old"`), `,"ports":`+some(port, "", `,"name":"old"`)) + "}"
		patch := `{"containers":` + some(name, remove, `,"image":"new"`,
			`,"env":`+some(name, remove, `,"value":"new"`, `,"value":null`, `,"$retainKeys":["name"]`), `,"ports":`+some(port, remove, `,"name":"new"`)) + "}"
		var got, want corev1.PodSpec
		require.NoError(t, json.Unmarshal([]byte(original), &got))
		whole, err := json.Marshal(&got)
		require.NoError(t, err)
		merged, err := strategicpatch.StrategicMergePatch(whole, []byte(patch), &want)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(merged, &want))
		require.Nil(t, patching.Strategic(&got, []byte(patch), nil))

		wantText, _ := revision.Canonical(&want)
		gotText, _ := revision.Canonical(&got)
		require.Equal(t, string(wantText), string(gotText), "%s\n%s", original, patch)
	}
}
