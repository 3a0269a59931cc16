package soak

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// An ensemble models an InstanceSet whose members form a Raft group, through its whole life.
type ensemble struct {
	habitat
	setup

	replicas, maxUnavailable int
	offline                  string
	deadline                 int32
	history                  int // one more than revisionHistoryLimit; 0 for unset
	deleteWhenScaled, stop   bool
	flaw                     string
}

// A habitat is what stays the same throughout a plot.
type habitat struct {
	// upkeep leaves out all but resizes, rebuilds, drains and lost nodes, so that those come thick.
	upkeep bool
	// adopted is the image of the StatefulSet that runs the members at first, if one does.
	adopted string
	// gated, budgeted and resizer give Options.PodStatus, Evictor and Resizer.
	webhook, gated, budgeted, resizer bool
	// liveMemory lets memory change without a restart.
	liveMemory bool
	// shy members are not ready until they have joined. reusesData is the opposite of FreshVolumes.
	shy, reusesData             bool
	rollback, parallel, inPlace bool
	// node answers resizes. If it defers them, that is for roomAfter.
	node      reconciletest.ResizeAnswer
	roomAfter time.Duration
}

// A setup is what a pod runs, and with how many cores and GiB.
type setup struct {
	program
	cpu, memory int64
}

func firstEnsemble(r *rand.Rand) spec {
	e := ensemble{
		habitat: habitat{
			adopted: oneOf(r, "", "", "", "1", "1", "0"), webhook: chance(r, 4), gated: chance(r, 2), budgeted: !chance(r, 3), resizer: !chance(r, 5),
			liveMemory: chance(r, 4), shy: chance(r, 3), reusesData: chance(r, 5), rollback: chance(r, 2), parallel: chance(r, 3), inPlace: chance(r, 3),
		},
		setup:    setup{program{image: "1"}, 1, 1},
		replicas: oneOf(r, 1, 3, 3, 3, 3, 4, 5), maxUnavailable: oneOf(r, 0, 0, 2),
		deadline: oneOf[int32](r, 0, 900), history: r.IntN(3), deleteWhenScaled: chance(r, 2),
	}
	if chance(r, 2) {
		e.node = oneOf(r, reconciletest.ResizeDeferred, reconciletest.ResizeDeferred, reconciletest.ResizeInfeasible, reconciletest.ResizeRefused, reconciletest.ResizeUnsupported)
	}
	if e.node == reconciletest.ResizeDeferred {
		e.roomAfter = oneOf(r, 10*time.Second, 20*time.Minute)
	}
	return e
}

func firstUpkeep(r *rand.Rand) spec {
	e := firstEnsemble(r).(ensemble)
	e.upkeep, e.resizer, e.budgeted, e.reusesData, e.replicas = true, true, true, chance(r, 2), 3
	return e
}

func (e ensemble) edit(r *rand.Rand) spec {
	if e.flaw = ""; e.upkeep {
		if chance(r, 2) {
			e.cpu = another(r, e.cpu, 1, 2, 3)
		} else {
			e.memory = another(r, e.memory, 1, 2, 3)
		}
		return e
	}
	e.stop = chance(r, 25)
	for range 1 + count(chance(r, 3)) {
		switch n := r.IntN(16); {
		case n < 3:
			e.program = e.program.edit(r)
		case n < 5:
			e.image = another(r, e.image, "2", "bad", "bad", "bad")
		case n < 7:
			e.cpu = another(r, e.cpu, 1, 2, 3)
		case n < 9:
			e.memory = another(r, e.memory, 1, 2, 3)
		case n < 14:
			e.replicas = another(r, e.replicas, 1, 2, 3, 3, 4, 5)
		case n < 15:
			e.offline = another(r, e.offline, "", "app-0", "app-1")
		default:
			e.history, e.deadline = r.IntN(4), oneOf[int32](r, 0, 900)
		}
	}
	return e
}

func (e ensemble) spoil(r *rand.Rand) spec {
	e.replicas, e.program, e.flaw = max(1, e.replicas/2), e.program.edit(r), oneOf(r, "deadline", "history", "adopt")
	return e
}

func (e ensemble) release() spec {
	e.program, e.flaw, e.stop = e.program.release(), "", false
	return e
}

func (e ensemble) traits() traits {
	bad := e.image == "bad"
	return traits{invalid: e.flaw != "", stalls: bad, frozen: bad || e.stop, outlivesOwner: true}
}

func (e ensemble) String() string {
	type fields ensemble
	return brief(fields(e))
}

