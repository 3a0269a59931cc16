//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apimachinery/pkg/watch"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	ocm "open-cluster-management.io/api/cluster/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestDelivery(t *testing.T) {
	t.Parallel()
	crds := crdSet{}
	folders := []string{"testdata/hub", "testdata/placement"}
	if upstream := os.Getenv("UPSTREAM_CRDS"); upstream != "" {
		folders[1] = filepath.Join(upstream, "ocm")
	}
	for _, folder := range folders {
		found, err := readCRDs(folder)
		require.NoError(t, err)
		maps.Copy(crds, found)
	}
	useCRDs(t, crds)
	t.Run("the example stages and rolls back", deliveryIsStaged)
	t.Run("clusters come and go", deliveryFollowsTheClusters)
}

var stages = []string{"dev", "staging", "prod"}

// addClusters makes the namespaces of some clusters, whose names tell their group.
func addClusters(t *testing.T, prefix, group string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%s-%s-%02d", prefix, group, i))
		require.NoError(t, admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names[i]}}))
	}
	return names
}

func groupOf(cluster string) string {
	words := strings.Split(cluster, "-")
	return words[max(0, len(words)-2)]
}

// stageWatcher judges each write of a ManifestWork, in the order in which the server took them.
type stageWatcher struct {
	mu       sync.Mutex
	clusters []string
	images   map[string]string
	healthy  map[string]bool
	reached  map[string][]string // the clusters that have been given each image
	good     string              // the image that needs no turn
}

func watchStages(t *testing.T, clusters []string, window int) *stageWatcher {
	c, err := client.NewWithWatch(adminConfig, client.Options{Scheme: newScheme(workv1.Install)})
	require.NoError(t, err)
	events, err := c.Watch(t.Context(), &workv1.ManifestWorkList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	require.NoError(t, err)
	s := &stageWatcher{clusters: clusters, images: map[string]string{}, healthy: map[string]bool{}, reached: map[string][]string{}}
	ended := make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for event := range events.ResultChan() {
			if work, ok := event.Object.(*workv1.ManifestWork); ok && event.Type != watch.Deleted {
				s.observe(t, work, window)
			}
		}
	}()
	return s
}

func (s *stageWatcher) observe(t *testing.T, work *workv1.ManifestWork, window int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	deployment, err := deploymentIn(work)
	if !assert.NoError(t, err) {
		return
	}
	name, image := work.Namespace, deployment.Spec.Template.Spec.Containers[0].Image
	progressing := meta.FindStatusCondition(work.Status.Conditions, workv1.WorkProgressing)
	s.healthy[name] = progressing != nil && progressing.Status == metav1.ConditionFalse && progressing.ObservedGeneration == work.Generation
	if s.images[name] == image {
		return
	}
	if s.images[name], s.reached[image] = image, append(s.reached[image], name); image == s.good {
		return
	}
	inFlight := 0
	for _, other := range s.clusters {
		if slices.Index(stages, groupOf(other)) < slices.Index(stages, groupOf(name)) {
			assert.True(t, s.images[other] == image && s.healthy[other], "%s got %s before %s was healthy on it", name, image, other)
		} else if s.images[other] == image && !s.healthy[other] {
			inFlight++
		}
	}
	assert.LessOrEqual(t, inFlight, window, "in flight when %s got %s", name, image)
}

// given returns the clusters that have had the image.
func (s *stageWatcher) given(image string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.reached[image])
}

func (s *stageWatcher) approve(image string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.good = image
}

// startDelivery runs the example with the role that docs/clusters.md gives it.
func startDelivery(t *testing.T, user string) (start func() *process, calls *callLog) {
	binary := filepath.Join(scratch, "delivery")
	require.NoError(t, runToEnd("go", "build", "-o", binary, "../delivery"))
	page, err := os.ReadFile("../../../docs/clusters.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)## Rights.*?```yaml\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, block)
	role := &rbacv1.ClusterRole{}
	require.NoError(t, yaml.UnmarshalStrict(block[1], role))
	role.Name = user
	require.NoError(t, admin.Create(t.Context(), role))
	require.NoError(t, admin.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: user}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}))
	config, calls := countCalls(adminConfig)
	server := proxyAs(t, config, user, false)
	return func() *process { return startBinary(t, binary, server) }, calls
}

