package rgdconditions_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

type config = rgdconditions.Config

func TestEachWaitSaysWhy(t *testing.T) {
	r, ctx := newRig(t, config{ProgressRequeueDelay: time.Minute}, definition("app")), t.Context()
	waitsFor := func(reason string) {
		t.Helper()
		result, err := r.pass(ctx, "app")
		require.NoError(t, err)
		assert.Equal(t, time.Minute, result.RequeueAfter)
		assert.Contains(t, r.condition("Ready"), "Unknown/"+reason)
		assert.Contains(t, r.condition("Reconciling"), "True/"+reason)
		assert.Equal(t, rgdconditions.StateInactive, result.Status.State)
		assert.Zero(t, r.instances.serving())
	}
	waitsFor("WaitingForGraphRevisionCompilation: revision 1 was issued")
	waitsFor("WaitingForGraphRevisionWarmup")

	entry := rgdconditions.Entry{Definition: "app", Revision: 1, State: rgdconditions.RevisionPending}
	entry.Hash = r.get(revisionKind, "app-r00001").GetLabels()[rgdconditions.RevisionHashLabel]
	r.registry.Put(entry)
	waitsFor("WaitingForGraphRevisionCompilation: revision 1 is being compiled")
	entry.State = "FromTheFuture"
	r.registry.Put(entry)
	waitsFor("WaitingForGraphRevisionSettlement: revision 1")

	_, err := r.compiler.Reconcile(ctx, "app-r00001")
	require.NoError(t, err)
	waitsFor("WaitingForEstablishment")
}

func TestAServedDefinition(t *testing.T) {
	r := servingRig(t, config{
		InstanceRequeueInterval: time.Minute, RGDConfig: rgdconditions.RGDConfig{MaxCollectionSize: 7},
		Version: "1.2+dev", Labels: map[string]string{"team": "a"},
	})
	status, stored := r.status("app"), r.get(rgdKind, "app")
	assert.Equal(t, "True/Ready: ", r.condition("Ready"))
	assert.Equal(t, "True/Ready: kind App is served", r.condition("KindReady"))
	assert.Len(t, status.Conditions, 5)
	status.Conditions = nil
	assert.Equal(t, rgdconditions.ResourceGraphDefinitionStatus{
		ObservedGeneration: 1, State: rgdconditions.StateActive, LastIssuedRevision: 1, TopologicalOrder: []string{"config", "web"},
		Resources: []rgdconditions.ResourceInformation{{ID: "web", Dependencies: []rgdconditions.Dependency{{ID: "config"}}}},
	}, status)
	assert.Equal(t, []string{"kro.run/finalizer"}, stored.GetFinalizers())
	assert.True(t, metav1.IsControlledBy(r.get(revisionKind, "app-r00001"), stored))

	got := r.instances.registered["apps.v1.kro.run"]
	resolved, ok := got.Resolve(1)
	assert.True(t, ok)
	assert.Equal(t, got.Serving, resolved)
	assert.Empty(t, resolved.Graph.CRD().GetLabels(), "the shared graph is not written to")
	got.Resolve, got.Serving = nil, rgdconditions.Entry{}
	assert.Equal(t, rgdconditions.Registration{
		Definition: "app", Kind: "App", Scope: rgdconditions.NamespacedScope, OnlyWithGraph: true, RecorderName: "kro/apps.kro.run-controller",
		RequeueInterval: time.Minute, RGDConfig: rgdconditions.RGDConfig{MaxCollectionSize: 7, MaxCollectionDimensionSize: 10},
		Labels: map[string]string{
			"team": "a", "kro.run/owned": "true", "kro.run/kro-version": "1.2-dev",
			"kro.run/resource-graph-definition-name": "app", "kro.run/resource-graph-definition-id": string(stored.GetUID()),
		},
	}, got)
	assert.Equal(t, got.Labels, r.get(crdKind, appsCRD).GetLabels())

	assert.Empty(t, r.writesDuring(func() {
		require.NoError(t, r.cluster.Advance(t.Context(), time.Hour))
		result, err := r.pass(t.Context(), "app")
		require.NoError(t, err)
		assert.Zero(t, result.RequeueAfter)
	}))
}

func TestUnknownFieldsReachEverything(t *testing.T) {
	r := servingRig(t, config{})
	var built []any
	r.build = func(d *unstructured.Unstructured, cfg rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
		assert.Equal(t, 1000, cfg.MaxCollectionSize)
		built = append(built, d.Object["spec"])
		return buildChain(d, cfg)
	}
	require.NoError(t, r.edit(`{spec: {future: 9007199254740993, schema: {novel: {a: []}}}}`))
	spec := r.get(rgdKind, "app").Object["spec"].(object)
	assert.Equal(t, int64(9007199254740993), spec["future"], "no write of ours erased it")
	assert.Equal(t, []any{spec, spec}, built, "once to validate, once to compile")
	assert.Equal(t, object{"revision": int64(2), "snapshot": object{"name": "app", "generation": int64(2), "spec": spec}},
		r.get(revisionKind, "app-r00002").Object["spec"])
}

