package instanceset

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// decideScaling decides which pods to create, and which to delete because they
// have ended or are not wanted.
func (p *planner) decideScaling() {
	p.decideMoves(p.markMoves())
	leaving := p.leaving()
	if !p.policy.stop {
		for i := range p.wanted {
			in := &p.wanted[i]
			if in.live() && in.ended() {
				p.act(in, deletePod, ReasonReplace, nil)
			} else if pod := p.foreignPods[in.name]; pod != nil {
				p.block(in, "pod", &pod.ObjectMeta)
			}
		}
	}
	if p.policy.parallel {
		p.scaleInParallel(leaving)
	} else {
		p.scaleInOrder(leaving)
	}
}

// leaving returns the pods that should not exist, last first.
func (p *planner) leaving() (list []*instance) {
	for in := range p.all() {
		if in.pod != nil && !in.moving && (in.template == nil || p.policy.stop) {
			list = append(list, in)
		}
	}
	slices.Reverse(list)
	return list
}

func (p *planner) missing(in *instance) bool { return in.pod == nil && !in.blocked && !p.policy.stop }

func (p *planner) scaleInOrder(leaving []*instance) {
	for i := range p.wanted {
		in := &p.wanted[i]
		if !p.missing(in) {
			continue
		}
		if i > 0 && !p.wanted[i-1].available {
			p.result.Waitf(ReasonScaling, "%s is created once %s is available", in.name, p.wanted[i-1].name)
			break
		}
		if p.create(in); !in.blocked {
			break
		}
	}
	if len(leaving) > 0 && !slices.ContainsFunc(leaving, func(in *instance) bool { return !in.live() }) {
		p.remove(leaving[0])
	}
}

func (p *planner) scaleInParallel(leaving []*instance) {
	budget := p.policy.concurrency
	for i := range p.wanted {
		budget -= count(p.wanted[i].pod != nil && !p.wanted[i].available && !p.policy.stop)
	}
	spend := func() bool {
		if budget--; budget < 0 {
			p.result.Waitf(ReasonScaling, "at most %d pods may be starting or stopping at once", p.policy.concurrency)
		}
		return budget >= 0
	}
	for i := range p.wanted {
		if in := &p.wanted[i]; p.missing(in) {
			if !spend() {
				return
			}
			if p.create(in); in.blocked {
				budget++
			} else if in.action == noAction {
				break // the pass has created all it may
			}
		}
	}
	for _, in := range leaving {
		budget -= count(!in.live())
	}
	for _, in := range leaving {
		if in.live() {
			if !spend() {
				return
			}
			p.remove(in)
		}
	}
}

// create decides to create an instance's pod, unless its claims block it or the
// pass has created enough.
func (p *planner) create(in *instance) {
	b := p.blueprintFor(in)
	for _, v := range b.Claims {
		if claim := p.claimOf(in, v); claim != nil && claim.DeletionTimestamp != nil {
			in.blocked = true
			p.wait(&p.report.ready, ReasonScaling, "%s waits for its old claim %s to be gone", in.name, claim.Name)
			return
		}
	}
	if p.provideClaims(in, b, 1) {
		p.act(in, createPod, ReasonCreate, b)
	}
}

func (p *planner) remove(in *instance) {
	reason := ReasonScaleIn
	if p.offline.Has(in.name) {
		reason = ReasonOffline
	} else if in.template != nil {
		reason = ReasonStop
	}
	if !p.held(in, reason, &p.report.ready) {
		p.act(in, deletePod, reason, nil)
	}
}

// block says that an instance needs a name that another's object has. That
// object's going sends this owner no event.
func (p *planner) block(in *instance, kind string, taken *metav1.ObjectMeta) {
	in.blocked = true
	p.wait(&p.report.ready, ReasonNameTaken, "%s is blocked: %s %s %s", in.name, kind, taken.Name, p.describeForeign(taken))
	p.result.RecheckAfter(recheckTaken)
}
