package apiserver

import (
	"errors"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// Seed stores a copy of obj as if it had always been there: with defaults, but
// unvalidated, and with whatever server-set fields it already has.
func (s *Server) Seed(obj Object) error {
	kind, err := s.KindOf(obj)
	if err != nil {
		return err
	}
	stored, err := kind.receive(obj)
	if err != nil {
		return err
	}
	key := kind.Address(KeyOf(stored))
	if key.Name == "" {
		return field.Required(field.NewPath("metadata", "name"), "")
	}
	stored.SetNamespace(key.Namespace)
	builtin.Default(stored, nil)
	if stored.GetCreationTimestamp().Time.IsZero() {
		stored.SetCreationTimestamp(s.Now())
	}
	if kind.hasGeneration && stored.GetGeneration() == 0 {
		stored.SetGeneration(1)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slot(kind.GroupKind(), key) != nil {
		return apierrors.NewAlreadyExists(kind.resource(), key.Name)
	}
	// Later resourceVersions must not repeat one that was given.
	given, _ := strconv.ParseInt(stored.GetResourceVersion(), 10, 62)
	s.revision = max(s.revision+1, given)
	if stored.GetResourceVersion() == "" {
		stored.SetResourceVersion(strconv.FormatInt(s.revision, 10))
	}
	s.push(kind, key, stored)
	return nil
}

// Create stores a copy of obj and returns the stored object.
func (s *Server) Create(req Request, obj Object) (Object, error) {
	if req.Key.Name == "" && obj.GetGenerateName() != "" {
		req.Key.Name = s.generateName(req, obj.GetGenerateName())
	}
	next, err := s.prepareCreate(req, Create, obj)
	if err == nil && !s.swap(req, nil, next) {
		err = apierrors.NewAlreadyExists(req.Kind.resource(), req.Key.Name)
	}
	if err != nil {
		existing := s.Lookup(req.Kind.GroupKind(), req.Key, Latest)
		s.report(req, Create, existing, existing, err)
		return nil, err
	}
	s.report(req, Create, nil, next, nil)
	return next, nil
}

func (s *Server) prepareCreate(req Request, verb string, obj Object) (Object, error) {
	kind := req.Kind
	next, err := kind.receive(obj)
	switch {
	case err != nil:
		return nil, err
	case kind.scope == namespaced && req.Key.Namespace == "":
		return nil, apierrors.NewBadRequest("metadata.namespace is required for a " + kind.Kind)
	case next.GetResourceVersion() != "":
		return nil, apierrors.NewInternalError(errors.New("resourceVersion should not be set on objects to be created"))
	}
	next.SetNamespace(req.Key.Namespace)
	next.SetName(req.Key.Name)
	if err := s.track(req, verb, next, nil); err != nil {
		return nil, err
	}
	if next, err = s.admit(req, next, nil); err != nil {
		return nil, err
	}

	next.SetUID("")
	next.SetCreationTimestamp(s.Now())
	next.SetDeletionTimestamp(nil)
	next.SetDeletionGracePeriodSeconds(nil)
	if kind.hasGeneration {
		next.SetGeneration(1)
	}
	// A kubelet registers its Node, status and all, with one create.
	if _, isNode := next.(*corev1.Node); kind.hasStatus && !isNode {
		setStatus(next, nil)
	}
	builtin.Initialize(next, s.storageClasses)

	errs := validation.ValidateObjectMetaAccessor(next, req.Key.Namespace != "", builtin.NameRule(next), field.NewPath("metadata"))
	return next, req.invalid(append(errs, builtin.Validate(next, nil)...))
}

type namePrefix struct {
	kind              schema.GroupKind
	namespace, prefix string
}

// generateName counts where the real server draws lots, so that a history replays.
// Each prefix has its own count, so that a name does not depend on what else was created first.
func (s *Server) generateName(req Request, prefix string) string {
	const (
		alphabet     = "bcdfghjklmnpqrstvwxz2456789"
		suffixLength = 5
		stride       = 7368787 // coprime to the alphabet's length, so names look unordered and do not repeat
	)
	s.mu.Lock()
	defer s.mu.Unlock()
	series := namePrefix{kind: req.Kind.GroupKind(), namespace: req.Key.Namespace, prefix: prefix}
	for count := s.generated[series] + stride; ; count += stride {
		if !req.DryRun {
			s.generated[series] = count
		}
		name := []byte(prefix[:min(len(prefix), 63-suffixLength)])
		for i, n := 0, count; i < suffixLength; i, n = i+1, n/uint64(len(alphabet)) {
			name = append(name, alphabet[n%uint64(len(alphabet))])
		}
		if req.Key.Name = string(name); s.slot(req.Kind.GroupKind(), req.Key) == nil {
			return req.Key.Name
		}
	}
}
