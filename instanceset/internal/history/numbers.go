package history

import (
	"iter"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Instance is where one instance stands.
type Instance struct {
	Template string
	// Current is the revision of its pod or, without one, of its last.
	Current string
	// Target is what the spec asks for, and nil if that is not at hand.
	Target *Blueprint
	// Live says that it has a pod that is not terminating.
	Live bool
	// Outdated is also true of an instance that is not Wanted and has a pod.
	Wanted, Outdated bool
}

// AddTargets adds the targets that are not stored yet, numbers them, and returns
// how many of them can be stored.
//
// A target that no pod has reached shares its number with those still to be
// stored, so that one edit gets one number even if a crash falls in its middle.
func (h *History) AddTargets(instances iter.Seq[Instance]) (unstored int) {
	var reached int64
	var added []*Revision
	running, anyOutdated, edited := sets.New[*Revision](), false, false
	family := siblings{standing: map[string]int64{}, latest: map[string]int64{}, from: map[*Revision]origin{}}
	for in := range instances {
		anyOutdated = anyOutdated || in.Wanted && in.Outdated
		if r := h.Stored(in.Current); r != nil && (in.Live || in.Outdated) {
			if reached = max(reached, r.Number); in.Wanted && !in.Outdated && r.Customized() {
				family.standing[in.Template] = max(family.standing[in.Template], r.Number)
			}
		}
		if in.Target == nil {
			continue
		}
		r := h.byHash[in.Target.Hash]
		if r == nil {
			r = &Revision{Hash: in.Target.Hash}
			h.add(r)
		}
		if in.Target.Customized {
			family.from[r] = origin{in.Template, h.Number(in.Current)}
		}
		switch {
		case r.Object != nil:
			if h.next = max(h.next, r.Number); r.Customized() {
				family.latest[in.Template] = max(family.latest[in.Template], r.Number)
			}
		case r.blueprint == nil:
			edited = edited || in.Outdated
			if added = append(added, r); !r.Taken {
				unstored++
			}
		}
		if r.blueprint = in.Target; r.Object == nil && in.Live {
			running.Insert(r)
		}
	}
	h.next = max(h.next, reached+1)
	reverted := family.reverted()
	for _, r := range added {
		from, customized := family.from[r]
		switch latest := max(family.standing[from.template], family.latest[from.template]); {
		case customized && reverted.Has(from):
			r.Number = family.standing[from.template]
		case customized && !edited && latest > 0:
			r.Number = latest
		case !anyOutdated && running.Has(r): // it is being stored late, and is no new edit
			r.Number = max(reached, 1)
		default:
			r.Number = h.next
		}
	}
	return unstored
}

// siblings relates the revisions of customized instances, which have one each. To add
// an instance is no new edit, nor is it to take some back to the edit that the rest are on.
type siblings struct {
	// By template, latest is the last stored edit that an instance wants, and standing the last that one also runs.
	latest, standing map[string]int64
	// from says where the instance that wants a revision is.
	from map[*Revision]origin
}

type origin struct {
	template string
	number   int64
}

// reverted returns the edits that an instance is to leave for the one that its siblings stand on.
func (s siblings) reverted() sets.Set[origin] {
	left := sets.New[origin]()
	for r, from := range s.from {
		number := r.Number
		if r.retired != nil {
			number = r.retired.Revision
		}
		if number > 0 && number == s.standing[from.template] && number < from.number {
			left.Insert(from)
		}
	}
	return left
}

// PutAfter makes revisions newer than another, also those that were lost. It skips an empty hash.
func (h *History) PutAfter(older string, hashes ...string) {
	for _, hash := range hashes {
		if hash == "" {
			continue
		}
		if h.Lost(hash) {
			h.add(&Revision{Hash: hash})
		}
		h.byHash[hash].Number = max(h.Number(hash), h.Number(older)+1)
	}
}

// IsNew reports whether the revision belongs to an edit that no pod has reached.
func (h *History) IsNew(hash string) bool { return h.Number(hash) == h.next }
