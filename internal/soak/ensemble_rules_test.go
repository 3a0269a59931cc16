package soak

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const resizingKey = "reconcilekit.io/resizing"

func has(obj metav1.Object, annotation string) bool {
	_, found := obj.GetAnnotations()[annotation]
	return found
}

// restartsForMemory reports whether the kubelet would restart the container to get from had to its spec.
func restartsForMemory(pod *corev1.Pod, had int64) bool {
	return setupOf(pod).memory != had && slices.Contains(pod.Spec.Containers[0].ResizePolicy,
		corev1.ContainerResizePolicy{ResourceName: corev1.ResourceMemory, RestartPolicy: corev1.RestartContainer})
}

// doomed reports whether the kubelet is about to stop a member that is up.
func (w *world) doomed(s *seat) bool {
	return w.Containers(keyOf(s.pod))[0].Image != imageOf(s.pod) ||
		restartsForMemory(s.pod, s.bootMemory) && w.spec().(ensemble).node != reconciletest.ResizeInfeasible
}

// follow keeps the seats up to date, and judges each write to a pod by how things stood before.
func (w *world) follow(write reconciletest.Write) {
	// The operator may have read a request just before its pod went, and then copies it to the PVC.
	if claim := write.After(); claim != nil && write.Kind == "PersistentVolumeClaim" && has(claim, instanceset.RebuildAnnotationKey) {
		// So it does if the node is lost while that pod terminates.
		if pod := w.seat(strings.TrimPrefix(claim.GetName(), "data-")).pod; w.raft.lapsed.Has(claim.GetUID()) || pod != nil && has(pod, instanceset.RebuildAnnotationKey) {
			w.raft.condemned.Insert(claim.GetUID())
		}
	}
	if write.Kind == "ControllerRevision" && write.Verb == reconciletest.Delete && write.By != reconciletest.Reconciler && write.Before().GetLabels()[instanceset.SetLabelKey] != "" {
		w.raft.lostRevisions = true
	}
	if write.Kind != "Pod" {
		return
	}
	r, s, ours := &w.raft, w.seat(write.Key.Name), write.By == reconciletest.Reconciler
	before, wasUp := s.pod, s.up
	after, _ := write.After().(*corev1.Pod)
	deleted := s.live() && (after == nil || after.DeletionTimestamp != nil)
	switch {
	case ours && s.live():
		w.pass.spec.(ensemble).judge(w, s, after, deleted)
	case deleted && r.evicting:
		w.note("a drain evicts %s", s.name)
		w.expect(keepsQuorum, w.pass.spec.(ensemble).stop || !s.counts() || r.canSpare(s, func(*seat) bool { return false }), "the budget lets a drain cost the quorum by evicting %s", s.name)
		r.drained = true
	}
	// A pod on a lost node stays long enough for its request to be read.
	goes := before != nil && after == nil || deleted && !w.suffers(lostNode, before)
	if claim := w.claim("data-" + s.name); goes && (!ours || s.state != "") && claim != nil && !has(claim, instanceset.RebuildAnnotationKey) && r.condemned.Has(claim.UID) {
		r.lapsed.Insert(claim.UID)
		r.condemned.Delete(claim.UID) // a request goes with the object that it is on
	}
	switch s.pod = after; {
	case before == nil && ours:
		w.note("%s is created with %v", s.name, setupOf(after))
		w.boot(s)
	case before == nil:
		s.state, s.disk = instanceset.MemberJoined, w.diskOf(s)
		r.used.Insert(s.disk)
	case after == nil:
		s.wasReady, s.resizedFor = false, ""
	}
	w.sense(s)
	r.upset = r.upset || wasUp && !s.up && !ours && !r.evicting
}

// counts reports whether the loss of a pod is known to be the loss of a vote.
func (s *seat) counts() bool { return s.votes() && s.up && s.wasReady }

func (r *raft) canSpare(s *seat, lost func(*seat) bool) bool {
	return 2*r.count(func(other *seat) bool { return other != s && other.votes() && other.up && !lost(other) }) > r.voters()
}

