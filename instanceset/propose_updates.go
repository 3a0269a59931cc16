package instanceset

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// proposeUpdates returns the pods that are out of service already, then a repair for
// each due pod that is not ready, and then an update for every due pod, so that one
// whose repair must wait keeps its place.
func proposeUpdates(p *policy, inv *inventory, t targets) []intent {
	var drained, repairs, updates []intent
	type pair struct {
		from, to string
		resize   bool
	}
	changes := map[pair]podupdate.Change{}
	// A pod without a role keeps others from coming or going, and they the update that would fix it.
	scaling := sync.OnceValue(func() bool {
		return slices.ContainsFunc(inv.members, func(m *member) bool { return m.leaving || m.wanted() && (!m.hasRun() || m.outside) })
	})
	forRoles := inv.awaitRoles(p)
	for _, m := range updateOrder(p, filter(inv.wanted, t.due)) {
		if m.resize.UnderWay() {
			drained = append(drained, continueResize(inv, m))
			continue
		}
		in := intent{member: m, reason: pick(m.restart && !m.outdated(), ReasonRestart, ReasonUpdate), cause: gate.Update}
		change := podupdate.Change{Editable: true}
		if m.outdated() && t.of[m.index].admitted {
			key := pair{m.current, m.target, inv.canResize(m)}
			if _, known := changes[key]; !known {
				changes[key] = compareRevisions(inv.history.Load(m.current), m.rendered.Blueprint, inv.scope.opts.RestartAnnotations, key.resize)
			}
			in.next, change = m.rendered.Blueprint, changes[key]
		}
		in = withMethod(p, inv, in, change)
		if in.next != nil && !in.harmless && !m.restart && t.evidence.failedElsewhere(m) {
			in.obstacle = note{about: aboutUpdates, reason: ReasonQuorum, stalls: true, message: fmt.Sprintf(
				"%s keeps its revision: the new one failed on an instance that was removed. "+
					"Change the template or, to try it all the same, give the pod the annotation %s", m.name, RestartAnnotationKey)}
		}
		if m.Ready && !in.harmless {
			in.obstacle = cmp.Or(in.obstacle, forRoles)
		}
		if _, renamed := t.renamed[m.template]; renamed && in.next != nil {
			in.obstacle = note{reason: ReasonClaimRenamed} // which is said once for all
		}
		switch updates = append(updates, in); {
		case m.draining(inv.now) && (in.action == editPod || in.action == resizePod || in.action == awaitDrain),
			// It may still serve, and has had its turn.
			m.resize.End == podupdate.Abandoned && m.Restarting && podupdate.ContainersReady(m.pod):
			if in.cause = gate.Drained; m.outside || m.doubted || m.roleless && scaling() {
				in.cause = gate.DrainedOutside
			}
			drained = append(drained, in)
		case m.onlyOutOfService() && !m.Restarting:
			// Its gate is opened first, and then it is like any pod that serves.
		case !m.serves() || m.roleless && scaling():
			in.cause, in.neverReady = gate.Repair, podupdate.NeverReady(m.pod) && (!m.outdated() || t.evidence.safeToLeave(m))
			if in.next != nil && !in.harmless && !in.neverReady {
				in.obstacle = cmp.Or(in.obstacle, t.evidence.awaitsOthers(p, m), t.evidence.sparesLeader(p, m))
			}
			repairs = append(repairs, in)
		}
	}
	return slices.Concat(drained, repairs, updates)
}

// compareRevisions takes a nil from for a revision that was lost.
func compareRevisions(from, to *history.Blueprint, restartOn []string, canResize bool) podupdate.Change {
	if from == nil {
		return podupdate.Change{Containers: true}
	}
	compare := podupdate.Compare
	if canResize {
		compare = podupdate.CompareResized
	}
	change := compare(&from.Template, &to.Template, restartOn)
	change.Editable = change.Editable && slices.Equal(from.Volumes, to.Volumes)
	return change
}

