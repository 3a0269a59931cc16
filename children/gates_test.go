package children_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
)

// configured is a release whose Deployment restarts on its first two children, and comes after the third.
func configured(version, password string) []children.Child {
	config, login, migrate := configMap("config", "v", version), secret("login", password), job("migrate", "app:"+version)
	app := children.Child{Object: deployment("app", "app:"+version), RestartOn: []object{config, login}, After: []object{migrate}}
	return append(of(config, login), children.Child{Object: migrate, Recreate: true}, app)
}

func (w *world) release(want []children.Child, outcome string) children.Result {
	w.t.Helper()
	w.settle(want...)
	w.report(job("migrate", ""), outcome)
	return w.settle(want...)
}

func (w *world) configuration() string {
	return get(w, configMap("config")).Data["v"] + " " + string(get(w, secret("login", "")).Data["password"])
}

func TestConfigurationWaitsWithItsWorkload(t *testing.T) {
	type list = []children.Child
	worker := func(l list, earlier ...object) list {
		return append(l, children.Child{Object: deployment("worker", "w"), RestartOn: []object{l[0].Object}, After: earlier})
	}
	for name, c := range map[string]struct {
		change func(l list) list
		want   string
	}{
		"nothing else uses it":    {func(l list) list { return l }, "1 a"},
		"another user waits too":  {func(l list) list { return worker(l, l[3].Object) }, "1 a"},
		"another user does not":   {func(l list) list { return worker(l) }, "2 a"},
		"the Job comes after it":  {func(l list) list { l[2].After = []object{l[1].Object}; return l }, "1 b"},
		"the Job restarts on it":  {func(l list) list { l[2].RestartOn = []object{l[0].Object}; return l }, "2 a"},
		"a Secret's wait goes on": {func(l list) list { l[1].After, l[3].After = l[3].After, nil; return l }, "1 a"},
		"the Job mounts it": {func(l list) list {
			l[2].Object.(*batchv1.Job).Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "login", VolumeSource: corev1.VolumeSource{
				ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "config"}}}}}
			return l
		}, "1 a"},
	} {
		t.Run(name, func(t *testing.T) {
			w, next := newWorld(t), c.change(configured("2", "b"))
			w.release(c.change(configured("1", "a")), jobPassed)
			w.remove(job("migrate", ""))
			w.release(next, jobFailed)
			w.silent(next...)
			assert.Equal(t, c.want, w.configuration())

			assert.Equal(t, metav1.ConditionTrue, w.release(c.change(configured("3", "c")), jobPassed).Condition.Status)
			assert.Equal(t, "3 c", w.configuration())
		})
	}
}

func TestConfigurationThatWaitsIsKept(t *testing.T) {
	config, login := configMap("config"), secret("login", "")
	for name, c := range map[string]struct {
		password string
		mishap   func(w *world)
		want     string
	}{
		"a ConfigMap is edited":         {"a", func(w *world) { w.edit(config, `{"data":{"v":"theirs"}}`) }, "1 a"},
		"a ConfigMap is deleted":        {"a", func(w *world) { w.remove(config) }, "1 a"},
		"the Deployment is deleted":     {"b", func(w *world) { w.remove(deployment("app", "")) }, "1 a"},
		"an unchanged Secret is edited": {"a", func(w *world) { w.edit(login, `{"stringData":{"password":"theirs"}}`) }, "1 a"},
		"a Secret is deleted":           {"b", func(w *world) { w.remove(login) }, "1 b"},
	} {
		t.Run(name, func(t *testing.T) {
			w, next := newWorld(t), configured("2", c.password)
			w.release(configured("1", "a"), jobPassed)
			w.release(next, jobFailed)
			c.mishap(w)
			w.settle(next...)
			w.silent(next...)
			assert.Equal(t, c.want, w.configuration())
			assert.Equal(t, "app:1", get(w, deployment("app", "")).Spec.Template.Spec.Containers[0].Image)
		})
	}
}

func TestConfigurationThatCannotWaitIsReported(t *testing.T) {
	type list = []children.Child
	shareConfig := func(l list) { l[2].After = []object{l[0].Object} }
	shareLogin := func(l list) { l[2].After = []object{l[1].Object} }
	rename := func(l list) { l[0].Object.SetName("config-2") }
	drop := func(l list) { l[0].Object, l[3].RestartOn = configMap("config", "v", "1"), l[3].RestartOn[1:] }
	for name, c := range map[string]struct {
		password string
		changes  []func(list)
		reported bool
	}{
		"it waits":                       {"b", nil, false},
		"the migration shares it":        {"a", []func(list){shareConfig}, true},
		"it is renamed":                  {"a", []func(list){shareConfig, rename}, false},
		"one is renamed, and one is not": {"b", []func(list){shareLogin, rename}, true},
		"one is dropped from RestartOn":  {"a", []func(list){drop}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, first, next, app := newWorld(t), configured("1", "a"), configured("2", c.password), deployment("app", "")
			for _, change := range c.changes {
				change(next)
			}
			w.release(first, jobPassed)
			before := w.field(app, "spec", "template")
			message := w.release(next, jobFailed).Children[3].Message
			assert.Equal(t, c.reported, strings.Contains(message, "a pod that is replaced gets the new configuration"), message)

			w.release(first, jobPassed)
			assert.Equal(t, c.reported, before != w.field(app, "spec", "template"), "a revert restarts only pods that could read other data")
		})
	}
}
