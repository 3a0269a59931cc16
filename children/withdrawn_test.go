package children_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestNoPodKeepsDataThatWasWithdrawnBeforeItsSetWasTold(t *testing.T) {
	t.Run("ConfigMap", func(t *testing.T) {
		testWithdrawn(t, func(data string) object { return configMap("c", "k", data) }, corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "c"}}})
	})
	t.Run("Secret", func(t *testing.T) {
		testWithdrawn(t, func(data string) object { return secret("c", data) }, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "c"}}})
	})
}

func testWithdrawn(t *testing.T, source func(data string) object, from corev1.EnvFromSource) {
	for name, c := range map[string]struct {
		set      string
		starts   bool     // a pod does, while the operator is down
		unseen   []string // is stored before the revert
		refused  bool     // the new data is, for a while
		edited   bool     // someone else stores the new data
		restarts bool
	}{
		"a pool's pod is replaced":           {set: "pools", starts: true, restarts: true},
		"a staged pool's pod is replaced":    {set: "staged pools", starts: true, restarts: true},
		"an instance's container restarts":   {set: "an instance set", starts: true, restarts: true},
		"other data follows":                 {set: "pools", starts: true, unseen: []string{"newer"}, restarts: true},
		"no pod of a pool starts":            {set: "pools"},
		"no instance starts":                 {set: "an instance set"},
		"the new data was never stored":      {set: "pools", starts: true, refused: true},
		"nor was it, and other data follows": {set: "pools", starts: true, refused: true, unseen: []string{"newer"}},
		"someone's edit is put back":         {set: "pools", edited: true},
	} {
		t.Run(name, func(t *testing.T) {
			w, template := newWorld(t), deployment("db", "db").Spec.Template
			template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{from}
			run := func(data string) (digest string) {
				config := source(data)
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

			require.NoError(t, w.Advance(t.Context(), time.Minute))
			switch {
			case c.edited:
				patch, err := json.Marshal(source("new"))
				require.NoError(t, err)
				require.NoError(t, w.Patch(t.Context(), source("new"), types.MergePatchType, patch))
			case c.refused:
				refuses := true
				w.AddWebhook(func(obj, _ reconcilekit.Object) error {
					if refuses && obj.GetName() == "c" {
						return errors.New("denied by policy")
					}
					return nil
				})
				_, err := w.try(w, of(source("new"))...)
				require.Error(t, err)
				refuses = false
			default:
				w.sync(of(source("new"))...)
			}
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
				w.sync(of(source(data))...)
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

// Its UID is beside them, so a hash of its data or of a digest could be tried against guesses.
func TestASecretsAnnotationsSayNothingOfItsData(t *testing.T) {
	after := func(passwords ...string) map[string]string {
		owner := custom("Shop", "prod", "shop", `{}`)
		owner.SetUID("shop")
		w := worldOf(t, owner)
		for i, password := range passwords {
			w.settle(of(secret("c", password))...)
			pod := &corev1.Pod{ObjectMeta: named(fmt.Sprint("p", i)), Spec: deployment("db", "db").Spec.Template.Spec}
			pod.Annotations, pod.Spec.ImagePullSecrets = map[string]string{children.DigestAnnotation: password}, []corev1.LocalObjectReference{{Name: "c"}}
			require.NoError(t, w.Create(t.Context(), pod))
		}
		var stored corev1.Secret
		require.NoError(t, w.Get(t.Context(), types.NamespacedName{Namespace: named("c").Namespace, Name: "c"}, &stored))
		return stored.Annotations
	}
	assert.Equal(t, after("a", "b", "c", "b"), after("d", "e", "f", "g"))
}

// A pod has read a Secret's data of which its set was never told.
func withdrawnSecretStory() story {
	old := secret("c", "old")
	return story{
		furnish: func(*world) {},
		play: func(w *world) {
			plain, err := w.settle(of(old)...).Digest(old)
			require.NoError(w.t, err)
			pod := &corev1.Pod{ObjectMeta: named("p"), Spec: deployment("db", "db").Spec.Template.Spec}
			pod.Annotations, pod.Spec.ImagePullSecrets = map[string]string{children.DigestAnnotation: plain}, []corev1.LocalObjectReference{{Name: "c"}}
			require.NoError(w.t, w.Create(w.t.Context(), pod))
			w.settle(of(secret("c", "new"))...)
			w.settle(of(old)...)
		},
		check: func(w *world) {
			plain, err := children.Digest(get(w, old))
			require.NoError(w.t, err)
			digest, err := w.silent(of(old)...).Digest(old)
			require.NoError(w.t, err)
			assert.NotEqual(w.t, plain, digest)
		},
	}
}

// The same, of a ConfigMap.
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
