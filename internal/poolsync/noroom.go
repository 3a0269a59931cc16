package poolsync

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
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

// lacksOnlyRoom reports whether the pool's new pods serve or have no node, and the revision is not the cause: they ask the
// scheduler for what the old ones got, or the template has worked in another pool and this one's own part is as it was.
func (s *spec) lacksOnlyRoom(inv *inventory, t *target, turn turn, workedElsewhere func() bool) bool {
	m := t.current
	if !s.Rollout.RollbackOnFailure || !s.mayLackRoom(m) || m.revision() != t.revision {
		return false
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
			return false
		}
	}
	if waiting == nil || old == nil {
		return false
	}
	if equality.Semantic.DeepEqual(demandsOf(&waiting.Spec), demandsOf(&old.Spec)) {
		return true
	}
	earlier := inv.renderEarlier(t.Pool, "")
	return earlier != nil && earlier.version() == turn.lastGood && t.hasTweaksOf(inv.earlier()) && workedElsewhere()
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
