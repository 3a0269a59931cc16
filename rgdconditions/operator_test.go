package rgdconditions_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

const (
	rgdKind      = "ResourceGraphDefinition"
	revisionKind = "GraphRevision"
	crdKind      = "CustomResourceDefinition"
	appsCRD      = "apps.kro.run"
)

func ref(kind, name string) *unstructured.Unstructured {
	apiVersion := map[string]string{rgdKind: "kro.run/v1alpha1", revisionKind: "internal.kro.run/v1alpha1", crdKind: "apiextensions.k8s.io/v1"}[kind]
	return &unstructured.Unstructured{Object: object{"apiVersion": apiVersion, "kind": kind, "metadata": object{"name": name}}}
}

func fromYAML(text string) (content object) {
	if err := yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), &content); err != nil {
		panic(err)
	}
	return content
}

// definition declares the kind App, with a size, and the nodes config and web.
func definition(name string) *unstructured.Unstructured {
	d := ref(rgdKind, name)
	d.Object["spec"] = fromYAML(`{
		schema: {apiVersion: v1, kind: App, spec: {type: object, properties: {size: {type: integer}}}},
		resources: [{id: config}, {id: web}]}`)
	return d
}

// Merge patches of a definition.
const (
	addColour     = `{spec: {schema: {spec: {properties: {colour: {type: string}}}}}}`
	removeSize    = `{spec: {schema: {spec: {properties: {size: null}}}}}`
	restoreSize   = `{spec: {schema: {spec: {properties: {size: {type: integer}}}}}}`
	allowBreaking = `{metadata: {annotations: {kro.run/allow-breaking-changes: "true"}}}`
)

func withNodes(ids ...string) string {
	return `{spec: {resources: [{id: ` + strings.Join(ids, `}, {id: `) + `}]}}`
}

func mergePatch(ctx context.Context, c reconcilekit.Client, obj reconcilekit.Object, patch string) error {
	data, err := yaml.ToJSON([]byte("# YAML\n" + patch))
	if err != nil {
		return err
	}
	return c.Patch(ctx, obj, types.MergePatchType, data)
}

func list(ctx context.Context, r reconcilekit.Reader, kind string) ([]unstructured.Unstructured, error) {
	all := &unstructured.UnstructuredList{}
	all.SetGroupVersionKind(ref(kind, "").GroupVersionKind().GroupVersion().WithKind(kind + "List"))
	err := r.List(ctx, "", nil, all)
	return all.Items, err
}

// An operator is one life of a process with both controllers.
type operator struct {
	*rgdconditions.ResourceGraphDefinitionReconciler
	env       reconciletest.Env
	compiler  *rgdconditions.Compiler
	registry  *rgdconditions.Registry
	instances *instances
	seen      map[string]sets.Set[string] // names by kind, so that removals are reconciled too
}

func newOperator(env reconciletest.Env, builder rgdconditions.Builder, cfg rgdconditions.Config) *operator {
	cfg.Clock = env.Clock
	o := &operator{
		env: env, registry: &rgdconditions.Registry{},
		instances: &instances{registered: map[string]rgdconditions.Registration{}},
		seen:      map[string]sets.Set[string]{rgdKind: {}, revisionKind: {}},
	}
	o.compiler = rgdconditions.NewCompiler(env.Client, builder, o.registry, cfg)
	o.ResourceGraphDefinitionReconciler = rgdconditions.NewResourceGraphDefinitionReconciler(
		rgdconditions.APIClient{Client: env.Client, Live: env.Live}, o.instances, builder, o.registry, cfg)
	return o
}

