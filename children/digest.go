package children

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// DigestAnnotation is where a [Digest] goes on a pod template. A new value restarts the
// pods of a workload, of an instance set, and of each pool in its turn.
const DigestAnnotation = "reconcilekit.io/config-digest"

// Digest returns a short text that changes when the data of one of the ConfigMaps or
// Secrets does. Their order, their labels and whether they are typed make no difference.
// An object that has only a name is refused: read it from the server, or give it its data.
//
// Whoever can read a pod can read its digest, and must not be able to try passwords
// against it. So a Secret's UID goes in too, and a Secret must have been read from the
// server. For one that you write yourself, use [Child.RestartOn] or [Result.Digest].
func Digest(sources ...reconcilekit.Object) (string, error) {
	parts := make([]string, len(sources))
	for i, obj := range sources {
		var fault *field.Error
		if parts[i], fault = partOfGiven(obj, field.NewPath("sources").Index(i)); fault != nil {
			return "", invalid(fault)
		}
	}
	return join(parts), nil
}

// Digest is like the function [Digest], but takes each source that is a child as the
// server holds it after the pass. Pods that restart for it therefore find the new data.
// While a change to one is refused or has to wait, the digest is that of the data last
// written, so pods can still be replaced. An edit that has yet to be put back does not change it.
// The error wraps [reconcilekit.ErrNotYet] until each exists, and while an edit to a Secret
// that also has such a change hides what was last written.
//
// Data that is put back has its old digest, unless a pod has read the withdrawn data and its set was not told.
func (r Result) Digest(sources ...reconcilekit.Object) (string, error) {
	if len(r.Children) == 0 {
		return "", fmt.Errorf("no child has been written: %w", reconcilekit.ErrNotYet)
	}
	var parts, withdrawn []string
	mismatches := map[int]mismatch{}
	for i, obj := range sources {
		at, found := field.NewPath("sources").Index(i), false
		kind, fault := sourceKind(obj, at)
		if fault != nil {
			return "", invalid(fault)
		}
		for _, c := range r.Children {
			if c.Kind != kind.GroupKind() || c.Key.Name != obj.GetName() || obj.GetNamespace() != "" && c.Key.Namespace != obj.GetNamespace() {
				continue
			}
			if c.Digest == "" && c.Reason == ReasonLost {
				return "", fmt.Errorf("%s is lost: %w", id{c.Kind, c.Key}, reconcilekit.ErrNotYet)
			}
			if c.Digest == "" {
				return "", fmt.Errorf("%s has not been created: %w", id{c.Kind, c.Key}, reconcilekit.ErrNotYet)
			}
			if m, differs := r.mismatches[id{c.Kind, c.Key}]; differs {
				mismatches[len(parts)] = m
			}
			parts, withdrawn, found = append(parts, c.Digest), append(withdrawn, r.withdrawn[id{c.Kind, c.Key}]...), true
		}
		if !found {
			part, fault := partOfGiven(obj, at)
			if fault != nil {
				return "", invalid(fault)
			}
			parts = append(parts, part)
		}
	}
	return digestOnPods(parts, mismatches, func(parts []string) string {
		digest := join(slices.Clone(parts))
		for slices.Contains(withdrawn, shortHash(digest)) {
			digest = hashOf(digest)
		}
		return digest
	})
}

func isSource(kind schema.GroupKind) bool { return kind == kinds.ConfigMap || kind == kinds.Secret }

func sourceKind(obj reconcilekit.Object, at *field.Path) (kinds.Kind, *field.Error) {
	kind, fault := kindOf(obj, Options{}, at)
	if fault == nil && !isSource(kind.GroupKind()) {
		fault = field.NotSupported(at.Child("kind"), kind.Kind, []string{"ConfigMap", "Secret"})
	}
	return kind, fault
}

func partOfGiven(obj reconcilekit.Object, at *field.Path) (string, *field.Error) {
	kind, fault := sourceKind(obj, at)
	switch {
	case fault != nil:
		return "", fault
	case kind.GroupKind() == kinds.Secret && obj.GetUID() == "":
		return "", field.Required(at.Child("metadata", "uid"), "read the Secret from the server, or make it a child and use RestartOn or Result.Digest")
	}
	content, err := kinds.Content(obj)
	if err != nil {
		return "", field.Invalid(at, field.OmitValueType{}, err.Error())
	}
	if holdsOnlyAName(obj, content) {
		return "", field.Required(at.Child("data"), "a name alone says nothing of changes: read the object from the server, or make it a child")
	}
	return partOf(kind, content), nil
}

// holdsOnlyAName tells a reference to an object from one that is known to have no data.
func holdsOnlyAName(obj reconcilekit.Object, content map[string]any) bool {
	switch obj := obj.(type) {
	case *metav1.PartialObjectMetadata:
		return true
	case *corev1.ConfigMap:
		if obj.Data != nil || obj.BinaryData != nil {
			return false
		}
	}
	return obj.GetUID() == "" && obj.GetResourceVersion() == "" && content["data"] == nil && content["binaryData"] == nil
}

// partOf and join may never change: a new digest would restart every pod.
func partOf(kind kinds.Kind, content map[string]any) string {
	var key string
	if kind.GroupKind() == kinds.Secret {
		key, content = textAt(content, "metadata", "uid"), runtime.DeepCopyJSON(content)
		foldStringData(content)
	}
	entries := func(name string) map[string]string {
		values, _ := content[name].(map[string]any)
		texts := make(map[string]string, len(values))
		for key, value := range values {
			texts[key], _ = value.(string)
		}
		return texts
	}
	return hashOf(key, kind.Kind, textAt(content, "metadata", "name"), entries("data"), entries("binaryData"))
}

func join(parts []string) string {
	slices.Sort(parts)
	return hashOf(slices.Compact(parts))
}

// podTemplateOf returns the path to the pod template of a workload, or nil.
func podTemplateOf(content map[string]any) []string {
	for _, path := range [][]string{{"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}} {
		if template, _, _ := unstructured.NestedFieldNoCopy(content, path...); template != nil {
			if _, isObject := template.(map[string]any); isObject {
				return path
			}
		}
	}
	return nil
}

// withDigest returns a copy of w whose pod template has the digest.
func (w *wanted) withDigest(digest string) *wanted {
	out := *w
	out.content = runtime.DeepCopyJSON(w.content)
	// It was tried when the child was checked.
	_ = unstructured.SetNestedField(out.content, digest, digestPath(w.content)...)
	out.fields = w.schema().Fields(out.content)
	return &out
}

func digestPath(content map[string]any) []string {
	return append(podTemplateOf(content), "metadata", "annotations", DigestAnnotation)
}