// judge is for the operator's write to a pod that is not being deleted yet.
func (e ensemble) judge(w *world, s *seat, after *corev1.Pod, deleted bool) {
	r, was := &w.raft, setupOf(s.pod)
	if deleted {
		w.note("the operator deletes %s", s.name)
		w.checkListed(s.pod)
		if r.wasStopped = r.wasStopped || e.stop; e.stop {
			return
		}
		e.judgeDeletion(w, s)
	} else {
		if has(after, resizingKey) && s.resizedFor == "" || !has(after, resizingKey) {
			s.resizedFor = map[bool]string{true: w.pass.edition}[has(after, resizingKey)]
		}
		now := setupOf(after)
		if now == was {
			return
		}
		w.note("the operator edits %s to %v", s.name, now)
		w.expect(restartsWhatChanged, was != e.setup || e.image == "bad", "%s is edited, though it runs what is wanted", s.name)
		if now.program == was.program {
			r.roomAt = w.Clock().Now().Add(e.roomAfter)
			if !restartsForMemory(after, was.memory) {
				return
			}
		}
	}
	e.judgeStop(w, s, deleted)
}

func (e ensemble) judgeDeletion(w *world, s *seat) {
	if !e.wants(s.name) {
		// One that is down cannot leave a service that has no quorum, and is restarted for what may be the fix.
		repaired := !s.up && !w.raft.hasQuorum() && setupOf(s.pod) != e.setup
		w.expect(keepsQuorum, s.state == "" || repaired, "%s is removed before it has left", s.name)
		return
	}
	// A drain could come at this moment, whether or not one does in this history. The
	// budget already counts a pod as down that is marked to leave.
	inBudget := e.budgeted && e.replicas >= 3 && s.pod.Labels["reconcilekit.io/outside"] == "" && s.counts() && hasCondition(s.pod, corev1.PodReady, corev1.ConditionTrue) && !outOfService(s.pod) && !w.doomed(s)
	// One without a role cannot be evicted, and may be deleted if the stored budget lets no other go.
	var budget policyv1.PodDisruptionBudget
	sparesNone := s.role() == "" && w.get(types.NamespacedName{Namespace: namespace, Name: ownerName}, &budget) &&
		budget.Spec.MinAvailable.IntValue() >= w.raft.count(func(other *seat) bool { return other == s || other.pod != nil })
	w.expect(keepsQuorum, !inBudget || sparesNone || w.raft.ownEviction, "%s is deleted without asking the disruption budget", s.name)
	was, disk := setupOf(s.pod), w.diskOf(s)
	asked := has(s.pod, instanceset.RestartAnnotationKey) || w.raft.condemned.Has(disk)
	// A resize may be given up if the node or the spec has a say against it.
	gaveUp := s.resizedFor != "" && (s.resizedFor != w.pass.edition || e.image == "bad" || w.trouble.kind != "" || e.node != reconciletest.ResizeDone && e.roomAfter != 10*time.Second)
	if asked || gaveUp || s.state == "" || e.image == "bad" {
		return
	}
	w.expect(restartsWhatChanged, was != e.setup, "%s is restarted, though it runs what is wanted and nobody asked for it", s.name)
	resizable := e.resizer && was.program == e.program && (was.memory == e.memory || e.liveMemory)
	w.expect(restartsWhatChanged, !resizable || !hasCondition(s.pod, corev1.PodReady, corev1.ConditionTrue) || !s.up || w.doomed(s), "%s is recreated, though it could be resized", s.name)
}

// judgeStop is for a write that stops a member's container, now or soon.
func (e ensemble) judgeStop(w *world, s *seat, deleted bool) {
	r := &w.raft
	if !s.counts() || r.upset || w.doomed(s) && !hasCondition(s.pod, corev1.PodResizePending, corev1.ConditionTrue) {
		return
	}
	// One that joined just before the quorum went is not known to vote, and may be what broke it.
	if !r.hasQuorum() && s.pod.Labels["reconcilekit.io/outside"] != "" {
		return
	}
	// Nor is one that lost its pod before it could be adopted, and then there is no quorum left to keep.
	if e.lacksUnknownVoter(w) {
		return
	}
	down := r.count(func(other *seat) bool { return other != s && other.votes() && (!other.up || w.doomed(other)) })
	// One or two voters cannot be updated without a pause.
	w.expect(keepsQuorum, r.canSpare(s, w.doomed) || r.voters() <= 2 && down == 0, "stopping %s costs the quorum", s.name)
	w.expect(keepsQuorum, down < max(1, e.maxUnavailable) || r.drained, "%s is stopped while %d others are down", s.name, down)
	heirs := r.count(func(other *seat) bool {
		return other.counts() && other.role() == "follower" && e.wants(other.name) && !w.doomed(other) && hasCondition(other.pod, corev1.PodReady, corev1.ConditionTrue)
	})
	// One that was elected while it was out of service has had its chance.
	led := s == r.leader && s.role() == "leader" && (deleted || !outOfService(s.pod)) && !has(s.pod, resizingKey) && hasCondition(s.pod, corev1.PodReady, corev1.ConditionTrue)
	w.expect(keepsQuorum, !led || heirs == 0, "the leader %s is stopped without a switchover", s.name)
}

