package soak

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// raft is the service that an ensemble runs. It lives outside the cluster, and goes by
// what really runs. It answers and changes its member list only while it has a quorum.
type raft struct {
	seats  []*seat
	leader *seat
	// used are the PVCs that a member has run on, spent those that none may join with, and
	// condemned those of which a user has asked for a rebuild, until that request lapses.
	used, spent, condemned sets.Set[types.UID]
	// lapsed are those whose request has lapsed since this pass began.
	lapsed sets.Set[types.UID]
	// lostRevisions says that the garbage collector has taken some of the set's.
	lostRevisions bool
	// Until these times it gives no answer, nobody reports to be the leader, and nodes defer resizes.
	muteUntil, leaderlessUntil, roomAt time.Time
	// exposedSince is when the leader came to be on a cordoned node, with a follower on another.
	exposedSince time.Time
	drains       []*nodeDrain
	// ledAt is the last pass in which a pod had the leader's role.
	ledAt time.Time
	// evicting says that a drain is making its calls, and ownEviction that the operator is making one.
	evicting, ownEviction bool

	// upset says that a voter has had a mishap during this pass, and drained that one was evicted.
	upset, drained bool
	// wasReady, wasOverdue and wasStopped say whether that has ever been so.
	wasReady, wasOverdue, wasStopped bool
	// needsUser says that the spec has dropped an instance before it was adopted, or a
	// broken one that the quorum needs. Only wanting it again helps.
	needsUser bool
	// awaitedUser says that a pod could not be adopted, and the set has not been ready since.
	awaitedUser bool

	journal []string
}

// A seat is an instance, whether or not it is a member.
type seat struct {
	name  string
	state instanceset.MemberState
	disk  types.UID // with which it joined
	pod   *corev1.Pod

	up bool
	// downSince is zero while it is a voter that is up and ready, or has never had a pod.
	downSince time.Time
	// promoted says that it has joined, and that its readiness probe has yet to notice.
	promoted bool

	// Of its container: whether the pod has been ready with it, and the memory that it found at its start.
	container  string
	wasReady   bool
	bootMemory int64
	// resizedFor is the edition of the spec for which a resize of its pod was begun.
	resizedFor string
}

func (s *seat) votes() bool { return s.state == instanceset.MemberJoined }

func (s *seat) live() bool { return s.pod != nil && s.pod.DeletionTimestamp == nil }

func (s *seat) role() string {
	if s.pod == nil {
		return ""
	}
	return s.pod.Labels[roleKey]
}

func (w *world) seat(name string) *seat {
	r := &w.raft
	at := slices.IndexFunc(r.seats, func(s *seat) bool { return s.name == name })
	if at < 0 {
		at, r.seats = len(r.seats), append(r.seats, &seat{name: name})
	}
	return r.seats[at]
}

func (r *raft) count(holds func(*seat) bool) (n int) {
	for _, s := range r.seats {
		n += count(holds(s))
	}
	return n
}

func (r *raft) voters() int { return r.count((*seat).votes) }

func (r *raft) votersUp() int { return r.count(func(s *seat) bool { return s.votes() && s.up }) }

func (r *raft) hasQuorum() bool { return 2*r.votersUp() > r.voters() }

func (r *raft) String() string {
	var list []string
	for _, s := range r.seats {
		if s.state != "" {
			list = append(list, fmt.Sprintf("%s %s up=%t", s.name, s.state, s.up))
		}
	}
	return strings.Join(list, ", ")
}

