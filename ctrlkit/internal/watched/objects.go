package watched

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// target is what a read asks for.
type target struct {
	kind      schema.GroupVersionKind
	resource  schema.GroupResource
	form      form
	namespace string // empty for a kind that has none
}

// targetOf holds only built-in kinds as Go types. The server stores values of a
// custom kind that Go cannot decode, and one would stop a typed watch for all readers.
func (c *Cache) targetOf(into runtime.Object, namespace string) (target, error) {
	value := reflect.ValueOf(into)
	if value.Kind() != reflect.Pointer || value.IsNil() {
		return target{}, fmt.Errorf("want a non-nil pointer to read into, got %T", into)
	}
	kind, err := c.config.Server.GroupVersionKindFor(into)
	if err != nil {
		return target{}, err
	}
	if _, isObject := into.(client.Object); !isObject {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	mapping, err := c.config.Server.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return target{}, err
	}
	t := target{kind: kind, resource: mapping.Resource.GroupResource(), form: untyped}
	if strings.HasPrefix(value.Type().Elem().PkgPath(), "k8s.io/api/") {
		t.form = typed
	}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		t.namespace = namespace
	}
	return t, nil
}

// copyAs returns a copy of obj as a pointer to the struct type want.
func copyAs(want reflect.Type, kind schema.GroupVersionKind, obj client.Object) (runtime.Object, error) {
	var out runtime.Object
	if reflect.TypeOf(obj).Elem() == want {
		out = obj.DeepCopyObject()
	} else {
		out, _ = reflect.New(want).Interface().(runtime.Object)
		if err := decodeInto(obj, out); err != nil {
			return nil, fmt.Errorf("decoding %s %s: %w", kind.Kind, client.ObjectKeyFromObject(obj), err)
		}
	}
	out.GetObjectKind().SetGroupVersionKind(kind)
	return out, nil
}

// hugeNumber is a string that would stall the parser of quantities, such as "1e-999999999".
var hugeNumber = regexp.MustCompile(`"\s*[+-]?[0-9.]*([0-9.]{1000}[^"\\]*|[eE][+-]?[0-9]{4,}\s*)"`)

// decodeInto first tries a text in place of each huge number. A string takes that,
// and a quantity refuses it.
func decodeInto(obj client.Object, into runtime.Object) error {
	data, err := json.Marshal(obj)
	if err == nil && hugeNumber.Match(data) {
		err = json.Unmarshal(hugeNumber.ReplaceAll(data, []byte(`"huge"`)), into.DeepCopyObject())
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func setObject(into runtime.Object, kind schema.GroupVersionKind, obj client.Object) error {
	place := reflect.ValueOf(into).Elem()
	out, err := copyAs(place.Type(), kind, obj)
	if err == nil {
		place.Set(reflect.ValueOf(out).Elem())
	}
	return err
}

func setList(into runtime.Object, kind schema.GroupVersionKind, objects []client.Object) error {
	field, err := meta.GetItemsPtr(into)
	if err != nil {
		return err
	}
	itemType := reflect.TypeOf(field).Elem().Elem()
	if itemType.Kind() == reflect.Pointer {
		itemType = itemType.Elem()
	}
	items := make([]runtime.Object, len(objects))
	for i, obj := range objects {
		if items[i], err = copyAs(itemType, kind, obj); err != nil {
			return err
		}
	}
	return meta.SetList(into, items)
}
