package adapter

import (
	"encoding/json"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/patching"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

// StrategicMergeByPatches applies a Kubernetes strategic merge patch to a copy of
// oldobj and stores the result in newPatched, a pointer to a struct whose Go type
// gives the merge keys. The two may be the same object.
//
// It is an error if the patch is nil, over 128 KiB or not a JSON object, lacks a
// merge key, or has an unknown field, an unknown directive or a value of the
// wrong type. After an error newPatched is as it was.
func StrategicMergeByPatches(oldobj any, patch *runtime.RawExtension, newPatched any) error {
	out := reflect.ValueOf(newPatched)
	switch {
	case patch == nil:
		return poolsync.Invalid(field.Required(field.NewPath("patch"), "got nil"))
	case nilcheck.IsNil(oldobj):
		return poolsync.Invalid(field.Required(field.NewPath("oldobj"), "got nil"))
	case out.Kind() != reflect.Pointer || out.Elem().Kind() != reflect.Struct:
		return poolsync.Invalid(field.TypeInvalid(field.NewPath("newPatched"), fmt.Sprintf("%T", newPatched), "must point to a struct"))
	}
	result := reflect.New(out.Type().Elem())
	data, err := json.Marshal(oldobj)
	if err == nil {
		err = decode.Unmarshal(data, result.Interface())
	}
	if err != nil {
		return poolsync.Invalid(field.TypeInvalid(field.NewPath("oldobj"), fmt.Sprintf("%T", oldobj), "must encode as JSON that fits newPatched"))
	}
	if fault := patching.Strategic(result.Interface(), patch.Raw, field.NewPath("patch")); fault != nil {
		return poolsync.Invalid(fault)
	}
	out.Elem().Set(result.Elem())
	return nil
}

// CreateNewPatchedObject is [StrategicMergeByPatches] from the workload set into
// newPatched, whose patch annotation it then sets to the patch's exact bytes.
func CreateNewPatchedObject(patchInfo *runtime.RawExtension, set, newPatched metav1.Object) error {
	if err := StrategicMergeByPatches(set, patchInfo, newPatched); err != nil {
		return err
	}
	newPatched.SetAnnotations(labels.Merge(newPatched.GetAnnotations(), labels.Set{pool.PatchAnnotation: string(patchInfo.Raw)}))
	return nil
}

// PoolHasPatch reports whether the pool has a patch, even an empty one. If it has
// none and the workload set has annotations, it blanks the patch annotation there.
func PoolHasPatch(poolConfig *Pool, set metav1.Object) bool {
	if poolConfig != nil && poolConfig.Patch != nil {
		return true
	}
	if !nilcheck.IsNil(set) && set.GetAnnotations() != nil {
		set.SetAnnotations(labels.Merge(set.GetAnnotations(), labels.Set{pool.PatchAnnotation: ""}))
	}
	return false
}