func (w *world) note(format string, args ...any) {
	w.raft.journal = append(w.raft.journal, w.Clock().Now().Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
}

// expect is check, and adds what the story of the cluster's writes leaves out.
func (w *world) expect(p promise, kept bool, format string, args ...any) {
	if !kept {
		const shown = 40
		format, args = format+"\nthe members: %v\nthe waits: %v\nthe service saw:\n\t%s",
			append(args, &w.raft, w.pass.plan.Waits, strings.Join(w.raft.journal[max(0, len(w.raft.journal)-shown):], "\n\t"))
	}
	w.check(p, kept, format, args...)
}

func (w *world) diskOf(s *seat) types.UID {
	if claim := w.claim("data-" + s.name); claim != nil {
		return claim.UID
	}
	return ""
}

// memberList is nil if the service gives no answer.
func (w *world) memberList() map[string]instanceset.MemberState {
	if !w.raft.hasQuorum() || w.Clock().Now().Before(w.raft.muteUntil) {
		return nil
	}
	members := map[string]instanceset.MemberState{}
	for _, s := range w.raft.seats {
		if s.state != "" {
			members[s.name] = s.state
		}
	}
	return members
}

// carryOut does an action, or fails to. It judges nothing that the planner could not know.
func (e ensemble) carryOut(w *world, a instanceset.Action) {
	r, s := &w.raft, w.seat(a.Instance)
	if !r.hasQuorum() {
		return
	}
	switch a.Kind {
	case instanceset.Prepare:
		w.expect(keepsQuorum, s.state == "" && e.wants(s.name), "%s is announced, but is a member or is not wanted", s.name)
		w.expect(keepsQuorum, r.count(func(s *seat) bool { return s.state == instanceset.MemberPrepared }) == 0, "%s is announced while another is joining", s.name)
		s.state = instanceset.MemberPrepared
	case instanceset.Join:
		w.expect(keepsQuorum, s.state == instanceset.MemberPrepared, "%s is to join, but is %q", s.name, s.state)
		if !s.up && (!e.shy || !w.wouldServe(s)) {
			return
		}
		s.state, s.disk, s.promoted = instanceset.MemberJoined, w.diskOf(s), e.shy
		w.expect(keepsQuorum, !r.spent.Has(s.disk), "%s joins with the data of a member that has left", s.name)
		r.used.Insert(s.disk)
		w.sense(s)
	case instanceset.Switchover:
		to := w.seat(a.To)
		able := to != s && to.votes() && to.up
		if w.expect(keepsQuorum, e.wants(a.To) && (able || r.upset || r.drained), "%s cannot take over from %s", a.To, s.name); !able || r.leader != s {
			return
		}
		r.leader = to
	case instanceset.Leave:
		if !e.mayLeave(w, s) {
			return
		}
		if !e.reusesData {
			r.spent.Insert(w.diskOf(s))
		}
		s.state, s.disk, s.promoted = "", "", false
	}
	w.note("%s %s %s", a.Kind, a.Instance, a.To)
}

// mayLeave is false where etcd too would refuse.
func (e ensemble) mayLeave(w *world, s *seat) bool {
	r, disk := &w.raft, w.diskOf(s)
	w.expect(keepsQuorum, s.state != "", "%s is to leave, but is no member", s.name)
	w.expect(restartsWhatChanged, !e.wants(s.name) || r.condemned.Has(disk) || s.disk != disk && s.votes() || !w.keepsClaim("data-"+s.name),
		"%s is to leave, though it is wanted, has its data, and nobody asked for a rebuild", s.name)
	w.expect(keepsQuorum, s != r.leader || !s.up || s.role() != "leader" || r.upset || r.drained, "the leader %s is removed without a switchover", s.name)
	safe := !s.votes() || 2*(r.votersUp()-count(s.up)) > r.voters()-1
	w.expect(keepsQuorum, safe || r.upset || r.drained, "the removal of %s would cost the quorum", s.name)
	return safe
}

// boot is what a member does with its volume and its variables when its pod is made.
func (w *world) boot(s *seat) {
	r, disk := &w.raft, w.diskOf(s)
	switch {
	case s.votes():
		w.expect(keepsQuorum, disk == s.disk, "%s would vote without its data", s.name)
	case r.used.Has(disk) || r.spent.Has(disk):
	case variable(s.pod, founderVariable) == "true":
		w.expect(keepsQuorum, r.voters() == 0, "%s founds a second service", s.name)
		s.state, s.disk = instanceset.MemberJoined, disk
		r.used.Insert(disk)
	default:
		w.expect(keepsQuorum, s.state == instanceset.MemberPrepared, "%s starts on an empty volume, and was not announced", s.name)
	}
}

// wouldServe is Serves, but for the readiness probe of a shy member.
func (w *world) wouldServe(s *seat) bool {
	if !s.live() || w.suffers(unready, s.pod) || w.suffers(lostNode, s.pod) {
		return false
	}
	running := w.Containers(keyOf(s.pod))
	return len(running) > 0 && running[0].Image == imageOf(s.pod) && !hasBadImage(s.pod)
}

// sense brings a seat up to date.
func (w *world) sense(s *seat) {
	serves, now := s.pod != nil && w.Serves(keyOf(s.pod)), w.Clock().Now()
	s.promoted = s.promoted && !serves && w.wouldServe(s)
	if up := serves || s.promoted; up != s.up {
		s.up = up
		w.note("%s up=%t", s.name, up)
	}
	if s.pod == nil {
		return
	}
	if statuses := s.pod.Status.ContainerStatuses; len(statuses) > 0 && statuses[0].ContainerID != s.container {
		s.container, s.wasReady = statuses[0].ContainerID, false
		_, s.bootMemory = sizeOf(statuses[0].Resources)
	}
	ready := hasCondition(s.pod, corev1.PodReady, corev1.ConditionTrue)
	if s.wasReady = s.wasReady || ready; s.up && s.votes() && ready && s.role() != "" {
		s.downSince = time.Time{}
	} else if s.downSince.IsZero() {
		s.downSince = now
	}
}

// runRaft is a stand-in. It elects a leader, and puts the roles on the pods.
func (w *world) runRaft(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
	r, now := &w.raft, w.Clock().Now()
	for _, s := range r.seats {
		w.sense(s)
	}
	eligible := func(s *seat) bool { return s != nil && s.votes() && s.up && r.hasQuorum() }
	if !eligible(r.leader) {
		if r.leader = nil; r.hasQuorum() {
			r.leader = r.seats[slices.IndexFunc(r.seats, eligible)]
			w.note("%s is elected", r.leader.name)
		}
	}
	for _, s := range r.seats {
		role := ""
		switch {
		case s == r.leader && !now.Before(r.leaderlessUntil):
			role = "leader"
		case s.votes() && (s.up || s.role() != ""):
			role = "follower"
		}
		if s.pod == nil || role == s.role() {
			continue
		}
		pod := s.pod.DeepCopy()
		if pod.Labels[roleKey] = role; role == "" {
			delete(pod.Labels, roleKey)
		}
		if err := c.Update(ctx, pod); err != nil {
			return 0, err
		}
	}
	return untilFirst(now, r.muteUntil, r.leaderlessUntil, r.roomAt), nil
}

// untilFirst returns 0 if all the times have come.
func untilFirst(now time.Time, times ...time.Time) time.Duration {
	if times = slices.DeleteFunc(times, func(t time.Time) bool { return !t.After(now) }); len(times) == 0 {
		return 0
	}
	return slices.MinFunc(times, time.Time.Compare).Sub(now)
}
