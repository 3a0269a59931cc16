package v1beta1

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/patching"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
)

// tweakIndex finds a pool's tweaks without a look at those that name other
// pools, since a set may have one for each.
type tweakIndex struct {
	tweaks    []tweak
	named     map[string][]int
	selecting []int
}

type tweak struct {
	selector labels.Selector
	replicas *int32
	edit     *poolsync.Tweak // nil if it only scales
}

func indexTweaks(given []WorkloadTweak) (*tweakIndex, error) {
	list := field.NewPath("spec", "workload", "workloadTweaks")
	if err := poolsync.CheckCount(list, len(given)); err != nil {
		return nil, err
	}
	index := &tweakIndex{tweaks: make([]tweak, len(given)), named: make(map[string][]int, len(given))}
	for i := range given {
		g, t := &given[i], &index.tweaks[i]
		if fault := g.Tweaks.check(func() *field.Path { return list.Index(i).Child("tweaks") }); fault != nil {
			return nil, poolsync.Invalid(fault)
		}
		t.replicas, t.edit = g.Tweaks.Replicas, g.Tweaks.edit()
		for _, name := range g.Pools {
			index.named[name] = append(index.named[name], i)
		}
		if g.NodePoolSelector != nil {
			var err error
			if t.selector, err = poolsync.ParseSelector(g.NodePoolSelector, list.Index(i).Child("nodepoolSelector")); err != nil {
				return nil, err
			}
			index.selecting = append(index.selecting, i)
		}
	}
	return index, nil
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
			return field.NotSupported(at("operation"), patch.Operation, operations)
		case !strings.HasPrefix(patch.Path, "/"):
			return field.Invalid(at("path"), patch.Path, "must begin with a slash")
		case (patch.Operation != Remove || len(patch.Value) > 0) && !json.Valid(patch.Value):
			return field.Required(at("value"), "must be JSON")
		}
	}
	return nil
}

func (t *Tweaks) edit() *poolsync.Tweak {
	if len(t.ContainerImages)+len(t.Patches) == 0 {
		return nil
	}
	images := make([]poolsync.Image, len(t.ContainerImages))
	for i, image := range t.ContainerImages {
		images[i] = poolsync.Image{Container: image.Name, Image: image.TargetImage}
	}
	operations := make([]patching.Operation, len(t.Patches))
	for i, patch := range t.Patches {
		operations[i] = patching.Operation{Op: string(patch.Operation), Path: patch.Path, Value: patch.Value}
	}
	return poolsync.NewTweak(images, operations)
}

// applyTo gives p the tweaks that pick it, in their order.
func (x *tweakIndex) applyTo(p *poolsync.Pool) {
	picked := append(make([]int, 0, 8), x.named[p.Name]...)
	for _, i := range x.selecting {
		if x.tweaks[i].selector.Matches(labels.Set(p.Labels)) {
			picked = append(picked, i)
		}
	}
	slices.Sort(picked)
	for _, i := range slices.Compact(picked) {
		t := &x.tweaks[i]
		if t.replicas != nil {
			p.Replicas, p.OwnReplicas = t.replicas, true
		}
		if t.edit != nil {
			p.Tweaks = append(p.Tweaks, t.edit)
		}
	}
}
