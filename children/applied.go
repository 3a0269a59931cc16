package children

import (
	"encoding/json"
	"maps"
	"slices"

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
	// Parts are those of the digest in Content.
	Parts digestParts `json:"parts,omitempty"`
}

func (a applied) equal(other applied) bool {
	return slices.Equal(a.Content, other.Content) && maps.Equal(a.Empty, other.Empty) && a.Scaled == other.Scaled && maps.Equal(a.Parts, other.Parts)
}

// content returns nil if a is nil or damaged.
func (a *applied) content() (content map[string]any) {
	if a == nil || utiljson.Unmarshal(a.Content, &content) != nil {
		return nil
	}
	return content
}

// isKeptAsItWas is false of what never changes, must not be stored twice, or would run again.
func (w *wanted) isKeptAsItWas() bool {
	return !w.CreateOnce && w.id.kind != kinds.Secret && !runsOnce(w.id)
}

// appliedOf returns nil for a child that nothing is likely to hold back. A workload, a
// ConfigMap and a ServiceAccount have one even so: the release that changes it may be the first to have a migration.
func appliedOf(w *wanted) *applied {
	mayWait := w.elder || len(w.after) > 0 || w.id.kind == kinds.ConfigMap || podTemplateOf(w.content) != nil || hasReferences(w) || isAccount(w.id)
	if !mayWait || !w.isKeptAsItWas() {
		return nil
	}
	content, _ := json.Marshal(w.whole()) // decoded JSON encodes
	if len(content) > maxCopiedSize {
		return nil
	}
	return &applied{Content: content, Empty: w.empty, Scaled: w.autoscaler != nil, Parts: w.parts}
}

// asItWas returns w as it was last wanted, or nil if that is not known. Live may be nil.
func (w *wanted) asItWas(live *member) *wanted {
	content := w.last.content()
	if content == nil {
		return nil
	}
	was := *w
	was.content, was.fields, was.empty, was.parts = content, w.schema().Fields(content), w.last.Empty, w.last.Parts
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
	switch known, narrowed := withKnownRights(content, w, live); {
	case known == nil:
		return nil
	case narrowed:
		was.content, was.claimed = known, content
	}
	return &was
}

// whole returns what the stamp is to say was wanted.
func (w *wanted) whole() map[string]any {
	if w.claimed != nil {
		return w.claimed
	}
	return w.content
}
