package children_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestNoPodKeepsDataThatWasWithdrawnBeforeItsSetWasTold(t *testing.T) {
	for name, c := range map[string]struct {
		set      string
		starts   bool     // a pod does, while the operator is down
		unseen   []string // is stored before the revert
		restarts bool
	}{
		"a pool's pod is replaced":         {set: "pools", starts: true, restarts: true},
		"a staged pool's pod is replaced":  {set: "staged pools", starts: true, restarts: true},
		"an instance's container restarts": {set: "an instance set", starts: true, restarts: true},
		"other data follows":               {set: "pools", starts: true, unseen: []string{"newer"}, restarts: true},
		"no pod of a pool starts":          {set: "pools"},
		"no instance starts":               {set: "an instance set"},
	} {
		t.Run(name, func(t *testing.T) {
			w, template := newWorld(t), deployment("db", "db").Spec.Template
			readingConfig("c", &template.Spec)
			run := func(data string) (digest string) {
				config := configMap("c", "k", data)
				w.runBeside(setSyncs[c.set], func(result children.Result) corev1.PodTemplateSpec {
					var err error
					digest, err = result.Digest(config)
					require.NoError(t, err)
					template.Annotations = map[string]string{children.DigestAnnotation: digest}
					return *template.DeepCopy()
				}, config)
				return digest
			}
			run("first")
			old := run("old")

			w.sync(of(configMap("c", "k", "new"))...)
			require.NoError(t, w.Advance(t.Context(), time.Minute))
			switch pod := w.pods()[0]; {
			case c.starts && c.set == "an instance set":
				pod.Status.ContainerStatuses[0].State.Running.StartedAt.Time = w.Clock().Now()
				require.NoError(t, w.UpdateStatus(t.Context(), &pod))
			case c.starts:
				w.remove(&pod)
			}
			require.NoError(t, w.Settle(t.Context(), nil))
			require.NoError(t, w.Advance(t.Context(), time.Hour))
			for _, data := range c.unseen {
				w.sync(of(configMap("c", "k", data))...)
			}

			before, created := len(w.pods()), map[types.UID]bool{}
			w.Watch(func(write reconciletest.Write) {
				if write.Kind == "Pod" && write.Verb == reconciletest.Create {
					created[write.After().GetUID()] = true
				}
			})
			reverted := run("old")
			assert.Equal(t, c.restarts, reverted != old)
			assert.Equal(t, reverted, run("old"), "it lasts")
			require.Len(t, w.pods(), before)
			for _, pod := range w.pods() {
				assert.Equal(t, c.restarts, created[pod.UID], pod.Name)
			}
		})
	}
}

// A pod has read data of which its set was never told.
func withdrawnStory() story {
	old := configMap("c", "k", "old")
	plain, _ := children.Digest(old)
	return story{
		furnish: func(*world) {},
		play: func(w *world) {
			w.settle(of(old)...)
			w.settle(of(configMap("c", "k", "new"))...)
			pod := &corev1.Pod{ObjectMeta: named("p"), Spec: deployment("db", "db").Spec.Template.Spec}
			pod.Annotations = map[string]string{children.DigestAnnotation: plain}
			readingConfig("c", &pod.Spec)
			require.NoError(w.t, w.Create(w.t.Context(), pod))
			w.settle(of(old)...)
		},
		check: func(w *world) {
			digest, err := w.silent(of(old)...).Digest(old)
			require.NoError(w.t, err)
			assert.NotEqual(w.t, plain, digest)
		},
	}
}
