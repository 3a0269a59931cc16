package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

func TestAPinnedCanaryProvesNothing(t *testing.T) {
	type edit = func(*world)
	template := func(image, log string) edit {
		return func(w *world) {
			w.editPod(func(pod *corev1.PodTemplateSpec) {
				pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Env[0].Value = image, log
			})
		}
	}
	pin := func(i int, image string) edit { return func(w *world) { w.pool(i).Patch = imagePatch(image) } }
	unpin := func(i int) edit { return func(w *world) { w.pool(i).Patch = nil } }
	pinLog := func(log string) edit {
		return func(w *world) {
			w.pool(2).Patch = rawPatch(`{"spec":{"template":{"spec":{"containers":[{"name":"main","env":[{"name":"LOG","value":"` + log + `"}]}]}}}}`)
		}
	}
	mandatory := func(w *world) {
		w.set.Spec.RolloutStrategy.ProgressivePerGroup.MandatoryDecisionGroups = []rollout.GroupKey{{GroupName: "canary"}}
	}
	second := func(w *world) { w.set.Spec.RolloutStrategy.Groups[0].Pools = []string{"b", "canary"} }
	settle, pinned, next := (*world).settle, pin(2, "web:1"), template("web:2", "info")
	for name, test := range map[string]struct {
		story []edit
		want  string // the image and LOG of pool a
		held  bool
	}{
		"its image is pinned":           {[]edit{pinned, settle, next}, "web:1 info", true},
		"in the same edit":              {[]edit{pinned, next}, "web:1 info", true},
		"it is mandatory":               {[]edit{mandatory, pinned, next}, "web:1 info", true},
		"it takes all but the image":    {[]edit{pinned, template("web:2", "debug")}, "web:1 info", true},
		"it overrides the only change":  {[]edit{pinLog("warn"), settle, template("web:1", "debug")}, "web:1 info", true},
		"an older template comes back":  {[]edit{template("web:3", "info"), settle, next, settle, pin(2, "web:2"), settle, template("web:1", "info")}, "web:2 info", true},
		"or the one just before":        {[]edit{next, settle, pin(2, "web:2"), settle, template("web:1", "info")}, "web:1 info", false},
		"the pin is removed":            {[]edit{pinned, next, settle, unpin(2)}, "web:2 info", false},
		"the image is not what changes": {[]edit{pin(2, "web:arm"), settle, template("web:1", "debug")}, "web:1 debug", false},
		"it had the new image first":    {[]edit{pin(2, "web:2"), settle, next}, "web:2 info", false},
		"it had the new value first":    {[]edit{pinLog("debug"), settle, template("web:1", "debug")}, "web:1 debug", false},
		"another pool's patch is added": {[]edit{pin(2, "web:arm"), settle, pin(0, "web:2")}, "web:2 info", false},
		"another pool's patch goes":     {[]edit{pin(2, "web:arm"), pin(0, "web:2"), settle, unpin(0)}, "web:1 info", false},
		"a second canary takes it":      {[]edit{mandatory, second, pinned, next}, "web:2 info", false},
		"a second canary fails on it":   {[]edit{mandatory, second, pinned, template("web:bad", "info")}, "web:1 info", false},
		"a revert": {[]edit{pin(2, "web:arm"), settle, second, func(w *world) {
			w.NeverReady(func(pod *corev1.Pod) bool {
				return pod.Spec.Containers[0].Image == "web:2" && pod.Labels[pool.PoolLabel] == "a"
			})
		}, next, settle, func(w *world) { w.set.Spec.RolloutStrategy = canaryFirst("") }, template("web:1", "info")}, "web:1 info", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := stagedWorld(t, poolsync.Deployment, canaryFirst(""), "a", "b", "canary")
			for _, step := range append(test.story, settle) {
				w.set.Status = adapter.YurtAppSetStatus{}
				step(w)
			}
			assert.Equal(t, test.want, w.container("a").Image+" "+w.container("a").Env[0].Value)
			assert.Equal(t, test.held, w.condition(rollout.ConditionHalted) == "True/"+rollout.ReasonNoCanary)
			if test.held {
				assert.Contains(t, w.message(rollout.ConditionHalted), `the settings of "canary" override`)
			}
		})
	}
}

func TestACanaryThatATweakPinsProvesNothing(t *testing.T) {
	image := func(name string) v1beta1.Tweaks {
		return v1beta1.Tweaks{ContainerImages: []v1beta1.ContainerImage{{Name: "main", TargetImage: name}}}
	}
	pin := v1beta1.WorkloadTweak{Pools: []string{"lyon"}, Tweaks: image("web:1")}
	for name, test := range map[string]struct {
		template string
		tweaks   []v1beta1.WorkloadTweak
		want     string
	}{
		"the template changes":       {"web:2", []v1beta1.WorkloadTweak{pin}, "web:1"},
		"a tweak for all changes":    {"web:1", []v1beta1.WorkloadTweak{{NodePoolSelector: &metav1.LabelSelector{}, Tweaks: image("web:2")}, pin}, "web:1"},
		"another pool's own changes": {"web:1", []v1beta1.WorkloadTweak{{Pools: []string{"oslo"}, Tweaks: image("web:2")}, pin}, "web:2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, func(spec *v1beta1.YurtAppSetSpec) {
				spec.RolloutStrategy = canaryFirst("")
				spec.RolloutStrategy.Groups[0].Pools = []string{"lyon"}
			})
			workload := &s.tweaked.Spec.Workload
			workload.WorkloadTemplate, workload.WorkloadTweaks = templateOf(poolsync.Deployment, podTemplate(test.template)), test.tweaks
			s.run()
			assert.Equal(t, "lyon=web:1 oslo="+test.want, s.images())
		})
	}
}
