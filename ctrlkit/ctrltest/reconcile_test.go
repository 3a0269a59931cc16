package ctrltest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest/testdata/contract"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const (
	ownerIndex = ".metadata.controller"
	drain      = "example.com/drain"
)

// QueueReconciler is written as kubebuilder teaches, and knows nothing of this library.
// It gives a Queue one pod for each replica.
type QueueReconciler struct {
	client.Client
	Scheme *runtime.Scheme
	// TrustsCache plants the bug: a pod that the cache does not show yet is made again.
	TrustsCache bool
}

func (r *QueueReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var queue contract.Queue
	if err := r.Get(ctx, req.NamespacedName, &queue); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if !queue.DeletionTimestamp.IsZero() {
		if err := r.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(req.Namespace), client.MatchingLabels{"queue": req.Name}); err != nil {
			return reconcile.Result{}, err
		}
		controllerutil.RemoveFinalizer(&queue, drain)
		return reconcile.Result{}, r.Update(ctx, &queue)
	}
	if controllerutil.AddFinalizer(&queue, drain) {
		if err := r.Update(ctx, &queue); err != nil {
			return reconcile.Result{}, err
		}
	}
	var pods corev1.PodList
	if err := r.List(ctx, &pods, client.InNamespace(req.Namespace), client.MatchingFields{ownerIndex: req.Name}); err != nil {
		return reconcile.Result{}, err
	}
	for i := len(pods.Items); i < int(queue.Spec.Replicas); i++ {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, Name: fmt.Sprint(req.Name, "-", i), Labels: map[string]string{"queue": req.Name}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "queue:1"}}},
		}
		if r.TrustsCache {
			pod.Name, pod.GenerateName = "", req.Name+"-"
		}
		if err := controllerutil.SetControllerReference(&queue, pod, r.Scheme); err != nil {
			return reconcile.Result{}, err
		}
		if err := r.Create(ctx, pod); client.IgnoreAlreadyExists(err) != nil {
			return reconcile.Result{}, err
		}
	}
	patch := client.MergeFrom(queue.DeepCopyObject().(client.Object))
	queue.Status.Replicas = int32(len(pods.Items))
	return reconcile.Result{}, r.Status().Patch(ctx, &queue, patch)
}

func controllerName(obj client.Object) []string {
	if owner := metav1.GetControllerOf(obj); owner != nil {
		return []string{owner.Name}
	}
	return nil
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func queue(name string) *contract.Queue {
	return &contract.Queue{ObjectMeta: named(name), Spec: contract.QueueSpec{Replicas: 2}}
}

func deleteQueue(name string) reconciletest.Action {
	return reconciletest.Action{Name: "delete", Do: func(ctx context.Context, c *reconciletest.Cluster) error { return c.Delete(ctx, queue(name)) }}
}

func queueScenario(t *testing.T, trustsCache bool) reconciletest.Scenario {
	return reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster { return ctrltest.NewCluster(scheme, queue("mail"), queue("old")) },
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			c := ctrltest.NewClient(env.Client, ctrltest.Options{Scheme: scheme})
			require.NoError(t, c.IndexField(t.Context(), &corev1.Pod{}, ownerIndex, controllerName))
			return c.ReconcileEach(&contract.Queue{}, &QueueReconciler{Client: c, Scheme: scheme, TrustsCache: trustsCache})
		},
		Steps: []reconciletest.Action{deleteQueue("old")},
		Check: func(ctx context.Context, c *reconciletest.Cluster) error {
			var queues contract.QueueList
			if err := c.List(ctx, namespace, nil, &queues); err != nil || len(queues.Items) != 1 || queues.Items[0].Status.Replicas < 2 {
				return errors.Join(fmt.Errorf("the queues are %v", queues.Items), err)
			}
			return nil
		},
	}
}

func TestAStaleCacheBugIsCaught(t *testing.T) {
	scenario := queueScenario(t, true)
	_, err := scenario.Run(t.Context())
	require.NoError(t, err, "with a current cache the bug does not show")

	_, err = scenario.Explore(t.Context())
	var failure *reconciletest.HistoryError
	require.ErrorAs(t, err, &failure)
	assert.Regexp(t, `^lag@\d+$`, failure.Seed)
	assert.ErrorContains(t, err, "Pod shop/mail-#3 should not exist")

	_, again := scenario.Replay(t.Context(), failure.Seed)
	assert.EqualError(t, again, err.Error())
}

func TestTheSameReconcilerWithoutTheBugPasses(t *testing.T) {
	report, err := queueScenario(t, false).Explore(t.Context())
	require.NoError(t, err)
	assert.Greater(t, report.Histories, 100)
	t.Log(report)
}

// applying is a reconciler that applies a Deployment in every pass.
func applying(c client.Client, opts ...client.ApplyOption) reconcile.Func {
	return func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		labels := map[string]string{"queue": req.Name}
		return reconcile.Result{}, c.Apply(ctx, appsac.Deployment(req.Name, req.Namespace).WithSpec(appsac.DeploymentSpec().
			WithReplicas(1).WithSelector(metaac.LabelSelector().WithMatchLabels(labels)).
			WithTemplate(coreac.PodTemplateSpec().WithLabels(labels).
				WithSpec(coreac.PodSpec().WithContainers(coreac.Container().WithName("main").WithImage("queue:1"))))),
			append(opts, client.FieldOwner("queues"))...)
	}
}

