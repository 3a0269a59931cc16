package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestAnUndoneTemplateIsOursAgain(t *testing.T) {
	for name, set := range map[string]func(*corev1.PodSpec){
		"a ServiceAccount": func(p *corev1.PodSpec) { p.ServiceAccountName = "old" },
		"a volume": func(p *corev1.PodSpec) {
			p.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
			p.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}}
		},
		"arguments": func(p *corev1.PodSpec) { p.Containers[0].Args = []string{"-old"} },
		"a container": func(p *corev1.PodSpec) {
			p.Containers = append(p.Containers, corev1.Container{Name: "old", Image: "old"})
		},
		"what is defaulted": func(p *corev1.PodSpec) { p.Containers[0].ImagePullPolicy = corev1.PullIfNotPresent },
	} {
		t.Run(name, func(t *testing.T) {
			w, app := newWorld(t), deployment("app", "app:2")
			var revisions []*appsv1.Deployment
			for _, image := range []string{"app:1", "app:2"} {
				w.settle(of(with(deployment("app", image), func(d *appsv1.Deployment) { set(&d.Spec.Template.Spec) }))...)
				w.edit(app, `{"spec":{"template":{"metadata":{"labels":{"team":"theirs"}}}}}`)
				revisions = append(revisions, get(w, app))
			}
			w.settle(of(app)...)
			w.silent(of(app)...)
			ours := get(w, app).Spec.Template
			assert.Equal(t, "theirs", ours.Labels["team"])
			for i, revision := range []int{1, 1, 0, 1, 0} {
				undone := get(w, app)
				undone.Spec.Template = revisions[revision].Spec.Template
				if i > 2 { // as for a Deployment, whose ReplicaSets have its annotations
					undone.Annotations = revisions[revision].Annotations
				}
				require.NoError(t, w.Update(t.Context(), undone))
				w.settle(of(app)...)
				w.silent(of(app)...)
				assert.Equal(t, ours, get(w, app).Spec.Template, "revision %d", revision)
			}
		})
	}
}

func TestAFieldThatWeOnceSetMayBecomeSomeoneElses(t *testing.T) {
	w, app := newWorld(t), deployment("app", "app:1")
	w.settle(of(with(deployment("app", "app:1"), func(d *appsv1.Deployment) { d.Spec.Template.Spec.ServiceAccountName = "old" }))...)
	w.settle(of(app)...)
	w.edit(app, `{"spec":{"template":{"spec":{"serviceAccountName":"theirs"}}}}`)
	w.settle(of(app)...)
	assert.Equal(t, "theirs", get(w, app).Spec.Template.Spec.ServiceAccountName)
}
