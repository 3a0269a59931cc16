package contract

import (
	"fmt"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func patchCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"each patch type treats lists its own way": patchTypes,
		"patch preconditions":                      patchPreconditions,
		"malformed patches":                        malformedPatches,
	}
}

func patchTypes(s *suite) {
	const sidecar = `{"spec":{"template":{"spec":{"containers":[{"name":"sidecar","image":"proxy:1"}]}}}}`
	for i, tt := range []struct {
		kind  types.PatchType
		patch string
		want  []string
	}{
		{types.MergePatchType, sidecar, []string{"sidecar"}},
		{types.StrategicMergePatchType, sidecar, []string{"sidecar", "main"}},
		{types.JSONPatchType, `[{"op":"add","path":"/spec/template/spec/containers/-","value":{"name":"sidecar","image":"proxy:1"}}]`, []string{"main", "sidecar"}},
	} {
		d := s.deployment(fmt.Sprint("web", i), 0)
		s.ok(s.create(d))
		s.ok(s.Patch(s.Context(), d, tt.kind, []byte(tt.patch)))
		var got []string
		for _, container := range d.Spec.Template.Spec.Containers {
			got = append(got, container.Name)
			assert.NotEmpty(s, container.ImagePullPolicy, "defaults apply to what a patch adds")
		}
		assert.Equal(s, tt.want, got, tt.kind)
	}
}

func patchPreconditions(s *suite) {
	config := s.configMap("config")
	s.ok(s.create(config))
	stale := clone(config)
	s.ok(s.merge(config, `{"metadata":{"resourceVersion":%q,"uid":%q},"data":{"a":"2"}}`, config.ResourceVersion, config.UID))

	for _, tt := range []struct {
		kind   types.PatchType
		patch  string
		reason metav1.StatusReason
	}{
		{types.MergePatchType, `{"metadata":{"resourceVersion":"` + stale.ResourceVersion + `"}}`, metav1.StatusReasonConflict},
		{types.StrategicMergePatchType, `{"metadata":{"resourceVersion":"` + stale.ResourceVersion + `"}}`, metav1.StatusReasonConflict},
		{types.JSONPatchType, `[{"op":"replace","path":"/metadata/resourceVersion","value":"` + stale.ResourceVersion + `"}]`, metav1.StatusReasonConflict},
		{types.JSONPatchType, `[{"op":"test","path":"/data/a","value":"1"}]`, metav1.StatusReasonInvalid},
		{types.MergePatchType, `{"metadata":{"uid":"another"}}`, metav1.StatusReasonInvalid},
		{types.MergePatchType, `{"metadata":{"uid":"another","resourceVersion":"` + stale.ResourceVersion + `"}}`, metav1.StatusReasonConflict},
	} {
		s.refused(tt.reason, s.Patch(s.Context(), clone(config), tt.kind, []byte(tt.patch)), tt.patch)
	}

	stale.UID = "another"
	s.ok(s.merge(stale, `{"data":{"b":"3"}}`))
	assert.Equal(s, map[string]string{"a": "2", "b": "3"}, stale.Data, "the argument holds no precondition")
}

func malformedPatches(s *suite) {
	config := s.configMap("config")
	s.ok(s.create(config))
	before := config.ResourceVersion
	for _, tt := range []struct {
		kind   types.PatchType
		patch  string
		reason metav1.StatusReason
	}{
		{types.MergePatchType, `{`, metav1.StatusReasonBadRequest},
		{types.StrategicMergePatchType, `{`, metav1.StatusReasonBadRequest},
		{types.JSONPatchType, `{}`, metav1.StatusReasonBadRequest},
		{types.JSONPatchType, `[{"op":"remove","path":"/data/none"}]`, metav1.StatusReasonInvalid},
		{types.MergePatchType, `{"data":5}`, metav1.StatusReasonInvalid},
		{types.MergePatchType, `{"metadata":{"name":"other"}}`, metav1.StatusReasonBadRequest},
		{"text/plain", `{}`, metav1.StatusReasonUnsupportedMediaType},
	} {
		s.refused(tt.reason, s.Patch(s.Context(), clone(config), tt.kind, []byte(tt.patch)), tt.kind, " ", tt.patch)
	}
	s.ok(s.get(config))
	assert.Equal(s, before, config.ResourceVersion)
}
