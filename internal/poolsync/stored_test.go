package poolsync_test

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// stored is a settled cluster as some release left it. One owner is set.
type stored struct {
	Name    string
	Set     *adapter.YurtAppSet     `json:",omitempty"`
	Daemon  *workload.YurtAppDaemon `json:",omitempty"`
	Tweaked *v1beta1.YurtAppSet     `json:",omitempty"`
	Seen    workload.Observed
	// Retries are the steps that the server refused, and that every plan has again.
	Retries []string `json:",omitempty"`
}

// plan returns the plan, and the status as it was stored and as it is now.
func (s *stored) plan(t *testing.T) (plan reconcilekit.Plan, before, after *pool.Status) {
	plan, before, after, err := s.tryPlan()
	require.NoError(t, err)
	require.Subset(t, stepsOf(plan), s.Retries)
	all := stepsOf(plan)
	plan.Steps = slices.DeleteFunc(plan.Steps, func(step reconcilekit.Step) bool {
		return slices.Contains(s.Retries, stepsOf(reconcilekit.Plan{Steps: []reconcilekit.Step{step}})[0]) ||
			slices.ContainsFunc(step.Needs, func(i int) bool { return slices.Contains(s.Retries, all[i]) }) // it is never made
	})
	return plan, before, after
}

// refused returns s with its whole plan for its retries.
func (s stored) refused(t *testing.T) stored {
	plan, _, _ := s.plan(t)
	s.Retries = stepsOf(plan)
	return s
}

func (s *stored) tryPlan() (plan reconcilekit.Plan, before, after *pool.Status, err error) {
	switch {
	case s.Set != nil:
		var r adapter.Result
		r, err = adapter.Plan(s.Set, adapter.Observed{Deployments: s.Seen.Deployments, StatefulSets: s.Seen.StatefulSets, Revisions: s.Seen.Revisions, Now: s.Seen.Now}, adapter.Options{})
		plan, before, after = r.Plan, &s.Set.Status.Status, &r.Status.Status
	case s.Daemon != nil:
		var r workload.Result
		r, err = workload.Plan(s.Daemon, s.Seen, workload.Options{})
		plan, before, after = r.Plan, &s.Daemon.Status.Status, &r.Status.Status
	default:
		var r v1beta1.Result
		r, err = v1beta1.Plan(s.Tweaked, s.Seen, workload.Options{})
		plan, before, after = r.Plan, &s.Tweaked.Status.Status, &r.Status.Status
	}
	return plan, before, after, err
}

func (s *stored) workloads() (all []metav1.Object) {
	for i := range s.Seen.Deployments {
		all = append(all, &s.Seen.Deployments[i])
	}
	for i := range s.Seen.StatefulSets {
		all = append(all, &s.Seen.StatefulSets[i])
	}
	return all
}

// These files stand for users' clusters. If this test fails, an upgrade would
// rewrite them or restart their pods: change the code, and never the files.
func TestWhatEarlierReleasesStoredNeedsNoWrite(t *testing.T) {
	files, err := filepath.Glob("testdata/stored/*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	restamp := func(s *stored, entry, with string) {
		for _, obj := range s.workloads() {
			obj.GetAnnotations()[stampKey] = regexp.MustCompile(entry+`=\w+`).ReplaceAllString(obj.GetAnnotations()[stampKey], entry+"="+with)
		}
	}
	// A pool that was adopted or autoscaled gains a memo, and one with a patch or tweaks a spare, once. Nothing that exists is
	// written to, but that the workloads of these files gain one label of their own.
	unlabelled := []string{"v0.1.jsonl", "v0.2.jsonl"}
	memos := map[string][]string{"v0.1.jsonl/Deployment": {"autoscaled"}, "v0.1.jsonl/StatefulSet": {"autoscaled", "taken-over"}}
	for _, file := range files {
		for _, s := range casefile.Read[stored](t, file) {
			t.Run(filepath.Base(file)+"/"+s.Name, func(t *testing.T) {
				plan, before, after := s.plan(t)
				var gained []string
				for _, step := range plan.Steps {
					if i := slices.IndexFunc(s.workloads(), func(obj metav1.Object) bool { return obj.GetUID() == step.Object.GetUID() }); i >= 0 {
						require.Contains(t, unlabelled, filepath.Base(file), "%s", step)
						require.Regexp(t, `^{"metadata":{"labels":{"reconcilekit.io/set-id":"[-\w]+"},"resourceVersion":"\d+"}}$`, string(step.Patch))
						s.workloads()[i].SetLabels(step.Object.GetLabels())
						continue
					}
					memo, ok := step.Object.(*appsv1.ControllerRevision)
					if ok && step.Verb == reconcilekit.Create && strings.HasPrefix(memo.Annotations[stampKey], "spare=") {
						require.Contains(t, []string{"patched", "lyon"}, memo.Labels[pool.PoolLabel])
						s.Seen.Revisions = append(s.Seen.Revisions, *memo)
						continue
					}
					require.True(t, ok && step.Verb == reconcilekit.Create && strings.HasPrefix(memo.Annotations[stampKey], "memo="), "%s", step)
					gained, s.Seen.Revisions = append(gained, memo.Labels[pool.PoolLabel]), append(s.Seen.Revisions, *memo)
				}
				assert.Equal(t, memos[filepath.Base(file)+"/"+s.Name], gained)
				assert.Equal(t, after.Replicas, after.ObservedReplicas)
				assert.Contains(t, after.Selector, "app=web")
				before.ObservedReplicas, before.Selector = after.ObservedReplicas, after.Selector // those releases had neither
				assert.Equal(t, casefile.Comparable(t, before), casefile.Comparable(t, after))

				restamp(&s, "generation", "0")
				plan, _, _ = s.plan(t)
				assert.Empty(t, stepsOf(plan), "when every field is compared")

				restamp(&s, "inputs", "1")
				plan, _, _ = s.plan(t)
				require.NotEmpty(t, plan.Steps)
				for _, step := range plan.Steps {
					assert.NotContains(t, string(step.Patch), `"template"`, "when every revision is hashed anew")
				}
			})
		}
	}
}

