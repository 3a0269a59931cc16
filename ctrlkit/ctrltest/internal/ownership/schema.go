package ownership

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/applyconfigurations"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smdschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

const metaTypes = "io.k8s.apimachinery.pkg.apis.meta.v1."

// builtinScheme is not client-go's own, to which users add their kinds.
var builtinScheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	return scheme
})

var builtinTypes = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(builtinScheme())
})

var schemaless = sync.OnceValues(func() (managedfields.TypeConverter, error) { return customTypes(nil) })

// typesOf returns the schema of a kind, and whether that is a guess for want of a CRD.
func (m *Manager) typesOf(kind schema.GroupVersionKind, crd *unstructured.Unstructured) (_ managedfields.TypeConverter, guessed bool, err error) {
	if builtinScheme().Recognizes(kind) {
		return builtinTypes(), false, nil
	}
	if crd == nil {
		types, err := schemaless()
		return types, kind.Group != "apiextensions.k8s.io", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.schemas[crd] == nil {
		if m.schemas[crd], err = customTypes(crd.Object); err != nil {
			return nil, false, fmt.Errorf("ctrltest: the CRD %s: spec.versions: %w", crd.GetName(), err)
		}
	}
	return m.schemas[crd], false, nil
}

// customTypes joins the schemas of a CRD to that of metadata, which is the same for all kinds.
func customTypes(crd map[string]any) (managedfields.TypeConverter, error) {
	var definition struct {
		Spec struct {
			Versions []struct {
				Name   string
				Schema struct{ OpenAPIV3Schema spec.Schema }
			}
		}
	}
	data, err := json.Marshal(crd)
	if err == nil {
		err = json.Unmarshal(data, &definition)
	}
	if err != nil {
		return nil, err
	}
	models := map[string]*spec.Schema{anyVersion: {}}
	for _, version := range definition.Spec.Versions {
		models[version.Name] = &version.Schema.OpenAPIV3Schema
	}
	for _, model := range models {
		model.Typed("object", "").SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty()).
			SetProperty("metadata", *spec.RefSchema("#/components/schemas/" + metaTypes + "ObjectMeta"))
	}
	// The cluster prunes nothing, so the schema must admit fields that it lacks.
	converted, err := schemaconv.ToSchemaFromOpenAPI(models, true)
	if err != nil {
		return nil, err
	}
	sample, err := builtinTypes().ObjectToTyped(&corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}})
	if err != nil {
		return nil, err
	}
	meta := slices.DeleteFunc(slices.Clone(sample.Schema().Types), func(t smdschema.TypeDef) bool { return !strings.HasPrefix(t.Name, metaTypes) })
	return byVersion{managedfields.NewDeducedTypeConverter(), &typed.Parser{Schema: smdschema.Schema{Types: append(meta, converted.Types...)}}}, nil
}

// anyVersion names the schema that says nothing beyond metadata. No version can have this name.
const anyVersion = "(any)"

// byVersion finds the type of an unstructured object under the name of its version.
type byVersion struct {
	managedfields.TypeConverter // for the way back, which needs no schema
	parser                      *typed.Parser
}

func (c byVersion) ObjectToTyped(obj runtime.Object, opts ...typed.ValidationOptions) (*typed.TypedValue, error) {
	of := c.parser.Type(obj.GetObjectKind().GroupVersionKind().Version)
	if !of.IsValid() {
		of = c.parser.Type(anyVersion)
	}
	return of.FromUnstructured(obj.(*unstructured.Unstructured).Object, opts...)
}
