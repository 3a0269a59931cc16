package history

import (
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
)

// Proof is what is known of whether pods work on a revision.
type Proof string

// A revision is stored as Unproven or as Repair, and loses the mark for good once an
// instance has served on it. So one from a release without the mark counts as Served.
const (
	Served   Proof = ""
	Unproven Proof = "true"
	// Repair is unproven too, but nothing that it replaces has served since it was
	// stored. So it is not to blame for the outage, and may be the fix.
	Repair Proof = "repair"
)

// Proof is Unproven for a revision that is not stored.
func (h *History) Proof(hash string) Proof {
	if r := h.Stored(hash); r != nil {
		return Proof(r.annotation(unprovenKey))
	}
	return Unproven
}

// FailingSince returns when pods began to end on a revision without having been
// ready, or zero.
func (h *History) FailingSince(hash string) (since time.Time) {
	if r := h.Stored(hash); r != nil && r.annotation(failingKey) != "" {
		since, _ = time.Parse(time.RFC3339, r.annotation(failingKey)) // malformed, it is zero
	}
	return since
}

// Former is an instance that the spec no longer asks for, as a revision lists it.
type Former struct {
	Name, Template string
}

// FormerKey is what [Record.Leaving] and [Record.Departed] list an instance under.
// Its template does not give its name, since the set's way of naming can change.
func FormerKey(template, stem string) string { return template + "/" + stem }

// Leaving yields the instances that are to go, and have not been let go yet.
func (r *Revision) Leaving() iter.Seq[Former] { return formers(r.annotation(leavingKey)) }

// Departed yields the instances that have left, and would come back on this revision.
func (r *Revision) Departed() iter.Seq[Former] { return formers(r.annotation(departedKey)) }

func formers(text string) iter.Seq[Former] {
	return func(yield func(Former) bool) {
		for e := range ordinals.Entries(text) {
			template, stem, _ := strings.Cut(e.Template, "/")
			for n := range e.All() {
				if !yield(Former{stem + "-" + strconv.Itoa(int(n)), template}) {
					return
				}
			}
		}
	}
}
