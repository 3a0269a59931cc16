package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func (e ensemble) furnish(w *world) {
	w.raft = raft{used: sets.New[types.UID](), spent: sets.New[types.UID](), condemned: sets.New[types.UID](), lapsed: sets.New[types.UID]()}
	nodes := []string{"n0", "n1", "n2", "n3", "n4"}
	for _, name := range nodes {
		w.must(w.Create(w.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	w.SpreadOver(nodes...)
	w.allowTroubles()
	w.NeverReady(func(pod *corev1.Pod) bool {
		return hasBadImage(pod) || w.suffers(unready, pod) || e.shy && !w.seat(pod.Name).votes()
	})
	w.AnswerResizes(func(*corev1.Pod) reconciletest.ResizeAnswer {
		if e.node == reconciletest.ResizeDeferred && !w.Clock().Now().Before(w.raft.roomAt) {
			return reconciletest.ResizeDone
		}
		return e.node
	})
	if e.webhook {
		w.AddWebhook(rewritePods)
	}
	w.Watch(w.follow)
	w.AddStandIn("service", w.runRaft)
	w.AddStandIn("drain", w.runDrains)
	w.AddStandIn("user", w.denyRestore)
	if e.adopted != "" && w.version == 0 {
		e.runStatefulSet(w)
	}
}

// runStatefulSet has the service up before the operator starts. The StatefulSet is
// deleted with --cascade=orphan a little later.
func (e ensemble) runStatefulSet(w *world) {
	e.image = e.adopted
	set := &appsv1.StatefulSet{ObjectMeta: named(ownerName), Spec: appsv1.StatefulSetSpec{
		Replicas: ptr.To(int32(e.replicas)), Selector: &metav1.LabelSelector{MatchLabels: memberLabels()}, ServiceName: "peers",
		Template: e.template(), VolumeClaimTemplates: dataTemplates(), PodManagementPolicy: appsv1.ParallelPodManagement,
	}}
	set.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: peersVariable, Value: "static"}}
	w.must(w.Create(w.ctx, set))
	w.must(w.Advance(w.ctx, time.Hour))
	at := w.Clock().Now().Add(2 * time.Second)
	w.AddStandIn("migration", func(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
		if left := untilFirst(w.Clock().Now(), at); left > 0 || set == nil {
			return left, nil
		}
		set = nil
		return 0, c.Send(ctx, reconciletest.Request{Verb: reconciletest.Delete, Object: &appsv1.StatefulSet{ObjectMeta: named(ownerName)}, Propagation: metav1.DeletePropagationOrphan})
	})
}

func (e ensemble) meddle(r *rand.Rand) act {
	lasts := oneOf(r, 30*time.Second, 3*time.Minute)
	until := func(name string, field func(*raft) *time.Time) act {
		return act{name: fmt.Sprint("for ", lasts, ", ", name), harmless: true, do: func(w *world) error {
			*field(&w.raft) = w.Clock().Now().Add(lasts)
			return nil
		}}
	}
	acts := []act{
		onOne(r, "ask for a restart", pods, request(instanceset.RestartAnnotationKey)),
		{name: "ask for a restart of all", harmless: true, do: func(w *world) error {
			for _, pod := range pods(w) {
				w.must(request(instanceset.RestartAnnotationKey)(w, pod))
			}
			return nil
		}},
		onOne(r, "ask for a rebuild on a pod", pods, request(instanceset.RebuildAnnotationKey)),
		onOne(r, "ask for a rebuild on a PVC", claims, request(instanceset.RebuildAnnotationKey)),
		onOne(r, "ask for a rebuild on a PVC", claims, request(instanceset.RebuildAnnotationKey)),
		onOne(r, "delete a pod", pods, remove),
		onOne(r, "lose a volume", pods, loseVolume),
		onOne(r, "elect a leader", servingPods, elect),
		befall(r, unready, oneOf(r, 1, 1, 2), lasts),
		befall(r, lostNode, 1, oneOf(r, 3*time.Minute, 20*time.Minute)),
		until("the service gives no answer", func(r *raft) *time.Time { return &r.muteUntil }),
		until("nobody reports to be the leader", func(r *raft) *time.Time { return &r.leaderlessUntil }),
	}
	if e.budgeted {
		acts = append(acts, startDrain(r, 1, 0), startDrain(r, 1, 0), startDrain(r, 2, 0), startDrain(r, 1, time.Minute))
	}
	if e.upkeep {
		acts = []act{
			startDrain(r, 1, 0), startDrain(r, 2, 0), befall(r, lostNode, 1, 20*time.Minute),
			onOne(r, "ask for a rebuild on a pod", pods, request(instanceset.RebuildAnnotationKey)),
		}
	}
	a := oneOf(r, acts...)
	a.beforeEdit = chance(r, 2)
	return act{name: a.name, harmless: a.harmless, contested: a.contested, beforeEdit: a.beforeEdit, do: func(w *world) error {
		w.note("%s", a.name)
		return a.do(w)
	}}
}

func request(key string) func(*world, reconcilekit.Object) error {
	return func(w *world, obj reconcilekit.Object) error {
		if pod, onPod := obj.(*corev1.Pod); key == instanceset.RebuildAnnotationKey && onPod {
			w.raft.condemned.Insert(w.diskOf(w.seat(pod.Name)))
		} else if key == instanceset.RebuildAnnotationKey {
			w.raft.condemned.Insert(obj.GetUID())
		}
		return w.Patch(w.ctx, obj, types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:""}}}`, key))
	}
}

func elect(w *world, pod reconcilekit.Object) error {
	if s := w.seat(pod.GetName()); s.votes() {
		w.raft.leader, w.raft.upset = s, true
	}
	_, err := w.runRaft(w.ctx, &w.Client)
	return err
}

// loseVolume strikes only a service that can survive it.
func loseVolume(w *world, pod reconcilekit.Object) error {
	r := &w.raft
	whole := r.count(func(s *seat) bool { return s.votes() && s.up && !w.doomed(s) }) == r.voters()
	if !whole || r.voters() < 3 || w.pass.running || !controlledBy(pod, w.pass.owner) || !w.seat(pod.GetName()).votes() {
		return nil
	}
	w.must(remove(w, w.claim("data-"+pod.GetName())))
	return remove(w, pod)
}

// A nodeDrain is kubectl drain, which begins to evict at from and gives up at until.
type nodeDrain struct {
	node        string
	from, until time.Time
}

// startDrain drains the leader's node, or some other, and as many after it as make up n.
func startDrain(r *rand.Rand, n int, delay time.Duration) act {
	pick := r.IntN(60)
	return act{name: fmt.Sprintf("cordon %d nodes, and drain them after %v (pick %d)", n, delay, pick), harmless: true, do: func(w *world) error {
		placed := slices.DeleteFunc(slices.Clone(w.raft.seats), func(s *seat) bool { return !s.live() || s.pod.Spec.NodeName == "" })
		// The budget protects only the pods that have the set's labels.
		if !w.get(types.NamespacedName{Namespace: namespace, Name: ownerName}, &policyv1.PodDisruptionBudget{}) ||
			slices.ContainsFunc(placed, func(s *seat) bool { return s.pod.Labels[instanceKey] == "" }) {
			return nil
		}
		first, now := slices.Index(placed, w.raft.leader), w.Clock().Now()
		if first < 0 || delay == 0 {
			first = pick
		}
		for i := range min(n, len(placed)) {
			node := placed[(first+i)%len(placed)].pod.Spec.NodeName
			w.must(w.cordon(node, true))
			w.raft.drains = append(w.raft.drains, &nodeDrain{node, now.Add(delay), now.Add(5 * time.Minute)})
		}
		_, err := w.runDrains(w.ctx, nil)
		return err
	}}
}

func (w *world) cordon(node string, on bool) error {
	return w.Patch(w.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on))
}

// runDrains is a stand-in.
func (w *world) runDrains(ctx context.Context, _ *reconciletest.Client) (time.Duration, error) {
	r, now := &w.raft, w.Clock().Now()
	w.checkCordonedLeader()
	var times []time.Time
	for _, d := range r.drains {
		if now.Before(d.from) {
			times = append(times, d.from)
			continue
		}
		r.evicting = true
		kept, err := w.Drain(ctx, d.node)
		if r.evicting = false; err != nil {
			return 0, err
		}
		if len(kept) > 0 && now.Before(d.until) {
			times = append(times, d.until)
			continue
		}
		w.must(w.cordon(d.node, false))
		d.node = ""
	}
	r.drains = slices.DeleteFunc(r.drains, func(d *nodeDrain) bool { return d.node == "" })
	return untilFirst(now, times...), nil
}
