package builtin

import (
	"fmt"
	"hash/crc32"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/reconcilekit/reconcilekit/internal/poddefaults"
)

// Default fills in what obj leaves out. Old is nil unless obj replaces it.
func Default(obj, old metav1.Object) {
	switch obj := obj.(type) {
	case *corev1.Pod:
		defaultPod(obj)
		if previous, ok := old.(*corev1.Pod); ok {
			tolerateBriefOutages(&obj.Spec, &previous.Spec)
		}
	case *corev1.PersistentVolumeClaim:
		defaultClaim(obj)
	case *corev1.Service:
		previous, _ := old.(*corev1.Service)
		defaultService(obj, previous)
	case *corev1.Secret:
		defaultSecret(obj)
	case *corev1.Namespace:
		metav1.SetMetaDataLabel(&obj.ObjectMeta, corev1.LabelMetadataName, obj.Name)
	case *appsv1.Deployment:
		defaultDeployment(&obj.Spec)
	case *appsv1.StatefulSet:
		defaultStatefulSet(&obj.Spec)
	case *appsv1.ReplicaSet:
		fillPointer(&obj.Spec.Replicas, 1)
		poddefaults.Template(&obj.Spec.Template.Spec)
	case *appsv1.DaemonSet:
		defaultDaemonSet(&obj.Spec)
	case *batchv1.Job:
		poddefaults.Template(&obj.Spec.Template.Spec)
	case *batchv1.CronJob:
		poddefaults.Template(&obj.Spec.JobTemplate.Spec.Template.Spec)
	case *unstructured.Unstructured:
		if obj.GroupVersionKind().GroupKind() == CRD {
			AsDefinition(obj).fillDefaults()
		}
	}
}

func defaultDeployment(spec *appsv1.DeploymentSpec) {
	fillPointer(&spec.Replicas, 1)
	fillPointer(&spec.RevisionHistoryLimit, 10)
	fillPointer(&spec.ProgressDeadlineSeconds, 600)
	fill(&spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		fillPointer(&spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		fillPointer(&spec.Strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
		fillPointer(&spec.Strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
	}
	poddefaults.Template(&spec.Template.Spec)
}

func defaultStatefulSet(spec *appsv1.StatefulSetSpec) {
	fillPointer(&spec.Replicas, 1)
	fillPointer(&spec.RevisionHistoryLimit, 10)
	fill(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	// A strategy that names its type gets no rollingUpdate, on the real server too.
	if spec.UpdateStrategy.Type == "" {
		spec.UpdateStrategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fillPointer(&spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil {
		fillPointer(&rolling.Partition, 0)
	}
	fillPointer(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range spec.VolumeClaimTemplates {
		defaultClaim(&spec.VolumeClaimTemplates[i])
	}
	poddefaults.Template(&spec.Template.Spec)
}

func defaultDaemonSet(spec *appsv1.DaemonSetSpec) {
	fillPointer(&spec.RevisionHistoryLimit, 10)
	fill(&spec.UpdateStrategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		fillPointer(&spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		fillPointer(&spec.UpdateStrategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
		fillPointer(&spec.UpdateStrategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
	}
	poddefaults.Template(&spec.Template.Spec)
}

func defaultService(service, old *corev1.Service) {
	spec := &service.Spec
	fill(&spec.Type, corev1.ServiceTypeClusterIP)
	fill(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	for i := range spec.Ports {
		port := &spec.Ports[i]
		fill(&port.Protocol, corev1.ProtocolTCP)
		fill(&port.TargetPort, intstr.FromInt32(port.Port))
	}
	if spec.Type == corev1.ServiceTypeExternalName {
		return
	}
	if old != nil {
		fill(&spec.ClusterIP, old.Spec.ClusterIP)
	}
	sum := crc32.ChecksumIEEE([]byte(service.Namespace + "/" + service.Name))
	fill(&spec.ClusterIP, fmt.Sprintf("10.%d.%d.%d", byte(sum>>16), byte(sum>>8), byte(sum)))
	if len(spec.ClusterIPs) == 0 {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	}
	fillPointer(&spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	fillPointer(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
}

func defaultSecret(secret *corev1.Secret) {
	fill(&secret.Type, corev1.SecretTypeOpaque)
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}
