package instanceset

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// A pod that ends without having been ready is kept for as long as the failures on
// its revision had lasted when it was made, so the delay doubles, within these bounds.
const (
	minBackoff = time.Second
	maxBackoff = 5 * time.Minute
	// flatBackoff is for a revision that is not stored, and so cannot count.
	flatBackoff = 30 * time.Second
)

// proposeReplacements deletes the pods that can never be ready again.
func proposeReplacements(p *policy, inv *inventory, t targets) (intents []intent) {
	for _, m := range inv.wanted {
		if m.live() && !p.stop && (m.ended() || inv.stuckBehindGate(m) || inv.bootsInVain(p, m)) {
			in := replacement(inv, m)
			// There is no reason to put off a pod that will be different.
			if in.obstacle.recheck > 0 && m.outdated() && t.of[m.index].admitted && t.evidence.safeToLeave(m) && !inv.wasKeptBack(m) {
				in.obstacle = note{}
			}
			intents = append(intents, in)
		}
	}
	return intents
}

// wasKeptBack reports whether the server or [Options.Hold] may have kept a pod off its
// target when it was made, and so may keep the next one off it too.
func (inv *inventory) wasKeptBack(m *member) bool {
	target := inv.history.Stored(m.target)
	return m.pod.Annotations[refusedAnnotation] == m.target ||
		inv.scope.opts.Hold != nil && target != nil && !target.Object.CreationTimestamp.After(m.pod.CreationTimestamp.Time)
}

// stuckBehindGate finds a pod whose readiness gate nobody is left to open.
func (inv *inventory) stuckBehindGate(m *member) bool {
	return inv.scope.opts.PodStatus == nil && m.OutOfService
}

// bootsInVain finds a pod that crashes before it has joined, and whose [Options.FirstBoot]
// variables are out of date. etcd, for one, starts only with the exact list of members.
func (inv *inventory) bootsInVain(p *policy, m *member) bool {
	if !m.outside || m.Ready || inv.goesAfterLeaving(p, m) || !podupdate.Crashed(m.pod) {
		return false
	}
	var have []corev1.EnvVar
	for c := range podupdate.Containers(&m.pod.Spec) {
		have = append(have, c.Env...)
	}
	return slices.ContainsFunc(inv.scope.firstBoot(m), func(want corev1.EnvVar) bool {
		return !slices.ContainsFunc(have, func(v corev1.EnvVar) bool { return v.Name == want.Name && v.Value == want.Value })
	})
}

func replacement(inv *inventory, m *member) intent {
	in := intent{member: m, action: deletePod, reason: ReasonReplace, cause: gate.Ended, obstacle: terminatingPVC(m, aboutReady)}
	made, delay := m.pod.CreationTimestamp.Time, minBackoff
	if since := inv.history.FailingSince(m.current); !since.IsZero() && podupdate.NeverReady(m.pod) {
		delay = min(max(made.Sub(since), minBackoff), maxBackoff)
	} else if inv.history.Stored(m.current) == nil && podupdate.NeverReady(m.pod) {
		delay = flatBackoff
	}
	in.obstacle = cmp.Or(in.obstacle, backOff(m.pod, delay, inv.now))
	return in
}

// backOff is the obstacle to replacing a pod that is younger than delay.
func backOff(pod *corev1.Pod, delay time.Duration, now time.Time) note {
	end := pod.CreationTimestamp.Add(delay)
	// A clock that is behind the server's must not make it wait longer.
	if left := end.Sub(now); left > 0 && left <= maxBackoff {
		return note{about: aboutReady, reason: ReasonBackOff, recheck: left, warn: true, message: fmt.Sprintf(
			"%s ended as soon as it was made (%s), and is replaced at %s", pod.Name, endOf(pod), end.UTC().Format(time.RFC3339))}
	}
	return note{}
}

func endOf(pod *corev1.Pod) string { return cmp.Or(pod.Status.Reason, string(pod.Status.Phase)) }
