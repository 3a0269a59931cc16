package instanceset

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// member is what exists of one instance, and what the spec asks of it.
type member struct {
	index        int // in the inventory
	name         string
	ordinal      int32
	template     *group // nil if the spec does not want the instance
	templateName string // also of one that is not wanted, as far as is known
	offline      bool
	// awaited says that a restore from backup has yet to bring a PVC of it.
	// unmade says that no backup can have that, since it was never made; see history.Record.Unmade.
	awaited, unmade bool
	// leaving says that it should have no pod, and the gate has not let it go yet.
	// departed says that it has left, and a revision remembers what it ran.
	// kept says that an earlier pass did not let it go.
	leaving, departed, kept bool
	// unstarted is [InstanceStatus.Unstarted], and waited says that the last status had it too.
	// refused says that it is among [InstanceSetStatus.RefusedReplicas].
	unstarted, waited, refused bool
	// resumes says that its update was under way before it lost its revision.
	resumes bool
	// successor is what it becomes when its ordinal passes to another template,
	// which it does once its pod has gone.
	successor *member

	pod        *corev1.Pod
	foreignPod *corev1.Pod // has its name, and is not ours
	pvcs       []*corev1.PersistentVolumeClaim
	// offered are the PVCs that spec.adopt offers under the name of one that is not wanted.
	// They only get its marks, which tell what became of it if it is wanted back.
	offered []*corev1.PersistentVolumeClaim

	stamps
	podupdate.Health
	labelled bool // its pod has the labels of Keys, and its revision's
	role     string
	standing
	requests
	// arrival is set for a pod that another controller made, until it has our stamps.
	// misfit says why foreignPod cannot be adopted, if its PVCs are the cause.
	arrival *arrival
	misfit  string

	current  string             // the revision of its pod or, without one, of its last
	previous string             // without a pod: the revision before current, if it was between two
	target   string             // the revision that the spec asks for or, after a rollback, the last good one
	standIn  string             // with a pod whose revision is lost: the one to come back on
	failed   string             // after a rollback, the revision that the spec asks for
	mended   *history.Blueprint // see [inventory.renderForLeavers]
	rendered *rendering         // nil if unwanted, or if CustomizeVersion says that the pod is up to date
}

func (m *member) wanted() bool { return m.template != nil }

func (m *member) moving() bool { return m.successor != nil }

// hasRun goes by PVCs too, since they outlast the revisions' lists.
func (m *member) hasRun() bool {
	return m.pod != nil || m.current != "" || m.departed || len(m.pvcs) > 0
}

// draining reports whether its pod was taken out of service for an edit that is yet to be made.
func (m *member) draining(now time.Time) bool {
	return m.OutOfService && !m.Restarting && (m.outdated() || m.drifted) && podupdate.GateOf(m.pod).Draining(m.target, now)
}

// onlyOutOfService reports whether nothing but our readiness gate keeps its pod from being ready.
func (m *member) onlyOutOfService() bool { return m.OutOfService && podupdate.ContainersReady(m.pod) }

func (m *member) mounts(pvc string) bool {
	return slices.ContainsFunc(m.pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == pvc
	})
}

// keeps reports whether its pod holds on to a PVC that is being deleted. A pod that is younger
// than that deletion cannot have mounted it: a cache shows the PVC that its own has replaced.
func (m *member) keeps(pvc *corev1.PersistentVolumeClaim) bool {
	return terminating(pvc) && m.mounts(pvc.Name) && !pvc.DeletionTimestamp.Before(&m.pod.CreationTimestamp)
}

// doomed reports whether its pod alone keeps a PVC from going.
func (m *member) doomed() bool { return m.live() && terminatingPVC(m, aboutPlan).reason != "" }

// live reports whether the instance has a pod that is not terminating.
func (m *member) live() bool { return m.pod != nil && m.pod.DeletionTimestamp == nil }

func (m *member) ended() bool { return m.pod != nil && podupdate.Ended(m.pod) }

func (m *member) outdated() bool { return m.current != "" && m.current != m.target }

func (m *member) stem() string { return m.name[:max(0, strings.LastIndexByte(m.name, '-'))] }

func compareNames(a, b *member) int {
	return cmp.Or(strings.Compare(a.stem(), b.stem()), cmp.Compare(a.ordinal, b.ordinal), strings.Compare(a.name, b.name))
}

// trouble completes "<name> ..." for an instance that is not serving.
func (m *member) trouble() string {
	switch {
	case m.pod == nil:
		return "has no pod"
	case !m.live():
		return "is terminating"
	case m.ended():
		return "has ended"
	case m.resize.UnderWay():
		return "is being resized"
	case m.Restarting:
		return "has yet to restart on its new image"
	case m.onlyOutOfService():
		return "is out of service"
	case !m.Ready:
		return "is not ready"
	case !m.Available:
		return "has not been ready for long enough"
	case m.outside:
		return "has not joined"
	case m.doubted:
		return "is not known to have joined"
	}
	return "has no role"
}

// examine fills in what the member's pod says.
func (s *scope) examine(m *member, reader *stampReader, minReady time.Duration, now time.Time) {
	m.stamps = reader.read(m.pod)
	m.current = m.podRevision
	if !m.wanted() {
		m.templateName, _ = s.keys.templateOf(m.pod.Labels)
	}
	m.Health = podupdate.HealthOf(m.pod, minReady, now)
	if m.drifted && podupdate.StillRuns(m.pod, m.applied.Images) {
		m.Available, m.Restarting = false, true
	}
	m.labelled = m.wanted() && m.template.hasPodLabels.Matches(labels.Set(m.pod.Labels)) &&
		m.pod.Labels[s.keys.Instance] == m.name && m.pod.Labels[revisionLabelKey] == m.current &&
		labels.Set(m.pod.Labels).Has(appsv1.StatefulSetPodNameLabel) && labels.Set(m.pod.Labels).Has(appsv1.PodIndexLabel)
	if s.opts.Role != nil {
		m.role = s.opts.Role(m.pod)
	} else {
		m.role = m.pod.Labels[s.keys.Role]
	}
}
