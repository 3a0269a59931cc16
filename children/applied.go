package children

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/children/internal/merge"
)

// maxCopiedSize keeps a stamp well within the 256 KiB that an object has for annotations.
const maxCopiedSize = 64 << 10

// applied is what was wanted of a child when it was last written. It stays in force while a change waits.
type applied struct {
	Content json.RawMessage `json:"content"`
	Empty   merge.Set       `json:"empty,omitempty"`
	// Scaled says that an autoscaler in the list set its replicas.
	Scaled bool `json:"scaled,omitempty"`
}

func (a applied) equal(other applied) bool {
	return slices.Equal(a.Content, other.Content) && maps.Equal(a.Empty, other.Empty) && a.Scaled == other.Scaled
}

// content returns nil if a is nil or damaged.
func (a *applied) content() (content map[string]any) {
	if a == nil || utiljson.Unmarshal(a.Content, &content) != nil {
		return nil
	}
	return content
}

// appliedOf returns nil for a child that nothing is likely to hold back. A workload
// has one even so: the release that changes it may be the first to have a migration.
func appliedOf(w *wanted) *applied {
	mayWait := len(w.after) > 0 || podTemplateOf(w.content) != nil || hasReferences(w)
	if !mayWait || w.CreateOnce || w.id.kind == kinds.Secret || runsOnce(w.id) {
		return nil
	}
	content, _ := json.Marshal(w.content) // decoded JSON encodes
	if len(content) > maxCopiedSize {
		return nil
	}
	return &applied{Content: content, Empty: w.empty, Scaled: w.autoscaler != nil}
}

// asItWas returns w as it was last wanted, or nil if that is not known. Live may be nil.
func (w *wanted) asItWas(live *member) *wanted {
	content := w.last.content()
	if content == nil {
		return nil
	}
	was := *w
	was.content, was.fields, was.empty = content, w.schema().Fields(content), w.last.Empty
	was.Recreate, was.keeps, was.kept = false, "", w.note.Kept
	if was.count == 0 {
		was.count = w.note.Count
	}
	if w.last.Scaled && w.autoscaler == nil {
		was.autoscaler = &wanted{}
	}
	if live != nil && live.stamp.Applied != nil {
		if live.stamp.Want != wantHash(&was) {
			return nil
		}
		was.fields, was.kept = live.stamp.Fields, live.stamp.Kept
	}
	if grantsMore(content, w, live) {
		return nil
	}
	return &was
}

// grantsMore reports whether content has a right that is neither wanted nor stored. To be able to
// write a stamp is not to be able to grant that. Another ServiceAccount beside a wanted one
// passes, since whoever runs pods in that namespace can run them as either.
func grantsMore(content map[string]any, w *wanted, live *member) bool {
	if w.id.kind.Group != rbacv1.GroupName {
		return false
	}
	known := []map[string]any{w.content}
	if live != nil {
		known = append(known, live.content)
	}
	isKnown := func(test func(other map[string]any) bool) bool { return slices.ContainsFunc(known, test) }
	for _, rule := range mapsAt(content, "rules") {
		if !isKnown(func(other map[string]any) bool {
			return slices.ContainsFunc(mapsAt(other, "rules"), func(has map[string]any) bool { return reflect.DeepEqual(has, rule) })
		}) {
			return true
		}
	}
	for subject := range subjectsOf(w.id, content) {
		if !isKnown(func(other map[string]any) bool { return isBoundBy(subject, subjectsOf(w.id, other)) }) {
			return true
		}
	}
	return !isKnown(func(other map[string]any) bool {
		return roleOf(w.id, other) == roleOf(w.id, content) && reflect.DeepEqual(other["aggregationRule"], content["aggregationRule"])
	})
}

func isBoundBy(subject id, subjects map[id]bool) bool {
	for other := range subjects {
		if other == subject || subject.kind.Kind == rbacv1.ServiceAccountKind && other.kind == subject.kind && other.key.Namespace == subject.key.Namespace {
			return true
		}
	}
	return false
}
