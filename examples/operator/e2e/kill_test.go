//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

const (
	kills    = 20
	killSeed = 1

	upgradeSize   = 13      // so many members take more writes than the kills can let through
	upgradeLeader = "db-12" // going by ordinals alone, it would be upgraded first

	// A timed kill comes within maxKillDelay of a write. So that a fast machine cannot
	// finish the upgrade meanwhile, any write past maxTimedWrites waits for it.
	maxKillDelay   = 40 * time.Millisecond
	maxTimedWrites = 3
)

func TestKilledOperatorEndsAsAnUndisturbedOne(t *testing.T) {
	t.Parallel()
	undisturbed := upgrade(t, func(string) {})
	random := rand.New(rand.NewPCG(killSeed, 0))
	disturbed := upgrade(t, func(namespace string) {
		for range kills / 2 {
			killAtWrite(t, namespace, 1+random.Int32N(3), random.IntN(2) == 0)
			killAfterDelay(t, namespace, time.Duration(random.Int64N(int64(maxKillDelay))))
		}
		killWithTheLeaderDown(t, namespace)
	})
	assert.Equal(t, undisturbed, disturbed)
}

// killAtWrite kills an operator at one of its writes: before that reaches the
// server, or after it took effect and before the answer.
func killAtWrite(t *testing.T, namespace string, last int32, takesEffect bool) {
	runUntilKilled(t, namespace, func(n int32, _ string, send func() *http.Response, kill func(string)) *http.Response {
		if n < last {
			return send()
		}
		if n == last {
			if takesEffect {
				send().Body.Close()
			}
			kill(fmt.Sprintf("at write %d, taking effect: %t", n, takesEffect))
		}
		return nil
	})
}

// killAfterDelay kills an operator whatever it is doing, some time after it begins
// its first write. Timing that from the start of the process would mostly hit one
// that is filling its cache.
func killAfterDelay(t *testing.T, namespace string, delay time.Duration) {
	runUntilKilled(t, namespace, func(n int32, _ string, send func() *http.Response, kill func(string)) *http.Response {
		if n == 1 {
			time.AfterFunc(delay, func() { kill(fmt.Sprint("after ", delay)) })
		}
		if n > maxTimedWrites {
			return nil
		}
		return send()
	})
}

// killWithTheLeaderDown covers the end of the upgrade, which the other kills stop short of.
func killWithTheLeaderDown(t *testing.T, namespace string) {
	runUntilKilled(t, namespace, func(_ int32, request string, send func() *http.Response, kill func(string)) *http.Response {
		if request != "DELETE /api/v1/namespaces/"+namespace+"/pods/"+upgradeLeader {
			return send()
		}
		send().Body.Close()
		kill("with the leader down")
		return nil
	})
}

// A fate handles an operator's nth write, events apart. If it returns nil, the
// operator waits for an answer until it is killed.
type fate func(n int32, request string, send func() *http.Response, kill func(moment string)) *http.Response

// runUntilKilled starts an operator, and sends it SIGKILL when its fate says so.
func runUntilKilled(t *testing.T, namespace string, decide fate) {
	var writes atomic.Int32
	due, dead := make(chan string, 1), make(chan struct{})
	defer close(dead)
	operator := startOperatorWith(t, intercept(adminConfig, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodGet || strings.Contains(r.URL.Path, "/events") {
			return next.RoundTrip(r)
		}
		send := func() *http.Response {
			answer, err := next.RoundTrip(r)
			if err != nil { // the kill cut it short
				return &http.Response{StatusCode: http.StatusBadGateway, Body: http.NoBody, Request: r}
			}
			return answer
		}
		request := r.Method + " " + r.URL.Path
		kill := func(moment string) { due <- moment + " (" + request + ")" }
		if answer := decide(writes.Add(1), request, send, kill); answer != nil {
			return answer, nil
		}
		<-dead
		return nil, errors.New("killed")
	}), "-namespace="+namespace)
	select {
	case moment := <-due:
		operator.kill()
		t.Logf("killed %s, with %d writes begun", moment, writes.Load())
	case <-operator.exited:
	case <-time.After(patience):
		t.Fatal("the operator stopped writing: the upgrade is stuck, or too short for so many kills")
	}
	require.Equal(t, "signal: killed", operator.cmd.ProcessState.String())
}

