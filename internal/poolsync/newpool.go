package poolsync

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool that appears during a rollout has no record to be held on. Leaving it
// empty would be an outage, and giving it the latest template would pass a pause,
// a gate or a breach. So it joins the line on the last complete template: one
// that no pool was held back from. These are the stamps of templates.
const (
	partialStamp  = "state=" + string(rollout.Progressing)
	completeStamp = "state=" + string(rollout.Succeeded)
)

func isPartial(template *appsv1.ControllerRevision) bool {
	return parseRecord(template).state == rollout.Progressing
}

// lastComplete returns the newest complete template, or nil if the present one is
// complete or none is.
func (h *history) lastComplete(present string) (last *appsv1.ControllerRevision) {
	for _, r := range slices.DeleteFunc(slices.Clone(h.templates), isPartial) {
		if r.Name == present {
			return nil
		}
		if last == nil || r.Revision > last.Revision {
			last = r
		}
	}
	return last
}

// earlierSpec returns the present spec around the last complete template, or nil
// if there is none or the two do not fit together.
func (s *spec) earlierSpec(h *history) *spec {
	last := h.lastComplete(s.templateName())
	if last == nil {
		return nil
	}
	request := *s.Request
	request.Source = &pool.WorkloadTemplate{}
	if err := decode.Unmarshal(last.Data.Raw, request.Source); err != nil {
		return nil
	}
	earlier, _ := request.validate()
	return earlier
}

// renderEarlier renders p on the last complete template, or returns nil. label
// is its revision label, or "" for the revision itself.
func (h *history) renderEarlier(p *Pool, label string) *wanted {
	if earlier := h.earlier(); earlier != nil {
		if r, err := earlier.renderPool(p, ""); err == nil {
			return earlier.label(r, cmp.Or(label, r.revision))
		}
	}
	return nil
}
