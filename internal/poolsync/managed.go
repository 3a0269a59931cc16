package poolsync

import (
	"iter"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// What we store on children. Later releases must go on reading all of these.
const (
	ownPrefix = "reconcilekit.io/"
	// managedKey is the annotation with a [managed].
	managedKey = ownPrefix + "managed"
	// stampKey is the annotation with a [stamp].
	stampKey = ownPrefix + "stamp"
	// setKey is the annotation that names the set, of which an owner may have several.
	setKey = ownPrefix + "set"
	// fromNodesKey is the annotation of a workload whose pool was made from Nodes.
	// Its value is the label that they share.
	fromNodesKey = ownPrefix + "node-label"
	// releasedKey is the annotation of a workload that was let go. Its value is [spec.id].
	releasedKey = ownPrefix + "released-by"
	// setIDKey is a label of workloads, their selectors and their pods, and an annotation
	// of the templates of a set whose selectors have it. Its value is [spec.id].
	setIDKey = ownPrefix + "set-id"
	// adoptedKey is the annotation of a workload that a pool named, and so has a selector of its own.
	adoptedKey = ownPrefix + "adopted"
	// selectorKey is the annotation of a [memo] with an [ownSelector].
	selectorKey = ownPrefix + "selector"
	// judgementKey is the annotation of a [record] with the JSON of a [rollout.Judgement].
	// It is there from the first question to a judge until the revision is good everywhere.
	judgementKey = ownPrefix + "judgement"
	// causeKey is the annotation of a stored rollback that names the failures.
	causeKey = ownPrefix + "cause"
	// recordNoteKey, rollbackNoteKey and denialsNoteKey are the annotations of a workload with a [note].
	recordNoteKey   = ownPrefix + "record"
	rollbackNoteKey = ownPrefix + "rollback"
	denialsNoteKey  = ownPrefix + "denials"
	// historyKey is the label of a ControllerRevision. Its value is [spec.id].
	historyKey = child.HistoryKey
)

// managed lists what a rendering set, so that the next can remove what it no
// longer sets and leave alone what others added. It is stored as
// "labels=a,b annotations=c", with the empty lists left out.
type managed struct {
	labels, annotations       child.Keys
	podLabels, podAnnotations child.Keys
	fields                    child.Keys // of the spec, by JSON name
	finalizers                child.Keys
}

func parseManaged(text string) (m managed) {
	for name, value := range entries(text) {
		switch name {
		case "labels":
			m.labels = child.Keys(value)
		case "annotations":
			m.annotations = child.Keys(value)
		case "podLabels":
			m.podLabels = child.Keys(value)
		case "podAnnotations":
			m.podAnnotations = child.Keys(value)
		case "fields":
			m.fields = child.Keys(value)
		case "finalizers":
			m.finalizers = child.Keys(value)
		}
	}
	return m
}

func (m managed) String() string {
	return joinEntries("labels", string(m.labels), "annotations", string(m.annotations),
		"podLabels", string(m.podLabels), "podAnnotations", string(m.podAnnotations), "fields", string(m.fields), "finalizers", string(m.finalizers))
}

// entries reads "name=value name=value". Callers skip names they do not know,
// so the format can grow.
func entries(text string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for rest := text; rest != ""; {
			var entry string
			entry, rest, _ = strings.Cut(rest, " ")
			if name, value, _ := strings.Cut(entry, "="); !yield(name, value) {
				return
			}
		}
	}
}

// joinEntries writes names and values for [entries], without the empty values.
func joinEntries(pairs ...string) string {
	text := make([]byte, 0, 256)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			text = append(append(append(append(text, ' '), pairs[i]...), '='), pairs[i+1]...)
		}
	}
	return string(text[min(1, len(text)):])
}

// flag is the value of an entry that is left out unless it is true.
func flag(set bool) string {
	if set {
		return "true"
	}
	return ""
}

// withChanges adds to keys those that were set between before and after.
func withChanges(keys child.Keys, before, after map[string]string) child.Keys {
	list := slices.Collect(keys.All)
	for key, value := range after {
		if old, found := before[key]; !found || old != value {
			list = append(list, key)
		}
	}
	return child.KeyList(list)
}
