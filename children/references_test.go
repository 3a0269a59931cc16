package children_test

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A site has the names of an application's parts, each "web" unless it is set.
type site struct {
	workload, image, service, port, account, role string
	held, revoked                                 bool // the workload waits for a Job; the subject "tool" is dropped
}

func (s site) children() []children.Child {
	or := func(name string) string { return cmp.Or(name, "web") }
	pods := deployment(or(s.workload), or(s.image))
	pods.Spec.Template.Spec.ServiceAccountName = or(s.account)
	pods.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: or(s.port), ContainerPort: 8080}}
	front := service(or(s.service), corev1.ServicePort{Port: 80, TargetPort: intstr.FromString(or(s.port))})
	front.Spec.Selector = pods.Spec.Template.Labels
	ingress := &networkingv1.Ingress{ObjectMeta: named("web")}
	ingress.Spec.DefaultBackend = &networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: front.Name, Port: networkingv1.ServiceBackendPort{Number: 80}}}
	binding := &rbacv1.RoleBinding{ObjectMeta: named("web"), RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: or(s.role)},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "prod", Name: or(s.account)}}}
	list := of(pods, front, ingress, autoscaler("web", pods.Name), &rbacv1.Role{ObjectMeta: named(or(s.role))}, &corev1.ServiceAccount{ObjectMeta: named(or(s.account))})
	if !s.revoked {
		binding.Subjects = append(binding.Subjects, rbacv1.Subject{Kind: "ServiceAccount", Namespace: "prod", Name: "tool"})
		list = append(list, of(&corev1.ServiceAccount{ObjectMeta: named("tool")})...)
	}
	if s.held {
		list = append(list, of(job("refused", "db:1"))...)
		list[0].After = []object{job("refused", "")}
	}
	return append(list, children.Child{Object: binding, Recreate: true})
}

// references returns the backend, its target port, the scaled workload, the role and the subjects.
func (w *world) references() string {
	backend := get(w, &networkingv1.Ingress{ObjectMeta: named("web")}).Spec.DefaultBackend.Service.Name
	binding := get(w, &rbacv1.RoleBinding{ObjectMeta: named("web")})
	all := []string{backend, get(w, service(backend)).Spec.Ports[0].TargetPort.StrVal, get(w, autoscaler("web", "")).Spec.ScaleTargetRef.Name, binding.RoleRef.Name + ":"}
	for _, subject := range binding.Subjects {
		all = append(all, subject.Name)
	}
	return strings.Join(all, " ")
}

