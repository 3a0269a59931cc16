package apiserver

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// A FieldWrite is a write as a [FieldManager] sees it. The package above documents its fields.
type FieldWrite struct {
	Manager, Subresource string
	Apply, Force         bool
	HasStatus            bool
	Live, Sent, CRD      *unstructured.Unstructured
	Time                 metav1.Time
}

// A FieldManager returns the object that a write makes, with its managedFields.
type FieldManager func(FieldWrite) (*unstructured.Unstructured, error)

// ManageFields has the server keep managedFields from now on.
func (s *Server) ManageFields(manage FieldManager) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fieldManager = manage
}

func (s *Server) managesFields() FieldManager {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fieldManager
}

// subresource returns what follows the first word of a verb such as "patch status".
func subresource(verb string) string {
	_, name, _ := strings.Cut(verb, " ")
	return name
}

func isStatus(verb string) bool { return subresource(verb) == "status" }

func isResize(verb string) bool { return subresource(verb) == "resize" }

func isApply(verb string) bool { return strings.HasPrefix(verb, Apply) }

// Apply merges config into the stored object, or creates the object from it.
func (s *Server) Apply(req Request, verb string, config *unstructured.Unstructured, force bool) (Object, error) {
	merge := func(old Object) (Object, error) {
		if s.managesFields() == nil {
			return nil, fmt.Errorf("server-side apply needs a field manager, such as that of ctrltest: %w", errors.ErrUnsupported)
		}
		merged, err := s.askFieldManager(req, old, FieldWrite{Subresource: subresource(verb), Apply: true, Force: force, Sent: config.DeepCopy()})
		if err != nil {
			return nil, err
		}
		return req.Kind.receive(merged)
	}
	for verb == Apply && s.Lookup(req.Kind.GroupKind(), req.Key, Latest) == nil {
		next, err := merge(nil)
		if err == nil {
			err = req.checkUID(config.GetUID(), &metav1.PartialObjectMetadata{})
		}
		if err == nil {
			next.SetResourceVersion("")
			next, err = s.prepareCreate(req, verb, next)
		}
		if err != nil {
			s.report(req, verb, nil, nil, err)
			return nil, err
		}
		if s.swap(req, nil, next) {
			s.report(req, verb, nil, next, nil)
			return next, nil
		}
	}
	return s.modify(req, verb, func(old Object) (Object, error) {
		next, err := merge(old)
		if err != nil {
			return nil, err
		}
		return s.prepareUpdate(req, verb, next, old)
	})
}

// track gives the writer the fields that next changes. As on the real server, those
// include defaults but not what webhooks add, and an object that has no managedFields
// gets none until it is applied.
func (s *Server) track(req Request, verb string, next, old Object) error {
	if s.managesFields() == nil || req.Manager == "" || isApply(verb) ||
		old != nil && len(old.GetManagedFields())+len(next.GetManagedFields()) == 0 {
		return nil
	}
	sent := Clone(next)
	builtin.Default(sent, old)
	content, err := req.Kind.Content(sent)
	if err != nil {
		return err
	}
	if content, err = s.askFieldManager(req, old, FieldWrite{Subresource: subresource(verb), Sent: content}); err != nil {
		return err
	}
	next.SetManagedFields(content.GetManagedFields())
	return nil
}

func (s *Server) askFieldManager(req Request, old Object, w FieldWrite) (*unstructured.Unstructured, error) {
	if old == nil {
		if old = (&unstructured.Unstructured{Object: map[string]any{}}); req.Kind.goType != nil {
			old = req.Kind.newTyped()
		}
	}
	var err error
	if w.Live, err = req.Kind.Content(old); err != nil {
		return nil, err
	}
	w.Manager, w.HasStatus, w.Time = cmp.Or(req.Manager, req.By), req.Kind.hasStatus, s.Now()
	w.CRD = (*unstructured.Unstructured)(s.definitionOf(req.Kind.GroupKind()))
	result, err := s.managesFields()(w)
	if status := apierrors.APIStatus(nil); err != nil && !errors.As(err, &status) {
		return nil, failure(http.StatusInternalServerError, metav1.StatusReasonUnknown, err.Error())
	}
	return result, err
}

// onlyRestamped reports whether next is old but for the times in its managedFields,
// which alone do not make a write.
func onlyRestamped(next, old Object) bool {
	entries, before := next.GetManagedFields(), old.GetManagedFields()
	if len(entries) == 0 || len(entries) != len(before) {
		return false
	}
	for _, entry := range entries {
		if !slices.ContainsFunc(before, func(other metav1.ManagedFieldsEntry) bool {
			other.Time = entry.Time
			return reflect.DeepEqual(entry, other)
		}) {
			return false
		}
	}
	next = Clone(next)
	next.SetManagedFields(before)
	return equal(next, old)
}
