package instanceset

import (
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
)

// recheckDue is soon, since the operator's actions change nothing that is watched.
const recheckDue = 2 * time.Second

// sequence puts in the place of an intent that the gate has allowed whatever must come
// before it. The intent keeps its turn, and is allowed again in each pass until it is made.
func sequence(p *policy, inv *inventory, v verdict, joins []intent) verdict {
	if inv.roster.Membership == nil && !slices.ContainsFunc(v.allowed, func(in intent) bool { return in.rebuild }) {
		return v
	}
	busy := sets.New[*member]()
	for _, in := range v.allowed {
		busy.Insert(in.member)
	}
	heir := sync.OnceValues(func() (*member, bool) { return inv.nextLeader(p, busy) })
	var allowed, asked []intent
	for _, in := range v.allowed {
		if first := inv.before(p, in, heir); first.action == askOperator {
			asked = append(asked, first)
		} else if first.action != 0 {
			allowed = append(allowed, first)
		}
	}
	// A set that is taking a member down does not also grow.
	if !p.hasQuorum() || !slices.ContainsFunc(allowed, func(in intent) bool { return in.takesDown() && in.serves() || in.marks[leftAnnotation] != "" }) {
		asked = append(asked, filter(joins, func(in intent) bool { return !busy.Has(in.member) })...)
	}
	if p.hasQuorum() && len(asked) > 1 {
		asked = asked[:1]
	}
	for _, in := range asked {
		v.due = append(v.due, in.due)
		n := note{about: in.dueTopic(), reason: string(in.due.Kind), message: in.due.describe(), recheck: recheckDue}
		// A pod that fails to join has a deadline of its own.
		if in.due.Kind != Join {
			n = inv.timed(p, n, pick(in.isUpdate(), ConditionInstancesUpdated, ConditionInstancesReady))
		}
		v.notes = append(v.notes, n)
	}
	if leader, to := inv.cordonedLeader(p, heir); leader != nil && all(asked, func(in intent) bool { return in.due.Kind == Join || in.due.Kind == Prepare }) {
		due := Action{Kind: Switchover, Instance: leader.name, To: to.name}
		v.due = append(v.due, due)
		v.notes.add(aboutPlan, string(Switchover), "%s, since its node is cordoned", due.describe()).recheck = recheckDue
	}
	for _, m := range inv.wanted {
		if marks := inv.marksToMend(m); len(marks) > 0 && !busy.Has(m) {
			allowed = append(allowed, intent{member: m, action: markInstance, marks: marks})
		}
	}
	for _, m := range inv.unwanted() {
		if (m.state == MemberJoined && m.markedOutside || m.mayNotHaveLeft() && m.live()) && m.lacks(outsideKey) && !busy.Has(m) {
			allowed = append(allowed, intent{member: m, action: markInstance, marks: map[string]string{outsideKey: "true"}})
		}
	}
	v.allowed = allowed
	return v
}

// timed has a wait say since when it has lasted, by the last status, and stall after the progress
// deadline. The condition may be far older, as in a long scale-in, where nothing shows what has gone.
func (inv *inventory) timed(p *policy, n note, condition string) note {
	n.message += ", since "
	since := inv.now.UTC().Truncate(time.Second)
	if last := meta.FindStatusCondition(inv.scope.set.Status.Conditions, condition); last != nil {
		_, text, _ := strings.Cut(last.Message, n.message)
		text, _, _ = strings.Cut(text, "Z")
		if said, err := time.Parse(time.RFC3339, text+"Z"); err == nil && said.Before(since) {
			since = said
		}
	}
	n.message += since.Format(time.RFC3339)
	n.stalls = inv.now.Sub(since) >= p.deadline && inv.stoodStill(p, condition)
	return n
}

// marksToMend brings the marks of a wanted instance in line with what the service says.
func (inv *inventory) marksToMend(m *member) (marks map[string]string) {
	if m.toldToLeave && m.state != "" && !m.rebuild {
		marks = map[string]string{leftAnnotation: ""}
	}
	switch outside := m.outside || m.toldToLeave && m.rebuild; {
	case !inv.roster.known && !m.mayNotHaveLeft() || m.arriving():
	case (outside || m.doubted) && m.lacks(outsideKey):
		marks = overlay(marks, map[string]string{outsideKey: "true"})
	case !outside && !m.doubted && m.markedOutside:
		marks = overlay(marks, map[string]string{outsideKey: ""})
	}
	return marks
}

// before returns in if nothing must come first, and no intent if it can only wait.
func (inv *inventory) before(p *policy, in intent, heir func() (*member, bool)) intent {
	if in.takesDown() && in.Ready && p.role(in.role).Leads && inv.switchesOver(p) {
		switch to, later := heir(); {
		case to != nil:
			first := ask(in.member, Switchover)
			first.due.To, first.cause = to.name, in.cause
			return first
		case later || in.cause == gate.Rebuild:
			return intent{}
		}
	}
	rebuilds := in.cause == gate.Rebuild || in.cause == gate.Wipe || in.cause == gate.Left && in.wanted()
	leaves := (rebuilds || in.letsGo()) && in.state != "" && inv.dismisses(p)
	marks := map[string]string{}
	// The request must outlast the pod, and be on the PVC that goes last.
	if rebuilds && in.rebuild && slices.ContainsFunc(in.pvcs, func(pvc *corev1.PersistentVolumeClaim) bool {
		return !terminating(pvc) && !metav1.HasAnnotation(pvc.ObjectMeta, RebuildAnnotationKey)
	}) {
		marks[RebuildAnnotationKey] = "true"
	}
	if leaves && (in.lacks(leftAnnotation) || in.lacks(outsideKey) || in.leaveInterrupted) {
		marks[leftAnnotation], marks[outsideKey] = pick(in.state == MemberJoined, "true", unjoinedMark), "true"
	}
	// When the set starts again, its quorum may need a member that never left after all.
	if in.letsGo() && !in.wanted() && in.takenToHaveLeft() && !in.leftUnjoined && !in.hasLeft() && inv.roster.does(Leave) && !inv.dismisses(p) && !all(in.pvcs, terminating) {
		marks[leftAnnotation] = interruptedMark
	}
	switch {
	// The mark takes it out of a disruption budget. That gets a pass in which to follow the
	// lower count, or it could let another member be evicted between our read and that write.
	case marks[outsideKey] != "" && in.leaving && !in.kept && in.serves() && inv.scope.opts.Evictor != nil && inv.history.Stored(in.current) != nil:
		return intent{}
	case len(marks) > 0:
		return intent{member: in.member, action: markInstance, marks: marks, beginsRebuild: in.cause == gate.Rebuild}
	case leaves:
		return ask(in.member, Leave)
	}
	return in
}

func (in intent) takesDown() bool {
	return !in.harmless && (in.action == deletePod || in.action == drainPod || in.action == editPod || in.action == resizePod)
}

// letsGo reports whether the intent is the last that the set has for its instance's pod.
func (in intent) letsGo() bool {
	return in.cause == gate.Remove || in.cause == gate.RemoveUnready || in.cause == gate.Release || in.cause == gate.Left && in.leaving
}

func (in intent) dueTopic() topic {
	if in.isUpdate() {
		return aboutUpdates
	}
	return aboutReady
}

func (a Action) describe() string {
	switch a.Kind {
	case Prepare:
		return a.Instance + " is to be announced to the service"
	case Join:
		return a.Instance + " is to join the service"
	case Leave:
		return a.Instance + " is to leave the service"
	}
	return a.Instance + " is to hand the leadership to " + a.To
}
