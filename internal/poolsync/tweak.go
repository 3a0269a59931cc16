package poolsync

import (
	"bytes"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/patching"
)

// poolPlaceholder, in the value of an operation, stands for the pool's name.
const poolPlaceholder = "{{nodepool-name}}"

var tweaksPath = field.NewPath("spec", "workload", "workloadTweaks")

// Image gives the container or init container of that name another image.
type Image struct{ Container, Image string }

// Tweak is an edit that any number of pools share.
type Tweak struct {
	images     []Image
	operations []patching.Operation
	digest     digest // taken once, not once for each pool
}

// NewTweak returns the tweak that sets images and then applies operations.
func NewTweak(images []Image, operations []patching.Operation) *Tweak {
	d := newDigest
	for _, image := range images {
		d = d.text(image.Container).text(image.Image)
	}
	for _, op := range operations {
		d = d.text(op.Op).text(op.Path).bytes(op.Value)
	}
	return &Tweak{images, operations, d}
}

// tweak sets the images of all the pool's tweaks, and then runs all their
// operations as one patch.
func (s *Set) tweak(workload reconcilekit.Object, p *Pool, path *field.Path) *field.Error {
	images := map[string]string{}
	var operations []patching.Operation
	size := 0
	for _, tweak := range p.Tweaks {
		for _, image := range tweak.images {
			images[image.Container] = image.Image
		}
		for _, op := range tweak.operations {
			if size += len(op.Path) + len(op.Value); size > limits.PatchBytes {
				return field.TooLong(path, "", limits.PatchBytes)
			}
			// A label value needs no escaping in JSON.
			op.Value = bytes.ReplaceAll(op.Value, []byte(poolPlaceholder), []byte(p.Name))
			operations = append(operations, op)
		}
	}
	pod := &s.Template.Kind.Parts(workload).Template.Spec
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			if image, found := images[containers[i].Name]; found {
				containers[i].Image = image
			}
		}
	}
	if len(operations) == 0 {
		return nil
	}
	return patching.JSON(workload, operations, path)
}
