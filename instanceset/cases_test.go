package instanceset_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
)

// A recordedCase gives, for some calls, what each must return for the input.
type recordedCase struct {
	Name       string
	MaxAllocMB uint64
	Input      json.RawMessage
	Want       map[string]struct {
		Error bool
		Is    []string
		Value json.RawMessage
	}
}

type caseInput struct {
	InstanceSet        *instanceset.InstanceSet
	InstanceName       string
	KnownTemplateNames []string
	Labels             map[string]string
	ConfigMaps         []corev1.ConfigMap
}

type foundTemplate struct {
	TemplateName string
	Found        bool
}

type mergedTemplate struct {
	Name                 string
	Replicas             int32
	Template             corev1.PodTemplateSpec
	VolumeClaimTemplates []corev1.PersistentVolumeClaim
}

// knownFrames stands in for zstd: it has the text of each whole frame in the cases.
func knownFrames(t *testing.T) instanceset.Decompressor {
	frames := casefile.Read[struct {
		Frame []byte
		Text  string
	}](t, "testdata/zstd-frames.jsonl")
	return func(r io.Reader) (io.ReadCloser, error) {
		data, err := io.ReadAll(r)
		for _, f := range frames {
			if bytes.Equal(f.Frame, data) {
				return io.NopCloser(strings.NewReader(f.Text)), err
			}
		}
		return nil, errors.New("not a whole zstd frame")
	}
}

func TestRecordedCases(t *testing.T) {
	decompress := knownFrames(t)
	for _, file := range []string{"testdata/instanceset.jsonl", "testdata/instanceset-compressed.jsonl"} {
		for _, c := range casefile.Read[recordedCase](t, file) {
			t.Run(c.Name, func(t *testing.T) {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				c.run(t, decompress)
				runtime.ReadMemStats(&after)
				if c.MaxAllocMB > 0 {
					require.Less(t, after.TotalAlloc-before.TotalAlloc, c.MaxAllocMB<<20)
				}
			})
		}
	}
}

func (c recordedCase) run(t *testing.T, decompress instanceset.Decompressor) {
	require.NotEmpty(t, c.Want)
	for call, want := range c.Want {
		var in, pristine caseInput
		require.NoError(t, errors.Join(json.Unmarshal(c.Input, &in), json.Unmarshal(c.Input, &pristine)))
		var tree *instanceset.ObjectTree
		if in.ConfigMaps != nil {
			tree = &instanceset.ObjectTree{ConfigMaps: in.ConfigMaps, Decompress: decompress}
		}

		got, err := callAPI(t, call, in, tree)

		require.Equal(t, pristine, in, "%s changed its input", call)
		require.Equal(t, want.Error, err != nil, "%s: %v", call, err)
		require.Equal(t, len(want.Is) > 0, instanceset.IsAssignmentIncomplete(err), "%s: %v", call, err)
		require.Equal(t, len(want.Is) > 0, errors.Is(err, instanceset.ErrOrdinalsNotEnough), "%s: %v", call, err)
		if err == nil && got != nil {
			value := reflect.New(reflect.TypeOf(got))
			require.NoError(t, json.Unmarshal(want.Value, value.Interface()))
			require.True(t, equality.Semantic.DeepEqual(value.Elem().Interface(), got), "%s:\n got %+v\nwant %s", call, got, want.Value)
		}
	}
}

func callAPI(t *testing.T, call string, in caseInput, tree *instanceset.ObjectTree) (any, error) {
	switch call {
	case "ValidateInstanceTemplates":
		return nil, instanceset.ValidateInstanceTemplates(in.InstanceSet, tree)
	case "TemplateNameFromLabels":
		name, found := instanceset.TemplateNameFromLabels(in.Labels)
		return foundTemplate{name, found}, nil
	case "ResolveHistoricalTemplate":
		name, found, err := instanceset.ResolveHistoricalTemplate(in.InstanceSet, in.InstanceName, in.KnownTemplateNames)
		return foundTemplate{name, found}, err
	case "BuildAssignments":
		list, names, err := instanceset.BuildAssignments(tree, in.InstanceSet)
		require.True(t, err == nil || list == nil && names == nil, "a partial result came with the error")
		return struct {
			Assignments   []instanceset.Assignment
			TemplateNames []string
		}{list, names}, err
	}
	ext, err := instanceset.BuildInstanceSetExt(in.InstanceSet, tree)
	if err != nil {
		return nil, err
	}
	return callWithExt(t, call, ext)
}

func callWithExt(t *testing.T, call string, ext *instanceset.InstanceSetExt) (any, error) {
	builder, err := instanceset.NewPodNameBuilder(ext, nil)
	require.NoError(t, err)
	var order []string
	var merged []mergedTemplate
	for _, m := range instanceset.BuildInstanceTemplateExt(ext) {
		order = append(order, m.Name)
		merged = append(merged, mergedTemplate{m.Name, m.Replicas, m.PodTemplateSpec, m.VolumeClaimTemplates})
	}
	switch call {
	case "BuildInstanceSetExt":
		replicas := map[string]int32{}
		for name, template := range ext.InstanceTemplates {
			replicas[name] = *template.Replicas
		}
		return replicas, nil
	case "Validate":
		return nil, builder.Validate()
	case "GenerateAllInstanceNames":
		return builder.GenerateAllInstanceNames()
	case "BuildInstanceName2TemplateMap":
		byName, err := builder.BuildInstanceName2TemplateMap()
		names := map[string]string{}
		for instance, m := range byName {
			names[instance] = m.Name
			require.Contains(t, merged, mergedTemplate{m.Name, m.Replicas, m.PodTemplateSpec, m.VolumeClaimTemplates})
		}
		return names, err
	case "BuildInstanceTemplateExt":
		return merged, nil
	case "templateOrder":
		return order, nil
	case "editMergedTemplates":
		wipe(reflect.ValueOf(merged))
		return nil, nil
	}
	t.Fatalf("unknown call %q", call)
	return nil, nil
}

// wipe zeroes all memory that v reaches, so that any it shares shows the damage.
func wipe(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		wipe(v.Elem())
	case reflect.Map:
		v.Clear()
	case reflect.Slice:
		for _, element := range v.Seq2() {
			wipe(element)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				wipe(v.Field(i))
			}
		}
	}
	if v.CanSet() {
		v.SetZero()
	}
}
