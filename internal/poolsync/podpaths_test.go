package poolsync_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poddefaults"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

type podEdit = func(*corev1.PodSpec)

func (w *world) editSpec(poolName string, edit podEdit) {
	w.edit(poolName, func(_ reconcilekit.Object, parts pool.Parts) { edit(&parts.Template.Spec) })
}

func (w *world) askFor(image string, edits ...podEdit) {
	w.editPod(func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Image = image
		applyAll(&pod.Spec, edits...)
	})
}

func applyAll(pod *corev1.PodSpec, edits ...podEdit) {
	for _, edit := range edits {
		if edit != nil {
			edit(pod)
		}
	}
}

func addProxy(pod *corev1.PodSpec) {
	pod.Containers = append(pod.Containers, corev1.Container{Name: "proxy", Image: "proxy:1"})
}

func addVariable(at int, name, value string) podEdit {
	return func(pod *corev1.PodSpec) {
		pod.Containers[0].Env = slices.Insert(pod.Containers[0].Env, at, corev1.EnvVar{Name: name, Value: value})
	}
}

func TestAnUpdateKeepsWhatOthersAddedToThePodSpec(t *testing.T) {
	volume := func(source corev1.VolumeSource) podEdit {
		return func(pod *corev1.PodSpec) {
			pod.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: source}}
			pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}}
		}
	}
	emptyDir, secret := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "key"}}
	limit := func(name corev1.ResourceName) podEdit {
		return func(pod *corev1.PodSpec) {
			resources := &pod.Containers[0].Resources
			if resources.Limits == nil {
				resources.Limits = corev1.ResourceList{}
			}
			resources.Limits[name] = resource.MustParse("1")
		}
	}
	probe := func(handler corev1.ProbeHandler) podEdit {
		return func(pod *corev1.PodSpec) { pod.Containers[0].LivenessProbe = &corev1.Probe{ProbeHandler: handler} }
	}
	exec, tcp := probe(corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"ping"}}}), probe(corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(1)}})
	patient := func(pod *corev1.PodSpec) { pod.Containers[0].LivenessProbe.TimeoutSeconds = 9 }
	account := func(name string) podEdit { return func(pod *corev1.PodSpec) { pod.ServiceAccountName = name } }
	oldAccount := func(name string) podEdit { return func(pod *corev1.PodSpec) { pod.DeprecatedServiceAccount = name } }

	// before and after are edits of the template, and theirs is one of the workload in between.
	for reason, c := range map[string]struct {
		before, theirs, after podEdit
		stays                 bool
	}{
		"a container":                  {theirs: addProxy, stays: true},
		"a variable, in its place":     {theirs: addVariable(1, "DEBUG", "1"), stays: true},
		"a volume and its mount":       {theirs: volume(emptyDir), stays: true},
		"a limit beside ours":          {before: limit("cpu"), theirs: limit("memory"), after: limit("cpu"), stays: true},
		"a setting of our probe":       {before: exec, theirs: patient, after: tcp, stays: true},
		"a service account":            {theirs: account("audit"), stays: true},
		"a pull policy":                {theirs: func(pod *corev1.PodSpec) { pod.Containers[0].ImagePullPolicy = corev1.PullAlways }, stays: true},
		"a group in the empty context": {theirs: func(pod *corev1.PodSpec) { pod.SecurityContext = &corev1.PodSecurityContext{FSGroup: ptr.To[int64](7)} }, stays: true},
		"our port for UDP": {stays: true, theirs: func(pod *corev1.PodSpec) {
			pod.Containers[0].Ports = append(pod.Containers[0].Ports, corev1.ContainerPort{ContainerPort: 8080, Protocol: corev1.ProtocolUDP})
		}},
		"a sidecar among the init containers": {stays: true, theirs: func(pod *corev1.PodSpec) {
			pod.InitContainers = []corev1.Container{{Name: "mesh", Image: "mesh:1", RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways)}}
		}},

		"a container that we had":          {before: addProxy},
		"a limit that we had":              {before: limit("cpu"), after: limit("memory")},
		"an account that we had":           {before: account("web")},
		"an account in its older spelling": {before: oldAccount("a"), after: oldAccount("b")},
		"the same, dropped":                {before: oldAccount("a")},
		"a variable that we come to set":   {theirs: addVariable(2, "DEBUG", "1"), after: addVariable(0, "DEBUG", "0")},
		"another source for our volume":    {before: volume(emptyDir), theirs: volume(secret), after: volume(emptyDir)},
		"another handler for our probe":    {before: exec, theirs: tcp, after: exec},
		"a setting of a probe that goes":   {before: exec, theirs: patient},
		"the default for the old image":    {after: func(pod *corev1.PodSpec) { pod.Containers[0].Image = "web:latest" }},
	} {
		t.Run(reason, func(t *testing.T) {
			forKinds(t, allKinds, func(t *testing.T, kind *pool.Kind) {
				w := newWorld(t, kind, "lyon")
				w.askFor("web:1", c.before)
				w.settle()
				w.editSpec("lyon", func(pod *corev1.PodSpec) { applyAll(pod, c.theirs) })
				for _, image := range []string{"web:2", "web:3"} {
					w.askFor(image, c.after)
					w.settle()

					want, got := podTemplate(image).Spec, w.parts("lyon").Template.Spec
					if applyAll(&want, c.after); c.stays {
						c.theirs(&want)
					}
					poddefaults.Template(&want)
					poddefaults.Template(&got)
					got.Affinity = nil
					assert.Equal(t, want, got)
				}
			})
		})
	}
}

