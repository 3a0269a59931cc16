package poolsync

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/patching"
)

// poolPlaceholder, in the value of an operation, is replaced by the pool's name.
const poolPlaceholder = "{{nodepool-name}}"

var tweaksPath = field.NewPath("spec", "workload", "workloadTweaks")

// Image gives the container or init container of that name another image.
type Image struct {
	Container string `json:"container"`
	Image     string `json:"image"`
}

// Tweak is an edit to the pools that it names or selects. It sets images, and then
// applies operations. Its JSON is stored: see [storedTemplate].
type Tweak struct {
	Pools      []string              `json:"pools,omitempty"`
	Selector   *metav1.LabelSelector `json:"selector,omitempty"`
	Replicas   *int32                `json:"-"` // a count is never held back
	Images     []Image               `json:"images,omitempty"`
	Operations []patching.Operation  `json:"operations,omitempty"`

	selector labels.Selector
	digest   digest // of the edit; taken once, not once for each pool
	size     int    // of the operations
}

func (t *Tweak) edits() bool { return len(t.Images)+len(t.Operations) > 0 }

// Tweaks finds a pool's tweaks without a look at those that name other pools,
// since a set may have one for each.
type Tweaks struct {
	list      []Tweak
	named     map[string][]int
	selecting []int
	digest    digest // of the edits, and the pools that they apply to
}

// NewTweaks keeps list, and edits it.
func NewTweaks(list []Tweak) (_ *Tweaks, err error) {
	x := &Tweaks{list: list, named: make(map[string][]int, len(list)), digest: newDigest}
	for i := range list {
		t := &list[i]
		t.digest = newDigest
		for _, image := range t.Images {
			t.digest = t.digest.text(image.Container).text(image.Image)
		}
		for _, op := range t.Operations {
			t.digest, t.size = t.digest.text(op.Op).text(op.Path).bytes(op.Value), t.size+len(op.Path)+len(op.Value)
		}
		whole := x.digest.number(uint64(t.digest))
		for _, name := range t.Pools {
			x.named[name], whole = append(x.named[name], i), whole.text(name)
		}
		if t.Selector != nil {
			if t.selector, err = ParseSelector(t.Selector, tweaksPath.Index(i).Child("nodepoolSelector")); err != nil {
				return nil, err
			}
			x.selecting, whole = append(x.selecting, i), whole.number(1).text(t.selector.String())
		}
		if t.edits() {
			x.digest = whole
		}
	}
	return x, nil
}

// ApplyTo gives p the tweaks that pick it, in their order.
func (x *Tweaks) ApplyTo(p *Pool) {
	picked := append(make([]int, 0, 8), x.named[p.Name]...)
	for _, i := range x.selecting {
		if x.list[i].selector.Matches(labels.Set(p.Labels)) {
			picked = append(picked, i)
		}
	}
	slices.Sort(picked)
	for _, i := range slices.Compact(picked) {
		t := &x.list[i]
		if t.Replicas != nil {
			p.Replicas, p.OwnReplicas = t.Replicas, true
		}
		if t.edits() {
			p.Tweaks = append(p.Tweaks, t)
		}
	}
}

// forNewPool returns those of x, an earlier list, that pick p. If none names it,
// they are followed by the present ones that were written for p alone.
func (x *Tweaks) forNewPool(p *Pool) []*Tweak {
	then := Pool{Name: p.Name, Labels: p.Labels}
	x.ApplyTo(&then)
	for _, t := range p.Tweaks {
		if len(x.named[p.Name]) == 0 && t.Selector == nil && len(t.Pools) == 1 {
			then.Tweaks = append(then.Tweaks, t)
		}
	}
	return then.Tweaks
}

// tweak sets the images of all the pool's tweaks, and then runs all their
// operations as one patch.
func (s *Set) tweak(workload reconcilekit.Object, p *Pool, path *field.Path) *field.Error {
	images := map[string]string{}
	var operations []patching.Operation
	size := 0
	for _, tweak := range p.Tweaks {
		for _, image := range tweak.Images {
			images[image.Container] = image.Image
		}
		for _, op := range tweak.Operations {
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
