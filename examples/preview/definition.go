package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

var (
	validKind    = regexp.MustCompile(`^[A-Z][a-zA-Z0-9]{0,62}$`)
	validVersion = regexp.MustCompile(`^v[0-9]+((alpha|beta)[0-9]+)?$`)
	validID      = regexp.MustCompile(`^[a-z][a-zA-Z0-9]*$`)
)

// A node is one resource of a definition.
type node struct {
	id, apiVersion, kind, name string
	needs                      []string // the ids that its expressions name
}

// definition checks what needs no graph builder: the fields, the ids, and the
// references between resources. It evaluates no expression.
func (p *previewer) definition(m *manifest) (view, error) {
	rgd, err := decodeOwner[rgdconditions.ResourceGraphDefinition](p.input, m)
	if err != nil {
		return view{}, err
	}
	nodes, errs := readGraph(rgd.Spec)
	if errs = append(checkSchema(rgd), errs...); len(errs) > 0 {
		return view{}, &reconcilekit.InvalidSpecError{Errs: errs}
	}
	// In kubectl's output, the builder has had its say.
	if c := meta.FindStatusCondition(rgd.Status.Conditions, rgdconditions.GraphAccepted); c != nil &&
		c.Status == metav1.ConditionFalse && c.ObservedGeneration == rgd.Generation {
		return view{}, fmt.Errorf("its status has %s=False: %s", c.Type, c.Message)
	}

	v, schema := view{header: []string{"RESOURCE", "KIND", "NAME", "NEEDS"}}, rgd.Spec.Schema
	order := []string{}
	for _, n := range nodes {
		v.rows = append(v.rows, []string{n.id, n.kind + " (" + n.apiVersion + ")", n.name, strings.Join(n.needs, ", ")})
		order = append(order, n.id)
	}
	v.remarks = append(v.remarks, fmt.Sprintf("Declares the kind %s (%s/%s), with scope %s.", schema.Kind,
		cmp.Or(schema.Group, rgdconditions.GroupVersion.Group), schema.APIVersion, cmp.Or(schema.Scope, rgdconditions.NamespacedScope)))
	for _, c := range rgd.Status.Conditions {
		if c.Status == metav1.ConditionFalse {
			v.remarks = append(v.remarks, fmt.Sprintf("Its status has %s=False at generation %d: %s", c.Type, c.ObservedGeneration, c.Message))
		}
	}
	v.objects = append(v.objects, statusOnly(m, "topologicalOrder", order))
	return v, nil
}

func checkSchema(rgd *rgdconditions.ResourceGraphDefinition) (errs field.ErrorList) {
	for _, problem := range append(validation.IsDNS1123Subdomain(rgd.Name), validation.IsValidLabelValue(rgd.Name)...) {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), rgd.Name, problem))
	}
	schema, path := rgd.Spec.Schema, field.NewPath("spec", "schema")
	if schema == nil {
		return append(errs, field.Required(path, ""))
	}
	if !validKind.MatchString(schema.Kind) {
		errs = append(errs, field.Invalid(path.Child("kind"), schema.Kind, "must be in UpperCamelCase, such as WebApp"))
	}
	if !validVersion.MatchString(schema.APIVersion) {
		errs = append(errs, field.Invalid(path.Child("apiVersion"), schema.APIVersion, "must be a version with no group, such as v1alpha1"))
	}
	if schema.Group != "" && (len(validation.IsDNS1123Subdomain(schema.Group)) > 0 || !strings.Contains(schema.Group, ".")) {
		errs = append(errs, field.Invalid(path.Child("group"), schema.Group, "must be a domain, such as example.com"))
	}
	if scopes := sets.New(rgdconditions.NamespacedScope, rgdconditions.ClusterScope); schema.Scope != "" && !scopes.Has(schema.Scope) {
		errs = append(errs, field.NotSupported(path.Child("scope"), schema.Scope, sets.List(scopes)))
	}
	return errs
}

// readGraph returns the resources, each after those that it needs.
func readGraph(spec rgdconditions.ResourceGraphDefinitionSpec) (nodes []node, errs field.ErrorList) {
	path, ids := field.NewPath("spec", "resources"), sets.New[string]()
	for i, r := range spec.Resources {
		if !validID.MatchString(r.ID) || r.ID == instanceID {
			errs = append(errs, field.Invalid(path.Index(i).Child("id"), r.ID, `must be in lowerCamelCase, and not "schema"`))
		} else if ids.Has(r.ID) {
			errs = append(errs, field.Duplicate(path.Index(i).Child("id"), r.ID))
		}
		ids.Insert(r.ID)
	}
	for i, r := range spec.Resources {
		n, fieldErrs := readNode(r, path.Index(i))
		needs, unknown := references(r, r.ID, r.ForEach, ids, path.Index(i))
		n.needs = needs
		nodes, errs = append(nodes, n), append(append(errs, fieldErrs...), unknown...)
	}
	if spec.Schema != nil && spec.Schema.Status != nil {
		_, unknown := references(spec.Schema.Status, "", nil, ids, field.NewPath("spec", "schema", "status"))
		errs = append(errs, unknown...)
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return sortNodes(nodes, path)
}

func readNode(r rgdconditions.Resource, path *field.Path) (n node, errs field.ErrorList) {
	switch ref := r.ExternalRef; {
	case (ref == nil) == (r.Template == nil):
		return n, field.ErrorList{field.Invalid(path, field.OmitValueType{}, "give either template or externalRef")}
	case ref != nil:
		path = path.Child("externalRef")
		n = node{id: r.ID, apiVersion: ref.APIVersion, kind: ref.Kind, name: cmp.Or(ref.Metadata.Name, "by selector") + " (read only)"}
		if (ref.Metadata.Name == "") == (ref.Metadata.Selector == nil) {
			errs = append(errs, field.Invalid(path.Child("metadata"), field.OmitValueType{}, "give either name or selector"))
		}
	default:
		path = path.Child("template")
		head, err := reconcilekit.Convert[struct {
			metav1.TypeMeta `json:",inline"`
			Metadata        any `json:"metadata"` // which may be an expression
		}](r.Template)
		if err != nil {
			return n, field.ErrorList{field.Invalid(path, field.OmitValueType{}, "must be an object, with text for its apiVersion and kind")}
		}
		if head.Metadata == nil {
			errs = append(errs, field.Required(path.Child("metadata"), ""))
		}
		metadata, _ := head.Metadata.(map[string]any)
		n = node{id: r.ID, apiVersion: head.APIVersion, kind: head.Kind}
		n.name, _ = metadata["name"].(string)
	}
	if n.apiVersion == "" {
		errs = append(errs, field.Required(path.Child("apiVersion"), ""))
	}
	if n.kind == "" {
		errs = append(errs, field.Required(path.Child("kind"), ""))
	}
	return n, errs
}
