package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestATargetPortWaitsOnlyForPodsThatMayNotListenOnIt(t *testing.T) {
	type release struct {
		image            string
		declared, target int32
		config           string
		held             bool
	}
	list := func(r release) []children.Child {
		config, pods := configMap("config", "port", r.config), deployment("web", r.image)
		if r.declared > 0 {
			pods.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: r.declared}}
		}
		front := service("web", corev1.ServicePort{Port: 80, TargetPort: intstr.FromInt32(r.target)})
		front.Spec.Selector = pods.Spec.Template.Labels
		want := append([]children.Child{{Object: pods, RestartOn: []object{config}}}, of(config, front)...)
		if r.held {
			want[0].After = []object{job("migrate", "")}
			want = append(want, of(job("migrate", "db:2"))...)
		}
		return want
	}
	for name, c := range map[string]struct {
		releases []release
		want     int32
	}{
		"undeclared, in a stuck rollout":   {[]release{{image: "1", target: 1}, {image: "bad", target: 2}}, 1},
		"undeclared, once it is through":   {[]release{{image: "1", target: 1}, {image: "bad", target: 2}, {image: "2", target: 2}}, 2},
		"undeclared, with a configuration": {[]release{{image: "1", target: 1}, {image: "1", target: 2, config: "2", held: true}}, 1},
		"undeclared, an edit later":        {[]release{{image: "1", target: 1}, {image: "bad", target: 1}, {image: "bad", target: 2}}, 1},
		"undeclared, once that is undone":  {[]release{{image: "1", target: 1}, {image: "bad", target: 1}, {image: "bad", target: 2}, {image: "1", target: 2}}, 2},
		"undeclared, with no new pods":     {[]release{{image: "1", target: 1}, {image: "1", target: 2}}, 2},
		"undeclared, after a revert": {[]release{
			{image: "1", target: 1}, {image: "1", target: 1, config: "2"}, {image: "1", target: 1}, {image: "1", target: 2}}, 2},
		"undeclared, with none serving": {[]release{{image: "bad", target: 1}, {image: "bad", target: 2}}, 2},
		"declared only by the new pods": {[]release{{image: "1", target: 1}, {image: "2", declared: 2, target: 2, held: true}}, 1},
		"corrected in a stuck rollout": {[]release{
			{image: "1", declared: 2, target: 1}, {image: "bad", declared: 2, target: 1}, {image: "bad", declared: 2, target: 2}}, 2},
		"a release after the pods moved": {[]release{
			{image: "1", declared: 1, target: 1}, {image: "bad", declared: 2, target: 1}, {image: "bad", declared: 2, target: 2}}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NeverReady(isBad)
			for _, r := range c.releases {
				w.settle(list(r)...)
				w.silent(list(r)...)
			}
			assert.Equal(t, c.want, get(w, service("web")).Spec.Ports[0].TargetPort.IntVal)
		})
	}
}
