package ctrlkit

import (
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/watched"
)

// memory is what is kept of an owner between passes. Losing it costs requests, and
// nothing else.
type memory struct {
	uid     types.UID
	view    *watched.View
	retryIn atomic.Int64 // the delay of backoff, for the queue's goroutine
	backoff backoff
	slow    bool // see [slowLane]
	events  eventLimits

	written   *unstructured.Unstructured // the answer to the last status write, until the cache has it
	writtenAt time.Time
	sent      atomic.Pointer[map[string]any] // that status, until its event has come
}

// newest keeps a pass from starting on the status before the last one that we wrote.
func (m *memory) newest(cached *unstructured.Unstructured) *unstructured.Unstructured {
	if m.written != nil && watched.Version(m.written.GetResourceVersion()) > watched.Version(cached.GetResourceVersion()) {
		return m.written
	}
	m.written = nil
	return cached
}

func (m *memory) endPass() {
	if m.view != nil {
		m.view.EndPass()
	}
}

// memories holds a memory for each owner. A nil one remembers nothing.
type memories struct{ byOwner sync.Map }

func (all *memories) find(owner types.NamespacedName) *memory {
	if all == nil {
		return nil
	}
	found, _ := all.byOwner.Load(owner)
	m, _ := found.(*memory)
	return m
}

func (all *memories) of(owner client.Object, cache *watched.Cache) *memory {
	if all == nil {
		return &memory{}
	}
	key := client.ObjectKeyFromObject(owner)
	m := all.find(key)
	if m == nil || m.uid != owner.GetUID() {
		all.forget(key)
		m = &memory{uid: owner.GetUID(), view: cache.View(key)}
		all.byOwner.Store(key, m)
	}
	return m
}

func (all *memories) forget(owner types.NamespacedName) {
	if m := all.find(owner); m != nil {
		m.endPass() // one that read nothing
		all.byOwner.Delete(owner)
	}
}

// isNews is false for the event of our own status write. It goes by content, since the
// event can come before the answer that has its resourceVersion.
func (all *memories) isNews(e event.UpdateEvent) bool {
	old, _ := e.ObjectOld.(*unstructured.Unstructured)
	current, _ := e.ObjectNew.(*unstructured.Unstructured)
	m := all.find(client.ObjectKeyFromObject(e.ObjectNew))
	if m == nil || old == nil || current == nil {
		return true
	}
	sent := m.sent.Load()
	ours := sent != nil && reflect.DeepEqual(*sent, statusOf(current.Object)) && m.sent.CompareAndSwap(sent, nil)
	return !ours || !reflect.DeepEqual(apartFromStatus(old), apartFromStatus(current))
}

func apartFromStatus(obj *unstructured.Unstructured) map[string]any {
	metadata, _ := obj.Object["metadata"].(map[string]any)
	rest := without(obj.Object, "status")
	rest["metadata"] = without(metadata, "resourceVersion", "managedFields")
	return rest
}

// without returns a shallow copy that is never nil.
func without(fields map[string]any, keys ...string) map[string]any {
	rest := make(map[string]any, len(fields))
	maps.Copy(rest, fields)
	for _, key := range keys {
		delete(rest, key)
	}
	return rest
}
