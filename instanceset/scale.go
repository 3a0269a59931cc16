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
	p.createInOrder()
	if len(leaving) == 0 {
		return
	}
	going := slices.IndexFunc(leaving, func(in *instance) bool { return !in.live() })
	if going < 0 {
		if p.remove(leaving[0]); leaving[0].action == noAction {
			return
		}
		going = 0
	}
	if next := slices.IndexFunc(leaving, func(in *instance) bool { return in.live() && in.action == noAction }); next >= 0 {
		p.result.Waitf(ReasonScaling, "%s is deleted once %s is gone", leaving[next].name, leaving[going].name)
	}
}

// createInOrder creates the first missing pod, and says what the next waits for.
func (p *planner) createInOrder() {
	var awaited *instance
	said := false
	for i := range p.wanted {
		in := &p.wanted[i]
		if !p.missing(in) {
			continue
		}
		if in.previous != nil && !in.previous.available {
			awaited = in.previous
		}
		switch {
		case awaited == nil || p.overtakes(in, awaited):
			if p.create(in); !in.blocked {
				awaited = in
			}
		case !said:
			said = true
			p.result.Waitf(ReasonScaling, "%s is created once %s is available", in.name, awaited.name)
		}
	}
}

func (p *planner) scaleInParallel(leaving []*instance) {
	budget := p.policy.concurrency
	var starting *instance
	for i := range p.wanted {
		if in := &p.wanted[i]; in.pod != nil && !in.available && !p.policy.stop {
			budget, starting = budget-1, in
		}
	}
	said := false
	spend := func() bool {
		if budget--; budget < 0 && !said {
			said = true
			p.result.Waitf(ReasonScaling, "at most %d pods may be starting or stopping at once", p.policy.concurrency)
		}
		return budget >= 0
	}
	for i := range p.wanted {
		in := &p.wanted[i]
		if !p.missing(in) {
			continue
		}
		if starting != nil && p.overtakes(in, starting) {
			budget--
		} else if !spend() {
			continue
		}
		if p.create(in); in.blocked {
			budget++
		} else if in.action == noAction {
			break // the pass has created all it may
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
