package soak

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

const (
	definitionKind = "ResourceGraphDefinition"
	revisionKind   = "GraphRevision"
	crdKind        = "CustomResourceDefinition"
	instanceKind   = "App"
	crdName        = "apps.kro.run"
	rivalName      = "rival"
)

type object = map[string]any

// A definition models a ResourceGraphDefinition.
type definition struct {
	// These stay the same throughout a plot.
	deleteCRDs bool
	kept       int

	properties    string // of the generated kind, a letter each; "d" brings a CEL rule for the whole spec
	nodes         string // likewise; "!" is one that the builder refuses
	allowBreaking bool
}

func firstDefinition(r *rand.Rand) spec {
	return definition{deleteCRDs: chance(r, 2), kept: 1 + r.IntN(3), properties: "ab", nodes: "m"}
}

func (d definition) edit(r *rand.Rand) spec {
	d.nodes = strings.TrimSuffix(d.nodes, "!")
	switch r.IntN(5) {
	case 0, 1:
		d.properties = another(r, d.properties, "a", "ab", "abc", "abcd", "bc")
	case 2, 3:
		d.nodes = another(r, d.nodes, "m", "mn", "nm", "mno")
	default:
		d.allowBreaking = !d.allowBreaking
	}
	return d
}

func (d definition) spoil(*rand.Rand) spec {
	d.properties, d.nodes = "a", strings.TrimSuffix(d.nodes, "!")+"!"
	return d
}

func (d definition) release() spec {
	d.nodes, d.allowBreaking = strings.TrimSuffix(d.nodes, "!"), true
	return d
}

func (d definition) traits() traits {
	// With no CRD left to break, a refused spec is accepted.
	return traits{invalid: strings.HasSuffix(d.nodes, "!"), frozen: !d.allowBreaking, adopts: true, inherits: true}
}

func (d definition) String() string {
	type fields definition
	return brief(fields(d))
}

func (d definition) meddle(r *rand.Rand) act {
	all := func(kind string) victims {
		return func(w *world) []reconcilekit.Object { return objects(w.all(kind)) }
	}
	return oneOf(r,
		onOne(r, "delete the CRD", all(crdKind), remove),
		onOne(r, "mark the CRD", all(crdKind), mark),
		onOne(r, "mark a definition", all(definitionKind), patching(types.MergePatchType, `{"metadata":{"labels":{"`+theirs+`team":"a"}}}`)),
		// Only the status and the revisions hold the last number, and a history may lose both.
		contested(onOne(r, "delete a revision", all(revisionKind), remove)),
		d.dropProperty(r, all(crdKind)),
		act{name: "someone else's CRD takes the name", contested: true, do: func(w *world) error {
			w.intruded = true
			w.must(ignoreNotFound(w.Delete(w.ctx, reference(crdKind, crdName))))
			w.must(w.Advance(w.ctx, time.Minute))
			crd := graph{properties: "y"}.CRD()
			crd.SetLabels(map[string]string{foreignKey: "intruder"})
			return w.Create(w.ctx, crd)
		}},
		act{name: "a rival declares the same kind", contested: true, do: func(w *world) error {
			if w.hadRival {
				return nil
			}
			w.intruded, w.hadRival = true, true
			rival := definition{properties: "z", nodes: "z", allowBreaking: true}.owner()
			rival.SetName(rivalName)
			return w.Create(w.ctx, rival)
		}},
	)
}

// removeRival also removes the CRD, if that is not ours.
func (w *world) removeRival() {
	if _, ok := w.spec().(definition); !ok {
		return
	}
	w.must(ignoreNotFound(w.Delete(w.ctx, reference(definitionKind, rivalName))))
	if crd := w.crd(); crd != nil && !isCRDOf(crd, ownerName) {
		w.must(w.Delete(w.ctx, crd))
	}
}

func reference(kind, name string) *unstructured.Unstructured {
	version := map[string]string{instanceKind: "kro.run/v1", definitionKind: "kro.run/v1alpha1", revisionKind: "internal.kro.run/v1alpha1", crdKind: "apiextensions.k8s.io/v1"}[kind]
	return &unstructured.Unstructured{Object: object{"apiVersion": version, "kind": kind, "metadata": object{"name": name}}}
}

func listKind(ctx context.Context, r reconcilekit.Reader, kind string) ([]unstructured.Unstructured, error) {
	all := &unstructured.UnstructuredList{}
	all.SetGroupVersionKind(reference(kind, "").GroupVersionKind().GroupVersion().WithKind(kind + "List"))
	err := r.List(ctx, "", nil, all)
	return all.Items, err
}

