//go:build e2e

package e2e

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// upstreamKind is one version of one upstream CRD.
type upstreamKind struct {
	project, crd, version string
	// additions are the fields of ours that upstream's CRD lacks, and so prunes. A
	// misspelt JSON name would show up among them.
	additions string
}

func TestUpstreamKindsReadIntoOurTypes(t *testing.T) {
	t.Parallel()
	const (
		yurt, ocm   = ".apps.openyurt.io", ".cluster.open-cluster-management.io"
		poolsAdd    = "spec.rolloutStrategy spec.spread status.availableReplicas status.observedReplicas status.rollout status.selector status.updatedReplicas "
		v1alpha1Add = poolsAdd + `spec.workloadTemplate.customTemplate status.readyWorkloads status.totalWorkloads status.updatedWorkloads
			status.workloadSummary[].message status.workloadSummary[].pool status.workloadSummary[].reason
			status.workloadSummary[].revision status.workloadSummary[].state status.workloadSummary[].updatedReplicas
			status.workloadSummary[].unschedulableReplicas `
	)
	readsIntact[instanceset.InstanceSet](t, upstreamKind{"kubeblocks", "instancesets.workloads.kubeblocks.io", "v1",
		"spec.adopt spec.progressDeadlineSeconds spec.revisionHistoryLimit spec.rollbackOnFailure status.instanceStatus[].unstarted status.joiningReplicas status.keptRevisions status.refusedReplicas status.rolesLost status.selector status.unmanagedReplicas"})

	readsIntact[workload.NodePool](t, upstreamKind{"openyurt-1.4.4", "nodepools" + yurt, "v1beta1", "spec.nodeLabel spec.selector"})
	readsIntact[workload.NodePool](t, upstreamKind{"openyurt-1.4.4", "nodepools" + yurt, "v1alpha1", "spec.nodeLabel"})
	readsIntact[workload.YurtAppDaemon](t, upstreamKind{"openyurt-1.4.4", "yurtappdaemons" + yurt, "v1alpha1", v1alpha1Add + "spec.adopt status.readyReplicas status.replicas"})
	for _, project := range []string{"openyurt-1.4.4", "openyurt-1.7"} {
		readsIntact[adapter.YurtAppSet](t, upstreamKind{project, "yurtappsets" + yurt, "v1alpha1", v1alpha1Add + "spec.topology.pools[].adopt spec.topology.pools[].labels"})
	}
	readsIntact[v1beta1.YurtAppSet](t, upstreamKind{"openyurt-1.7", "yurtappsets" + yurt, "v1beta1",
		poolsAdd + "spec.adopt spec.workload.workloadTemplate.customTemplate status.readyReplicas status.replicas status.templateType status.workloadSummary"})

	readsIntact[placement.Placement](t, upstreamKind{"ocm", "placements" + ocm, "v1beta1", ""})
	readsIntact[placement.PlacementDecision](t, upstreamKind{"ocm", "placementdecisions" + ocm, "v1beta1", ""})

	// A resource has a template or a reference, and a reference a name or a selector.
	definition := upstreamKind{"kro", "resourcegraphdefinitions.kro.run", "v1alpha1", "status.observedGeneration"}
	readsIntact[rgdconditions.ResourceGraphDefinition](t, definition, ".externalRef")
	readsIntact[rgdconditions.ResourceGraphDefinition](t, definition, "resources[].template", ".externalRef.metadata.name")
	readsIntact[rgdconditions.ResourceGraphDefinition](t, definition, "resources[].template", ".externalRef.metadata.selector")
	readsIntact[graphrevision.GraphRevision](t, upstreamKind{"kro", "graphrevisions.internal.kro.run", "v1alpha1", ""}, ".externalRef")
}

// readsIntact stores an object with every field of upstream's schema set, reads it
// into a T, and compares every field that T has.
func readsIntact[T any](t *testing.T, kind upstreamKind, omit ...string) {
	t.Run(kind.project+"/"+reflect.TypeFor[T]().Name()+"/"+kind.version, func(t *testing.T) {
		crd := upstreamCRDs(t, kind.project)[kind.crd]
		require.NotNil(t, crd)
		version := storeAs(t, crd, kind.version)
		useCRDs(t, crdSet{kind.crd: crd})
		f := &filler{omit: omit, modelled: map[string]any{}}
		stored := storeFilled(t, crd, version, f, reflect.TypeFor[T]())

		read := &unstructured.Unstructured{}
		read.SetGroupVersionKind(stored.GroupVersionKind())
		require.NoError(t, bridge.NewReader(admin).Get(t.Context(), client.ObjectKeyFromObject(stored), read))
		ours, err := reconcilekit.Convert[T](read)
		require.NoError(t, err)
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(ours)
		require.NoError(t, err)

		got := map[string]any{}
		for part, value := range content {
			flatten(part, value, got)
		}
		for _, path := range slices.Sorted(maps.Keys(f.modelled)) {
			assert.Equal(t, f.modelled[path], got[path], path)
		}
		assert.ElementsMatch(t, strings.Fields(kind.additions), f.onlyOurs)
		t.Logf("compared %d fields", len(f.modelled))
	})
}

// storeAs makes a version of crd the stored one. With no webhook to convert it,
// the server would prune what the stored version lacks.
func storeAs(t *testing.T, crd *apiextensionsv1.CustomResourceDefinition, name string) apiextensionsv1.CustomResourceDefinitionVersion {
	i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == name })
	require.GreaterOrEqual(t, i, 0, "%s has no version %s", crd.Name, name)
	version := crd.Spec.Versions[i]
	if !version.Storage {
		version.Storage = true
		crd.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{version}
		crd.Annotations[sourceAnnotation] += "@" + name
	}
	return version
}

func storeFilled(t *testing.T, crd *apiextensionsv1.CustomResourceDefinition, version apiextensionsv1.CustomResourceDefinitionVersion, f *filler, typ reflect.Type) *unstructured.Unstructured {
	parts := map[string]any{}
	for _, part := range []string{"spec", "status"} {
		if schema, ok := version.Schema.OpenAPIV3Schema.Properties[part]; ok {
			parts[part] = f.fill(part, jsonFields(typ)[part], &schema)
		}
	}
	obj := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(parts)}
	obj.SetAPIVersion(crd.Spec.Group + "/" + version.Name)
	obj.SetKind(crd.Spec.Names.Kind)
	obj.SetGenerateName("filled-")
	obj.SetLabels(map[string]string{"label": "value"})
	obj.SetAnnotations(map[string]string{"annotation": "value"})
	if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
		obj.SetNamespace(newNamespace(t))
	}
	c := bridge.NewClient(client.WithFieldValidation(admin, "Strict"))
	require.NoError(t, c.Create(t.Context(), obj))
	t.Cleanup(func() { assert.NoError(t, admin.Delete(context.Background(), obj)) })
	obj.Object["status"] = parts["status"]
	require.NoError(t, c.UpdateStatus(t.Context(), obj))
	for _, name := range []string{"name", "uid", "generation", "labels", "annotations"} {
		value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", name)
		flatten("metadata."+name, value, f.modelled)
	}
	return obj
}
