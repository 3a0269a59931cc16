package v1beta1

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/patching"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
)

var tweaksPath = field.NewPath("spec", "workload", "workloadTweaks")

func convertTweaks(given []WorkloadTweak) (*poolsync.Tweaks, error) {
	if err := poolsync.CheckCount(tweaksPath, len(given)); err != nil {
		return nil, err
	}
	list := make([]poolsync.Tweak, len(given))
	for i := range given {
		g, t := &given[i], &list[i]
		if fault := g.Tweaks.check(func() *field.Path { return tweaksPath.Index(i).Child("tweaks") }); fault != nil {
			return nil, poolsync.Invalid(fault)
		}
		t.Pools, t.Selector, t.Replicas = g.Pools, g.NodePoolSelector, g.Tweaks.Replicas
		for _, image := range g.Tweaks.ContainerImages {
			t.Images = append(t.Images, poolsync.Image{Container: image.Name, Image: image.TargetImage})
		}
		for _, patch := range g.Tweaks.Patches {
			t.Operations = append(t.Operations, patching.Operation{Op: string(patch.Operation), Path: patch.Path, Value: patch.Value})
		}
	}
	return poolsync.NewTweaks(list)
}

// unknownContainer returns the path of the first image that is for no container
// of pod, or nil. Images are set before patches, so one that a patch adds does not count.
func unknownContainer(given []WorkloadTweak, pod *corev1.PodSpec) *field.Path {
	containers := sets.New[string]()
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		containers.Insert(c.Name)
	}
	for i := range given {
		for j, image := range given[i].Tweaks.ContainerImages {
			if !containers.Has(image.Name) {
				return tweaksPath.Index(i).Child("tweaks", "containerImages").Index(j).Child("name")
			}
		}
	}
	return nil
}

// check builds a path only for a fault, as it runs on every pass.
func (t *Tweaks) check(path func() *field.Path) *field.Error {
	if t.Replicas != nil && *t.Replicas < 0 {
		return field.Invalid(path().Child("replicas"), *t.Replicas, "must not be negative")
	}
	for i, image := range t.ContainerImages {
		if image.TargetImage == "" {
			return field.Required(path().Child("containerImages").Index(i).Child("targetImage"), "")
		}
	}
	size, operations := 0, []Operation{Add, Remove, Replace}
	for i, patch := range t.Patches {
		at := func(name string) *field.Path { return path().Child("patches").Index(i).Child(name) }
		switch size += len(patch.Path) + len(patch.Value); {
		case size > limits.PatchBytes:
			return field.TooLong(path().Child("patches"), "", limits.PatchBytes)
		case !slices.Contains(operations, patch.Operation):
			return field.NotSupported(at("operation"), field.OmitValueType{}, operations)
		case !strings.HasPrefix(patch.Path, "/"):
			return field.Invalid(at("path"), field.OmitValueType{}, "must begin with a slash")
		case (patch.Operation != Remove || len(patch.Value) > 0) && !json.Valid(patch.Value):
			return field.Required(at("value"), "must be JSON")
		}
	}
	return nil
}