// upgrade brings up a database and a pooled app, changes their images while no
// operator runs, calls disturb, lets an operator finish, and describes the end.
func upgrade(t *testing.T, disturb func(namespace string)) map[string]any {
	ns := newNamespace(t)
	app, db := newPooledApp(ns, pool.DeploymentTemplateType, "a", "b", "c", "d"), newDatabase(ns, upgradeSize)
	app.Name, db.Spec.PodUpgradePolicy = db.Name, instanceset.ReCreatePodUpdatePolicyType
	app.Spec.RolloutStrategy = &pool.Rollout{Strategy: rollout.Strategy{
		Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{MaxConcurrency: new(intstr.FromInt32(1))},
	}}
	members, operator := followMembers(t, ns, upgradeLeader), startOperator(t, ns)
	require.NoError(t, errors.Join(admin.Create(t.Context(), app), admin.Create(t.Context(), db)))
	awaitReady(t, app)
	awaitRoles(t, db)
	assertSettled(t, ns, db.Name)
	operator.kill()
	claims := claimUIDs(t, ns)

	edit(t, app, func() { app.Spec.WorkloadTemplate = workloadTemplate(pool.DeploymentTemplateType, "web", "web:2") })
	edit(t, db, func() { db.Spec.Template.Spec.Containers[0].Image = "db:2" })
	disturb(ns)
	require.NoError(t, admin.Get(t.Context(), client.ObjectKeyFromObject(db), db))
	require.False(t, db.Status.ObservedGeneration == db.Generation && db.Status.UpdatedReplicas == upgradeSize, "the kills outlasted the upgrade")
	startOperator(t, ns)
	awaitReady(t, app)
	awaitRoles(t, db)
	assertSettled(t, ns, db.Name)

	// Each member was replaced once, alone, and the leader last.
	var story []string
	for i := range upgradeSize {
		story = append(story, fmt.Sprintf("db-%d created", i), fmt.Sprintf("db-%d serves db:1", i))
	}
	replaced := func(name string) { story = append(story, name+" down", name+" created", name+" serves db:2") }
	for i := upgradeSize - 2; i >= 0; i-- {
		replaced(fmt.Sprint("db-", i))
	}
	replaced(upgradeLeader)
	members.expect(t, story...)
	assert.Equal(t, claims, claimUIDs(t, ns))
	return endState(t, db, app)
}

// endState returns what the operator wrote, less times, UIDs and the namespace.
func endState(t *testing.T, db *v1alpha1.Database, app *v1alpha1.PooledApp) map[string]any {
	awaitReady(t, db, app)
	for _, list := range [][]metav1.Condition{db.Status.Conditions, app.Status.Conditions} {
		for i := range list {
			list[i].LastTransitionTime = metav1.Time{}
		}
	}
	state := map[string]any{"database status": db.Status, "app status": app.Status}
	for _, pod := range listPods(t, db.Namespace) {
		if metav1.IsControlledBy(&pod, db) {
			pod.Spec.NodeName = "" // other tests' Nodes come and go
			state["pod "+pod.Name] = []any{pod.Labels, pod.Annotations, pod.Spec}
		}
	}
	var deployments appsv1.DeploymentList
	var revisions appsv1.ControllerRevisionList
	var claims corev1.PersistentVolumeClaimList
	var services corev1.ServiceList
	for _, list := range []client.ObjectList{&deployments, &revisions, &claims, &services} {
		require.NoError(t, admin.List(t.Context(), list, client.InNamespace(db.Namespace)))
	}
	for _, d := range deployments.Items {
		// The Deployment controller's annotation counts the rollouts.
		state["deployment "+d.Name] = []any{d.Labels, d.Spec, d.Annotations["deployment.kubernetes.io/revision"]}
	}
	for _, r := range revisions.Items {
		state["revision "+r.Name] = []any{r.Labels, r.Revision, string(r.Data.Raw)}
	}
	for _, c := range claims.Items {
		state["claim "+c.Name] = []any{c.Labels, c.OwnerReferences, c.Spec.Resources}
	}
	for _, s := range services.Items {
		require.Contains(t, s.Labels, children.OwnerLabel)
		delete(s.Labels, children.OwnerLabel) // its value depends on the namespace, which each run has of its own
		state["service "+s.Name] = []any{s.Labels, s.Spec}
	}
	return state
}
