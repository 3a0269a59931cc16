package rgdconditions_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

type object = map[string]any

type builderFunc func(*unstructured.Unstructured, rgdconditions.RGDConfig) (rgdconditions.Graph, error)

func (f builderFunc) Build(_ context.Context, definition *unstructured.Unstructured, cfg rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
	return f(definition, cfg)
}

// A chain is a graph in which each node depends on the one before.
type chain struct {
	ids []string
	crd *unstructured.Unstructured
}

func (g *chain) TopologicalOrder() []string      { return g.ids }
func (g *chain) CRD() *unstructured.Unstructured { return g.crd }
func (g *chain) Dependencies(id string) []string {
	for i := 1; i < len(g.ids); i++ {
		if g.ids[i] == id {
			return g.ids[i-1 : i]
		}
	}
	return nil
}

// buildChain takes spec.schema.spec for an OpenAPI schema, and refuses the id "cycle".
func buildChain(definition *unstructured.Unstructured, _ rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
	typed, err := reconcilekit.Convert[rgdconditions.ResourceGraphDefinition](definition)
	if err != nil {
		return nil, err
	}
	g, s := &chain{}, typed.Spec.Schema
	for _, resource := range typed.Spec.Resources {
		if resource.ID == "cycle" {
			return nil, &reconcilekit.InvalidSpecError{Errs: field.ErrorList{field.Forbidden(field.NewPath("spec", "resources"), "a cycle")}}
		}
		g.ids = append(g.ids, resource.ID)
	}
	plural := strings.ToLower(s.Kind) + "s"
	g.crd = &unstructured.Unstructured{Object: object{
		"metadata": object{"name": plural + ".kro.run"},
		"spec": object{
			"group": "kro.run", "scope": cmp.Or(s.Scope, rgdconditions.NamespacedScope),
			"names": object{"kind": s.Kind, "plural": plural, "shortNames": s.ShortNames},
			"versions": []object{{
				"name": s.APIVersion, "served": true, "storage": true,
				"schema": object{"openAPIV3Schema": object{"type": "object", "properties": object{"spec": s.Spec}}},
			}},
		},
	}}
	if s.Metadata != nil {
		g.crd.SetLabels(s.Metadata.Labels)
		g.crd.SetAnnotations(s.Metadata.Annotations)
	}
	return g, nil
}

// instances is a dynamic controller that only remembers.
type instances struct {
	mu         sync.Mutex
	registered map[string]rgdconditions.Registration // by resource.version.group
	refuse     error
	onRegister func(rgdconditions.Registration)
}

func (d *instances) Register(_ context.Context, r schema.GroupVersionResource, with rgdconditions.Registration) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.onRegister != nil {
		d.onRegister(with)
	}
	if d.refuse == nil {
		d.registered[fmt.Sprint(r.Resource, ".", r.Version, ".", r.Group)] = with
	}
	return d.refuse
}

func (d *instances) Deregister(_ context.Context, r schema.GroupVersionResource) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.refuse == nil {
		delete(d.registered, fmt.Sprint(r.Resource, ".", r.Version, ".", r.Group))
	}
	return d.refuse
}

// serving is the revision that Apps follow, or 0.
func (d *instances) serving() int64 { return d.registered["apps.v1.kro.run"].Serving.Revision }

var errDown = errors.New("the server is down")