func TestAnApplyingReconciler(t *testing.T) {
	scenario := func(opts ...client.ApplyOption) reconciletest.Scenario {
		return reconciletest.Scenario{
			Setup: func() *reconciletest.Cluster { return ctrltest.NewCluster(scheme, queue("mail")) },
			Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
				c := ctrltest.NewClient(env.Client, ctrltest.Options{Scheme: scheme})
				return c.ReconcileEach(&contract.Queue{}, applying(c, opts...))
			},
			Steps: []reconciletest.Action{{Name: "scale by hand", Do: func(ctx context.Context, c *reconciletest.Cluster) error {
				return c.Patch(ctx, &appsv1.Deployment{ObjectMeta: named("mail")}, "application/merge-patch+json", []byte(`{"spec":{"replicas":0}}`))
			}}},
		}
	}
	_, err := scenario().Run(t.Context())
	assert.ErrorContains(t, err, `conflict with "test" using apps/v1: .spec.replicas`)

	forcing := scenario(client.ForceOwnership)
	_, err = forcing.Soak(t.Context(), 1, 20)
	require.NoError(t, err)

	var replays [2]appsv1.Deployment
	for i := range replays {
		cluster, err := forcing.Replay(t.Context(), "lose@2,crash@4")
		require.NoError(t, err)
		require.NoError(t, cluster.Get(t.Context(), client.ObjectKeyFromObject(queue("mail")), &replays[i]))
	}
	assert.Equal(t, replays[0], replays[1])
	require.NotEmpty(t, replays[0].ManagedFields)
	for _, entry := range replays[0].ManagedFields {
		assert.WithinDuration(t, replays[0].CreationTimestamp.Time, entry.Time.Time, time.Hour, "times are the cluster's")
	}
}

func TestACleanupWithoutAFinalizerIsLostInACrash(t *testing.T) {
	scenario := reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster {
			return ctrltest.NewCluster(scheme, queue("mail"), &corev1.ConfigMap{ObjectMeta: named("mail")})
		},
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			c := ctrltest.NewClient(env.Client, ctrltest.Options{Scheme: scheme})
			return c.ReconcileEach(&contract.Queue{}, reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				err := c.Get(ctx, req.NamespacedName, &contract.Queue{})
				if apierrors.IsNotFound(err) {
					err = c.Delete(ctx, &corev1.ConfigMap{ObjectMeta: named(req.Name)})
				}
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}))
		},
		Steps:  []reconciletest.Action{deleteQueue("mail")},
		Faults: []reconciletest.Fault{reconciletest.Fail, reconciletest.LoseReply, reconciletest.Lag},
	}
	_, err := scenario.Explore(t.Context())
	require.NoError(t, err)
	scenario.Faults = []reconciletest.Fault{reconciletest.Crash}
	_, err = scenario.Explore(t.Context())
	assert.ErrorContains(t, err, "ConfigMap shop/mail should not exist")
}

func TestResults(t *testing.T) {
	type result struct {
		reconcile.Result
		err error
	}
	cause := apierrors.NewBadRequest("no")
	hour, minute := reconcile.Result{RequeueAfter: time.Hour}, reconcile.Result{RequeueAfter: time.Minute}
	for name, c := range map[string]struct {
		a, b            result
		after           time.Duration
		fails, terminal bool
	}{
		"done":                 {},
		"the soonest wins":     {a: result{Result: hour}, b: result{Result: minute}, after: time.Minute},
		"Requeue":              {a: result{Result: reconcile.Result{Requeue: true}}, after: time.Second},
		"an error is retried":  {a: result{hour, cause}, after: time.Second, fails: true},
		"but no terminal one":  {a: result{minute, reconcile.TerminalError(cause)}, b: result{Result: hour}, after: time.Hour, fails: true, terminal: true},
		"which stops no other": {a: result{err: reconcile.TerminalError(cause)}, b: result{err: cause}, after: time.Second, fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := ctrltest.NewCluster(scheme, queue("b"), queue("a"))
			var order string
			after, err := ctrltest.NewClient(&cluster.Client, ctrltest.Options{Scheme: scheme}).ReconcileEach(&contract.Queue{},
				reconcile.Func(func(_ context.Context, req reconcile.Request) (reconcile.Result, error) {
					order += req.Name
					r := map[string]result{"a": c.a, "b": c.b}[req.Name]
					return r.Result, r.err
				}))(t.Context())
			assert.Equal(t, "ab", order)
			assert.Equal(t, c.after, after)
			assert.Equal(t, c.fails, errors.Is(err, cause))
			assert.Equal(t, c.fails, apierrors.IsBadRequest(err))
			assert.Equal(t, c.terminal, reconcilekit.IsTerminal(err))
		})
	}
}
