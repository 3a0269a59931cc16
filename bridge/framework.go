package bridge

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/types"
)

// frameworkReader is the shape of controller-runtime's client.Reader.
type frameworkReader[Obj, List, GetOpt, ListOpt any] interface {
	Get(ctx context.Context, key types.NamespacedName, obj Obj, opts ...GetOpt) error
	List(ctx context.Context, list List, opts ...ListOpt) error
}

// frameworkClient is the shape of the part of client.Client that we call.
type frameworkClient[Obj, List, Patch, Status, GetOpt, ListOpt, CreateOpt, UpdateOpt, PatchOpt, DeleteOpt any] interface {
	frameworkReader[Obj, List, GetOpt, ListOpt]
	Create(ctx context.Context, obj Obj, opts ...CreateOpt) error
	Update(ctx context.Context, obj Obj, opts ...UpdateOpt) error
	Patch(ctx context.Context, obj Obj, patch Patch, opts ...PatchOpt) error
	Delete(ctx context.Context, obj Obj, opts ...DeleteOpt) error
	Status() Status
}

// rawPatch has the shape of client.Patch.
type rawPatch[Obj any] struct {
	kind types.PatchType
	data []byte
}

func (p rawPatch[Obj]) Type() types.PatchType    { return p.kind }
func (p rawPatch[Obj]) Data(Obj) ([]byte, error) { return p.data, nil }

// optionMaker returns a function that fills a new Options struct, such as
// client.ListOptions, and returns it as the Option that it also is.
//
// A constraint cannot name a struct's fields, so they are set by reflection.
// Fields is a struct of ours that declares them; that Options has each one, with
// the same type, is checked here and not on every call.
func optionMaker[Option, Options, Fields any]() (func(Fields) Option, error) {
	theirs, ours := reflect.TypeFor[Options](), reflect.TypeFor[Fields]()
	if _, ok := any(new(Options)).(Option); !ok || theirs.Kind() != reflect.Struct {
		return nil, fmt.Errorf("bridge: *%v is not a struct that implements %v", theirs, reflect.TypeFor[Option]())
	}
	positions := make([]int, ours.NumField())
	for i := range positions {
		want := ours.Field(i)
		have, ok := theirs.FieldByName(want.Name)
		if !ok || have.Type != want.Type || len(have.Index) != 1 {
			return nil, fmt.Errorf("bridge: %v has no field %s of type %v", theirs, want.Name, want.Type)
		}
		positions[i] = have.Index[0]
	}
	return func(fields Fields) Option {
		options := new(Options)
		to, from := reflect.ValueOf(options).Elem(), reflect.ValueOf(fields)
		for i, position := range positions {
			to.Field(position).Set(from.Field(i))
		}
		option, _ := any(options).(Option)
		return option
	}, nil
}

// as returns v as the framework's own type T. An object must be a pointer to a
// struct, because the server's answer is decoded into it.
func as[T any](v any) (T, error) {
	converted, ok := v.(T)
	if p := reflect.ValueOf(v); !ok || p.Kind() != reflect.Pointer || p.IsNil() {
		return converted, fmt.Errorf("bridge: want a non-nil pointer that implements %v, got %T", reflect.TypeFor[T](), v)
	}
	return converted, nil
}

var errNoClient = errors.New("bridge: no client: pass a non-nil one to NewClient or NewReader")
