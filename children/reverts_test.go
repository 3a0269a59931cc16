package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
