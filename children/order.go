package children

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// link fills in what the children say of each other.
func (s *scope) link(list []*wanted, byID map[id]*wanted) (faults field.ErrorList) {
	definitions := map[schema.GroupKind]*wanted{}
	for _, w := range list {
		switch w.id.kind {
		case kinds.CRD:
			definitions[schema.GroupKind{Group: textAt(w.content, "spec", "group"), Kind: textAt(w.content, "spec", "names", "kind")}] = w
		case kinds.Autoscaler:
			if target := byID[scaledBy(w.id, w.content)]; target != nil {
				target.autoscaler = w
			}
		}
	}
	for _, w := range list {
		w.bindsUnlisted = namesUnlistedRole(w, byID)
		for _, implied := range []*wanted{definitions[w.id.kind], byID[id{kinds.Namespace, types.NamespacedName{Name: w.id.key.Namespace}}]} {
			if implied != nil {
				w.after = append(w.after, implied)
			}
		}
		for i, obj := range w.After {
			at := w.path().Child("after").Index(i)
			switch _, named, fault := s.identify(obj, at); {
			case fault != nil:
				faults = append(faults, fault)
			case byID[named] == nil:
				faults = append(faults, field.Invalid(at, named.String(), "is not in the list"))
			default:
				w.after = append(w.after, byID[named])
			}
		}
		if len(w.RestartOn) > 0 {
			faults = append(faults, s.linkSources(w, byID)...)
		}
	}
	return faults
}

func (s *scope) linkSources(w *wanted, byID map[id]*wanted) (faults field.ErrorList) {
	at := w.path().Child("restartOn")
	w.sources, faults = s.sourcesOf(w.RestartOn, byID, at)
	if _, _, err := unstructured.NestedFieldNoCopy(w.content, digestPath(w.content)...); err != nil || podTemplateOf(w.content) == nil {
		faults = append(faults, field.Forbidden(at, "the object has no pod template"))
	}
	for _, src := range w.sources {
		if src.child != nil {
			if w.after = append(w.after, src.child); !runsOnce(w.id) {
				src.child.restarts = append(src.child.restarts, w)
			}
		}
	}
	return faults
}

// definedInList reports whether the list has the CRD of w's kind, which may then not be served yet.
func (w *wanted) definedInList() bool {
	return slices.ContainsFunc(w.after, func(crd *wanted) bool {
		return crd.id.kind == kinds.CRD && textAt(crd.content, "spec", "group") == w.id.kind.Group &&
			textAt(crd.content, "spec", "names", "kind") == w.id.kind.Kind
	})
}

// inWaves sorts the list so that each child follows those that it comes after.
func inWaves(list []*wanted) ([]*wanted, error) {
	const unvisited, open, done = 0, 1, 2
	progress := make([]int, len(list))
	var visit func(w *wanted) *field.Error
	visit = func(w *wanted) *field.Error {
		progress[w.index] = open
		for _, earlier := range w.after {
			switch progress[earlier.index] {
			case open:
				return field.Invalid(w.path().Child("after"), earlier.id.String(), "closes a cycle: it has to come after "+w.id.String())
			case unvisited:
				if fault := visit(earlier); fault != nil {
					return fault
				}
			}
			w.wave = max(w.wave, earlier.wave+1)
		}
		progress[w.index] = done
		return nil
	}
	for _, w := range list {
		if progress[w.index] == unvisited {
			if fault := visit(w); fault != nil {
				return nil, invalid(fault)
			}
		}
	}
	slices.SortStableFunc(list, func(a, b *wanted) int { return cmp.Compare(a.wave, b.wave) })
	return list, nil
}

func comesAfter(w *wanted, earlier id) bool {
	return comesAfterAny(w, func(other *wanted) bool { return other.id == earlier }, map[id]bool{})
}

// comesAfterAny follows every chain, but none from the children that have been tried.
func comesAfterAny(w *wanted, matches func(earlier *wanted) bool, tried map[id]bool) bool {
	if tried[w.id] {
		return false
	}
	tried[w.id] = true
	return slices.ContainsFunc(w.after, func(next *wanted) bool { return matches(next) || comesAfterAny(next, matches, tried) })
}

func textAt(content map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(content, path...)
	return text
}

func index(list []*wanted) map[id]*wanted {
	byID := make(map[id]*wanted, len(list))
	for _, w := range list {
		byID[w.id] = w
	}
	return byID
}
