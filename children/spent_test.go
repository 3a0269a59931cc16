package children_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestARevertRestartsPodsThatMayHaveReadOtherData(t *testing.T) {
	type list = []children.Child
	shared := func(version, password string) list {
		l := configured(version, password)
		l[2].After = []object{l[0].Object, l[1].Object}
		return l
	}
	alone := func(image, version string) list {
		config := configMap("config", "v", version)
		return list{{Object: config}, {Object: deployment("app", image), RestartOn: []object{config}}}
	}
	app := deployment("app", "")
	for name, c := range map[string]struct {
		first    list
		then     func(w *world)
		restarts bool
	}{
		"a migration shares the ConfigMap": {shared("1", "a"), func(w *world) { w.release(shared("2", "a"), jobFailed) }, true},
		"a migration shares the Secret": {shared("1", "a"), func(w *world) {
			w.settle(with(shared("1", "b"), func(l list) { l[2].Object = job("migrate", "2") })...)
		}, true},
		"the rollout is stuck":            {alone("1", "1"), func(w *world) { w.settle(alone("bad", "2")...) }, true},
		"the owner is replaced to revert": {alone("1", "1"), func(w *world) { w.settle(alone("bad", "2")...); w.replaceOwner() }, true},
		"the workload is never written": {alone("1", "1"), func(w *world) {
			c := w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Verb == reconciletest.Patch && call.Kind == "Deployment" {
					return errors.New("no answer")
				}
				return do()
			})
			_, _ = w.try(c, alone("1", "2")...)
			_, _ = w.try(c, alone("1", "1")...)
		}, true},
		"the change waited":         {configured("1", "a"), func(w *world) { w.release(configured("2", "b"), jobFailed) }, false},
		"the change had rolled out": {alone("1", "1"), func(w *world) { w.settle(alone("1", "2")...) }, true},
		"only the image was bad":    {alone("1", "1"), func(w *world) { w.settle(alone("bad", "1")...) }, false},
		"someone edits the data": {shared("1", "a"), func(w *world) {
			w.edit(configMap("config"), `{"data":{"v":"x"}}`)
			w.edit(secret("login", ""), `{"stringData":{"password":"x"}}`)
		}, false},
		"the change is refused": {alone("1", "1"), func(w *world) {
			w.AddWebhook(func(obj, old object) error {
				if config, ok := obj.(*corev1.ConfigMap); ok && config.Data["v"] == "2" {
					return refuseByName(configMap("refused"), old)
				}
				return nil
			})
			w.endure(alone("1", "2")...)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NeverReady(isBad)
			finish := func() (digest, forOthers string) {
				result := w.settle(c.first...)
				if w.has(job("migrate", "")) {
					result = w.release(c.first, jobPassed)
				}
				require.Equal(t, metav1.ConditionTrue, result.Condition.Status)
				forOthers, err := w.silent(c.first...).Digest(configMap("config"))
				require.NoError(t, err)
				return get(w, app).Spec.Template.Annotations[children.DigestAnnotation], forOthers
			}
			before, plain := finish()
			c.then(w)
			after, plainAfter := finish()
			assert.Equal(t, c.restarts, before != after)
			assert.Equal(t, plain, plainAfter, "an instance set returns to its revision")

			w.replaceOwner()
			w.edit(app, `{"spec":{"template":{"metadata":{"annotations":null}}}}`)
			again, _ := finish()
			assert.Equal(t, after, again)
		})
	}
}

func TestTheDigestOfARevertDoesNotDependOnTheWorkloadsController(t *testing.T) {
	release := func(version string) []children.Child {
		config := configMap("config", "v", version)
		return []children.Child{{Object: config}, {Object: deployment("app", "app:1"), RestartOn: []object{config}}}
	}
	for name, meanwhile := range map[string]string{"it is up to date": `{}`, "it has yet to see an edit": `{"spec":{"minReadySeconds":1}}`} {
		w, app := newWorld(t), deployment("app", "")
		w.settle(release("1")...)
		first := get(w, app).Spec.Template.Annotations[children.DigestAnnotation]
		w.settle(release("2")...)
		w.edit(app, meanwhile)
		w.sync(release("1")...)
		w.sync(release("1")...)
		assert.Equal(t, first+"-2", get(w, app).Spec.Template.Annotations[children.DigestAnnotation], name)
	}
}

func TestMoreChangesThanDigestsAreRemembered(t *testing.T) {
	w, app, last := newWorld(t), deployment("app", "app:1"), ""
	for i := range 40 {
		config := configMap("config", "v", strconv.Itoa(i%2))
		want := []children.Child{{Object: config}, {Object: app, RestartOn: []object{config}}}
		w.settle(want...)
		w.silent(want...)
		digest := get(w, app).Spec.Template.Annotations[children.DigestAnnotation]
		require.NotEqual(t, last, digest, "change %d", i)
		last = digest
	}
	assert.Len(t, parse(get(w, app).Annotations["reconcilekit.io/stamp"]).Object["spent"], 16)
}
