package children_test

import (
	"errors"
	"flag"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

var release = flag.String("store", "", "add files that begin with this name to testdata/stored, for a release that stores something new")

// A story leaves a cluster, and checks what a later process makes of that. Furnish is for both.
type story struct{ furnish, play, check func(w *world) }

// The stories are played on every run, so that the flag still works when it is needed.
func TestStoringThisRelease(t *testing.T) {
	for name, s := range map[string]story{
		"settled": settledStory(), "waiting": waitingStory(), "renamed": renamedStory(), "spent": spentStory(), "jobs": jobsStory(),
		"undone": undoneStory(), "dropped": droppedStory(), "retiring": retiringStory(), "marked": markedStory(), "previewed": previewedStory(),
		"replacing": replacingStory(), "withdrawn": withdrawnStory(), "abandoned": abandonedStory(), "stuck": stuckStory(), "edited": editedStory(),
		"rotated": withdrawnSecretStory(),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			s.furnish(w)
			s.play(w)
			clusters := [][]*unstructured.Unstructured{w.stored()}
			if *release != "" {
				casefile.Add(t, "testdata/stored/"+*release+"-"+name+".jsonl", clusters[0])
			}
			files, err := filepath.Glob("testdata/stored/*-" + name + ".jsonl")
			require.NoError(t, err)
			require.NotEmpty(t, files)
			for _, file := range files {
				clusters = append(clusters, casefile.Read[*unstructured.Unstructured](t, file))
			}
			for _, stored := range clusters {
				var objects []object
				for _, obj := range stored {
					objects = append(objects, obj)
				}
				later := worldOf(t, objects[0], objects[1:]...)
				s.furnish(later)
				s.check(later)
			}
		})
	}
}

// stored returns the owner, its children and its marker.
func (w *world) stored() []*unstructured.Unstructured {
	all := []*unstructured.Unstructured{get(w, w.owner).(*unstructured.Unstructured)}
	for _, kind := range []string{
		"v1/ConfigMap", "v1/Secret", "v1/Service", "v1/ServiceAccount", "v1/PersistentVolumeClaim", "apps/v1/Deployment", "batch/v1/Job",
		"autoscaling/v2/HorizontalPodAutoscaler", "networking.k8s.io/v1/Ingress", "example.com/v1/Widget",
		"rbac.authorization.k8s.io/v1/Role", "rbac.authorization.k8s.io/v1/RoleBinding", "rbac.authorization.k8s.io/v1/ClusterRole",
	} {
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": path.Dir(kind), "kind": path.Base(kind) + "List"}}
		require.NoError(w.t, w.List(w.t.Context(), "", children.ChildSelector(), list))
		for _, obj := range list.Items {
			all = append(all, &obj)
		}
	}
	for _, marker := range w.markers() {
		obj := parse(`{"apiVersion":"v1","kind":"ConfigMap"}`)
		obj.SetNamespace(marker.GetNamespace())
		obj.SetName(marker.GetName())
		all = append(all, get(w, obj))
	}
	return all
}

func settledStory() story {
	want := storedList()
	want[5].Object.SetLabels(map[string]string{"app.kubernetes.io/instance": "shop"})
	return story{
		furnish: func(w *world) { w.opts.Name = "main"; w.AddWebhook(mirror) },
		play:    func(w *world) { w.publish(w.settle(want...)) },
		check: func(w *world) {
			assert.Equal(w.t, metav1.ConditionTrue, w.silent(want...).Condition.Status)
			w.replaceOwner()
			w.edit(want[5].Object, `{"metadata":{"finalizers":null}}`)
			w.remove(want[5].Object)
			assert.Equal(w.t, children.ReasonLost, w.sync(want...).Children[5].Reason, "the PVC was bound")
		},
	}
}

func waitingStory() story {
	want, seed := storedWaitingList(), job("seed", "")
	return story{
		furnish: func(w *world) {
			w.NeverReady(isBad)
			w.AddWebhook(func(obj, old object) error {
				if obj.GetName() == seed.Name {
					return forceTTL(obj, old)
				}
				return nil
			})
		},
		play: func(w *world) {
			w.release(slices.Concat(migrated("1"), site{}.children(), want[len(want)-2:]), jobPassed)
			w.edit(deployment("app", ""), `{"spec":{"replicas":3}}`)
			w.report(seed, jobPassed)
			w.release(want, jobFailed)
			w.remove(seed)
			w.edit(job("migrate", ""), `{"spec":{"ttlSecondsAfterFinished":600}}`)
			w.publish(w.settle(want...))
		},
		check: checkWaiting,
	}
}

