package instances_test

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/instances"
)

type (
	object  = *unstructured.Unstructured
	objects = []object
	// values are what expressions can refer to, by ID. The instance is "schema".
	values map[string]objects
)

func (v values) text(id string, path ...string) string {
	if len(v[id]) == 0 {
		return ""
	}
	text, _, _ := unstructured.NestedString(v[id][0].Object, path...)
	return text
}

// A node has Go functions for its expressions. Only render is required.
type node struct {
	id                   string
	needs                []string
	kind                 string // a core one; empty is ConfigMap
	external, collection bool
	include              func(values) (bool, error)
	render               func(values) (objects, error)
	ready                func(values) error
}

type graph struct {
	nodes      []node
	refusal    error
	status     func(values) (map[string]any, error)
	conditions func(builtIn []metav1.Condition) ([]metav1.Condition, error)
}

func (g *graph) node(id string) node {
	return g.nodes[slices.IndexFunc(g.nodes, func(n node) bool { return n.id == id })]
}
func (g *graph) CRD() object                     { return nil }
func (g *graph) Dependencies(id string) []string { return g.node(id).needs }
func (g *graph) TopologicalOrder() (ids []string) {
	for _, n := range g.nodes {
		ids = append(ids, n.id)
	}
	return ids
}

func (g *graph) Resource(id string) instances.Resource {
	n := g.node(id)
	kind := schema.GroupVersionKind{Version: "v1", Kind: cmp.Or(n.kind, "ConfigMap")}
	return instances.Resource{Kind: kind, Namespaced: n.kind != "Namespace", External: n.external, Collection: n.collection}
}

func (g *graph) Evaluate(instance object) (instances.Evaluation, error) {
	return evaluation{g, values{"schema": {instance}}}, g.refusal
}

type evaluation struct {
	*graph
	known values
}

func (e evaluation) Render(id string) (objects, error) { return e.node(id).render(e.known) }

func (e evaluation) Included(id string) (bool, error) {
	if include := e.node(id).include; include != nil {
		return include(e.known)
	}
	return true, nil
}

func (e evaluation) Observe(id string, found objects) error {
	if e.known[id] = found; e.node(id).ready != nil {
		return e.node(id).ready(e.known)
	}
	return nil
}

func (e evaluation) Status() (map[string]any, error) {
	if e.status == nil {
		return nil, nil
	}
	return e.status(e.known)
}

func (e evaluation) Conditions(builtIn []metav1.Condition) ([]metav1.Condition, error) {
	if e.conditions == nil {
		return nil, nil
	}
	return e.conditions(builtIn)
}

func parse(text string, args ...any) object {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf([]byte("# YAML\n"), text, args...), &obj.Object); err != nil {
		panic(err)
	}
	return obj
}

func configMap(name, value string) object {
	return parse(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: prod, name: %q}, data: {value: %q}}`, name, value)
}

func just(rendered ...object) func(values) (objects, error) {
	return func(values) (objects, error) { return rendered, nil }
}

// plain is a node of one ConfigMap, named as the node is.
func plain(id string, needs ...string) node {
	return node{id: id, needs: needs, render: just(configMap(id, ""))}
}

// A world is a cluster with one instance. It keeps nothing between passes but the last marks.
type world struct {
	*reconciletest.Cluster
	t        *testing.T
	graph    *graph
	unbuilt  error // if set, there is no graph
	instance object
	labels   map[string]string // of the registration
	client   reconcilekit.Client
	marks    []metav1.Condition
}

func newWorld(t *testing.T, nodes ...node) *world {
	return worldOf(t, parse(`{apiVersion: kro.run/v1, kind: App, metadata: {namespace: prod, name: shop}, spec: {value: one}}`), nodes...)
}

func worldOf(t *testing.T, instance object, nodes ...node) *world {
	w := &world{Cluster: reconciletest.NewCluster(instance), t: t, graph: &graph{nodes: nodes}, instance: instance}
	w.client, w.labels = w.Cluster, map[string]string{rgdconditions.DefinitionNameLabel: "app", rgdconditions.VersionLabel: "v1"}
	return w
}

// A pass is the least that a caller without ctrlkit writes.
type pass struct {
	*world
	owner object
	after time.Duration
}

func (p *pass) SyncChildren(ctx context.Context, want []children.Child, opts children.Options) (children.Result, error) {
	opts.Clock = p.Clock()
	result, err := children.Sync(ctx, p.client, p.owner, want, opts)
	p.after = result.RequeueAfter
	return result, err
}

func (p *pass) Mark(conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&p.marks, metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message})
}

func (w *world) reconcile(ctx context.Context) (time.Duration, error) {
	p := &pass{world: w, owner: w.get(w.instance)}
	if p.owner == nil {
		return 0, nil
	}
	w.marks = nil
	serving := rgdconditions.Entry{Revision: 7, Graph: w.graph}
	if w.unbuilt != nil {
		serving = rgdconditions.Entry{Err: w.unbuilt}
	}
	err := instances.Sync(ctx, p, w.client, p.owner, rgdconditions.Registration{
		Serving: serving,
		Labels:  w.labels,
	}, instances.Options{Live: w.Cluster, Clock: w.Clock()})
	if stored := w.get(w.instance); stored != nil && !reflect.DeepEqual(stored.Object["status"], p.owner.Object["status"]) {
		stored.Object["status"] = p.owner.Object["status"]
		require.NoError(w.t, w.UpdateStatus(ctx, stored))
	}
	return p.after, err
}

// run makes enough passes for any graph here, and returns the last one's error.
func (w *world) run() (err error) {
	for range 8 {
		_, err = w.reconcile(w.t.Context())
	}
	return err
}

func (w *world) settle() {
	w.t.Helper()
	require.NoError(w.t, w.run())
}

// get returns nil if there is no such object.
func (w *world) get(like object) object {
	obj := child.EmptyLike(like)
	err := w.Get(w.t.Context(), child.KeyOf(like), obj)
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(w.t, err)
	return obj
}

func (w *world) has(name string) bool { return w.get(configMap(name, "")) != nil }

func (w *world) value(name string) string {
	return values{"": {w.get(configMap(name, ""))}}.text("", "data", "value")
}

func (w *world) create(obj object) { require.NoError(w.t, w.Create(w.t.Context(), obj)) }

func (w *world) edit(like object, patch string) {
	data, err := parse("%s", patch).MarshalJSON()
	require.NoError(w.t, err)
	require.NoError(w.t, w.Patch(w.t.Context(), w.get(like), types.MergePatchType, data))
}

func (w *world) status() map[string]any {
	status, _ := w.get(w.instance).Object["status"].(map[string]any)
	return status
}

// mark is "Status/Reason: message" of the last pass.
func (w *world) mark(conditionType string) string {
	if c := meta.FindStatusCondition(w.marks, conditionType); c != nil {
		return fmt.Sprintf("%s/%s: %s", c.Status, c.Reason, c.Message)
	}
	return "absent"
}

// written names the ConfigMaps that are written with a verb during do, in order.
func (w *world) written(verb reconciletest.Verb, do func()) (names []string) {
	before := len(w.Writes())
	do()
	for _, write := range w.Writes()[before:] {
		if write.Verb == verb && write.Kind == "ConfigMap" {
			names = append(names, write.Key.Name)
		}
	}
	return names
}
