//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

func TestResourceGraphDefinition(t *testing.T) {
	t.Parallel()
	t.Run("our CRDs", func(t *testing.T) {
		useCRDs(t, ourCRDs(t, "kro.run"))
		rgdLifeCycle(newRGDStory(t, "ours"))
	})
	t.Run("upstream's CRDs", func(t *testing.T) {
		useCRDs(t, upstreamCRDs(t, "kro"))
		rgdLifeCycle(newRGDStory(t, "upstream"))
	})
}

// rgdLifeCycle is one story, in which each chapter starts where the last ended.
func rgdLifeCycle(s *rgdStory) {
	for _, chapter := range []func(*rgdStory){
		rgdBecomesReady, rgdEditsArePruned, rgdOrphansAreAdopted, rgdRestartIsSilent, rgdCycleKeepsServing, rgdBreakingEditKeepsServing,
		rgdInvalidCRDKeepsServing, rgdBadNamesakesAreRefused, rgdBreakingEditCanBeAllowed, rgdEditsToChildrenAreUndone,
		rgdRefusedChildrenAreNotQuoted, rgdFormerChildrenAreDeleted, rgdDeletion,
	} {
		chapter(s)
	}
}

func rgdBecomesReady(s *rgdStory) {
	s.restart(false)
	require.NoError(s.t, s.c.Create(s.t.Context(), s.definition(s.name)))
	got := s.await(s.name, rgdconditions.Ready, metav1.ConditionTrue, "", status.CurrentStatus)
	assert.Equal(s.t, rgdconditions.StateActive, got.Status.State)
	assert.Equal(s.t, []string{"settings", "deployment"}, got.Status.TopologicalOrder)
	s.awaitRevisions(1)

	s.expectServing("first", "hello there")
	eventually(s.t, func(c *assert.CollectT) {
		deployment, instance := &appsv1.Deployment{}, s.instance("first")
		require.NoError(c, s.c.Get(s.t.Context(), client.ObjectKeyFromObject(instance), deployment))
		require.NoError(c, s.c.Get(s.t.Context(), client.ObjectKeyFromObject(instance), instance))
		assert.Equal(c, new(int32(1)), deployment.Spec.Replicas)
		assert.Equal(c, "first-settings", deployment.Spec.Template.Spec.Containers[0].EnvFrom[0].ConfigMapRef.Name)
		assert.True(c, metav1.IsControlledBy(deployment, instance))
		assert.Equal(c, string(got.UID), instance.GetLabels()[rgdconditions.DefinitionIDLabel])
		assert.Equal(c, status.CurrentStatus, kstatusOf(c, instance))
	})
}

func rgdEditsArePruned(s *rgdStory) {
	asKroLeavesIt := &graphrevision.GraphRevision{ObjectMeta: metav1.ObjectMeta{Name: graphrevision.Name(s.name, 1)}}
	s.patch(asKroLeavesIt, `{"metadata":{"finalizers":["kro.run/finalizer"]}}`)
	for _, greeting := range []string{"two", "three", "four"} {
		s.edit("replace", rgdGreeting, greeting)
		s.await(s.name, rgdconditions.Ready, metav1.ConditionTrue, "", status.CurrentStatus)
		s.awaitGreeting("first", greeting)
	}
	s.awaitRevisions(3, 4)
}

func rgdOrphansAreAdopted(s *rgdStory) {
	revision := &graphrevision.GraphRevision{ObjectMeta: metav1.ObjectMeta{Name: graphrevision.Name(s.name, 4)}}
	s.patch(revision, `{"metadata":{"ownerReferences":null}}`)
	eventually(s.t, func(c *assert.CollectT) {
		require.NoError(c, s.c.Get(s.t.Context(), client.ObjectKeyFromObject(revision), revision))
		assert.NotNil(c, metav1.GetControllerOf(revision))
	})
}

func rgdRestartIsSilent(s *rgdStory) {
	s.restart(false)
	s.expectServing("after-restart", "four")
	s.await(s.name, rgdconditions.Ready, metav1.ConditionTrue, "", status.CurrentStatus)
	s.awaitRevisions(3, 4)
	_, writes := s.calls.take()
	for _, write := range writes {
		assert.NotContains(s.t, write, "graphrevisions")
		assert.NotContains(s.t, write, "customresourcedefinitions")
		assert.NotRegexp(s.t, "/(configmaps|deployments)/first", write)
	}

	// Someone else's edit of the CRD causes a pass, which has nothing to write.
	s.patch(s.crd(), `{"metadata":{"annotations":{"example.com/note":"x"}}}`)
	var reads, all []string
	eventually(s.t, func(c *assert.CollectT) {
		reads, writes = s.calls.take()
		all = append(all, writes...)
		assert.Contains(c, reads, "GET /apis/apiextensions.k8s.io/v1/customresourcedefinitions/"+s.crd().Name)
	})
	time.Sleep(time.Second) // for the rest of that pass
	_, writes = s.calls.take()
	assert.Empty(s.t, slices.DeleteFunc(append(all, writes...), func(w string) bool { return strings.Contains(w, "/namespaces/") }))
}