func (w *world) all(kind string) []unstructured.Unstructured {
	items, err := listKind(w.ctx, w, kind)
	w.must(err)
	return items
}

func (d definition) owner() reconcilekit.Object {
	owner := reference(definitionKind, ownerName)
	var nodes []any
	for _, id := range d.nodes {
		nodes = append(nodes, object{"id": string(id)})
	}
	owner.Object["spec"] = object{"schema": object{"apiVersion": "v1", "kind": "App", "spec": object{"properties": d.properties}}, "resources": nodes}
	if d.allowBreaking {
		owner.SetAnnotations(map[string]string{rgdconditions.AllowBreakingChangesAnnotation: "true"})
	}
	return owner
}

// A graph is a compiled definition, and its zero value the builder.
type graph struct{ properties, nodes string }

func graphOf(spec any) (g graph) {
	fields, _ := spec.(object)
	g.properties, _, _ = unstructured.NestedString(fields, "schema", "spec", "properties")
	nodes, _ := fields["resources"].([]any)
	var ids string
	for _, node := range nodes {
		ids += node.(object)["id"].(string)
	}
	g.nodes = sorted(ids) // their order means nothing
	return g
}

func sorted(letters string) string { return string(slices.Sorted(slices.Values([]rune(letters)))) }

func (graph) Build(_ context.Context, definition *unstructured.Unstructured, _ rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
	g := graphOf(definition.Object["spec"])
	if strings.Contains(g.nodes, "!") {
		return nil, &reconcilekit.InvalidSpecError{Errs: field.ErrorList{field.Forbidden(field.NewPath("spec", "resources"), "a cycle")}}
	}
	return g, nil
}

func (g graph) TopologicalOrder() []string { return strings.Split(g.nodes, "") }
func (graph) Dependencies(string) []string { return nil }

func (g graph) CRD() *unstructured.Unstructured {
	properties := object{}
	for _, name := range g.properties {
		properties[string(name)] = object{"type": "string"}
	}
	spec := object{"type": "object", "properties": properties}
	if strings.Contains(g.properties, "d") {
		spec["x-kubernetes-validations"] = []any{object{"rule": "has(self.a)"}}
	}
	crd := reference(crdKind, crdName)
	crd.Object["spec"] = object{
		"group": "kro.run", "scope": "Namespaced", "names": object{"kind": "App", "plural": "apps"},
		"versions": []any{object{
			"name": "v1", "served": true, "storage": true,
			"schema": object{"openAPIV3Schema": object{"type": "object", "properties": object{"spec": spec}}},
		}},
	}
	return crd
}

func propertiesIn(crd *unstructured.Unstructured) object {
	version := crd.Object["spec"].(object)["versions"].([]any)[0].(object)
	value, _, _ := unstructured.NestedFieldNoCopy(version, "schema", "openAPIV3Schema", "properties", "spec", "properties")
	properties, _ := value.(object)
	return properties
}

func lettersOf(crd *unstructured.Unstructured) string {
	return strings.Join(slices.Sorted(maps.Keys(propertiesIn(crd))), "")
}

func (d definition) furnish(w *world) {
	w.AddStandIn("tenant", w.actAsTenant)
	if d.kept != 2 {
		return
	}
	w.AddWebhook(func(obj, old reconcilekit.Object) error { // as if kro had issued each revision
		if old == nil && obj.GetObjectKind().GroupVersionKind().Kind == revisionKind {
			obj.SetFinalizers([]string{rgdconditions.Finalizer})
		}
		return nil
	})
}

func (definition) arrange(*world) error { return nil }

// actAsTenant keeps one instance while the kind is the owner's, and deletes it
// only once the owner says that it is waiting for that.
func (w *world) actAsTenant(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
	owner, crd := w.stored(), w.crd()
	if owner == nil || !isServedFor(crd, owner) {
		return 0, nil
	}
	switch exists := len(w.all(instanceKind)) > 0; {
	case exists && strings.Contains(fmt.Sprint(owner.Object["status"]), rgdconditions.ReasonWaitingForInstances):
		return 0, c.Delete(ctx, instance())
	case !exists && owner.GetDeletionTimestamp() == nil && crd.GetDeletionTimestamp() == nil:
		return 0, c.Create(ctx, instance())
	}
	return 0, nil
}