// wanted returns the names of the instances.
func (e ensemble) wanted() (names []string) {
	for ordinal := 0; len(names) < e.replicas; ordinal++ {
		if name := fmt.Sprint(ownerName, "-", ordinal); name != e.offline {
			names = append(names, name)
		}
	}
	return names
}

func (e ensemble) wants(name string) bool { return slices.Contains(e.wanted(), name) }

func (e ensemble) timeToServe() time.Duration {
	return time.Duration(cmp.Or(e.deadline, 1800)) * time.Second
}

func (e ensemble) historyLimit() int { return cmp.Or(e.history, 11) - 1 }

func memberLabels() map[string]string { return map[string]string{"app": ownerName} }

func (e ensemble) template() corev1.PodTemplateSpec {
	t := e.pod(memberLabels())
	main := &t.Spec.Containers[0]
	size := corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(e.cpu, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(e.memory<<30, resource.BinarySI)}
	if main.Resources = (corev1.ResourceRequirements{Requests: size, Limits: size}); e.liveMemory {
		main.ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceMemory, RestartPolicy: corev1.NotRequired}}
	}
	return t
}

func setupOf(pod *corev1.Pod) setup {
	main := &pod.Spec.Containers[0]
	b := setup{program{programOf(&pod.Spec).image, variable(pod, "SETTING")}, 0, 0}
	b.cpu, b.memory = sizeOf(&main.Resources)
	return b
}

func sizeOf(resources *corev1.ResourceRequirements) (cpu, memory int64) {
	if resources == nil {
		return 0, 0
	}
	return resources.Limits.Cpu().Value(), resources.Limits.Memory().Value() >> 30
}

func variable(pod *corev1.Pod, name string) string {
	for _, v := range pod.Spec.Containers[0].Env {
		if v.Name == name {
			return v.Value
		}
	}
	return ""
}

func dataTemplates() []corev1.PersistentVolumeClaim {
	return []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}}
}

func (e ensemble) owner() reconcilekit.Object {
	set := &instanceset.InstanceSet{ObjectMeta: named(ownerName), Spec: instanceset.InstanceSetSpec{
		Replicas: ptr.To(int32(e.replicas)), Template: e.template(), VolumeClaimTemplates: dataTemplates(), Stop: &e.stop, RollbackOnFailure: e.rollback,
		Roles: []instanceset.ReplicaRole{
			{Name: "leader", UpdatePriority: 2, ParticipatesInQuorum: true, IsExclusive: true}, {Name: "follower", UpdatePriority: 1, ParticipatesInQuorum: true},
		},
	}}
	set.SetGroupVersionKind(instanceset.GroupVersion.WithKind("InstanceSet"))
	s := &set.Spec
	if e.adopted != "" {
		s.Adopt = &metav1.LabelSelector{MatchLabels: memberLabels()}
	}
	if e.offline != "" {
		s.OfflineInstances = []string{e.offline}
	}
	if e.deleteWhenScaled {
		s.PersistentVolumeClaimRetentionPolicy = &instanceset.PersistentVolumeClaimRetentionPolicy{WhenScaled: instanceset.DeletePersistentVolumeClaimRetentionPolicyType}
	}
	e.describePolicy(s)
	switch e.flaw {
	case "deadline":
		s.ProgressDeadlineSeconds = ptr.To[int32](0)
	case "history":
		s.RevisionHistoryLimit = ptr.To[int32](-1)
	case "adopt":
		s.Adopt = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: "Near"}}}
	}
	return set
}

func (e ensemble) describePolicy(s *instanceset.InstanceSetSpec) {
	if e.maxUnavailable > 0 {
		s.InstanceUpdateStrategy = &instanceset.InstanceUpdateStrategy{RollingUpdate: &instanceset.RollingUpdate{MaxUnavailable: ptr.To(intstr.FromInt(e.maxUnavailable))}}
		s.MemberUpdateStrategy = ptr.To(instanceset.BestEffortParallelUpdateStrategy)
	}
	if e.parallel {
		s.PodManagementPolicy = appsv1.ParallelPodManagement
	}
	if e.inPlace {
		s.PodUpgradePolicy = instanceset.PreferInPlacePodUpdatePolicyType
	}
	if e.deadline > 0 {
		s.ProgressDeadlineSeconds = &e.deadline
	}
	if e.history > 0 {
		s.RevisionHistoryLimit = ptr.To(int32(e.historyLimit()))
	}
}

func (ensemble) arrange(*world) error { return nil }

func (ensemble) identity(*world, reconcilekit.Object) string { return "" }