// lacksUnknownVoter reports whether the quorum is gone, and with it a voter that the set never had:
// it was not adopted, or the revisions that knew it went with an earlier owner.
func (e ensemble) lacksUnknownVoter(w *world) bool {
	return !w.raft.hasQuorum() && w.raft.count(func(s *seat) bool {
		claim := w.claim("data-" + s.name)
		return s.votes() && s.pod == nil && !e.wants(s.name) && claim != nil && (claim.Labels[instanceKey] == "" || w.raft.lostRevisions)
	}) > 0
}

func (e ensemble) guard(w *world, write reconciletest.Write) {
	if write.By != reconciletest.Reconciler || write.Verb != reconciletest.Delete {
		return
	}
	switch r, old := &w.raft, write.Before(); write.Kind {
	case "PersistentVolumeClaim":
		s, disk := w.seat(strings.TrimPrefix(old.GetName(), "data-")), old.GetUID()
		w.note("the operator deletes %s", old.GetName())
		w.expect(keepsQuorum, s.disk != disk && s.pod == nil, "%s is deleted under a member", old.GetName())
		scaledIn := e.deleteWhenScaled && s.state == ""
		w.expect(keepsQuorum, r.condemned.Has(disk) || scaledIn || r.spent.Has(disk) && e.wants(s.name), "%s is deleted, and nobody asked for that", old.GetName())
	case "ControllerRevision":
		// Orphans count, since the same pass takes them back.
		left := slices.DeleteFunc(list[appsv1.ControllerRevisionList](w).Items, func(r appsv1.ControllerRevision) bool {
			return !controlledBy(&r, w.pass.owner) && (metav1.GetControllerOf(&r) != nil || r.Labels[instanceset.SetLabelKey] != ownerName)
		})
		w.expect(neverOnDoubt, len(left) > e.historyLimit(), "only %d revisions are left", len(left))
	}
}

func (w *world) revisions() []appsv1.ControllerRevision {
	return slices.DeleteFunc(list[appsv1.ControllerRevisionList](w).Items, func(r appsv1.ControllerRevision) bool { return !controlledBy(&r, w.pass.owner) })
}

func waitsFor(plan reconcilekit.Plan, reason string, words ...string) bool {
	return slices.ContainsFunc(plan.Waits, func(wait reconcilekit.Wait) bool {
		return wait.Reason == reason && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(wait.Message, word) })
	})
}

