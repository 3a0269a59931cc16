//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/examples/operator/dynamicclient"
)

// patience is how long a test waits for anything. Only a failing test spends it.
const patience = 3 * time.Minute

const pollInterval = 100 * time.Millisecond

// eventually polls check until none of its assertions fails.
func eventually(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, pollInterval)
}

// newScheme returns a Scheme of the built-in kinds, CRDs, and whatever more adds.
func newScheme(more ...func(*runtime.Scheme) error) *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := append(runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme), more...)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

// newNamespace returns a namespace for this test alone. It goes with the control
// plane, because deleting one costs the server seconds.
func newNamespace(t testing.TB) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	require.NoError(t, admin.Create(t.Context(), namespace))
	return namespace.Name
}

// addNode adds a Ready Node until the test ends. All tests see it, so give it a
// name and label keys that no other test uses.
func addNode(t *testing.T, name string, labels map[string]string, taints ...corev1.Taint) *corev1.Node {
	t.Helper()
	node := readyNode(name, labels, taints...)
	require.NoError(t, admin.Create(t.Context(), node))
	t.Cleanup(func() { assert.NoError(t, client.IgnoreNotFound(admin.Delete(context.Background(), node))) })
	return node
}

// newClient returns an uncached controller-runtime client.
func newClient(t *testing.T, config *rest.Config, scheme *runtime.Scheme) client.Client {
	t.Helper()
	c, err := client.New(config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	return c
}

// newDynamicClient returns the client-go example.
func newDynamicClient(t *testing.T, config *rest.Config, scheme *runtime.Scheme) dynamicclient.Client {
	t.Helper()
	d, err := dynamic.NewForConfig(config)
	require.NoError(t, err)
	return dynamicclient.Client{Dynamic: d, Mapper: admin.RESTMapper(), Scheme: scheme}
}

// managerOptions lets many managers share this process: they listen on no port
// and may repeat each other's controller names.
func managerOptions(opts ctrl.Options) ctrl.Options {
	opts.Metrics.BindAddress = "0"
	opts.Controller.SkipNameValidation = new(true)
	if opts.Scheme == nil {
		opts.Scheme = newScheme()
	}
	return opts
}

// newManager returns a manager for startManager.
func newManager(t *testing.T, config *rest.Config, opts ctrl.Options) ctrl.Manager {
	t.Helper()
	mgr, err := ctrl.NewManager(config, managerOptions(opts))
	require.NoError(t, err)
	return mgr
}

// startManager runs mgr until stop is called or the test ends.
func startManager(t *testing.T, mgr ctrl.Manager) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-ended)
	})
	t.Cleanup(stop)
	require.True(t, mgr.GetCache().WaitForCacheSync(ctx))
	return stop
}

// callLog is the requests that reached the API server, each as "METHOD path".
type callLog struct {
	mu            sync.Mutex
	reads, writes []string
}

// countCalls returns a copy of config whose clients and managers log every
// request but watches. Discovery counts as reading, and events as writing.
func countCalls(config *rest.Config) (*rest.Config, *callLog) {
	log := &callLog{}
	return intercept(config, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		log.add(r)
		return next.RoundTrip(r)
	}), log
}

// take returns the requests since it was last called.
func (l *callLog) take() (reads, writes []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	reads, writes, l.reads, l.writes = l.reads, l.writes, nil, nil
	return reads, writes
}

func (l *callLog) add(r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch call := r.Method + " " + r.URL.Path; {
	case r.Method != http.MethodGet:
		l.writes = append(l.writes, call)
	case r.URL.Query().Get("watch") != "true":
		l.reads = append(l.reads, call)
	}
}

// intercept returns a copy of config that hands each request to around.
func intercept(config *rest.Config, around func(r *http.Request, next http.RoundTripper) (*http.Response, error)) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) { return around(r, next) })
	})
	return config
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// podTemplate returns a template of one container, named main, with the label app.
func podTemplate(app, image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}},
	}
}

func podIsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
