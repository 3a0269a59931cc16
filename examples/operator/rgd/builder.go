package rgd

import (
	"context"
	"fmt"

	apiext "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	kro "github.com/kubernetes-sigs/kro/api/v1alpha1"
	"github.com/kubernetes-sigs/kro/pkg/graph"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// Builder is an [rgdconditions.Builder] over kro's. Its graphs are instances.Graphs.
type Builder struct{ cluster *cluster }

// Build gives kro's reason for a fault. One that came from looking up a kind is not terminal:
// its CRD may be on its way.
func (b Builder) Build(_ context.Context, definition *unstructured.Unstructured, cfg rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
	typed, err := reconcilekit.Convert[kro.ResourceGraphDefinition](definition)
	if err != nil {
		return nil, err
	}
	builder, lookups, err := b.cluster.newBuilder()
	if err != nil {
		return nil, err
	}
	limits := graph.Config{MaxCollectionSize: cfg.MaxCollectionSize, MaxCollectionDimensionSize: cfg.MaxCollectionDimensionSize}
	built, err := builder.NewResourceGraphDefinition(typed, limits)
	switch {
	case err != nil && lookups.failed:
		return nil, err
	case err != nil:
		fault := field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())
		return nil, &reconcilekit.InvalidSpecError{Errs: field.ErrorList{fault}}
	}
	crd, err := reconcilekit.Convert[map[string]any](withOurStatus(built.CRD))
	if err != nil {
		return nil, fmt.Errorf("encoding the CRD: %w", err)
	}
	return &kroGraph{built, limits, &unstructured.Unstructured{Object: *crd}}, nil
}

// withOurStatus adds the fields that kro's schema lacks, and the server would drop.
func withOurStatus(crd *apiext.CustomResourceDefinition) *apiext.CustomResourceDefinition {
	crd = crd.DeepCopy()
	for _, version := range crd.Spec.Versions {
		fields := version.Schema.OpenAPIV3Schema.Properties
		status := fields["status"]
		// Without the default, kstatus would call an instance Current before its first pass.
		status.Default = &apiext.JSON{Raw: []byte(`{"observedGeneration":0}`)}
		status.Properties["observedGeneration"] = apiext.JSONSchemaProps{Type: "integer"}
		// An instance that this operator's first release served lists its objects here.
		if _, declared := status.Properties["appliedResources"]; !declared {
			status.Properties["appliedResources"] = apiext.JSONSchemaProps{Type: "array", Items: &apiext.JSONSchemaPropsOrArray{
				Schema: &apiext.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			}}
		}
		fields["status"] = status
	}
	return crd
}
