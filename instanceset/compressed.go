package instanceset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// TemplateRefAnnotationKey is the annotation by which a set refers to templates
// too many for its spec. Its value is a JSON object from the set's name to the
// name of a ConfigMap in the same namespace, whose binaryData["instances"] is a
// zstd-compressed JSON array of [InstanceTemplate].
const TemplateRefAnnotationKey = "kubeblocks.io/template-ref"

const compressedKey = "instances"

var templateRefPath = field.NewPath("metadata", "annotations").Key(TemplateRefAnnotationKey)

// Decompressor opens a zstd stream. This module has no zstd of its own; with
// github.com/klauspost/compress/zstd, write:
//
//	func(r io.Reader) (io.ReadCloser, error) {
//		d, err := zstd.NewReader(r, zstd.WithDecoderMaxMemory(64<<20))
//		if err != nil {
//			return nil, err
//		}
//		return d.IOReadCloser(), nil
//	}
//
// At most 16 MiB are read from the stream, and then it is closed.
type Decompressor func(compressed io.Reader) (io.ReadCloser, error)

// ObjectTree supplies compressed templates; see [TemplateRefAnnotationKey]. A
// nil tree will do for a set that has none.
type ObjectTree struct {
	// ConfigMaps must include the one that the set refers to.
	ConfigMaps []corev1.ConfigMap

	// Decompress opens that ConfigMap's data.
	Decompress Decompressor
}

// templateRef returns the name of the ConfigMap that a set refers to.
func templateRef(set *InstanceSet) (name string, found bool, err error) {
	text, ok := set.Annotations[TemplateRefAnnotationKey]
	if !ok {
		return "", false, nil
	}
	var refs map[string]string
	if err := json.Unmarshal([]byte(text), &refs); err != nil {
		return "", false, invalid(field.Invalid(templateRefPath, field.OmitValueType{},
			"must be a JSON object from set name to ConfigMap name: "+err.Error()))
	}
	name, found = refs[set.Name]
	if found && name == "" {
		return "", false, invalid(field.Required(templateRefPath, "the ConfigMap's name is empty"))
	}
	return name, found, nil
}

func (t *ObjectTree) templatesOf(set *InstanceSet) ([]InstanceTemplate, error) {
	name, found, err := templateRef(set)
	if !found {
		return nil, err
	}
	if t == nil || t.Decompress == nil {
		return nil, invalid(field.Forbidden(templateRefPath, "compressed templates need a Decompress function"))
	}
	i := slices.IndexFunc(t.ConfigMaps, func(c corev1.ConfigMap) bool {
		return c.Name == name && c.Namespace == set.Namespace
	})
	// What is wrong from here on is mended in the ConfigMap, with no edit to the
	// set to wake its controller. So these errors are not terminal.
	if i < 0 {
		return nil, field.NotFound(templateRefPath, name)
	}
	list, err := t.unpack(&t.ConfigMaps[i])
	if err != nil {
		return nil, field.Invalid(templateRefPath, name, fmt.Sprintf("binaryData[%s] of this ConfigMap: %v", compressedKey, err))
	}
	return list, nil
}

func (t *ObjectTree) unpack(source *corev1.ConfigMap) ([]InstanceTemplate, error) {
	data, ok := source.BinaryData[compressedKey]
	if !ok {
		return nil, errors.New("is missing")
	}
	stream, err := t.Decompress(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(stream, limits.TemplateBytes+1))
	if err := errors.Join(err, stream.Close()); err != nil {
		return nil, err
	}
	if len(text) > limits.TemplateBytes {
		return nil, fmt.Errorf("is more than %d bytes when decompressed", limits.TemplateBytes)
	}
	// Three bytes of JSON make a template of two hundred, so count them first,
	// into elements that take no memory.
	var count []struct{}
	if err := json.Unmarshal(text, &count); err != nil {
		return nil, err
	}
	if len(count) > limits.Instances {
		return nil, fmt.Errorf("holds more than %d templates", limits.Instances)
	}
	list := make([]InstanceTemplate, 0, len(count))
	if err := decode.Unmarshal(text, &list); err != nil {
		return nil, err
	}
	return list, nil
}
