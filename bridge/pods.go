package bridge

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
)

// EvictPod deletes pod if its disruption budgets allow, and otherwise returns
// TooManyRequests. The UID and resourceVersion of pod, where set, are preconditions.
// It needs the right to create pods/eviction, and returns [errors.ErrUnsupported] if
// the wrapped client has no method SubResource.
func (c *Client) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	return c.do(ctx, c.evict, pod)
}

// ResizePod sends a strategic merge patch to the resize subresource of pod, and
// replaces pod with what the server stored. It needs the right to patch pods/resize,
// and returns [errors.ErrUnsupported] if the wrapped client has no method SubResource.
func (c *Client) ResizePod(ctx context.Context, pod *corev1.Pod, patch []byte) error {
	return c.do(ctx, func(ctx context.Context, obj reconcilekit.Object) error { return c.resize(patch)(ctx, obj) }, pod)
}

func evictor[Obj reconcilekit.Object](client any) write {
	return erase(func(ctx context.Context, pod Obj) error {
		eviction := &policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.GetNamespace(), Name: pod.GetName()},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: deleteFieldsOf(pod).Preconditions},
		}
		return invoke(subresource(client, "eviction").MethodByName("Create"), ctx, pod, eviction)
	})
}

func resizer[Obj any](client any) func(patch []byte) write {
	return func(patch []byte) write {
		return erase(func(ctx context.Context, pod Obj) error {
			return invoke(subresource(client, "resize").MethodByName("Patch"), ctx, pod, rawPatch[Obj]{types.StrategicMergePatchType, patch})
		})
	}
}

// subresource calls client.Client's method SubResource, or returns a value without methods.
// It is not in frameworkClient, so that a client which lacks it still fits there.
func subresource(client any, name string) reflect.Value {
	method := reflect.ValueOf(client).MethodByName("SubResource")
	if in, ok := arguments(method, name); ok {
		if found := method.Call(in)[0].Interface(); found != nil {
			return reflect.ValueOf(found)
		}
	}
	return reflect.ValueOf(struct{}{})
}

// invoke calls a method that returns an error, with none of its options.
func invoke(method reflect.Value, args ...any) error {
	in, ok := arguments(method, args...)
	if !ok || method.Type().Out(0) != reflect.TypeFor[error]() {
		return fmt.Errorf("bridge: the client has no method SubResource like controller-runtime's: %w", errors.ErrUnsupported)
	}
	err, _ := method.Call(in)[0].Interface().(error)
	return err
}

// arguments reports whether method exists, takes args and has one result.
func arguments(method reflect.Value, args ...any) (in []reflect.Value, ok bool) {
	if !method.IsValid() {
		return nil, false
	}
	signature, required := method.Type(), method.Type().NumIn()
	if signature.IsVariadic() {
		required--
	}
	if required != len(args) || signature.NumOut() != 1 {
		return nil, false
	}
	for i, arg := range args {
		if arg == nil || !reflect.TypeOf(arg).AssignableTo(signature.In(i)) {
			return nil, false
		}
		in = append(in, reflect.ValueOf(arg))
	}
	return in, true
}
