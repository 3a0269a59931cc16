package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func parsed(t *testing.T, text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(t, obj.UnmarshalJSON([]byte(text)))
	return obj
}

// delivered returns the ManifestWork that Sync makes of one with no conditionRules.
func delivered(t *testing.T, obj *unstructured.Unstructured) *workv1.ManifestWork {
	owner := parsed(t, `{"apiVersion": "example.com/v1", "kind": "App", "metadata": {"namespace": "shop", "name": "web"}}`)
	decision := parsed(t, `{"apiVersion": "cluster.open-cluster-management.io/v1beta1", "kind": "PlacementDecision",
		"metadata": {"namespace": "shop", "name": "web-1", "labels": {"cluster.open-cluster-management.io/placement": "web",
			"cluster.open-cluster-management.io/decision-group-index": "0"}}, "status": {"decisions": [{"clusterName": "eu"}]}}`)
	hub := reconciletest.NewCluster(owner, decision)
	work := manifestWork("shop", "web", "eu", Release{})
	work.Spec.Workload.Manifests[0].RawExtension = runtime.RawExtension{Object: obj}
	delivery := placement.Delivery{
		Placement: types.NamespacedName{Name: "web"},
		Strategy:  rollout.Strategy{Type: rollout.All},
		Template:  placement.Render("", func(string, string) ([]children.Child, error) { return children.Of(work), nil }),
	}
	for range 5 {
		require.NoError(t, hub.Get(t.Context(), types.NamespacedName{Namespace: "shop", Name: "web"}, owner))
		result, err := placement.Sync(t.Context(), hub, owner, delivery, placement.Options{})
		require.NoError(t, err)
		for _, step := range result.Steps {
			if step.Object.GetNamespace() == "eu" {
				written, err := reconcilekit.Convert[workv1.ManifestWork](step.Object)
				require.NoError(t, err)
				return written
			}
		}
	}
	require.FailNow(t, "no ManifestWork was written")
	return nil
}

func TestTheRulesThatSyncAddsJudgeAnObject(t *testing.T) {
	const (
		seen, up = `"observedGeneration": 2, `, `"replicas": 3, "availableReplicas": 3, `
		rolling  = `, "updateStrategy": {"type": "RollingUpdate"}`
		onDelete = `, "updateStrategy": {"type": "OnDelete"}`
	)
	is := func(name, status, more string) string {
		return fmt.Sprintf(`"conditions": [{"type": %q, "status": %q%s}]`, name, status, more)
	}
	timedOut := is("Progressing", "False", `, "reason": "ProgressDeadlineExceeded"`)
	rules, err := cel.NewEnv(cel.Variable("object", cel.DynType))
	require.NoError(t, err)
	for _, c := range []struct {
		kind, spec, status string // "none" is no status at all
		want               children.Health
	}{
		{"apps/v1 Deployment", ``, ``, children.Progressing},
		{"apps/v1 Deployment", ``, seen + up + `"updatedReplicas": 3, ` + is("Available", "True", ""), children.Healthy},
		{"apps/v1 Deployment", ``, `"observedGeneration": 1, ` + up + `"updatedReplicas": 3`, children.Progressing},
		{"apps/v1 Deployment", ``, seen + up + `"updatedReplicas": 1`, children.Progressing},
		{"apps/v1 Deployment", ``, seen + `"replicas": 4, "availableReplicas": 3, "updatedReplicas": 3`, children.Progressing},
		{"apps/v1 Deployment", ``, seen + timedOut, children.Failed},
		{"apps/v1 Deployment", ``, `"observedGeneration": 1, ` + timedOut, children.Progressing},
		{"apps/v1 Deployment", ``, seen + is("ReplicaFailure", "True", ""), children.Failed},
		{"apps/v1 ReplicaSet", ``, seen + `"availableReplicas": 3`, children.Healthy},
		{"apps/v1 ReplicaSet", ``, seen + is("ReplicaFailure", "True", ""), children.Failed},
		{"apps/v1 StatefulSet", rolling, ``, children.Progressing},
		{"apps/v1 StatefulSet", rolling, seen + up + `"updatedReplicas": 2`, children.Progressing},
		{"apps/v1 StatefulSet", rolling, seen + up + `"updatedReplicas": 3`, children.Healthy},
		{"apps/v1 StatefulSet", `, "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}`, seen + up + `"updatedReplicas": 2`, children.Healthy},
		{"apps/v1 StatefulSet", onDelete, seen + up + `"readyReplicas": 3`, children.Healthy},
		{"apps/v1 DaemonSet", rolling, ``, children.Progressing},
		{"apps/v1 DaemonSet", rolling, seen + `"desiredNumberScheduled": 2, "updatedNumberScheduled": 1, "numberAvailable": 2`, children.Progressing},
		{"apps/v1 DaemonSet", rolling, seen + `"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 1`, children.Progressing},
		{"apps/v1 DaemonSet", onDelete, seen + `"desiredNumberScheduled": 2, "numberAvailable": 2`, children.Healthy},
		{"batch/v1 Job", ``, `"active": 1`, children.Progressing},
		{"batch/v1 Job", ``, is("Complete", "True", ""), children.Healthy},
		{"batch/v1 Job", ``, is("Failed", "True", ""), children.Failed},
		{"v1 Pod", ``, `"phase": "Pending"`, children.Progressing},
		{"v1 Pod", ``, `"phase": "Running", ` + is("Ready", "True", ""), children.Healthy},
		{"v1 Pod", ``, `"phase": "Succeeded"`, children.Healthy},
		{"v1 Pod", ``, `"phase": "Failed"`, children.Failed},
		{"example.com/v1 Widget", ``, `"observedGeneration": -1`, children.Progressing}, // a CRD's default
		{"example.com/v1 Widget", ``, `none`, children.Healthy},
		{"example.com/v1 Widget", ``, is("Ready", "True", ""), children.Healthy},
		{"example.com/v1 Widget", ``, `"observedGeneration": 1`, children.Progressing},
		{"example.com/v1 Widget", ``, is("Ready", "True", `, "observedGeneration": 1`), children.Progressing},
		{"example.com/v1 Widget", ``, is("Ready", "False", ""), children.Progressing},
		{"example.com/v1 Widget", ``, is("Reconciling", "True", ""), children.Progressing},
		{"example.com/v1 Widget", ``, is("Stalled", "True", ""), children.Failed},
	} {
		apiVersion, kind, _ := strings.Cut(c.kind, " ")
		status := map[bool]string{true: `, "status": {` + c.status + `}`}[c.status != "none"]
		obj := parsed(t, fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "metadata": {"namespace": "shop", "name": "web", "generation": 2},
			"spec": {"replicas": 3%s}%s}`, apiVersion, kind, c.spec, status))
		work := delivered(t, obj)
		work.Status.Conditions = []metav1.Condition{{Type: workv1.WorkApplied, Status: metav1.ConditionTrue, ObservedGeneration: work.Generation}}
		for _, rule := range work.Spec.ManifestConfigs[0].ConditionRules {
			checked, issues := rules.Compile(rule.CelExpressions[0])
			require.NoError(t, issues.Err())
			program, err := rules.Program(checked)
			require.NoError(t, err)
			value, _, err := program.Eval(map[string]any{"object": obj.Object})
			require.NoError(t, err, "%+v", c)
			status := map[any]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[value.Value()]
			work.Status.Conditions = append(work.Status.Conditions, metav1.Condition{Type: rule.Condition, Status: status, ObservedGeneration: work.Generation})
		}
		got, _ := placement.ManifestWorkHealth(work)
		assert.Equal(t, c.want, got, "%+v", c)
	}
}
