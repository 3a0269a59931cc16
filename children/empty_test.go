package children_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAListThatIsWantedEmptyStaysEmpty(t *testing.T) {
	const (
		rules    = `{"rules":[{"apiGroups":[""],"resources":["secrets"],"verbs":["theirs"]}]}`
		subjects = `{"subjects":[{"kind":"User","name":"theirs"}]}`
		ports    = `[{"ports":[{"port":"theirs"}]}]`
		main     = `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"web:1","args":["theirs"],"env":[{"name":"theirs"}]}]}}}}`
	)
	policy := func(ingress []networkingv1.NetworkPolicyIngressRule) object {
		return &networkingv1.NetworkPolicy{ObjectMeta: named("p"), Spec: networkingv1.NetworkPolicySpec{Ingress: ingress}}
	}
	container := func(args []string, env []corev1.EnvVar) object {
		return web(func(_ *appsv1.DeploymentSpec, c *corev1.Container) { c.Args, c.Env = args, env })
	}
	raw := func(kind, fields string) object {
		return parse(`{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"` + kind + `","metadata":{"name":"r"}` + fields + `}`)
	}
	gadget := &Gadget{TypeMeta: metav1.TypeMeta{APIVersion: "example.com/v1", Kind: "Gadget"}, ObjectMeta: named("g")}
	gadget.Spec.Users, gadget.Spec.Hosts = []GadgetUser{}, []string{}
	for name, c := range map[string]struct {
		want object
		edit string
		kept int // how many of their additions stay
	}{
		"a Role's nil rules":       {&rbacv1.Role{ObjectMeta: named("r")}, rules, 0},
		"a ClusterRole's empty":    {with(clusterRole("r"), func(r *rbacv1.ClusterRole) { r.Rules = []rbacv1.PolicyRule{} }), rules, 0},
		"unstructured, left out":   {raw("ClusterRole", ""), rules, 0},
		"unstructured, empty":      {raw("ClusterRole", `,"rules":[]`), rules, 0},
		"aggregated by them":       {clusterRole("r"), `{"aggregationRule":{"clusterRoleSelectors":[{"matchLabels":{"theirs":"1"}}]},` + rules[1:], 0},
		"aggregated, unstructured": {raw("ClusterRole", `,"rules":[],"aggregationRule":{"clusterRoleSelectors":[{}]}`), rules, 1},
		"aggregated": {with(clusterRole("r"), func(r *rbacv1.ClusterRole) {
			r.Rules, r.AggregationRule = []rbacv1.PolicyRule{}, &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{}}}
		}), rules, 1},
		"a RoleBinding":        {&rbacv1.RoleBinding{ObjectMeta: named("b")}, subjects, 0},
		"a ClusterRoleBinding": {raw("ClusterRoleBinding", ""), subjects, 0},
		"empty ingress":        {policy([]networkingv1.NetworkPolicyIngressRule{}), `{"spec":{"ingress":` + ports + `}}`, 0},
		"a bare policy":        {policy(nil), `{"spec":{"ingress":` + ports + `,"egress":` + ports + `,"podSelector":{"matchLabels":{"theirs":"1"}}}}`, 0},
		"inside a whole list":  {policy([]networkingv1.NetworkPolicyIngressRule{{Ports: []networkingv1.NetworkPolicyPort{}}}), `{"spec":{"ingress":` + ports + `}}`, 0},
		"empty args, not env":  {container([]string{}, []corev1.EnvVar{}), main, 1},
		"nil args":             {container(nil, nil), main, 2},
		"a custom kind":        {gadget, `{"spec":{"hosts":["theirs"],"users":[{"name":"theirs"}]}}`, 1},
		"a list that the server fills": {with(service("s", corev1.ServicePort{Port: 80}), func(s *corev1.Service) { s.Spec.ClusterIPs, s.Spec.ExternalIPs = []string{}, []string{} }),
			`{"spec":{"externalIPs":["theirs"]}}`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(of(c.want)...)
			w.silent(of(c.want)...)
			w.edit(c.want, c.edit)
			assert.Contains(t, w.field(c.want), "theirs")
			w.sync(of(c.want)...)
			w.silent(of(c.want)...)
			assert.Equal(t, c.kept, strings.Count(w.field(c.want), "theirs"), w.field(c.want))
		})
	}
}
