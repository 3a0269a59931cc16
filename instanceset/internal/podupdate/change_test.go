package podupdate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

type template = corev1.PodTemplateSpec

func TestMethod(t *testing.T) {
	const edited, recreated = podupdate.InPlace, podupdate.Recreate
	image := func(name string) func(*template) { return func(p *template) { p.Spec.Containers[0].Image = name } }
	annotate := func(key string) func(*template) {
		return func(p *template) { p.Annotations = map[string]string{key: "1"} }
	}
	label := func(key string) func(*template) { return func(p *template) { p.Labels = map[string]string{key: "1"} } }
	tolerate := func(key string, effect corev1.TaintEffect) func(*template) {
		return func(p *template) {
			p.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: "Exists", Effect: effect}}
		}
	}
	env := func(p *template) { p.Spec.Containers[0].Env[0].Name = "B" }
	for name, c := range map[string]struct {
		edit     func(*template)
		policy   podupdate.Policy
		canDrain bool
		want     podupdate.Method
	}{
		"an image":                    {image("db:2"), "", false, recreated},
		"an image, behind a gate":     {image("db:2"), "", true, edited},
		"an image, by choice":         {image("db:2"), podupdate.PreferInPlace, false, edited},
		"an image, never in place":    {image("db:2"), podupdate.ReCreate, true, recreated},
		"another default pull policy": {image("example.com:5000/db"), "", true, recreated},
		"a digest":                    {image("db@sha256:01"), "", true, edited},
		"a sidecar's image":           {func(p *template) { p.Spec.InitContainers[0].Image = "proxy:2" }, "", true, recreated},
		"a variable":                  {env, podupdate.PreferInPlace, true, recreated},
		"a variable, strictly":        {env, podupdate.StrictInPlace, true, podupdate.Forbidden},
		"a label":                     {label("a"), "", false, edited},
		"a label behind a variable":   {label("mode"), "", false, recreated},
		"a label in a file":           {label("file"), "", false, edited},
		"a label in a subPath":        {label("fixed"), "", false, recreated},
		"a toleration":                {tolerate("spot", ""), "", false, edited},
		"one that admission shadows":  {tolerate(corev1.TaintNodeUnreachable, "NoExecute"), "", false, recreated},
		"one of everything":           {tolerate("", ""), "", false, recreated},
		"one for scheduling":          {tolerate("", "NoSchedule"), "", false, edited},
		"AppArmor":                    {annotate(corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix + "db"), "", false, recreated},
		"configHash":                  {annotate("example.com/configHash"), "", false, recreated},
		"a digest's key":              {annotate("secret-digest"), "", false, recreated},
		"hashicorp is no hash":        {annotate("consul.hashicorp.com/note"), "", false, edited},
		"a listed key":                {annotate("listed"), "", false, recreated},
	} {
		labelRef := func(key string) *corev1.ObjectFieldSelector {
			return &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + key + "']"}
		}
		from := &template{Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "proxy", Image: "proxy:1", RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways)}},
			Containers: []corev1.Container{{
				Name: "db", Image: "db:1", Env: []corev1.EnvVar{{Name: "A", ValueFrom: &corev1.EnvVarSource{FieldRef: labelRef("mode")}}},
				VolumeMounts: []corev1.VolumeMount{{Name: "file"}, {Name: "fixed", SubPath: "a"}},
			}},
		}}
		for _, name := range []string{"file", "fixed"} {
			files := &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{FieldRef: labelRef(name)}}}
			from.Spec.Volumes = append(from.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{DownwardAPI: files}})
		}
		to, pod := from.DeepCopy(), &corev1.Pod{}
		pod.Spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeUnreachable, Effect: "NoExecute", TolerationSeconds: ptr.To[int64](300)}}
		c.edit(to)
		assert.Equal(t, c.want, podupdate.Compare(from, to, []string{"listed"}).Method(c.policy, c.policy, pod, c.canDrain), name)
	}
}
