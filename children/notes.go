package children

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// maxNotes keeps them to about 40 KiB of the 256 that the owner has for annotations.
const maxNotes = 500

// A note is what the owner remembers of a child, for when that is deleted or loses its stamp.
// It holds no content: whoever can edit the owner must not get to say what is created.
type note struct {
	// UID is hashed, since a Secret's is the key of its digest.
	UID string `json:"uid,omitempty"`
	// Want is that of the stamp, for a child that comes after another or has Ended.
	Want string `json:"want,omitempty"`
	// Ended is how a Job did whose TTL could not be lifted.
	Ended Health `json:"ended,omitempty"`
	// Seal is that of the copy which other children keep, and Count the replicas that others gave it.
	Seal  string `json:"seal,omitempty"`
	Count int64  `json:"count,omitempty"`
	// Kept is that of the stamp. It is noted before any child is written.
	Kept []string `json:"kept,omitempty"`
}

// notes are by [scope.keyOf].
type notes map[string]note

func (n note) equal(other note) bool {
	return n.UID == other.UID && n.Want == other.Want && n.Ended == other.Ended &&
		n.Seal == other.Seal && n.Count == other.Count && slices.Equal(n.Kept, other.Kept)
}

func (n notes) String() string {
	if len(n) == 0 {
		return "{}"
	}
	text, _ := json.Marshal(n) // plain data
	return string(text)
}

func notesAnnotation(opts Options) string { return recordAnnotation(opts) + ".notes" }

// keyOf has the owner's UID in it, so that a copy of the owner knows nothing of these children.
func (s *scope) keyOf(named id) string { return shortHash(s.owner.Ref.UID, named.text()) }

func shortHash(parts ...any) string { return hashOf(parts...)[:16] }

// withNotes gives each child that there is room for its note, first those that must not be made twice.
func (s *scope) withNotes(list []*wanted, stored notes) []*wanted {
	list, room := slices.Clone(list), maxNotes
	for _, first := range []bool{true, false} {
		for i, w := range list {
			if room > 0 && first == isOneOff(w) {
				noted := *w
				noted.key = s.keyOf(w.id)
				noted.note, list[i], room = stored[noted.key], &noted, room-1
			}
		}
	}
	return list
}

// notesFor returns the notes that these children need, and those of them whose own has changed or says that they are lost.
func notesFor(list []*wanted, seen view) (all notes, changed []*wanted) {
	all = notes{}
	for _, w := range list {
		if w.key == "" {
			continue
		}
		n, live := w.note, seen.inventory[w.id]
		if live != nil && live.tie > unowned {
			n = n.of(w, live.object.GetUID(), live.stamp.Want).withEnd(w, live)
		}
		if !seen.denied[w.id] {
			n.Seal, n.Kept = w.seal, w.kept
			n.Count = countToRestore(w, live)
		}
		if !n.equal(note{}) {
			all[w.key] = n
		}
		if !seen.denied[w.id] && (!n.equal(w.note) || live == nil && w.isIrreplaceable()) {
			changed = append(changed, w)
		}
	}
	return all, changed
}

// of returns n for the object that w is stored as.
func (n note) of(w *wanted, uid types.UID, want string) note {
	if hash := shortHash(uid); hash != n.UID {
		n.UID, n.Ended = hash, ""
	}
	switch {
	case n.Ended == "" && (len(w.after) == 0 || runsOnce(w.id)):
		n.Want = ""
	case want != "":
		n.Want = want
	}
	return n
}

// withEnd notes the result of a Job that is going to delete itself.
func (n note) withEnd(w *wanted, live *member) note {
	if w.id.kind != kinds.Job {
		return n
	}
	n.Ended, n.Want = "", ""
	if _, goes := expires(w.id.kind, live.content); goes {
		switch judge(w, live.content).status {
		case metav1.ConditionTrue:
			n.Ended, n.Want = Healthy, live.stamp.Want
		case metav1.ConditionFalse:
			n.Ended, n.Want = Failed, live.stamp.Want
		}
	}
	return n
}

// with adds the stored notes that there is room for.
func (n notes) with(stored notes) notes {
	all := notes{}
	maps.Copy(all, n)
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if _, has := all[key]; !has && len(all) < maxNotes {
			all[key] = stored[key]
		}
	}
	return all
}
