package contract

import (
	"encoding/json"
	"fmt"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func defaultCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"a pod's defaults":      podDefaults,
		"a workload's defaults": workloadDefaults,
		"a Service's defaults":  serviceDefaults,
		"image pull policies":   pullPolicies,
	}
}

// defaulted creates an object with a spec in YAML, and returns the stored spec.
func (s *suite) defaulted(apiVersion, kind, spec string) map[string]any {
	s.Helper()
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "spec": s.parse(spec)}}
	obj.SetNamespace(s.Namespace)
	obj.SetGenerateName("a")
	s.ok(s.create(obj))
	return obj.Object["spec"].(map[string]any)
}

func (s *suite) parse(text string) (fields map[string]any) {
	s.Helper()
	s.ok(yaml.Unmarshal([]byte(text), &fields))
	return fields
}

func (s *suite) sameFields(want string, got map[string]any) {
	s.Helper()
	text := func(fields map[string]any) string {
		data, err := json.MarshalIndent(fields, "", " ")
		s.ok(err)
		return string(data)
	}
	assert.Equal(s, text(s.parse(want)), text(got))
}

const (
	containerDefaults = `imagePullPolicy: IfNotPresent, terminationMessagePath: /dev/termination-log, terminationMessagePolicy: File`
	podSpecDefaults   = `dnsPolicy: ClusterFirst, restartPolicy: Always, schedulerName: default-scheduler, securityContext: {}, terminationGracePeriodSeconds: 30`
	probeDefaults     = `timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3`
)

func podDefaults(s *suite) {
	got := s.defaulted("v1", "Pod", `
hostNetwork: true
serviceAccountName: db
schedulingGates: [{name: hold}]
tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]
initContainers: [{name: init, image: "db:1"}]
containers:
- name: main
  image: db:1
  ports: [{containerPort: 80}]
  env: [{name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
  resources: {limits: {cpu: "0.5", memory: 1024Mi}, requests: {cpu: "0.0001"}}
  readinessProbe: {httpGet: {port: 80}}
  livenessProbe: {grpc: {port: 80}}
  lifecycle: {preStop: {httpGet: {port: 80}}}
volumes:
- {name: a}
- {name: b, configMap: {name: b}}
- {name: c, secret: {secretName: c}}
- {name: d, hostPath: {path: /d}}
- {name: e, downwardAPI: {items: [{path: e, fieldRef: {fieldPath: metadata.name}}]}}
- {name: f, projected: {sources: [{serviceAccountToken: {path: f}}]}}`)
	s.sameFields(`---
{`+podSpecDefaults+`, enableServiceLinks: true, priority: 0, preemptionPolicy: PreemptLowerPriority,
 hostNetwork: true, serviceAccountName: db, serviceAccount: db, schedulingGates: [{name: hold}],
 tolerations: [
  {key: node.kubernetes.io/not-ready, operator: Exists},
  {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}],
 initContainers: [{name: init, image: "db:1", resources: {}, `+containerDefaults+`}],
 containers: [{name: main, image: "db:1", `+containerDefaults+`,
  ports: [{containerPort: 80, hostPort: 80, protocol: TCP}],
  env: [{name: NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}],
  resources: {limits: {cpu: 500m, memory: 1Gi}, requests: {cpu: 1m, memory: 1Gi}},
  readinessProbe: {httpGet: {port: 80, path: /, scheme: HTTP}, `+probeDefaults+`},
  livenessProbe: {grpc: {port: 80, service: ""}, `+probeDefaults+`},
  lifecycle: {preStop: {httpGet: {port: 80, path: /, scheme: HTTP}}}}],
 volumes: [
  {name: a, emptyDir: {}},
  {name: b, configMap: {name: b, defaultMode: 420}},
  {name: c, secret: {secretName: c, defaultMode: 420}},
  {name: d, hostPath: {path: /d, type: ""}},
  {name: e, downwardAPI: {defaultMode: 420, items: [{path: e, fieldRef: {apiVersion: v1, fieldPath: metadata.name}}]}},
  {name: f, projected: {defaultMode: 420, sources: [{serviceAccountToken: {path: f, expirationSeconds: 3600}}]}}]}`, got)
}

func workloadDefaults(s *suite) {
	const (
		shape = `---
{selector: {matchLabels: {app: db}}, template: {metadata: {%slabels: {app: db}},
 spec: {containers: [{name: main, image: "db:1", resources: {limits: {cpu: "1"}}, %s}], %s}}, %s}`
		claimSpec = `accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}`
		set       = `replicas: 1, revisionHistoryLimit: 10, serviceName: "", podManagementPolicy: OrderedReady,
 persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}, `
	)
	created := byVersion(s, omitsEmptyCreationTimes, "creationTimestamp: null, ", "")
	for _, tt := range []struct{ kind, given, want string }{
		{"Deployment", ``, `replicas: 1, revisionHistoryLimit: 10, progressDeadlineSeconds: 600,
 strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}`},
		{"DaemonSet", ``, `revisionHistoryLimit: 10, updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}`},
		{"StatefulSet", `updateStrategy: {type: RollingUpdate}`, set + `updateStrategy: {type: RollingUpdate}`},
		{"StatefulSet", `volumeClaimTemplates: [{metadata: {name: data}, spec: {` + claimSpec + `}}]`,
			set + `updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}, volumeClaimTemplates: [{apiVersion: v1,
 kind: PersistentVolumeClaim, metadata: {` + created + `name: data}, spec: {volumeMode: Filesystem, ` + claimSpec + `}, status: {phase: Pending}}]`},
	} {
		s.sameFields(fmt.Sprintf(shape, created, containerDefaults, podSpecDefaults, tt.want), s.defaulted("apps/v1", tt.kind, fmt.Sprintf(shape, "", "", "", tt.given)))
	}
}

func serviceDefaults(s *suite) {
	s.sameFields(`---
{clusterIP: None, clusterIPs: [None], selector: {app: db}, ports: [{port: 80, protocol: TCP, targetPort: 80}], type: ClusterIP,
 sessionAffinity: None, ipFamilies: [IPv4], ipFamilyPolicy: SingleStack, internalTrafficPolicy: Cluster}`,
		s.defaulted("v1", "Service", "clusterIP: None\nselector: {app: db}\nports: [{port: 80}]"))

	spec := corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}
	service := &corev1.Service{ObjectMeta: s.meta("web"), Spec: *spec.DeepCopy()}
	s.ok(s.create(service))
	assert.NotEmpty(s, service.Spec.ClusterIP)
	before := service.ResourceVersion
	service.Spec = spec
	s.ok(s.update(service))
	assert.Equal(s, before, service.ResourceVersion, "an update without the address keeps it")
	s.refused(metav1.StatusReasonInvalid, s.merge(service, `{"spec":{"clusterIP":"None","clusterIPs":["None"]}}`))
	s.refused(metav1.StatusReasonInvalid, s.create(&corev1.Service{ObjectMeta: s.meta("1st"), Spec: spec}))
}

func pullPolicies(s *suite) {
	const digest = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	for image, want := range map[string]corev1.PullPolicy{
		"db": corev1.PullAlways, "db:latest": corev1.PullAlways, "example.com:5000/db": corev1.PullAlways, "db:latest" + digest: corev1.PullAlways,
		"db:1": corev1.PullIfNotPresent, "db" + digest: corev1.PullIfNotPresent,
	} {
		pod := s.pod("")
		pod.GenerateName, pod.Spec.Containers[0].Image = "db-", image
		s.ok(s.create(pod))
		assert.Equal(s, want, pod.Spec.Containers[0].ImagePullPolicy, image)
	}
}
