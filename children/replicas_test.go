package children_test

import (
	"cmp"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
)

func autoscaler(name, target string) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named(name), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		MaxReplicas: 10, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: target},
	}}
}

func TestAnAutoscalersCountIsCarriedOver(t *testing.T) {
	workload := func(name, app string, replicas *int32) children.Child {
		return children.Child{Recreate: true, Object: with(deployment(app, "web:1"), func(d *appsv1.Deployment) { d.Name, d.Spec.Replicas = name, replicas })}
	}
	two := ptr.To[int32](2)
	scaled := func(name, app, scaler string) []children.Child {
		return []children.Child{workload(name, app, two), {Object: autoscaler(scaler, name)}}
	}
	for name, c := range map[string]struct {
		from, to []children.Child
		lost     bool
		want     string
	}{
		"recreated":                    {from: scaled("web", "a", "hpa"), to: scaled("web", "b", "hpa"), want: "6"},
		"renamed":                      {from: scaled("web", "a", "hpa"), to: scaled("new", "b", "hpa"), want: "6"},
		"both renamed":                 {from: scaled("web", "a", "hpa"), to: scaled("new", "b", "new"), want: "6"},
		"renamed as scaling begins":    {from: scaled("web", "a", "hpa")[:1], to: scaled("new", "b", "hpa"), want: "6"},
		"added beside another":         {from: scaled("web", "a", "hpa")[:1], to: append(scaled("new", "b", "hpa"), workload("web", "a", nil)), want: "2"},
		"lost":                         {from: scaled("web", "a", "hpa"), to: scaled("web", "a", "hpa"), lost: true, want: "5"},
		"scaled from outside the list": {from: []children.Child{workload("web", "a", nil)}, to: []children.Child{workload("web", "b", nil)}, want: "6"},
		"no longer scaled":             {from: scaled("web", "a", "hpa"), to: scaled("web", "b", "hpa")[:1], want: "2"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.settle(c.from...)
			w.edit(c.from[0].Object, `{"spec":{"replicas":6}}`)
			if c.lost {
				w.report(c.from[1].Object, `{"desiredReplicas":5}`)
				w.remove(c.from[0].Object)
			}
			w.settle(c.to...)
			w.silent(c.to...)
			assert.Equal(t, c.want, w.field(c.to[0].Object, "spec", "replicas"))
		})
	}
}

func TestAWorkloadIsNotLeftAtZero(t *testing.T) {
	const unset = -1
	workload := func(app string, replicas int32) children.Child {
		return children.Child{Recreate: true, Object: with(deployment(app, "web:1"), func(d *appsv1.Deployment) {
			if d.Name = "web"; replicas != unset {
				d.Spec.Replicas = &replicas
			}
		})}
	}
	fixed := func(replicas int32) []children.Child { return []children.Child{workload("a", replicas)} }
	scaled := func(app string, replicas, least int32) []children.Child {
		scaler := autoscaler("web", "web")
		scaler.Spec.MinReplicas = &least
		return []children.Child{workload(app, replicas), {Object: scaler}}
	}
	for name, c := range map[string]struct {
		from, to  []children.Child
		byOthers  bool
		want      string
		unhealthy bool
	}{
		"started with a first count":       {from: fixed(0), to: scaled("a", 2, 2), want: "2"},
		"started with no count":            {from: fixed(0), to: scaled("a", unset, 2), want: "1"},
		"started with no autoscaler":       {from: fixed(0), to: fixed(unset), want: "1"},
		"started and recreated":            {from: fixed(0), to: scaled("b", 2, 2), want: "2"},
		"the same, with no count":          {from: fixed(0), to: scaled("b", unset, 2), want: "1"},
		"still wanted at zero":             {from: fixed(0), to: scaled("a", 0, 2), want: "0"},
		"a first count of zero stops none": {from: fixed(3), to: scaled("a", 0, 2), want: "3"},
		"nor does a change to zero":        {from: scaled("a", 2, 2), to: scaled("a", 0, 2), want: "2"},
		"stopped as its autoscaler leaves": {from: scaled("a", 2, 2), to: fixed(0), want: "0"},
		"stopped against the count":        {from: scaled("a", 2, 2), byOthers: true, to: scaled("a", 2, 2), want: "2"},
		"stopped under an autoscaler":      {from: scaled("a", unset, 2), byOthers: true, to: scaled("a", unset, 2), want: "0", unhealthy: true},
		"stopped by its autoscaler":        {from: scaled("a", 2, 0), byOthers: true, to: scaled("a", 2, 0), want: "0"},
		"stopped from outside the list":    {from: fixed(unset), byOthers: true, to: []children.Child{workload("b", unset)}, want: "0"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.settle(c.from...)
			if c.byOthers {
				w.edit(c.from[0].Object, `{"spec":{"replicas":0}}`)
			}
			w.settle(c.to...)
			assert.Equal(t, c.unhealthy, w.silent(c.to...).Children[0].Health != children.Healthy)
			assert.Equal(t, c.want, w.field(c.to[0].Object, "spec", "replicas"))
		})
	}
}

