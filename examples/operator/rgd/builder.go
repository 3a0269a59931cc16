package rgd

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// schemaID is the name by which expressions refer to the instance.
const schemaID = "schema"

// maxResources bounds the search for cycles.
const maxResources = 1000

var validID = regexp.MustCompile(`^[a-z][A-Za-z0-9]*$`)

// Builder is an [rgdconditions.Builder] for simple schemas and plain field references.
type Builder struct{}

type graph struct {
	crd          *unstructured.Unstructured
	order        []string
	dependencies map[string][]string
	templates    map[string]map[string]any
	status       map[string]any
}

func (g *graph) TopologicalOrder() []string      { return g.order }
func (g *graph) Dependencies(id string) []string { return g.dependencies[id] }
func (g *graph) CRD() *unstructured.Unstructured { return g.crd }

// A compilation collects the faults of one definition, so that all are reported at once.
type compilation struct {
	graph

	declared map[string]any // spec.schema.spec
	faults   field.ErrorList
}

func (c *compilation) fail(fault *field.Error) { c.faults = append(c.faults, fault) }

func (c *compilation) unsupported(path *field.Path, used bool) {
	if used {
		c.fail(field.Forbidden(path, "this builder does not support it"))
	}
}

// Build reports every fault as a [reconcilekit.InvalidSpecError]. The limits on
// collections do not apply, as it builds none.
func (Builder) Build(_ context.Context, definition *unstructured.Unstructured, _ rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
	typed, err := reconcilekit.Convert[rgdconditions.ResourceGraphDefinition](definition)
	if err != nil {
		return nil, err
	}
	c := &compilation{graph: graph{dependencies: map[string][]string{}, templates: map[string]map[string]any{}}}
	c.compile(typed.Spec)
	if len(c.faults) > 0 {
		return nil, &reconcilekit.InvalidSpecError{Errs: c.faults}
	}
	return &c.graph, nil
}

func (c *compilation) compile(spec rgdconditions.ResourceGraphDefinitionSpec) {
	schemaPath, path := field.NewPath("spec", "schema"), field.NewPath("spec", "resources")
	if spec.Schema == nil {
		c.fail(field.Required(schemaPath, ""))
		return
	}
	if len(spec.Resources) > maxResources {
		c.fail(field.TooMany(path, len(spec.Resources), maxResources))
		return
	}
	c.declared = c.object(spec.Schema.Spec, schemaPath.Child("spec"))
	c.status = c.object(spec.Schema.Status, schemaPath.Child("status"))
	c.buildCRD(spec.Schema, schemaPath)
	for i, resource := range spec.Resources {
		c.addNode(resource, path.Index(i))
	}
	for i, resource := range spec.Resources {
		c.dependencies[resource.ID] = c.references(c.templates[resource.ID], path.Index(i).Child("template"))
	}
	c.references(c.status, schemaPath.Child("status"))
	c.sort(path)
}

func (c *compilation) object(raw *runtime.RawExtension, path *field.Path) (content map[string]any) {
	if raw != nil && json.Unmarshal(raw.Raw, &content) != nil {
		c.fail(field.Invalid(path, field.OmitValueType{}, "must be an object"))
	}
	return content
}

func (c *compilation) addNode(r rgdconditions.Resource, path *field.Path) {
	c.unsupported(path.Child("externalRef"), r.ExternalRef != nil)
	c.unsupported(path.Child("readyWhen"), len(r.ReadyWhen) > 0)
	c.unsupported(path.Child("includeWhen"), len(r.IncludeWhen) > 0)
	c.unsupported(path.Child("forEach"), len(r.ForEach) > 0)
	if _, taken := c.templates[r.ID]; taken {
		c.fail(field.Duplicate(path.Child("id"), r.ID))
	}
	if !validID.MatchString(r.ID) || r.ID == schemaID {
		c.fail(field.Invalid(path.Child("id"), r.ID, `must be in lowerCamelCase, and not "schema"`))
	}
	template := c.object(r.Template, path.Child("template"))
	for _, needed := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}} {
		if value, _, _ := unstructured.NestedString(template, needed...); value == "" && r.ExternalRef == nil {
			c.fail(field.Required(path.Child("template", needed...), ""))
		}
	}
	c.templates[r.ID] = template
}

// references checks the expressions in a template, and returns the nodes they name.
func (c *compilation) references(template map[string]any, path *field.Path) []string {
	nodes := sets.New[string]()
	// The callback never fails, so neither does the walk.
	_, _ = mapStrings(template, path, func(text string, at *field.Path) (any, error) {
		parts, err := parse(text)
		if err != nil {
			c.fail(field.Invalid(at, field.OmitValueType{}, err.Error()))
		}
		for _, part := range parts {
			switch ref := part.reference; {
			case ref == nil:
			case ref[0] == schemaID:
				c.checkInstanceField(part, at)
			case c.templates[ref[0]] == nil:
				c.fail(field.Invalid(at, field.OmitValueType{}, "no resource has the id "+ref[0]))
			default:
				nodes.Insert(ref[0])
			}
		}
		return text, nil
	})
	return sets.List(nodes)
}

func (c *compilation) checkInstanceField(p part, at *field.Path) {
	var declared any = map[string]any{"spec": c.declared, "metadata": "opaque"}
	for _, key := range p.reference[1:] {
		fields, isObject := declared.(map[string]any)
		if !isObject {
			return // inside a list, a map or metadata, any key may exist
		}
		if declared = fields[key]; declared == nil {
			c.fail(field.Invalid(at, field.OmitValueType{}, "the schema has no field "+key))
			return
		}
	}
}

// sort orders nodes depth first by ID, so that the order in the spec does not matter.
// It reports only the first cycle: a dense graph has one for every other reference.
func (c *compilation) sort(path *field.Path) {
	done, cyclic := sets.New[string](), false
	var visit func(id string, trail []string)
	visit = func(id string, trail []string) {
		if cyclic || done.Has(id) {
			return
		}
		if i := slices.Index(trail, id); i >= 0 {
			c.fail(field.Forbidden(path, "references form a cycle: "+strings.Join(trail[i:], " -> ")+" -> "+id))
			cyclic = true
			return
		}
		for _, dependency := range c.dependencies[id] {
			visit(dependency, append(trail, id))
		}
		done.Insert(id)
		c.order = append(c.order, id)
	}
	for _, id := range slices.Sorted(maps.Keys(c.templates)) {
		visit(id, nil)
	}
}
