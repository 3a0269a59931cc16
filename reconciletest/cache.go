package reconciletest

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
)

// A cache plays a process's informers, one for each kind. Like them, it can fall
// behind but never goes back.
type cache struct {
	server *apiserver.Server

	mu     sync.Mutex
	synced int64                      // every kind has reached this revision
	seen   map[schema.GroupKind]int64 // the revision of the last read
	held   map[schema.GroupKind]int   // for how many more passes
}

func newCache(server *apiserver.Server) *cache {
	return &cache{server: server, synced: server.Revision(), seen: map[schema.GroupKind]int64{}, held: map[schema.GroupKind]int{}}
}

// read returns the revision from which to serve a read.
func (c *cache) read(kind schema.GroupKind) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, held := c.held[kind]; !held {
		c.seen[kind] = c.server.Revision()
	}
	return max(c.seen[kind], c.synced)
}

func (c *cache) hasNews(kind schema.GroupKind) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.server.LastChange(kind) > max(c.seen[kind], c.synced)
}

func (c *cache) hold(kind schema.GroupKind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held[kind] = lagPasses
}

func (c *cache) lagging() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.held) > 0
}

func (c *cache) beginPass() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for kind := range c.held {
		if c.held[kind]--; c.held[kind] < 0 {
			delete(c.held, kind)
		}
	}
}

// catchUp is for a quiet cluster, where no informer stays behind.
func (c *cache) catchUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.synced = c.server.Revision()
}
