package builtin

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// CRD is the kind CustomResourceDefinition. Its Go type is outside k8s.io/api,
// so it is stored as unstructured data.
var CRD = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// CRDCleanup is the finalizer that keeps a CRD until its objects are gone.
const CRDCleanup = "customresourcecleanup.apiextensions.k8s.io"

// Definition reads a CustomResourceDefinition.
type Definition unstructured.Unstructured

// AsDefinition views a stored CRD.
func AsDefinition(crd metav1.Object) *Definition {
	return (*Definition)(crd.(*unstructured.Unstructured))
}

func (d *Definition) spec(path ...string) string {
	value, _, _ := unstructured.NestedString(d.Object, append([]string{"spec"}, path...)...)
	return value
}

// Defines returns the kind that the CRD adds.
func (d *Definition) Defines() schema.GroupKind {
	return schema.GroupKind{Group: d.spec("group"), Kind: d.spec("names", "kind")}
}

// Namespaced reports the kind's scope.
func (d *Definition) Namespaced() bool {
	return d.spec("scope") != "Cluster"
}

// version returns an entry of spec.versions, or nil.
func (d *Definition) version(name string) map[string]any {
	listed, _, _ := unstructured.NestedFieldNoCopy(d.Object, "spec", "versions")
	versions, _ := listed.([]any)
	for _, entry := range versions {
		if entry, ok := entry.(map[string]any); ok && entry["name"] == name {
			return entry
		}
	}
	return nil
}

// HasStatus reports whether a version has the status subresource.
func (d *Definition) HasStatus(version string) bool {
	entry := d.version(version)
	status, _, _ := unstructured.NestedFieldNoCopy(entry, "subresources", "status")
	return entry == nil || status != nil
}

// ReplicasPath returns where a version's scale subresource finds spec.replicas, or nil if it has none.
func (d *Definition) ReplicasPath(version string) []string {
	path, _, _ := unstructured.NestedString(d.version(version), "subresources", "scale", "specReplicasPath")
	if path == "" {
		return nil
	}
	return strings.Split(strings.TrimPrefix(path, "."), ".")
}

// ServedVersions returns the names of the versions that are not turned off.
func (d *Definition) ServedVersions() (names []string) {
	listed, _, _ := unstructured.NestedFieldNoCopy(d.Object, "spec", "versions")
	versions, _ := listed.([]any)
	for _, entry := range versions {
		fields, _ := entry.(map[string]any)
		if name, _ := fields["name"].(string); name != "" && fields["served"] != false {
			names = append(names, name)
		}
	}
	return names
}

func (d *Definition) fillDefaults() {
	fillSpec := func(value string, path ...string) {
		if d.spec(path...) == "" {
			// This fails only on a spec of the wrong shape, which validation refuses.
			_ = unstructured.SetNestedField(d.Object, value, append([]string{"spec"}, path...)...)
		}
	}
	kind := d.spec("names", "kind")
	fillSpec(strings.ToLower(kind), "names", "singular")
	fillSpec(kind+"List", "names", "listKind")
	fillSpec("None", "conversion", "strategy")
}

func validateCRD(crd, old *unstructured.Unstructured) (errs field.ErrorList) {
	d := AsDefinition(crd)
	if crd.GetName() != d.spec("names", "plural")+"."+d.spec("group") {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), crd.GetName(), "must be spec.names.plural, a dot and spec.group"))
	}
	if old != nil && d.spec("scope") != AsDefinition(old).spec("scope") {
		errs = append(errs, immutable(specPath.Child("scope")))
	}
	return errs
}
