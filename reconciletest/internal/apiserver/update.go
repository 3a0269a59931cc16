package apiserver

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// Update replaces the stored object with a copy of obj, or only its status if
// verb is [UpdateStatus], and returns the result.
func (s *Server) Update(req Request, verb string, obj Object) (Object, error) {
	return s.modify(req, verb, func(old Object) (Object, error) {
		if err := req.checkUID(obj.GetUID(), old); err != nil {
			return nil, err
		}
		next, err := req.Kind.receive(obj)
		if err != nil {
			return nil, err
		}
		return s.prepareUpdate(req, verb, next, old)
	})
}

// Replace stores next, which the server takes over, in place of old, with no
// defaults or checks. It reports false if old is no longer what is stored.
func (s *Server) Replace(by, verb string, old, next Object) bool {
	req := s.RequestFor(by, old)
	req.Manager = by
	// Like the real server, it does not refuse a controller's write over its managedFields.
	_ = s.track(req, verb, next, old)
	return s.commit(req, verb, old, next)
}

// modify stores what change makes of the current object, and tries again if
// another write came between. Change returns old itself to change nothing.
func (s *Server) modify(req Request, verb string, change func(old Object) (Object, error)) (Object, error) {
	for {
		old := s.Lookup(req.Kind.GroupKind(), req.Key, Latest)
		if old == nil || isStatus(verb) && !req.Kind.hasStatus {
			err := req.notFound()
			s.report(req, verb, old, old, err)
			return nil, err
		}
		next, err := change(old)
		if err != nil || next == old {
			s.report(req, verb, old, old, err)
			return old, err
		}
		if s.commit(req, verb, old, next) {
			return next, nil
		}
	}
}

// commit stores next, or removes the object if nothing holds up its deletion.
func (s *Server) commit(req Request, verb string, old, next Object) bool {
	if next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0 && ptr.Deref(next.GetDeletionGracePeriodSeconds(), 0) == 0 {
		next = nil
	}
	if !s.swap(req, old, next) {
		return false
	}
	s.report(req, verb, old, next, nil)
	return true
}

func (s *Server) report(req Request, verb string, old, next Object, err error) {
	if !req.DryRun {
		s.notify(Event{Request: req, Verb: verb, Time: s.clock.Now(), Old: old, New: next, Err: err})
	}
}

func (s *Server) prepareUpdate(req Request, verb string, next, old Object) (Object, error) {
	kind := req.Kind
	if err := req.checkVersion(next.GetResourceVersion(), old); err != nil {
		return nil, err
	}
	if kind.goType == nil && next.GetResourceVersion() == "" {
		return nil, req.invalid(field.ErrorList{field.Required(field.NewPath("metadata", "resourceVersion"), "must be specified for an update")})
	}
	next.SetNamespace(req.Key.Namespace)
	if err := s.track(req, verb, next, old); err != nil {
		return nil, err
	}
	if isResize(verb) {
		next = builtin.OnlyResize(next.(*corev1.Pod), old.(*corev1.Pod))
	}
	if isStatus(verb) {
		sent := next
		if next = onlyStatus(sent, old); s.managesFields() != nil {
			next.SetManagedFields(sent.GetManagedFields())
		}
	} else {
		var err error
		if next, err = s.admit(req, next, old); err != nil {
			return nil, err
		}
		if kind.hasStatus {
			setStatus(next, old)
		}
	}
	keepServerFields(next, old)
	if req.Admit != nil {
		if err := req.Admit(next); err != nil {
			return nil, err
		}
	}
	if equal(next, old) || onlyRestamped(next, old) {
		return old, nil
	}
	if kind.hasGeneration && !isStatus(verb) && isNewGeneration(next, old) {
		next.SetGeneration(old.GetGeneration() + 1)
	}
	return next, s.validateUpdate(req, verb, next, old)
}

func keepServerFields(next, old Object) {
	// The versions of a custom kind differ in name only.
	next.GetObjectKind().SetGroupVersionKind(old.GetObjectKind().GroupVersionKind())
	next.SetResourceVersion(old.GetResourceVersion())
	next.SetGeneration(old.GetGeneration())
	next.SetCreationTimestamp(old.GetCreationTimestamp())
	if next.GetUID() == "" {
		next.SetUID(old.GetUID())
	}
	if old.GetDeletionTimestamp() != nil {
		next.SetDeletionTimestamp(old.GetDeletionTimestamp())
		next.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	}
}

func (s *Server) validateUpdate(req Request, verb string, next, old Object) error {
	errs := flaws(verb, next, old)
	if len(errs) > 0 {
		// A seed may be only a sketch, such as a pod without containers. What it
		// lacked from the start is not the fault of this write.
		for _, inherited := range flaws(verb, old, old) {
			errs = slices.DeleteFunc(errs, func(err *field.Error) bool { return err.Error() == inherited.Error() })
		}
	}
	if len(errs) > 0 {
		return req.invalid(errs)
	}
	if err := builtin.CheckExpansion(next, old, s.storageClasses); err != nil {
		return req.denied(err)
	}
	return nil
}

func flaws(verb string, next, old Object) field.ErrorList {
	metadata := field.NewPath("metadata")
	errs := validation.ValidateObjectMetaAccessorUpdate(next, old, metadata)
	errs = append(errs, validation.ValidateFinalizers(next.GetFinalizers(), metadata.Child("finalizers"))...)
	if isResize(verb) {
		errs = append(errs, builtin.ValidateResize(next.(*corev1.Pod), old.(*corev1.Pod))...)
	} else if !isStatus(verb) {
		errs = append(errs, builtin.Validate(next, old)...)
	}
	return errs
}

func (r Request) checkUID(uid types.UID, stored Object) error {
	if uid == "" || uid == stored.GetUID() {
		return nil
	}
	return apierrors.NewConflict(r.Kind.resource(), r.Key.Name,
		fmt.Errorf("the request is for UID %s, but the object has UID %s", uid, stored.GetUID()))
}

func (r Request) checkVersion(resourceVersion string, stored Object) error {
	if resourceVersion == "" || resourceVersion == stored.GetResourceVersion() {
		return nil
	}
	return apierrors.NewConflict(r.Kind.resource(), r.Key.Name, errors.New("the object has been modified since it was read"))
}
