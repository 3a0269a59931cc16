//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A commonKind has two versions of an object, in YAML's flow style. The second changes
// some fields and drops others. The edit is a merge patch that spoils a field of the first.
type commonKind struct{ apiVersion, kind, first, second, edit string }

const (
	podBefore = `{metadata: {labels: {app: it}, annotations: {old: "1"}}, spec: {serviceAccountName: it, %s
		tolerations: [{key: k, operator: Exists, effect: NoSchedule}], volumes: [{name: v, configMap: {name: it}}],
		containers: [{name: main, image: "app:1", env: [{name: B, value: "1"}, {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],
			ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}], resources: {limits: {cpu: 1000m, memory: 1024Mi}},
			readinessProbe: {httpGet: {port: 80}}, livenessProbe: {tcpSocket: {port: 80}}}]}}`
	podAfter = `{metadata: {labels: {app: it}}, spec: {%s tolerations: [{key: k, operator: Exists}], volumes: [{name: v, emptyDir: {}}],
		containers: [{name: main, image: "app:2", env: [{name: A, value: "2"}], ports: [{containerPort: 53, protocol: UDP}],
			resources: {limits: {cpu: 0.5}}, readinessProbe: {exec: {command: ["true"]}}}]}}`
	podEdit    = `{metadata: {annotations: {old: theirs}}, spec: {tolerations: [{key: theirs, operator: Exists}]}}`
	selectsIt  = `selector: {matchLabels: {app: it}}`
	claimsOfIt = `volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]`
)

func workloadKind(kind, first, second string) commonKind {
	return commonKind{"apps/v1", kind,
		`spec: {` + first + selectsIt + `, template: ` + fmt.Sprintf(podBefore, "") + `}`,
		`spec: {` + second + selectsIt + `, template: ` + fmt.Sprintf(podAfter, "") + `}`, `spec: {template: ` + podEdit + `}`}
}

var commonKinds = []commonKind{
	{"v1", "ConfigMap", `data: {a: "1", b: ""}, binaryData: {c: /w==}`, `data: {a: "2"}`, `data: {a: theirs, b: null}`},
	{"v1", "Secret", `stringData: {a: "1", b: ""}`, `stringData: {a: "2"}, data: {c: /w==}`, `stringData: {a: theirs}`},
	{"v1", "Service", `spec: {type: NodePort, sessionAffinity: ClientIP, selector: {app: it, old: "1"}, ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]}`,
		`spec: {selector: {app: it}, ports: [{name: a, port: 54}]}`, `spec: {selector: {app: theirs, more: theirs}, ports: [{name: a, port: 55}]}`},
	{"v1", "ServiceAccount", `automountServiceAccountToken: false, imagePullSecrets: [{name: a}]`, `imagePullSecrets: [{name: b}]`, `automountServiceAccountToken: true`},
	{"v1", "PersistentVolumeClaim", `metadata: {labels: {old: "1"}}, spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}`,
		`spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, `metadata: {labels: {old: theirs}}`},
	workloadKind("Deployment", `replicas: 0, minReadySeconds: 5, `, `replicas: 0, strategy: {type: Recreate}, `),
	workloadKind("StatefulSet", `replicas: 0, `+claimsOfIt+`, `, `replicas: 0, updateStrategy: {type: OnDelete}, `+claimsOfIt+`, `),
	workloadKind("DaemonSet", `updateStrategy: {rollingUpdate: {maxUnavailable: 2}}, `, ``),
	{"batch/v1", "Job", `spec: {suspend: true, parallelism: 2, activeDeadlineSeconds: 900, template: ` + fmt.Sprintf(podBefore, "restartPolicy: Never,") + `}`,
		`spec: {suspend: true, parallelism: 3, template: ` + fmt.Sprintf(podBefore, "restartPolicy: Never,") + `}`, `spec: {parallelism: 9}`},
	{"batch/v1", "CronJob", `spec: {schedule: "@daily", concurrencyPolicy: Forbid, jobTemplate: {spec: {template: ` + fmt.Sprintf(podBefore, "restartPolicy: Never,") + `}}}`,
		`spec: {schedule: "@hourly", jobTemplate: {spec: {template: ` + fmt.Sprintf(podAfter, "restartPolicy: Never,") + `}}}`, `spec: {schedule: "@weekly"}`},
	{"policy/v1", "PodDisruptionBudget", `spec: {minAvailable: 0, ` + selectsIt + `}`, `spec: {maxUnavailable: 50%, selector: {}}`, `spec: {minAvailable: null, maxUnavailable: 9}`},
	{"autoscaling/v2", "HorizontalPodAutoscaler",
		`spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: other}, minReplicas: 2, maxReplicas: 3, behavior: {scaleDown: {stabilizationWindowSeconds: 60}},
			metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1024Mi}}}]}`,
		`spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: other}, maxReplicas: 4}`, `spec: {maxReplicas: 9, metrics: null}`},
	{"networking.k8s.io/v1", "Ingress", `spec: {tls: [{secretName: it}], defaultBackend: {service: {name: it, port: {number: 80}}}}`,
		`spec: {defaultBackend: {service: {name: it, port: {name: a}}}, rules: [{host: a.example}]}`, `spec: {tls: [{secretName: theirs}], defaultBackend: {service: {port: {number: null, name: theirs}}}}`},
	{"networking.k8s.io/v1", "NetworkPolicy", `spec: {podSelector: {matchLabels: {app: it}}, ingress: [{ports: [{port: 80}], from: [{podSelector: {}}]}]}`,
		`spec: {podSelector: {}, ingress: [{ports: [{port: 81}]}], egress: [{to: [{podSelector: {}}]}]}`, `spec: {ingress: [{}]}`},
	{"rbac.authorization.k8s.io/v1", "Role", `rules: [{apiGroups: [""], resources: [secrets], resourceNames: [it], verbs: [get]}]`,
		`rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]`, `rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]`},
	{"rbac.authorization.k8s.io/v1", "RoleBinding", `roleRef: {kind: Role, name: it}, subjects: [{kind: User, name: a}]`,
		`roleRef: {kind: Role, name: it}, subjects: [{kind: ServiceAccount, name: it}]`, `subjects: [{kind: User, name: a}, {kind: User, name: theirs}]`},
	{"rbac.authorization.k8s.io/v1", "ClusterRole", `rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]`, ``, `rules: null`},
}

func flowJSON(tb testing.TB, fields string) []byte {
	data, err := yaml.ToJSON([]byte("---\n{" + strings.Join(strings.Fields(fields), " ") + "}"))
	require.NoError(tb, err)
	return data
}

// object returns one version of the object. A cluster-scoped one is named after the namespace.
func (k commonKind) object(tb testing.TB, namespace, fields string, typed bool) client.Object {
	obj := &unstructured.Unstructured{}
	require.NoError(tb, obj.UnmarshalJSON(flowJSON(tb, "apiVersion: "+k.apiVersion+", kind: "+k.kind+", "+fields)))
	if obj.SetName(namespace); k.kind != "ClusterRole" {
		obj.SetName("it")
		obj.SetNamespace(namespace)
	}
	if !typed {
		return obj
	}
	out, err := admin.Scheme().New(obj.GroupVersionKind())
	require.NoError(tb, err)
	require.NoError(tb, admin.Scheme().Convert(obj, out, nil))
	return out.(client.Object)
}
