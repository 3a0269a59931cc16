package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// These types have the shapes of controller-runtime's, which this module must not
// import. The example module runs the bridge against the real ones.
type (
	object interface {
		metav1.Object
		runtime.Object
	}
	objectList interface {
		metav1.ListInterface
		runtime.Object
	}
	patch interface {
		Type() types.PatchType
		Data(obj object) ([]byte, error)
	}

	getOption    interface{ ApplyToGet() }
	createOption interface{ ApplyToCreate() }
	updateOption interface{ ApplyToUpdate() }
	patchOption  interface{ ApplyToPatch() }
	statusOption interface{ ApplyToSubResourceUpdate() }
	listOption   interface{ ApplyToList(*listOptions) }
	deleteOption interface{ ApplyToDelete(*deleteOptions) }

	listOptions struct {
		LabelSelector labels.Selector
		Limit         int64
		Namespace     string
	}
	deleteOptions struct {
		GracePeriodSeconds *int64
		Preconditions      *metav1.Preconditions
		PropagationPolicy  *metav1.DeletionPropagation
	}

	statusWriter interface {
		Update(ctx context.Context, obj object, opts ...statusOption) error
	}
	reader interface {
		Get(ctx context.Context, key types.NamespacedName, obj object, opts ...getOption) error
		List(ctx context.Context, list objectList, opts ...listOption) error
	}
	client interface {
		reader
		Create(ctx context.Context, obj object, opts ...createOption) error
		Update(ctx context.Context, obj object, opts ...updateOption) error
		Patch(ctx context.Context, obj object, patch patch, opts ...patchOption) error
		Delete(ctx context.Context, obj object, opts ...deleteOption) error
		Status() statusWriter
	}
)

func (o *listOptions) ApplyToList(to *listOptions)       { *to = *o }
func (o *deleteOptions) ApplyToDelete(to *deleteOptions) { *to = *o }

// server logs the calls that reach it and answers each by decoding reply into
// the object without clearing it first, as some clients do.
type server struct {
	reply string
	err   error
	calls []string
}

func (s *server) answer(into runtime.Object, format string, args ...any) error {
	s.calls = append(s.calls, fmt.Sprintf(format, args...))
	if s.reply != "" {
		if err := json.Unmarshal([]byte(s.reply), into); err != nil {
			return err
		}
	}
	return s.err
}

func kindOf(obj runtime.Object) string {
	if kind := obj.GetObjectKind().GroupVersionKind().Kind; kind != "" {
		return kind
	}
	return fmt.Sprintf("%T", obj)
}

func (s *server) Get(_ context.Context, key types.NamespacedName, obj object, _ ...getOption) error {
	return s.answer(obj, "get %s %s", kindOf(obj), key)
}

func (s *server) List(_ context.Context, list objectList, opts ...listOption) error {
	var o listOptions
	for _, opt := range opts {
		opt.ApplyToList(&o)
	}
	return s.answer(list, "list %s in %q matching %q", kindOf(list), o.Namespace, o.LabelSelector)
}

func (s *server) Create(_ context.Context, obj object, _ ...createOption) error {
	return s.answer(obj, "create %s", obj.GetName())
}

func (s *server) Update(_ context.Context, obj object, _ ...updateOption) error {
	return s.answer(obj, "update %s", obj.GetName())
}

func (s *server) Patch(_ context.Context, obj object, p patch, _ ...patchOption) error {
	data, err := p.Data(obj)
	if err != nil {
		return err
	}
	return s.answer(obj, "patch %s with %s %s", obj.GetName(), p.Type(), data)
}

func (s *server) Delete(_ context.Context, obj object, opts ...deleteOption) error {
	var o deleteOptions
	for _, opt := range opts {
		opt.ApplyToDelete(&o)
	}
	return s.answer(obj, "delete %s in %s if uid=%s version=%s", obj.GetName(), ptr.Deref(o.PropagationPolicy, "default"),
		ptr.Deref(o.Preconditions.UID, "any"), ptr.Deref(o.Preconditions.ResourceVersion, "any"))
}

func (s *server) Status() statusWriter { return serverStatus{s} }

type serverStatus struct{ *server }

func (s serverStatus) Update(_ context.Context, obj object, _ ...statusOption) error {
	return s.answer(obj, "update status of %s", obj.GetName())
}

// events has the shape of an events.k8s.io recorder.
type events func(eventtype, reason, action, note string)

func (e events) Eventf(_, _ runtime.Object, eventtype, reason, action, note string, args ...any) {
	e(eventtype, reason, action, fmt.Sprintf(note, args...))
}
