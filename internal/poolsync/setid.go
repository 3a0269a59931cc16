package poolsync

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/pool"
)

// The selector that the spec gives may match the pods of another set in the same
// pool. So a workload's selector and pods also have the label [setIDKey]. It is no
// part of the revision, and a workload that exists without it stays so: its
// selector cannot change.

// setID returns the value of that label in m's selector, or "".
func (m *member) setID() string {
	if selector := *m.kind.Parts(m.obj).Selector; selector != nil {
		return selector.MatchLabels[setIDKey]
	}
	return ""
}

// labelsBySet reports whether the set has used the label from its beginning. An
// older set never does: a workload that was deleted with its pods orphaned has to
// select them again. Each template's ControllerRevision records the answer.
func (inv *inventory) labelsBySet() bool {
	if len(inv.templates) > 0 {
		return slices.ContainsFunc(inv.templates, func(r *appsv1.ControllerRevision) bool { return r.Annotations[setIDKey] != "" })
	}
	return !slices.ContainsFunc(inv.pools, func(p poolMembers) bool {
		return p.current != nil && p.current.rendered() && !p.current.adopted && p.current.setID() == ""
	})
}

// setIDFor returns the value of the label for m, or for a new workload if m is nil.
func (s *spec) setIDFor(inv *inventory, t *target, kind *pool.Kind, m *member) string {
	if m != nil {
		return m.setID()
	}
	if last := parseMemo(t.memo); last.isAbout(kind) {
		return last.setID
	}
	if inv.usesSetID || len(s.PodSelector.MatchLabels)+len(s.PodSelector.MatchExpressions) == 0 {
		return s.id
	}
	return ""
}

// withSetID returns a copy of w that has the label, or lacks it if value is "".
func (w wanted) withSetID(value string) *wanted {
	w.selector, w.pod.Labels = w.selector.DeepCopy(), maps.Clone(w.pod.Labels)
	for _, labels := range []*map[string]string{&w.selector.MatchLabels, &w.pod.Labels} {
		if delete(*labels, setIDKey); value != "" {
			put(labels, setIDKey, value)
		}
	}
	return &w
}
