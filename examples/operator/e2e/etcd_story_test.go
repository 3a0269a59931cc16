//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/examples/operator/etcd/api"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// An etcdStory is one etcd on the real node, told in chapters. It ends if the quorum is lost.
type etcdStory struct {
	t         *testing.T
	namespace string
	client    client.Client // knows the cluster's kind
	cluster   *api.EtcdCluster
	etcd      *clientv3.Client
	observer  *etcdObserver
	operator  *doomedOperator
	traffic   *traffic
	atStart   etcdSeen     // of the chapter
	takenDown atomic.Int32 // how often the operator has asked to evict or delete a member that serves
}

func newEtcdStory(t *testing.T) *etcdStory {
	_, err := installEtcdOperator()
	require.NoError(t, err)
	namespace, scheme := nodeNamespace(t), newScheme()
	scheme.AddKnownTypes(api.Kind.GroupVersion(), &api.EtcdCluster{})
	metav1.AddToGroupVersion(scheme, api.Kind.GroupVersion())
	e := &etcdStory{
		t: t, namespace: namespace, client: newClient(t, adminConfig, scheme),
		cluster: &api.EtcdCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "etcd"}},
		etcd:    newEtcdClient(t, namespace, etcdNames(3)...), observer: observeEtcd(t, namespace, 5),
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the cluster's status: %+v\nin the last chapter: %q", e.cluster.Status, e.observer.now().story[len(e.atStart.story):])
			for _, pod := range listPods(t, namespace) {
				t.Logf("%s: %v %v", pod.Name, pod.Annotations, pod.Status.ContainerStatuses)
			}
		}
		assert.NoError(t, admin.DeleteAllOf(context.Background(), &appsv1.StatefulSet{}, client.InNamespace(namespace)))
	})
	return e
}

// startOperator fails the test if the operator evicts or deletes the pod of the leader.
func (e *etcdStory) startOperator() {
	t := e.t
	e.operator = startDoomedOperator(t, intercept(adminConfig, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		folder, pod := path.Split(strings.TrimSuffix(r.URL.Path, "/eviction"))
		if strings.HasSuffix(folder, "/pods/") && (r.Method == http.MethodDelete || r.Method == http.MethodPost) && e.observer.now().serving.Has(pod) {
			e.takenDown.Add(1)
			assert.False(t, e.leads(r.Context(), pod), "%s %s: it leads", r.Method, r.URL.Path)
		}
		return next.RoundTrip(r)
	}), e.namespace)
}

// chapter returns its longest pause in writes.
func (e *etcdStory) chapter(name string, tell func()) (pause time.Duration) {
	began := time.Now()
	e.atStart = e.observer.now()
	tell()
	if tr := e.traffic; tr != nil {
		told := tr.now()
		e.until("a write is acknowledged", func() bool {
			writes := tr.soFar().acknowledged()
			return len(writes) > 0 && writes[len(writes)-1].from > told
		})
		pause = tr.soFar().longestPause(began.Sub(tr.began), tr.now()).Round(10 * time.Millisecond)
	}
	e.t.Logf("%s, in %v, with a longest pause of %v: %q", name, time.Since(began).Round(time.Second), pause, e.observer.now().story[len(e.atStart.story):])
	return pause
}

func (e *etcdStory) measure(name string, tell func()) (pause time.Duration) {
	e.traffic.measuring.Store(true)
	defer e.traffic.measuring.Store(false)
	time.Sleep(writeInterval) // the last long one
	return e.chapter(name, tell)
}

// until has patience for each thing that the observer sees, since a busy machine makes them all slow.
func (e *etcdStory) until(what string, holds func() bool) {
	e.t.Helper()
	var deadline time.Time
	for events := -1; ; time.Sleep(250 * time.Millisecond) {
		done, seen := holds(), e.observer.now()
		require.Empty(e.t, seen.losses, "the quorum was lost")
		if done {
			return
		}
		if len(seen.story) > events {
			events, deadline = len(seen.story), time.Now().Add(nodePatience)
		}
		require.True(e.t, time.Now().Before(deadline) && !realNode.hasEnded(), "gave up waiting until %s", what)
	}
}

