package main

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

const port = 6379

func podLabels(cache *Cache) map[string]string {
	return map[string]string{"quickstart.reconcilekit.io/cache": cache.Name}
}

func members(cache *Cache) *instanceset.InstanceSet {
	config := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: cache.Name}}
	set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: cache.Name}}
	set.Spec.Replicas = &cache.Spec.Replicas
	set.Spec.Template.Labels = podLabels(cache)
	set.Spec.Template.Spec = corev1.PodSpec{
		Containers: []corev1.Container{{
			Name: "server", Image: cache.Spec.Image, Args: []string{"/etc/cache/cache.conf"},
			Ports:        []corev1.ContainerPort{{Name: "cache", ContainerPort: port}},
			VolumeMounts: []corev1.VolumeMount{{Name: "config", MountPath: "/etc/cache"}},
		}},
		Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: config}}},
	}
	return set
}

func configMap(cache *Cache) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: cache.Name}, Data: map[string]string{"cache.conf": cache.Spec.Config}}
}

func service(cache *Cache) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: cache.Name},
		Spec:       corev1.ServiceSpec{Selector: podLabels(cache), Ports: []corev1.ServicePort{{Name: "cache", Port: port}}},
	}
}

// budget gives a number to keep, since maxUnavailable needs an owner with a scale subresource.
func budget(cache *Cache) *policyv1.PodDisruptionBudget {
	keep := intstr.FromInt32(max(cache.Spec.Replicas-1, 0))
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: cache.Name},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: &keep, Selector: &metav1.LabelSelector{MatchLabels: podLabels(cache)}},
	}
}
