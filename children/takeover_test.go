package children_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/reconcilekit/reconcilekit/children"
)

// madeEarlier creates an object as an operator that uses CreateOrUpdate does.
func (w *world) madeEarlier(obj object) {
	owner := get(w, w.owner)
	obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GetObjectKind().GroupVersionKind())})
	require.NoError(w.t, w.Create(w.t.Context(), obj))
}

func TestATakeoverRemovesTheElementsOfEarlierCode(t *testing.T) {
	type containers = []corev1.Container
	running := func(all containers) *appsv1.Deployment {
		return with(deployment("app", ""), func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers = all })
	}
	app, proxy := corev1.Container{Name: "app", Image: "host:5000/app:1"}, corev1.Container{Name: "proxy", Image: "host:5000/proxy"}
	server, other := corev1.Container{Name: "server", Image: "host:5000/app:2"}, corev1.Container{Name: "server", Image: "other"}
	configured := corev1.Container{Name: "app", Image: app.Image, Env: []corev1.EnvVar{{Name: "OLD"}, {Name: "THEIRS"}}}
	const appOnly = `"k:{\"name\":\"app\"}":{".":{},"f:env":{".":{},"k:{\"name\":\"OLD\"}":{".":{}}}}`
	for name, c := range map[string]struct {
		stored, want containers
		managed      string // the containers of the earlier code
		left         string
	}{
		"a renamed container":            {containers{app, proxy}, containers{other}, appOnly, "proxy[] server[] "},
		"a dropped container":            {containers{app, proxy}, containers{proxy}, appOnly, "proxy[] "},
		"a dropped variable":             {containers{configured}, containers{app}, appOnly, "app[THEIRS] "},
		"someone else's container":       {containers{app, proxy}, containers{app}, appOnly, "app[] proxy[] "},
		"one that it only edited":        {containers{app, proxy}, containers{app}, appOnly + `,"k:{\"name\":\"proxy\"}":{"f:image":{}}`, "app[] proxy[] "},
		"no record, the only container":  {containers{app}, containers{other}, "", "server[] "},
		"no record, the same image":      {containers{app, proxy}, containers{server}, "", "proxy[] server[] "},
		"no record, one that is added":   {containers{app, proxy}, containers{app, server}, "", "app[] proxy[] server[] "},
		"no record, nothing that is new": {containers{app, server}, containers{app}, "", "app[] server[] "},
	} {
		for _, waits := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", waits: ", waits), func(t *testing.T) {
				w, old := newWorld(t), running(c.stored)
				if c.managed != "" {
					fields := fmt.Sprintf(`{"f:metadata":{"f:ownerReferences":{"k:{\"uid\":\"%s\"}":{}}},"f:spec":{"f:template":{"f:spec":{"f:containers":{%s}}}}}`,
						get(w, w.owner).GetUID(), c.managed)
					theirs := `{"f:spec":{"f:template":{"f:spec":{"f:containers":{"k:{\"name\":\"proxy\"}":{".":{}}}}}}}`
					old.ManagedFields = []metav1.ManagedFieldsEntry{
						{Manager: "operator", Operation: metav1.ManagedFieldsOperationUpdate, FieldsV1: &metav1.FieldsV1{Raw: []byte(fields)}},
						{Manager: "mesh", Operation: metav1.ManagedFieldsOperationUpdate, FieldsV1: &metav1.FieldsV1{Raw: []byte(theirs)}},
					}
				}
				w.madeEarlier(old)
				want := of(running(c.want))
				if waits {
					migrate := job("migrate", "app")
					w.madeEarlier(job("migrate", "app"))
					want = []children.Child{{Object: migrate}, after(running(c.want), migrate)}
					w.settle(want...)
					assert.Contains(t, get(w, old).Labels, children.OwnerLabel)
					w.silent(want...)
					w.report(migrate, jobPassed)
				}
				assert.Equal(t, metav1.ConditionTrue, w.settle(want...).Condition.Status)
				var left string
				for _, container := range get(w, old).Spec.Template.Spec.Containers {
					var names []string
					for _, variable := range container.Env {
						names = append(names, variable.Name)
					}
					left += fmt.Sprintf("%s%v ", container.Name, names)
				}
				assert.Equal(t, c.left, left)
				w.silent(want...)
			})
		}
	}
}

func TestAReferenceThatMovesInATakeoverWaits(t *testing.T) {
	release := func(workload, front string, port int32) (*appsv1.Deployment, *corev1.Service, *networkingv1.Ingress) {
		d, s := deployment(workload, "app"), service(front, corev1.ServicePort{Port: 80, TargetPort: intstr.FromInt32(port)})
		d.Spec.Template.Spec.Containers[0].Ports, s.Spec.Selector = []corev1.ContainerPort{{Name: "http", ContainerPort: port}}, d.Spec.Selector.MatchLabels
		return d, s, &networkingv1.Ingress{ObjectMeta: named("door"), Spec: networkingv1.IngressSpec{DefaultBackend: &networkingv1.IngressBackend{
			Service: &networkingv1.IngressServiceBackend{Name: front, Port: networkingv1.ServiceBackendPort{Number: 80}}}}}
	}
	for name, c := range map[string]struct {
		workload, front string
		port            int32
	}{
		"a selector":    {"new", "old", 8080},
		"a target port": {"old", "old", 9090},
		"a backend":     {"new", "new", 8080},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			oldApp, oldFront, door := release("old", "old", 8080)
			for _, obj := range []object{oldApp, oldFront, door} {
				w.madeEarlier(obj)
			}
			w.settle()
			route := func() string { return w.field(door, "spec") + w.field(oldFront, "spec") }
			before, migrate := route(), job("migrate", "app")
			app, front, entry := release(c.workload, c.front, c.port)
			want := append(of(migrate, front, entry), after(app, migrate))
			w.settle(want...)
			assert.Equal(t, before, route())
			w.silent(want...)

			w.report(migrate, jobPassed)
			assert.Equal(t, metav1.ConditionTrue, w.settle(want...).Condition.Status)
			assert.NotEqual(t, before, route())
			w.silent(want...)
		})
	}
}