func TestWhoseContainerItIsOutlastsEveryWrite(t *testing.T) {
	add := func(w *world) { w.editSpec("a", addProxy) }
	for reason, c := range map[string]struct {
		story func(*world)
		stays bool
	}{
		"a repair": {stays: true, story: func(w *world) {
			w.settle()
			w.editSpec("a", func(pod *corev1.PodSpec) { addProxy(pod); pod.Containers[0].Image = "web:evil" })
		}},
		"scaling": {stays: true, story: func(w *world) { w.settle(); add(w); w.pool(0).Replicas = ptr.To[int32](3) }},
		"a rollback to a copy": {stays: true, story: func(w *world) {
			w.pool(0).Patch = imagePatch("web:0")
			w.settle()
			add(w)
			w.settle()
			w.NeverReady(failsIn("a", "web:bad"))
			w.set.Spec.RolloutStrategy, w.pool(0).Patch = rollingBack(), imagePatch("web:bad")
			w.settle()
			require.Equal(w.t, "a=web:0 canary=web:1", w.images())
			w.pool(0).Patch = nil
		}},
		"a stamp that does not say": {stays: true, story: func(w *world) {
			w.settle()
			w.edit("a", func(obj reconcilekit.Object, parts pool.Parts) {
				obj.GetAnnotations()[stampKey] = regexp.MustCompile(`pod-spec=\S+`).ReplaceAllString(obj.GetAnnotations()[stampKey], "")
				addProxy(&parts.Template.Spec)
			})
		}},
		"added since it was adopted": {stays: true, story: func(w *world) {
			w.runPlain()
			w.pool(0).Adopt = plainName
			w.settle()
			w.editPlain(addProxy)
			w.pool(0).Replicas = ptr.To[int32](3)
		}},
		"it was adopted with it": {story: func(w *world) {
			w.runPlain(func(_ reconcilekit.Object, parts pool.Parts) { addProxy(&parts.Template.Spec) })
			w.pool(0).Adopt = plainName
		}},
		"a webhook's, which the new pods do not ask for": {story: func(w *world) {
			w.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if pod := w.kind.Parts(obj).Template; pod != nil && len(pod.Spec.Containers) == 1 && strings.HasSuffix(pod.Spec.Containers[0].Image, ":1") {
					addProxy(&pod.Spec)
				}
				return nil
			})
			w.settle()
			w.pool(0).Replicas = ptr.To[int32](3)
		}},
		"ours, brought back by kubectl rollout undo": {story: func(w *world) {
			w.askFor("web:1", addProxy)
			w.settle()
			old := w.parts("a").Template
			w.askFor("web:1")
			w.settle()
			w.edit("a", func(_ reconcilekit.Object, parts pool.Parts) { *parts.Template = *old })
		}},
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t, poolsync.StatefulSet, "a", "canary")
			c.story(w)
			w.settle()
			w.setImage("web:2")
			w.settle()
			for _, obj := range list(t, w, w.kind) {
				containers := w.kind.Parts(obj).Template.Spec.Containers
				assert.Equal(t, "web:2", containers[0].Image)
				assert.Equal(t, c.stays && obj.GetLabels()[pool.PoolLabel] == "a", len(containers) == 2, obj.GetName())
			}
		})
	}
}

func (w *world) editPlain(edit podEdit) {
	obj := w.plain()
	edit(&w.kind.Parts(obj).Template.Spec)
	require.NoError(w.t, w.Update(ctx, obj))
}
