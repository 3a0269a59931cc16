package history

import (
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
)

// Proof is what is known of whether pods work on a revision.
type Proof string

// A revision is stored as Unproven, Repair or Inherited, and loses the mark for good once an
// instance has served on it. So one from a release without the mark counts as Served.
const (
	Served   Proof = ""
	Unproven Proof = "true"
	// Repair is unproven too, but nothing that it replaces has served since it was
	// stored. So it is not to blame for the outage, and may be the fix.
	Repair Proof = "repair"
	// Inherited is unproven too, but was given to instances that had data and no revision, as
	// under an owner that was made anew. It is likely to be what they ran.
	Inherited Proof = "inherited"
	// Failed is unproven too, and an instance has been failing on its edit, and none has been ready since.
	// It outlasts that pod, which is the only other sign of it.
	Failed Proof = "failed"
)

// Proof is Unproven for a revision that is not stored, unless it was recovered.
func (h *History) Proof(hash string) Proof {
	if r := h.Stored(hash); r != nil {
		return Proof(r.annotation(unprovenKey))
	}
	if r := h.byHash[hash]; r != nil && r.recovered {
		return Served
	}
	return Unproven
}

// AsServed returns a copy of a stored revision with the proof Served.
func (r *Revision) AsServed() *appsv1.ControllerRevision {
	object := r.Object.DeepCopy()
	delete(object.Annotations, unprovenKey)
	return object
}

// Absence says, of a revision that has yet to serve in an outage, what else explains that.
type Absence struct {
	// Spent counts the voters that edits may have cost.
	Spent int
	// Ongoing says that those and the ones that lack a node are half of all, and Ended when they last were.
	Ongoing bool
	Ended   time.Time
}

const ongoing = "ongoing"

func (a Absence) text() string {
	switch {
	case a == Absence{}:
		return ""
	case a.Ongoing:
		return strconv.Itoa(a.Spent) + "/" + ongoing
	}
	return strconv.Itoa(a.Spent) + "/" + timeText(a.Ended)
}

// Absence is zero for a revision that is not stored.
func (h *History) Absence(hash string) (a Absence) {
	if r := h.Stored(hash); r != nil && r.annotation(absenceKey) != "" {
		spent, state, _ := strings.Cut(r.annotation(absenceKey), "/")
		a.Ongoing = state == ongoing
		// What is malformed is zero.
		a.Spent, _ = strconv.Atoi(spent)
		a.Ended, _ = time.Parse(time.RFC3339, state)
	}
	return a
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// FailingSince returns when pods began to end on a revision without having been
// ready, or zero.
func (h *History) FailingSince(hash string) (since time.Time) {
	if r := h.Stored(hash); r != nil && r.annotation(failingKey) != "" {
		since, _ = time.Parse(time.RFC3339, r.annotation(failingKey)) // malformed, it is zero
	}
	return since
}

// FormerKey is what [Record.Leaving] and [Record.Departed] list an instance under.
// Its template does not give its name, since the set's way of naming can change.
func FormerKey(template, stem string) string { return template + "/" + stem }

// SplitFormerKey undoes [FormerKey].
func SplitFormerKey(key string) (template, stem string) {
	template, stem, _ = strings.Cut(key, "/")
	return template, stem
}

// Leaving lists the instances that are to go, and have not been let go yet.
func (r *Revision) Leaving() ordinals.List { return ordinals.Parse(r.annotation(leavingKey)) }

// Departed lists the instances that have left, and would come back on this revision.
func (r *Revision) Departed() ordinals.List { return ordinals.Parse(r.annotation(departedKey)) }

// Arriving is as in [Record].
func (r *Revision) Arriving() ordinals.List { return ordinals.Parse(r.annotation(arrivingKey)) }

// LastGood is as in [Record].
func (r *Revision) LastGood() ordinals.List { return ordinals.Parse(r.annotation(lastGoodKey)) }

// Failure is as in [Record].
func (h *History) Failure(hash string) string {
	if r := h.Stored(hash); r != nil {
		return r.annotation(failedKey)
	}
	return ""
}

// AnyFailed reports whether any revision has a [Record.Failure].
func (h *History) AnyFailed() bool {
	return slices.ContainsFunc(h.revisions, func(r *Revision) bool { return r.annotation(failedKey) != "" })
}

// Unmade is as in [Record], for all revisions.
func (h *History) Unmade() (list ordinals.List) {
	for _, r := range h.revisions {
		list = ordinals.AppendParsed(list, r.annotation(unmadeKey))
	}
	return list
}

// Restoring is as in [Usage].
func (h *History) Restoring() (list ordinals.List) {
	for _, r := range h.revisions {
		list = ordinals.AppendParsed(list, r.annotation(restoringKey))
		for _, other := range r.replaced {
			list = ordinals.AppendParsed(list, other.Annotations[restoringKey])
		}
	}
	return list
}
