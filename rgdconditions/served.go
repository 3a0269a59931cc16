package rgdconditions

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// servedKinds remembers for whom this process registered each resource, so that
// deleting a definition that lost a fight over a kind does not stop the winner.
// It is lost in a restart together with the registrations that it describes.
type servedKinds struct {
	controller DynamicController

	mu      sync.Mutex
	holders map[schema.GroupVersionResource]holder
}

type holder struct {
	definition string
	uid        types.UID
	revision   int64
}

// A spare chooses which of a definition's registrations stay.
type spare func(schema.GroupVersionResource, types.UID) bool

func nothing(schema.GroupVersionResource, types.UID) bool { return false }

func heldBy(uid types.UID) spare {
	return func(_ schema.GroupVersionResource, held types.UID) bool { return held == uid }
}

// register makes resource the only one that the definition serves.
func (s *servedKinds) register(ctx context.Context, uid types.UID, resource schema.GroupVersionResource, with Registration) error {
	// Noted first, since a call that fails may yet have started something.
	s.mu.Lock()
	if s.holders == nil {
		s.holders = map[schema.GroupVersionResource]holder{}
	}
	s.holders[resource] = holder{with.Definition, uid, with.Serving.Revision}
	s.mu.Unlock()

	if err := s.controller.Register(ctx, resource, with); err != nil {
		return fmt.Errorf("starting the controller of %s: %w", resource.GroupResource(), err)
	}
	return s.release(ctx, with.Definition, func(r schema.GroupVersionResource, _ types.UID) bool { return r == resource })
}

func (s *servedKinds) release(ctx context.Context, definition string, keep spare) error {
	for resource, h := range s.of(definition) {
		if keep(resource, h.uid) {
			continue
		}
		if err := s.controller.Deregister(ctx, resource); err != nil {
			return fmt.Errorf("stopping the controller of %s: %w", resource.GroupResource(), err)
		}
		s.mu.Lock()
		if s.holders[resource] == h {
			delete(s.holders, resource)
		}
		s.mu.Unlock()
	}
	return nil
}

func (s *servedKinds) of(definition string) map[schema.GroupVersionResource]holder {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := map[schema.GroupVersionResource]holder{}
	for resource, h := range s.holders {
		if h.definition == definition {
			held[resource] = h
		}
	}
	return held
}

// follows reports whether the definition's instances were last given that revision.
func (s *servedKinds) follows(definition string, revision int64) bool {
	for _, h := range s.of(definition) {
		if h.revision == revision {
			return true
		}
	}
	return false
}
