package children

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
)

// A source is a child, or else the part of a digest that stands for another object.
type source struct {
	id    id
	child *wanted
	part  string
}

func (s *scope) sourcesOf(objects []reconcilekit.Object, byID map[id]*wanted, at *field.Path) (sources []source, faults field.ErrorList) {
	for i, obj := range objects {
		_, named, fault := s.identify(obj, at.Index(i))
		src := source{id: named, child: byID[named]}
		if fault == nil && (src.child == nil || !isSource(named.kind)) {
			src.part, fault = partOfGiven(obj, at.Index(i))
		}
		if fault != nil {
			faults = append(faults, fault)
		}
		sources = append(sources, src)
	}
	return sources, faults
}

// digestParts are what a digest is made of, by source.
type digestParts map[string]string

const unknownPart = ""

func (p digestParts) digest() string { return join(slices.Collect(maps.Values(p))) }

// partsFrom returns the parts of w's digest, or else the first child for which contentOf gives nil.
func (w *wanted) partsFrom(contentOf func(src *wanted) map[string]any) (_ digestParts, lacking *wanted) {
	parts := make(digestParts, len(w.sources))
	for _, src := range w.sources {
		if src.child != nil {
			content := contentOf(src.child)
			if content == nil {
				return nil, src.child
			}
			src.part = partOf(src.child.kind, content)
		}
		parts[src.id.String()] = src.part
	}
	return parts, nil
}

// currentParts returns the child to wait for, if one of w's sources is not up to date.
func (w *wanted) currentParts(states []state) (_ digestParts, awaited *wanted) {
	return w.partsFrom(func(src *wanted) map[string]any { return states[src.index].current })
}

// partsInForce is of the data that a new pod would get. It is nil if one of w's sources has none.
func (w *wanted) partsInForce(states []state) digestParts {
	parts, _ := w.partsFrom(func(src *wanted) map[string]any { return states[src.index].data() })
	return parts
}

// readsOtherData reports whether a pod of w, as it was last written, would find other data than its digest is of.
// A source that has since been added or renamed is not one that it reads. Live may be nil.
func (w *wanted) readsOtherData(live *member, stored digestParts) bool {
	switch last := unnumbered(w.lastDigest(live)); {
	case last == "" || stored == nil || last == stored.digest():
		return false
	case w.last == nil || w.last.Parts == nil:
		return true
	}
	for name, was := range w.last.Parts {
		if part, known := stored[name]; known && was != unknownPart && part != was {
			return true
		}
	}
	return false
}
