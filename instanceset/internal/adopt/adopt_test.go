package adopt

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/poddefaults"
)

const base = `{"metadata":{"labels":{"app":"db"}},"spec":{"containers":[{"name":"db","image":"db:1"}]}}`

// template returns base after strategic merge patches.
func template(t testing.TB, patches ...string) *corev1.PodTemplateSpec {
	data := []byte(base)
	for _, patch := range patches {
		if patch != "" {
			var err error
			data, err = strategicpatch.StrategicMergePatch(data, []byte(patch), corev1.PodTemplateSpec{})
			require.NoError(t, err, patch)
		}
	}
	out := &corev1.PodTemplateSpec{}
	require.NoError(t, json.Unmarshal(data, out))
	return out
}

func podOf(from *corev1.PodTemplateSpec) *corev1.Pod {
	from = from.DeepCopy()
	poddefaults.Pod(&from.Spec)
	return &corev1.Pod{ObjectMeta: from.ObjectMeta, Spec: from.Spec}
}

func stored(from *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	from = from.DeepCopy()
	poddefaults.Template(&from.Spec)
	return from
}

// spec and db patch the pod's spec and its first container.
func spec(fields string) string { return `{"spec":{` + fields + `}}` }
func db(fields string) string   { return spec(`"containers":[{"name":"db",` + fields + `}]`) }

