// Package history reads and writes a set's ControllerRevisions. Each holds a
// [Blueprint], and lists the instances that are on it. That list is what outlives
// a pod: an instance comes back on the revision it had, with no help from the status.
package history

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// The annotations of a revision. Every later release must read them as they are.
const (
	// The instances that are on it, or were when their pod went.
	instancesKey = "reconcilekit.io/instances"
	// In flat sets, the instances that have their ordinal but never had a pod.
	plannedKey = "reconcilekit.io/planned"
	// The instances that are to go and have not been let go, and those that have left.
	leavingKey  = "reconcilekit.io/leaving"
	departedKey = "reconcilekit.io/departed"
	// See Record.Arriving.
	arrivingKey = "reconcilekit.io/arriving"
	// A Proof.
	unprovenKey = "reconcilekit.io/unproven"
	// An Absence.
	absenceKey = "reconcilekit.io/absence"
	// When its pods began to end without having been ready.
	failingKey = "reconcilekit.io/failing-since"
	// See Record.LastGood and Record.Failure.
	lastGoodKey = "reconcilekit.io/last-good"
	failedKey   = "reconcilekit.io/failed"
	// "true" if nothing uses it, and it is kept as history.
	retiredKey = child.RetiredKey
	// "true" if it was customized, and so fits no other instance.
	customizedKey = "reconcilekit.io/customized"
	// See Record.Unmade.
	unmadeKey = "reconcilekit.io/unmade"
	// See Usage.Restoring.
	restoringKey = "reconcilekit.io/restoring"
)

// History is the revisions that are stored, and those that are to be.
type History struct {
	revisions []*Revision
	byHash    map[string]*Revision
	next      int64  // the number of the revisions that are not stored yet
	suffix    string // of their names
}

// Revision is one revision.
type Revision struct {
	Hash string
	// Number orders revisions by age. Those that one edit brings share it.
	Number int64
	// Renamed says that its name has more than the hash, so that no other object can have taken it.
	Renamed bool
	// Object is nil until it is stored.
	Object *appsv1.ControllerRevision
	// Taken says that another object has its name, such as a deleted owner's
	// revision that awaits collection. The set then does without.
	Taken bool

	// retired takes the place of Object while the revision is only history. To come back
	// to it is then a new edit, which has to prove itself like any other.
	retired *appsv1.ControllerRevision

	// copies counts the times that it was stored anew, and interim is the end of its name if this owner
	// stored it under [History.AwaitOriginals].
	copies  int
	interim string
	// replaced are its other objects, which are yet to be deleted.
	replaced []*appsv1.ControllerRevision

	index     int
	blueprint *Blueprint
	decoded   bool
	recovered bool
}

// New returns the history of the given revisions, which it takes over.
func New(revisions []Revision) *History {
	h := &History{byHash: make(map[string]*Revision, len(revisions))}
	for i := range revisions {
		r := &revisions[i]
		if h.add(r); r.annotation(retiredKey) != "" {
			r.retired, r.Object, r.Number = r.Object, nil, 0
		}
	}
	return h
}

// Recall is for a revision that a pod is on, whether or not it was retired.
func (h *History) Recall(hash string) {
	if r := h.byHash[hash]; r != nil && r.retired != nil {
		r.Object, r.Number, r.retired = r.retired, r.retired.Revision, nil
	}
}

// AddFound adds what an adopted pod runs, as older than any edit. It reports whether
// that is yet to be stored.
func (h *History) AddFound(b *Blueprint) bool {
	r := h.byHash[b.Hash]
	if r == nil {
		r = &Revision{Hash: b.Hash}
		h.add(r)
	}
	unstored := r.Object == nil && r.blueprint == nil && !r.Taken
	if unstored {
		r.blueprint = b
	}
	return unstored
}

// AddRecovered is [History.AddFound] for what was worked out from a pod that has been ready.
func (h *History) AddRecovered(b *Blueprint) bool {
	h.Recall(b.Hash)
	unstored := h.AddFound(b)
	h.byHash[b.Hash].recovered = true // which counts only until it is stored
	return unstored
}

// Lost reports whether nothing has the name of a revision, and it is not about to be stored.
func (h *History) Lost(hash string) bool { return h.byHash[hash] == nil }

func (h *History) add(r *Revision) {
	r.index, h.byHash[r.Hash], h.revisions = len(h.revisions), r, append(h.revisions, r)
}

func (r *Revision) annotation(key string) string {
	if r.Object == nil {
		return ""
	}
	return r.Object.Annotations[key]
}

// Customized reports whether the revision fits only the instance that it was made for.
func (r *Revision) Customized() bool {
	return r.annotation(customizedKey) != "" || r.Object == nil && r.blueprint != nil && r.blueprint.Customized
}

// AppendInstances appends the instances that are on the revision.
func (r *Revision) AppendInstances(to ordinals.List) ordinals.List {
	return ordinals.AppendParsed(to, r.annotation(instancesKey))
}

// Planned lists the instances of a flat set that have yet to get their first pod.
func (r *Revision) Planned() ordinals.List { return ordinals.Parse(r.annotation(plannedKey)) }

// OldestFirst returns all revisions.
func (h *History) OldestFirst() []*Revision {
	return slices.SortedFunc(slices.Values(h.revisions), func(a, b *Revision) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), strings.Compare(a.Hash, b.Hash))
	})
}

// Stored returns the revision, or nil if the cluster does not have it.
func (h *History) Stored(hash string) *Revision {
	if r := h.byHash[hash]; r != nil && r.Object != nil {
		return r
	}
	return nil
}

// Known is [History.Stored], but also returns a revision that has been added.
func (h *History) Known(hash string) *Revision {
	if r := h.byHash[hash]; r != nil && (r.Object != nil || r.blueprint != nil) {
		return r
	}
	return nil
}

// Number is 0, and so older than any, for a revision that was lost.
func (h *History) Number(hash string) int64 {
	if r := h.byHash[hash]; r != nil {
		return r.Number
	}
	return 0
}

// Load returns nil for a revision that is gone, or is not what its name says.
func (h *History) Load(hash string) *Blueprint {
	r := h.byHash[hash]
	if r == nil {
		return nil
	}
	if r.blueprint == nil && r.Object != nil && !r.decoded {
		r.decoded = true
		if r.blueprint = decodeBlueprint(r.Object.Data.Raw, hash); r.blueprint != nil {
			r.blueprint.Customized = r.Customized()
		}
	}
	return r.blueprint
}