func deliveryIsStaged(t *testing.T) {
	const window = 5
	ns := newNamespace(t)
	dev, staging, prod := addClusters(t, ns, "dev", 2), addClusters(t, ns, "staging", 3), addClusters(t, ns, "prod", 15)
	all, scheduler := slices.Concat(dev, staging, prod), newPlacementScheduler(t, ns, "storefront")
	for i, clusters := range [][]string{dev, staging, prod} {
		scheduler.decide(i, stages[i], clusters...)
	}
	startWorkAgent(t)
	seen := watchStages(t, all, window)
	start, calls := startDelivery(t, ns)

	created, err := createManifests("../config/samples/fleetapp.yaml", ns)
	require.NoError(t, err)
	app := created[0]
	patch := func(format string, args ...any) {
		require.NoError(t, admin.Patch(t.Context(), app, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
	}
	awaitRunning := func(image string) {
		t.Helper()
		eventually(t, func(c *assert.CollectT) {
			for _, cluster := range all {
				var running appsv1.Deployment
				require.NoError(c, admin.Get(t.Context(), types.NamespacedName{Namespace: cluster, Name: ns + ".storefront"}, &running))
				require.Equal(c, image, running.Spec.Template.Spec.Containers[0].Image, cluster)
				require.Equal(c, cluster, running.Spec.Template.Spec.Containers[0].Env[0].Value)
			}
		})
	}
	patch(`{"spec":{"release":{"replicas":1},"rolloutStrategy":{"progressivePerGroup":{"minSuccessTime":"1s","maxConcurrency":%d}}}}`, window)
	operator := start()
	awaitCache(t, app, status.CurrentStatus, "")
	awaitRunning("storefront:1")
	assert.ElementsMatch(t, all, seen.given("storefront:1"))
	seen.approve("storefront:1")

	t.Log("once settled, it sends no request")
	eventually(t, func(c *assert.CollectT) {
		calls.take()
		for i := range settledPasses {
			patch(`{"metadata":{"annotations":{"example.com/passes":"%d"}}}`, i)
			time.Sleep(pollInterval)
		}
		reads, writes := calls.take()
		assert.Empty(c, append(reads, writes...))
	})

	t.Log("a bad image passes dev, fails in staging, and is rolled back")
	patch(`{"spec":{"release":{"image":"storefront:bad"}}}`)
	awaitCache(t, app, status.FailedStatus, "is rolled back until the spec changes")
	awaitRunning("storefront:1")

	t.Log("that outlasts a restart and a lost status, and a late joiner gets the good image")
	operator.kill()
	require.NoError(t, admin.Status().Patch(t.Context(), app, client.RawPatch(types.MergePatchType, []byte(`{"status":null}`))))
	late := addClusters(t, ns+"-late", "dev", 1)
	all = append(all, late...)
	scheduler.decide(0, "dev", slices.Concat(dev, late)...)
	start()
	awaitCache(t, app, status.FailedStatus, "-staging-")
	awaitRunning("storefront:1")
	assert.ElementsMatch(t, slices.Concat(dev, staging), seen.given("storefront:bad"))

	t.Log("a fix goes out in stages")
	patch(`{"spec":{"release":{"image":"storefront:2"}}}`)
	awaitCache(t, app, status.CurrentStatus, "")
	awaitRunning("storefront:2")
	assert.ElementsMatch(t, all, seen.given("storefront:2"))

	t.Log("everything goes with the owner")
	require.NoError(t, admin.Delete(t.Context(), app))
	eventually(t, func(c *assert.CollectT) {
		assert.True(c, apierrors.IsNotFound(admin.Get(t.Context(), client.ObjectKeyFromObject(app), app)))
	})
	var works workv1.ManifestWorkList
	require.NoError(t, newClient(t, adminConfig, newScheme(workv1.Install)).List(t.Context(), &works))
	assert.Empty(t, works.Items)
}

// This calls Sync itself, with upstream's types in the Scheme, so that it can move the clock.
func deliveryFollowsTheClusters(t *testing.T) {
	ns, ctx := newNamespace(t), t.Context()
	scheme := newScheme(ocm.Install, workv1.Install, clusterv1.Install)
	hub, clock := newClient(t, adminConfig, scheme), clocktesting.NewFakeClock(time.Now())
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "app"}}
	require.NoError(t, hub.Create(ctx, owner))
	clusters, scheduler := addClusters(t, ns, "prod", 3), newPlacementScheduler(t, ns, "web")
	pass := func() (map[string]rollout.State, error) {
		require.NoError(t, hub.Get(ctx, client.ObjectKeyFromObject(owner), owner))
		result, err := placement.Sync(ctx, bridge.NewClient(hub), owner, placement.Delivery{
			Placement: types.NamespacedName{Name: "web"}, Strategy: rollout.Strategy{Type: rollout.All},
			Template: placement.Render("web", func(_, name string) ([]children.Child, error) {
				return children.Of(&workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Name: name}}), nil
			}),
		}, placement.Options{Scheme: scheme, Clock: clock})
		states := map[string]rollout.State{}
		for _, c := range result.Status.Clusters {
			states[c.Name] = c.State
		}
		return states, err
	}
	isServed := func(cluster string) bool {
		err := hub.Get(ctx, types.NamespacedName{Namespace: cluster, Name: "web"}, &workv1.ManifestWork{})
		require.NoError(t, client.IgnoreNotFound(err))
		return err == nil
	}

	lost := &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: clusters[0]}}
	require.NoError(t, hub.Create(ctx, lost))
	t.Cleanup(func() { assert.NoError(t, hub.Delete(context.Background(), lost)) })
	lost.Status.Conditions = []metav1.Condition{{Type: clusterv1.ManagedClusterConditionAvailable, Status: metav1.ConditionUnknown}}
	require.NoError(t, hub.Status().Update(ctx, lost))
	scheduler.decide(0, "prod", clusters...)
	_, err := pass()
	require.NoError(t, err)
	states, err := pass()
	require.NoError(t, err)
	assert.Equal(t, map[string]rollout.State{clusters[0]: rollout.Unreachable, clusters[1]: rollout.Progressing, clusters[2]: rollout.Progressing}, states)

	t.Log("one leaves, beside a newcomer that has no namespace")
	scheduler.decide(0, "prod", clusters[0], clusters[1], ns+"-absent")
	_, err = pass()
	require.ErrorContains(t, err, ns+"-absent")
	assert.True(t, isServed(clusters[2]), "it may only be moving")
	clock.Step(time.Minute)
	_, err = pass()
	require.ErrorContains(t, err, ns+"-absent")
	assert.Equal(t, []bool{true, true, false}, []bool{isServed(clusters[0]), isServed(clusters[1]), isServed(clusters[2])})
}
