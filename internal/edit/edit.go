// Package edit makes the steps that change a child in place. They are patches,
// so that fields newer than our k8s.io/api survive, and each carries the
// resourceVersion that was seen, so that a decision from a lagging cache fails.
package edit

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/reconcilekit/reconcilekit"
)

// Strategic returns the step that turns seen into wanted, two typed objects of
// one built-in kind. Lists merge by key, so unknown fields survive inside them
// too. The caller gives the step its reason.
func Strategic(seen, wanted reconcilekit.Object) (reconcilekit.Step, error) {
	return step(seen, wanted, types.StrategicMergePatchType, func(from, to []byte) ([]byte, error) {
		return strategicpatch.CreateTwoWayMergePatch(from, to, wanted)
	})
}

// Merge is [Strategic] for any kind, custom resources included. A list that
// differs is replaced whole.
func Merge(seen, wanted reconcilekit.Object) (reconcilekit.Step, error) {
	return step(seen, wanted, types.MergePatchType, jsonpatch.CreateMergePatch)
}

func step(seen, wanted reconcilekit.Object, kind types.PatchType, diff func(from, to []byte) ([]byte, error)) (reconcilekit.Step, error) {
	from, fromErr := json.Marshal(seen)
	to, toErr := json.Marshal(wanted)
	if err := errors.Join(fromErr, toErr); err != nil {
		return reconcilekit.Step{}, fmt.Errorf("encoding %s: %w", seen.GetName(), err)
	}
	patch, err := diff(from, to)
	if err == nil {
		patch, err = Guard(patch, seen.GetResourceVersion())
	}
	if err != nil {
		return reconcilekit.Step{}, fmt.Errorf("making a patch for %s: %w", seen.GetName(), err)
	}
	return reconcilekit.Step{Verb: reconcilekit.Patch, Object: wanted, PatchType: kind, Patch: patch}, nil
}

// Guard adds a resourceVersion to a merge or strategic merge patch, which the
// server takes as a precondition. An empty one adds nothing.
func Guard(patch []byte, resourceVersion string) ([]byte, error) {
	if resourceVersion == "" {
		return patch, nil
	}
	guard, err := json.Marshal(map[string]map[string]string{"metadata": {"resourceVersion": resourceVersion}})
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergeMergePatches(patch, guard)
}
