package children

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A webhook can give a Job a TTL, and the Job may then run and expire between two passes. So the owner
// notes a Job before it can start. Where that create had no answer, the next is of a suspended Job,
// which shows whether there is a TTL by which the first could be gone.

func isSuspended(job map[string]any) bool {
	suspended, _, _ := unstructured.NestedBool(job, "spec", "suspend")
	return suspended
}

// startsJob reports whether w creates a Job that runs at once, and that has room for a note.
func (w *write) startsJob() bool {
	return w.Verb == reconcilekit.Create && w.id.kind == kinds.Job && w.wanted.key != "" && !isSuspended(w.sent)
}

// resumes reports whether w lets a suspended Job run.
func (w *write) resumes() bool {
	return w.id.kind == kinds.Job && w.live != nil && w.sent != nil && isSuspended(w.live.content) && !isSuspended(w.sent)
}

// isTurnedDown reports whether a step is known to have had no effect: it was refused, or never sent.
func isTurnedDown(step reconcilekit.Step, outcome reconcilekit.Outcome, all []reconcilekit.Outcome) bool {
	return isRefusal(outcome.Err) || slices.ContainsFunc(step.Needs, func(earlier int) bool { return all[earlier].Object == nil })
}

// isRetry reports whether w is a Job that was sent before, and has not been seen to run.
func (w *wanted) isRetry() bool { return (w.note.Sent > 0 || w.note.Refused) && w.isNotedRun() }

// createSuspended counts the field as ours, so that the next update resumes the Job.
func (s *scope) createSuspended(w *wanted) *write {
	held := *w
	held.content = withSpec(w.content, "suspend", true)
	held.fields, held.stoppedFor = w.schema().Fields(held.content), anotherJob
	next := s.create(&held)
	next.complete, next.interim = false, true
	return next
}

// mayHaveRun reports whether live is suspended in place of a Job that has had the time to expire.
func (s *scope) mayHaveRun(w *wanted, live *member) bool {
	const skew = 5 * time.Second
	ttl, goes := expires(live.id.kind, live.content)
	return goes && w.note.Sent > 0 && w.isRetry() && isSuspended(live.content) && live.stamp.StoppedFor == anotherJob &&
		s.now.Add(skew).Unix()-w.note.Sent >= ttl
}

var unknownRun = failing(ReasonLost, "it may have run and expired unseen, so it was made again suspended: to run it, set its spec.suspend to false")

// withRun notes how far a Job has got, if it is going to delete itself.
func (n note) withRun(w *wanted, live *member) note {
	retried := (n.Sent > 0 || n.Refused) && live.stamp.StoppedFor == anotherJob
	if !retried {
		n.Sent, n.Refused, n.Want = 0, false, live.stamp.Want
	}
	if _, goes := expires(w.id.kind, live.content); !goes {
		if n.Ended = ""; !retried {
			n.Want = ""
		}
		return n
	}
	switch judge(w, live.content).status {
	case metav1.ConditionTrue:
		n.Ended = Healthy
	case metav1.ConditionFalse:
		n.Ended = Failed
	default:
		n.Ended = Progressing
	}
	return n
}
