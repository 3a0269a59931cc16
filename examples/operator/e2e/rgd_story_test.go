//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/examples/operator/rgd"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

// rgdGreeting is where the sample definition says what goes into its ConfigMap.
const rgdGreeting = "/spec/resources/1/template/data/GREETING"

// rgdStory is a user with one definition, and the operator that serves it.
type rgdStory struct {
	t                      *testing.T
	c                      client.Client
	name, group, namespace string
	calls                  *callLog
	stop                   func()
}

func newRGDStory(t *testing.T, name string) *rgdStory {
	return &rgdStory{
		t: t, c: newClient(t, adminConfig, newScheme(graphrevision.AddToScheme)),
		name: name, group: name + ".rgd.example.com", namespace: newNamespace(t), stop: func() {},
	}
}

func (s *rgdStory) restart(allowCRDDeletion bool) {
	s.stop()
	config, calls := countCalls(adminConfig)
	mgr := newManager(s.t, config, ctrl.Options{})
	require.NoError(s.t, rgd.SetupWithManager(mgr, rgdconditions.Config{
		AllowCRDDeletion: allowCRDDeletion, MaxGraphRevisions: 2,
		// Longer than any test waits, so that only the watches can move things on.
		ProgressRequeueDelay: time.Hour, InstanceRequeueInterval: time.Hour,
	}))
	s.calls, s.stop = calls, startManager(s.t, mgr)
}

func (s *rgdStory) definition(name string) *unstructured.Unstructured {
	text, err := os.ReadFile("../config/samples/resourcegraphdefinition.yaml")
	require.NoError(s.t, err)
	definition := &unstructured.Unstructured{}
	require.NoError(s.t, yaml.Unmarshal(text, definition))
	definition.SetName(name)
	require.NoError(s.t, unstructured.SetNestedField(definition.Object, s.group, "spec", "schema", "group"))
	return definition
}

func (s *rgdStory) instance(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": s.group + "/v1alpha1", "kind": "WebApp",
		"metadata": map[string]any{"name": name, "namespace": s.namespace},
		"spec":     map[string]any{"image": "web:1"},
	}}
}

func (s *rgdStory) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name}}
}

func (s *rgdStory) crd() *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	require.NoError(s.t, s.c.Get(s.t.Context(), client.ObjectKey{Name: "webapps." + s.group}, crd))
	return crd
}

func (s *rgdStory) edit(op, path, value string) {
	s.t.Helper()
	patch := fmt.Appendf(nil, `[{"op":%q,"path":%q,"value":%q}]`, op, path, value)
	require.NoError(s.t, s.c.Patch(s.t.Context(), s.definition(s.name), client.RawPatch(types.JSONPatchType, patch)))
}

func (s *rgdStory) patch(obj client.Object, merge string) {
	s.t.Helper()
	require.NoError(s.t, s.c.Patch(s.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(merge))))
}

func (s *rgdStory) delete(name string) {
	s.t.Helper()
	require.NoError(s.t, s.c.Delete(s.t.Context(), s.definition(name)))
	s.awaitGone(s.definition(name))
}

func (s *rgdStory) awaitGone(obj client.Object) {
	s.t.Helper()
	eventually(s.t, func(c *assert.CollectT) {
		assert.True(c, apierrors.IsNotFound(s.c.Get(s.t.Context(), client.ObjectKeyFromObject(obj), obj)), obj.GetName())
	})
}

// await waits for a condition at the current generation, and for kstatus' verdict.
func (s *rgdStory) await(name, conditionType string, want metav1.ConditionStatus, message string, verdict status.Status) (got *rgdconditions.ResourceGraphDefinition) {
	s.t.Helper()
	stored := s.definition(name)
	eventually(s.t, func(c *assert.CollectT) {
		require.NoError(c, s.c.Get(s.t.Context(), client.ObjectKey{Name: name}, stored))
		var err error
		got, err = reconcilekit.Convert[rgdconditions.ResourceGraphDefinition](stored)
		require.NoError(c, err)
		condition := meta.FindStatusCondition(got.Status.Conditions, conditionType)
		require.NotNil(c, condition)
		assert.Equal(c, want, condition.Status, "%+v", got.Status)
		assert.Equal(c, got.Generation, condition.ObservedGeneration)
		assert.Contains(c, condition.Message, message)
		assert.Equal(c, verdict, kstatusOf(c, stored))
	})
	return got
}

func (s *rgdStory) awaitRevisions(want ...int64) {
	s.t.Helper()
	eventually(s.t, func(c *assert.CollectT) {
		list := &graphrevision.GraphRevisionList{}
		require.NoError(c, s.c.List(s.t.Context(), list, client.MatchingLabels{rgdconditions.DefinitionNameLabel: s.name}))
		var got []int64
		for _, revision := range list.Items {
			got = append(got, revision.Spec.Revision)
		}
		assert.Equal(c, want, got)
	})
}

// expectServing shows which revision is served, by what a new instance gets.
func (s *rgdStory) expectServing(instance, greeting string) {
	s.t.Helper()
	eventually(s.t, func(c *assert.CollectT) { assert.NoError(c, s.c.Create(s.t.Context(), s.instance(instance))) })
	s.awaitGreeting(instance, greeting)
}

func (s *rgdStory) awaitGreeting(instance, greeting string) {
	s.t.Helper()
	eventually(s.t, func(c *assert.CollectT) {
		settings := &corev1.ConfigMap{}
		require.NoError(c, s.c.Get(s.t.Context(), client.ObjectKey{Namespace: s.namespace, Name: instance + "-settings"}, settings))
		assert.Equal(c, greeting, settings.Data["GREETING"])
	})
}

func kstatusOf(t require.TestingT, obj *unstructured.Unstructured) status.Status {
	result, err := status.Compute(obj)
	require.NoError(t, err)
	return result.Status
}