// review judges what a Sync returned.
func (e ensemble) review(w *world, result instanceset.Result, err error) {
	r, now := &w.raft, w.Clock().Now()
	w.expect(converges, !apierrors.IsForbidden(err), "a refused resize is left to be retried: %v", err)
	changes := slices.DeleteFunc(slices.Clone(result.Due), func(a instanceset.Action) bool { return a.Kind == instanceset.Switchover })
	w.expect(keepsQuorum, len(changes) <= count(!e.stop && e.flaw == ""), "due at once are %v", changes)
	if len(changes) > 0 {
		w.checkLive()
	}
	overdue := r.count(func(s *seat) bool { return !s.downSince.IsZero() && now.Sub(s.downSince) >= e.timeToServe() }) > 0
	// A set that waits for the user is overdue too, though every pod serves.
	if c := meta.FindStatusCondition(result.Status.Conditions, instanceset.ConditionInstancesReady); c != nil && c.Status == metav1.ConditionFalse {
		r.awaitedUser = r.awaitedUser || waitsFor(result.Plan, instanceset.ReasonNotAdopted)
		overdue = overdue || r.awaitedUser && now.Sub(c.LastTransitionTime.Time) >= e.timeToServe()
	} else if err == nil {
		r.awaitedUser = false
	}
	if r.wasOverdue = r.wasOverdue || overdue; err != nil || waitsFor(result.Plan, instanceset.ReasonStaleRead) {
		return
	}
	w.expect(saysWhy, r.wasOverdue || !meta.IsStatusConditionTrue(result.Status.Conditions, "Stalled"), "it is Stalled before the deadline: %v", result.Status.Conditions)
	if meta.IsStatusConditionTrue(result.Status.Conditions, "Ready") && !e.stop {
		r.wasReady = true
		w.expect(saysWhy, r.count(func(s *seat) bool { return s.votes() != e.wants(s.name) }) == 0, "it is Ready with other members than %v", e.wanted())
		w.expect(saysWhy, r.upset || now.Sub(r.ledAt) < 10*time.Second || r.count(func(s *seat) bool { return s.role() == "leader" }) > 0, "it is Ready without a leader")
	}
	if r.count(func(s *seat) bool { return s.role() == "leader" }) > 0 {
		r.ledAt = now
	}
	for _, s := range r.seats {
		silent := s.pod != nil && w.suffers(lostNode, s.pod) && !outOfService(s.pod) && hasCondition(s.pod, corev1.ContainersReady, corev1.ConditionTrue)
		if silent && s.wasReady && controlledBy(s.pod, w.pass.owner) && now.Sub(w.trouble.since) > 2*time.Minute {
			w.expect(saysWhy, waitsFor(result.Plan, instanceset.ReasonNodeLost, s.name, s.pod.Spec.NodeName, corev1.TaintNodeOutOfService), "nothing says that %s has lost its node: %v", s.name, result.Waits)
		}
	}
}

// checkCordonedLeader gives the operator half a minute to move the leadership off a cordoned node.
func (w *world) checkCordonedLeader() {
	r, e, now := &w.raft, w.spec().(ensemble), w.Clock().Now()
	cordoned := func(s *seat) bool {
		return slices.ContainsFunc(r.drains, func(d *nodeDrain) bool { return d.node == s.pod.Spec.NodeName })
	}
	serves := func(s *seat) bool {
		return s.counts() && s.role() != "" && hasCondition(s.pod, corev1.PodReady, corev1.ConditionTrue) && controlledBy(s.pod, w.pass.owner)
	}
	switch {
	case len(r.drains) == 0 || r.leader == nil || !serves(r.leader) || r.leader.role() != "leader" || !cordoned(r.leader) || e.flaw != "" || e.stop || !w.exists(),
		r.count(func(s *seat) bool { return serves(s) && e.wants(s.name) && !cordoned(s) }) == 0:
		r.exposedSince = time.Time{}
	case r.exposedSince.IsZero():
		r.exposedSince = now
	default:
		w.expect(keepsQuorum, now.Sub(r.exposedSince) < 30*time.Second, "the leader %s stays on a cordoned node", r.leader.name)
	}
}

func (e ensemble) verify(w *world) {
	status, known := w.status.(instanceset.InstanceSetStatus)
	if !known {
		return
	}
	r, ready := &w.raft, w.checkWaits(status.Conditions, w.stored().GetGeneration())
	switch {
	case e.flaw != "":
	case waitsFor(w.pass.plan, instanceset.ReasonNotAdopted):
		r.needsUser = true
		w.expect(saysWhy, r.count(func(s *seat) bool { return s.live() && !e.wants(s.name) && s.pod.Labels[instanceKey] == "" }) > 0, "every pod could be adopted")
	case e.stop:
		w.expect(converges, r.count(func(s *seat) bool { return s.pod != nil }) == 0, "a stopped set has pods")
	case !r.hasQuorum() && r.count(func(s *seat) bool { return s.votes() && s.pod != nil && hasBadImage(s.pod) && !e.wants(s.name) }) > 0, e.lacksUnknownVoter(w):
		r.needsUser = true
		w.expect(saysWhy, waitsFor(w.pass.plan, instanceset.ReasonMembershipUnknown), "nothing says why a member cannot leave")
	case e.image == "bad":
		e.verifyFailure(w, status)
	default:
		refused := e.verifyMembers(w)
		w.expect(converges, ready || refused, "it is not Ready: %v", status.Conditions)
		unused := slices.DeleteFunc(w.revisions(), func(r appsv1.ControllerRevision) bool {
			return has(&r, departedKey) || has(&r, "reconcilekit.io/instances")
		})
		w.expect(converges, len(unused) <= e.historyLimit(), "%d revisions are kept that nothing uses", len(unused))
	}
}