func renamedStory() story {
	old, renamed := deployment("app", ""), migrated("2")[:2]
	renamed[1].Object.SetName("shop")
	return story{
		furnish: func(*world) {},
		play: func(w *world) {
			w.release(migrated("1")[:2], jobPassed)
			w.release(renamed, jobFailed)
			w.remove(old)
			w.publish(w.settle(renamed...))
		},
		check: func(w *world) {
			w.silent(renamed...)
			w.remove(old)
			w.sync(renamed...)
			assert.Equal(w.t, "app:1", get(w, old).Spec.Template.Spec.Containers[0].Image)
		},
	}
}

// The Deployment has rolled out the second configuration, and is refused once the third is stored.
func spentStory() story {
	app := deployment("app", "app:1")
	on := func(version string) []children.Child {
		config := configMap("config", "v", version)
		return []children.Child{{Object: config}, {Object: app, RestartOn: []object{config}}}
	}
	return story{
		furnish: func(*world) {},
		play: func(w *world) {
			w.settle(on("1")...)
			w.settle(on("2")...)
			w.persist(w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Verb == reconciletest.Patch && call.Key.Name == app.Name { // though its dry run has passed
					return refuseByName(configMap("refused"), nil)
				}
				return do()
			}), on("3")...)
		},
		check: func(w *world) {
			for _, version := range []string{"2", "1"} {
				w.settle(on(version)...)
				assert.Regexp(w.t, "-2$", get(w, app).Spec.Template.Annotations[children.DigestAnnotation], version)
			}
		},
	}
}

// The Deployment has dropped a variable, which an undo then brings back.
func undoneStory() story {
	return story{
		furnish: func(*world) {},
		play: func(w *world) {
			w.settle(of(withEnv("A", "B"))...)
			w.settle(of(withEnv("A"))...)
		},
		check: func(w *world) {
			app := get(w, withEnv())
			app.Spec.Template.Spec.Containers[0].Env = withEnv("A", "B").Spec.Template.Spec.Containers[0].Env
			require.NoError(w.t, w.Update(w.t.Context(), app))
			w.settle(of(withEnv("A"))...)
			assert.Len(w.t, get(w, app).Spec.Template.Spec.Containers[0].Env, 1)
		},
	}
}

// The schema lacked a field, and has it now.
func droppedStory() story {
	want := of(widget(`{"pruned":1}`))
	return story{
		furnish: func(*world) {},
		play: func(w *world) {
			w.AddWebhook(mirror)
			w.sync(want...)
		},
		check: func(w *world) {
			w.silent(want...)
			w.settle(want...)
			assert.JSONEq(w.t, `{"pruned":1}`, w.field(widget("{}"), "spec"))
		},
	}
}

// The old pods of a renamed ServiceAccount have yet to stop.
func retiringStory() story {
	want := runningAs("new", "app", nil)
	return story{
		furnish: func(*world) {},
		play: func(w *world) {
			w.settle(runningAs("old", "app", ptr.To[int64](600))...)
			for range 20 {
				w.sync(want...)
				require.NoError(w.t, w.Advance(w.t.Context(), time.Second))
			}
		},
		check: func(w *world) {
			start := w.Clock().Now()
			w.settle(want...)
			assert.False(w.t, w.has(account("old")))
			assert.Greater(w.t, w.Clock().Now().Sub(start), 9*time.Minute)
		},
	}
}

// No child has an owner reference.
func markedStory() story {
	want := of(clusterRole("r"))
	return story{
		furnish: func(*world) {},
		play:    func(w *world) { w.settle(want...) },
		check: func(w *world) {
			w.silent(want...)
			require.NoError(w.t, w.DeleteWith(w.t.Context(), get(w, w.owner), metav1.DeletePropagationOrphan))
			require.NoError(w.t, w.Settle(w.t.Context(), nil))
			w.settle(want...)
			assert.True(w.t, w.has(want[0].Object))
		},
	}
}

