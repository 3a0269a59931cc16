package v1beta1_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

func TestARollbackUndoesTweaks(t *testing.T) {
	set := tillSet()
	set.UID, set.Spec.RolloutStrategy = "till", &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.All, RollbackOnFailure: true}}
	c := reconciletest.NewCluster(set)
	c.NeverReady(func(pod *corev1.Pod) bool { return strings.HasSuffix(pod.Spec.Containers[0].Image, ":bad") })
	settled := func() (pods []corev1.PodTemplateSpec) {
		require.NoError(t, c.Settle(t.Context(), func(ctx context.Context) (time.Duration, error) {
			result, err := v1beta1.Sync(ctx, c, set, nodePools(), v1beta1.Options{Clock: c.Clock()})
			set.Status = result.Status
			return result.RequeueAfter, err
		}))
		var all appsv1.DeploymentList
		require.NoError(t, c.List(t.Context(), set.Namespace, nil, &all))
		for _, d := range all.Items {
			pods = append(pods, d.Spec.Template)
		}
		return pods
	}
	before := settled()
	require.Greater(t, len(before), 1)
	set.Spec.Workload.WorkloadTweaks = nil
	addTweak(set, patch(v1beta1.Replace, "/spec/template/spec/containers/0/image", `"till:bad"`), before[0].Labels[pool.PoolLabel])
	addTweak(set, patch(v1beta1.Add, "/spec/template/spec/hostname", `"till"`), before[1].Labels[pool.PoolLabel])
	assert.Equal(t, before, settled())
	assert.Equal(t, rollout.ReasonRolledBack, meta.FindStatusCondition(set.Status.Conditions, "Ready").Reason)
}

func TestAPoolAdoptsByName(t *testing.T) {
	set, pools := tillSet(), nodePools()
	plain := appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: "plain"}, Spec: set.Spec.Workload.WorkloadTemplate.DeploymentTemplate.Spec}
	plain.Spec.Selector = &metav1.LabelSelector{MatchLabels: plain.Spec.Template.Labels}
	seen := v1beta1.Observed{Pools: pools, Deployments: []appsv1.Deployment{plain}}
	set.Spec.Adopt = map[string]string{pools[0].Name: "plain", "gone": "other"}
	result, err := v1beta1.Plan(set, seen, v1beta1.Options{})
	require.NoError(t, err)
	assert.Contains(t, result.String(), "patch Deployment "+set.Namespace+"/plain: it has no controller, and the spec names it")
	for _, step := range result.Steps {
		assert.NotContains(t, string(step.Patch), `"template"`)
	}

	set.Spec.Adopt["gone"] = "Not a name"
	_, err = v1beta1.Plan(set, seen, v1beta1.Options{})
	assert.ErrorContains(t, err, "spec.adopt[gone]: Invalid value")
}