var release = flag.String("store", "", "add a file of this name to testdata/stored, for a release that stores something new")

// The clusters are made on every run, so that the flag still works when it is needed.
func TestStoringThisRelease(t *testing.T) {
	clusters := []stored{
		storedSet(t, poolsync.Deployment), storedSet(t, poolsync.StatefulSet), storedRollout(t), storedZones(t), storedTweaks(t), storedRollback(t),
		storedDoubt(t), storedAbsences(t), storedScaleIn(t), storedRemedy(t), storedSpare(t).refused(t), storedDenials(t).refused(t),
	}
	for _, s := range clusters {
		plan, before, after := s.plan(t)
		require.Empty(t, stepsOf(plan), s.Name)
		*before = *after
	}
	if *release != "" {
		casefile.Add(t, "testdata/stored/"+*release+".jsonl", clusters)
	}
}

// storedRollback has gone back to the pods that it adopted, and has grown its PVCs.
func storedRollback(t *testing.T) stored {
	w := storageWorld(t, true, "a", "canary")
	w.runPlain()
	w.pool(1).Adopt, w.set.Spec.RolloutStrategy = plainName, rollingBack()
	w.settle()
	w.setImage("web:bad")
	w.setSize("2Gi")
	w.settle()
	return stored{Name: "rollback", Set: w.set, Seen: snapshot(t, w.Cluster, nil)}
}

// storedScaleIn keeps a replica for its update to stop at.
func storedScaleIn(t *testing.T) stored {
	w := settledWorld(t, poolsync.StatefulSet, "a")
	w.setImage("web:bad")
	w.settle()
	w.pool(0).Replicas = ptr.To[int32](1)
	w.settle()
	return stored{Name: "a scale-in that waits", Set: w.set, Seen: snapshot(t, w.Cluster, nil)}
}

// storedDoubt has a zone that went down in its soak, and stays down after going back.
func storedDoubt(t *testing.T) stored {
	strategy := zoneAFirst("5m")
	strategy.RollbackOnFailure = true
	z := newZonedWorld(t, poolsync.StatefulSet, strategy)
	z.setImage("web:2")
	z.runIn("a b c", 1)
	z.NeverReady(func(pod *corev1.Pod) bool { return pod.Labels[pool.PoolLabel] == "a" })
	z.runIn("a b c", 15)
	return z.stored("a zone that is down")
}

// storedAbsences has two zones that missed a revision, of which one has failed on it during a rollback.
func storedAbsences(t *testing.T) stored {
	strategy := zoneAFirst("5m")
	strategy.RollbackOnFailure = true
	z := newZonedWorld(t, poolsync.Deployment, strategy)
	z.NeverReady(func(pod *corev1.Pod) bool { return failsIn("b", "web:2")(pod) || failsIn("a", "web:3")(pod) })
	for _, image := range []string{"web:2", "web:3"} {
		z.setImage(image)
		z.runIn("a", 7)
	}
	z.runIn("a b c", 10)
	return z.stored("zones that missed a revision")
}

