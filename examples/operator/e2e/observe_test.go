//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/examples/operator/controllers"
)

// currentCondition reads a Database or a PooledApp afresh and returns one of its
// conditions, which must be about its present generation.
func currentCondition(t require.TestingT, obj client.Object, conditionType string) metav1.Condition {
	require.NoError(t, admin.Get(context.Background(), client.ObjectKeyFromObject(obj), obj))
	var list []metav1.Condition
	switch obj := obj.(type) {
	case *v1alpha1.Database:
		list = obj.Status.Conditions
	case *v1alpha1.PooledApp:
		list = obj.Status.Conditions
	}
	condition := meta.FindStatusCondition(list, conditionType)
	require.NotNil(t, condition, "no %s in %v", conditionType, list)
	require.Equal(t, obj.GetGeneration(), condition.ObservedGeneration)
	return *condition
}

func awaitReady(t *testing.T, objects ...client.Object) {
	t.Helper()
	for _, obj := range objects {
		eventually(t, func(c *assert.CollectT) {
			ready := currentCondition(c, obj, conditions.Ready)
			assert.Equal(c, metav1.ConditionTrue, ready.Status, "%s: %s", ready.Reason, ready.Message)
		})
	}
}

// awaitCondition waits for a condition with a status and some text in its message.
func awaitCondition(t *testing.T, obj client.Object, conditionType string, status metav1.ConditionStatus, text string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		condition := currentCondition(c, obj, conditionType)
		assert.Equal(c, status, condition.Status)
		assert.Contains(c, condition.Message, text)
	})
}

const settledPasses = 10

// assertSettled requires that the running operator reaches a state in which a
// second copy of its controllers, with a cache of its own, sends the server no
// request in pass after pass. The copy's writes are refused, so it cannot help.
func assertSettled(t *testing.T, namespace, name string) {
	t.Helper()
	config, calls := countCalls(intercept(adminConfig, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method != http.MethodGet {
			return &http.Response{StatusCode: http.StatusConflict, Body: http.NoBody, Request: r}, nil
		}
		return next.RoundTrip(r)
	}))
	mgr := newManager(t, config, ctrl.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}}})
	wake := map[string]chan event.GenericEvent{}
	for _, c := range []*ctrlkit.Controller{controllers.Databases(), controllers.PooledApps()} {
		c.Name = fmt.Sprint("copy", copies.Add(1))
		wake[c.Name] = make(chan event.GenericEvent)
		c.Sources = []source.Source{source.Channel(wake[c.Name], &handler.EnqueueRequestForObject{})}
		require.NoError(t, c.SetupWithManager(mgr))
	}
	defer startManager(t, mgr)()
	owner := event.GenericEvent{Object: &v1alpha1.Database{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}}
	eventually(t, func(c *assert.CollectT) {
		calls.take()
		for range settledPasses {
			for controller, events := range wake {
				before, settled := passesOf(c, controller)
				events <- owner
				require.Eventually(c, func() bool { all, _ := passesOf(c, controller); return all > before }, patience, time.Millisecond)
				all, settledNow := passesOf(c, controller)
				require.Equal(c, all-before, settledNow-settled, "a pass failed, or set a timer")
			}
		}
		reads, writes := calls.take()
		assert.Empty(c, reads)
		assert.Empty(c, writes)
	})
}

// copies numbers the controllers of assertSettled, whose metrics share a registry.
var copies atomic.Int64

// passesOf counts the passes of a controller in this process, and those that ended
// without an error or a timer.
func passesOf(t require.TestingT, controller string) (all, settled float64) {
	families, err := metrics.Registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if pairs := series.GetLabel(); family.GetName() == "controller_runtime_reconcile_total" && pairs[0].GetValue() == controller {
				if all += series.GetCounter().GetValue(); pairs[1].GetValue() == "success" {
					settled += series.GetCounter().GetValue()
				}
			}
		}
	}
	return all, settled
}

// members follows the pods of a Database in the server's order of events, so that
// no moment is missed, and reports their roles as a sidecar would.
type members struct {
	leader string

	mu      sync.Mutex
	serving map[string]string // pod to image
	story   []string
}

func followMembers(t *testing.T, namespace, leader string) *members {
	t.Helper()
	ofDatabases := labels.SelectorFromSet(labels.Set{"example.reconcilekit.io/managed-by": "InstanceSet"})
	mgr := newManager(t, adminConfig, ctrl.Options{
		Cache: cache.Options{DefaultLabelSelector: ofDatabases, DefaultNamespaces: map[string]cache.Config{namespace: {}}},
	})
	m := &members{leader: leader, serving: map[string]string{}}
	pods, err := mgr.GetCache().GetInformer(t.Context(), &corev1.Pod{})
	require.NoError(t, err)
	_, err = pods.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { m.see(obj.(*corev1.Pod), true) },
		UpdateFunc: func(_, obj any) { m.see(obj.(*corev1.Pod), false) },
	})
	require.NoError(t, err)
	require.NoError(t, ctrl.NewControllerManagedBy(mgr).For(&corev1.Pod{}).Complete(reconcile.AsReconciler(mgr.GetClient(), m)))
	startManager(t, mgr)
	return m
}

func (m *members) see(pod *corev1.Pod, created bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if created {
		m.story = append(m.story, pod.Name+" created")
	}
	image := pod.Spec.Containers[0].Image
	if !podIsReady(pod) || !strings.HasSuffix(pod.Status.ContainerStatuses[0].Image, image) {
		image = ""
	}
	switch image {
	case m.serving[pod.Name]:
	case "":
		m.story = append(m.story, pod.Name+" down")
	default:
		m.story = append(m.story, pod.Name+" serves "+image)
	}
	m.serving[pod.Name] = image
}

// Reconcile gives a ready pod its role.
func (m *members) Reconcile(ctx context.Context, pod *corev1.Pod) (ctrl.Result, error) {
	if !podIsReady(pod) || pod.Labels[controllers.RoleLabel] != "" {
		return ctrl.Result{}, nil
	}
	pod.Labels[controllers.RoleLabel] = "follower"
	if pod.Name == m.leader {
		pod.Labels[controllers.RoleLabel] = "leader"
	}
	return ctrl.Result{}, client.IgnoreNotFound(admin.Update(ctx, pod))
}

// expect requires that exactly these things happened since it was last called.
func (m *members) expect(t *testing.T, story ...string) {
	t.Helper()
	var got []string
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		m.mu.Lock()
		defer m.mu.Unlock()
		got, m.story = append(got, m.story...), nil
		assert.GreaterOrEqual(c, len(got), len(story))
	}, patience, pollInterval)
	require.Equal(t, story, got)
}

// awaitRoles waits until the status of db shows a role for every member.
func awaitRoles(t *testing.T, db *v1alpha1.Database) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, metav1.ConditionTrue, currentCondition(c, db, conditions.Ready).Status)
		for _, instance := range db.Status.InstanceStatus {
			assert.NotEmpty(c, instance.Role, instance.PodName)
		}
	})
}
