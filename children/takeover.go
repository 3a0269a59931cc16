package children

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/children/internal/merge"
)

// withInherited counts as set by us the list elements, such as containers, that earlier code
// gave an object which we have yet to write. Those that are no longer wanted are then removed.
func (s *scope) withInherited(inv inventory, list []*wanted) inventory {
	inv = maps.Clone(inv)
	for _, w := range list {
		m := inv[w.id]
		// A Job or a Pod cannot lose an element without running again.
		if m == nil || m.stamp.Want != "" || m.tie == taken || w.CreateOnce || w.id.kind == kinds.Job || w.id.kind == kinds.Pod {
			continue
		}
		fields := merge.Set{}
		if m.stamp.Self == "" {
			for _, managed := range s.formerWrites(m) {
				maps.Copy(fields, w.schema().Elements(m.content, managed))
			}
		}
		if len(fields) == 0 && len(m.stamp.Fields) == 0 && w.kind.BuiltIn {
			fields = renamedContainers(w, m)
		}
		if len(fields) > 0 {
			maps.Copy(fields, m.stamp.Fields)
			known := *m
			known.stamp.Fields, inv[w.id] = fields, &known
		}
	}
	return inv
}

// isInherited reports whether earlier code wrote a stored reference, which may then lead to an object
// that no list shows. Once we have written the rest of the child, only the mark tells.
func isInherited(live *member, mark string) bool {
	return live.stamp.Want == "" || slices.Contains(live.stamp.Kept, mark)
}

// formerWrites returns the managed fields of whoever made the owner the controller of m.
func (s *scope) formerWrites(m *member) (writes []map[string]any) {
	reference := `k:{"uid":"` + string(s.owner.Ref.UID) + `"}`
	for _, entry := range m.object.GetManagedFields() {
		managed := fieldsOf(entry)
		if _, made, _ := unstructured.NestedFieldNoCopy(managed, "f:metadata", "f:ownerReferences", reference); made {
			delete(managed, "f:metadata")
			delete(managed, "f:status")
			writes = append(writes, managed)
		}
	}
	return writes
}

// fieldsOf returns nil for an entry that cannot be read.
func fieldsOf(entry metav1.ManagedFieldsEntry) (managed map[string]any) {
	if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.Raw, &managed) != nil {
		return nil
	}
	return managed
}

// renamedContainers is for an object that does not say who wrote what. A container that is not
// wanted gives way to a new one that has its image, in any version, or to any if it is the only one.
func renamedContainers(w *wanted, live *member) merge.Set {
	template := podTemplateOf(w.content)
	if template == nil {
		return nil
	}
	renamed := map[string]any{}
	for _, list := range []string{"containers", "initContainers"} {
		path := slices.Concat(template, []string{"spec", list})
		stored, wanted := mapsAt(live.content, path...), mapsAt(w.content, path...)
		var former []any
		for _, old := range stored {
			replaces := func(next map[string]any) bool {
				return !hasNamesake(stored, next) && (repositoryOf(next) == repositoryOf(old) || list == "containers" && len(stored) == 1)
			}
			if !hasNamesake(wanted, old) && slices.ContainsFunc(wanted, replaces) {
				former = append(former, map[string]any{"name": old["name"]})
			}
		}
		if former != nil {
			_ = unstructured.SetNestedSlice(renamed, former, path...) // only maps are on the way
		}
	}
	return w.schema().Fields(renamed)
}

func hasNamesake(containers []map[string]any, of map[string]any) bool {
	return slices.ContainsFunc(containers, func(one map[string]any) bool { return textAt(one, "name") == textAt(of, "name") })
}

// repositoryOf returns a container's image without its tag and digest.
func repositoryOf(container map[string]any) string {
	image, _, _ := strings.Cut(textAt(container, "image"), "@")
	if colon := strings.LastIndexByte(image, ':'); colon > strings.LastIndexByte(image, '/') {
		return image[:colon]
	}
	return image
}
