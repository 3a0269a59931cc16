package instances_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/instances"
)

var errDown = errors.New("the server is down")

// copying is a node whose ConfigMap holds what pick returns.
func copying(id string, pick func(values) string, needs ...string) node {
	return node{id: id, needs: needs, render: func(v values) (objects, error) { return objects{configMap(id, pick(v))}, nil }}
}

func specValue(v values) string { return v.text("schema", "spec", "value") }

func TestNothingIsRenderedFromADependencysOldValue(t *testing.T) {
	var stored []string
	w := newWorld(t, copying("a", specValue), copying("b", func(v values) string { return specValue(v) + "=" + v.text("a", "data", "value") }, "a"))
	for _, edit := range []string{`{}`, `{spec: {value: two}}`} {
		w.edit(w.instance, edit)
		for range 4 {
			_, err := w.reconcile(t.Context())
			require.NoError(t, err)
			if w.has("b") {
				stored = append(stored, w.value("b"))
			}
		}
		assert.Equal(t, "ACTIVE", w.status()["state"])
	}
	assert.Equal(t, []string{"one=one", "two=two"}, slices.Compact(stored))
}

func TestReadinessHoldsBackOnlyDependents(t *testing.T) {
	db := plain("db")
	db.ready = func(v values) error {
		if v.text("db", "data", "phase") != "up" {
			return reconcilekit.ErrNotYet
		}
		return nil
	}
	w := newWorld(t, db, plain("app", "db"), plain("b", "app"), plain("c", "app"), plain("aside"))
	w.graph.status = func(v values) (map[string]any, error) {
		if phase := v.text("db", "data", "phase"); phase != "" {
			return map[string]any{"phase": phase}, nil
		}
		return nil, nil
	}
	assert.Equal(t, []string{"db", "aside"}, w.written(reconciletest.Create, w.settle))
	assert.Equal(t, "IN_PROGRESS", w.status()["state"])
	assert.Regexp(t, `^False/NotReady: db: .*app: it waits for db.*and 1 more$`, w.mark(instances.ResourcesReady))

	w.edit(configMap("db", ""), `{data: {phase: up}}`)
	assert.Equal(t, []string{"app", "b", "c"}, w.written(reconciletest.Create, w.settle))
	assert.Subset(t, w.status(), map[string]any{"state": "ACTIVE", "phase": "up"})
	assert.Equal(t, "True/Resolved: follows revision 7", w.mark(instances.GraphResolved))

	before := len(w.Writes())
	w.settle()
	assert.Len(t, w.Writes(), before, "it is settled")

	w.edit(configMap("db", ""), `{data: {phase: null}}`)
	assert.Empty(t, w.written(reconciletest.Delete, w.settle))
	assert.NotContains(t, w.status(), "phase")
}

