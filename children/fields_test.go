package children_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func web(change func(*appsv1.DeploymentSpec, *corev1.Container)) *appsv1.Deployment {
	d := deployment("web", "web:1")
	if change != nil {
		change(&d.Spec, &d.Spec.Template.Spec.Containers[0])
	}
	return d
}

func withEnv(names ...string) *appsv1.Deployment {
	return web(func(_ *appsv1.DeploymentSpec, c *corev1.Container) {
		for _, name := range names {
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: "1"})
		}
	})
}

func role(verbs ...string) *rbacv1.Role {
	return &rbacv1.Role{ObjectMeta: named("r"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: verbs}}}
}

func widget(spec string) *unstructured.Unstructured { return custom("Widget", "prod", "w", spec) }

// However an object got there, it must end as if it had been created that way.
func TestAChangeEndsLikeACreate(t *testing.T) {
	type spec = appsv1.DeploymentSpec
	probe := func(handler corev1.ProbeHandler) object {
		return web(func(_ *spec, c *corev1.Container) { c.LivenessProbe = &corev1.Probe{ProbeHandler: handler} })
	}
	volume := func(source corev1.VolumeSource) object {
		return web(func(s *spec, _ *corev1.Container) {
			s.Template.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: source}}
		})
	}
	tolerate := func(t corev1.Toleration) object {
		return web(func(s *spec, _ *corev1.Container) { s.Template.Spec.Tolerations = []corev1.Toleration{t} })
	}
	dns := corev1.ServicePort{Name: "udp", Port: 53, Protocol: corev1.ProtocolUDP}
	for family, variants := range map[string][]object{
		"Deployment": {
			web(nil), withEnv("A", "B"), withEnv("B", "C", "A"), withEnv("A", "A"),
			web(func(_ *spec, c *corev1.Container) { c.Env = []corev1.EnvVar{{Name: "A"}} }),
			web(func(_ *spec, c *corev1.Container) { c.Args, c.Stdin = []string{"-a", "-b"}, true }),
			web(func(_ *spec, c *corev1.Container) {
				c.Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1000m")}
				c.SecurityContext = &corev1.SecurityContext{Privileged: ptr.To(false)}
			}),
			probe(corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(80)}}),
			probe(corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}),
			volume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}),
			volume(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "s"}}),
			tolerate(corev1.Toleration{Key: "k", Effect: corev1.TaintEffectNoSchedule}), tolerate(corev1.Toleration{Key: "k"}),
			web(func(s *spec, _ *corev1.Container) { s.Strategy.Type = appsv1.RecreateDeploymentStrategyType }),
			web(func(s *spec, _ *corev1.Container) { s.Template.Spec.ServiceAccountName = "robot" }),
		},
		"Service": {
			service("s", corev1.ServicePort{Port: 80}), service("s", corev1.ServicePort{Port: 81}),
			service("s", corev1.ServicePort{Port: 80, TargetPort: intstr.FromString("http")}),
			service("s", corev1.ServicePort{Name: "tcp", Port: 53}, dns), service("s", dns),
		},
		"ConfigMap": {configMap("c"), configMap("c", "a", ""), configMap("c", "a", "1", "b.c/d", "2")},
		"Secret": {secret("s", "a"), secret("s", ""), &corev1.Secret{ObjectMeta: named("s")},
			&corev1.Secret{ObjectMeta: named("s"), Data: map[string][]byte{"empty": nil, "password": {0xff}}}},
		"Role": {role("get"), role("get", "list"), with(role("get"), func(r *rbacv1.Role) { r.Rules[0].ResourceNames = []string{"x"} })},
		"custom": {
			widget(`{}`), widget(`{"on":false,"n":0,"big":9007199254740993}`), widget(`{"a":{"b":{"c":1}}}`), widget(`{"a":"text"}`),
			widget(`{"a":[1,2]}`), widget(`{"a":[]}`), widget(`{"a":[{"name":"x","v":1},{"name":"y"}]}`),
			widget(`{"a":[{"name":"y"},{"name":"x"}]}`), widget(`{"a":[{"v":1,"w":2}]}`), widget(`{"a":[{"v":1}]}`), widget(`{"a":{}}`),
		},
	} {
		t.Run(family, func(t *testing.T) {
			for j, to := range variants {
				fresh := newWorld(t)
				fresh.sync(of(to)...)
				for i, from := range variants {
					w := newWorld(t)
					assert.Len(t, w.writes(func() { w.sync(of(from)...) }), 3, "%d takes the owner's record, one create and a note of it", i)
					w.sync(of(to)...)
					w.silent(of(to)...)
					require.Empty(t, reconciletest.Diff(fresh.Cluster, w.Cluster, nil), "from %d to %d", i, j)
				}
			}
		})
	}
}

