package history

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// copyInfix comes between a revision's hash and the count of its copies, in the name of a copy.
const copyInfix = "-copy-"

// Copy returns a new object to take the place of one that cannot be patched. It has a name
// of its own, so that it exists before the original goes and no crash loses both.
func Copy(of *appsv1.ControllerRevision) *appsv1.ControllerRevision {
	name, copies := SplitName(of.Name)
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Name: name + copyInfix + strconv.Itoa(copies+1), Namespace: of.Namespace,
			Labels: of.Labels, Annotations: of.Annotations, OwnerReferences: of.OwnerReferences,
		},
		Data: revision.Data(of.Data.Raw), Revision: of.Revision,
	}
}

// SplitName takes off a name what [Copy] has added.
func SplitName(name string) (original string, copies int) {
	if at := strings.LastIndex(name, copyInfix); at >= 0 {
		if n, err := strconv.ParseUint(name[at+len(copyInfix):], 10, 30); err == nil && n > 0 {
			return name[:at], int(n)
		}
	}
	return name, 0
}

// WithoutOriginals keeps only the latest copy of each revision. It edits the list.
func WithoutOriginals(list []Revision) []Revision {
	if !slices.ContainsFunc(list, func(r Revision) bool { return r.Copies > 0 }) {
		return list
	}
	slices.SortStableFunc(list, func(a, b Revision) int { return b.Copies - a.Copies })
	kept, places := list[:0], map[string]int{}
	for _, r := range list {
		if at, copied := places[r.Hash]; !copied {
			places[r.Hash], kept = len(kept), append(kept, r)
		} else if r.Object != nil && r.Copies < kept[at].Copies {
			kept[at].originals = append(kept[at].originals, r.Object)
		}
	}
	return kept
}

func (h *History) originalsToDelete() (writes []Write) {
	for _, r := range h.revisions {
		for _, object := range r.originals {
			writes = append(writes, Write{Hash: r.Hash, Step: reconcilekit.Step{Verb: reconcilekit.Delete, Object: object, Message: "a copy has taken its place"}})
		}
	}
	return writes
}
