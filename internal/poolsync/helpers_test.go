package poolsync_test

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const (
	namespace   = "edge"
	restartedAt = "kubectl.kubernetes.io/restartedAt"
	stampKey    = "reconcilekit.io/stamp"
)

var (
	ctx      = context.Background()
	builtIn  = []*pool.Kind{poolsync.Deployment, poolsync.StatefulSet}
	allKinds = append(slices.Clone(builtIn), &fleetKind)
)

// sample returns all, or under -short every nth. Where that begins differs between tests, and rows of one.
func sample[T any](t *testing.T, n int, all []T, row ...string) (some []T) {
	if !testing.Short() {
		return all
	}
	for i := int(crc32.ChecksumIEEE([]byte(t.Name()+strings.Join(row, ""))) % uint32(min(n, len(all)))); i < len(all); i += n {
		some = append(some, all[i])
	}
	return some
}

// forKinds runs test for each of the kinds, or under -short for one.
func forKinds(t *testing.T, kinds []*pool.Kind, test func(t *testing.T, kind *pool.Kind)) {
	for _, kind := range sample(t, len(kinds), kinds) {
		t.Run(kind.GroupVersionKind.Kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func appLabels() map[string]string { return map[string]string{"app": "web"} }

func podTemplate(image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: appLabels()},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: image, Args: []string{"--serve"},
			Env:   []corev1.EnvVar{{Name: "LOG", Value: "info"}, {Name: "MODE", Value: "edge"}},
			Ports: []corev1.ContainerPort{{ContainerPort: 8080}},
		}}},
	}
}

// templateOf returns a template of the kind, around pod.
func templateOf(kind *pool.Kind, pod corev1.PodTemplateSpec) pool.WorkloadTemplate {
	metadata := metav1.ObjectMeta{Labels: map[string]string{"tier": "front"}, Annotations: map[string]string{"example.com/team": "shop"}}
	switch kind {
	case poolsync.Deployment:
		return pool.WorkloadTemplate{DeploymentTemplate: &pool.DeploymentTemplateSpec{ObjectMeta: metadata, Spec: appsv1.DeploymentSpec{Template: pod}}}
	case poolsync.StatefulSet:
		pvc := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}}
		pvc.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		pvc.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
		return pool.WorkloadTemplate{StatefulSetTemplate: &pool.StatefulSetTemplateSpec{ObjectMeta: metadata,
			Spec: appsv1.StatefulSetSpec{Template: pod, ServiceName: "web", VolumeClaimTemplates: []corev1.PersistentVolumeClaim{pvc}}}}
	}
	spec, _ := json.Marshal(fleetSpec{Pods: pod})
	return pool.WorkloadTemplate{CustomTemplate: &pool.CustomTemplateSpec{Kind: kind.GroupVersionKind.Kind, ObjectMeta: metadata, Spec: runtime.RawExtension{Raw: spec}}}
}

func newPool(name string, replicas int32) adapter.Pool {
	return adapter.Pool{Name: name, Replicas: &replicas, NodeSelectorTerm: corev1.NodeSelectorTerm{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "site", Operator: corev1.NodeSelectorOpIn, Values: []string{name}}},
	}}
}

func newSet(kind *pool.Kind, pools ...string) *adapter.YurtAppSet {
	set := &adapter.YurtAppSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: adapter.GroupVersion.String(), Kind: "YurtAppSet"},
		ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: namespace, UID: "owner-1", Generation: 1},
		Spec:       adapter.YurtAppSetSpec{Selector: &metav1.LabelSelector{MatchLabels: appLabels()}, WorkloadTemplate: templateOf(kind, podTemplate("web:1"))},
	}
	for _, name := range pools {
		set.Spec.Topology.Pools = append(set.Spec.Topology.Pools, newPool(name, 2))
	}
	return set
}

func rawPatch(text string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(text)} }