// The marker's list and places are all that will lead to the children, once the owner's finalizer is forced off.
func abandonedStory() story {
	want := of(clusterRole("r"), in("other", configMap("a")))
	return story{
		furnish: func(w *world) { w.opts.Name = "main" },
		play:    func(w *world) { w.settle(want...) },
		check: func(w *world) {
			w.silent(want...)
			w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
			w.remove(w.owner)
			require.NoError(w.t, w.Settle(w.t.Context(), nil))
			require.NoError(w.t, children.ReleaseMarkers(w.t.Context(), w, w.owner.GetObjectKind().GroupVersionKind(), ""))
			assert.False(w.t, w.has(want[0].Object) || w.has(want[1].Object))
			assert.Empty(w.t, w.markers())
		},
	}
}

// A migration that reads previews has failed.
func previewedStory() story {
	plain := func(*children.Child, []object) {}
	want := sharing("2", "b", plain)
	return story{
		furnish: func(*world) {},
		play: func(w *world) {
			w.release(sharing("1", "a", plain), jobPassed)
			w.release(want, jobFailed)
		},
		check: func(w *world) {
			w.silent(want...)
			assert.Equal(w.t, "1 a, 2 b", w.configuration()+", "+w.migrationReads())
		},
	}
}

// The successor of a workload under an autoscaler is stuck.
func replacingStory() story {
	want := of(deployment("next", "bad"), autoscaler("next", "next"))
	return story{
		furnish: func(w *world) { w.NeverReady(isBad) },
		play: func(w *world) {
			w.settle(of(deployment("web", "web:1"), autoscaler("web", "web"))...)
			w.settle(want...)
		},
		check: func(w *world) {
			w.silent(want...)
			w.edit(deployment("web", ""), `{"spec":{"replicas":6}}`)
			w.sync(want...)
			assert.Equal(w.t, "6", w.field(want[0].Object, "spec", "replicas"))
		},
	}
}

// One Job is being stopped for its successor, one was refused, and the create of one had no answer.
func jobsStory() story {
	running, unanswered := job("migrate", "db:2"), job("unanswered", "db:2")
	want := append(of(job("refused", "db:2"), unanswered), children.Child{Object: running, Recreate: true})
	return story{
		furnish: func(w *world) { w.AddWebhook(refuseByName) },
		play: func(w *world) {
			w.sync(of(job("migrate", "db:1"))...)
			w.report(running, `{"active":1}`)
			result, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Verb == reconciletest.Create && call.Key.Name == unanswered.Name {
					return errors.New("it has timed out")
				}
				return do()
			}), want...)
			require.Error(w.t, err)
			w.publish(result)
		},
		check: func(w *world) {
			result, _ := w.try(w, want...) // one is still refused
			assert.True(w.t, w.has(unanswered) && !w.runs(unanswered), "it may have run")
			assert.Equal(w.t, "it is recreated once its pods have stopped", result.Children[2].Message)
		},
	}
}

func stuckStory() story {
	return story{
		furnish: func(w *world) {
			w.NeverReady(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "app:bad" })
		},
		play: func(w *world) {
			w.release(configured("1", "a"), jobPassed)
			w.release(configured("bad", "b"), jobPassed)
		},
		check: func(w *world) {
			w.sync(configured("1", "a")...)
			assert.Equal(w.t, "1 a", w.configuration())
		},
	}
}

func editedStory() story {
	login, migrate := secret("login", ""), job("migrate", "db:2")
	want := []children.Child{after(migrate), after(secret("login", "2"), migrate)}
	return story{
		furnish: func(*world) {},
		play: func(w *world) {
			w.settle(of(secret("login", "1"))...)
			w.edit(login, `{"stringData":{"password":"theirs"}}`)
			w.edit(login, byTwoManagers("password", time.Minute))
			w.settle(want...)
			w.dateEditBeforeOurWrite(login)
		},
		check: func(w *world) {
			w.runPool("of the first password")
			_, err := w.sync(want...).Digest(login)
			assert.ErrorIs(w.t, err, reconcilekit.ErrNotYet)
		},
	}
}
