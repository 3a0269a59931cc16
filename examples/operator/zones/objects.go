package main

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
)

const port = 8080

func servers(app *ZonedApp) *workload.YurtAppDaemon {
	labels := map[string]string{"app": app.Name}
	template := &pool.DeploymentTemplateSpec{}
	template.Spec.Template.Labels = labels
	template.Spec.Template.Spec.Containers = []corev1.Container{{
		Name: "server", Image: app.Spec.Image, Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: port}},
	}}
	return &workload.YurtAppDaemon{Spec: workload.YurtAppDaemonSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels}, NodePoolSelector: &metav1.LabelSelector{},
		WorkloadTemplate: pool.WorkloadTemplate{DeploymentTemplate: template},
		Spread:           &app.Spec.Spread, RolloutStrategy: app.Spec.RolloutStrategy, Adopt: app.Spec.Adopt,
	}}
}

func service(zone pool.Info) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: zone.ObjectName()},
		Spec:       corev1.ServiceSpec{Selector: zone.PodLabels, Ports: []corev1.ServicePort{{Name: "http", Port: port}}},
	}
}
