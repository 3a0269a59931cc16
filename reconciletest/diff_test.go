package reconciletest_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestDiff(t *testing.T) {
	direct, roundabout := running(t), running(t)
	require.NoError(t, roundabout.Advance(t.Context(), time.Hour))
	for c, image := range map[*reconciletest.Cluster]string{direct: "db:2", roundabout: "db:1"} {
		d, p := deployment("web", 2), pod("", image)
		d.Spec.Template, p.GenerateName, p.Finalizers = template(image), "db-", []string{"example.com/a", "example.com/b"}
		require.NoError(t, errors.Join(c.Create(t.Context(), d), c.Advance(t.Context(), 0), c.Create(t.Context(), p), c.Advance(t.Context(), 0)))
		require.NoError(t, c.Create(t.Context(), &corev1.Event{ObjectMeta: named(strings.ReplaceAll(image, ":", ""))}))
		if c == roundabout {
			apply(t, c, d, func() { d.Spec.Template, d.Annotations["reconcilekit.io/stamp"] = template("db:2"), "2" })
			apply(t, c, p, func() { p.Spec.Containers[0].Image, p.Finalizers = "db:2", []string{"example.com/b", "example.com/a"} })
		}
	}
	assert.Empty(t, reconciletest.Diff(direct, roundabout, nil))

	require.NoError(t, errors.Join(
		roundabout.Patch(t.Context(), deployment("web", 0), types.MergePatchType, []byte(`{"spec":{"replicas":3}}`)),
		direct.Create(t.Context(), configMap("a")), roundabout.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "b"}})))
	assert.Equal(t, []string{
		"ConfigMap shop/a is missing",
		"Deployment.apps shop/web: spec.replicas is 3, want 2",
		`Deployment.apps shop/web: status.observedGeneration is "(behind)", want "(current)"`,
		"Node b should not exist",
	}, reconciletest.Diff(direct, roundabout, nil))

	assert.Empty(t, reconciletest.Diff(direct, roundabout, func(obj *unstructured.Unstructured) bool {
		delete(obj.Object, "spec")
		delete(obj.Object, "status")
		return obj.GetKind() == "Deployment"
	}))
	assert.Equal(t, []string{"a cluster is nil"}, reconciletest.Diff(direct, nil, nil))
}
