package history

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// Record is what a revision's annotations are to say.
type Record struct {
	Instances, Planned ordinals.List
	// Arriving, unless empty, are the only Instances that may not have run the revision
	// yet. For the others, an older revision that still lists them is out of date.
	Arriving ordinals.List
	// These two are listed under [FormerKey].
	Leaving, Departed ordinals.List
	Proof             Proof
	Absence           Absence
	FailingSince      time.Time
	// Unmade are the new instances that wait for their PVCs to be made, so no backup has those.
	Unmade ordinals.List
	// LastGood are the instances that return to it if the rollout under way fails.
	LastGood ordinals.List
	// Failure, if set, says why the instances that should run it were rolled back.
	Failure string

	restoring ordinals.List
	needed    bool
	first     [1]ordinals.Entry // backs Instances, so that a revision for each instance allocates nothing
}

// An object has 256 KiB for its annotations. It takes some ten thousand gaps to
// fill the longer lists, and what does not fit is left out.
const (
	longList     = 100 << 10
	plannedList  = 87 << 10
	lastGoodList = 12 << 10
	shortList    = 25 << 10
	arrivingList = 4 << 10
	restoreList  = 1 << 10
	unmadeList   = 1 << 10
)

type storedList struct {
	key   string
	list  ordinals.List
	limit int
}

func (r *Record) lists() [8]storedList {
	return [...]storedList{
		{instancesKey, r.Instances, longList}, {plannedKey, r.Planned, plannedList}, {lastGoodKey, r.LastGood, lastGoodList},
		{leavingKey, r.Leaving, shortList}, {departedKey, r.Departed, shortList}, {arrivingKey, r.Arriving, arrivingList},
		{restoringKey, r.restoring, restoreList}, {unmadeKey, r.Unmade, unmadeList},
	}
}

func (r *Record) isOn(stored *Revision) bool {
	for _, l := range r.lists() {
		if string(l.list.AppendText(make([]byte, 0, 128), l.limit)) != stored.annotation(l.key) {
			return false
		}
	}
	return string(r.Proof) == stored.annotation(unprovenKey) && timeText(r.FailingSince) == stored.annotation(failingKey) &&
		r.Absence.text() == stored.annotation(absenceKey) && r.Failure == stored.annotation(failedKey) && stored.annotation(retiredKey) == ""
}

// exceeds reports whether the record lists an instance that the stored one does not.
func (r *Record) exceeds(stored *Revision) bool {
	lists := r.lists()
	return slices.ContainsFunc(lists[:], func(l storedList) bool { return l.list.Exceeds(ordinals.Parse(stored.annotation(l.key))) })
}

func (r *Record) annotate(object *appsv1.ControllerRevision) {
	for _, l := range r.lists() {
		child.Annotate(object, l.key, string(l.list.AppendText(nil, l.limit)))
	}
	child.Annotate(object, unprovenKey, string(r.Proof))
	child.Annotate(object, absenceKey, r.Absence.text())
	child.Annotate(object, failingKey, timeText(r.FailingSince))
	child.Annotate(object, failedKey, r.Failure)
	child.Annotate(object, retiredKey, "")
}

// Usage says which revisions are needed, and what each is to record.
type Usage struct {
	// Restoring lists the instances whose PVCs a restore from backup has yet to bring. Every
	// revision records that, so that whichever is written first does.
	Restoring ordinals.List

	history *History
	records []Record // by the revision's index
}

// NewUsage returns a Usage that needs no revision yet.
func (h *History) NewUsage() Usage {
	return Usage{history: h, records: make([]Record, len(h.revisions))}
}

// Of marks a revision as needed, and returns its record for filling in, or nil if
// there is no such revision. The record starts with no instances and the stored proof.
func (u Usage) Of(hash string) *Record {
	r := u.history.byHash[hash]
	if r == nil {
		return nil
	}
	record := &u.records[r.index]
	if !record.needed {
		record.needed, record.Instances, record.Proof = true, record.first[:0], u.history.Proof(hash)
	}
	return record
}