func instance() *unstructured.Unstructured {
	app := reference(instanceKind, "tenant")
	app.SetNamespace(namespace)
	return app
}

// A definitionReader notes whether the last thing that it read was a definition.
type definitionReader struct {
	reconcilekit.Reader
	w *world
}

func (r definitionReader) Get(ctx context.Context, key types.NamespacedName, into reconcilekit.Object) error {
	r.w.justReadDefinition = into.GetObjectKind().GroupVersionKind().Kind == definitionKind
	err := r.Reader.Get(ctx, key, into)
	// A repair of the CRD begins with this read.
	r.w.pass.repairFailed = r.w.pass.repairFailed || err != nil && r.w.justReadDefinition
	return err
}

func (r definitionReader) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	r.w.justReadDefinition = false
	return r.Reader.List(ctx, namespace, selector, into)
}

// instances is a dynamic controller that only remembers.
type instances struct {
	w       *world
	serving *rgdconditions.Registration
}

func (c *instances) Register(_ context.Context, _ schema.GroupVersionResource, with rgdconditions.Registration) error {
	c.w.guardRegistration(with)
	c.serving = &with
	return nil
}

func (c *instances) Deregister(context.Context, schema.GroupVersionResource) error {
	c.w.guardInstances("the kind is no longer served")
	c.serving = nil
	return nil
}

func (d definition) start(w *world, env reconciletest.Env) reconciletest.ReconcileFunc {
	c, live := w.connect(env)
	live = definitionReader{live, w}
	cfg := rgdconditions.Config{AllowCRDDeletion: d.deleteCRDs, MaxGraphRevisions: d.kept, Clock: env.Clock}
	registry := &rgdconditions.Registry{}
	w.instances = &instances{w: w}
	compiler := rgdconditions.NewCompiler(c, graph{}, registry, cfg)
	reconciler := rgdconditions.NewResourceGraphDefinitionReconciler(rgdconditions.APIClient{Client: c, Live: live}, w.instances, graph{}, registry, cfg)
	definitions, revisions := sets.New(ownerName), revisionQueue{}
	return func(ctx context.Context) (after time.Duration, errs error) {
		if w.hadRival {
			definitions.Insert(rivalName)
		}
		// The definitions go first, so after a restart they meet an empty registry.
		for _, name := range slices.Backward(sets.List(definitions)) {
			w.beginDefinition(d, name)
			result, err := reconciler.Reconcile(ctx, &rgdconditions.ResourceGraphDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}})
			w.end(reconcilekit.Plan{}, err)
			w.guardConditions(result.Status.Conditions)
			after, errs = max(after, result.RequeueAfter), errors.Join(errs, err)
		}
		compiled, err := revisions.drain(ctx, c, compiler)
		if compiled {
			after = time.Second
		}
		return after, errors.Join(errs, err)
	}
}

// A revisionQueue holds the resourceVersion of each revision that has been dealt with.
type revisionQueue map[string]string

// drain calls the compiler for each revision that has come, changed or gone.
func (q revisionQueue) drain(ctx context.Context, r reconcilekit.Reader, compiler *rgdconditions.Compiler) (news bool, errs error) {
	items, err := listKind(ctx, r, revisionKind)
	if err != nil {
		return false, err
	}
	now := map[string]string{}
	for _, item := range items {
		now[item.GetName()] = item.GetResourceVersion()
	}
	for _, name := range sets.List(sets.KeySet(now).Union(sets.KeySet(q))) {
		if version, known := q[name]; known && version == now[name] {
			continue
		}
		news, q[name] = true, now[name]
		if _, err := compiler.Reconcile(ctx, name); err != nil && !reconcilekit.IsTerminal(err) {
			q[name], errs = "retry", errors.Join(errs, err)
		}
	}
	return news, errs
}

// dropProperty has two right outcomes if the spec drops it too and is refused for that: the
// property is put back, or the spec is accepted, since it now breaks nothing.
func (d definition) dropProperty(r *rand.Rand, crds func(*world) []reconcilekit.Object) act {
	a := onOne(r, "drop a property of the CRD", crds, func(w *world, crd reconcilekit.Object) error {
		maps.DeleteFunc(propertiesIn(crd.(*unstructured.Unstructured)), func(name string, _ any) bool { return name == "b" })
		return w.Update(w.ctx, crd)
	})
	a.contested = !d.allowBreaking && !strings.Contains(d.properties, "b")
	return a
}
