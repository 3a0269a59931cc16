package instanceset

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// timeToServe returns how much of the progress deadline is left to a wanted instance
// whose pod does not serve.
func (inv *inventory) timeToServe(p *policy, m *member) (left time.Duration, failing bool) {
	var since time.Time
	switch {
	case m.pod == nil || p.stop || inv.scope.set.Spec.Paused || inv.estranged(m):
		return 0, false
	case !m.Ready && podupdate.CrashedAllAlong(m.pod, inv.now):
		since = podupdate.RestartedAt(m.pod)
	case !m.Ready:
		since = podupdate.DownSince(m.pod)
	case m.toldToLeave:
		return 0, false
	// On a revision that has worked, a role may only be missing for an election.
	case m.outside || m.unjoined() && inv.history.Proof(m.current) != history.Served:
		since = podupdate.RestartedAt(m.pod)
	default:
		return 0, false
	}
	// Pods that keep ending are replaced, and each new one would get the whole deadline.
	if first := inv.history.FailingSince(m.current); !first.IsZero() && first.Before(since) && podupdate.NeverReady(m.pod) {
		since = first
	}
	// It can join, get a role and perhaps become ready only once the members that it is to join are back.
	if inv.roster.backAt.After(since) && (m.Ready || m.outside || podupdate.NeverReady(m.pod) && podupdate.Runs(m.pod) && !podupdate.Crashed(m.pod)) {
		since = inv.roster.backAt
	}
	return since.Add(p.deadline).Sub(inv.now), true
}

// overdue describes an instance that has passed the deadline, with the container's own reason if it has one.
func overdue(p *policy, m *member) (reason, message string) {
	reason, container := podupdate.Complaint(m.pod)
	message = fmt.Sprintf("%s %s after the progress deadline of %ds", m.name, m.trouble(), int64(p.deadline/time.Second))
	switch reason = reason[:min(len(reason), 128)]; {
	case container != "":
		message += fmt.Sprintf(": %s in container %s", reason, container)
	case reason != "":
		message += ": " + reason
	}
	return cmp.Or(reason, ReasonProgressDeadlineExceeded), message
}

// describeFailures says what has gone wrong for good, or when it will have.
func describeFailures(p *policy, inv *inventory) (n notes) {
	if failure := inv.rollback.failure; failure != "" {
		n.add(aboutUpdates, ReasonRolledBack, "the instances run their last good revision until the template changes, since %s", failure).stalls = true
	}
	var soonest time.Duration
	for _, m := range inv.members {
		// A pod of an earlier owner keeps the name for as long as its node is lost.
		pod := cmp.Or(m.pod, m.foreignPod)
		if pod == nil || m.Ready && !m.unjoined() || m.pod == nil && (!m.wanted() || p.stop) {
			continue
		}
		lost := inv.lostNode(pod)
		if lost.message != "" {
			n = append(n, lost)
		}
		wait := lost.recheck
		switch {
		case m.pod == nil:
		case m.wanted() && !p.stop:
			switch left, failing := inv.timeToServe(p, m); {
			case failing && left <= 0:
				reason, message := overdue(p, m)
				n = append(n, note{about: aboutStalls, reason: reason, message: cmp.Or(lost.message, message), stalls: true})
				if p.rollback && inv.rollback.failure == "" && inv.mayLackQuorum(m) {
					wait = gate.Patience // that excuse ends with no event
				}
			case failing:
				wait = min(cmp.Or(wait, left), left)
			}
		case lost.message != "" && !inv.scope.set.Spec.Paused:
			// It is to go, and cannot.
			if rest := silentSince(pod).Add(p.deadline).Sub(inv.now); rest > 0 {
				wait = min(cmp.Or(wait, rest), rest)
			} else {
				n = append(n, note{about: aboutStalls, reason: ReasonNodeLost, message: lost.message, stalls: true})
			}
		}
		if wait > 0 {
			soonest = min(cmp.Or(soonest, wait), wait)
		}
	}
	if soonest > 0 {
		n = append(n, note{progress: true, recheck: soonest})
	}
	return n
}

// silences are the ages that a message gives. An exact one would change the status in every pass.
var silences = [...]struct {
	time.Duration
	text string
}{{time.Minute, "1m"}, {5 * time.Minute, "5m"}, {15 * time.Minute, "15m"}, {time.Hour, "1h"}, {6 * time.Hour, "6h"}, {24 * time.Hour, "24h"}}

// silentSince returns since when the kubelet of a pod, which may be nil, has not answered, or zero.
func silentSince(pod *corev1.Pod) time.Time {
	// A finalizer explains a pod that outlives its containers.
	if pod == nil || len(pod.Finalizers) > 0 && !podupdate.Runs(pod) {
		return time.Time{}
	}
	return podupdate.UnansweredSince(pod)
}

func (inv *inventory) silentFor(m *member, d time.Duration) bool {
	since := silentSince(m.pod)
	return !since.IsZero() && inv.now.Sub(since) >= d
}

// lostNode reports a pod whose kubelet does not answer. It is never forced off: if the node
// is only cut off, the member would run twice. Until then, the note only says when to look again.
func (inv *inventory) lostNode(pod *corev1.Pod) (n note) {
	since := silentSince(pod)
	if since.IsZero() {
		return n
	}
	for _, age := range silences {
		if n.recheck = max(0, since.Add(age.Duration).Sub(inv.now)); n.recheck > 0 {
			break
		}
		n = note{about: aboutReady, reason: ReasonNodeLost, warn: true, message: fmt.Sprintf(
			"%s is on the node %s, which has not answered for over %s, since %s. Bring it back or, once it is surely off, delete the Node or taint it %s:NoExecute",
			pod.Name, pod.Spec.NodeName, age.text, since.UTC().Format(time.RFC3339), corev1.TaintNodeOutOfService)}
	}
	return n
}

// stoodStill reports whether, for the whole progress deadline, a condition has been False and
// no pod has been made, become ready or just gone. An edit gets a pass in which to change that.
func (inv *inventory) stoodStill(p *policy, condition string) bool {
	last := meta.FindStatusCondition(inv.scope.set.Status.Conditions, condition)
	long := func(since time.Time) bool { return inv.now.Sub(since) >= p.deadline }
	return last != nil && last.Status == metav1.ConditionFalse && last.ObservedGeneration == inv.scope.owner.Object.GetGeneration() && !inv.scope.set.Spec.Paused && long(last.LastTransitionTime.Time) &&
		all(inv.members, func(m *member) bool { return m.pod == nil || long(podupdate.DownSince(m.pod)) }) &&
		len(filter(inv.members, func(m *member) bool { return m.pod != nil })) >= int(inv.scope.set.Status.Replicas)
}