func (o *operator) pass(ctx context.Context, name string) (rgdconditions.Result, error) {
	return o.Reconcile(ctx, &rgdconditions.ResourceGraphDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

// reconcileAll compiles the oldest revision first, and runs the definitions after
// each that is news: the order most likely to serve too old a revision.
func (o *operator) reconcileAll(ctx context.Context) (after time.Duration, err error) {
	var fresh []string
	for _, kind := range []string{rgdKind, revisionKind} {
		items, err := list(ctx, o.env.Client, kind)
		if err != nil {
			return 0, err
		}
		for _, item := range items {
			if kind == revisionKind && !o.seen[kind].Has(item.GetName()) {
				fresh = append(fresh, item.GetName())
			}
			o.seen[kind].Insert(item.GetName())
		}
	}
	var compileErrs error
	for _, name := range sets.List(o.seen[revisionKind]) {
		if sets.New(fresh...).Has(name) {
			_, _ = o.reconcileDefinitions(ctx) // the last round repeats whatever failed here
		}
		_, err := o.compiler.Reconcile(ctx, name)
		compileErrs = errors.Join(compileErrs, err)
	}
	after, err = o.reconcileDefinitions(ctx)
	return after, errors.Join(compileErrs, err)
}

func (o *operator) reconcileDefinitions(ctx context.Context) (after time.Duration, errs error) {
	for _, name := range sets.List(o.seen[rgdKind]) {
		result, err := o.pass(ctx, name)
		after, errs = max(after, result.RequeueAfter), errors.Join(errs, err)
	}
	return after, errs
}

// A rig is a cluster and an operator, driven by hand.
type rig struct {
	*operator
	t       *testing.T
	cluster *reconciletest.Cluster
	cfg     rgdconditions.Config
	build   builderFunc
	fail    func(reconciletest.Call) error // decides on each of the operator's calls, if set
}

func newRig(t *testing.T, cfg rgdconditions.Config, objects ...reconcilekit.Object) *rig {
	r := &rig{t: t, cluster: reconciletest.NewCluster(objects...), cfg: cfg, build: buildChain}
	r.restart()
	return r
}

// servingRig has the definition "app" Ready at revision 1.
func servingRig(t *testing.T, cfg rgdconditions.Config) *rig {
	r := newRig(t, cfg, definition("app"))
	require.NoError(t, r.settle())
	return r
}

func (r *rig) restart() {
	client := r.cluster.Intercept(func(call reconciletest.Call, do func() error) error {
		if r.fail != nil {
			if err := r.fail(call); err != nil {
				return err
			}
		}
		return do()
	})
	build := func(d *unstructured.Unstructured, cfg rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
		return r.build(d, cfg)
	}
	r.operator = newOperator(reconciletest.Env{Client: client, Clock: r.cluster.Clock()}, builderFunc(build), r.cfg)
}

func (r *rig) failing(verb reconciletest.Verb, kind string, err error) {
	r.fail = func(call reconciletest.Call) error {
		if call.Verb == verb && call.Kind == kind {
			return err
		}
		return nil
	}
}

func (r *rig) settle() error { return r.cluster.Settle(r.t.Context(), r.reconcileAll) }

func (r *rig) patch(kind, name, patch string) {
	r.t.Helper()
	require.NoError(r.t, mergePatch(r.t.Context(), r.cluster, ref(kind, name), patch))
}

// edit patches the definition "app", and settles.
func (r *rig) edit(patch string) error {
	r.t.Helper()
	r.patch(rgdKind, "app", patch)
	return r.settle()
}

func (r *rig) get(kind, name string) *unstructured.Unstructured {
	r.t.Helper()
	obj := ref(kind, name)
	require.NoError(r.t, r.cluster.Get(r.t.Context(), types.NamespacedName{Name: name}, obj))
	return obj
}

func (r *rig) delete(kind, name string) {
	r.t.Helper()
	require.NoError(r.t, r.cluster.Delete(r.t.Context(), ref(kind, name)))
}

func (r *rig) names(kind string) (names []string) {
	items, err := list(r.t.Context(), r.cluster, kind)
	require.NoError(r.t, err)
	for _, item := range items {
		names = append(names, item.GetName())
	}
	return names
}

func (r *rig) status(name string) rgdconditions.ResourceGraphDefinitionStatus {
	r.t.Helper()
	typed, err := reconcilekit.Convert[rgdconditions.ResourceGraphDefinition](object{"status": r.get(rgdKind, name).Object["status"]})
	require.NoError(r.t, err)
	return typed.Status
}

// condition is "Status/Reason: message" of the definition "app", or "absent".
func (r *rig) condition(conditionType string) string {
	r.t.Helper()
	return describe(r.status("app"), conditionType)
}

func describe(status rgdconditions.ResourceGraphDefinitionStatus, conditionType string) string {
	if c := meta.FindStatusCondition(status.Conditions, conditionType); c != nil {
		return fmt.Sprintf("%s/%s: %s", c.Status, c.Reason, c.Message)
	}
	return "absent"
}

// writesDuring returns the write requests that f causes.
func (r *rig) writesDuring(f func()) (writes []string) {
	before := len(r.cluster.Writes())
	f()
	for _, w := range r.cluster.Writes()[before:] {
		writes = append(writes, w.Call.String())
	}
	return writes
}
