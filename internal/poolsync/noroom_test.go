package poolsync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/reconcilekit/reconcilekit/internal/poolsync"
)

func TestAPoolWithNoRoomForAnUpdateRollsNothingBack(t *testing.T) {
	image := func(w *world) { w.setImage("web:2") }
	larger := func(w *world) {
		w.askFor("web:2", func(pod *corev1.PodSpec) {
			pod.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
		})
	}
	for name, test := range map[string]struct {
		full string
		edit func(*world)
		want string // or "" for a rollback
	}{
		"the pods ask for what they did":          {"canary", image, "a=web:1 b=web:1 canary=web:2"},
		"they ask for more, and worked elsewhere": {"a", larger, "a=web:2 b=web:1 canary=web:2"},
		"they ask for more, and may fit nowhere":  {"canary", larger, ""},
		"the pool's own patch asks for more": {"a", func(w *world) {
			image(w)
			w.pool(0).Patch = rawPatch(`{"spec":{"template":{"spec":{"nodeSelector":{"disk":"sdd"}}}}}`)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := stagedWorld(t, poolsync.Deployment, rollingBack(), "a", "b", "canary")
			room := map[string]int{test.full: 2}
			w.limit(room)
			test.edit(w)
			w.runFor(15)
			if test.want == "" {
				w.requireRolledBack("a=web:1 b=web:1 canary=web:1")
				return
			}
			assert.Equal(t, test.want, w.images())
			assert.Equal(t, 6, w.serving()[""])
			assert.Contains(t, w.condition("Stalled"), "True/")

			clear(room)
			w.limit(room)
			w.runFor(5)
			assert.Equal(t, "a=web:2 b=web:2 canary=web:2", w.images())
			assert.Equal(t, "True/Ready", w.condition("Ready"))
		})
	}
}

func TestLargerPodsThatFindNoRoomAreTriedInAnotherPool(t *testing.T) {
	for name, test := range map[string]struct {
		full  []string
		image string
		want  string // or "" for a rollback
	}{
		"where they work":        {[]string{"a"}, "web:2", "a=web:2 b=web:2 c=web:2"},
		"where they fail":        {[]string{"a"}, "web:bad", ""},
		"and in no more than it": {[]string{"a", "b"}, "web:2", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := stagedWorld(t, poolsync.Deployment, oneByOne(true), "a", "b", "c")
			room, untouched := map[string]int{}, w.pods("c")
			for _, name := range test.full {
				room[name] = 2
			}
			w.limit(room)
			fewest := w.fewestServing()
			w.askFor(test.image, func(pod *corev1.PodSpec) {
				pod.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
			})
			w.runFor(20)
			assert.Equal(t, 6, fewest())
			if test.want == "" {
				w.requireRolledBack("a=web:1 b=web:1 c=web:1")
				assert.Equal(t, untouched, w.pods("c"))
				return
			}
			assert.Equal(t, test.want, w.images())

			clear(room)
			w.limit(room)
			w.runFor(5)
			assert.Equal(t, test.want, w.images())
			assert.Equal(t, "True/Ready", w.condition("Ready"))
		})
	}
}
