package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestObserveFindsWhatPlanNeeds(t *testing.T) {
	in := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name}
	}
	owner, cluster := &corev1.ServiceAccount{ObjectMeta: in("shop", "app")}, reconciletest.NewCluster()
	require.NoError(t, cluster.Create(t.Context(), owner))
	want := children.Of(&corev1.ConfigMap{ObjectMeta: in("shop", "near")}, &corev1.Secret{ObjectMeta: in("other", "far")})
	_, err := children.Sync(t.Context(), cluster, owner, want, children.Options{})
	require.NoError(t, err)

	seen, err := children.Observe(t.Context(), cluster, owner, want[:1], children.Options{})
	require.NoError(t, err)
	copied := &corev1.ConfigMap{ObjectMeta: in("shop", "copy")}
	copied.Labels, copied.Annotations = seen.Objects[0].GetLabels(), seen.Objects[0].GetAnnotations()
	require.NoError(t, cluster.Create(t.Context(), copied))

	seen, err = children.Observe(t.Context(), cluster, owner, want[:1], children.Options{})
	require.NoError(t, err)
	assert.Len(t, seen.Objects, 2, "the child that has left the list, and not the copy")
	plan, err := children.Plan(owner, want, seen, children.Options{})
	require.NoError(t, err)
	assert.Empty(t, plan.Steps)

	_, err = children.Observe(t.Context(), nil, owner, want, children.Options{})
	assert.ErrorContains(t, err, "reader")
}

func TestObserveListsThePlacesOfAnEarlierOwnersMarkerOnce(t *testing.T) {
	w, lists := newWorld(t), map[string]int{}
	w.settle(of(clusterRole("r"), in("other", secret("s", "x")))...)
	w.edit(w.owner, `{"metadata":{"finalizers":null}}`)
	w.remove(w.owner)
	require.NoError(t, w.Create(t.Context(), custom("Shop", "prod", "shop", "{}")))
	seen, err := children.Observe(t.Context(), w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.List {
			lists[call.Kind]++
		}
		return do()
	}), get(w, w.owner), nil, w.opts)
	require.NoError(t, err)
	assert.Len(t, seen.Objects, 2)
	assert.Equal(t, map[string]int{"ClusterRole": 1, "Secret": 1}, lists)
}
