package history

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// Blueprint is what a revision holds: all of a pod but its identity. Its canonical
// JSON is stored in a ControllerRevision, and the hash of that on pods, so neither
// its fields nor what goes into them may ever change.
type Blueprint struct {
	Template corev1.PodTemplateSpec `json:"template"`
	Volumes  []Volume               `json:"claims"`

	Hash string `json:"-"`
	// Customized says that Options.Customize made it, for one instance.
	Customized bool `json:"-"`
}

// Volume is as much of a PVC template as shows in the pod.
type Volume struct {
	Name   string `json:"name"`
	Prefix string `json:"prefix"`
}

// PVCName returns the name of an instance's PVC.
func (v Volume) PVCName(set, instance string) string {
	if v.Prefix == "" {
		return v.Name + "-" + instance
	}
	return v.Prefix + strings.TrimPrefix(instance, set)
}

// Names is PVCName(set, instance) == pvc, without allocating the name.
func (v Volume) Names(pvc, set, instance string) bool {
	if v.Prefix == "" {
		return len(pvc) == len(v.Name)+1+len(instance) && pvc[len(v.Name)] == '-' && strings.HasPrefix(pvc, v.Name) && strings.HasSuffix(pvc, instance)
	}
	tail, ok := strings.CutPrefix(pvc, v.Prefix)
	return ok && tail == strings.TrimPrefix(instance, set)
}

// decodeBlueprint returns nil unless data is what the hash says.
func decodeBlueprint(data []byte, hash string) *Blueprint {
	b, fault := decode.JSON[Blueprint](data, nil)
	if fault != nil {
		return nil
	}
	if b.Hash, _ = HashOf(b); b.Hash != hash {
		return nil
	}
	return b
}

// HashOf hashes the canonical JSON of v.
func HashOf[T any](v *T) (string, error) {
	data, err := revision.Canonical(v)
	return revision.Hash(data), err
}
