package children_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
)

// restoreOwnerAlone loses everything, brings back the owner, and returns the backup of the children.
func (w *world) restoreOwnerAlone() (backup []object) {
	for _, obj := range w.stored() {
		backup = append(backup, w.backup(obj))
	}
	w.remove(w.owner)
	w.settle()
	require.NoError(w.t, w.Create(w.t.Context(), backup[0]))
	return backup[1:]
}

func TestARestoreInTheMiddleOfAMoveLeadsToTheOldPods(t *testing.T) {
	for name, to := range map[string]site{
		"a new port":         {port: "next", held: true},
		"a new workload":     {workload: "next", held: true},
		"a new Service":      {workload: "next", service: "next", held: true},
		"a new account":      {account: "next", held: true},
		"a stuck new rename": {workload: "next", image: "bad"},
	} {
		for _, order := range []string{"at once", "one by one", "in reverse"} {
			t.Run(name+", "+order, func(t *testing.T) {
				w, want := newWorld(t), to.children()
				w.NeverReady(isBad)
				w.settle(site{}.children()...)
				w.settle(want...)
				backup := w.restoreOwnerAlone()
				assert.Contains(t, w.settle(want...).Children[1].Message, "the owner was restored")
				if order == "in reverse" {
					slices.Reverse(backup)
				}
				for _, obj := range backup {
					if err := w.Create(t.Context(), obj); !apierrors.IsAlreadyExists(err) {
						require.NoError(t, err)
					}
					if order != "at once" {
						w.settle(want...)
					}
				}
				w.settle(want...)
				assert.Equal(t, "web web web", w.entry())
				assert.True(t, w.has(deployment("web", "")))
				assert.Contains(t, w.field(want[len(want)-1].Object, "subjects"), `"web"`)

				fixed := to
				fixed.held, fixed.image = false, ""
				assert.Equal(t, metav1.ConditionTrue, w.settle(fixed.children()...).Condition.Status)
			})
		}
	}
}

func TestARestoredOwnerDoesNotWaitForChildrenThatNeverCome(t *testing.T) {
	for name, c := range map[string]struct{ settled, afterService bool }{
		"the wanted pods serve":             {},
		"the pods come after the Service":   {afterService: true},
		"no move was under way, so at once": {settled: true},
	} {
		t.Run(name, func(t *testing.T) {
			w, want := newWorld(t), site{port: "next", held: true}.children()
			if c.afterService {
				want[0].After = append(want[0].After, want[1].Object)
			}
			if w.settle(site{}.children()...); !c.settled {
				w.settle(want...)
			}
			w.restoreOwnerAlone()
			w.settle(want...)
			assert.Equal(t, c.settled, w.has(service("web")))
			w.report(job("refused", ""), jobPassed)
			assert.Equal(t, children.Healthy, w.settle(want...).Children[1].Health)
			assert.Equal(t, metav1.ConditionTrue, w.silent(want...).Condition.Status)
			assert.Equal(t, "web web next", w.entry())
		})
	}
}

func TestARestoreBehindAFailedMigrationKeepsTheOldConfiguration(t *testing.T) {
	for _, shared := range []bool{false, true} {
		for _, order := range []string{"at once", "one by one", "in reverse", "never"} {
			t.Run(fmt.Sprintf("the Job reads it: %t, %s", shared, order), func(t *testing.T) {
				list := func(version, password string) []children.Child {
					l := configured(version, password)
					if shared {
						l[2].After = []object{l[0].Object}
						l[2].Object.(*batchv1.Job).Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
							{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "config"}}}}
					}
					return l
				}
				w, want := newWorld(t), list("2", "b")
				w.release(list("1", "a"), jobPassed)
				w.release(want, jobFailed)
				backup := w.restoreOwnerAlone()
				assert.Contains(t, w.release(want, jobFailed).Children[0].Message, "the owner was restored")
				if order == "in reverse" {
					slices.Reverse(backup)
				}
				if order != "never" {
					for _, obj := range backup {
						if err := w.Create(t.Context(), obj); !apierrors.IsAlreadyExists(err) {
							require.NoError(t, err)
						}
						if order != "at once" {
							w.settle(want...)
						}
					}
					w.settle(want...)
					w.silent(want...)
					assert.Equal(t, "1 a", w.configuration())
				}
				assert.Equal(t, metav1.ConditionTrue, w.release(list("3", "c"), jobPassed).Condition.Status)
				assert.Equal(t, "3 c", w.configuration())
			})
		}
	}
}

func TestAChildThatIsRestoredWhileItWaitsIsKeptAsItWas(t *testing.T) {
	for _, namespace := range []string{"prod", "restored"} {
		for _, lost := range []object{deployment("app", ""), configMap("config")} {
			t.Run(namespace+", "+lost.GetName(), func(t *testing.T) {
				list := func(version, namespace string) []children.Child {
					l := configured(version, "a")
					l = append(l, of(service("app", corev1.ServicePort{Port: 80}))...)
					for _, c := range l {
						c.Object.SetNamespace(namespace)
					}
					return l
				}
				w, want := newWorld(t), list("2", namespace)
				w.release(list("1", "prod"), jobPassed)
				w.release(list("2", "prod"), jobFailed)
				backup := w.restoreOwnerAlone()
				owner := w.backup(w.owner)
				w.remove(w.owner)
				w.settle()
				w.owner = in(namespace, owner)
				for _, obj := range append(backup, w.owner) {
					require.NoError(t, w.Create(t.Context(), in(namespace, obj)))
				}
				assert.NotContains(t, w.settle(want...).Children[3].Message, "a pod that is replaced")

				w.remove(in(namespace, lost))
				w.settle(want...)
				w.silent(want...)
				assert.Equal(t, "app:1", get(w, in(namespace, deployment("app", ""))).Spec.Template.Spec.Containers[0].Image)
				assert.Equal(t, "1", get(w, in(namespace, configMap("config"))).Data["v"])
			})
		}
	}
}
