package history

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// interimInfix comes between the name of a revision that was stored during a restore and a hash of its owner's UID.
const interimInfix = "-interim-"

func interimSuffix(owner metav1.Object) string {
	return interimInfix + revision.Hash([]byte(owner.GetUID()))[:8]
}

// Named returns the revision that an object of a name is, after the set's name and its dash.
func Named(name string, owner metav1.Object) Revision {
	name, copies := revision.SplitName(name)
	hash, _, interim := strings.Cut(name, interimInfix)
	r := Revision{Hash: hash, Renamed: copies > 0 || interim, copies: copies}
	if interim && name == hash+interimSuffix(owner) {
		r.interim = name[len(hash):]
	}
	return r
}

// AwaitOriginals is for an owner that was restored, perhaps before its revisions. Those know
// their order and their instances, and a restore tool skips what exists. So what is stored
// meanwhile gets a name of its own, and a target counts as newer than any edit of a former owner.
func (h *History) AwaitOriginals(owner metav1.Object) {
	h.suffix, h.next = interimSuffix(owner), max(h.next, owner.GetCreationTimestamp().Unix())
}

// suffixFor returns the end of a new revision's name. A restored pod gives its revision only once it is ready.
func (h *History) suffixFor(r *Revision) string {
	suffix := h.suffix
	for i := 0; r.recovered && suffix == "" && i < len(h.revisions); i++ {
		suffix = h.revisions[i].interim
	}
	return suffix
}

// rank orders the objects of one revision. The highest counts.
func (r *Revision) rank() int {
	switch {
	case r.Taken:
		return -2
	case r.interim != "":
		return -1
	}
	return r.copies
}

// OneOfEach keeps of each revision the object that counts. It edits the list.
func OneOfEach(list []Revision) []Revision {
	if !slices.ContainsFunc(list, func(r Revision) bool { return r.Renamed }) {
		return list
	}
	slices.SortStableFunc(list, func(a, b Revision) int {
		if a.Taken || b.Taken {
			return b.rank() - a.rank()
		}
		return cmp.Or(b.rank()-a.rank(), strings.Compare(a.Object.Name, b.Object.Name))
	})
	kept, places := list[:0], map[string]int{}
	for _, r := range list {
		if at, known := places[r.Hash]; !known {
			places[r.Hash], kept = len(kept), append(kept, r)
		} else if !r.Taken && r.Object.Name != kept[at].Object.Name {
			kept[at].replaced = append(kept[at].replaced, r.Object)
		}
	}
	return kept
}

func (h *History) replacedToDelete() (writes []Write) {
	for _, r := range h.revisions {
		for _, object := range r.replaced {
			writes = append(writes, Write{Hash: r.Hash, Step: reconcilekit.Step{Verb: reconcilekit.Delete, Object: object, Message: "another has taken its place"}})
		}
	}
	return writes
}
