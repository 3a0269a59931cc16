package children_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestARuleThatIsReplacedStaysUntilTheNewBackendWorks(t *testing.T) {
	route := func(kind, spec string) *unstructured.Unstructured {
		return parse(`{` + kind + `,"metadata":{"namespace":"prod","name":"web"},"spec":` + spec + `}`)
	}
	ingress := func(host, path, backend string) *unstructured.Unstructured {
		return route(`"apiVersion":"networking.k8s.io/v1","kind":"Ingress"`, fmt.Sprintf(`{"tls":[{"hosts":[%q]}],"rules":[{"host":%[1]q,"http":{"paths":[`+
			`{"path":%q,"pathType":"Prefix","backend":{"service":{"name":%q,"port":{"number":80}}}}]}}]}`, host, path, backend))
	}
	http := func(path, backend string) *unstructured.Unstructured {
		return route(`"apiVersion":"gateway.networking.k8s.io/v1","kind":"HTTPRoute"`,
			fmt.Sprintf(`{"rules":[{"matches":[{"path":{"value":%q}}],"backendRefs":[{"name":%q,"port":80}]}]}`, path, backend))
	}
	fallback := route(`"apiVersion":"networking.k8s.io/v1","kind":"Ingress"`, `{"defaultBackend":{"service":{"name":"old","port":{"number":80}}}}`)
	list := func(r object, name, image string) []children.Child {
		front := service(name, corev1.ServicePort{Port: 80})
		front.Spec.Selector = map[string]string{"app": name}
		return of(r, front, deployment(name, image))
	}
	for name, c := range map[string]struct {
		from, to *unstructured.Unstructured
	}{
		"a host":                        {ingress("a.example", "/", "old"), ingress("b.example", "/", "new")},
		"a path":                        {ingress("a.example", "/", "old"), ingress("a.example", "/app", "new")},
		"a route's path":                {http("/a", "old"), http("/b", "new")},
		"a default that becomes a rule": {fallback, ingress("a.example", "/", "new")},
		"an old Service of someone's":   {http("/a", "theirs"), http("/a", "new")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NeverReady(isBad)
			w.settle(list(c.from, "old", "1")...)
			rules := func() string { return w.field(c.to, "spec", "rules") + w.field(c.to, "spec", "defaultBackend") }
			before := rules()
			w.settle(list(c.to, "new", "bad")...)
			w.silent(list(c.to, "new", "bad")...)
			assert.Equal(t, before, rules())
			if c.from.Object["spec"].(map[string]any)["tls"] != nil {
				assert.Contains(t, w.field(c.to, "spec", "tls"), "a.example")
			}

			assert.Equal(t, metav1.ConditionTrue, w.settle(list(c.to, "new", "2")...).Condition.Status)
			fresh := newWorld(t)
			fresh.settle(list(c.to, "new", "2")...)
			assert.Equal(t, fresh.field(c.to, "spec"), w.field(c.to, "spec"))
		})
	}
}
