package adapter_test

import (
	"cmp"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
)

type rendering struct {
	Set            *adapter.YurtAppSet
	Pool, Revision string
	Replicas       int32
}

func (r *rendering) onto(a adapter.Adapter, obj runtime.Object) error {
	return a.ApplyPoolTemplate(r.Set, r.Pool, r.Revision, r.Replicas, obj)
}

type caseInput struct {
	rendering
	Earlier          *rendering
	Kind, ObjectKind string
	Scheme           bool
	Object           json.RawMessage
	PoolConfig       adapter.Pool
	Patch            *string
}

func emptyOf(kind string) reconcilekit.Object {
	return map[string]reconcilekit.Object{"Deployment": &appsv1.Deployment{}, "StatefulSet": &appsv1.StatefulSet{}, "DaemonSet": &appsv1.DaemonSet{}}[kind]
}

func adapterOf(kind string, scheme *runtime.Scheme) adapter.Adapter {
	if kind == "StatefulSet" {
		return &adapter.StatefulSetAdapter{Scheme: scheme}
	}
	return &adapter.DeploymentAdapter{Scheme: scheme}
}

func TestRecordedCases(t *testing.T) {
	for _, c := range casefile.Read[casefile.Call[caseInput]](t, "testdata/cases.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			got, err := run(t, c.Op, &c.Input)
			require.Equal(t, c.Want["error"] == true, err != nil, "error: %v", err)
			delete(c.Want, "error")
			if prefix, named := c.Want["namePrefix"].(string); named {
				obj := got["object"].(reconcilekit.Object)
				assert.Regexp(t, "^"+prefix, obj.GetName())
				assert.Empty(t, validation.IsDNS1123Subdomain(obj.GetName()))
				obj.SetName("")
				delete(c.Want, "namePrefix")
			}
			for key, want := range c.Want {
				assert.Equal(t, casefile.Comparable(t, want), casefile.Comparable(t, got[key]), key)
			}
		})
	}
}

func run(t *testing.T, op string, in *caseInput) (map[string]any, error) {
	scheme := runtime.NewScheme()
	if in.Scheme {
		require.NoError(t, adapter.AddToScheme(scheme))
	}
	a, obj, out := adapterOf(in.Kind, scheme), emptyOf(cmp.Or(in.ObjectKind, in.Kind)), emptyOf(in.Kind)
	if in.Object != nil {
		require.NoError(t, json.Unmarshal(in.Object, obj))
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	var patch *runtime.RawExtension
	if in.Patch != nil {
		patch = &runtime.RawExtension{Raw: []byte(*in.Patch)}
	}
	switch op {
	case "ApplyPoolTemplate":
		return map[string]any{"object": obj}, render(t, a, in, obj)
	case "PoolHasPatch":
		has := adapter.PoolHasPatch(&in.PoolConfig, obj)
		return map[string]any{"value": has, "annotations": obj.GetAnnotations()}, nil
	}

	before := obj.DeepCopyObject()
	defer func() { assert.Equal(t, before, obj, "the argument changed") }()
	switch op {
	case "StrategicMergeByPatches":
		return map[string]any{"object": out}, adapter.StrategicMergeByPatches(obj, patch, out)
	case "CreateNewPatchedObject":
		return map[string]any{"object": out}, adapter.CreateNewPatchedObject(patch, obj, out)
	case "GetDetails":
		info, err := a.GetDetails(obj)
		return map[string]any{"replicas": info.Replicas, "readyReplicas": info.ReadyReplicas}, err
	case "GetAvailableStatus":
		status, err := a.GetAvailableStatus(obj)
		return map[string]any{"value": status}, err
	case "GetStatusObservedGeneration":
		return map[string]any{"value": a.GetStatusObservedGeneration(obj)}, nil
	}
	require.Equal(t, "IsExpected", op)
	return map[string]any{"value": a.IsExpected(obj, in.Revision)}, nil
}

// render also checks what holds of every rendering.
func render(t *testing.T, a adapter.Adapter, in *caseInput, obj reconcilekit.Object) error {
	if in.Earlier != nil {
		require.NoError(t, in.Earlier.onto(a, obj))
	}
	set, before := in.Set.DeepCopy(), obj.DeepCopyObject()
	if err := in.onto(a, obj); err != nil {
		assert.Equal(t, before, obj, "a failed call changed the workload")
		return err
	}
	again := obj.DeepCopyObject()
	require.NoError(t, in.onto(a, again))
	assert.Equal(t, casefile.Comparable(t, obj), casefile.Comparable(t, again), "rendering twice")
	assert.Equal(t, set, in.Set, "the set changed")
	assert.Empty(t, shared(again, in.Set), "the result points into the set")
	return nil
}

// shared returns the types of the pointers, maps and slices that both a and b reach.
func shared(a, b any) (types []reflect.Type) {
	inA := map[uintptr]bool{}
	reach(reflect.ValueOf(a), func(v reflect.Value) { inA[v.Pointer()] = true })
	reach(reflect.ValueOf(b), func(v reflect.Value) {
		if inA[v.Pointer()] {
			types = append(types, v.Type())
		}
	})
	return types
}

func reach(v reflect.Value, visit func(reflect.Value)) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && !v.IsNil() && v.Type().Elem().Size() > 0:
		visit(v)
		reach(v.Elem(), visit)
	case (kind == reflect.Slice || kind == reflect.Map) && v.Len() > 0:
		visit(v)
		for _, element := range v.Seq2() {
			reach(element, visit)
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				reach(v.Field(i), visit)
			}
		}
	}
}