// verifyMembers reports whether a rebuild is rightly refused.
func (e ensemble) verifyMembers(w *world) (refused bool) {
	r := &w.raft
	for _, name := range e.wanted() {
		w.seat(name)
	}
	for _, s := range r.seats {
		if !e.wants(s.name) {
			w.expect(converges, s.state == "" && s.pod == nil, "%s has not left", s.name)
			continue
		}
		if w.expect(converges, s.votes() && s.up, "%s does not serve as a member", s.name); !s.up {
			continue
		}
		runs := setupOf(s.pod)
		runs.cpu, runs.memory = sizeOf(s.pod.Status.ContainerStatuses[0].Resources)
		w.expect(converges, runs == e.setup && setupOf(s.pod) == e.setup, "%s runs %v, and its spec has %v", s.name, runs, setupOf(s.pod))
		w.expect(converges, e.liveMemory || s.bootMemory == e.memory, "%s was not restarted for its new memory", s.name)
		w.expect(converges, controlledBy(s.pod, w.pass.owner) && s.pod.Labels[appsv1.StatefulSetPodNameLabel] == s.name &&
			ownerName+"-"+s.pod.Labels[appsv1.PodIndexLabel] == s.name, "%s lacks its owner or a StatefulSet's labels", s.name)
		w.expect(converges, !has(s.pod, instanceset.RestartAnnotationKey), "%s has not been restarted", s.name)
		if r.condemned.Has(s.disk) {
			refused = true
			w.expect(converges, e.replicas <= 2 && waitsFor(w.pass.plan, instanceset.ReasonRebuildRefused, s.name), "%s has not been rebuilt", s.name)
		}
	}
	return refused
}

func (e ensemble) verifyFailure(w *world, status instanceset.InstanceSetStatus) {
	r, stalled := &w.raft, meta.FindStatusCondition(status.Conditions, "Stalled")
	failing := r.count(func(s *seat) bool { return s.pod != nil && hasBadImage(s.pod) && e.wants(s.name) })
	w.expect(saysWhy, !meta.IsStatusConditionTrue(status.Conditions, "Ready"), "it is Ready on a bad image")
	w.expect(saysWhy, failing == 0 || stalled != nil && stalled.Status == metav1.ConditionTrue, "it is not Stalled: %v", status.Conditions)
	w.expect(keepsQuorum, r.hasQuorum() || r.voters() <= 2 || r.wasStopped, "a bad image has cost the quorum")
	// A spec that keeps no member has none to take back, and those that are leaving serve on.
	if e.rollback && r.wasReady && r.count(func(s *seat) bool { return s.votes() && e.wants(s.name) }) > 0 {
		w.expect(converges, failing == 0 && stalled != nil && stalled.Reason == instanceset.ReasonRolledBack, "it has not rolled back: %v", status.Conditions)
	} else if !e.rollback {
		w.expect(converges, stalled == nil || stalled.Reason != instanceset.ReasonRolledBack, "it has rolled back unasked")
	}
}

func (ensemble) running(w *world) map[string]string {
	runs := map[string]string{}
	for _, s := range w.raft.seats {
		if s.pod != nil {
			runs[s.name] = fmt.Sprint(setupOf(s.pod))
		}
	}
	return runs
}

// essence leaves of a cluster what its pods run. Where they run, which one leads and what
// each was told at its first boot rightly depend on the history.
func (r *raft) essence(obj *unstructured.Unstructured) bool {
	if obj.GetKind() != "Pod" || r.needsUser {
		return false
	}
	containers, _, _ := unstructured.NestedSlice(obj.Object, "spec", "containers")
	for _, c := range containers {
		delete(c.(map[string]any), "env")
		delete(c.(map[string]any), "resizePolicy")
	}
	name, revision := obj.GetName(), obj.GetLabels()[appsv1.StatefulSetRevisionLabel]
	obj.Object["metadata"] = map[string]any{"namespace": namespace, "name": name}
	obj.Object["spec"] = map[string]any{"containers": containers, "revision": revision}
	delete(obj.Object, "status")
	return true
}
