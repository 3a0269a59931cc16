package children

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// A pruning is what is done about the children that are no longer wanted.
type pruning struct {
	writes []write
	// adoptions go before any other child is written, since its siblings may be all that leads to a former child.
	adoptions []write
	// remaining are the children that a later pass has to find again.
	remaining []leftover
	capped    bool
}

type leftover struct {
	*member
	state state
}

var beingDeleted = waiting(ReasonTerminating, "it is being deleted")

// unwanted returns our children that are not in the list, the last made first.
func unwanted(inv inventory, byID map[id]*wanted) (gone []*member) {
	for named, m := range inv {
		if m.tie == ours && byID[named] == nil {
			gone = append(gone, m)
		}
	}
	slices.SortFunc(gone, func(a, b *member) int {
		if order := cmp.Or(cmp.Compare(b.stamp.Wave, a.stamp.Wave), cmp.Compare(b.stamp.Index, a.stamp.Index)); order != 0 {
			return order
		}
		return b.id.compare(a.id)
	})
	return gone
}

// prune removes what nothing holds, the last made first.
func (s *scope) prune(gone []*member, held holds, allowance *child.Allowance) (p pruning) {
	var highest, highestFree *member // of the highest wave that still has to go, and of those that are not held
	add := func(w *write) {
		w.needs = held.needs(w.live)
		p.writes = append(p.writes, *w)
	}
	for _, m := range gone {
		why := held.reason(m)
		if !m.retained() {
			if highest = cmp.Or(highest, m); why == "" || m.disposal.Wait != "" {
				highestFree = cmp.Or(highestFree, m)
			}
		}
		latest := highest
		if held.standsAlone(m) {
			latest = highestFree
		}
		awaited := !m.retained() && m.stamp.Wave > gone[len(gone)-1].stamp.Wave
		switch {
		case m.terminating():
			if awaited {
				p.keep(m, beingDeleted)
			}
		case m.former && !m.retained():
			if p.keep(m, waiting(ReasonDependency, "%s", cmp.Or(m.disposal.Wait, why, "it is adopted, and then pruned"))); held.isWritten(m) {
				break
			}
			if allowance.Take(1) {
				p.adoptions = append(p.adoptions, *s.inheritance(m))
			} else {
				p.capped = true
			}
		case m.disposal.Wait != "" || why != "":
			p.keep(m, waiting(ReasonDependency, "%s", cmp.Or(m.disposal.Wait, why)))
		case !m.retained() && m.stamp.Wave < latest.stamp.Wave:
			p.keep(m, waiting(ReasonDependency, "it is deleted after %s", latest.id))
		case !allowance.Take(1):
			p.capped = true
			p.keep(m, postponed)
		case m.retained():
			add(s.release(m))
		default:
			add(deletion(m, ReasonPrune, "it is no longer wanted"))
			if awaited {
				p.keep(m, beingDeleted)
			}
		}
	}
	return p
}

func (p *pruning) keep(m *member, st state) { p.remaining = append(p.remaining, leftover{m, st}) }

// finalize is prune for an owner that is being deleted. It leaves to the garbage
// collector what that can do, since the owner's other finalizers may still need it,
// unless the caller has asked for a finalizer that waits for everything.
func (s *scope) finalize(inv inventory, byID map[id]*wanted, stored record, allowance *child.Allowance) (p pruning) {
	if s.orphans(inv, stored) {
		return p
	}
	var doomed []*member
	for _, m := range unwanted(s.withUnmarked(s.withUntaken(inv, stored), byID), nil) {
		if byID[m.id] == nil {
			m = s.disposed(m)
		}
		controlled := s.owner.Controls(m.object)
		switch w := byID[m.id]; {
		case !m.retained() && (w == nil || !w.retain):
			if !controlled || s.opts.Finalizer != "" || m.stamp.Wave > 0 || len(doomed) > 0 && doomed[0].stamp.Wave > 0 {
				doomed = append(doomed, m)
			}
		case !controlled || m.terminating():
		case allowance.Take(1):
			p.writes = append(p.writes, *s.release(m))
		default:
			p.capped = true
			p.keep(m, postponed)
		}
	}
	for _, m := range doomed {
		st := beingDeleted
		switch {
		case m.terminating():
		case m.stamp.Wave < doomed[0].stamp.Wave:
			st = waiting(ReasonDependency, "it is deleted after %s", doomed[0].id)
		case allowance.Take(1):
			p.writes = append(p.writes, *deletion(m, ReasonPrune, "its owner is being deleted"))
		default:
			p.capped = true
		}
		p.keep(m, st)
	}
	return p
}

// orphans reports whether the owner was deleted with --cascade=orphan, or may have been and has lost its marker.
// The garbage collector may have done its part already, and removed its finalizer and our references.
func (s *scope) orphans(inv inventory, stored record) bool {
	hadReference := s.hasMadeMarker(stored)
	for _, m := range inv {
		hadReference = hadReference || s.isOurMarker(m) || m.tie == returned && m.stamp.Owner == s.owner.Ref.UID && !m.stamp.Retain && s.canReference(m.id.key.Namespace)
	}
	return hadReference && !s.owner.Cascades(inv.objects()) || slices.Contains(s.owner.Object.GetFinalizers(), metav1.FinalizerOrphanDependents)
}
