package podupdate

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSchedulesAlike(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*corev1.PodTemplateSpec)
		want bool
	}{
		"an image":      {func(t *corev1.PodTemplateSpec) { t.Spec.Containers[0].Image = "db:2" }, true},
		"an annotation": {func(t *corev1.PodTemplateSpec) { t.Annotations = map[string]string{"a": "b"} }, true},
		"a label":       {func(t *corev1.PodTemplateSpec) { t.Labels = map[string]string{"a": "b"} }, false},
		"a toleration":  {func(t *corev1.PodTemplateSpec) { t.Spec.Tolerations = []corev1.Toleration{{Key: "a"}} }, false},
		"resources": {func(t *corev1.PodTemplateSpec) {
			t.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": {}}
		}, false},
	} {
		before := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "db", Image: "db:1"}}}}
		after := before.DeepCopy()
		c.edit(after)
		require.Equal(t, c.want, SchedulesAlike(before, after), name)
		require.Equal(t, "db:1", before.Spec.Containers[0].Image)
	}
}

func TestTheStartOfAPod(t *testing.T) {
	made := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	placed, ran := made.Add(time.Hour), made.Add(2*time.Hour)
	for name, c := range map[string]struct {
		lastEnd        string
		startup        *corev1.Probe
		started        bool
		since, allowed time.Time
	}{
		"it waited for a node": {since: placed},
		"it crashed":           {lastEnd: "Error", since: placed},
		"its node went down":   {lastEnd: "Unknown", since: ran},
		"a startup probe":      {startup: &corev1.Probe{InitialDelaySeconds: 60, PeriodSeconds: 10, FailureThreshold: 354}, since: placed, allowed: ran.Add(time.Hour)},
		"which has passed":     {startup: &corev1.Probe{PeriodSeconds: 10, FailureThreshold: 360}, started: true, since: placed},
		"which has no end":     {startup: &corev1.Probe{PeriodSeconds: math.MaxInt32, FailureThreshold: math.MaxInt32}, since: placed, allowed: ran.Add(1 << 31 * time.Second)},
	} {
		status := corev1.ContainerStatus{Name: "db", Started: &c.started, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(ran)}}}
		if c.lastEnd != "" {
			status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: c.lastEnd}
		}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(made)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "db", StartupProbe: c.startup}}},
			Status:     corev1.PodStatus{StartTime: &metav1.Time{Time: placed}, ContainerStatuses: []corev1.ContainerStatus{status}},
		}
		require.Equal(t, c.since, StartedAt(pod), name)
		require.Equal(t, c.allowed, ProbesAllow(pod), name)
	}
}
