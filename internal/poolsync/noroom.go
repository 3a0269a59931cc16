package poolsync

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A Deployment's update begins with one pod more. If a full pool has no room for that, it fails at its
// deadline, and says nothing against the revision unless that is why the pod does not fit. So it counts as
// ailing, which its record keeps: once there is room, its pods need time to start.

// mayLackRoom reports whether m, which may be nil, may be waiting so. Under overflow it makes room: see shortage.go.
func (s *spec) mayLackRoom(m *member) bool {
	return m != nil && !m.kind.Stateful && !s.overflows() && m.isUpdating()
}

// needsPodsToBlame reports whether d begins a rollback that such a pool may have caused. Only then are its pods read.
func (d *decision) needsPodsToBlame() bool {
	return d != nil && d.rollout != nil && d.rollout.Rollback != nil && !d.rollout.Rollback.Aborted &&
		slices.ContainsFunc(d.targets, func(t target) bool { return d.spec.mayLackRoom(t.current) }) &&
		d.spec.standingRollback(&d.inventory.history, d.targets) == nil
}

// lacksRoom reports whether the pool's new pods serve or have no node, for a reason other than an edit to its own part.
// alike says that they ask the scheduler for what the old ones got. If not, only another pool can clear the template.
func (s *spec) lacksRoom(inv *inventory, t *target, turn turn) (lacks, alike bool) {
	m := t.current
	if !s.Rollout.RollbackOnFailure || !s.mayLackRoom(m) || m.revision() != t.revision {
		return false, false
	}
	var waiting, old *corev1.Pod
	label := m.kind.Parts(m.obj).Template.Labels[s.Keys.RevisionLabel]
	for _, pod := range inv.podsOf(m) {
		switch _, unschedulable := unschedulableSince(pod); {
		case pod.DeletionTimestamp != nil:
		case pod.Labels[s.Keys.RevisionLabel] != label:
			if isReady(pod) && (old == nil || pod.Name < old.Name) {
				old = pod
			}
		case unschedulable:
			waiting = pod
		case !isReady(pod):
			return false, false
		}
	}
	if waiting == nil || old == nil {
		return false, false
	}
	if equality.Semantic.DeepEqual(demandsOf(&waiting.Spec), demandsOf(&old.Spec)) {
		return true, true
	}
	earlier := inv.renderEarlier(t.Pool, "")
	return earlier != nil && earlier.version() == turn.lastGood && t.hasTweaksOf(inv.earlier()), false
}

// tryElsewhere puts off blaming the template for the pool that it has not fitted in, if the rollout can then go on to
// another. That is not recorded, and holds for one pool only: pods that fit nowhere must not be sent through them all.
func tryElsewhere(strategy rollout.Strategy, seen *rollout.Observed, unfitted []int) {
	if len(unfitted) != 1 {
		return
	}
	status := &seen.Statuses[unfitted[0]]
	status.Ailing = true
	result, err := rollout.Decide(strategy, *seen)
	status.Ailing = err == nil && !result.Breached && !result.Done
}

func (t *target) hasTweaksOf(earlier *spec) bool {
	return slices.EqualFunc(t.Tweaks, earlier.tweaksOf(t.Pool), func(a, b *Tweak) bool { return a.digest == b.digest })
}

// hasWorked reports whether some pool has served the present template, and was changed by it.
func (s *spec) hasWorked(inv *inventory, targets []target, now time.Time) bool {
	return slices.ContainsFunc(targets, func(t target) bool {
		m := t.current
		return m != nil && m.revision() == t.revision && t.progressOf(m, s.soak(), now).proven && !s.rendersAsBefore(inv, &t)
	})
}

// demandsOf returns the parts of a pod that decide which nodes can take it.
func demandsOf(pod *corev1.PodSpec) corev1.PodSpec {
	ofContainers := func(containers []corev1.Container) (out []corev1.Container) {
		for _, c := range containers {
			hostPorts := slices.DeleteFunc(slices.Clone(c.Ports), func(p corev1.ContainerPort) bool { return p.HostPort == 0 })
			out = append(out, corev1.Container{Resources: corev1.ResourceRequirements{Requests: c.Resources.Requests}, Ports: hostPorts, RestartPolicy: c.RestartPolicy})
		}
		return out
	}
	return corev1.PodSpec{
		Containers: ofContainers(pod.Containers), InitContainers: ofContainers(pod.InitContainers),
		Resources: pod.Resources, Overhead: pod.Overhead, ResourceClaims: pod.ResourceClaims,
		NodeSelector: pod.NodeSelector, Affinity: pod.Affinity, Tolerations: pod.Tolerations, TopologySpreadConstraints: pod.TopologySpreadConstraints,
		SchedulerName: pod.SchedulerName, PriorityClassName: pod.PriorityClassName, RuntimeClassName: pod.RuntimeClassName,
		Volumes: slices.DeleteFunc(slices.Clone(pod.Volumes), func(v corev1.Volume) bool {
			return v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.DownwardAPI != nil || v.EmptyDir != nil || v.HostPath != nil
		}),
	}
}
