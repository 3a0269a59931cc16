package ordinals

import (
	"slices"

	"github.com/reconcilekit/reconcilekit/internal/interval"
)

// ByTemplate holds ordinals by the name of a template. The default's is empty.
type ByTemplate map[string]interval.Set

// All returns the ordinals of every template.
func (b ByTemplate) All() interval.Set {
	var spans []interval.Span
	for _, set := range b {
		spans = append(spans, set...)
	}
	return interval.Union(spans)
}

// Past is what flat naming starts from.
type Past struct {
	InUse ByTemplate
	// Former are ordinals that a template had and nobody uses, best evidence first.
	// Only that template gets one, or a template whose spec names it.
	Former []ByTemplate
}

// Sources are the places that say which template has which ordinal.
type Sources struct{ Pods, Revisions, PVCs, Status List }

// Past reconciles the sources, whose lists it sorts.
//
// The status can be lost or stale, so it is believed only where the cluster is
// silent. An ordinal's template is the one on its pod, else the one in the
// revisions, else the one on its PVCs, and only then the status's. For which
// ordinals a template keeps, pods and revisions count alike, so that scaling in
// does not depend on which pod happens to be missing. A PVC counts least: it may
// be left from an instance that was scaled in.
func (s Sources) Past() Past {
	inUse := s.Pods.Disjoint(nil)
	for name, set := range s.Revisions.Disjoint(inUse.All()) {
		inUse[name] = interval.Union(slices.Concat(inUse[name], set))
	}
	known := inUse.All()
	onPVCs, inStatus := s.PVCs.Disjoint(known), s.Status.Disjoint(known)
	anyPVC := onPVCs.All()
	for name, set := range inStatus {
		inStatus[name] = interval.Union(slices.Concat(set.Without(anyPVC), set.Within(onPVCs[name])))
	}
	return Past{InUse: inUse, Former: []ByTemplate{inStatus, onPVCs}}
}
