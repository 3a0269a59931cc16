package rgdconditions

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// registrations remembers for whom this process registered each resource, so that
// deleting a definition that wanted another's kind does not stop that one's controller.
// It is lost in a restart together with the registrations that it describes.
type registrations struct {
	controller DynamicController

	mu         sync.Mutex
	byResource map[schema.GroupVersionResource]registrant
}

type registrant struct {
	definition string
	uid        types.UID
	revision   int64
	hash       string
	running    bool // Register succeeded, with a graph
}

// A keepFunc chooses which of a definition's registrations stay.
type keepFunc func(schema.GroupVersionResource, types.UID) bool

func keepNone(schema.GroupVersionResource, types.UID) bool { return false }

func keepUID(uid types.UID) keepFunc {
	return func(_ schema.GroupVersionResource, registered types.UID) bool { return registered == uid }
}

func keepCRDs(names crdNames) keepFunc {
	return func(r schema.GroupVersionResource, _ types.UID) bool { return names.Has(r.GroupResource().String()) }
}

// register serves resource, in place of any other version of it.
func (s *registrations) register(ctx context.Context, uid types.UID, resource schema.GroupVersionResource, with Registration) error {
	// Recorded first, since a call that fails may yet have started something.
	owner := registrant{definition: with.Definition, uid: uid, revision: with.Serving.Revision, hash: with.Serving.Hash}
	s.record(resource, owner)
	if err := s.controller.Register(ctx, resource, with); err != nil {
		return fmt.Errorf("starting the controller of %s: %w", resource.GroupResource(), err)
	}
	owner.running = with.Serving.Graph != nil
	s.record(resource, owner)
	return s.deregister(ctx, with.Definition, func(r schema.GroupVersionResource, _ types.UID) bool {
		return r == resource || r.GroupResource() != resource.GroupResource()
	})
}

func (s *registrations) record(resource schema.GroupVersionResource, owner registrant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byResource == nil {
		s.byResource = map[schema.GroupVersionResource]registrant{}
	}
	s.byResource[resource] = owner
}

// isRunning reports whether the resource is served for that definition, from a
// spec with that hash. An empty hash matches any.
func (s *registrations) isRunning(uid types.UID, resource schema.GroupVersionResource, hash string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	owner := s.byResource[resource]
	return owner.running && owner.uid == uid && (hash == "" || owner.hash == hash)
}

func (s *registrations) deregister(ctx context.Context, definition string, keep keepFunc) error {
	for resource, h := range s.ofDefinition(definition) {
		if keep(resource, h.uid) {
			continue
		}
		if err := s.controller.Deregister(ctx, resource); err != nil {
			return fmt.Errorf("stopping the controller of %s: %w", resource.GroupResource(), err)
		}
		s.mu.Lock()
		if s.byResource[resource] == h {
			delete(s.byResource, resource)
		}
		s.mu.Unlock()
	}
	return nil
}

func (s *registrations) ofDefinition(definition string) map[schema.GroupVersionResource]registrant {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := map[schema.GroupVersionResource]registrant{}
	for resource, h := range s.byResource {
		if h.definition == definition {
			found[resource] = h
		}
	}
	return found
}

// isServing reports whether the definition's instances were last given that revision.
func (s *registrations) isServing(definition string, revision int64) bool {
	for _, h := range s.ofDefinition(definition) {
		if h.revision == revision {
			return true
		}
	}
	return false
}

// hasRevision reports whether the definition's instances were given any.
func (s *registrations) hasRevision(definition string) bool {
	for _, h := range s.ofDefinition(definition) {
		if h.hash != "" {
			return true
		}
	}
	return false
}
