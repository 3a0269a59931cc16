package poolsync

import (
	"strings"
	"time"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// progress is a pool's rollout state on one revision.
type progress struct {
	state rollout.State
	since time.Time
	// proven says that it has once succeeded, with pods.
	proven bool
	// replicas is how many it last had when it was rolled out, or fewer if it has shrunk since.
	replicas int32
	// soakBegan is set while it has to grow beyond those, and they all still serve.
	soakBegan time.Time
	// relapsed is how much of its deadline relapses have used, or 0 before the first.
	relapsed time.Duration
}

// unfinished reports whether the pool is progressing or has failed. Recreating its
// workload keeps either state, or deleting a failed one would restart a halted rollout.
func (p progress) unfinished() bool {
	return p.state == rollout.Progressing || p.state == rollout.Failed
}

func (p progress) hasSucceeded() bool { return p.proven || p.state == rollout.Succeeded }

// version is a revision of one kind of workload.
type version struct{ kind, revision string }

func (v version) String() string {
	if v.revision == "" {
		return ""
	}
	return v.kind + "/" + v.revision
}

func parseVersion(text string) version {
	kind, revision, _ := strings.Cut(text, "/")
	return version{kind, revision}
}

func (m *member) version() version { return version{m.kind.GroupVersionKind.Kind, m.revision()} }

func (w *wanted) version() version { return version{w.kind.GroupVersionKind.Kind, w.revision} }

// triesRevisions reports whether any pod of m runs the revision that m is given. A
// StatefulSet whose partition from the spec covers all its pods is rolled out with none updated.
func (m *member) triesRevisions() bool {
	if m.kind == StatefulSet {
		return m.expected() > m.partition
	}
	return m.expected() > 0 || m.stamp.shortage.untried == m.revision()
}

// lastGood returns what a revert of the pool goes back to, or the zero version.
func (p *poolMembers) lastGood() version {
	switch r, m := p.recordOf(nil), p.serving(); {
	case r != nil && r.good != "":
		return parseVersion(r.good)
	case r != nil && r.hasSucceeded() && !r.isOnTrial():
		return version{r.kind, r.revision}
	case r == nil && m != nil && m.health.RolledOut:
		return m.version()
	}
	return version{}
}

// reading returns now, or the zero time if the pool's record is from well after
// it. One of the two is then wrong, and the next pass's time takes their place: a
// soak or a deadline begins again, and is neither cut short nor out of reach.
func (p *poolMembers) reading(now time.Time) time.Time {
	if r := p.recordOf(nil); r != nil && r.since.After(now.Add(maxSkew)) {
		return time.Time{}
	}
	return now
}

// checkedSince returns a stored time, unless it has to be taken anew.
func (p *poolMembers) checkedSince(since, now time.Time) time.Time {
	if reading := p.reading(now); since.IsZero() || reading.IsZero() && !now.IsZero() {
		return reading
	}
	return since
}

// progressOf returns the pool's state on m's revision, and since when it has had it.
func (p *poolMembers) progressOf(m *member, soak time.Duration, now time.Time) progress {
	var last progress
	r := p.recordOf(m)
	if r != nil {
		last = r.progress
	}
	next := progress{state: rollout.Progressing, since: p.reading(now), proven: last.proven}
	switch {
	case m.isEmptied(r):
		next.state = rollout.Failed
	// A pool stays Succeeded while it is available, or an autoscaler could keep a soak
	// from ever ending.
	case m.health.RolledOut, last.state == rollout.Succeeded && m.serves(), m.isBackAsBefore(r):
		next.state, next.proven = rollout.Succeeded, last.proven || m.triesRevisions()
	// A pool stays Failed until it succeeds. Scaling clears the failure from a
	// workload's status, and the rollout must not go on because of that.
	case m.health.FailureReason != "" && !m.podsRefused, last.state == rollout.Failed:
		next.state = rollout.Failed
	}
	// The deadline runs on between Progressing and Failed. A soak begins with the first pod.
	if (last.state == rollout.Succeeded) == (next.state == rollout.Succeeded) && last.proven == next.proven {
		next.since = p.checkedSince(last.since, now)
	}
	if next.replicas = min(last.replicas, m.expected()); m.health.RolledOut {
		next.replicas = m.expected()
	}
	// Growing is no relapse. The rollout waits for the new pods, and the soak then counts from where it began.
	began := last.soakBegan
	if last.state == rollout.Succeeded {
		began = last.since
	}
	switch {
	case began.IsZero(), !last.proven, next.replicas == 0:
	case next.state == rollout.Succeeded:
		next.since = p.checkedSince(began, now)
	case next.state == rollout.Progressing && m.health.AvailableReplicas >= next.replicas && !p.reading(now).IsZero():
		next.soakBegan = began
	}
	if soak > 0 && r != nil && r.good != "" && r.good != r.version().String() {
		return next.resumeDeadline(last, soak, now)
	}
	return next
}
