package instanceset

import (
	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// continueResize is the next step for a pod whose resize has begun.
func continueResize(inv *inventory, m *member) intent {
	in := intent{member: m, action: abandonResize, reason: ReasonUpdate, cause: gate.Resizing, harmless: true}
	from := inv.history.Load(m.current)
	if from == nil || !m.outdated() || m.resize.Revision != m.target || m.drifted || inv.scope.opts.Resizer == nil {
		return in
	}
	switch list := podupdate.ResizesBetween(&from.Template.Spec, &m.rendered.Template.Spec); {
	case list.Asked(m.pod) && list.Done(m.pod) && !m.Restarting:
		in.action, in.next = editPod, m.rendered.Blueprint
	case m.resize.TimeLeft(m.pod, inv.now) <= 0:
	case list.Asked(m.pod):
		in.action = awaitResize
	default:
		in.action, in.next, in.cause, in.harmless = resizePod, m.rendered.Blueprint, gate.Drained, !m.Restarting
	}
	return in
}

// canResize is false for a pod that is down, which has nothing to keep by it, and for one whose resize has failed.
func (inv *inventory) canResize(m *member) bool {
	from := inv.history.Load(m.current)
	return inv.scope.opts.Resizer != nil && from != nil && !m.drifted && (m.Ready || m.draining(inv.now)) && m.resize.Revision != m.target &&
		podupdate.ResizesBetween(&from.Template.Spec, &m.rendered.Template.Spec).Suit(m.pod)
}
