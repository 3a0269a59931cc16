package poolsync

import (
	"encoding/json"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
)

// longList is the most elements of a list that a strategic patch is made for.
const longList = 128

// diff prefers a strategic patch, which spares unknown fields inside lists. But
// custom resources take none, and one cannot tell apart two elements with the
// same key, such as a port for TCP and for UDP. So it is tried out first.
// Nor is it used to change a long list, which would cost us and the API server
// quadratic time.
func diff(seen, changed reconcilekit.Object) (reconcilekit.Step, error) {
	switch seen.(type) {
	case *appsv1.Deployment, *appsv1.StatefulSet, *appsv1.DaemonSet, *appsv1.ReplicaSet:
		if !equality.Semantic.DeepEqual(longLists(nil, reflect.ValueOf(seen)), longLists(nil, reflect.ValueOf(changed))) {
			break
		}
		if step, err := edit.Strategic(seen, changed); err == nil && yields(seen, step.Patch, changed) {
			return step, nil
		}
	}
	return edit.Merge(seen, changed)
}

func yields(seen reconcilekit.Object, patch []byte, changed reconcilekit.Object) bool {
	data, err := json.Marshal(seen)
	if err == nil {
		data, err = strategicpatch.StrategicMergePatch(data, patch, seen)
	}
	result := reflect.New(reflect.TypeOf(seen).Elem()).Interface()
	return err == nil && json.Unmarshal(data, result) == nil && equality.Semantic.DeepEqual(result, changed)
}

// longLists appends the long lists in v that a strategic patch would merge.
func longLists(found []any, v reflect.Value) []any {
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for i := range v.Len() {
			found = longLists(found, v.Index(i))
		}
	case v.IsValid() && jsonfield.IsObject(v.Type()):
		for i := range v.NumField() {
			if f := v.Field(i); f.Kind() == reflect.Slice && f.Len() > longList && v.Type().Field(i).Tag.Get("patchStrategy") != "" {
				found = append(found, f.Interface())
			} else if f.CanInterface() {
				found = longLists(found, f)
			}
		}
	}
	return found
}
