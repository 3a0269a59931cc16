package poolsync

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool that appears during a rollout has no record to be held on. Leaving it
// empty would be an outage, and giving it the latest template would pass a pause,
// a gate or a breach. So it joins the line on the last template that every pool
// was let have. A template that is short of that has this stamp.
const (
	stagedStamp   = "state=" + string(rollout.Progressing)
	releasedStamp = "state=" + string(rollout.Succeeded)
)

func isStaged(template *appsv1.ControllerRevision) bool {
	return parseRecord(template).state == rollout.Progressing
}

// holdsAny reports whether the rollout keeps a pool from the present template.
func (p *planner) holdsAny() bool {
	for i := range p.slots {
		if p.slots[i].held {
			return true
		}
	}
	return false
}

// lastReleased returns the newest template that is not staged, or nil if that is
// the present one or there is none.
func (p *planner) lastReleased() (last *appsv1.ControllerRevision) {
	released := slices.DeleteFunc(slices.Clone(p.templates), isStaged)
	present := p.templateName()
	for _, r := range released {
		if r.Name == present {
			return nil
		}
		if last == nil || r.Revision > last.Revision {
			last = r
		}
	}
	return last
}

// earlierSpec returns the present spec around the last released template, or nil
// if there is none or the two do not fit together.
func (p *planner) earlierSpec() *spec {
	last := p.lastReleased()
	if last == nil {
		return nil
	}
	request := *p.Request
	request.Source = &pool.WorkloadTemplate{}
	if err := decode.Unmarshal(last.Data.Raw, request.Source); err != nil {
		return nil
	}
	earlier, _ := request.validate()
	return earlier
}

// renderEarlier renders s on the last released template, or returns nil. A new
// pool then gets the present one, for want of another.
func (p *planner) renderEarlier(s *slot) *wanted {
	earlier := p.earlier()
	if earlier == nil {
		return nil
	}
	w, _ := earlier.render(s.Pool, s.digest(earlier.shared), "")
	return w
}
