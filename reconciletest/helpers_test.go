package reconciletest_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const namespace = "shop"

// Widget is a custom resource.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              map[string]any `json:"spec,omitempty"`
	Status            struct {
		Seen int64 `json:"seen,omitempty"`
	} `json:"status"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	return &Widget{TypeMeta: w.TypeMeta, ObjectMeta: *w.DeepCopy(), Spec: maps.Clone(w.Spec), Status: w.Status}
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

func (l *WidgetList) DeepCopyObject() runtime.Object { panic("the cluster has no need to copy a list") }

func widget(name string) *Widget {
	return &Widget{TypeMeta: metav1.TypeMeta{APIVersion: "example.com/v1", Kind: "Widget"}, ObjectMeta: named(name)}
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func key(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: name}
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(name)}
}

func template(image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "db"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}},
	}
}

func pod(name, image string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named(name), Spec: template(image).Spec}
}

func deployment(name string, replicas int32) *appsv1.Deployment {
	t := template("db:1")
	return &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: t.Labels}, Template: t,
	}}
}

func statefulSet(name string, replicas int32) *appsv1.StatefulSet {
	t := template("db:1")
	return &appsv1.StatefulSet{ObjectMeta: named(name), Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: t.Labels}, Template: t,
	}}
}

func runsBadImage(pod *corev1.Pod) bool {
	return strings.HasSuffix(pod.Spec.Containers[0].Image, "bad")
}

func isReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

// reread replaces obj with what the cluster holds.
func reread[T reconcilekit.Object](t testing.TB, c reconcilekit.Reader, obj T) T {
	t.Helper()
	require.NoError(t, c.Get(t.Context(), types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, obj))
	return obj
}

// apply updates obj with a change, and lets the stand-ins do what needs no time.
func apply(t testing.TB, c *reconciletest.Cluster, obj reconcilekit.Object, change func()) {
	t.Helper()
	reread(t, c, obj)
	change()
	require.NoError(t, c.Update(t.Context(), obj))
	require.NoError(t, c.Advance(t.Context(), 0))
	reread(t, c, obj)
}

func pods(t testing.TB, c reconcilekit.Reader) []corev1.Pod {
	t.Helper()
	var list corev1.PodList
	require.NoError(t, c.List(t.Context(), "", nil, &list))
	return list.Items
}

func images(t testing.TB, c reconcilekit.Reader) (all []string) {
	t.Helper()
	for _, pod := range pods(t, c) {
		all = append(all, pod.Spec.Containers[0].Image)
	}
	return all
}

func texts(writes []reconciletest.Write) (lines []string) {
	for _, w := range writes {
		lines = append(lines, w.String())
	}
	return lines
}
