package children

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children/internal/merge"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// These are stored in users' clusters, and described in docs/stored.md.
const (
	ownerAnnotation = OwnerLabel
	stampAnnotation = child.StampKey
	recordKey       = "reconcilekit.io/children"
)

// A stamp is what a child remembers of our last write. It holds all that is needed to
// prune the child, since by then the list says nothing of it.
type stamp struct {
	child.Standing
	// Elder says that it has left the list and is older than every successor, though it may have been restored after them.
	Elder bool `json:"elder,omitempty"`
	// Want is the hash of what was wanted. A Secret has none: it could be tried against guesses.
	Want string `json:"want,omitempty"`
	// Places is the owner's record at the time, in case that is lost. It is worth a write only in the first child of a kind.
	Places map[string][]string `json:"places,omitempty"`
	// Applied is what was wanted, for a child that may be held back. Its lack is not worth a write either.
	Applied *applied `json:"applied,omitempty"`
	// TTL is the last one that was lifted from a Job.
	TTL *int64 `json:"ttl,omitempty"`
	// StoppedFor is the hash of what was wanted when a Job was suspended to be recreated, or else anotherJob.
	StoppedFor string `json:"stoppedFor,omitempty"`
	// Kept has a hash of each subject or port that is kept for old pods, and of its successor, of each inherited reference that is kept,
	// and of each workload that has served a kept reference.
	Kept []string `json:"kept,omitempty"`
	// NewPorts are those that a workload declares, and its old pods may not.
	NewPorts []string `json:"newPorts,omitempty"`
	// Outgoing is what a workload's old pods run, until it has rolled out.
	Outgoing *outgoing `json:"outgoing,omitempty"`
	// Spent are the digests that some pods of a workload may have, though they read other data.
	Spent []string `json:"spent,omitempty"`
	// Data is set on a ConfigMap or a Secret once its data has been changed.
	Data *dataMark `json:"data,omitempty"`
	// Edited says that someone had edited a source's data when only our marks were written. To set it is not worth a write.
	Edited bool `json:"edited,omitempty"`
	// Earlier are the pod templates that we have replaced. They alone are not worth a write.
	Earlier []earlierTemplate `json:"earlier,omitempty"`
	// Dropped is set while the server drops fields of a custom kind.
	Dropped *drop `json:"dropped,omitempty"`
	// Copies has the Applied of other children that are held back, by the keys of their notes.
	Copies map[string]applied `json:"copies,omitempty"`
	// Notes are spares of the owner's, for the children that must not be made twice.
	Notes notes `json:"notes,omitempty"`
	merge.Memory
}

// stampOf returns the zero stamp if there is none, or it is not of this package.
func stampOf(annotations map[string]string) (s stamp) {
	if json.Unmarshal([]byte(annotations[stampAnnotation]), &s) != nil || s.Self == "" {
		return stamp{}
	}
	return s
}

func (s stamp) String() string {
	text, _ := json.Marshal(s) // plain data
	return string(text)
}

// matches reports whether the stored stamp, other, need not be written again.
func (s stamp) matches(other stamp) bool {
	return s.Self == other.Self && s.Owner == other.Owner && s.List == other.List && s.Wave == other.Wave && s.Retain == other.Retain &&
		s.Want == other.Want && slices.Equal(s.Kept, other.Kept) && slices.Equal(s.Spent, other.Spent) && s.Equal(other.Memory) &&
		ptr.Equal(s.Dropped, other.Dropped) && slices.Equal(s.NewPorts, other.NewPorts) && maps.EqualFunc(s.Copies, other.Copies, applied.equal) && maps.EqualFunc(s.Notes, other.Notes, note.equal) &&
		s.Outgoing.equal(other.Outgoing) && (s.Edited || !other.Edited) && (other.Applied == nil || s.Applied != nil && s.Applied.equal(*other.Applied))
}

func hashOf(parts ...any) string {
	data, _ := json.Marshal(parts) // strings and decoded JSON
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// isOurKey picks out the keys that a caller may have copied from the owner or from a live child.
func isOurKey(key string) bool {
	return key == OwnerLabel || key == stampAnnotation || strings.HasPrefix(key, recordKey)
}

// editable returns content with a metadata of its own.
func editable(content map[string]any) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: maps.Clone(content)}
	metadata, _ := content["metadata"].(map[string]any)
	if obj.Object["metadata"] = maps.Clone(metadata); metadata == nil {
		obj.Object["metadata"] = map[string]any{}
	}
	return obj
}

// mark returns content with what makes it the child w.
func (s *scope) mark(content map[string]any, w *wanted, st stamp) map[string]any {
	obj := editable(content)
	labels := obj.GetLabels()
	if labels == nil {
		labels = map[string]string{}
	}
	labels[OwnerLabel] = s.label
	obj.SetLabels(labels)
	child.Annotate(obj, ownerAnnotation, s.ownerID.text())
	child.Annotate(obj, stampAnnotation, st.String())
	if w.referenced {
		child.Adopt(obj, s.owner.Ref)
	} else {
		s.dropReference(obj)
	}
	return obj.Object
}

func (s *scope) dropReference(obj *unstructured.Unstructured) {
	refs := obj.GetOwnerReferences()
	switch rest := child.WithoutOwner(refs, s.owner.Ref.UID); len(rest) {
	case len(refs):
	case 0:
		obj.SetOwnerReferences(nil)
	default:
		obj.SetOwnerReferences(rest)
	}
}
