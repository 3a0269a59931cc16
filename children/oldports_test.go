package children_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// An entrance is an Ingress, a Service and pods, with one port from end to end.
type entrance struct {
	name                     string
	number, target, nodePort int32
	byName, direct, debug    bool // the Ingress goes by the port's name; there is none; a second port is open
	image, ingress           string
	refused, unread          string // kinds
}

func (e entrance) children() []children.Child {
	port := corev1.ServicePort{Name: e.name, Port: cmp.Or(e.number, 80), TargetPort: intstr.FromInt32(cmp.Or(e.target, 8080)), NodePort: e.nodePort}
	pods, front := deployment("web", cmp.Or(e.image, "web:1")), service("web", port)
	if e.debug {
		front.Spec.Ports = append(front.Spec.Ports, corev1.ServicePort{Name: "debug", Port: 6060, TargetPort: intstr.FromInt32(6060)})
	}
	if front.Spec.Selector = pods.Spec.Template.Labels; e.nodePort != 0 {
		front.Spec.Type = corev1.ServiceTypeNodePort
	}
	container := &pods.Spec.Template.Spec.Containers[0]
	for _, port := range front.Spec.Ports {
		container.Ports = append(container.Ports, corev1.ContainerPort{ContainerPort: port.TargetPort.IntVal})
	}
	backend := &networkingv1.IngressServiceBackend{Name: "web", Port: networkingv1.ServiceBackendPort{Number: port.Port}}
	if e.byName {
		backend.Port = networkingv1.ServiceBackendPort{Name: e.name}
	}
	ingress := &networkingv1.Ingress{ObjectMeta: named(cmp.Or(e.ingress, "web"))}
	ingress.Spec.DefaultBackend = &networkingv1.IngressBackend{Service: backend}
	if refused := map[string]object{"Deployment": pods, "Service": front, "Ingress": ingress}[e.refused]; refused != nil {
		refused.SetLabels(map[string]string{"typo": "yes"})
	}
	if e.direct {
		return of(pods, front)
	}
	return of(pods, front, ingress)
}

// refuseBadPorts also refuses whatever is labelled as a typo.
func refuseBadPorts(obj, _ object) error {
	if obj.GetLabels()["typo"] != "" {
		return errors.New("a typo")
	}
	if front, ok := obj.(*corev1.Service); ok {
		for i, port := range front.Spec.Ports {
			clashes := func(other corev1.ServicePort) bool {
				return other.Name == port.Name || other.Name == "" || port.Name == "" || other.Port == port.Port || port.NodePort != 0 && other.NodePort == port.NodePort
			}
			if slices.ContainsFunc(front.Spec.Ports[:i], clashes) {
				return fmt.Errorf("ports clash: %v", front.Spec.Ports)
			}
		}
	}
	return nil
}

// reachesAPod follows any Ingress, or else any port of the Service.
func reachesAPod(ctx context.Context, c *reconciletest.Cluster) error {
	front, pods, ingresses := service("web"), &corev1.PodList{}, &networkingv1.IngressList{}
	if err := errors.Join(c.Get(ctx, child.KeyOf(front), front), c.List(ctx, "", nil, pods), c.List(ctx, "", nil, ingresses)); err != nil {
		return err
	}
	for _, port := range front.Spec.Ports {
		routed := len(ingresses.Items) == 0 || slices.ContainsFunc(ingresses.Items, func(ingress networkingv1.Ingress) bool {
			to := ingress.Spec.DefaultBackend.Service.Port
			return to.Number == port.Port || to.Name != "" && to.Name == port.Name
		})
		served := slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return !isBad(&pod) && pod.Spec.Containers[0].Ports[0].ContainerPort == port.TargetPort.IntVal
		})
		if routed && served {
			return nil
		}
	}
	return fmt.Errorf("no request reaches a pod through %v", front.Spec.Ports)
}