func TestACountDoesNotWaitForAMigration(t *testing.T) {
	for name, c := range map[string]struct {
		outcome        string
		from, to, want int32
	}{
		"up":                    {jobFailed, 2, 5, 5},
		"down":                  {jobFailed, 2, 1, 1},
		"it still runs":         {`{}`, 2, 5, 5},
		"a start while it runs": {`{}`, 0, 2, 0},
		"a start":               {jobFailed, 0, 2, 0},
		"a stop":                {jobFailed, 2, 0, 2},
		"it was never set":      {jobFailed, -1, 3, 3},
	} {
		t.Run(name, func(t *testing.T) {
			counted := func(version string, count int32) []children.Child {
				l := configured(version, "a")
				if count >= 0 {
					l[3].Object.(*appsv1.Deployment).Spec.Replicas = &count
				}
				return l
			}
			w, app, want := newWorld(t), deployment("app", ""), counted("2", c.to)
			w.release(counted("1", c.from), jobPassed)
			before := w.field(app, "spec", "template")
			w.release(counted("2", c.from), c.outcome)
			for range 2 {
				w.settle(want...)
				w.silent(want...)
				assert.Equal(t, c.want, *get(w, app).Spec.Replicas)
				assert.Equal(t, before, w.field(app, "spec", "template"))
				w.remove(app)
			}
			assert.Equal(t, children.Healthy, w.release(want, jobPassed).Children[3].Health)
			assert.Equal(t, c.to, *get(w, app).Spec.Replicas)
		})
	}
}

func TestASuccessorHasTheCountBeforeItTakesOver(t *testing.T) {
	type step struct {
		name, image string
		scaleTo     string // the first workload, before the edit
	}
	for name, steps := range map[string][]step{
		"renamed twice":                      {{"b", "bad", "6"}, {"c", "2", ""}},
		"scaled while it is stuck":           {{"b", "bad", ""}, {"b", "bad", "6"}, {"b", "2", ""}},
		"scaled as it is mended":             {{"b", "bad", ""}, {"b", "2", "6"}},
		"scaled between two renames":         {{"b", "bad", ""}, {"c", "bad", "4"}, {"c", "2", "6"}},
		"scaled as it turns healthy, unseen": {{"b", "late", ""}, {"b", "late", "6"}},
	} {
		for _, scaler := range []string{"", "shared"} {
			t.Run(name+", autoscaler "+cmp.Or(scaler, "renamed"), func(t *testing.T) {
				list := func(name, image string) []children.Child {
					door := service("door", corev1.ServicePort{Port: 80})
					door.Spec.Selector = map[string]string{"app": name}
					return of(with(deployment(name, image), func(d *appsv1.Deployment) { d.Spec.Replicas = ptr.To[int32](2) }),
						autoscaler(cmp.Or(scaler, name), name), door, deployment("other", image), autoscaler("other", "other"))
				}
				w, want := newWorld(t), list("a", "1")
				w.NeverReady(isBad)
				w.settle(want...)
				for _, next := range steps {
					if next.scaleTo != "" {
						w.edit(deployment("a", ""), `{"spec":{"replicas":`+next.scaleTo+`}}`)
					}
					if want = list(next.name, next.image); next.image != "late" {
						w.settle(want...)
						continue
					}
					want[3].Object = deployment("other", "1")
					assert.NoError(t, w.Settle(t.Context(), func(context.Context) (time.Duration, error) { return 0, nil }))
					w.sync(want...)
					assert.Equal(t, `{"app":"a"}`, w.field(want[2].Object, "spec", "selector"))
				}
				w.settle(want...)
				assert.Equal(t, metav1.ConditionTrue, w.silent(want...).Condition.Status)
				assert.False(t, w.has(deployment("a", "")))
				assert.Equal(t, "6", w.field(want[0].Object, "spec", "replicas"))
				assert.Equal(t, "1", w.field(want[3].Object, "spec", "replicas"), "it replaces nothing")

				w.edit(want[0].Object, `{"spec":{"replicas":3}}`)
				w.settle(want...)
				assert.Equal(t, "3", w.field(want[0].Object, "spec", "replicas"))
			})
		}
	}
}