// admissions are what happens to a pod after it was made from a template.
var admissions = map[string]struct{ template, pod string }{
	"the scheduler":      {"", spec(`"nodeName":"a","priority":0,"preemptionPolicy":"PreemptLowerPriority","priorityClassName":"default","hostname":"db-0"`)},
	"a scheduling gate":  {spec(`"schedulingGates":[{"name":"quota"}]`), spec(`"schedulingGates":null`)},
	"a debugger":         {"", spec(`"ephemeralContainers":[{"name":"debug","image":"sh"}]`)},
	"others' metadata":   {"", `{"metadata":{"labels":{"role":"leader"},"annotations":{"cni":"x"},"finalizers":["backup"]}}`},
	"a load balancer":    {"", spec(`"readinessGates":[{"conditionType":"target-health"}]`)},
	"AlwaysPullImages":   {"", db(`"imagePullPolicy":"Always"`)},
	"default toleration": {"", spec(`"tolerations":[{"key":"node.kubernetes.io/not-ready","operator":"Exists","effect":"NoExecute","tolerationSeconds":300}]`)},
	"the service account": {"", spec(`"serviceAccountName":"default","imagePullSecrets":[{"name":"registry"}],"volumes":[{"name":"kube-api-access-x7k2p","projected":{}}],
		"containers":[{"name":"db","volumeMounts":[{"name":"kube-api-access-x7k2p","mountPath":"/run/secrets"}]}]`)},
	"a GPU": {db(`"resources":{"limits":{"nvidia.com/gpu":"1"}}`), spec(`"tolerations":[{"key":"nvidia.com/gpu","operator":"Exists","effect":"NoSchedule"}]`)},
	"a runtime class": {spec(`"runtimeClassName":"kata"`),
		spec(`"overhead":{"cpu":"250m"},"nodeSelector":{"kata":"true"},"tolerations":[{"key":"kata","value":"true"}]`)},
	"a LimitRange": {db(`"resources":{"requests":{"cpu":"1"}}`), `{"metadata":{"annotations":{"kubernetes.io/limit-ranger":
		"LimitRanger plugin set: memory request for container db; cpu, memory limit for container db"}},
		"spec":{"containers":[{"name":"db","resources":{"requests":{"memory":"1Gi"},"limits":{"cpu":"2","memory":"2Gi"}}}]}}`},
	"the pod's own requests": {spec(`"resources":{"limits":{"cpu":"2"}}`), spec(`"resources":{"requests":{"cpu":"2"}}`)},
	"OpenShift": {db(`"securityContext":{"readOnlyRootFilesystem":true}`), `{"metadata":{"annotations":{"openshift.io/scc":"restricted-v2"}},
		"spec":{"securityContext":{"fsGroup":1000},"containers":[{"name":"db","securityContext":{"runAsUser":1000,"capabilities":{"drop":["ALL"]}}}]}}`},
	"AppArmor": {`{"metadata":{"annotations":{"container.apparmor.security.beta.kubernetes.io/db":"runtime/default"}}}`,
		db(`"securityContext":{"appArmorProfile":{"type":"RuntimeDefault"}}`)},
	"matchLabelKeys": {
		spec(`"topologySpreadConstraints":[{"topologyKey":"zone","matchLabelKeys":["app"],"labelSelector":{}}],"affinity":{"podAntiAffinity":{
			"preferredDuringSchedulingIgnoredDuringExecution":[{"podAffinityTerm":{"matchLabelKeys":["app"],"labelSelector":{"matchExpressions":[{"key":"a","operator":"Exists"}]}}}]}}`),
		spec(`"topologySpreadConstraints":[{"topologyKey":"zone","labelSelector":{"matchExpressions":[{"key":"app","operator":"In","values":["db"]}]}}],"affinity":{"podAntiAffinity":{
			"preferredDuringSchedulingIgnoredDuringExecution":[{"podAffinityTerm":{"matchLabelKeys":["app"],"labelSelector":{"matchExpressions":[{"key":"a","operator":"Exists"},{"key":"app","operator":"In","values":["db"]}]}}}]}}`)},
	"Istio": {db(`"readinessProbe":{"tcpSocket":{"port":5432}}`), spec(`"initContainers":[{"name":"istio-init","image":"proxy:1"}],"volumes":[{"name":"certs"}],
		"containers":[{"name":"istio-proxy","image":"proxy:1","volumeMounts":[{"name":"certs","mountPath":"/certs"}]},
			{"name":"db","readinessProbe":{"tcpSocket":null,"httpGet":{"path":"/app-health/db/readyz","port":15020}}}]`)},
	"Vault": {"", spec(`"volumes":[{"name":"secrets"}],"containers":[{"name":"db","volumeMounts":[{"name":"secrets","mountPath":"/vault"}]},
		{"name":"vault-agent","image":"vault:1","volumeMounts":[{"name":"secrets","mountPath":"/vault"}]}]`)},
	"a cloud identity": {db(`"env":[{"name":"AWS_REGION","value":"mine"}]`), spec(`"volumes":[{"name":"aws","projected":{"sources":[{"serviceAccountToken":{"path":"token"}}]}}],
		"containers":[{"name":"db","volumeMounts":[{"name":"aws","mountPath":"/aws"}],"env":[{"name":"AWS_ROLE_ARN"},{"name":"AWS_WEB_IDENTITY_TOKEN_FILE"}]}]`)},
}

