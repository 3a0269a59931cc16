//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

const (
	kills    = 20
	killSeed = 1
)

func TestKilledOperatorEndsAsAnUndisturbedOne(t *testing.T) {
	t.Parallel()
	undisturbed := upgrade(t, func(string) {})
	random := rand.New(rand.NewPCG(killSeed, 0))
	disturbed := upgrade(t, func(namespace string) {
		for range kills {
			runUntilWrite(t, namespace, 1+random.IntN(3), random.IntN(2) == 0)
		}
	})
	assert.Equal(t, undisturbed, disturbed)
}

// runUntilWrite starts the operator and kills it at its nth write, events apart:
// before that reaches the server, or after it took effect and before the answer.
// Counting writes, not time, keeps the moments inside the upgrade on any machine.
func runUntilWrite(t *testing.T, namespace string, n int, takesEffect bool) {
	var mu sync.Mutex
	reached, errKilled := make(chan string, 1), errors.New("killed")
	operator := startOperatorWith(t, intercept(adminConfig, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodGet || strings.Contains(r.URL.Path, "/events") {
			return next.RoundTrip(r)
		}
		mu.Lock()
		defer mu.Unlock()
		switch n--; {
		case n > 0:
			return next.RoundTrip(r)
		case n == 0:
			if takesEffect {
				if answer, err := next.RoundTrip(r); err == nil {
					answer.Body.Close()
				}
			}
			reached <- r.Method + " " + r.URL.Path
		}
		return nil, errKilled
	}), "-namespace="+namespace)
	select {
	case write := <-reached:
		operator.kill()
		t.Logf("killed at %s, taking effect: %t", write, takesEffect)
	case <-time.After(patience):
		t.Fatal("the operator stopped writing: the upgrade is stuck, or too short for so many kills")
	}
}

// upgrade brings up a database and a pooled app, changes their images while no
// operator runs, calls disturb, lets an operator finish, and describes the end.
func upgrade(t *testing.T, disturb func(namespace string)) map[string]any {
	const size = 9
	ns := newNamespace(t)
	app, db := newPooledApp(ns, pool.DeploymentTemplateType, "a", "b", "c", "d"), newDatabase(ns, size)
	app.Name, db.Spec.PodUpgradePolicy = db.Name, instanceset.ReCreatePodUpdatePolicyType
	app.Spec.RolloutStrategy = &pool.Rollout{Strategy: rollout.Strategy{
		Type: rollout.Progressive, Progressive: &rollout.ProgressiveSettings{MaxConcurrency: new(intstr.FromInt32(1))},
	}}
	members, operator := followMembers(t, ns, "db-8"), startOperator(t, ns)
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
	require.False(t, db.Status.ObservedGeneration == db.Generation && db.Status.UpdatedReplicas == size, "the kills outlasted the upgrade")
	startOperator(t, ns)
	awaitReady(t, app)
	awaitRoles(t, db)
	assertSettled(t, ns, db.Name)

	// Each member was replaced once, alone, and the leader last.
	var story []string
	for i := range size {
		story = append(story, fmt.Sprintf("db-%d created", i), fmt.Sprintf("db-%d serves db:1", i))
	}
	for _, name := range []string{"db-7", "db-6", "db-5", "db-4", "db-3", "db-2", "db-1", "db-0", "db-8"} {
		story = append(story, name+" down", name+" created", name+" serves db:2")
	}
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
	for _, list := range []client.ObjectList{&deployments, &revisions, &claims} {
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
	return state
}
