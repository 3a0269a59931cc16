package instanceset

import (
	"math"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/edit"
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

// proveRevisions records that a revision has worked, while there is a pod to show it. Instances that
// lost their pods would else start on the next edit.
func (s *scope) proveRevisions(own children, now time.Time) (plan reconcilekit.Plan) {
	h := history.New(own.revisions)
	unproven := filter(h.OldestFirst(), func(r *history.Revision) bool {
		return r.Object != nil && s.controls(r.Object) && h.Proof(r.Hash) != history.Served
	})
	if len(unproven) == 0 {
		return plan
	}
	members := s.liveMembers(own, time.Duration(max(0, s.set.Spec.MinReadySeconds))*time.Second, now)
	for _, m := range members {
		plan.RecheckAfter(m.AvailableIn)
	}
	serving := filter(members, func(m *member) bool {
		return m.Available && (m.role != "" || len(s.set.Spec.Roles) == 0) && m.pod.Labels[outsideKey] == ""
	})
	for _, r := range unproven {
		if !slices.ContainsFunc(serving, func(m *member) bool { return m.current == r.Hash }) {
			continue
		}
		if step, err := edit.Merge(r.Object, r.AsServed()); err == nil { // both have been decoded
			step.Reason, step.Message, step.Bookkeeping = ReasonRevision, "an instance has served on it", true
			plan.Add(step)
		}
	}
	return plan
}