func TestDriftIsRepairedAndOthersAreKept(t *testing.T) {
	const container = `{"spec":{"template":{"spec":{"containers":[{"name":"main",%s}]}}}}`
	inMain := func(fields string) string { return strings.Replace(container, "%s", fields, 1) }
	three := func() object {
		return web(func(s *appsv1.DeploymentSpec, _ *corev1.Container) { s.Replicas = ptr.To[int32](3) })
	}
	for name, c := range map[string]struct {
		first, then object // then is nil for no change
		edit        string // a strategic merge patch for a Deployment, else a merge patch
		path        string
		has, lacks  string
	}{
		"a value":         {configMap("c", "a", "1"), nil, `{"data":{"a":"2","b":"3"}}`, "data", `{"a":"1","b":"3"}`, ""},
		"a removed key":   {configMap("c", "a", ""), nil, `{"data":null}`, "data", `{"a":""}`, ""},
		"the last key":    {configMap("c", "a", "1"), configMap("c"), `{"data":{"b":"3"}}`, "data", `{"b":"3"}`, ""},
		"stringData":      {secret("s", "a"), nil, `{"data":{"password":"Yg==","ca":"Yg=="}}`, "data", `{"ca":"Yg==","password":"YQ=="}`, ""},
		"our label":       {configMap("c"), nil, `{"metadata":{"labels":null}}`, "metadata.labels", children.OwnerLabel, ""},
		"its value":       {configMap("c"), nil, `{"metadata":{"labels":{"reconcilekit.io/child-of":"x"}}}`, "metadata.labels", children.OwnerLabel, `"x"`},
		"our reference":   {configMap("c"), nil, `{"metadata":{"ownerReferences":null}}`, "metadata.ownerReferences", `"shop"`, ""},
		"our annotations": {claim("c", "1Gi"), nil, `{"metadata":{"annotations":null}}`, "metadata.annotations", `retain`, ""},
		"a finalizer": {with(configMap("c"), func(c *corev1.ConfigMap) { c.Finalizers = []string{"a.io/ours"} }), configMap("c"),
			`{"metadata":{"finalizers":["b.io/theirs","a.io/ours"]}}`, "metadata.finalizers", `["b.io/theirs"]`, ""},
		"a wider role": {role("get"), nil, `{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get","delete"]}]}`, "rules", `["get"]`, ""},
		"a Service's selector": {with(service("s", corev1.ServicePort{Port: 80}), func(s *corev1.Service) { s.Spec.Selector = map[string]string{"a": "b"} }), nil,
			`{"spec":{"selector":{"app":"other"}}}`, "spec.selector", `{"a":"b"}`, ""},
		"a label selector": {&policyv1.PodDisruptionBudget{ObjectMeta: named("b"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}}, nil,
			`{"spec":{"selector":{"matchLabels":{"app":"other"}}}}`, "spec.selector", `{}`, "other"},
		"a port's number": {service("s", corev1.ServicePort{Port: 80}), nil, `{"spec":{"ports":[{"port":81}]}}`, "spec.ports", `"port":80`, "81"},
		"another port": {service("s", corev1.ServicePort{Name: "a", Port: 80}), service("s", corev1.ServicePort{Name: "a", Port: 82}),
			`{"spec":{"ports":[{"name":"a","port":80},{"name":"b","port":90}]}}`, "spec.ports", `"port":90`, "80"},
		"an image":   {web(nil), nil, inMain(`"image":"other"`), "spec.template", "web:1", "other"},
		"a variable": {withEnv("A"), web(nil), inMain(`"env":[{"name":"THEIRS"}]`), "spec.template", "THEIRS", `"A"`},
		"a variable's source": {withEnv("A"), nil, inMain(`"env":[{"name":"A","value":null,"valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}]`),
			"spec.template", `"value":"1"`, "valueFrom"},
		"a volume's source": {web(func(s *appsv1.DeploymentSpec, _ *corev1.Container) {
			s.Template.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		}), nil, `{"spec":{"template":{"spec":{"volumes":[{"name":"v","emptyDir":null,"hostPath":{"path":"/"}}]}}}}`, "spec.template", "emptyDir", "hostPath"},
		"a sidecar":       {web(nil), deployment("web", "web:2"), `{"spec":{"template":{"spec":{"containers":[{"name":"proxy","image":"p"}]}}}}`, "spec.template", "proxy", "web:1"},
		"a restart":       {web(nil), withEnv("A"), `{"spec":{"template":{"metadata":{"annotations":{"restartedAt":"now"}}}}}`, "spec.template", "restartedAt", ""},
		"our count":       {three(), nil, `{"spec":{"replicas":7}}`, "spec.replicas", "3", ""},
		"their count":     {web(nil), withEnv("A"), `{"spec":{"replicas":7}}`, "spec.replicas", "7", ""},
		"a handover":      {three(), web(nil), `{}`, "spec.replicas", "3", ""},
		"a repeated name": {widget(`{"env":[{"name":"A","value":1}]}`), nil, `{"spec":{"env":[{"name":"A","value":1},{"name":"A","value":2}]}}`, "spec", "1", "2"},
		"in a custom kind": {widget(`{"a":{"x":1},"l":[{"name":"x"}],"z":0}`), widget(`{"z":0}`),
			`{"spec":{"a":{"y":2},"l":[{"name":"x"},{"name":"y"}],"z":1}}`, "spec", `{"a":{"y":2},"l":[{"name":"y"}],"z":0}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(of(c.first)...)
			if _, ok := c.first.(*appsv1.Deployment); ok {
				require.NoError(t, w.Patch(t.Context(), get(w, c.first), types.StrategicMergePatchType, []byte(c.edit)))
			} else {
				w.edit(c.first, c.edit)
			}
			if c.then == nil {
				c.then = c.first
			}
			w.sync(of(c.then)...)
			w.silent(of(c.then)...)
			got := w.field(c.first, strings.Split(c.path, ".")...)
			assert.Contains(t, got, c.has)
			if c.lacks != "" {
				assert.NotContains(t, got, c.lacks)
			}
		})
	}
}

func TestThePlanNamesTheFields(t *testing.T) {
	w := newWorld(t)
	w.sync(of(withEnv("A"))...)
	result := w.sync(of(deployment("web", "web:2"))...)
	assert.Equal(t, "patch Deployment prod/web: changes spec.template.spec.containers[main].env[A], spec.template.spec.containers[main].image", result.Steps[0].String())
}

func TestAnAutoscalerInTheListOwnsTheCount(t *testing.T) {
	w := newWorld(t)
	want := of(web(func(s *appsv1.DeploymentSpec, _ *corev1.Container) { s.Replicas = ptr.To[int32](2) }),
		&autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named("web"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, MaxReplicas: 9}})
	w.sync(want...)
	assert.Equal(t, "2", w.field(web(nil), "spec", "replicas"))
	w.edit(web(nil), `{"spec":{"replicas":7}}`)
	w.silent(want...)
}

func TestAPVCThatHasGrownIsLeftSo(t *testing.T) {
	w := newWorld(t, claim("data", "20Gi"))
	want := children.Child{Object: claim("data", "10Gi"), Adopt: true}
	w.sync(want)
	w.silent(want)
	assert.Equal(t, `"20Gi"`, w.field(want.Object, "spec", "resources", "requests", "storage"))
}

// mirror is a webhook that rewrites images, drops and adds.
func mirror(obj, _ object) error {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		pod := &obj.Spec.Template.Spec
		pod.Containers[0].Image = "mirror/" + strings.TrimPrefix(pod.Containers[0].Image, "mirror/")
		if pod.HostNetwork = false; len(pod.Tolerations) == 1 {
			pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: "added"})
		}
		if env := pod.Containers[0].Env; len(env) == 2 && env[0].Name > env[1].Name {
			env[0], env[1] = env[1], env[0]
		}
	case *corev1.Secret:
		obj.Data["password"] = []byte(strings.ToUpper(string(obj.Data["password"])))
	case *unstructured.Unstructured:
		unstructured.RemoveNestedField(obj.Object, "spec", "pruned")
		if tls, ok, _ := unstructured.NestedMap(obj.Object, "spec", "tls"); ok && tls["enabled"] == nil {
			return unstructured.SetNestedField(obj.Object, true, "spec", "tls", "enabled")
		}
	}
	return nil
}

func TestWhatTheServerRewritesIsNoDrift(t *testing.T) {
	list := func(version, tls string) []children.Child {
		d := withEnv("B", "A")
		pod := &d.Spec.Template.Spec
		pod.Containers[0].Image, pod.HostNetwork, pod.Tolerations = "web:"+version, true, []corev1.Toleration{{Key: "ours"}}
		return of(d, secret("s", "pass"+version), widget(`{"pruned":1`+tls+`}`), parse(`{"apiVersion":"v1","kind":"ResourceQuota",
			"metadata":{"name":"q","creationTimestamp":null},"spec":{"hard":{"cpu":"1000m","pods":5}},"status":{}}`))
	}
	w := newWorld(t)
	w.AddWebhook(mirror)
	want := list("1", `,"tls":{"issuer":"ca"}`)
	w.sync(want...)
	w.silent(want...)

	w.edit(secret("s", ""), `{"stringData":{"password":"theirs"}}`)
	require.NoError(t, w.Update(t.Context(), with(get(w, web(nil)), func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "theirs" })))
	w.sync(want...)
	w.silent(want...)
	assert.Contains(t, w.field(web(nil), "spec"), "mirror/web:1")
	assert.Equal(t, "PASS1", string(get(w, secret("s", "")).Data["password"]))

	want = list("2", "")
	w.sync(want...)
	w.silent(want...)
	assert.Contains(t, w.field(web(nil), "spec"), "mirror/web:2")
	assert.Equal(t, "PASS2", string(get(w, secret("s", "")).Data["password"]))
	assert.Equal(t, "{}", w.field(widget("{}"), "spec"), "a part that is no longer set takes its defaults with it")
}

func TestADroppedFieldIsSentAgainWithTheNextChange(t *testing.T) {
	w, upgraded := newWorld(t), false
	w.AddWebhook(func(obj, old object) error {
		if upgraded {
			return nil
		}
		return mirror(obj, old)
	})
	w.sync(of(widget(`{"pruned":1}`))...)
	upgraded = true
	w.sync(of(widget(`{"pruned":1,"n":2}`))...)
	assert.JSONEq(t, `{"pruned":1,"n":2}`, w.field(widget("{}"), "spec"))
}

type Gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Enabled bool               `json:"enabled"`
		Port    intstr.IntOrString `json:"port,omitempty"`
		Users   []GadgetUser       `json:"users,omitempty"`
		Hosts   []string           `json:"hosts,omitempty"`
	} `json:"spec,omitempty"`
}

type GadgetUser struct {
	Name string `json:"name"`
	Role string `json:"role,omitempty"`
}

type GadgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Gadget `json:"items"`
}

func (g *Gadget) DeepCopyObject() runtime.Object {
	out := *g
	out.ObjectMeta, out.Spec.Users = *g.DeepCopy(), append([]GadgetUser(nil), g.Spec.Users...)
	return &out
}

func (l *GadgetList) DeepCopyObject() runtime.Object { return ptr.To(*l) }

func TestATypedCustomKind(t *testing.T) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(schema.GroupVersion{Group: "example.com", Version: "v1"}, &Gadget{}, &GadgetList{})
	for name, scheme := range map[string]*runtime.Scheme{"by Scheme": scheme, "by TypeMeta": nil} {
		t.Run(name, func(t *testing.T) {
			w, raw := newWorld(t), custom("Gadget", "prod", "g", "{}")
			g := &Gadget{ObjectMeta: named("g")}
			if w.opts.Scheme = scheme; scheme == nil {
				g.SetGroupVersionKind(raw.GroupVersionKind())
			}
			g.Spec.Enabled, g.Spec.Users = true, []GadgetUser{{Name: "a"}}
			w.sync(of(g)...)
			w.edit(raw, `{"spec":{"port":80,"newer":1,"users":[{"name":"a","newer":2}]}}`)
			w.silent(of(g)...)

			g.Spec.Enabled, g.Spec.Users[0].Role = false, "admin"
			w.sync(of(g)...)
			w.silent(of(g)...)
			assert.JSONEq(t, `{"enabled":false,"port":80,"newer":1,"users":[{"name":"a","newer":2,"role":"admin"}]}`, w.field(raw, "spec"))
		})
	}
}