func rgdCycleKeepsServing(s *rgdStory) {
	s.edit("replace", rgdGreeting, "${deployment.metadata.name}")
	s.await(s.name, rgdconditions.GraphAccepted, metav1.ConditionFalse, "cycle", status.FailedStatus)
	s.expectServing("during-cycle", "four")
	s.restart(false)
	s.expectServing("cycle-restart", "four")
	s.awaitRevisions(3, 4)
}

func rgdBreakingEditKeepsServing(s *rgdStory) {
	before := s.crd()
	s.edit("remove", "/spec/schema/spec/greeting", "")
	for i := range 3 { // more than are kept
		s.edit("replace", rgdGreeting, fmt.Sprint("breaking ", i))
		s.await(s.name, rgdconditions.KindReady, metav1.ConditionFalse, "spec.greeting: Forbidden: removed", status.FailedStatus)
	}
	s.awaitRevisions(4, 6, 7)
	s.restart(false)
	s.expectServing("breaking-restart", "four")
	assert.Equal(s.t, before.ResourceVersion, s.crd().ResourceVersion)
}

func rgdInvalidCRDKeepsServing(s *rgdStory) {
	s.edit("add", "/spec/schema/spec/greeting", `string | default="hello there"`)
	s.await(s.name, rgdconditions.Ready, metav1.ConditionTrue, "", status.CurrentStatus)
	s.edit("add", "/spec/schema/spec/size", `integer | validation="self >"`) // which only the server compiles
	s.await(s.name, rgdconditions.KindReady, metav1.ConditionFalse, "compilation failed", status.FailedStatus)
	s.expectServing("invalid-crd", "breaking 2")
	s.edit("remove", "/spec/schema/spec/size", "")
	s.await(s.name, rgdconditions.Ready, metav1.ConditionTrue, "", status.CurrentStatus)
}

func rgdBadNamesakesAreRefused(s *rgdStory) {
	s.restart(true)
	for name, want := range map[string]struct{ condition, message string }{
		s.name + "-rival":                {rgdconditions.KindReady, "belongs to ResourceGraphDefinition " + s.name},
		s.name + strings.Repeat("x", 63): {rgdconditions.GraphAccepted, "63"},
	} {
		require.NoError(s.t, s.c.Create(s.t.Context(), s.definition(name)))
		s.await(name, want.condition, metav1.ConditionFalse, want.message, status.FailedStatus)
		s.delete(name)
	}
	s.expectServing("after-rival", "breaking 2")
}

