package kinds

import (
	"errors"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/decode"
)

// The encoder's own error may quote a value.
var errNotJSON = errors.New("it does not encode as a JSON object")

// Content returns obj as decoded JSON of the caller's own, without managedFields. Going
// through text lets unstructured data hold an int or a map[string]string.
func Content(obj reconcilekit.Object) (map[string]any, error) {
	var value any = obj
	if u, ok := obj.(runtime.Unstructured); ok {
		value = u.UnstructuredContent()
	}
	var content map[string]any
	if data, err := json.Marshal(value); err != nil || json.Unmarshal(data, &content) != nil || content == nil {
		return nil, errNotJSON
	}
	unstructured.RemoveNestedField(content, "metadata", "managedFields")
	return content, nil
}

// Decode fills into, a pointer, from decoded JSON. Its error quotes no value.
func Decode(content, into any) error {
	data, err := json.Marshal(content)
	if err != nil {
		return errNotJSON
	}
	return decode.Unmarshal(data, into)
}

// Object returns content in the form in which the kind is used or, if it does not fit
// that, unstructured.
func (k Kind) Object(content map[string]any) reconcilekit.Object {
	obj := k.New()
	if k.list == nil || Decode(content, obj) != nil {
		obj = &unstructured.Unstructured{Object: runtime.DeepCopyJSON(content)}
	}
	obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	return obj
}

// Like returns content as an object of model's Go type.
func Like(model reconcilekit.Object, content map[string]any) (reconcilekit.Object, error) {
	obj, _ := reflect.New(reflect.TypeOf(model).Elem()).Interface().(reconcilekit.Object) // model's own type
	if u, ok := obj.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(runtime.DeepCopyJSON(content))
		return obj, nil
	}
	return obj, Decode(content, obj)
}
