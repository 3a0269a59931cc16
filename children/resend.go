package children

import (
	"time"

	"github.com/reconcilekit/reconcilekit/children/internal/merge"
)

// The server drops a field that a CRD's schema lacks, and nothing that we may read says when the schema has grown.
// So such fields are sent again, each time after as long as they have been dropped so far.
const (
	firstResend = 5 * time.Minute
	// slowestResend is longer than a test's cluster waits for quiet.
	slowestResend = 12 * time.Hour
	resendRecheck = time.Hour
)

// A drop has the Unix times at which the server first and last dropped fields of what is wanted now.
type drop struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// untilResend is not positive once that is due. A time that is far ahead is not believed.
func (d drop) untilResend(now time.Time) time.Duration {
	first, last := time.Unix(d.First, 0), time.Unix(d.Last, 0)
	if last.Sub(now) > slowestResend {
		return 0
	}
	return last.Add(min(max(last.Sub(first), firstResend), slowestResend)).Sub(now)
}

// isResendDue is false while a change to w could stop the last pods that have some data.
func (s *scope) isResendDue(w *wanted, live *member) bool {
	return live.stamp.Dropped != nil && w.holds == nil && live.stamp.Dropped.untilResend(s.now) <= 0
}

// dropAfter returns what to note of w, given a merge with the server's answer and all that was learnt from it.
func (w *write) dropAfter(in merge.Input, now time.Time) *drop {
	if in.Resend = true; in.Schema.BuiltIn || len(in.Last.Rewrites) == 0 || len(merge.Merge(in).Rewrites) == len(in.Last.Rewrites) {
		return nil
	}
	if !w.repairs || w.live == nil || w.live.stamp.Dropped == nil {
		return &drop{now.Unix(), now.Unix()}
	}
	return &drop{min(w.live.stamp.Dropped.First, now.Unix()), now.Unix()}
}

// nextResend returns when to look again, or 0.
func (s *scope) nextResend(d decision) (wait time.Duration) {
	for _, w := range d.list {
		if live := d.inventory[w.id]; live != nil && live.tie == ours && live.stamp.Dropped != nil && !w.CreateOnce {
			if wait == 0 {
				wait = resendRecheck
			}
			if until := live.stamp.Dropped.untilResend(s.now); until > 0 {
				wait = min(wait, until)
			}
		}
	}
	return wait
}