func TestAFailureShowsInItsOwnCondition(t *testing.T) {
	for name, tc := range map[string]struct {
		verb            reconciletest.Verb
		kind, condition string
		want            string
	}{
		"listing revisions":   {reconciletest.List, revisionKind, "Reconciling", "True/Retrying"},
		"creating a revision": {reconciletest.Create, revisionKind, "GraphRevisionsResolved", "False/Failed"},
		"reading the CRD":     {reconciletest.Get, crdKind, "KindReady", "False/Failed"},
		"patching the CRD":    {reconciletest.Patch, crdKind, "KindReady", "False/Failed"},
		"registering":         {"", "", "ControllerReady", "False/FailedToStart"},
	} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, config{MaxGraphRevisions: 1})
			r.failing(tc.verb, tc.kind, errDown)
			if tc.verb == "" {
				r.instances.refuse = errDown
			}
			r.patch(rgdKind, "app", addColour)
			_, _ = r.pass(t.Context(), "app")
			_ = r.settle()
			_, err := r.pass(t.Context(), "app")
			assert.ErrorIs(t, err, errDown)
			assert.Contains(t, r.condition(tc.condition), tc.want)
			assert.Contains(t, r.condition("GraphAccepted"), "True/")
			assert.NotContains(t, r.condition("Ready"), "True/")
			assert.Equal(t, []string{"config", "web"}, r.status("app").TopologicalOrder)
			if tc.verb != "" {
				assert.Contains(t, r.names(revisionKind), "app-r00001", "it is still being served")
			}
			assert.Empty(t, r.writesDuring(func() { _, _ = r.pass(t.Context(), "app") }), "the same failure again")

			r.fail, r.instances.refuse = nil, nil
			require.NoError(t, r.settle())
			assert.Equal(t, "True/Ready: ", r.condition("Ready"))
			assert.Equal(t, []string{"app-r00002"}, r.names(revisionKind))
		})
	}
}

func TestBadLabelsInTheConfig(t *testing.T) {
	for _, key := range []string{rgdconditions.OwnedLabel, "not a key"} {
		r := newRig(t, config{Labels: map[string]string{key: "x"}}, definition("app"))
		assert.ErrorContains(t, r.settle(), key)
		assert.Contains(t, r.condition("ControllerReady"), "False/FailedLabelerSetup")
		assert.Empty(t, r.names(crdKind))
	}
}

func TestAnOverlongNameIsRefusedBeforeAnyCreate(t *testing.T) {
	longest := strings.Repeat("a", 63)
	require.NoError(t, newRig(t, config{}, definition(longest)).settle())

	r := newRig(t, config{AllowCRDDeletion: true}, definition(longest+"a"))
	assert.True(t, reconcilekit.IsTerminal(r.settle()))
	assert.Regexp(t, "False/InvalidResourceGraph.*metadata.name.*63", describe(r.status(longest+"a"), "Ready"))
	assert.Empty(t, r.names(revisionKind))
	r.delete(rgdKind, longest+"a")
	require.NoError(t, r.settle())
	assert.Empty(t, r.names(rgdKind))
}

func TestABadBuilderIsAnError(t *testing.T) {
	for want, graph := range map[string]rgdconditions.Graph{
		"no graph":        nil,
		"no CRD":          &chain{},
		"storage version": &chain{crd: ref(crdKind, appsCRD)},
		"copying":         &chain{crd: &unstructured.Unstructured{Object: object{"spec": func() {}}}},
	} {
		r := newRig(t, config{}, definition("app"))
		r.build = func(*unstructured.Unstructured, rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
			return graph, nil
		}
		_, err := r.pass(t.Context(), "app")
		assert.ErrorContains(t, err, want)
		assert.Empty(t, r.names(revisionKind))
	}
}

func TestMissingArguments(t *testing.T) {
	_, err := rgdconditions.NewResourceGraphDefinitionReconciler(rgdconditions.APIClient{}, nil, nil, nil, config{}).
		Reconcile(t.Context(), &rgdconditions.ResourceGraphDefinition{})
	assert.ErrorContains(t, err, "needs a client")
	_, err = newRig(t, config{}).Reconcile(t.Context(), nil)
	assert.ErrorContains(t, err, "metadata.name")
	_, err = rgdconditions.NewCompiler(nil, nil, nil, config{}).Reconcile(t.Context(), "x")
	assert.ErrorContains(t, err, "needs a reader")
}

func TestDefaults(t *testing.T) {
	got := newRig(t, config{ProgressRequeueDelay: -1}).Config()
	got.Clock = nil
	assert.Equal(t, config{
		InstanceRequeueInterval: 3 * time.Second, ProgressRequeueDelay: 3 * time.Second, MaxConcurrentReconciles: 1, MaxGraphRevisions: 5,
		RGDConfig: rgdconditions.RGDConfig{MaxCollectionSize: 1000, MaxCollectionDimensionSize: 10}, Version: "reconcilekit",
	}, got)
}

func TestMaxConcurrentReconciles(t *testing.T) {
	r := newRig(t, config{MaxConcurrentReconciles: 2}, definition("a"), definition("b"), definition("c"))
	entered, release, done := make(chan struct{}, 3), make(chan struct{}), make(chan error)
	r.build = func(d *unstructured.Unstructured, cfg rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
		entered <- struct{}{}
		<-release
		return buildChain(d, cfg)
	}
	for _, name := range []string{"a", "b"} {
		go func() { _, err := r.pass(t.Context(), name); done <- err }()
		<-entered
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	assert.Empty(t, r.writesDuring(func() {
		_, err := r.pass(ctx, "c")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	}))
	close(release)
	assert.NoError(t, <-done)
	assert.NoError(t, <-done)
}

func TestTheTypesRegister(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, rgdconditions.AddToScheme(scheme))
	require.NoError(t, graphrevision.AddToScheme(scheme))
	for _, kind := range []string{rgdKind, revisionKind} {
		gvk := ref(kind, "").GroupVersionKind()
		assert.True(t, scheme.Recognizes(gvk) && scheme.Recognizes(gvk.GroupVersion().WithKind(kind+"List")), kind)
	}
}
