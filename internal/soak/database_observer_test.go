package soak

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A member is an instance as someone outside sees it, who has a connection to its
// container and knows which volume it has written to.
type member struct {
	name string
	pod  *corev1.Pod // nil if it has none

	serving bool
	since   time.Time // when that last changed
	// doomed says that its container runs another image than its pod now has.
	doomed bool
	// joined says that clients have reached its pod, and proven that its container served for a minute.
	joined, proven bool
	// config is what the spec asked for when its last pod was made, which that has read whatever its checksum says.
	config string
	// data is the PVC that it has written to, until someone deletes that.
	data string

	// struckAt is when the operator last deleted or restarted it. If it served
	// then and was wanted, blame is the spec of that pass, until it serves again.
	struckAt time.Time
	blame    *database
	// dismissed says that the operator deleted its pod while it served.
	dismissed bool
	// owed says that it lost its pod while it was held, and has been held ever since.
	owed bool
	// spared says that it served behind a stalled update when the owner was deleted, and has had no pod since.
	spared bool
}

const inServiceGate = "reconcilekit.io/in-service"

func hasCondition(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == status })
}

func outOfService(pod *corev1.Pod) bool {
	return hasCondition(pod, inServiceGate, corev1.ConditionFalse)
}

// up reports whether clients reach the member, and nothing is on its way to stop it.
func (m *member) up() bool { return m.serving && !m.doomed && !outOfService(m.pod) }

func (m *member) live() bool {
	return m.pod != nil && m.pod.DeletionTimestamp == nil && m.pod.Status.Phase != corev1.PodFailed
}

func (w *world) member(name string) *member {
	at := slices.IndexFunc(w.members, func(m *member) bool { return m.name == name })
	if at < 0 {
		at, w.members = len(w.members), append(w.members, &member{name: name})
	}
	return w.members[at]
}

// peers are the other members that have a pod of the set's, or an orphan of it.
func (w *world) peers(of *member) []*member {
	return slices.DeleteFunc(slices.Clone(w.members), func(m *member) bool {
		return m == of || m.pod == nil || isForeign(m.pod) || metav1.GetControllerOfNoCopy(m.pod) != nil && !controlledBy(m.pod, w.pass.owner)
	})
}

// stopIsNew says that no pass has acted on the stop yet. The first finds a pod that is gone by
// then as it would one that it had stopped, and has nothing to ask Hold.
func (w *world) stopIsNew() bool {
	last, _ := w.pass.spec.(database)
	return w.spec().(database).stop && (!last.stop || last.paused)
}

// hasStalledBefore reports whether a member serves, and the operator has come to rest on a bad image for it.
func (w *world) hasStalledBefore(m *member, owner reconcilekit.Object) bool {
	d, ok := w.pass.spec.(database)
	atRest := ok && w.pass.edition == editionOf(owner) && len(w.pass.plan.Steps) == 0 && len(w.pass.plan.Waits) > 0 && !w.pass.writeFailed
	return atRest && d.flaw == "" && !d.paused && !d.onDelete && m.up() && m.proven && d.keeps(m.pod) && d.programFor(templateName(m.pod)).image == "bad" &&
		slices.ContainsFunc(w.peers(m), func(peer *member) bool {
			return templateName(peer.pod) == templateName(m.pod) && programOf(&peer.pod.Spec).image == "bad"
		})
}

// observe follows every write. The operator's are judged by how things stood before.
func (w *world) observe(write reconciletest.Write) {
	switch write.Kind {
	case "InstanceSet":
		w.ownerWent = w.ownerWent || write.Verb == reconciletest.Delete
		for _, m := range w.members {
			if write.Verb == reconciletest.Delete {
				m.spared = m.spared || w.hasStalledBefore(m, write.Before())
			}
			m.owed = m.owed && write.Verb != reconciletest.Delete && w.spec().(database).holds(m.name) && !w.stopIsNew()
		}
	case "PersistentVolumeClaim":
		for _, m := range w.members {
			// Another owner may have what a deleted one left.
			given := w.ownerWent && write.After() != nil && strings.HasSuffix(write.After().GetAnnotations()["reconcilekit.io/owner"], "/"+namesake)
			if (write.Verb == reconciletest.Delete || given) && m.data == write.Key.Name {
				m.data = ""
			}
		}
	case "Pod":
		m, ours := w.member(write.Key.Name), write.By == reconciletest.Reconciler
		after, _ := write.After().(*corev1.Pod)
		if ours {
			w.pass.spec.(database).judge(w, m, after)
		}
		wasUp, wasLive := m.up(), m.live() && controlledBy(m.pod, w.pass.owner)
		switch {
		case m.pod == nil || after == nil:
			m.joined, m.proven, m.dismissed = false, false, false
		case imageOf(m.pod) != imageOf(after):
			m.proven = false
		}
		m.pod = after
		if w.look(m); wasUp && !m.up() && !ours {
			w.struck = append(w.struck, m.name)
		}
		if wasLive && !m.live() && !w.ownerWent {
			m.owed = w.spec().(database).holds(m.name) && w.pass.spec.(database).holds(m.name) && !w.stopIsNew()
		}
	}
}

// lookAtAll is a stand-in, since a container stops without a write.
func (w *world) lookAtAll(context.Context, *reconciletest.Client) (time.Duration, error) {
	for _, m := range w.members {
		w.look(m)
	}
	return 0, nil
}

func (w *world) look(m *member) {
	now, was := w.Clock().Now(), m.serving
	m.serving = m.pod != nil && w.Serves(keyOf(m.pod))
	m.proven = m.proven || was && m.live() && !m.doomed && now.Sub(m.since) >= time.Minute && m.since.After(m.struckAt)
	m.doomed = m.serving && w.Containers(keyOf(m.pod))[0].Image != imageOf(m.pod)
	if m.doomed {
		m.proven = false
	}
	if m.serving && !m.joined && hasCondition(m.pod, corev1.PodReady, corev1.ConditionTrue) {
		if m.joined = true; !isForeign(m.pod) && w.keepsClaim(claimOf(m.pod)) {
			m.data = claimOf(m.pod)
		}
	}
	switch {
	case m.serving == was:
		return
	case m.serving:
		m.blame = nil
	case m.blame != nil:
		w.judgeOutage(m)
	}
	m.since = now
}

func imageOf(pod *corev1.Pod) string { return pod.Spec.Containers[0].Image }

// claimOf returns the name of the one PVC that a pod may mount.
func claimOf(pod *corev1.Pod) string {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			return v.PersistentVolumeClaim.ClaimName
		}
	}
	return ""
}

// claim returns nil if there is none.
func (w *world) claim(name string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(name)}
	if name == "" || !w.get(keyOf(claim), claim) {
		return nil
	}
	return claim
}

func (w *world) keepsClaim(name string) bool {
	claim := w.claim(name)
	return claim != nil && claim.DeletionTimestamp == nil
}
