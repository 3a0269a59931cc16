package instanceset_test

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

const (
	namespace = "shop"
	roleKey   = "kubeblocks.io/role"
	setKey    = "workloads.kubeblocks.io/instance"
)

type (
	spec = instanceset.InstanceSetSpec
	// A tweak is one edit of a spec. Tests are written as lists of them.
	tweak func(*spec)
)

func key(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// newSet returns the set db: three instances of the image db:1.
func newSet(tweaks ...tweak) *instanceset.InstanceSet {
	set := &instanceset.InstanceSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: instanceset.GroupVersion.String(), Kind: "InstanceSet"},
		ObjectMeta: metav1.ObjectMeta{Name: "db", Namespace: namespace, UID: "uid-of-db"},
		Spec: spec{Replicas: ptr.To[int32](3), Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "db"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "db", Image: "db:1"}}},
		}},
	}
	for _, t := range tweaks {
		t(&set.Spec)
	}
	return set
}

func replicas(n int32) tweak    { return func(s *spec) { s.Replicas = &n } }
func image(name string) tweak   { return func(s *spec) { s.Template.Spec.Containers[0].Image = name } }
func offline(n ...string) tweak { return func(s *spec) { s.OfflineInstances = n } }
func stopped(stop bool) tweak   { return func(s *spec) { s.Stop = &stop } }
func parallel(s *spec)          { s.PodManagementPolicy = appsv1.ParallelPodManagement }
func flat(s *spec)              { s.FlatInstanceOrdinal = true }
func recreating(s *spec)        { s.PodUpgradePolicy = instanceset.ReCreatePodUpdatePolicyType }

func inPlace(s *spec) { s.PodUpgradePolicy = instanceset.PreferInPlacePodUpdatePolicyType }

func env(value string) tweak {
	return func(s *spec) { s.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "MODE", Value: value}} }
}

func podLabels(labels map[string]string) tweak { return func(s *spec) { s.Template.Labels = labels } }

func templates(list ...instanceset.InstanceTemplate) tweak {
	return func(s *spec) { s.Instances = list }
}

func named(name string, n int32, ordinals ...int32) instanceset.InstanceTemplate {
	return instanceset.InstanceTemplate{Name: name, Replicas: &n, Ordinals: instanceset.Ordinals{Discrete: ordinals}}
}

func claimTemplate(name, size string) corev1.PersistentVolumeClaim {
	return corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		StorageClassName: ptr.To("ssd"),
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}},
	}}
}

func storage(size string) tweak {
	return func(s *spec) { s.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{claimTemplate("data", size)} }
}

func retention(whenScaled, whenDeleted instanceset.PersistentVolumeClaimRetentionPolicyType) tweak {
	return func(s *spec) {
		s.PersistentVolumeClaimRetentionPolicy = &instanceset.PersistentVolumeClaimRetentionPolicy{WhenScaled: whenScaled, WhenDeleted: whenDeleted}
	}
}

func rolling(s *spec) *instanceset.RollingUpdate {
	if s.InstanceUpdateStrategy == nil {
		s.InstanceUpdateStrategy = &instanceset.InstanceUpdateStrategy{RollingUpdate: &instanceset.RollingUpdate{}}
	}
	return s.InstanceUpdateStrategy.RollingUpdate
}

func canary(n string) tweak { return func(s *spec) { rolling(s).Replicas = ptr.To(intstr.Parse(n)) } }

func maxUnavailable(n string) tweak {
	return func(s *spec) { rolling(s).MaxUnavailable = ptr.To(intstr.Parse(n)) }
}

func roles(strategy instanceset.MemberUpdateStrategy) tweak {
	return func(s *spec) {
		s.MemberUpdateStrategy = &strategy
		s.Roles = []instanceset.ReplicaRole{
			{Name: "Leader", UpdatePriority: 3, ParticipatesInQuorum: true, IsExclusive: true},
			{Name: "follower", UpdatePriority: 2, ParticipatesInQuorum: true},
			{Name: "learner", UpdatePriority: 1},
		}
	}
}
