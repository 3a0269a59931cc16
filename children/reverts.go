package children

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/children/internal/health"
)

// The old pods serve while a rollout is stuck, and the stored template says nothing of them. So until it has
// rolled out, a workload that may have to wait remembers what they run, and a revert is known for one.

// An outgoing template is the last that had rolled out, as it was wanted.
type outgoing struct {
	Hash   string      `json:"hash"`
	Digest string      `json:"digest,omitempty"`
	Parts  digestParts `json:"parts,omitempty"`
}

func (o *outgoing) equal(other *outgoing) bool {
	if o == nil || other == nil {
		return o == other
	}
	return o.Hash == other.Hash && o.Digest == other.Digest && maps.Equal(o.Parts, other.Parts)
}

// outgoing returns nil once no old pod can come back.
func (m *member) outgoing() *outgoing {
	if m.stamp.Outgoing == nil || health.RolledOut(m.id.kind, m.kind.BuiltIn, m.content) {
		return nil
	}
	return m.stamp.Outgoing
}

// outgoingAfter is for the stamp of a workload that is written as w.
func outgoingAfter(w *wanted, live *member, want string) *outgoing {
	old := live.outgoing()
	if want == live.stamp.Want || specTemplateOf(w.content) == nil {
		return old
	}
	if last := live.stamp.Applied.content(); old == nil && last != nil && len(commonTo(w, nil)) > 0 {
		old = &outgoing{shortHash(specTemplateOf(last)), textAt(last, digestPath(last)...), live.stamp.Applied.Parts}
	}
	if old == nil || old.Hash == shortHash(specTemplateOf(w.content)) {
		return nil
	}
	return old
}

// specTemplateOf is templateOf for a workload of any group.
func specTemplateOf(content map[string]any) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(content, "spec", "template")
	template, _ := value.(map[string]any)
	return template
}

// hasPodsOn reports whether a stored workload has pods, old or new, that were made for this part of a digest.
func (m *member) hasPodsOn(src id, part string) bool {
	old, last := m.outgoing(), m.stamp.Applied
	return old != nil && old.Parts[src.String()] == part || last != nil && last.Parts[src.String()] == part
}

// undoingMeanwhile calls off a workload's unfinished rollout while its revert waits, since the new pods may hold
// the quota or the nodes that a migration needs. It gets the very template of its old pods, so none of those restarts.
func (w *wanted) undoingMeanwhile(live *member, states []state) *wanted {
	if live == nil || w.changeRefusal != nil {
		return w
	}
	old := live.outgoing()
	if old == nil || !maps.Equal(old.Parts, w.partsInForce(states)) {
		return w
	}
	kept, available := health.Pods(live.id.kind, live.content)
	if available > 0 && (kept == 0 || health.Behind(live.content)) {
		return w // it may be that only new pods serve, and the old code needs the migration to start
	}
	back := w
	if old.Digest != "" {
		back = w.withDigest(old.Digest)
	}
	template := specTemplateOf(back.content)
	if shortHash(template) != old.Hash {
		return w
	}
	undoing := *w
	undoing.undoesTo = template
	// The replicas that came with the rollout go too, unless a new pod serves: the migration may be what prepares its removal.
	if count := replicasOf(w.content); w.changesCount(live) && count < replicasOf(live.content) && 0 < kept && kept <= count && available <= kept {
		undoing.scalesTo = count
	}
	return &undoing
}
