package children

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// runsOnce is true of what would run again if it were made again, and so has to wait its turn.
func runsOnce(named id) bool { return named.kind == kinds.Job || named.kind == kinds.Pod }

// isOneOff is true of the children that must not be made twice.
func isOneOff(w *wanted) bool { return w.isGenerated() || w.isVolume() || w.id.kind == kinds.Job }

// isVolume reports whether w is a PVC whose policy does not ask for an empty one in its place.
func (w *wanted) isVolume() bool { return w.id.kind == kinds.PVC && !w.Recreate }

// isIrreplaceable reports whether w is a PVC that has been bound, or a generated Secret that has
// existed. A Secret that is passed back as it was read has the values that it had.
func (w *wanted) isIrreplaceable() bool {
	if w.isVolume() {
		return w.note.Bound
	}
	return w.note.UID != "" && w.isGenerated() && stampOf(w.Object.GetAnnotations()).Self != hashOf(w.id.text())
}

// isNotedRun reports whether the note is of a Job as it is wanted now. One that does not say may be.
func (w *wanted) isNotedRun() bool {
	return w.id.kind == kinds.Job && (w.CreateOnce || w.note.Want == "" || w.note.Want == wantHash(w))
}

func (s *scope) howToForget(w *wanted) string {
	return fmt.Sprintf("remove the entry %s from the owner's annotation %s", w.key, notesAnnotation(s.opts))
}

// notAgain returns the state of a missing child that must not be created a second time.
func (s *scope) notAgain(w *wanted) (_ state, barred bool) {
	forget := s.howToForget(w)
	switch {
	case w.isIrreplaceable() && w.isVolume():
		return failing(ReasonLost, "it was deleted or has yet to be restored, and it had a volume: restore it or, to have an empty one, "+forget), true
	case w.isIrreplaceable():
		return failing(ReasonLost, "it was deleted or has yet to be restored, and stored data may need its values: restore it or, to have new ones, "+forget), true
	case w.note.Ended == "" || !w.isNotedRun():
		return state{}, false
	case w.note.Ended == Healthy:
		return state{status: metav1.ConditionTrue, current: w.content, open: true}, true
	case w.note.Ended == Failed:
		st := failing(string(Failed), "it failed, and has expired: to run it again, change it or "+forget)
		st.current = w.content
		return st, true
	}
	return failing(ReasonLost, "it had a TTL and is gone, so its outcome is unknown: to run it again, "+forget+
		`; if it has passed, set "ended" to "Healthy" there`), true
}
