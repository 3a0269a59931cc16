package podupdate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

type template = corev1.PodTemplateSpec

func TestMethod(t *testing.T) {
	image := func(p *template) { p.Spec.Containers[0].Image = "db:2" }
	env := func(p *template) { p.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A"}} }
	for name, c := range map[string]struct {
		edit   func(*template)
		policy podupdate.Policy
		want   podupdate.Method
	}{
		"an image":            {image, "PreferInPlace", podupdate.InPlace},
		"an image, recreated": {image, "ReCreate", podupdate.Recreate},
		"a variable":          {env, "PreferInPlace", podupdate.Recreate},
		"a variable, strict":  {env, "StrictInPlace", podupdate.Forbidden},
		"a label":             {func(p *template) { p.Labels = map[string]string{"a": "b"} }, "", podupdate.InPlace},
		"a toleration":        {func(p *template) { p.Spec.Tolerations = []corev1.Toleration{{Key: "a"}} }, "", podupdate.InPlace},
		"a restart":           {func(p *template) { p.Annotations = map[string]string{"kubeblocks.io/restart": "now"} }, "", podupdate.Recreate},
	} {
		from := &template{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "db", Image: "db:1"}}}}
		to := from.DeepCopy()
		c.edit(to)
		assert.Equal(t, c.want, podupdate.Compare(from, to).Method(c.policy, c.policy, &corev1.Pod{}), name)
	}
}
