// Package watched is a cache that watches what is read through it, and wakes
// each reader when something that it read changes.
//
// A manager's cache cannot do this job. Its filters are fixed before any pass has
// shown what is needed, its label lists scan the namespace, and a read for which a
// right is missing hangs.
package watched

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxFilters bounds the watches of a kind, should label keys come from users' specs.
const maxFilters = 8

// Config is what a [Cache] works with.
type Config struct {
	// Server lists and watches.
	Server client.WithWatch
	// PerNamespace watches each namespace that is read, and not the whole cluster.
	PerNamespace bool
	// Wake is called for an owner that read something that has now changed.
	Wake func(owner types.NamespacedName)
}

// Cache holds the watches of one controller. It is safe for concurrent use.
type Cache struct {
	ctx      context.Context
	config   Config
	readers  subscriptions
	patience patience

	mu     sync.Mutex
	stores map[scope][]*store
}

// New returns an empty cache, whose watches end with ctx.
func New(ctx context.Context, config Config) *Cache {
	return &Cache{ctx: ctx, config: config, patience: defaultPatience, stores: map[scope][]*store{}}
}

// form is how a store holds its objects.
type form int

const (
	typed form = iota
	untyped
	namesOnly
)

// scope is what a watch covers before its label filter.
type scope struct {
	kind      schema.GroupVersionKind
	form      form
	namespace string
}

func (c *Cache) scopeOf(kind schema.GroupVersionKind, f form, namespace string) scope {
	if !c.config.PerNamespace {
		namespace = ""
	}
	return scope{kind, f, namespace}
}

// running returns the stores that a scope has so far.
func (c *Cache) running(s scope) []*store {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.stores[s]), func(s *store) bool { return !s.current() })
}

// covering returns a store of all the objects that have every one of the label keys.
func (c *Cache) covering(ctx context.Context, in scope, keys []string) (*store, error) {
	s := c.findOrStart(in, keys)
	ctx, cancel := context.WithTimeout(ctx, firstListTimeout)
	defer cancel()
	select {
	case <-s.started:
		return s, s.failure()
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the first list of %s: %w", in.kind.Kind, ctx.Err())
	}
}

func (c *Cache) findOrStart(in scope, keys []string) *store {
	c.mu.Lock()
	defer c.mu.Unlock()
	stores := slices.DeleteFunc(c.stores[in], func(s *store) bool { return s.failedBefore(time.Now().Add(-restartAfter)) })
	c.stores[in] = stores
	for _, s := range stores {
		if !slices.ContainsFunc(s.filter, func(key string) bool { return !slices.Contains(keys, key) }) {
			return s
		}
	}
	if len(stores) >= maxFilters {
		keys = nil
	}
	s := newStore(in, keys, func(obj client.Object) { c.wake(c.readers.of(in.kind.GroupKind(), obj)) })
	c.stores[in] = append(stores, s)
	go c.feed(s)
	return s
}

func (c *Cache) wake(owners []types.NamespacedName) {
	for _, owner := range owners {
		c.config.Wake(owner)
	}
}
