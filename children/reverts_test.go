package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestARevertOfAStuckRolloutDoesNotWaitForTheOldMigration(t *testing.T) {
	app := deployment("app", "")
	for policyName, policy := range map[string]func(*children.Child, []object){
		"it only names them":  func(*children.Child, []object) {},
		"it comes after them": func(job *children.Child, sources []object) { job.After = sources },
		"it restarts on them": func(job *children.Child, sources []object) { job.RestartOn = sources },
	} {
		for name, c := range map[string]struct {
			releases             [][2]string // versions and passwords. All migrations pass but that of the last
			configuration, image string
		}{
			"one source is reverted":      {[][2]string{{"bad", "a"}, {"1", "a"}}, "1 a", "app:1"},
			"both are reverted":           {[][2]string{{"bad", "b"}, {"1", "a"}}, "1 a", "app:1"},
			"after two attempts":          {[][2]string{{"bad", "b"}, {"bad", "c"}, {"1", "a"}}, "1 a", "app:1"},
			"a fix is no revert":          {[][2]string{{"bad", "b"}, {"2", "c"}}, "bad b", "app:bad"},
			"a fix reverts one source":    {[][2]string{{"bad", "b"}, {"2", "a"}}, "bad a", "app:bad"},
			"the rollout had ended":       {[][2]string{{"2", "b"}, {"1", "a"}}, "2 b", "app:2"},
			"no pod runs what comes back": {[][2]string{{"2", "b"}, {"bad", "c"}, {"1", "a"}}, "bad c", "app:bad"},
		} {
			t.Run(policyName+", "+name, func(t *testing.T) {
				w, want := newWorld(t), sharing("1", "a", policy)
				w.NeverReady(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "app:bad" })
				pods := w.podUIDs()
				for _, next := range c.releases {
					if w.release(want, jobPassed); len(pods) == 0 {
						pods = w.podUIDs()
					}
					want = sharing(next[0], next[1], policy)
				}
				w.settle(want...)
				w.silent(want...)
				last := c.releases[len(c.releases)-1]
				assert.Equal(t, last[0]+" "+last[1], w.migrationReads())
				assert.Equal(t, c.configuration, w.configuration())
				assert.Equal(t, c.image, get(w, app).Spec.Template.Spec.Containers[0].Image)
				if c.image == "app:1" {
					assert.Equal(t, pods, w.podUIDs(), "the broken pod makes room for the migration, and no other restarts")
				}

				require.Equal(t, metav1.ConditionTrue, w.release(want, jobPassed).Condition.Status)
				assert.NotContains(t, w.podUIDs(), pods[0], "it may have read the withdrawn data")
				assert.NotContains(t, w.field(app, "metadata", "annotations"), "outgoing")
			})
		}
	}
}

func TestARevertFreesTheRoomThatTheOldMigrationNeeds(t *testing.T) {
	const stuck = `{"conditions":[{"type":"Ready","status":"False"}]}`
	type release struct {
		replicas int
		status   string // for a kind that the cluster does not run
	}
	for name, c := range map[string]struct {
		apiVersion, kind string
		good, bad        release
		serving          int // new pods
		image            string
		replicas         string
	}{
		"some new pods serve":           {"apps/v1", "Deployment", release{3, ""}, release{3, ""}, 1, "app:1", "3"},
		"a Deployment was raised too":   {"apps/v1", "Deployment", release{3, ""}, release{4, ""}, 1, "app:1", "3"},
		"a StatefulSet":                 {"apps/v1", "StatefulSet", release{3, ""}, release{3, ""}, 1, "app:1", "3"},
		"a StatefulSet was raised too":  {"apps/v1", "StatefulSet", release{2, ""}, release{3, ""}, 0, "app:1", "2"},
		"the member it gained has data": {"apps/v1", "StatefulSet", release{2, ""}, release{3, ""}, 1, "app:1", "3"},
		"a DaemonSet with a surge": {"apps/v1", "DaemonSet",
			release{0, `{"desiredNumberScheduled":2,"currentNumberScheduled":2,"updatedNumberScheduled":2,"numberAvailable":2,"observedGeneration":1}`},
			release{0, `{"desiredNumberScheduled":2,"currentNumberScheduled":2,"numberAvailable":2,"observedGeneration":2}`}, 0, "app:1", "null"},
		"a custom workload":                 {"example.com/v1", "CloneSet", release{2, `{}`}, release{2, stuck}, 0, "app:1", "2"},
		"only new pods are left, and serve": {"apps/v1", "Deployment", release{2, ""}, release{4, ""}, 3, "app:bad", "2"},
	} {
		t.Run(name, func(t *testing.T) {
			w, serves := newWorld(t), map[types.UID]bool{}
			w.NeverReady(func(pod *corev1.Pod) bool {
				if pod.Spec.Containers[0].Image == "app:bad" && len(serves) < c.serving {
					serves[pod.UID] = true
				}
				return pod.Spec.Containers[0].Image == "app:bad" && !serves[pod.UID]
			})
			var app *unstructured.Unstructured
			list := func(version string, r release) []children.Child {
				app = custom(c.kind, "prod", "app", `{"selector":{"matchLabels":{"app":"app"}},
					"template":{"metadata":{"labels":{"app":"app"}},"spec":{"containers":[{"name":"main","image":"app:`+version+`"}]}}}`)
				app.SetAPIVersion(c.apiVersion)
				if r.replicas > 0 {
					app.Object["spec"].(map[string]any)["replicas"] = int64(r.replicas)
				}
				want := configured(version, "a")
				want[3].Object = app
				return want
			}
			roll := func(version string, r release) {
				want := list(version, r)
				w.settle(want...)
				w.report(job("migrate", ""), jobPassed)
				if w.sync(want...); r.status != "" {
					w.report(app, r.status)
				}
				w.settle(want...)
			}
			roll("1", c.good)
			roll("bad", c.bad)

			want := list("1", c.good)
			w.settle(want...)
			w.silent(want...)
			assert.Contains(t, w.field(app, "spec", "template"), c.image)
			assert.Equal(t, c.replicas, w.field(app, "spec", "replicas"))
			if c.kind == "Deployment" && c.image == "app:1" {
				assert.Len(t, w.pods(), c.good.replicas)
			}
		})
	}
}
