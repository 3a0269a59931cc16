package placement_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func joined(words []string) string { return strings.Join(words, " ") }

func TestALossOfOurOwnObjectsWidensNothing(t *testing.T) {
	patch := func(text string) func(h *hub) {
		return func(h *hub) { require.NoError(t, h.Patch(t.Context(), h.record(), types.MergePatchType, []byte(text))) }
	}
	for reason, lose := range map[string]func(h *hub){
		"the record is deleted": func(h *hub) { require.NoError(t, h.Delete(t.Context(), h.record())) },
		"it is garbled":         patch(`{"binaryData": {"record.json.gz": "AAAA"}}`),
		"it has lost its label": patch(`{"metadata": {"labels": null}}`),
		"the owner is replaced": func(h *hub) {
			owner := h.owner()
			owner.SetAnnotations(nil)
			require.NoError(t, h.Update(t.Context(), owner))
		},
		"the owner is orphaned and made anew": func(h *hub) {
			require.NoError(t, h.DeleteWith(t.Context(), h.owner(), metav1.DeletePropagationOrphan))
			require.NoError(t, h.syncOver(h.Cluster))
			require.NoError(t, h.Advance(t.Context(), 0))
			require.NoError(t, h.Create(t.Context(), h.emptyOwner()))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.opts.Live = h.Cluster
			h.image = "v2 breaks stage"
			h.run(5 * time.Minute)
			lose(h)
			h.run(4 * time.Minute)
			assert.Equal(t, "dev=v2 breaks stage", joined(h.given))
			h.settle()
			assert.Equal(t, everywhere, h.on("v1"), "it still knows the way back")

			h.given = nil
			lose(h)
			h.settle()
			assert.Empty(t, h.given)
			assert.Equal(t, "False RolledBack", h.ready())
		})
	}
}

func TestAStrangerWithTheRecordsNameIsLeftAlone(t *testing.T) {
	h := servingHub(t, staged)
	name := h.record().Name
	require.NoError(t, h.Delete(t.Context(), h.record()))
	require.NoError(t, h.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: name}}))
	h.image = "v2"
	writes := len(h.Writes())
	h.run(time.Minute)
	assert.Len(t, h.Writes(), writes)
	assert.Equal(t, "Unknown NameTaken", h.ready())
}

func TestACacheFromBeforeARollbackUndoesNothing(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image = "v2 breaks stage"
	h.run(5 * time.Minute)
	stale := h.Lagging(&corev1.ConfigMap{})
	h.settle()
	h.given = nil
	require.NoError(t, h.syncOver(stale))
	assert.Empty(t, h.given)
}

func TestNothingIsDeliveredThatTheRecordDoesNotHold(t *testing.T) {
	h := servingHub(t, staged)
	h.image = "v2"
	require.ErrorIs(t, h.syncOver(h.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Kind == "ConfigMap" && call.Verb == reconciletest.Patch {
			return errOutage
		}
		return do()
	})), errOutage)
	assert.Empty(t, h.given)
	assert.Equal(t, "Unknown Retrying", h.ready())
}

func TestAWrongClockReadingNeitherEndsASoakNorKeepsItFromEnding(t *testing.T) {
	for _, off := range []time.Duration{-1000 * time.Hour, 1000 * time.Hour} {
		h := servingHub(t, staged)
		h.image = "v2"
		require.NoError(t, h.syncOver(h.Cluster))
		require.NoError(t, h.Advance(t.Context(), 0))
		h.opts.Clock = clocktesting.NewFakePassiveClock(h.Clock().Now().Add(off))
		require.NoError(t, h.syncOver(h.Cluster))
		h.opts.Clock = h.Clock()
		h.run(9 * time.Minute)
		assert.Equal(t, "dev", h.on("v2"), off)
		h.run(2 * time.Minute)
		assert.Equal(t, "dev stage", h.on("v2"), off)
	}
}

func TestDeletingTheOwnerRemovesEverything(t *testing.T) {
	h := servingHub(t, staged)
	h.strategy, h.render = `"type": "Misspelt"`, nil
	require.NoError(t, h.Delete(t.Context(), h.owner()))
	for len(h.list("example.com/v1", "App")) > 0 {
		writes := len(h.Writes())
		require.NoError(t, h.syncOver(h.Cluster))
		require.Greater(t, len(h.Writes()), writes)
	}
	require.NoError(t, h.Advance(t.Context(), 0))
	assert.Empty(t, h.on("v1"))
	assert.Empty(t, append(h.list("v1", "ConfigMap"), h.list("apps/v1", "ControllerRevision")...))
}

func TestSecretsLeaveNoTraceAndGeneratedValuesStartNoRollout(t *testing.T) {
	h := newHub(t, staged)
	password, calls := "hunter1", 0
	h.render = func(_, image string) ([]children.Child, error) {
		calls++
		login := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "login"}, StringData: map[string]string{"password": password}}
		generated := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "seed"}, Data: map[string]string{"seed": fmt.Sprint(calls)}}
		return []children.Child{{Object: login}, {Object: generated, CreateOnce: true}, {Object: work(image), After: []reconcilekit.Object{login}}}, nil
	}
	h.settle()
	require.Equal(t, "True Ready", h.ready())
	digest := func() string { return h.list("v1", "Secret")[0].GetAnnotations()["reconcilekit.io/cluster-digest"] }
	before := digest()
	password = "hunter2"
	h.settle()
	assert.Equal(t, before, digest())
	assert.Equal(t, map[string]any{"password": "aHVudGVyMg=="}, h.list("v1", "Secret")[0].Object["data"])
}

