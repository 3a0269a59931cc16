package bridge

import (
	"context"
	"errors"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
)

// DryRunCreate asks whether the server would create obj, and changes neither the
// cluster nor obj. A Sync uses it to keep a pod whose successor would be refused. It
// returns [errors.ErrUnsupported] if the wrapped client's options have no DryRun field.
func (c *Client) DryRunCreate(ctx context.Context, obj reconcilekit.Object) error {
	if _, err := as[reconcilekit.Object](obj); err == nil {
		obj, _ = obj.DeepCopyObject().(reconcilekit.Object)
	}
	return c.do(ctx, c.dryRun, obj)
}

// dryRunner finds client.CreateOptions as the parameter of ApplyToCreate.
func dryRunner[Obj, Option any](create func(context.Context, Obj, ...Option) error) write {
	return erase(func(ctx context.Context, obj Obj) error {
		apply, ok := reflect.TypeFor[Option]().MethodByName("ApplyToCreate")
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
		return create(ctx, obj, option)
	})
}
