//go:build e2e

package e2e

import (
	"net/http"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/bridge"
)

// staleClient returns a manager's client whose cache of pods lists a namespace now,
// and then hears no more.
func staleClient(t *testing.T, namespace string, options client.Options) client.Client {
	t.Helper()
	config := intercept(adminConfig, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if query := r.URL.Query(); path.Base(r.URL.Path) == "pods" && query.Has("watch") && !query.Has("sendInitialEvents") {
			<-r.Context().Done()
		}
		return next.RoundTrip(r)
	})
	mgr := newManager(t, config, ctrl.Options{Scheme: admin.Scheme(), Client: options, Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}}})
	startManager(t, mgr)
	require.NoError(t, mgr.GetClient().List(t.Context(), &corev1.PodList{}))
	return mgr.GetClient()
}

func TestBridgeReadsPastTheCache(t *testing.T) {
	t.Parallel()
	ctx, namespace := t.Context(), newNamespace(t)
	// A scaffolded reconciler's field hides the client's method Scheme.
	c := bridge.NewClient(&struct {
		client.Client
		Scheme *runtime.Scheme
	}{Client: staleClient(t, namespace, client.Options{})})
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "db"}, Spec: shellTemplate("db", "db:1").Spec}
	require.NoError(t, admin.Create(ctx, pod))

	var got corev1.Pod
	var list corev1.PodList
	require.NoError(t, c.Live().Get(ctx, client.ObjectKeyFromObject(pod), &got))
	require.NoError(t, c.Live().List(ctx, namespace, nil, &list))
	require.Len(t, list.Items, 1)
	assert.Equal(t, pod.Spec.Containers, got.Spec.Containers)
	assert.Equal(t, pod.Spec.Containers, list.Items[0].Spec.Containers)
	assert.True(t, apierrors.IsNotFound(c.Live().Get(ctx, client.ObjectKey{Namespace: namespace, Name: "none"}, &got)))
	assert.True(t, apierrors.IsNotFound(c.Get(ctx, client.ObjectKeyFromObject(pod), &got)), "the cache is stale")

	cachesAll := bridge.NewClient(staleClient(t, namespace, client.Options{Cache: &client.CacheOptions{Unstructured: true}}))
	assert.ErrorContains(t, cachesAll.Live().List(ctx, namespace, nil, &list), "set the Live option")
}