// changes are edits of a template: from what a pod was made, to what is wanted.
var changes = []struct {
	from, to string
	differs  []string
}{
	// These say the same in two ways.
	{db(`"resources":{"limits":{"cpu":"1000m","memory":"1024Mi"}}`), db(`"resources":{"limits":{"cpu":"1","memory":"1073741824"}}`), nil},
	{db(`"resources":{"limits":{"cpu":"1"},"requests":{"cpu":"1"}}`), db(`"resources":{"limits":{"cpu":"1"}}`), nil},
	{db(`"resources":{"requests":{"cpu":"0"}}`), db(`"resources":{"requests":{"cpu":"0m"}}`), nil},
	{db(`"imagePullPolicy":"IfNotPresent","securityContext":{"privileged":false}`), "", nil},
	{db(`"resizePolicy":[{"resourceName":"cpu","restartPolicy":"NotRequired"}]`), "", nil},
	{spec(`"serviceAccount":"db"`), spec(`"serviceAccountName":"db","affinity":{},"nodeSelector":{}`), nil},
	{db(`"env":[{"name":"A"},{"name":"B"}]`), db(`"env":[{"name":"B"},{"name":"A"}]`), nil},
	{db(`"env":[{"name":"A","valueFrom":{"resourceFieldRef":{"resource":"limits.cpu","divisor":"1"}}}]`), db(`"env":[{"name":"A","valueFrom":{"resourceFieldRef":{"resource":"limits.cpu"}}}]`), nil},
	{db(`"env":[{"name":"PEERS","value":"a"}]`), db(`"env":[{"name":"PEERS","value":"b"}]`), nil},
	{spec(`"tolerations":[{"key":"a"},{"key":"b"}]`), spec(`"tolerations":[{"key":"b","operator":"Equal"},{"key":"a"}]`), nil},
	{spec(`"readinessGates":[{"conditionType":"reconcilekit.io/in-service"}]`), "", nil},
	{`{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"now"}}}`, "", nil},

	{"", db(`"image":"db:2"`), []string{"spec.containers[db].image"}},
	{"", db(`"image":"db:latest"`), []string{"spec.containers[db].image"}},
	{"", db(`"imagePullPolicy":"Never"`), []string{"spec.containers[db].imagePullPolicy"}},
	{db(`"args":["a","b"]`), db(`"args":["b","a"]`), []string{"spec.containers[db].args"}},
	{db(`"args":["a"]`), "", []string{"spec.containers[db].args"}},
	{db(`"env":[{"name":"A"}]`), db(`"env":[{"name":"B"},{"name":"PEERS"}]`), []string{"spec.containers[db].env[B]", "spec.containers[db].env[A]"}},
	{db(`"env":[{"name":"AWS_REGION"}]`), "", []string{"spec.containers[db].env[AWS_REGION]"}},
	{db(`"env":[{"name":"A"},{"name":"B","value":"$(A)"}]`), db(`"env":[{"name":"B","value":"$(A)"},{"name":"A"}]`), []string{"spec.containers[db].env"}},
	{db(`"ports":[{"containerPort":1}]`), db(`"ports":[{"containerPort":1,"name":"sql"}]`), []string{"spec.containers[db].ports[1].name"}},
	{db(`"resources":{"limits":{"cpu":"1"}}`), db(`"resources":{"limits":{"cpu":"10"}}`), []string{"spec.containers[db].resources.limits[cpu]"}},
	{db(`"resources":{"requests":{"cpu":"1"}}`), "", []string{"spec.containers[db].resources.requests[cpu]"}},
	{"", db(`"resources":{"limits":{"cpu":"1e999999999"}}`), []string{"spec.containers[db].resources.limits[cpu]"}},
	{db(`"securityContext":{"privileged":true}`), "", []string{"spec.containers[db].securityContext.privileged"}},
	{"", db(`"securityContext":{"runAsUser":0}`), []string{"spec.containers[db].securityContext.runAsUser"}},
	{"", db(`"securityContext":{"capabilities":{"drop":["ALL"]}}`), []string{"spec.containers[db].securityContext.capabilities.drop[ALL]"}},
	{db(`"livenessProbe":{"exec":{},"periodSeconds":5}`), db(`"livenessProbe":{"exec":{}}`), []string{"spec.containers[db].livenessProbe.periodSeconds"}},
	{db(`"volumeDevices":[{"name":"a","devicePath":"/a"}]`), "", []string{"spec.containers[db].volumeDevices[/a]"}},
	{"", spec(`"containers":[{"name":"db"},{"name":"metrics","image":"m:1"}]`), []string{"spec.containers[metrics]"}},
	{"", spec(`"containers":[{"name":"db","$patch":"delete"},{"name":"pg","image":"pg:1"}]`), []string{"spec.containers[pg]", "spec.containers[db]"}},
	{spec(`"initContainers":[{"name":"a"},{"name":"b"}]`), spec(`"initContainers":[{"name":"b"},{"name":"a"}]`), []string{"spec.initContainers"}},
	{spec(`"volumes":[{"name":"a","emptyDir":{"sizeLimit":"1Gi"}}]`), spec(`"volumes":[{"name":"a","emptyDir":{"sizeLimit":"2Gi"}}]`), []string{"spec.volumes[a].emptyDir.sizeLimit"}},
	{spec(`"volumes":[{"name":"a"}],"containers":[{"name":"db","volumeMounts":[{"name":"a","mountPath":"/a"}]}]`), "",
		[]string{"spec.volumes[a]", "spec.containers[db].volumeMounts[/a]"}},
	{spec(`"tolerations":[{"key":"a"}]`), "", []string{"spec.tolerations[a]"}},
	{spec(`"tolerations":[{"key":"a","tolerationSeconds":1},{"operator":"Exists"}]`), spec(`"tolerations":[{"operator":"Exists"},{"key":"a","tolerationSeconds":1}]`), []string{"spec.tolerations"}},
	{spec(`"nodeSelector":{"disk":"ssd"}`), "", []string{"spec.nodeSelector"}},
	{spec(`"terminationGracePeriodSeconds":600`), "", []string{"spec.terminationGracePeriodSeconds"}},
	{spec(`"serviceAccountName":"db"`), "", []string{"spec.serviceAccountName"}},
	{spec(`"subdomain":"a"`), spec(`"subdomain":"b"`), []string{"spec.subdomain"}},
	{"", spec(`"imagePullSecrets":[{"name":"a"}]`), []string{"spec.imagePullSecrets[a]"}},
	{"", `{"metadata":{"labels":{"app":"pg"},"annotations":{"a":""},"finalizers":["f"]}}`, []string{"metadata.labels[app]", "metadata.annotations[a]", "metadata.finalizers"}},
}

