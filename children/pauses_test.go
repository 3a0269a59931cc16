package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestConfigurationWaitsForAPausedRollout(t *testing.T) {
	app := deployment("app", "")
	for name, c := range map[string]struct {
		migrates, inList bool
		mishap           func(w *world)
	}{
		"kubectl pauses it":        {},
		"the release pauses it":    {inList: true},
		"a migration shares it":    {migrates: true},
		"the ConfigMap is edited":  {mishap: func(w *world) { w.edit(configMap("config"), `{"data":{"v":"x"}}`) }},
		"the ConfigMap is deleted": {mishap: func(w *world) { w.remove(configMap("config")) }},
	} {
		t.Run(name, func(t *testing.T) {
			list := func(version, password string, replicas int32, paused bool) []children.Child {
				l := configured(version, password)
				if l[3].After = nil; c.migrates {
					l = sharing(version, password, func(*children.Child, []object) {})
				}
				spec := &l[3].Object.(*appsv1.Deployment).Spec
				spec.Replicas, spec.Paused = ptr.To(replicas), paused
				return l
			}
			w, want := newWorld(t), list("2", "b", 3, c.inList)
			if w.release(list("1", "a", 2, false), jobPassed); !c.inList {
				w.edit(app, `{"spec":{"paused":true}}`)
			}
			if w.release(want, jobPassed); c.mishap != nil {
				c.mishap(w)
				w.settle(want...)
			}
			assert.Contains(t, w.silent(want...).Condition.Message, "paused")
			assert.Equal(t, "1 a", w.configuration())
			assert.True(t, get(w, app).Spec.Paused)
			assert.Len(t, w.pods(), 3)

			if !c.inList {
				w.edit(app, `{"spec":{"paused":false}}`)
			}
			assert.Equal(t, metav1.ConditionTrue, w.settle(list("2", "b", 3, false)...).Condition.Status)
			assert.Equal(t, "2 b", w.configuration())
		})
	}
}

func TestAPauseThatHoldsBackATemplateIsNamed(t *testing.T) {
	w := newWorld(t)
	w.settle(of(deployment("app", "app:1"))...)
	w.edit(deployment("app", ""), `{"spec":{"paused":true}}`)
	assert.Equal(t, metav1.ConditionTrue, w.settle(of(deployment("app", "app:1"))...).Condition.Status)
	assert.Contains(t, w.settle(of(deployment("app", "app:2"))...).Condition.Message, "paused")
}
