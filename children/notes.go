package children

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// maxNotes keeps them to about 40 KiB of the 256 that the owner has for annotations.
const maxNotes = 500

// A note is what the owner remembers of a child, for when that is deleted or loses its stamp.
// It holds no content: whoever can edit the owner must not get to say what is created.
type note struct {
	// UID is hashed, since a Secret's is the key of its digest.
	UID string `json:"uid,omitempty"`
	// Want is that of the stamp, for a child that comes after another and for a Job with any of the next three.
	Want string `json:"want,omitempty"`
	// Ended is how a Job did whose TTL has not been lifted. It is Progressing until its end is seen.
	Ended Health `json:"ended,omitempty"`
	// Sent is the Unix time of a Job's create that has had no answer. Refused says that it is known to have failed.
	Sent    int64 `json:"sent,omitempty"`
	Refused bool  `json:"refused,omitempty"`
	// Seal is that of the copy which other children keep, and Count the replicas that others gave it.
	Seal  string `json:"seal,omitempty"`
	Count int64  `json:"count,omitempty"`
	// Kept is that of the stamp. It is noted before any child is written.
	Kept []string `json:"kept,omitempty"`
	// Spent is that of the stamp, until the stamp has it.
	Spent []string `json:"spent,omitempty"`
	// Data is set for a Secret once its data has been changed.
	Data *dataNote `json:"data,omitempty"`
	// Bound says that a PVC has had a volume.
	Bound bool `json:"bound,omitempty"`
	// Left is set for a child that has left the list, and stands in for a change that waits.
	Left *leftNote `json:"left,omitempty"`
	// Pods is set for a ServiceAccount that has left the list.
	Pods *lastPods `json:"pods,omitempty"`
}

// notes are by [scope.keyOf].
type notes map[string]note

func (n note) equal(other note) bool {
	return n.UID == other.UID && n.Want == other.Want && n.Ended == other.Ended && n.Sent == other.Sent && n.Refused == other.Refused &&
		n.Seal == other.Seal && n.Count == other.Count && slices.Equal(n.Kept, other.Kept) && slices.Equal(n.Spent, other.Spent) &&
		n.Bound == other.Bound && ptr.Equal(n.Left, other.Left) && n.Pods.equal(other.Pods) && n.Data.equal(other.Data)
}

func (n notes) String() string {
	if len(n) == 0 {
		return "{}"
	}
	text, _ := json.Marshal(n) // plain data
	return string(text)
}

func notesAnnotation(opts Options) string { return recordAnnotation(opts) + ".notes" }

// keyOf has the owner's UID in it, so that a copy of the owner knows nothing of these children. For the kinds that
// may be irreplaceable it has the owner's name instead, so that an owner that is restored, in any namespace, misses them.
func (s *scope) keyOf(named id) string {
	if !isNotedByName(named) {
		return shortHash(s.owner.Ref.UID, named.text())
	}
	if named.key.Namespace == s.owner.Namespace {
		named.key.Namespace = ""
	}
	return shortHash(s.ownerID.kind.String(), s.ownerID.key.Name, named.text())
}

func isNotedByName(named id) bool { return named.kind == kinds.Secret || named.kind == kinds.PVC }

func shortHash(parts ...any) string { return hashOf(parts...)[:16] }

// checkRoom refuses a list in which a child that must not be made twice would have no note.
func checkRoom(list []*wanted) field.ErrorList {
	room := maxNotes
	for _, w := range list {
		if !isOneOff(w) {
			continue
		}
		if room--; room < 0 {
			return field.ErrorList{field.Forbidden(w.path(), fmt.Sprintf("a list may have at most %d generated Secrets, PVCs and Jobs, "+
				"since the owner has to remember each: put the rest in a list with another Options.Name", maxNotes))}
		}
	}
	return nil
}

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

// notesFor returns the notes that these children need, and those of them whose own has changed or that seem to be lost.
func (s *scope) notesFor(list []*wanted, seen view, proposed proposal) (all notes, changed []*wanted) {
	all = notes{}
	for _, w := range list {
		if w.key == "" {
			continue
		}
		live := seen.inventory[w.id]
		n := w.note.of(w, live)
		if !seen.denied[w.id] {
			n.Seal, n.Kept, n.Pods = w.seal, w.kept, nil
			n.Count, n.Spent = countToRestore(w, live), nil
			if proposed.states[w.index].reason != ReasonPending || w.note.Spent != nil {
				n.Spent = spentToNote(w, live)
			}
		}
		if !n.equal(note{}) {
			all[w.key] = n
		}
		if !seen.denied[w.id] && (!n.equal(w.note) || proposed.states[w.index].reason == ReasonLost) {
			changed = append(changed, w)
		}
	}
	for _, next := range proposed.writes {
		if next.startsJob() {
			all[next.wanted.key] = note{Want: next.stamp.Want, Sent: max(1, s.now.Unix())}
		}
	}
	all.noteData(proposed.writes)
	return all, changed
}

// of returns n for the object, if any, that w is stored as.
func (n note) of(w *wanted, live *member) note {
	if live == nil || live.tie <= unowned {
		return n
	}
	phase := textAt(live.content, "status", "phase")
	n.Bound = w.isVolume() && (n.Bound || phase == "Bound" || phase == "Lost")
	uid := shortHash(live.object.GetUID())
	if n.UID != uid {
		n.Data = nil
	}
	switch n.UID = uid; {
	case w.id.kind == kinds.Job:
		return n.withRun(w, live)
	case len(w.after)+len(w.gates) == 0 || runsOnce(w.id):
		n.Want = ""
	case live.stamp.Want != "":
		n.Want = live.stamp.Want
	}
	return n
}

// with adds the stored notes that there is room for. That is those of a second list, so that a partial one crowds out none.
func (n notes) with(stored notes) notes {
	all := notes{}
	maps.Copy(all, n)
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if _, has := all[key]; !has && len(all) < 2*maxNotes {
			all[key] = stored[key]
		}
	}
	return all
}
