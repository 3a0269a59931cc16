package instanceset

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/internal/decode"
)

// history is the set's ControllerRevisions. Each holds a blueprint, and lists
// the instances that are on it. That list is what outlives a pod: an instance
// comes back on the revision it had, with no help from the status.
type history struct {
	revisions []*record
	byHash    map[string]*record

	next       int64 // the number of the revisions that are not stored yet
	incomplete bool  // some target will not be stored in this pass
	written    []int // the steps that store revisions or add instances to them
}

// record is one revision, stored or about to be.
type record struct {
	hash   string
	object *appsv1.ControllerRevision // nil until stored
	// foreign says that the name is taken, as by a deleted owner's revision that
	// awaits collection. The set then does without.
	foreign bool
	// number orders revisions by age. Those that one edit brings share it.
	number int64

	blueprint *blueprint
	decoded   bool

	inUse              bool
	instances, planned roll
	first              [1]entry // backs instances, so that a roll for each instance costs no allocation
	step               []int    // the step that writes it, if any
}

func (r *record) annotation(key string) string {
	if r.object == nil {
		return ""
	}
	return r.object.Annotations[key]
}

func (h *history) add(r *record) {
	h.byHash[r.hash], h.revisions = r, append(h.revisions, r)
}

func (h *history) stored(hash string) *record {
	if r := h.byHash[hash]; r != nil && r.object != nil {
		return r
	}
	return nil
}

// number is 0, and so older than any, for a revision that was lost.
func (h *history) number(hash string) int64 {
	if r := h.byHash[hash]; r != nil {
		return r.number
	}
	return 0
}

// neededFor returns the steps that must come before a pod is created on a
// revision. The first pod on a new one waits for all of them, or a revision that
// failed would later be numbered as another edit's. Others wait only for their own.
func (h *history) neededFor(hash string) []int {
	switch r := h.byHash[hash]; {
	case r == nil:
		return nil
	case r.number == h.next:
		return h.written
	default:
		return r.step
	}
}

// load returns nil for a revision that is gone, or is not what its name says.
func (h *history) load(hash string) *blueprint {
	r := h.byHash[hash]
	if r == nil {
		return nil
	}
	if r.blueprint == nil && r.object != nil && !r.decoded {
		r.decoded = true
		if b, fault := decode.JSON[blueprint](r.object.Data.Raw, nil); fault == nil {
			if actual, err := hashOf(b); err == nil && actual == hash {
				b.hash, b.customized = hash, r.annotation(customizedAnnotation) != ""
				r.blueprint = b
			}
		}
	}
	return r.blueprint
}

func (p *planner) readHistory() {
	p.history.byHash = make(map[string]*record, len(p.seen.Revisions))
	records, prefix := make([]record, len(p.seen.Revisions)), p.set.Name+"-"
	for i := range p.seen.Revisions {
		object := &p.seen.Revisions[i]
		hash, ok := strings.CutPrefix(object.Name, prefix)
		if !ok || object.Namespace != p.set.Namespace {
			continue
		}
		records[i] = record{hash: hash, number: object.Revision, foreign: true}
		if object.DeletionTimestamp == nil && (p.controls(&object.ObjectMeta) || p.orphaned(object, hash)) {
			records[i].object, records[i].foreign = object, false
		}
		records[i].instances = records[i].first[:0]
		p.history.add(&records[i])
	}
}

// orphaned reports whether a predecessor left this revision behind.
func (p *planner) orphaned(object *appsv1.ControllerRevision, hash string) bool {
	return p.inherits(&object.ObjectMeta) && object.Labels[revisionLabelKey] == hash && object.Labels[p.keys.ManagedBy] == managedByValue
}

// recallRevisions finds the revision of each instance that is without a live
// pod, and adds the targets that are not stored yet.
func (p *planner) recallRevisions() {
	if p.anyWanted(func(in *instance) bool { return !in.live() }) {
		p.readRolls()
	}
	// A target that no pod has reached shares its number with those still to be
	// stored, so that one edit gets one number even if a crash falls in its middle.
	var newest int64
	for in := range p.all() {
		if r := p.history.stored(in.current); r != nil && (in.live() || in.outdated()) {
			newest = max(newest, r.number)
		}
	}
	p.history.next = newest + 1
	for i := range p.wanted {
		in := &p.wanted[i]
		if in.rendered == nil {
			continue
		}
		r := p.history.byHash[in.target]
		if r == nil {
			r = &record{hash: in.target}
			p.history.add(r)
		}
		if r.blueprint = in.rendered.blueprint; r.object != nil {
			p.history.next = max(p.history.next, r.number)
		}
	}
	p.numberUnstored(newest)
}

// numberUnstored numbers the targets that are yet to be stored, given the newest
// revision that an instance has reached.
func (p *planner) numberUnstored(newest int64) {
	unstored := false
	for _, r := range p.history.revisions {
		if r.object == nil && r.blueprint != nil {
			r.number, unstored = p.history.next, true
		}
	}
	if !unstored || p.anyWanted((*instance).outdated) {
		return
	}
	// One that pods already run is being stored late, and is no new edit.
	for i := range p.wanted {
		if in := &p.wanted[i]; in.rendered != nil && in.live() && p.history.stored(in.target) == nil {
			p.history.byHash[in.target].number = max(newest, 1)
		}
	}
}

// readRolls lets a roll speak for a terminating pod too, since it is written
// before the pod is deleted for an update. A pass that was cut short may have
// left an instance in two rolls: then its target wins, or else the newer.
func (p *planner) readRolls() {
	byAge := slices.SortedFunc(slices.Values(p.history.revisions), func(a, b *record) int {
		return cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.hash, b.hash))
	})
	onTarget := map[*instance]bool{}
	for _, r := range byAge {
		for _, e := range parseRoll(nil, r.annotation(instancesAnnotation)) {
			listed := p.wantedIn(e)
			for i := range listed {
				if in := &listed[i]; !in.live() && !onTarget[in] {
					in.current, onTarget[in] = r.hash, r.hash == in.target
				}
			}
		}
	}
}

// wantedIn returns the wanted instances that an entry covers.
func (p *planner) wantedIn(e entry) []instance {
	compare := func(i int, ordinal int32) int {
		if in := &p.wanted[i]; !p.set.Spec.FlatInstanceOrdinal && in.template.name != e.template {
			return strings.Compare(in.template.name, e.template)
		}
		return cmp.Compare(p.wanted[i].ordinal, ordinal)
	}
	from := sort.Search(len(p.wanted), func(i int) bool { return compare(i, e.Lo) >= 0 })
	to := sort.Search(len(p.wanted), func(i int) bool { return compare(i, e.Hi) > 0 })
	return p.wanted[from:to]
}
