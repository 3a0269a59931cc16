package placement_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const (
	workVersion = "work.open-cluster-management.io/v1"

	staged     = `"type": "ProgressivePerGroup", "progressivePerGroup": {"minSuccessTime": "10m", "progressDeadline": "30m", "maxConcurrency": "50%"}`
	rollsBack  = staged + `, "rollbackOnFailure": true`
	everywhere = "dev stage p1 p2 p3 p4"
)

func object(apiVersion, kind, namespace, name string, fields map[string]any) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
	maps.Copy(obj.Object, fields)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func work(image string) *unstructured.Unstructured {
	return object(workVersion, "ManifestWork", "", "web", map[string]any{"spec": map[string]any{"image": image}})
}

func imageOf(obj *unstructured.Unstructured) string {
	image, _, _ := unstructured.NestedString(obj.Object, "spec", "image")
	return image
}

// hub plays an owner, its controller, the scheduler and the clusters' agents. The
// controller keeps nothing between passes, not even the status.
type hub struct {
	*reconciletest.Cluster
	t testing.TB

	image, strategy string
	render          func(cluster, image string) ([]children.Child, error)
	opts            placement.Options

	// An agent fails an image that names its cluster, as in "v2 breaks stage", and one
	// that is silent says nothing.
	// One that is sick fails every image.
	silent, sick map[string]bool
	// fallen, unless nil, tells which images have come to fail where.
	fallen func(cluster, image string) bool
	// hangs says that a work which fails only stays Progressing.
	hangs bool
	last  placement.Result
	// given lists each "cluster=image" that has been written.
	given []string
	// changes counts the writes of anyone.
	changes int
}

func newHub(t testing.TB, strategy string) *hub {
	h := hubOf(t, strategy, reconciletest.NewCluster())
	require.NoError(t, h.Create(t.Context(), h.emptyOwner()))
	h.decide(0, "dev", "dev")
	h.decide(1, "staging", "stage")
	h.decide(2, "prod", "p1", "p2", "p3", "p4")
	return h
}

func hubOf(t testing.TB, strategy string, cluster *reconciletest.Cluster) *hub {
	sample(t)
	h := &hub{Cluster: cluster, t: t, image: "v1", strategy: strategy, silent: map[string]bool{}, sick: map[string]bool{}}
	h.opts.Clock = h.Clock()
	h.render = func(_, image string) ([]children.Child, error) { return children.Of(work(image)), nil }
	h.AddWebhook(func(obj, old reconcilekit.Object) error {
		if w, ok := obj.(*unstructured.Unstructured); ok && w.GetKind() == "ManifestWork" && (old == nil || imageOf(old.(*unstructured.Unstructured)) != imageOf(w)) {
			h.given = append(h.given, w.GetNamespace()+"="+imageOf(w))
		}
		return nil
	})
	h.Watch(func(reconciletest.Write) { h.changes++ })
	h.AddStandIn("agents", h.agents)
	return h
}

// servingHub has delivered v1 everywhere.
func servingHub(t testing.TB, strategy string) *hub {
	h := newHub(t, strategy)
	h.settle()
	require.Equal(t, "True Ready", h.ready())
	h.given = nil
	return h
}

func (h *hub) emptyOwner() *unstructured.Unstructured {
	return object("example.com/v1", "App", web.Namespace, "app", nil)
}

func (h *hub) owner() *unstructured.Unstructured {
	owner := h.emptyOwner()
	require.NoError(h.t, h.Get(h.t.Context(), types.NamespacedName{Namespace: web.Namespace, Name: "app"}, owner))
	return owner
}

func (h *hub) put(obj *unstructured.Unstructured) {
	status := obj.Object["status"]
	_ = h.Delete(h.t.Context(), obj.DeepCopy()) // if it is there
	require.NoError(h.t, h.Create(h.t.Context(), obj))
	obj.Object["status"] = status
	require.NoError(h.t, h.UpdateStatus(h.t.Context(), obj))
}

func (h *hub) decide(index int, group string, clusters ...string) {
	d := decision(index, group, clusters...)
	if len(clusters) == 0 {
		d.Status.Decisions = []placement.ClusterDecision{}
	}
	content, err := reconcilekit.Convert[map[string]any](d)
	require.NoError(h.t, err)
	h.put(&unstructured.Unstructured{Object: *content})
}

func (h *hub) undecide(index int) {
	require.NoError(h.t, h.Delete(h.t.Context(), object(placement.GroupVersion.String(), "PlacementDecision", web.Namespace, fmt.Sprint("web-", index), nil)))
}

