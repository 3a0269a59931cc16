package ctrltest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest/testdata/contract"
	basic "github.com/reconcilekit/reconcilekit/internal/contract"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const namespace = "shop"

var scheme = contract.Scheme()

func waiter(t *testing.T, cluster *reconciletest.Cluster) func() bool {
	start := cluster.Clock().Now()
	return func() bool {
		require.NoError(t, cluster.Advance(t.Context(), time.Second))
		return cluster.Clock().Since(start) < time.Minute
	}
}

// TestManagerContract has a twin on a real control plane, in examples/operator/e2e.
func TestManagerContract(t *testing.T) {
	contract.Run(t, func(t *testing.T) contract.Backend {
		cluster := ctrltest.NewCluster(scheme, contract.CRD(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
		c := ctrltest.NewClient(&cluster.Client, ctrltest.Options{Scheme: scheme})
		return contract.Backend{Client: c, APIReader: c.APIReader(), Indexer: c, Namespace: namespace, Wait: waiter(t, cluster)}
	})
}

// TestContract runs the suite that reconciletest passes, with reads from the server and from the cache.
func TestContract(t *testing.T) {
	for name, reader := range map[string]func(*ctrltest.Client) client.Reader{
		"server": (*ctrltest.Client).APIReader,
		"cache":  func(c *ctrltest.Client) client.Reader { return withoutTypeMeta{c} },
	} {
		t.Run(name, func(t *testing.T) {
			basic.Run(t, func(t *testing.T) basic.Backend {
				cluster := ctrltest.NewCluster(nil, &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: basic.ExpandableClass}, AllowVolumeExpansion: ptr.To(true)})
				cluster.NeverReady(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "bad" })
				c := ctrltest.NewClient(&cluster.Client, ctrltest.Options{CacheUnstructured: true})
				return basic.Backend{
					Client:            bridge.NewClient(split{reader(c), c, c, c}),
					Namespace:         namespace,
					Wait:              waiter(t, cluster),
					ForbidHostNetwork: func() { cluster.AddWebhook(refuseHostNetwork) },
					DeleteWith: func(ctx context.Context, obj reconcilekit.Object, policy metav1.DeletionPropagation) error {
						return c.Delete(ctx, obj, client.PropagationPolicy(policy))
					},
				}
			})
		})
	}
}

func refuseHostNetwork(obj, _ reconcilekit.Object) error {
	if pod, ok := obj.(*corev1.Pod); ok && pod.Spec.HostNetwork {
		return errors.New("no pod may use the host's network")
	}
	return nil
}

type split struct {
	client.Reader
	client.Writer
	client.StatusClient
	client.SubResourceClientConstructor
}

// withoutTypeMeta is for a suite that expects it after reads and writes alike, or after neither.
type withoutTypeMeta struct{ client.Reader }

func (r withoutTypeMeta) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if err := r.Reader.Get(ctx, key, obj, opts...); err != nil {
		return err
	}
	return clearTypeMeta(obj)
}

func (r withoutTypeMeta) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if err := r.Reader.List(ctx, list, opts...); err != nil {
		return err
	}
	return meta.EachListItem(list, clearTypeMeta)
}

func clearTypeMeta(obj runtime.Object) error {
	if _, untyped := obj.(runtime.Unstructured); !untyped {
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return nil
}
