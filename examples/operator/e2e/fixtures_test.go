//go:build e2e

package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/pool"
)

func selectApp(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// shellTemplate has a command that JSON encoders spell in different ways, and a
// port and limits from which the server fills in defaults.
func shellTemplate(app, image string) corev1.PodTemplateSpec {
	template := podTemplate(app, image)
	container := &template.Spec.Containers[0]
	container.Command = []string{"sh", "-c", "prepare <in && serve >out\n"}
	container.Ports = []corev1.ContainerPort{{Name: "main", ContainerPort: 8080}}
	container.Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("0.1")}
	return template
}

func workloadTemplate(kind pool.TemplateType, app, image string) pool.WorkloadTemplate {
	if kind == pool.StatefulSetTemplateType {
		spec := appsv1.StatefulSetSpec{Selector: selectApp(app), Template: shellTemplate(app, image)}
		return pool.WorkloadTemplate{StatefulSetTemplate: &pool.StatefulSetTemplateSpec{Spec: spec}}
	}
	spec := appsv1.DeploymentSpec{Selector: selectApp(app), Template: shellTemplate(app, image)}
	return pool.WorkloadTemplate{DeploymentTemplate: &pool.DeploymentTemplateSpec{Spec: spec}}
}

// edit reads obj afresh, calls change and writes it, until no other writer comes between.
func edit(t *testing.T, obj client.Object, change func()) {
	t.Helper()
	for {
		require.NoError(t, admin.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
		change()
		if err := admin.Update(t.Context(), obj); !apierrors.IsConflict(err) {
			require.NoError(t, err)
			return
		}
	}
}

// listPods returns a namespace's pods, sorted by name.
func listPods(t require.TestingT, namespace string) []corev1.Pod {
	var pods corev1.PodList
	require.NoError(t, admin.List(context.Background(), &pods, client.InNamespace(namespace)))
	return pods.Items
}

// podUIDs returns the UIDs of a namespace's pods by name: of all, or of those in some pools.
func podUIDs(t require.TestingT, namespace string, pools ...string) map[string]types.UID {
	uids := map[string]types.UID{}
	for _, pod := range listPods(t, namespace) {
		if len(pools) == 0 || slices.Contains(pools, pod.Labels[pool.PoolLabel]) {
			uids[pod.Name] = pod.UID
		}
	}
	require.NotEmpty(t, uids)
	return uids
}

// awaitPods waits until exactly these pods run, all ready. Each is given as
// "pool image", with " on node" if it is bound to nodes of the test's own.
func awaitPods(t *testing.T, namespace string, want ...string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		var got []string
		for _, pod := range listPods(c, namespace) {
			text := pod.Labels[pool.PoolLabel] + " " + pod.Spec.Containers[0].Image
			if pod.Spec.Affinity != nil || pod.Spec.NodeSelector != nil {
				text += " on " + strings.TrimPrefix(pod.Spec.NodeName, namespace+"-")
			}
			got = append(got, text)
			assert.True(c, podIsReady(&pod), "%s is not ready", pod.Name)
		}
		assert.ElementsMatch(c, want, got)
	})
}