func TestLabels(t *testing.T) {
	template := parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: second, labels: {mine: x, %s: app}}}`, rgdconditions.DefinitionNameLabel)
	w := newWorld(t, node{id: "pages", collection: true, render: just(configMap("first", ""), template)})
	w.settle()
	instance, labels := w.get(w.instance), w.get(configMap("second", "")).GetLabels()
	assert.Equal(t, []string{"kro.run/finalizer"}, instance.GetFinalizers())
	assert.Equal(t, "app", instance.GetLabels()[rgdconditions.DefinitionNameLabel])
	delete(labels, "reconcilekit.io/child-of")
	assert.Equal(t, map[string]string{
		"mine": "x", "app.kubernetes.io/managed-by": "kro", "kro.run/owned": "true", "kro.run/kro-version": "v1",
		"kro.run/instance-id": string(instance.GetUID()), "kro.run/instance-name": "shop", "kro.run/instance-namespace": "prod",
		"kro.run/instance-group": "kro.run", "kro.run/instance-version": "v1", "kro.run/instance-kind": "App",
		"kro.run/node-id": "pages", "kro.run/collection-index": "1", "kro.run/collection-size": "2",
	}, labels)

	w = worldOf(t, parse(`{apiVersion: kro.run/v1, kind: App, metadata: {name: %s}}`, strings.Repeat("a", 64)), plain("a"))
	w.settle()
	for _, key := range []string{instances.NameLabel, instances.NamespaceLabel, instances.CollectionSizeLabel} {
		assert.NotContains(t, w.get(configMap("a", "")).GetLabels(), key)
	}
}

func TestExternalReferences(t *testing.T) {
	story := func(namespace, name string) object {
		return parse(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, labels: {story: x}}}`, namespace, name)
	}
	w := newWorld(t,
		node{id: "title", external: true, render: just(parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: title}}`))},
		node{id: "stories", external: true, collection: true, render: just(parse(`{apiVersion: v1, kind: ConfigMap, metadata: {selector: {matchLabels: {story: x}}}}`))},
		copying("digest", func(v values) (text string) {
			for _, obj := range append(v["title"], v["stories"]...) {
				text += obj.GetName() + " "
			}
			return text
		}, "title", "stories"))
	w.settle()
	assert.Contains(t, w.mark(instances.ResourcesReady), "title: ConfigMap prod/title does not exist yet")
	assert.False(t, w.has("digest"))

	for _, obj := range (objects{configMap("title", ""), story("prod", "rain"), story("other", "sun")}) {
		w.create(obj)
	}
	w.settle()
	assert.Equal(t, "title sun rain ", w.value("digest"))

	require.NoError(t, w.Delete(t.Context(), w.get(w.instance)))
	assert.Equal(t, []string{"digest"}, w.written(reconciletest.Delete, w.settle))
}

func TestAStrangersObjectIsNeitherTakenNorRead(t *testing.T) {
	w := newWorld(t, plain("a"), copying("b", func(v values) string { return v.text("a", "data", "value") }, "a"))
	w.create(configMap("a", "theirs"))
	w.settle()
	assert.Equal(t, "theirs", w.value("a"))
	assert.False(t, w.has("b"))
	assert.Equal(t, "ERROR", w.status()["state"])
	assert.Contains(t, w.mark(instances.ResourcesReady), "False/NameTaken")

	w.edit(configMap("a", ""), `{metadata: {labels: {kro.run/instance-id: "`+string(w.get(w.instance).GetUID())+`"}}}`)
	w.settle()
	assert.Equal(t, "ACTIVE", w.status()["state"], "kro made it for this instance")
}

func TestSuspension(t *testing.T) {
	for _, value := range []string{"Suspended", "disabled"} {
		w := newWorld(t, copying("a", specValue))
		w.settle()
		w.edit(w.instance, `{metadata: {annotations: {kro.run/reconcile: `+value+`}}, spec: {value: two}}`)
		w.settle()
		assert.Equal(t, "one", w.value("a"))
		assert.Contains(t, w.mark(instances.ResourcesReady), "False/ReconciliationSuspended")
		require.NoError(t, w.Delete(t.Context(), w.get(w.instance)))
		w.settle()
		assert.False(t, w.has("a"))
	}
}

func TestAFailedWriteIsShownAndRetried(t *testing.T) {
	for kind, want := range map[string]string{"App": instances.InstanceManaged, "ConfigMap": instances.ResourcesReady} {
		w := newWorld(t, plain("a"))
		w.client = w.Intercept(func(call reconciletest.Call, do func() error) error {
			if call.Kind == kind && (call.Verb == reconciletest.Patch || call.Verb == reconciletest.Create) {
				return errDown
			}
			return do()
		})
		err := w.run()
		require.ErrorIs(t, err, errDown)
		assert.False(t, reconcilekit.IsTerminal(err))
		assert.Regexp(t, "^False/.*the server is down", w.mark(want))
		assert.Equal(t, "ERROR", w.status()["state"])
	}
}

func TestMissingArgumentsAreNamed(t *testing.T) {
	w := newWorld(t)
	with := rgdconditions.Registration{Serving: rgdconditions.Entry{Graph: w.graph}}
	for want, err := range map[string]error{
		"Sync: Required":              instances.Sync(t.Context(), nil, w, w.instance, with, instances.Options{}),
		"Registration.Serving.Graph":  instances.Sync(t.Context(), &pass{}, w, w.instance, rgdconditions.Registration{}, instances.Options{}),
		"Config.RegisterWithoutGraph": instances.Sync(t.Context(), &pass{}, w, w.instance, rgdconditions.Registration{Serving: with.Serving, OnlyWithGraph: true}, instances.Options{}),
		"metadata.name":               instances.Sync(t.Context(), &pass{}, w, parse(`{}`), with, instances.Options{}),
	} {
		assert.ErrorContains(t, err, want)
	}
}
