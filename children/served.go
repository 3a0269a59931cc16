package children

import (
	"maps"
	"slices"

	"github.com/reconcilekit/reconcilekit/children/internal/health"
)

// served is the workloads whose pods one child's stored references have led to while they were kept.
// Those pods may all be unavailable for a moment, and a reference that moved then would not move back.
type served struct {
	stored []string
	marks  map[string]bool // for the stamp
}

// by reports whether a workload serves now or has served, and notes it if so.
// One that is recreated for a new selector has lost its pods, and counts as another.
func (s served) by(workload *member, now bool) bool {
	spec, _ := workload.content["spec"].(map[string]any)
	mark := hashOf("served", workload.id.text(), spec["selector"])
	if !now && !slices.Contains(s.stored, mark) {
		return false
	}
	s.marks[mark] = true
	return true
}

// notedOn returns w with the marks, if it keeps a reference.
func (s served) notedOn(w *wanted) *wanted {
	if w.keeps == "" {
		return w
	}
	noted := *w
	noted.kept = slices.Concat(w.kept, slices.Sorted(maps.Keys(s.marks)))
	return &noted
}

// keepsOldPods reports whether a workload can have pods of an earlier template. A Deployment's count lacks one that is being replaced.
func keepsOldPods(live *member) bool {
	old, _ := health.Pods(live.id.kind, live.content)
	return old > 0 || textAt(live.content, "spec", "strategy", "type") == "RollingUpdate"
}
