package apiserver

import (
	"errors"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// admit applies defaults and webhooks, and defaults again to what those added.
func (s *Server) admit(req Request, next, old Object) (Object, error) {
	builtin.Default(next, old)
	s.mu.Lock()
	webhooks := s.webhooks
	s.mu.Unlock()
	if len(webhooks) == 0 {
		return next, nil
	}
	var oldCopy Object
	if old != nil {
		oldCopy = Clone(old)
	}
	for _, hook := range webhooks {
		if err := hook(next, oldCopy); err != nil {
			return nil, req.denied(err)
		}
	}
	if KeyOf(next) != req.Key {
		return nil, apierrors.NewBadRequest("a webhook changed metadata.name or metadata.namespace")
	}
	// The copy keeps the store apart from anything that a webhook holds on to.
	next, err := req.Kind.receive(next)
	if err != nil {
		return nil, err
	}
	builtin.Default(next, old)
	return next, nil
}

func (s *Server) storageClasses() []*storagev1.StorageClass {
	return AllOf[*storagev1.StorageClass](s, schema.GroupKind{Group: storagev1.GroupName, Kind: "StorageClass"})
}

// AllOf returns the current objects of a kind as their stored type. They must not be modified.
func AllOf[T Object](s *Server, kind schema.GroupKind) []T {
	all := s.All(kind, Latest)
	typed := make([]T, len(all))
	for i, obj := range all {
		typed[i] = obj.(T)
	}
	return typed
}

func (r Request) denied(err error) error {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return err
	}
	return apierrors.NewForbidden(r.Kind.resource(), r.Key.Name, err)
}

func (r Request) invalid(errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(r.Kind.GroupKind(), r.Key.Name, errs)
}