// stops returns the members that have stopped in this chapter, once for each time.
func (e *etcdStory) stops() []string { return e.observer.now().stops[len(e.atStart.stops):] }

func (e *etcdStory) edit(change func(*instanceset.InstanceSetSpec)) {
	e.t.Helper()
	before := e.cluster.DeepCopy()
	change(&e.cluster.Spec.InstanceSetSpec)
	require.NoError(e.t, e.client.Patch(e.t.Context(), e.cluster, client.MergeFrom(before)))
}

// condition reads the cluster again. It is zero unless the status is about the latest spec.
func (e *etcdStory) condition(conditionType string) metav1.Condition {
	stored := &api.EtcdCluster{}
	require.NoError(e.t, e.client.Get(e.t.Context(), client.ObjectKeyFromObject(e.cluster), stored))
	if e.cluster = stored; stored.Status.ObservedGeneration != stored.Generation {
		return metav1.Condition{}
	}
	return ptr.Deref(meta.FindStatusCondition(stored.Status.Conditions, conditionType), metav1.Condition{})
}

func (e *etcdStory) awaitReady(members int) {
	e.t.Helper()
	e.until(fmt.Sprint(members, " members serve and vote, and the cluster is Ready"), func() bool {
		return e.observer.now().whole(members) && e.podsAreReady(members) && e.condition(conditions.Ready).Status == metav1.ConditionTrue
	})
}

func (e *etcdStory) podsAreReady(want int) bool {
	pods := listPods(e.t, e.namespace)
	for _, pod := range pods {
		if !podIsReady(&pod) {
			return false
		}
	}
	return len(pods) == want
}

func (e *etcdStory) statefulSet() *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{}
	require.NoError(e.t, admin.Get(e.t.Context(), client.ObjectKeyFromObject(e.cluster), set))
	return set
}

func (e *etcdStory) awaitStatefulSet() {
	e.t.Helper()
	e.until("the StatefulSet has three members, all ready and updated", func() bool {
		set := e.statefulSet()
		return set.Status.ObservedGeneration == set.Generation && set.Status.UpdatedReplicas == 3 && e.podsAreReady(3) && e.observer.now().whole(3)
	})
}

// containers returns the ID of each member's container.
func (e *etcdStory) containers() map[string]string {
	ids := map[string]string{}
	for _, pod := range listPods(e.t, e.namespace) {
		ids[pod.Name] = pod.Status.ContainerStatuses[0].ContainerID
		require.NotEmpty(e.t, ids[pod.Name])
	}
	return ids
}

func (e *etcdStory) assertControlledBy(owner client.Object) {
	e.t.Helper()
	for _, pod := range listPods(e.t, e.namespace) {
		assert.True(e.t, metav1.IsControlledBy(&pod, owner), "the owners of %s: %v", pod.Name, pod.OwnerReferences)
	}
}

func (e *etcdStory) status(ctx context.Context, member string) (*clientv3.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return e.etcd.Status(ctx, etcdHost(e.namespace, member)+":2379")
}

func (e *etcdStory) leads(ctx context.Context, member string) bool {
	status, err := e.status(ctx, member)
	return err == nil && status.Leader == status.Header.MemberId
}

// leader waits until etcd and the cluster's status name the same one.
func (e *etcdStory) leader() (name string) {
	e.t.Helper()
	e.until("the status names the leader", func() bool {
		e.condition(conditions.Ready)
		for _, member := range e.cluster.Status.InstanceStatus {
			if member.Role == "leader" && e.leads(e.t.Context(), member.PodName) {
				name = member.PodName
			}
		}
		return name != ""
	})
	return name
}

func (e *etcdStory) assertVersion(want string) {
	e.t.Helper()
	for _, member := range etcdNames(3) {
		e.until(member+" tells its version", func() bool {
			status, err := e.status(e.t.Context(), member)
			if err == nil {
				assert.Equal(e.t, want, status.Version, member)
			}
			return err == nil
		})
	}
}
