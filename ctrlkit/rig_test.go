package ctrlkit

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

var storeKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Store"}

// owner is a custom resource with any status.
type owner[Status any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              instanceset.InstanceSetSpec `json:"spec"`
	Status            Status                      `json:"status,omitzero"`
}

func (o *owner[Status]) DeepCopyObject() runtime.Object {
	out, err := reconcilekit.Convert[owner[Status]](o)
	utilruntime.Must(err)
	return out
}

type storeStatus struct {
	conditions.Status `json:",inline"`
	Members           *instanceset.InstanceSetStatus `json:"members,omitempty"`
	Note              string                         `json:"note,omitempty"`
}

type store = owner[storeStatus]

func newStore(name string, replicas int32) *store {
	s := &store{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	s.SetGroupVersionKind(storeKind)
	s.Spec.Replicas = &replicas
	s.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "db:1"}}
	return s
}

func syncMembers(ctx context.Context, p *Pass, s *store) error {
	s.Status.Members = ptr.To(ptr.Deref(s.Status.Members, instanceset.InstanceSetStatus{}))
	_, err := p.SyncInstanceSet(ctx, &instanceset.InstanceSet{Spec: s.Spec}, s.Status.Members, instanceset.Options{})
	return err
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Data: map[string]string{"k": "v"}}
}

func syncStore(ctx context.Context, p *Pass, s *store) error {
	if _, err := p.SyncChildren(ctx, children.Of(configMap(s.Name)), children.Options{}); err != nil {
		return err
	}
	return syncMembers(ctx, p, s)
}

// rig is a cluster in memory, on which a controller runs in a manager or pass by pass.
type rig struct {
	*testserver.Server
	t      testing.TB
	scheme *runtime.Scheme
	passes atomic.Int64
}

func newRig(t testing.TB, objects ...reconcilekit.Object) *rig {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	for i, obj := range objects {
		if obj.GetObjectKind().GroupVersionKind() == storeKind {
			objects[i] = asData(t, obj) // a typed one would hold the cluster to its Go type
		}
	}
	r := &rig{Server: testserver.New(reconciletest.NewCluster(objects...), storeKind), t: t, scheme: runtime.NewScheme()}
	require.NoError(t, clientgoscheme.AddToScheme(r.scheme))
	return r
}

func asData(t require.TestingT, obj any) *unstructured.Unstructured {
	data, err := reconcilekit.Convert[unstructured.Unstructured](obj)
	require.NoError(t, err)
	return data
}

// manage runs c in a manager until the test ends.
func (r *rig) manage(c *Controller, opts manager.Options) *reconciler {
	inner := c.reconcile
	c.reconcile = func(ctx context.Context, p *Pass, o reconcilekit.Object) error {
		defer r.passes.Add(1)
		return inner(ctx, p, o)
	}
	opts.Scheme, opts.Metrics.BindAddress, opts.Controller.SkipNameValidation = r.scheme, "0", ptr.To(true)
	opts.MapperProvider = func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return r.Mapper, nil }
	mgr, err := manager.New(r.Config(), opts)
	require.NoError(r.t, err)
	reconciler, err := c.setup(mgr)
	require.NoError(r.t, err)
	ended := make(chan error)
	go func() { ended <- mgr.Start(r.t.Context()) }()
	r.t.Cleanup(func() { assert.NoError(r.t, <-ended) })
	return reconciler
}

// pass makes one pass without a manager.
func (r *rig) pass(c *Controller, name string) (reconcile.Result, error) {
	over, err := client.New(r.Config(), client.Options{Scheme: r.scheme, Mapper: r.Mapper})
	require.NoError(r.t, err)
	return c.Reconciler(over).Reconcile(r.t.Context(), reconcile.Request{NamespacedName: key(name)})
}

func (r *rig) settle(c *Controller, name string) {
	require.NoError(r.t, r.Settle(r.t.Context(), func(context.Context) (time.Duration, error) {
		result, err := r.pass(c, name)
		return result.RequeueAfter, err
	}))
}

// eventually lets the cluster's stand-ins act until check holds.
func (r *rig) eventually(check func(*assert.CollectT)) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		_, _ = r.Step(r.t.Context()) // a stand-in that loses a race acts at the next step
		check(c)
	}, 30*time.Second, 5*time.Millisecond)
}

// await waits for Ready to begin with want, which is as [rig.condition] gives it.
func (r *rig) await(name, want string) {
	r.t.Helper()
	r.eventually(func(c *assert.CollectT) {
		got := r.condition(name, conditions.Ready)
		assert.True(c, strings.HasPrefix(got, want), got)
	})
}

// rest waits until no pass has come for longer than a write can be put off.
func (r *rig) rest() {
	for before := int64(-1); before != r.passes.Load(); time.Sleep(writeInterval + 300*time.Millisecond) {
		before = r.passes.Load()
	}
}

func key(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "shop", Name: name}
}

func (r *rig) stored(name string) *unstructured.Unstructured {
	obj := (&Controller{kind: storeKind}).undecoded()
	assert.NoError(r.t, r.Get(context.Background(), key(name), obj))
	return obj
}

// condition returns "status reason: message", or "" if there is none of this generation.
func (r *rig) condition(name, conditionType string) string {
	obj := r.stored(name)
	c := meta.FindStatusCondition(conditionsOf(statusOf(obj.Object)), conditionType)
	if c == nil || c.ObservedGeneration != obj.GetGeneration() {
		return ""
	}
	return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
}

func (r *rig) patch(name, patch string) {
	require.NoError(r.t, r.Patch(r.t.Context(), r.stored(name), types.MergePatchType, []byte(patch)))
}

func (r *rig) editStatus(name string, edit func(status map[string]any)) {
	obj := r.stored(name)
	status := without(statusOf(obj.Object))
	edit(status)
	obj.Object["status"] = status
	assert.NoError(r.t, r.UpdateStatus(context.Background(), obj))
}

// refuse answers the requests that begin with prefix.
func (r *rig) refuse(prefix string, answer func(testserver.Request) error) {
	r.Before(func(request testserver.Request) error {
		if strings.HasPrefix(request.String(), prefix) {
			return answer(request)
		}
		return nil
	})
}

func count[T any](items []T, prefix string) int {
	return len(slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !strings.HasPrefix(fmt.Sprint(item), prefix) }))
}
