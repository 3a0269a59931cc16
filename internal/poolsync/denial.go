package poolsync

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// denial is what a pool's [memo] keeps of the server's refusals, which no workload shows.
type denial struct {
	// capped says that the pool cannot be given a workload, or more replicas than it has.
	capped bool
	// version is what a rollout has been unable to give it, and since is when that began.
	version, since string
	// lasting says that it was refused again a deadline later, with this answer. The pool has then failed.
	lasting bool
	answer  string
	// unmade is since when its StatefulSet has owed a pod: see unmade.go.
	unmade string
}

// nextDenial brings the stored denial up to date. rolledBack says that a rollback is stored.
func (s *spec) nextDenial(inv *inventory, t *target, turn turn, rolledBack bool, now time.Time) denial {
	last, m := t.denial(), t.serving()
	var answer error
	if s.round.fallsBack {
		answer = s.round.denied[t.Name]
	}
	if t.invalid || last == (denial{}) && answer == nil && t.finding.reason != pool.ReasonNameTaken {
		return last
	}
	var next denial
	if last.capped || answer != nil || t.finding.reason == pool.ReasonNameTaken {
		next.capped = s.overflows() && ptr.Deref(t.Replicas, 0) > t.count() || m == nil && inv.earlier() != nil
	}
	want := s.wantedVersion(t)
	if s.Rollout == nil || rolledBack || m != nil && m.version() == want {
		return next
	}
	if last.version == want.String() && (last.lasting || !turn.held) {
		next.version, next.since, next.lasting, next.answer = last.version, last.since, last.lasting, last.answer
	}
	switch left := s.timeToDenial(next, now); {
	case answer == nil, turn.held, next.lasting, turn.lastGood == version{} && m == nil:
	case next.version == "", left > s.patience()+maxSkew:
		next.version, next.since = want.String(), formatTime(now)
	case left <= 0:
		next.lasting, next.answer = true, fmt.Sprintf("%.512s", strings.ToValidUTF8(answer.Error(), "?"))
	}
	return next
}

func (s *spec) wantedVersion(t *target) version {
	return version{s.Template.Kind.GroupVersionKind.Kind, t.revision}
}

// count is how many replicas the pool's workload asks for, if it has one.
func (p *poolMembers) count() int32 {
	if m := p.serving(); m != nil {
		return m.health.Replicas
	}
	return 0
}

// timeToDenial returns how soon another refusal makes d a lasting one.
func (s *spec) timeToDenial(d denial, now time.Time) time.Duration {
	since, _ := time.Parse(time.RFC3339Nano, d.since) // zero has passed
	return since.Add(s.patience()).Sub(now)
}

// findDenied returns the pools that have failed because the server keeps refusing them the wanted revision.
func (s *spec) findDenied(targets []target, turns []turn, seen *rollout.Observed) (denied []int) {
	for i := range targets {
		d, status := targets[i].denial(), &seen.Statuses[i]
		if d.version == "" || d.version != s.wantedVersion(&targets[i]).String() || status.Revision == status.WantRevision || seen.Rollback != nil || s.Rollout.Abort {
			continue
		}
		if left := s.timeToDenial(d, seen.Now); d.lasting {
			denied = append(denied, i)
		} else if left > 0 {
			turns[i].recheck = min(cmp.Or(turns[i].recheck, left), left)
		}
	}
	return denied
}

// withDenied returns seen with those pools failed. One that can have no workload at all says nothing against the revision.
func withDenied(seen rollout.Observed, targets []target, denied []int) rollout.Observed {
	seen = withFailures(seen, denied, true)
	for _, i := range denied {
		seen.Statuses[i].State, seen.Statuses[i].Ailing = rollout.Failed, targets[i].serving() == nil
	}
	return seen
}

// retryDenied says why those pools have failed, and lets them try again if mayStart.
// A rollback quotes the server, since no pool shows the answer afterwards.
func retryDenied(targets []target, turns []turn, denied []int, result *rollout.Result, mayStart bool) {
	for n, i := range denied {
		answer := targets[i].denial().answer
		if turns[i].finding = stalled(pool.ReasonWriteFailed, answer); result.Rollback == nil {
			turns[i].held = turns[i].held && !mayStart
		} else if n == 0 {
			result.Rollback.Message += "; " + targets[i].Name + ": " + answer
		}
	}
}