// selects writes the Placement's status.
func (h *hub) selects(clusters int64, decisions ...any) {
	h.put(object(placement.GroupVersion.String(), "Placement", web.Namespace, web.Name, map[string]any{"status": map[string]any{
		"numberOfSelectedClusters": clusters, "decisionGroups": []any{map[string]any{"decisions": decisions}}}}))
}

func (h *hub) reach(can bool, clusters ...string) {
	for _, name := range clusters {
		h.silent[name] = !can
		h.put(object("cluster.open-cluster-management.io/v1", "ManagedCluster", "", name, map[string]any{"status": map[string]any{
			"conditions": []any{map[string]any{"type": "ManagedClusterConditionAvailable", "status": map[bool]string{true: "True", false: "Unknown"}[can]}}}}))
	}
}

func (h *hub) list(apiVersion, kind string) []unstructured.Unstructured {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersion, "kind": kind + "List"}}
	require.NoError(h.t, h.List(h.t.Context(), "", nil, list))
	return list.Items
}

func (h *hub) agents(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
	for _, w := range h.list(workVersion, "ManifestWork") {
		is := func(kind string, isTrue bool) any {
			return map[string]any{"type": kind, "status": map[bool]string{true: "True", false: "False"}[isTrue], "observedGeneration": w.GetGeneration()}
		}
		broken := h.sick[w.GetNamespace()] || h.fallen != nil && h.fallen(w.GetNamespace(), imageOf(&w)) || slices.Contains(strings.Fields(imageOf(&w)), w.GetNamespace())
		status := map[string]any{"conditions": []any{is("Applied", true), is("Progressing", broken), is("Degraded", broken && !h.hangs)}}
		if !h.silent[w.GetNamespace()] && !reflect.DeepEqual(w.Object["status"], status) {
			w.Object["status"] = status
			if err := c.UpdateStatus(ctx, &w); err != nil {
				return 0, err
			}
		}
	}
	return 0, nil
}

func (h *hub) delivery() placement.Delivery {
	d := placement.Delivery{Placement: types.NamespacedName{Name: web.Name}, Template: placement.Render(h.image, h.render)}
	require.NoError(h.t, json.Unmarshal([]byte("{"+h.strategy+"}"), &d.Strategy))
	return d
}

func (h *hub) syncOver(c reconcilekit.Client) (err error) {
	h.last, err = placement.Sync(h.t.Context(), c, h.owner(), h.delivery(), h.opts)
	return err
}

func (h *hub) trySettle() error {
	return h.Settle(h.t.Context(), func(context.Context) (time.Duration, error) {
		err := h.syncOver(h.Cluster)
		return h.last.RequeueAfter, err
	})
}

func (h *hub) settle() { require.NoError(h.t, h.trySettle()) }

// run lets d pass, with a few passes in each minute.
func (h *hub) run(d time.Duration) {
	for end := h.Clock().Now().Add(d); ; require.NoError(h.t, h.Advance(h.t.Context(), min(time.Minute, d))) {
		for range 3 {
			changes := h.changes
			require.NoError(h.t, h.syncOver(h.Cluster))
			require.NoError(h.t, h.Advance(h.t.Context(), 0))
			if h.changes == changes {
				break // the next would see the same
			}
		}
		if !h.Clock().Now().Before(end) {
			return
		}
	}
}

// on names the clusters that have the image, in the order of a rollout.
func (h *hub) on(image string) string {
	var names []string
	for _, w := range h.list(workVersion, "ManifestWork") {
		if imageOf(&w) == image {
			names = append(names, w.GetNamespace())
		}
	}
	rank := func(name string) int { return slices.Index([]string{"stage", "dev"}, name) }
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank(b), rank(a)) })
	return strings.Join(names, " ")
}

func (h *hub) condition(name string) metav1.Condition {
	c := meta.FindStatusCondition(h.last.Status.Conditions, name)
	require.NotNil(h.t, c, name)
	return *c
}

func (h *hub) ready() string {
	c := h.condition("Ready")
	return fmt.Sprint(c.Status, " ", c.Reason)
}

func (h *hub) record() *corev1.ConfigMap {
	var all corev1.ConfigMapList
	labelled, err := labels.Parse(placement.DeliveryLabel)
	require.NoError(h.t, err)
	require.NoError(h.t, h.List(h.t.Context(), web.Namespace, labelled, &all))
	require.Len(h.t, all.Items, 1)
	return &all.Items[0]
}
