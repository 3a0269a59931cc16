//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"path"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/instanceset"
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

// One member has failed, which the cache does not show, and then the image is edited.
func TestNoLiveOptionBehindACache(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		wrap      func(*bridge.Client) reconcilekit.Client
		untouched int
	}{
		"keeps the other two":                 {func(c *bridge.Client) reconcilekit.Client { return c }, 2},
		"loses one if Live is hidden from it": {func(c *bridge.Client) reconcilekit.Client { return struct{ reconcilekit.Client }{c} }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(newNamespace(t), 3)
			db.Spec.Roles = nil
			require.NoError(t, admin.Create(t.Context(), db))
			sync := func(ctx context.Context, c reconcilekit.Client) ([]metav1.Condition, error) {
				set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: db.Name}, Spec: db.Spec.InstanceSetSpec, Status: db.Status}
				result, err := instanceset.Sync(ctx, c, set, instanceset.Options{Owner: db, Scheme: admin.Scheme()})
				db.Status = result.Status
				return result.Status.Conditions, err
			}
			converge(t, sync)
			stale := tt.wrap(bridge.NewClient(staleClient(t, db.Namespace, client.Options{})))
			failed := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: db.Namespace, Name: "db-1"}}
			require.NoError(t, admin.Status().Patch(t.Context(), failed, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Failed","conditions":null}}`))))
			edit(t, db, func() { db.Spec.Template.Spec.Containers[0].Image = "db:2" })

			_, err := sync(t.Context(), stale)
			require.NoError(t, err)
			var pods corev1.PodList
			require.NoError(t, admin.List(t.Context(), &pods, client.InNamespace(db.Namespace)))
			assert.Len(t, slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
				return pod.Name == failed.Name || !podIsReady(&pod) || pod.Spec.Containers[0].Image != "db:1"
			}), tt.untouched)
		})
	}
}