func rgdBreakingEditCanBeAllowed(s *rgdStory) {
	s.edit("add", "/spec/schema/spec/tier", "string | required=true default=gold")
	s.await(s.name, rgdconditions.Ready, metav1.ConditionTrue, "", status.CurrentStatus)
	eventually(s.t, func(c *assert.CollectT) { // the server fills the default in, so older instances still fit
		instance := s.instance("first")
		require.NoError(c, s.c.Patch(s.t.Context(), instance, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"image":"web:2"}}`))))
		assert.Subset(c, instance.Object["spec"], map[string]any{"tier": "gold"})
	})

	s.edit("replace", "/spec/schema/spec/replicas", "integer | default=1 minimum=1")
	s.await(s.name, rgdconditions.KindReady, metav1.ConditionFalse, "minimum tightened", status.FailedStatus)
	s.patch(s.definition(s.name), `{"metadata":{"annotations":{"`+rgdconditions.AllowBreakingChangesAnnotation+`":"true"}}}`)
	s.await(s.name, rgdconditions.Ready, metav1.ConditionTrue, "", status.CurrentStatus)
	spec := s.crd().Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	assert.Equal(s.t, new(1.0), spec.Properties["replicas"].Minimum)
}

func rgdEditsToChildrenAreUndone(s *rgdStory) {
	settings := s.configMap("first-settings")
	for _, edit := range []string{`{"data":{"GREETING":"edited","THEIRS":"kept"}}`, `{"data":{"GREETING":null}}`} {
		s.patch(settings, edit)
		s.awaitGreeting("first", "breaking 2")
	}
	require.NoError(s.t, s.c.Get(s.t.Context(), client.ObjectKeyFromObject(settings), settings))
	assert.Equal(s.t, "kept", settings.Data["THEIRS"])
}

func rgdRefusedChildrenAreNotQuoted(s *rgdStory) {
	const policy = "/spec/resources/0/template/spec/template/spec/dnsPolicy"
	s.edit("add", policy, "hunter2")
	eventually(s.t, func(c *assert.CollectT) {
		instance := s.instance("first")
		require.NoError(c, s.c.Get(s.t.Context(), client.ObjectKeyFromObject(instance), instance))
		assert.Contains(c, fmt.Sprint(instance.Object["status"]), "spec.template.spec.dnsPolicy")
		assert.NotContains(c, fmt.Sprint(instance.Object["status"]), "hunter2")
	})
	s.edit("remove", policy, "")
}

func rgdFormerChildrenAreDeleted(s *rgdStory) {
	const name = "/spec/resources/1/template/metadata/name"
	s.awaitGreeting("after-rival", "breaking 2")

	// While the graph cannot be applied whole, nothing is deleted.
	s.edit("replace", name, "${schema.metadata.labels.absent}")
	eventually(s.t, func(c *assert.CollectT) {
		instance := s.instance("first")
		require.NoError(c, s.c.Get(s.t.Context(), client.ObjectKeyFromObject(instance), instance))
		assert.Contains(c, fmt.Sprint(instance.Object["status"]), "data pending")
	})
	s.awaitGreeting("first", "breaking 2")

	s.stop()
	released := s.configMap("after-rival-settings")
	s.patch(released, `{"metadata":{"ownerReferences":null}}`)
	s.edit("replace", name, "${schema.metadata.name}-v2-settings")
	s.restart(false)
	s.awaitGreeting("first-v2", "breaking 2")
	s.awaitGone(s.configMap("first-settings"))
	s.awaitGreeting("after-rival-v2", "breaking 2")
	eventually(s.t, func(c *assert.CollectT) {
		instance := s.instance("after-rival")
		require.NoError(c, s.c.Get(s.t.Context(), client.ObjectKeyFromObject(instance), instance))
		assert.Equal(c, status.CurrentStatus, kstatusOf(c, instance))
	})
	assert.NoError(s.t, s.c.Get(s.t.Context(), client.ObjectKeyFromObject(released), released), "it is no longer the instance's")
}

func rgdDeletion(s *rgdStory) {
	// In the foreground the revisions go first, so after a restart only the spec is left to serve from.
	require.NoError(s.t, s.c.Delete(s.t.Context(), s.definition(s.name), client.PropagationPolicy(metav1.DeletePropagationForeground)))
	s.awaitRevisions()
	s.restart(false)
	s.await(s.name, rgdconditions.KindReady, metav1.ConditionUnknown, "waits until no instance", status.TerminatingStatus)
	require.NoError(s.t, s.c.Create(s.t.Context(), s.instance("late")))
	s.awaitGreeting("late-v2", "breaking 2")

	require.NoError(s.t, s.c.DeleteAllOf(s.t.Context(), s.instance(""), client.InNamespace(s.namespace)))
	s.awaitGone(s.definition(s.name))
	kept := s.crd()
	require.Nil(s.t, kept.DeletionTimestamp)
	require.NoError(s.t, s.c.Create(s.t.Context(), s.instance("orphan")))

	// A new definition of that name takes the kind over, instances and all.
	again := s.definition(s.name)
	again.SetAnnotations(map[string]string{rgdconditions.AllowBreakingChangesAnnotation: "true"})
	require.NoError(s.t, s.c.Create(s.t.Context(), again))
	s.await(s.name, rgdconditions.Ready, metav1.ConditionTrue, "", status.CurrentStatus)
	s.awaitGreeting("orphan", "hello there")
	assert.Equal(s.t, kept.UID, s.crd().UID)
	assert.Equal(s.t, string(again.GetUID()), s.crd().Labels[rgdconditions.DefinitionIDLabel])

	// A deleted CRD is served while an instance's finalizer keeps it.
	s.patch(s.instance("orphan"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	s.restart(true)
	require.NoError(s.t, s.c.Delete(s.t.Context(), s.definition(s.name)))
	s.await(s.name, rgdconditions.KindReady, metav1.ConditionUnknown, "waits until no instance", status.TerminatingStatus)
	eventually(s.t, func(c *assert.CollectT) {
		instance := s.instance("orphan")
		require.NoError(c, s.c.Get(s.t.Context(), client.ObjectKeyFromObject(instance), instance))
		assert.NotNil(c, instance.GetDeletionTimestamp())
	})
	s.patch(s.instance("orphan"), `{"metadata":{"finalizers":null}}`)
	s.awaitGone(s.definition(s.name))
	s.awaitGone(kept)
}