// withMethod says how a due pod gets to where it should be.
func withMethod(p *policy, inv *inventory, in intent, change podupdate.Change) intent {
	canDrain := inv.scope.opts.PodStatus != nil && podupdate.GateOf(in.pod).Present
	if in.drifted {
		change.Containers, change.Restarts = true, true
	}
	method := change.Method(p.podUpdate, p.podUpgrade, in.pod, canDrain)
	switch own := inv.usable(in.member, in.current); {
	case in.restart, in.needsNewPod() && p.podUpgrade != podupdate.StrictInPlace:
		method = podupdate.Recreate
	case in.needsNewPod():
		method = podupdate.Forbidden
	case in.next == nil && (own == nil || p.onDelete && in.outdated()):
		method = podupdate.InPlace // a new pod would be on another revision
	case method == podupdate.InPlace && in.drifted && (in.Restarting || !podupdate.ShowsItsImages(in.pod)) && p.podUpgrade != podupdate.StrictInPlace:
		method = podupdate.Recreate // nothing shows whether the kubelet has seen the edit
	case method == podupdate.InPlace && change.Restarts && !canDrain && in.Ready && inv.scope.opts.Evictor != nil && p.podUpgrade != podupdate.StrictInPlace:
		method = podupdate.Recreate // a disruption budget would count the pod while it restarts
	}

	switch method {
	case podupdate.Forbidden:
		in.action = deletePod
		in.obstacle = note{about: aboutUpdates, reason: ReasonStrictInPlace, message: in.name + " needs a new pod, which StrictInPlace forbids", stalls: true}
	case podupdate.Recreate:
		in.action = deletePod
		if in.next != nil {
			in.newPVCs, in.obstacle = missingPVCs(inv, in.member, in.next)
		}
		in.obstacle = cmp.Or(terminatingPVC(in.member, aboutUpdates), in.obstacle, inv.refusal(in.member, in.successorHash()))
	case podupdate.InPlace:
		if in.action, in.harmless = editPod, !change.Restarts; change.Restarts {
			in.action, in.obstacle = nextStepInPlace(inv, in, canDrain)
		}
		if in.next != nil && inv.answers.refused[in.next.Hash] != nil {
			in.obstacle = cmp.Or(in.obstacle, inv.refusal(in.member, in.next.Hash))
		}
		// The server may refuse the edit, and then the pod would never get its owner.
		if !in.arriving() && !inv.scope.controls(in.pod) {
			in.obstacle = cmp.Or(in.obstacle, note{about: aboutUpdates, reason: ReasonAdopt, message: in.name + " is updated once it has its owner back"})
		}
		if in.action == editPod && change.Resizes {
			in.action = resizePod
		}
	}
	return in
}

// nextStepInPlace takes a pod out of service, if it can, before its image is edited.
func nextStepInPlace(inv *inventory, in intent, canDrain bool) (action, note) {
	switch paused := podupdate.GateOf(in.pod).PausedFor(in.target, inv.now); {
	case in.Restarting && podupdate.OldContainerRuns(in.pod, in.drifted):
		// After a second edit now, it might restart twice, once or not at all.
		return editPod, note{about: aboutUpdates, reason: ReasonNotReady, message: in.name + " is updated again once it has restarted for the last edit"}
	case canDrain && !in.Ready && !in.Restarting && !in.OutOfService && podupdate.ReturnsIn(in.pod, inv.now) > 0:
		// The kubelet has yet to notice that its gate is open, and Services are about to send it traffic.
		return editPod, note{about: aboutUpdates, reason: ReasonNotReady, recheck: podupdate.ReturnsIn(in.pod, inv.now), message: in.name + " returns to service before it is updated"}
	case !canDrain || !in.Ready && !in.draining(inv.now):
		return editPod, note{}
	case paused > 0:
		return drainPod, note{about: aboutUpdates, reason: ReasonRefused, recheck: paused, message: in.name + " is back in service, since it could not be edited in time"}
	case in.Ready:
		return drainPod, inv.refusal(in.member, in.successorHash())
	case podupdate.DrainLeft(in.pod, inv.now) > 0:
		return awaitDrain, note{}
	}
	return editPod, note{}
}

// successorHash is the revision that an updated pod will be on.
func (in intent) successorHash() string {
	if in.next != nil {
		return in.next.Hash
	}
	return in.current
}