func (z zonedWorld) stored(name string) stored {
	pools := workload.PoolsFromNodes([]corev1.Node{*zoneNode("a"), *zoneNode("b"), *zoneNode("c")}, "zone")
	return stored{Name: name, Daemon: z.daemon, Seen: snapshot(z.t.(*testing.T), z.Cluster, pools)}
}

func snapshot(t *testing.T, c *reconciletest.Cluster, pools []workload.NodePool) workload.Observed {
	seen := observe(t, c)
	return workload.Observed{Pools: pools, Deployments: seen.Deployments, StatefulSets: seen.StatefulSets, Revisions: seen.Revisions, Now: c.Clock().Now()}
}

func storedSet(t *testing.T, kind *pool.Kind) stored {
	w := newWorld(t, kind, "patched", "autoscaled", "taken-over")
	w.set.Spec.WorkloadTemplate = templateOf(kind, shopPod(t))
	w.pool(0).Patch, w.pool(1).Replicas = imagePatch("web:2"), nil
	w.pool(0).Tolerations = []corev1.Toleration{{Key: "edge", Operator: "Exists", Effect: "NoExecute", TolerationSeconds: ptr.To[int64](60)}}
	w.addWebhook("rewrites our label")
	w.openYurts("web-taken-over-x7k2p", "taken-over", nil)
	w.settle()
	w.scale("autoscaled", 1)
	w.settle()
	return stored{Name: kind.GroupVersionKind.Kind, Set: w.set, Seen: snapshot(t, w.Cluster, nil)}
}

func storedRollout(t *testing.T) stored {
	w := stagedWorld(t, poolsync.Deployment, canaryFirst("1h"), "canary", "held")
	w.setImage("web:2")
	w.addPool("new")
	for range 3 {
		w.sync()
		require.NoError(t, w.Advance(ctx, time.Minute))
	}
	require.Equal(t, "held=Held new=Held canary=RolledOut", w.states())
	return stored{Name: "a soaking canary", Set: w.set, Seen: snapshot(t, w.Cluster, nil)}
}

func storedZones(t *testing.T) stored {
	daemon := &workload.YurtAppDaemon{
		TypeMeta: metav1.TypeMeta{APIVersion: workload.GroupVersion.String(), Kind: "YurtAppDaemon"}, ObjectMeta: newSet(poolsync.Deployment).ObjectMeta,
		Spec: workload.YurtAppDaemonSpec{
			Selector: &metav1.LabelSelector{MatchLabels: appLabels()}, NodePoolSelector: &metav1.LabelSelector{},
			WorkloadTemplate: templateOf(poolsync.Deployment, podTemplate("web:1")), Spread: &pool.ReplicaSpread{Replicas: 3},
		},
	}
	pools := []workload.NodePool{
		{ObjectMeta: metav1.ObjectMeta{Name: "vacant"}, Spec: workload.NodePoolSpec{NodeLabel: corev1.LabelTopologyZone}},
		{ObjectMeta: metav1.ObjectMeta{Name: "zone"}, Spec: workload.NodePoolSpec{NodeLabel: corev1.LabelTopologyZone}},
		{ObjectMeta: metav1.ObjectMeta{Name: "tainted"}, Spec: workload.NodePoolSpec{Taints: []corev1.Taint{{Key: "edge", Effect: "NoSchedule"}}}},
	}
	c := newCluster(daemon)
	for _, present := range [][]workload.NodePool{pools, pools[1:], pools[1:]} {
		_, err := workload.Sync(ctx, c, daemon, present, workload.Options{})
		require.NoError(t, errors.Join(err, c.Advance(ctx, 0)))
	}
	return stored{Name: "a spread over NodePools and zones", Daemon: daemon, Seen: snapshot(t, c, pools[1:])}
}