func TestAdmissionIsNoDifference(t *testing.T) {
	for name, c := range admissions {
		want, pod := template(t, c.template), podOf(template(t, c.template, c.pod))
		for _, source := range []*corev1.PodTemplateSpec{nil, stored(want)} {
			running, differs := AsRunning(want, pod, source, nil)
			require.Empty(t, differs, "%s, with a source: %t", name, source != nil)
			require.Equal(t, want, running)

			// Nor does it hide one, or end up in what a new pod would be made from.
			running, differs = AsRunning(template(t, c.template, db(`"image":"db:2"`)), pod, source, nil)
			require.Equal(t, []string{"spec.containers[db].image"}, differs, name)
			require.Equal(t, want, running)
		}
	}
}

func TestChanges(t *testing.T) {
	ignored := []string{"PEERS"}
	for _, c := range changes {
		from, want := template(t, c.from), template(t, c.to)
		for _, source := range []*corev1.PodTemplateSpec{nil, stored(from)} {
			running, differs := AsRunning(want, podOf(from), source, ignored)
			require.Equal(t, c.differs, differs, "from %s to %s, with a source: %t", c.from, c.to, source != nil)
			_, differs = AsRunning(running, podOf(from), source, ignored)
			require.Empty(t, differs, "what is running, from %s to %s", c.from, c.to)
		}
	}
}

