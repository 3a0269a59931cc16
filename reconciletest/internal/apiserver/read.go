package apiserver

import (
	"reflect"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// Get copies an object, as it was at a revision, into into.
func (s *Server) Get(req Request, revision int64, into Object) error {
	stored := s.Lookup(req.Kind.GroupKind(), req.Key, revision)
	if stored == nil {
		return req.notFound()
	}
	return s.Deliver(req.Kind, stored, into)
}

// List replaces the items of into with the matching objects of a revision.
func (s *Server) List(req Request, revision int64, selector labels.Selector, into runtime.Object) error {
	revision = min(revision, s.Revision())
	found := slices.DeleteFunc(s.All(req.Kind.GroupKind(), revision), func(obj Object) bool {
		return req.Key.Namespace != "" && obj.GetNamespace() != req.Key.Namespace ||
			selector != nil && !selector.Matches(labels.Set(obj.GetLabels()))
	})
	pointer, err := meta.GetItemsPtr(into)
	if err != nil {
		return err
	}
	target := reflect.ValueOf(pointer).Elem()
	items := reflect.MakeSlice(target.Type(), len(found), len(found))
	for i, stored := range found {
		item := items.Index(i)
		if item.Kind() == reflect.Pointer {
			item.Set(reflect.New(item.Type().Elem()))
		}
		if err := s.Deliver(req.Kind, stored, reflect.Indirect(item).Addr().Interface().(Object)); err != nil {
			return err
		}
	}
	target.Set(items)
	if list, ok := into.(metav1.ListInterface); ok {
		list.SetResourceVersion(strconv.FormatInt(revision, 10))
	}
	return nil
}

func (r Request) notFound() error {
	return apierrors.NewNotFound(r.Kind.resource(), r.Key.Name)
}