func storedTweaks(t *testing.T) stored {
	set := &v1beta1.YurtAppSet{
		TypeMeta: metav1.TypeMeta{APIVersion: v1beta1.GroupVersion.String(), Kind: "YurtAppSet"}, ObjectMeta: newSet(poolsync.Deployment).ObjectMeta,
		Spec: v1beta1.YurtAppSetSpec{Pools: []string{"lyon"}, Workload: v1beta1.Workload{
			WorkloadTemplate: templateOf(poolsync.Deployment, podTemplate("web:1")),
			WorkloadTweaks: []v1beta1.WorkloadTweak{{Pools: []string{"lyon"}, Tweaks: v1beta1.Tweaks{
				Replicas: ptr.To[int32](2), ContainerImages: []v1beta1.ContainerImage{{Name: "main", TargetImage: "web:2"}},
				Patches: []v1beta1.Patch{{Operation: v1beta1.Add, Path: "/spec/template/spec/subdomain", Value: []byte(`"{{nodepool-name}}"`)}},
			}}},
		}},
	}
	c, pools := newCluster(set), []workload.NodePool{{ObjectMeta: metav1.ObjectMeta{Name: "lyon"}}}
	_, err := v1beta1.Sync(ctx, c, set, pools, workload.Options{})
	require.NoError(t, errors.Join(err, c.Advance(ctx, 0)))
	return stored{Name: "tweaks", Tweaked: set, Seen: snapshot(t, c, pools)}
}

// A changed hash restarts every pod of every user.
func TestGoldenRevisions(t *testing.T) {
	set := newSet(poolsync.Deployment, "a", "b")
	set.Spec.WorkloadTemplate, set.Spec.Topology.Pools[1].Patch = templateOf(poolsync.Deployment, shopPod(t)), imagePatch("web:2")
	result, err := adapter.Plan(set, adapter.Observed{}, adapter.Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"web-b3iqabqc", "95922e6fa95451b4", "ee5a75003e0b010c"},
		[]string{result.Status.CurrentRevision, result.Steps[1].Object.GetLabels()[pool.RevisionLabel], result.Steps[2].Object.GetLabels()[pool.RevisionLabel]})
}

// A settled cluster does not show these: its children are found by their labels,
// and nothing in it has been released.
func TestGoldenNamesOfRecordsAndReleasedWorkloads(t *testing.T) {
	var revisions []string
	for _, r := range storedRollout(t).Seen.Revisions {
		revisions = append(revisions, r.Labels[pool.PoolLabel]+":"+r.Name)
	}
	const lastGood = "canary:web-gb208u08"
	assert.ElementsMatch(t, []string{":web-5qq09spo", ":web-b0880c14", "canary:web-83rr6ll0", "held:web-4vd47p0m", "new:web-h671msoq", lastGood}, revisions)

	w := settledWorld(t, poolsync.Deployment, "lyon")
	w.edit("lyon", func(obj reconcilekit.Object, _ pool.Parts) { obj.GetLabels()["app"] = "debug" })
	w.settle()
	releasedBy := map[string]string{}
	for _, obj := range w.all("lyon") {
		releasedBy[obj.GetName()] = obj.GetAnnotations()["reconcilekit.io/released-by"]
	}
	assert.Equal(t, map[string]string{"web-lyon-f289gq2h": "web-n2laev49", "web-lyon-cmp7ujns": ""}, releasedBy)
}

// storedRemedy keeps a revision that is rolled back in the pool whose outage it ended.
func storedRemedy(t *testing.T) stored {
	w := stagedWorld(t, poolsync.Deployment, oneByOne(true), "a", "b", "c")
	w.breakPods("a/web:1 c/web:2")
	w.runFor(2)
	w.setImage("web:2")
	w.settle()
	require.Equal(t, "a=web:2 b=web:1 c=web:1", w.images())
	return stored{Name: "a remedy that stays", Set: w.set, Seen: snapshot(t, w.Cluster, nil)}
}

// storedSpare has a pool whose new patch is refused.
func storedSpare(t *testing.T) stored {
	w := settledWorld(t, poolsync.Deployment, "a", "b")
	w.pool(0).Patch = imagePatch("web:2")
	w.settle()
	w.ban(isUnsigned)
	w.pool(0).Patch = imagePatch("web:unsigned")
	w.runBanned(1)
	require.Contains(t, fmt.Sprint(w.revisions()), "spare=true")
	return stored{Name: "a refused patch", Set: w.set, Seen: snapshot(t, w.Cluster, nil)}
}

// storedDenials has a pool that can get no workload, which the others note for want of ControllerRevisions.
func storedDenials(t *testing.T) stored {
	w := spreadWorld(t, poolsync.Deployment, pool.ReplicaSpread{Replicas: 6, Overflow: true}, "b", "c")
	w.settle()
	w.refuseRevisions()
	w.ban(func(poolName, _ string) bool { return poolName == "a" })
	w.addPool("a")
	w.pool(2).Replicas = nil
	w.runBanned(2)
	require.Contains(t, w.workload("b").GetAnnotations(), "reconcilekit.io/denials")
	return stored{Name: "a noted refusal", Set: w.set, Seen: snapshot(t, w.Cluster, nil)}
}
