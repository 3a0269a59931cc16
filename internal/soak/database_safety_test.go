package soak

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

// patience is the documented time that a member gets to regain its readiness.
const patience = 2 * time.Minute

// judge holds a write of the operator's to promise 8. It goes by the spec and by
// what serves, and never by the plan. m is as it was before the write.
func (d database) judge(w *world, m *member, after *corev1.Pod) {
	if m.pod == nil {
		d.judgeStart(w, m, after)
		return
	}
	deleted := m.pod.DeletionTimestamp == nil && (after == nil || after.DeletionTimestamp != nil)
	restarted := after != nil && imageOf(after) != imageOf(m.pod)
	if after != nil {
		w.check(keepsQuorum, after.Annotations[configKey] == m.pod.Annotations[configKey], "%s has a new checksum, and still runs on the old configuration", m.name)
	}
	if !deleted && !restarted && (after == nil || outOfService(m.pod) || !outOfService(after)) {
		return
	}
	w.checkCurrent()
	w.checkListed(m.pod)
	if claim := w.claim(claimOf(m.pod)); deleted && claim != nil && !w.pass.raced {
		w.check(keepsQuorum, claim.DeletionTimestamp == nil || d.flat || !d.allows(m.pod), "only the pod %s kept its PVC from going", m.name)
		// One that a user has just made lacks the labels to be listed by.
		if claim.Labels[instanceKey] != "" {
			w.checkListed(claim)
		}
	}
	// A hold that comes once the pod has left service comes too late.
	w.check(keepsQuorum, !d.holds(m.name) || !m.live() || outOfService(m.pod), "%s is held", m.name)

	serves := m.serving && m.joined && !m.doomed
	switch {
	case serves:
		d.judgeTakedown(w, m, restarted)
		w.takedowns = append(w.takedowns, takedown{victim: m.pod, behind: d.behind(w, m), raced: w.pass.raced})
	case m.proven && m.live() && !m.serving:
		d.judgePace(w, m)
	}
	if deleted || restarted {
		if m.struckAt, m.dismissed = w.Clock().Now(), serves && deleted; serves && d.keeps(m.pod) {
			m.blame = &d
		}
	}
}

// keeps and drops are both false for a pod that a flat set may choose to scale in.
func (d database) keeps(pod *corev1.Pod) bool { return !d.stop && !d.flat && d.allows(pod) }

func (d database) drops(pod *corev1.Pod) bool {
	return d.stop || pod.Name == d.offline || !d.flat && !d.allows(pod)
}

// spare is how many of the replicas may be down.
func (d database) spare() int {
	if d.members == "" || d.members == "Parallel" {
		return max(1, d.maxUnavailable)
	}
	return max(1, min(d.maxUnavailable, (d.replicas()-1)/2))
}

// enoughServe reports whether the set can do without m, and how many others serve.
// Those that went down during the pass count, since it may not have seen that.
func (d database) enoughServe(w *world, m *member) (enough bool, up int) {
	names, joined := slices.Clone(w.struck), 0
	for _, peer := range w.peers(m) {
		young := d.keeps(peer.pod) && w.Clock().Since(peer.since) < time.Duration(d.minReady)*time.Second
		if peer.up() && !young {
			names = append(names, peer.name)
		}
		joined += count(peer.joined && peer.live())
	}
	slices.Sort(names)
	up = len(slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == m.name }))
	switch {
	case d.stop || d.replicas() == 0:
		return true, up
	case !d.drops(m.pod):
		return up >= d.replicas()-d.spare(), up
	}
	return up >= max(1, d.replicas()-max(1, d.maxUnavailable)) && (d.members == "" || 2*up > max(d.replicas(), joined)), up
}

// judgeTakedown is for a member that serves, whatever the cause.
func (d database) judgeTakedown(w *world, m *member, inPlace bool) {
	enough, up := d.enoughServe(w, m)
	w.check(keepsQuorum, enough, "without %s, %d serve where the spec asks for %d", m.name, up, d.replicas())
	if d.drops(m.pod) {
		d.judgeOrder(w, m)
		return
	}
	if d.keeps(m.pod) && !d.blind && !inPlace && d.needsRestart(m.pod) && programOf(&m.pod.Spec).image != "debug" {
		w.check(keepsQuorum, d.programFor(templateName(m.pod)).image != banned, "%s went down for a pod that the server refuses", m.name)
	}
	// A pod whose image someone edited may have no revision to be recreated on.
	if inPlace && !d.inPlace && programOf(&m.pod.Spec).image != "debug" {
		w.check(keepsQuorum, !hasCondition(m.pod, corev1.PodReady, corev1.ConditionTrue), "%s restarts while Services send it traffic", m.name)
	}
}

