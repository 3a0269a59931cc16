package poolsync

import (
	"encoding/json"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/internal/patching"
)

// longList is the most elements of a list that a strategic patch is made for. Its
// cost, to us and to the API server, is quadratic.
const longList = 128

// diff returns a patch that spares the fields which our types do not know.
//
// It prefers the two sorts that need no indexes, since those fail as a conflict and nothing else if
// seen is out of date. But a merge patch replaces any list that it changes, and a strategic one any
// that has no merge key. Custom resources take no strategic patch, and one cannot tell apart two
// elements with the same key, such as a port for TCP and for UDP. So it is tried out first.
//
// overwrites is set for a patch that needs a [keeper] to spare them all.
func diff(seen, changed reconcilekit.Object) (step reconcilekit.Step, overwrites *patching.Difference, err error) {
	if _, ok := seen.(*appsv1.ControllerRevision); ok {
		step, err = edit.Merge(seen, changed)
		return step, nil, err
	}
	d, err := patching.Diff(seen, changed)
	if err != nil {
		return step, nil, err
	}
	switch seen.(type) {
	case *appsv1.Deployment, *appsv1.StatefulSet, *appsv1.DaemonSet, *appsv1.ReplicaSet:
		if d.EntersAtomicList || d.LongestList > longList {
			break
		}
		if step, err := edit.Strategic(seen, changed); err == nil && yields(seen, step.Patch, changed) {
			return step, nil, nil
		}
	}
	if !d.EntersList {
		step, err = edit.Merge(seen, changed)
		return step, nil, err
	}
	if d.Overwrites {
		overwrites = d
	}
	patch, err := d.Patch(seen.GetResourceVersion())
	return reconcilekit.Step{Verb: reconcilekit.Patch, Object: changed, PatchType: types.JSONPatchType, Patch: patch}, overwrites, err
}

func yields(seen reconcilekit.Object, patch []byte, changed reconcilekit.Object) bool {
	data, err := json.Marshal(seen)
	if err == nil {
		data, err = strategicpatch.StrategicMergePatch(data, patch, seen)
	}
	result := reflect.New(reflect.TypeOf(seen).Elem()).Interface()
	return err == nil && json.Unmarshal(data, result) == nil && equality.Semantic.DeepEqual(result, changed)
}
