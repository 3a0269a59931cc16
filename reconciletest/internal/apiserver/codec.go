package apiserver

import (
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

func (k *Kind) newTyped() Object {
	return reflect.New(k.goType).Interface().(Object)
}

// receive copies obj into its stored form by way of a wire format, which loses
// what a real trip loses: fractions of seconds, and empty against nil. Protobuf
// is several times cheaper than JSON, so it is used where it can be.
func (k *Kind) receive(obj Object) (Object, error) {
	if k.Version == "" {
		return nil, fmt.Errorf("the kind of %T is unknown: set its TypeMeta, or call AddScheme", obj)
	}
	_, holdsJSON := obj.(*appsv1.ControllerRevision)
	if reflect.TypeOf(obj).Elem() == k.goType && !holdsJSON {
		return k.roundTrip(Clone(obj))
	}
	data, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	return k.decode(data)
}

// decode turns JSON into the stored form.
func (k *Kind) decode(data []byte) (Object, error) {
	var obj Object
	var err error
	if k.goType == nil {
		obj, err = k.decodeCustom(data)
	} else {
		obj, err = k.decodeBuiltin(data)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("not a well-formed %s: %v", k.Kind, err))
	}
	return obj, nil
}

func (k *Kind) decodeBuiltin(data []byte) (Object, error) {
	obj := k.newTyped()
	if err := json.Unmarshal(data, obj); err != nil {
		return nil, err
	}
	return k.roundTrip(obj)
}

// roundTrip must own obj: encoding a Quantity stores its text in it. For the same
// reason the result is encoded once here, before other goroutines can see it.
func (k *Kind) roundTrip(obj Object) (Object, error) {
	stored := k.newTyped()
	if err := stored.(builtin.Message).Unmarshal(builtin.Wire(obj.(builtin.Message))); err != nil {
		return nil, err
	}
	builtin.Wire(stored.(builtin.Message))
	return stored, nil
}

// decodeCustom keeps every field but those of the metadata, which has a schema
// whatever the kind.
func (k *Kind) decodeCustom(data []byte) (Object, error) {
	obj := &unstructured.Unstructured{}
	if err := json.Unmarshal(data, &obj.Object); err != nil {
		return nil, err
	}
	obj.SetGroupVersionKind(k.GroupVersionKind)
	var typed metav1.PartialObjectMetadata
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &typed); err != nil {
		return nil, fmt.Errorf("metadata: %w", err)
	}
	metadata, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&typed.ObjectMeta)
	obj.Object["metadata"] = metadata
	return obj, err
}

// encode returns a stored object as JSON, in the version of k.
func (k *Kind) encode(stored Object) ([]byte, error) {
	if u, custom := stored.(*unstructured.Unstructured); custom {
		u = shallowCopy(u)
		u.SetGroupVersionKind(k.GroupVersionKind)
		return json.Marshal(u.Object)
	}
	stored = Clone(stored)
	stored.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	return json.Marshal(stored)
}

// Content returns a stored object as unstructured data of the caller's own.
func (k *Kind) Content(stored Object) (*unstructured.Unstructured, error) {
	if set, ok := stored.(*appsv1.StatefulSet); ok {
		// In JSON, and only there, the real server gives claim templates a TypeMeta.
		set = set.DeepCopy()
		for i := range set.Spec.VolumeClaimTemplates {
			set.Spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		}
		stored = set
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(stored)
	if err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{Object: content}
	if k.goType == nil {
		obj = obj.DeepCopy()
	}
	obj.SetGroupVersionKind(k.GroupVersionKind)
	return obj, nil
}