func TestACountIsWrittenOrItsWaitExplained(t *testing.T) {
	type list = []children.Child
	for name, c := range map[string]struct {
		shape            func(l list) list
		autoscaled, deny bool
		rotated          bool
		heldSince        string
	}{
		"a generated Secret was edited": {rotated: true, shape: func(l list) list {
			l[0].Object, l[1].CreateOnce = configMap("config", "v", "1"), true
			return l
		}},
		"the autoscaler is turned off": {autoscaled: true},
		"the Job is refused":           {deny: true},
		"a Job of a new name is refused": {deny: true, shape: func(l list) list {
			l[2].Object.SetName("migrate" + strings.TrimPrefix(l[0].Object.(*corev1.ConfigMap).Data["v"], "1"))
			return l
		}},
		"the new configuration is stored": {shape: func(l list) list { l[2].After = []object{l[0].Object}; return l }, heldSince: "a new pod would run the old template"},
	} {
		t.Run(name, func(t *testing.T) {
			counted := func(version string, count int32, autoscaled bool) list {
				l := configured(version, "a")
				if l[3].Object.(*appsv1.Deployment).Spec.Replicas = &count; c.shape != nil {
					l = c.shape(l)
				}
				if autoscaled {
					l = append(l, of(autoscaler("app", "app"))...)
				}
				return l
			}
			w, app := newWorld(t), deployment("app", "")
			w.release(counted("1", 2, c.autoscaled), jobPassed)
			if c.deny {
				w.refuseImage("Job", "app:2", false)
				w.persist(w, counted("2", 2, false)...)
			} else {
				w.release(counted("2", 2, c.autoscaled), jobFailed)
			}
			if c.rotated {
				w.edit(secret("login", ""), `{"stringData":{"password":"new"}}`)
			}
			for _, count := range []int32{4, 5} {
				message := w.persist(w, counted("2", count, false)...).Children[3].Message
				if c.heldSince != "" {
					assert.Contains(t, message, "its replicas wait too, since "+c.heldSince)
					count = 2
				} else {
					assert.NotContains(t, message, "its replicas wait")
				}
				assert.Equal(t, count, *get(w, app).Spec.Replicas)
				assert.Equal(t, "app:1", get(w, app).Spec.Template.Spec.Containers[0].Image)
			}
		})
	}
}

func TestACountDoesNotWaitForAnotherWorkload(t *testing.T) {
	for _, health := range []children.Health{children.Progressing, children.Failed} {
		list := func(count int32, image string, health children.Health) []children.Child {
			app := with(deployment("app", image), func(d *appsv1.Deployment) { d.Spec.Replicas = &count })
			db := children.Child{Object: deployment("db", "db:1"), Health: func(object) (children.Health, string) { return health, "it says so" }}
			return []children.Child{db, after(app, db.Object)}
		}
		w := newWorld(t)
		w.settle(list(2, "app:1", children.Healthy)...)
		for count, image := range map[int32]string{5: "app:1", 3: "app:2"} {
			w.settle(list(count, image, health)...)
			app := get(w, deployment("app", ""))
			assert.Equal(t, count, *app.Spec.Replicas, health)
			assert.Equal(t, "app:1", app.Spec.Template.Spec.Containers[0].Image, health)
		}
	}
}
