package controllers

import (
	"bytes"
	"encoding/json"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
)

// recordedCall makes one of the calls that the cases name, and returns its result in their form.
func recordedCall(name string, set *instanceset.InstanceSet, tree *instanceset.ObjectTree) (any, error) {
	switch name {
	case "ValidateInstanceTemplates":
		return nil, instanceset.ValidateInstanceTemplates(set, tree)
	case "BuildAssignments":
		assignments, templates, err := instanceset.BuildAssignments(tree, set)
		var rows []map[string]string
		for _, a := range assignments {
			rows = append(rows, map[string]string{"instanceName": a.InstanceName, "templateName": a.TemplateName})
		}
		return map[string]any{"assignments": rows, "templateNames": templates}, err
	}
	ext, err := instanceset.BuildInstanceSetExt(set, tree)
	if err != nil {
		return nil, err
	}
	builder, err := instanceset.NewPodNameBuilder(ext, nil)
	if err != nil {
		return nil, err
	}
	byName := map[string]any{}
	switch name {
	case "Validate":
		return nil, builder.Validate()
	case "GenerateAllInstanceNames":
		return builder.GenerateAllInstanceNames()
	case "BuildInstanceSetExt":
		for name, template := range ext.InstanceTemplates {
			byName[name] = template.Replicas
		}
		return byName, nil
	case "BuildInstanceName2TemplateMap":
		templates, err := builder.BuildInstanceName2TemplateMap()
		for name, template := range templates {
			byName[name] = template.Name
		}
		return byName, err
	}
	panic("the cases name an unknown call: " + name)
}

func TestRecordedCasesWithRealZstd(t *testing.T) {
	for _, tc := range casefile.Read[struct {
		Name  string
		Input struct {
			InstanceSet *instanceset.InstanceSet
			ConfigMaps  []corev1.ConfigMap
		}
		Want map[string]struct {
			Error bool
			Value json.RawMessage
		}
	}](t, "../../../instanceset/testdata/instanceset-compressed.jsonl") {
		for call, want := range tc.Want {
			t.Run(tc.Name+"/"+call, func(t *testing.T) {
				value, err := recordedCall(call, tc.Input.InstanceSet, &instanceset.ObjectTree{ConfigMaps: tc.Input.ConfigMaps, Decompress: decompress})
				require.Equal(t, want.Error, err != nil, "error: %v", err)
				assert.False(t, instanceset.IsAssignmentIncomplete(err))
				if want.Value != nil {
					got, err := json.Marshal(value)
					require.NoError(t, err)
					assert.JSONEq(t, string(want.Value), string(got))
				}
			})
		}
	}
}

func TestDecompressionIsBounded(t *testing.T) {
	const limit = 16 << 20
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(t, err)
	list := func(size int) []byte { return encoder.EncodeAll([]byte("["+strings.Repeat(" ", size-2)+"]"), nil) }
	for _, tc := range []struct {
		name  string
		data  []byte
		fault string
	}{
		{"at the limit", list(limit), ""},
		{"a byte past it", list(limit + 1), "when decompressed"},
		{"4 GiB in many frames", bytes.Repeat(list(limit), 256), "when decompressed"},
		{"a header that asks for a window of 256 MiB", []byte{0x28, 0xb5, 0x2f, 0xfd, 0x00, 18 << 3, 0x11, 0, 0, '[', ']'}, "exceed"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{
				Name: "pg", Annotations: map[string]string{instanceset.TemplateRefAnnotationKey: `{"pg":"more"}`},
			}}
			source := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "more"}, BinaryData: map[string][]byte{"instances": tc.data}}

			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := instanceset.BuildInstanceSetExt(set, &instanceset.ObjectTree{ConfigMaps: []corev1.ConfigMap{source}, Decompress: decompress})
			runtime.ReadMemStats(&after)

			assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(10*limit))
			if tc.fault == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, tc.fault)
			}
		})
	}
}
