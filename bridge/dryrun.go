package bridge

import (
	"context"
	"errors"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// DryRunCreate asks whether the server would create obj, and changes neither the
// cluster nor obj. A Sync uses it to keep a pod whose successor would be refused. It
// returns [errors.ErrUnsupported] if the wrapped client's options have no DryRun field.
func (c *Client) DryRunCreate(ctx context.Context, obj reconcilekit.Object) error {
	return c.do(ctx, c.dryCreate, copyOf(obj))
}

// DryRunPatch is [Client.DryRunCreate] for a patch. A Sync uses it to keep the
// configuration of a workload whose change would be refused.
func (c *Client) DryRunPatch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	return c.do(ctx, func(ctx context.Context, obj reconcilekit.Object) error { return c.dryPatch(kind, patch)(ctx, obj) }, copyOf(obj))
}

// copyOf leaves a nil object for the call to report.
func copyOf(obj reconcilekit.Object) reconcilekit.Object {
	if _, err := as[reconcilekit.Object](obj); err != nil {
		return obj
	}
	return child.Copy(obj)
}

// dryRunner finds options such as client.CreateOptions as the parameter of the named method of Option.
func dryRunner[Obj, Option any](method string, call func(context.Context, Obj, ...Option) error) write {
	return erase(func(ctx context.Context, obj Obj) error {
		apply, ok := reflect.TypeFor[Option]().MethodByName(method)
		if !ok || apply.Type.NumIn() != 1 || apply.Type.In(0).Kind() != reflect.Pointer || apply.Type.In(0).Elem().Kind() != reflect.Struct {
			return errors.ErrUnsupported
		}
		options := reflect.New(apply.Type.In(0).Elem())
		option, ok := options.Interface().(Option)
		dryRun, _ := options.Elem().Type().FieldByName("DryRun")
		if !ok || len(dryRun.Index) != 1 || dryRun.Type != reflect.TypeFor[[]string]() {
			return errors.ErrUnsupported
		}
		options.Elem().FieldByIndex(dryRun.Index).Set(reflect.ValueOf([]string{metav1.DryRunAll}))
		return call(ctx, obj, option)
	})
}
