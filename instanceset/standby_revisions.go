package instanceset

import (
	"math"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// restoreRevisions makes deleted revisions again from the pods that have served on them, while
// those are there to tell. The spec's template is only compared with, so it need not be valid.
func (s *scope) restoreRevisions(own children, now time.Time) (steps []reconcilekit.Step) {
	h := history.New(slices.Clone(own.revisions))
	lost := filter(s.liveMembers(own, 0, now), func(m *member) bool {
		return s.controls(m.pod) && m.applied != nil && h.Lost(m.current) && (m.Ready || !podupdate.NeverReady(m.pod))
	})
	if len(lost) == 0 {
		return nil
	}
	asked, err := s.render(&s.set.Spec.Template, nil)
	if err != nil {
		return nil // Sync has an error for it already
	}
	for _, m := range lost {
		m.rendered = asked
		b := s.recoverRevision(m)
		h.AddRecovered(b)
		m.standIn = b.Hash
	}
	usage, base := h.NewUsage(), s.childMeta(s.set.Name)
	for _, m := range lost {
		record := usage.Of(m.standIn)
		record.Instances = record.Instances.With(m.templateName, m.ordinal)
	}
	writes, _ := usage.Writes(&base, limits.CreatesPerPass/2, math.MaxInt) // all of it has just been encoded
	for _, w := range writes {
		if w.Verb == reconcilekit.Create {
			w.Reason, w.Disruptive, w.Batch = ReasonRevision, true, "store revisions"
			steps = append(steps, w.Step)
		}
	}
	return steps
}