func imagePatch(image string) *runtime.RawExtension {
	return rawPatch(fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":%q}]}}}}`, image))
}

func newCluster(objects ...reconcilekit.Object) *reconciletest.Cluster {
	c := reconciletest.NewCluster(objects...)
	c.AddScheme(fleetScheme())
	c.AddStandIn("fleet", runFleets)
	c.NeverReady(func(pod *corev1.Pod) bool { return strings.HasSuffix(pod.Spec.Containers[0].Image, "bad") })
	return c
}

// world is a cluster with one set, which the test edits in memory.
type world struct {
	*reconciletest.Cluster
	t    testing.TB
	kind *pool.Kind
	set  *adapter.YurtAppSet
	opts adapter.Options
	last adapter.Result
}

func newWorld(t testing.TB, kind *pool.Kind, pools ...string) *world {
	w := &world{t: t, kind: kind, set: newSet(kind, pools...)}
	w.Cluster = newCluster(w.set)
	w.opts.Clock = w.Clock()
	if kind == &fleetKind {
		w.opts.Kinds = []pool.Kind{fleetKind}
	}
	return w
}

// settledWorld has rolled its pools out.
func settledWorld(t testing.TB, kind *pool.Kind, pools ...string) *world {
	w := newWorld(t, kind, pools...)
	w.settle()
	return w
}

func (w *world) pool(i int) *adapter.Pool { return &w.set.Spec.Topology.Pools[i] }

func (w *world) editPod(edit func(*corev1.PodTemplateSpec)) {
	pod := podTemplate("web:1")
	edit(&pod)
	w.set.Spec.WorkloadTemplate = templateOf(w.kind, pod)
}

func (w *world) setImage(image string) {
	w.set.Spec.WorkloadTemplate = templateOf(w.kind, podTemplate(image))
}

func (w *world) syncWith(c reconcilekit.Client) (err error) {
	before := w.set.DeepCopy()
	w.last, err = adapter.Sync(ctx, c, w.set, w.opts)
	require.Equal(w.t, before, w.set, "Sync changed the set")
	w.set.Status = w.last.Status
	return err
}

// sync makes one pass, and returns its steps as "verb Kind Reason".
func (w *world) sync() []string {
	w.t.Helper()
	require.NoError(w.t, w.syncWith(w.Cluster))
	return stepsOf(w.last.Plan)
}

func stepsOf(plan reconcilekit.Plan) (steps []string) {
	for _, step := range plan.Steps {
		verbAndKind := strings.Join(strings.Fields(step.String())[:2], " ")
		if step.Message == "" {
			step.Reason = "with no message"
		}
		steps = append(steps, verbAndKind+" "+step.Reason)
	}
	return steps
}

func (w *world) trySettle() error {
	return w.Settle(ctx, func(context.Context) (time.Duration, error) {
		err := w.syncWith(w.Cluster)
		return w.last.RequeueAfter, err
	})
}

// settle runs until quiet, and checks that a further pass is silent.
func (w *world) settle() {
	w.t.Helper()
	require.NoError(w.t, w.trySettle())
	w.requireSilent()
}

func (w *world) requireSilent() {
	w.t.Helper()
	writes := len(w.Writes())
	require.Empty(w.t, w.sync(), "%s", w.last.Plan)
	require.Len(w.t, w.Writes(), writes)
}

func list(t testing.TB, c reconcilekit.Reader, kind *pool.Kind) []reconcilekit.Object {
	workloads, err := poolsync.List(ctx, c, kind, namespace, nil)
	require.NoError(t, err)
	return workloads
}

func poolOf(kind *pool.Kind, workload reconcilekit.Object) string {
	return (*kind.Parts(workload).Selector).MatchLabels[pool.PoolLabel]
}

func (w *world) all(poolName string) []reconcilekit.Object {
	return slices.DeleteFunc(list(w.t, w, w.kind), func(obj reconcilekit.Object) bool { return poolOf(w.kind, obj) != poolName })
}

// workload returns the pool's only one.
func (w *world) workload(poolName string) reconcilekit.Object {
	w.t.Helper()
	found := w.all(poolName)
	require.Len(w.t, found, 1, "workloads of pool %s", poolName)
	return found[0]
}

func (w *world) parts(poolName string) pool.Parts { return w.kind.Parts(w.workload(poolName)) }

func (w *world) container(poolName string) corev1.Container {
	return w.parts(poolName).Template.Spec.Containers[0]
}

func (w *world) replicas(poolName string) int32 { return **w.parts(poolName).Replicas }

// images returns "pool=image" for each workload.
func (w *world) images() string {
	var images []string
	for _, obj := range list(w.t, w, w.kind) {
		images = append(images, poolOf(w.kind, obj)+"="+w.kind.Parts(obj).Template.Spec.Containers[0].Image)
	}
	slices.Sort(images)
	return strings.Join(images, " ")
}

// edit changes a workload as a third party.
func (w *world) edit(poolName string, change func(reconcilekit.Object, pool.Parts)) {
	w.t.Helper()
	obj := w.workload(poolName)
	change(obj, w.kind.Parts(obj))
	require.NoError(w.t, w.Update(ctx, obj))
}

func (w *world) scale(poolName string, n int32) {
	w.edit(poolName, func(_ reconcilekit.Object, parts pool.Parts) { *parts.Replicas = ptr.To(n) })
}

// pods returns the UIDs of the pool's pods.
func (w *world) pods(poolName string) (uids []types.UID) {
	var pods corev1.PodList
	require.NoError(w.t, w.List(ctx, namespace, nil, &pods))
	for _, pod := range pods.Items {
		if pod.Labels[pool.PoolLabel] == poolName {
			uids = append(uids, pod.UID)
		}
	}
	require.NotEmpty(w.t, uids)
	return uids
}

func (w *world) revisions() []appsv1.ControllerRevision {
	var revisions appsv1.ControllerRevisionList
	require.NoError(w.t, w.List(ctx, namespace, adapter.ChildSelector(w.opts), &revisions))
	return slices.DeleteFunc(revisions.Items, func(r appsv1.ControllerRevision) bool { return r.Labels["reconcilekit.io/history-of"] == "" })
}

// condition returns "Status/Reason", or "" if there is none.
func (w *world) condition(conditionType string) string {
	if c := meta.FindStatusCondition(w.last.Status.Conditions, conditionType); c != nil {
		return string(c.Status) + "/" + c.Reason
	}
	return ""
}

// states returns "pool=State" in the order of the status.
func (w *world) states() string {
	var states []string
	for _, s := range w.last.Status.WorkloadSummary {
		states = append(states, s.Pool+"="+string(s.State))
	}
	return strings.Join(states, " ")
}

func observe(t testing.TB, c reconcilekit.Reader) adapter.Observed {
	var (
		deployments  appsv1.DeploymentList
		statefulSets appsv1.StatefulSetList
		revisions    appsv1.ControllerRevisionList
	)
	for _, into := range []runtime.Object{&deployments, &statefulSets, &revisions} {
		require.NoError(t, c.List(ctx, namespace, nil, into))
	}
	return adapter.Observed{Deployments: deployments.Items, StatefulSets: statefulSets.Items, Revisions: revisions.Items}
}