func TestAReferenceWaitsForItsTarget(t *testing.T) {
	const unmoved = "web web web web: web tool"
	for name, c := range map[string]struct {
		from, to site
		want     string
		waits    bool
	}{
		"a renamed Service":                 {to: site{service: "n", held: true}, want: "n web web web: web tool"},
		"a Service that is refused":         {to: site{service: "refused"}, want: unmoved, waits: true},
		"a workload that is held back":      {to: site{service: "n", workload: "n", held: true}, want: unmoved, waits: true},
		"a workload that is never ready":    {to: site{service: "n", workload: "n", image: "bad"}, want: unmoved, waits: true},
		"the old one has no pods either":    {from: site{image: "bad"}, to: site{service: "n", workload: "n", image: "bad"}, want: "n web n web: web tool"},
		"a port that is held back":          {to: site{port: "n", held: true}, want: unmoved, waits: true},
		"a port whose rollout is stuck":     {to: site{port: "n", image: "bad"}, want: unmoved, waits: true},
		"a port of a renamed Service":       {to: site{port: "n", service: "n", held: true}, want: unmoved, waits: true},
		"an account that is held back":      {to: site{account: "n", held: true, revoked: true}, want: "web web web web: n web", waits: true},
		"an account whose rollout is stuck": {to: site{account: "n", image: "bad", revoked: true}, want: "web web web web: n web", waits: true},
		"an account of a renamed workload":  {to: site{account: "n", workload: "n", image: "bad"}, want: "web web web web: n tool web", waits: true},
		"an account and a role":             {to: site{account: "n", role: "n", image: "bad"}, want: "web web web n: n tool web", waits: true},
		"a role that is refused":            {to: site{role: "refused", revoked: true}, want: "web web web web: web", waits: true},
		"the same, with a new account":      {to: site{role: "refused", account: "n", held: true}, want: "web web web web: tool web", waits: true},
		"a revocation in a stuck rollout":   {to: site{image: "bad", revoked: true}, want: "web web web web: web"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NeverReady(isBad)
			w.AddWebhook(fixRoles)
			w.AddWebhook(refuseByName)
			w.settle(c.from.children()...)
			var result children.Result
			require.NoError(t, w.Settle(t.Context(), func(context.Context) (time.Duration, error) {
				result, _ = w.try(w, c.to.children()...)
				return 0, nil
			}))
			assert.Equal(t, c.want, w.references())
			var waits bool
			for _, status := range result.Children {
				waits = waits || strings.HasPrefix(status.Message, "it keeps ")
			}
			assert.Equal(t, c.waits, waits)

			last := site{workload: "z", service: "z", port: "z", account: "z", role: "z"}.children()
			w.settle(last...)
			assert.Empty(t, w.silent(last...).Leftovers)
			assert.Equal(t, "z z z z: z tool", w.references())
		})
	}
}

func TestAReferenceDoesNotMoveToWhatCannotBeRead(t *testing.T) {
	for kind, c := range map[string]struct {
		to   site
		want string
	}{
		"Service":    {site{service: "n"}, "web web web web: web tool"},
		"Role":       {site{role: "n"}, "web web web web: web tool"},
		"Deployment": {site{service: "n", workload: "n", account: "n"}, "web web web web: n tool web"},
	} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			w.settle(site{}.children()...)
			blind := w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Kind == kind {
					return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no right"))
				}
				return do()
			})
			for range 3 {
				_, err := w.try(blind, c.to.children()...)
				require.True(t, apierrors.IsForbidden(err), "%v", err)
			}
			assert.Equal(t, c.want, w.references())
		})
	}
}

func TestAnEditToAReferenceThatWaitsIsPutBack(t *testing.T) {
	ingress := &networkingv1.Ingress{ObjectMeta: named("web")}
	for name, c := range map[string]struct {
		to     site
		edited object
		patch  string
	}{
		"a target port":       {site{port: "n", held: true}, service("web"), `{"spec":{"ports":[{"port":80,"targetPort":"typo"}]}}`},
		"a removed port":      {site{port: "n", held: true}, service("web"), `{"spec":{"ports":null}}`},
		"a selector":          {site{workload: "n", image: "bad"}, service("web"), `{"spec":{"selector":{"app":"typo"}}}`},
		"a removed selector":  {site{workload: "n", image: "bad"}, service("web"), `{"spec":{"selector":null}}`},
		"a backend":           {site{service: "n", workload: "n", image: "bad"}, ingress, `{"spec":{"defaultBackend":{"service":{"name":"typo"}}}}`},
		"a scaled workload":   {site{workload: "n", image: "bad"}, autoscaler("web", ""), `{"spec":{"scaleTargetRef":{"name":"typo"}}}`},
		"a binding's account": {site{account: "n", image: "bad"}, &rbacv1.RoleBinding{ObjectMeta: named("web")}, `{"subjects":null}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.NeverReady(isBad)
			w.AddWebhook(refuseByName)
			w.settle(site{}.children()...)
			w.endure(c.to.children()...)
			state := func() []string {
				return []string{w.references(), w.field(service("web"), "spec", "selector")}
			}
			before := state()
			w.edit(c.edited, c.patch)
			w.endure(c.to.children()...)
			assert.Equal(t, before, state())
		})
	}
}