// judgeOrder is for a member that leaves while it serves.
func (d database) judgeOrder(w *world, m *member) {
	if w.pass.raced || w.pass.writeFailed {
		return
	}
	for _, peer := range w.peers(m) {
		if d.members != "" {
			w.check(keepsQuorum, !peer.dismissed || w.Clock().Since(peer.struckAt) >= patience, "%s goes while the voter %s is stopping", m.name, peer.name)
		}
		// One that is held, or alone keeps its PVC, is out of the order.
		if !d.drops(peer.pod) || !peer.live() || d.holds(peer.name) || claimOf(peer.pod) != "" && !w.keepsClaim(claimOf(peer.pod)) {
			continue
		}
		// Nothing shows when the kubelet acts on someone's edit of an image, until the pod is reported unready.
		unreported := programOf(&peer.pod.Spec).image == "debug" && hasCondition(peer.pod, corev1.PodReady, corev1.ConditionTrue)
		// A pod whose node is lost just as its gate opens looks like one that is about to be ready.
		unreported = unreported || w.suffers(lostNode, peer.pod) && slices.ContainsFunc(peer.pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == instanceset.ReadinessGate && w.Clock().Since(c.LastTransitionTime.Time) < 10*time.Second
		})
		w.check(keepsQuorum, peer.serving || unreported, "%s goes before %s, which does not serve", m.name, peer.name)
		w.check(keepsQuorum, d.members == "" || m.pod.Labels[roleKey] != "leader", "the leader %s goes before %s", m.name, peer.name)
	}
}

// judgePace is for a member that has worked and does not serve now. It may be
// recovering, so where the budget is spent it gets time, and so does the one before it.
func (d database) judgePace(w *world, m *member) {
	// A container that served behind a gate which never opened has never been ready.
	if enough, _ := d.enoughServe(w, m); enough || m.name == d.offline || !m.joined {
		return
	}
	down := w.Clock().Since(m.since)
	w.check(keepsQuorum, down >= patience || w.editHasWaited(), "%s had only %v to recover", m.name, down)
	if d.keeps(m.pod) {
		restarting := 0
		for _, peer := range w.peers(m) {
			restarting += count(d.keeps(peer.pod) && !peer.serving && w.Clock().Since(peer.struckAt) < patience && !d.needsRestart(peer.pod))
		}
		w.check(keepsQuorum, restarting < max(1, d.maxUnavailable*count(d.members == "")), "%s had lost readiness, and was restarted with %d others", m.name, restarting)
	}
}

// editHasWaited reports whether a revision has gone untried for so long that pods
// which keep regaining readiness for a moment no longer put it off.
func (w *world) editHasWaited() bool {
	return slices.ContainsFunc(list[appsv1.ControllerRevisionList](w).Items, func(r appsv1.ControllerRevision) bool {
		return w.Clock().Since(r.CreationTimestamp.Time) >= 4*patience && !slices.ContainsFunc(w.members, func(m *member) bool {
			return m.proven && m.pod.Labels[revisionKey] == r.Labels[revisionKey]
		})
	})
}

// judgeOutage is for the moment when a container stops, which for an edit in place
// is some time after the write.
func (w *world) judgeOutage(m *member) {
	down, spare := 0, 0
	for _, other := range w.members {
		if other.blame != nil && !other.serving && slices.Contains(m.blame.names(), other.name) {
			down, spare = down+1, max(spare, other.blame.spare())
		}
	}
	w.check(keepsQuorum, down <= spare, "%s stopped, and the operator now has %d members down", m.name, down)
}

// judgeStart is for a new pod.
func (d database) judgeStart(w *world, m *member, pod *corev1.Pod) {
	w.checkCurrent()
	m.config = d.config
	if claim := w.claim(claimOf(pod)); claim != nil && !w.pass.raced {
		w.check(touchesItsOwn, !isForeign(claim), "%s mounts another owner's PVC", m.name)
	}
	if m.spared && m.data != "" && m.data == claimOf(pod) && !d.onDelete && !w.intruded {
		w.check(keepsQuorum, programOf(&pod.Spec).image != "bad", "%s served behind a stalled update, and a new owner starts it on the bad image", m.name)
	}
	if m.spared = false; w.trouble.kind == noRoom && w.troubleLeft() > 0 {
		key := m.name + pod.Labels[revisionKey]
		w.trouble.made[key]++
		// With no dry run, each try at a refused update costs one more.
		w.check(converges, w.trouble.made[key] <= 12*(1+count(d.blind && d.image == banned)), "%s fails at once, and is recreated without backoff", m.name)
	}
}

// checkCurrent is for a write that no pass may make for an owner that has changed.
func (w *world) checkCurrent() {
	if !w.pass.raced {
		stored := w.stored()
		w.check(survivesLag, stored != nil && editionOf(stored) == w.pass.edition, "it was decided for an owner that has changed since")
	}
}