func TestASettledDeliveryTo2000ClustersSendsNoRequest(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	h := newHub(t, `"type": "All"`)
	names := numberedClusters(2000)
	for i := range 20 {
		h.decide(i, "prod", names[100*i:100*(i+1)]...)
	}
	for range 4 {
		before := len(h.Writes())
		require.NoError(t, h.syncOver(h.Cluster))
		require.LessOrEqual(t, len(h.Writes())-before, 502, "a pass writes at most 500 objects, beside its own two")
	}
	h.settle()
	require.Len(t, h.given, 2000)

	var sent []reconciletest.Call
	note := func(call reconciletest.Call, do func() error) error {
		sent = append(sent, call)
		return do()
	}
	h.opts.Live = h.Intercept(note)
	writes := len(h.Writes())
	require.NoError(t, h.Advance(t.Context(), time.Hour))
	require.NoError(t, h.syncOver(h.Cluster))
	assert.Empty(t, sent, "all reads are the cache's")
	assert.Len(t, h.Writes(), writes)
	assert.Equal(t, "True Ready", h.ready())
	assert.Zero(t, h.last.RequeueAfter)
	assert.EqualValues(t, 2000, h.last.Status.Rollout.Succeeded)
	assert.Len(t, h.last.Status.Clusters, 1000)
	assert.Less(t, len(h.record().BinaryData["record.json.gz"]), 100<<10, "five times as many fit a ConfigMap")
}

func TestADeletedOwnerTakesItsObjectsOnlyIfItWasAskedTo(t *testing.T) {
	for policy, left := range map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationOrphan: everywhere, metav1.DeletePropagationBackground: "", metav1.DeletePropagationForeground: "",
	} {
		for _, collectorIsFirst := range []bool{false, true} {
			h := servingHub(t, staged)
			record := h.record()
			require.NoError(t, h.DeleteWith(t.Context(), h.owner(), policy))
			if collectorIsFirst {
				require.NoError(t, h.Advance(t.Context(), 0))
			}
			require.Error(t, h.syncOver(h.Intercept(func(reconciletest.Call, func() error) error { return errors.New("no answer") })))

			seen := placement.Observed{}
			for _, obj := range h.list(workVersion, "ManifestWork") {
				seen.Objects = append(seen.Objects, &obj)
			}
			for _, obj := range h.list("v1", "ConfigMap") {
				seen.Objects = append(seen.Objects, &obj)
			}
			planned, err := placement.Plan(h.owner(), placement.Delivery{}, seen, h.opts)
			require.NoError(t, err)
			deletes := slices.ContainsFunc(planned.Steps, func(step reconcilekit.Step) bool { return step.Verb == reconcilekit.Delete })
			assert.Equal(t, left == "", deletes, "%s, collector first: %t", policy, collectorIsFirst)

			for len(h.list("example.com/v1", "App")) > 0 && h.Clock().Since(record.CreationTimestamp.Time) < 24*time.Hour {
				require.NoError(t, h.syncOver(h.Cluster))
				require.NoError(t, h.Advance(t.Context(), time.Hour))
			}
			assert.Empty(t, h.list("example.com/v1", "App"))
			assert.Equal(t, left, h.on("v1"), "%s, collector first: %t", policy, collectorIsFirst)
		}
	}
}

func TestADeletedOwnerKnowsHowThoughItsOwnObjectsWereDeleted(t *testing.T) {
	for policy, left := range map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationOrphan: everywhere, metav1.DeletePropagationBackground: "", metav1.DeletePropagationForeground: "",
	} {
		h := servingHub(t, staged)
		for _, obj := range append(h.list("v1", "ConfigMap"), h.list("apps/v1", "ControllerRevision")...) {
			require.NoError(t, h.Delete(t.Context(), &obj))
		}
		require.NoError(t, h.DeleteWith(t.Context(), h.owner(), policy))
		for i := 0; i < 10 && len(h.list("example.com/v1", "App")) > 0; i++ {
			require.NoError(t, h.Advance(t.Context(), time.Minute))
			require.NoError(t, h.syncOver(h.Cluster))
		}
		assert.Empty(t, append(h.list("example.com/v1", "App"), h.list("v1", "ConfigMap")...), policy)
		assert.Equal(t, left, h.on("v1"), policy)
	}
}

func TestARevisionWhoseNameIsTakenGetsAnother(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image = "v2"
	planned, err := placement.Plan(h.owner(), h.delivery(), placement.Observed{Now: h.Clock().Now(), Objects: []reconcilekit.Object{h.record()}}, h.opts)
	require.NoError(t, err)
	name := h.record().Name + "-" + planned.Status.Rollout.Revision
	strangers := []*unstructured.Unstructured{
		object("apps/v1", "ControllerRevision", web.Namespace, name, map[string]any{"data": map[string]any{}}),
		object("apps/v1", "ControllerRevision", web.Namespace, name+"-copy-1", map[string]any{"data": map[string]any{}}),
	}
	for _, stranger := range strangers {
		require.NoError(t, h.Create(t.Context(), stranger))
	}
	h.settle()
	assert.Equal(t, "True Ready", h.ready())
	h.image = "v3 breaks stage"
	h.settle()
	assert.Equal(t, everywhere, h.on("v2"))
	h.image = "v4"
	h.settle()
	for _, stranger := range strangers {
		assert.Contains(t, h.list("apps/v1", "ControllerRevision"), *stranger)
	}
	assert.Len(t, h.list("apps/v1", "ControllerRevision"), 3)
}