func TestAPortIsReplacedWithoutAnOutage(t *testing.T) {
	http, byName := entrance{name: "http"}, entrance{name: "http", byName: true}
	for name, c := range map[string]struct {
		from, to entrance
		want     string // the Service's ports while something is stuck
	}{
		"a number":                      {http, entrance{name: "http", number: 81}, "http:81"},
		"a number, Ingress refused":     {http, entrance{name: "http", number: 81, refused: "Ingress"}, "former-80-tcp:80 http:81"},
		"a number, Service refused":     {http, entrance{name: "http", number: 81, refused: "Service"}, "http:80"},
		"a number, Ingress unread":      {http, entrance{name: "http", number: 81, unread: "Ingress"}, "former-80-tcp:80 http:81"},
		"a number, Service unread":      {http, entrance{name: "http", number: 81, unread: "Service"}, "http:80"},
		"a number with no name":         {entrance{}, entrance{number: 81, refused: "Ingress"}, "former-80-tcp:80 port-81-tcp:81"},
		"a number with a node port":     {entrance{nodePort: 30080}, entrance{number: 81, nodePort: 30080, refused: "Ingress"}, "former-80-tcp:80 port-81-tcp:81"},
		"a number, Ingress renamed":     {http, entrance{name: "http", number: 81, ingress: "new", refused: "Ingress"}, "former-80-tcp:80 http:81"},
		"a number that no route uses":   {byName, entrance{name: "http", number: 81, byName: true, refused: "Ingress"}, "http:81"},
		"a name":                        {byName, entrance{name: "web", byName: true}, "web:80"},
		"a name, Ingress refused":       {byName, entrance{name: "web", byName: true, refused: "Ingress"}, "http:80"},
		"a name, Service refused":       {byName, entrance{name: "web", byName: true, refused: "Service"}, "http:80"},
		"all, rollout stuck":            {http, entrance{name: "https", number: 443, target: 8443, image: "bad"}, "http:80 https:443"},
		"all, by name, pods refused":    {byName, entrance{name: "https", number: 443, target: 8443, byName: true, refused: "Deployment"}, "http:80 https:443"},
		"both ports, Ingress refused":   {http, entrance{name: "http", number: 81, target: 9090, refused: "Ingress"}, "former-80-tcp:80 http:81"},
		"both ports, Ingress unread":    {http, entrance{name: "http", number: 81, target: 9090, unread: "Ingress"}, "former-80-tcp:80 http:81"},
		"both ports with no name":       {entrance{}, entrance{number: 81, target: 9090, refused: "Ingress"}, "former-80-tcp:80 port-81-tcp:81"},
		"all, Ingress refused":          {http, entrance{name: "https", number: 443, target: 8443, refused: "Ingress"}, "http:80 https:443"},
		"all, by name, Ingress refused": {byName, entrance{name: "https", number: 443, target: 8443, byName: true, refused: "Ingress"}, "http:80 https:443"},
		"all, Service refused":          {http, entrance{name: "https", number: 443, target: 8443, refused: "Service"}, "http:80"},
		"all, with no Ingress":          {entrance{name: "http", direct: true}, entrance{name: "https", number: 443, target: 8443, direct: true, image: "bad"}, "http:80 https:443"},
		"a port that is only removed":   {entrance{name: "http", debug: true}, entrance{name: "http", image: "bad"}, "http:80"},
		"the same, in a stuck rollout":  {entrance{name: "http", debug: true, image: "bad"}, entrance{name: "http", image: "bad"}, "http:80"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NeverReady(isBad)
			w.AddWebhook(refuseBadPorts)
			w.settle(entrance{name: c.from.name, debug: c.from.debug, direct: c.from.direct}.children()...)
			w.settle(c.from.children()...)
			watched := w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Kind == c.to.unread {
					return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no right"))
				}
				err := do()
				assert.NoError(t, reachesAPod(t.Context(), w.Cluster), "after %s", call)
				return err
			})
			settle := func(e entrance) (ports []string) {
				require.NoError(t, w.Settle(t.Context(), func(context.Context) (time.Duration, error) {
					_, _ = w.try(watched, e.children()...)
					return 0, nil
				}))
				for _, port := range get(w, service("web")).Spec.Ports {
					ports = append(ports, fmt.Sprint(port.Name, ":", port.Port))
				}
				return slices.Sorted(slices.Values(ports))
			}
			assert.Equal(t, c.want, strings.Join(settle(c.to), " "))
			assert.NoError(t, reachesAPod(t.Context(), w.Cluster))

			c.to.refused, c.to.unread, c.to.image = "", "", "web:2"
			assert.Equal(t, []string{fmt.Sprint(c.to.name, ":", cmp.Or(c.to.number, 80))}, settle(c.to))
			assert.Equal(t, metav1.ConditionTrue, w.silent(c.to.children()...).Condition.Status)
			assert.Equal(t, c.to.nodePort, get(w, service("web")).Spec.Ports[0].NodePort)
		})
	}
}

func TestAnAllocatedNodePortFollowsItsPort(t *testing.T) {
	for name, c := range map[string]struct {
		port string
		last int32
	}{
		"to the new number": {"http", 81},
		"and back":          {"http", 80},
		"with no name":      {"", 81},
		"back with no name": {"", 80},
	} {
		t.Run(name, func(t *testing.T) {
			w, allocated := newWorld(t), int32(30000)
			w.AddWebhook(func(obj, _ object) error {
				if front, ok := obj.(*corev1.Service); ok {
					for i, port := range front.Spec.Ports {
						if port.NodePort == 0 {
							allocated++
							front.Spec.Ports[i].NodePort = allocated
						}
					}
				}
				return nil
			})
			w.AddWebhook(refuseBadPorts)
			list := func(number int32, refused string) []children.Child {
				want := entrance{name: c.port, number: number, refused: refused}.children()
				want[1].Object.(*corev1.Service).Spec.Type = corev1.ServiceTypeNodePort
				return want
			}
			w.settle(list(80, "")...)
			for range 3 {
				_, err := w.try(w, list(81, "Ingress")...)
				require.Error(t, err)
			}
			w.settle(list(c.last, "")...)
			w.silent(list(c.last, "")...)
			ports := get(w, service("web")).Spec.Ports
			require.Len(t, ports, 1)
			assert.EqualValues(t, 30001, ports[0].NodePort)
		})
	}
}