func TestTheSourceSettlesWhatThePodCannot(t *testing.T) {
	claim := spec(`"volumes":[{"name":"data","emptyDir":null,"persistentVolumeClaim":{"claimName":"data-db-0"}}]`)
	mount := db(`"volumeMounts":[{"name":"data","mountPath":"/data"}]`)
	for name, c := range map[string]struct {
		source, pod, want string
		with, without     []string
	}{
		"an image from a mirror":  {pod: db(`"image":"mirror/db:1"`), without: []string{"spec.containers[db].image"}},
		"an unknown webhook":      {pod: db(`"env":[{"name":"TZ"}]`), without: []string{"spec.containers[db].env[TZ]"}},
		"a dropped sidecar":       {source: spec(`"containers":[{"name":"db"},{"name":"metrics","image":"m:1"}]`), with: []string{"spec.containers[metrics]"}},
		"a dropped label":         {source: `{"metadata":{"labels":{"tier":"a"}}}`, with: []string{"metadata.labels[tier]"}},
		"an image edited to suit": {pod: db(`"image":"db:2"`), want: db(`"image":"db:2"`)},
		"a pod resized to suit": {source: db(`"resources":{"limits":{"cpu":"1"}}`),
			pod: db(`"resources":{"limits":{"cpu":"2"}}`), want: db(`"resources":{"limits":{"cpu":"2"}}`)},
		"a dropped PVC template": {source: mount, pod: claim,
			with: []string{"spec.volumes[data]", "spec.containers[db].volumeMounts[/data]"}, without: []string{"spec.volumes[data]", "spec.containers[db].volumeMounts[/data]"}},
		"a volume that a dropped PVC template had replaced": {source: spec(`"volumes":[{"name":"data"}]`), pod: claim, want: spec(`"volumes":[{"name":"data"}]`),
			with: []string{"spec.volumes[data].emptyDir", "spec.volumes[data].persistentVolumeClaim"}, without: []string{"spec.volumes[data].emptyDir", "spec.volumes[data].persistentVolumeClaim"}},
	} {
		want, pod := template(t, c.want), podOf(template(t, c.source, c.pod))
		_, differs := AsRunning(want, pod, stored(template(t, c.source)), nil)
		require.Equal(t, c.with, differs, name)
		_, differs = AsRunning(want, pod, nil, nil)
		require.Equal(t, c.without, differs, name)
	}
}

func TestSourceOf(t *testing.T) {
	of := func(data string) *corev1.PodTemplateSpec {
		return SourceOf(&appsv1.ControllerRevision{Data: runtime.RawExtension{Raw: []byte(data)}})
	}
	require.Equal(t, template(t), of(`{"spec":{"template":{"$patch":"replace",`+base[1:]+`}}`))
	for _, data := range []string{"", "[]", `{"template":` + base + `}`, `{"spec":{"template":{"$patch":"replace"}}}`} {
		require.Nil(t, of(data), data)
	}
	require.Nil(t, SourceOf(nil))
}

// FuzzAsRunning takes any two templates. A pod never differs from its own, the arguments
// stay as they are, and only a difference changes what is wanted.
func FuzzAsRunning(f *testing.F) {
	add := func(from, to *corev1.PodTemplateSpec) {
		a, _ := json.Marshal(from)
		b, _ := json.Marshal(to)
		f.Add(a, b)
	}
	for _, c := range changes {
		add(template(f, c.from), template(f, c.to))
	}
	for _, c := range admissions {
		add(template(f, c.template, c.pod), template(f, c.template))
	}
	f.Fuzz(func(t *testing.T, a, b []byte) {
		from, fromErr := decode.JSON[corev1.PodTemplateSpec](a, nil)
		want, wantErr := decode.JSON[corev1.PodTemplateSpec](b, nil)
		if fromErr != nil || wantErr != nil {
			return
		}
		pod := podOf(from)
		for _, source := range []*corev1.PodTemplateSpec{nil, stored(from)} {
			before := []any{want.DeepCopy(), pod.DeepCopy(), source.DeepCopy()}
			running, differs := AsRunning(want, pod, source, nil)
			require.Equal(t, before, []any{want, pod, source})
			if len(differs) == 0 {
				require.Equal(t, want, running)
			}
			if len(containersOf(&from.Spec)) == len(from.Spec.Containers)+len(from.Spec.InitContainers) && source != nil {
				_, differs = AsRunning(from, pod, source, nil)
				require.Empty(t, differs)
			}
		}
	})
}
