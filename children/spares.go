package children

import (
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
)

// kubectl replace drops the owner's notes, and leaves its children and its status. So a few children
// have spares of the notes that keep something from being made twice, and the condition has the names.
const (
	madeOnce      = "; made only once: "
	maxMadeOnce   = 20
	someUID       = "?" // stands for that of an object which has existed
	nameSeparator = ", "
)

// withSpares hands them out. In the first pass, that of a Secret goes out as it is created, which saves a write.
func withSpares(list []*wanted, inv inventory, first bool) []*wanted {
	spare := notes{}
	for _, w := range list {
		if w.key == "" || !isOneOff(w) {
			continue
		}
		switch n := w.note.of(w, inv[w.id]); {
		case n.Ended != "":
			spare[w.key] = note{Ended: n.Ended, Want: n.Want}
		case n.Bound:
			spare[w.key] = note{Bound: true}
		case w.isGenerated() && (n.UID != "" || first && len(w.After) == 0 && inv[w.id] == nil):
			spare[w.key] = note{UID: someUID}
		}
	}
	if len(spare) == 0 {
		return list
	}
	list, room := slices.Clone(list), maxKeepers
	for _, oneOff := range []bool{false, true} {
		for i, w := range list {
			if room > 0 && isOneOff(w) == oneOff {
				keeper := *w
				keeper.spare, list[i], room = spare, &keeper, room-1
			}
		}
	}
	return list
}

// recoveredNotes stands in for those of an owner that has none.
func (s *scope) recoveredNotes(list []*wanted, inv inventory) (found notes) {
	for _, m := range unwanted(inv, nil) {
		if len(m.stamp.Notes) > 0 {
			found = found.with(m.stamp.Notes)
		}
	}
	if !slices.ContainsFunc(list, isOneOff) {
		return found
	}
	names := madeOnceIn(s.owner.Object)
	for _, w := range list {
		switch {
		case !slices.Contains(names, w.id.String()):
		case w.id.kind == kinds.Job:
			found = found.with(notes{s.keyOf(w.id): {Ended: Progressing}})
		case w.id.kind == kinds.PVC:
			found = found.with(notes{s.keyOf(w.id): {Bound: true}})
		default:
			found = found.with(notes{s.keyOf(w.id): {UID: someUID}})
		}
	}
	return found
}

// madeOnceOf names the children that would not be made again if they were gone.
func madeOnceOf(d decision) (names []string) {
	for _, w := range d.list {
		current := d.states[w.index].current
		bound := w.isVolume() && w.note.of(w, d.inventory[w.id]).Bound
		if _, goes := expires(w.id.kind, current); goes || bound || w.note.Ended != "" || w.isGenerated() && (current != nil || w.note.UID != "") {
			names = append(names, w.id.String())
		}
	}
	return names
}

// madeOnceIn returns the names in the condition that an owner has.
func madeOnceIn(owner reconcilekit.Object) (names []string) {
	if nilcheck.IsNil(owner) {
		return nil
	}
	content, _ := kinds.Content(owner) // what cannot be read has none
	for _, c := range mapsAt(content, "status", "conditions") {
		if c["type"] != ConditionChildrenReady {
			continue
		}
		for _, part := range strings.Split(textAt(c, "message"), madeOnce)[1:] {
			names = append(names, strings.Split(part, nameSeparator)...)
		}
	}
	return names
}

// madeOnceText ends the condition's message.
func madeOnceText(names []string) string {
	if len(names) == 0 {
		return ""
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	return madeOnce + strings.Join(names[:min(len(names), maxMadeOnce)], nameSeparator)
}

// cutMadeOnce returns a message without what madeOnceText gave it, and that.
func cutMadeOnce(message string) (text, end string) {
	text, _, _ = strings.Cut(message, madeOnce)
	return text, message[len(text):]
}

// endingWith cuts text, and not its end, to what a condition's message can hold.
func endingWith(text, end string) string {
	const maxMessage = 32768
	if len(end) > maxMessage/2 {
		end = "" // no server takes such names
	}
	return strings.ToValidUTF8(text[:min(len(text), maxMessage-len(end))]+end, "")
}
