package rollout

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
)

// +kubebuilder:object:generate=true

// GroupKey identifies a group of targets. As a query it may match several: see
// [Matcher].
type GroupKey struct {
	// GroupName is optional, and several groups may share one.
	// +optional
	GroupName string `json:"groupName,omitempty"`

	// GroupIndex orders the groups. Indexes may have gaps.
	// +optional
	GroupIndex int32 `json:"groupIndex,omitempty"`
}

// Compare orders keys by index, then by name, in the form that
// [slices.SortFunc] takes.
func (k GroupKey) Compare(other GroupKey) int {
	if k.GroupIndex != other.GroupIndex {
		return cmp.Compare(k.GroupIndex, other.GroupIndex)
	}
	return cmp.Compare(k.GroupName, other.GroupName)
}

// describe names the group in a message.
func (k GroupKey) describe() string {
	if k.GroupName == "" {
		return fmt.Sprintf("group %d", k.GroupIndex)
	}
	return fmt.Sprintf("group %d (%s)", k.GroupIndex, truncate(k.GroupName))
}

// Matcher returns a function that reports whether a group matches any of the
// queries. A query with a name matches every group of that name, and its index
// is ignored. One without matches every group of its index, so the zero key
// means index 0.
func Matcher(queries ...GroupKey) func(group GroupKey) bool {
	names, indexes := sets.New[string](), sets.New[int32]()
	for _, q := range queries {
		if q.GroupName != "" {
			names.Insert(q.GroupName)
		} else {
			indexes.Insert(q.GroupIndex)
		}
	}
	return func(group GroupKey) bool { return names.Has(group.GroupName) || indexes.Has(group.GroupIndex) }
}

// Group is a set of targets that a rollout treats as one stage.
type Group struct {
	// Key names the group, and gives its place in the order.
	Key GroupKey
	// Targets are the names of the clusters, pools or whatever else is updated.
	Targets []string
}
