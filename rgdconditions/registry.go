package rgdconditions

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// RevisionState says how far the compiling of a revision has come.
type RevisionState string

const (
	// RevisionPending is a revision that is being compiled.
	RevisionPending RevisionState = "Pending"
	// RevisionActive is a revision that has a graph.
	RevisionActive RevisionState = "Active"
	// RevisionFailed is a revision that the builder refused.
	RevisionFailed RevisionState = "Failed"
)

// An Entry is what this process knows of one GraphRevision.
type Entry struct {
	// Definition and Revision are the key: spec.snapshot.name and spec.revision.
	Definition string
	Revision   int64
	// UID is the GraphRevision's. Numbers start again when a definition is
	// recreated, so the reconciler ignores an entry with another UID. Empty
	// matches any.
	UID types.UID
	// Hash is the [SpecHash] of the snapshot.
	Hash string
	// State says which of Graph and Err is set, if either.
	State RevisionState
	// Graph is set if the state is Active, and Err if it is Failed.
	Graph Graph
	Err   error
}

// A Registry holds compiled revisions in memory. A [Compiler] fills it. The zero
// value is empty and ready, and it is safe for concurrent use.
type Registry struct {
	mu      sync.RWMutex
	entries map[string]map[int64]Entry
}

// Get returns the entry of a definition's revision.
func (r *Registry) Get(definition string, revision int64) (Entry, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	entry, ok := r.entries[definition][revision]
	return entry, ok
}

// Put adds an entry, or replaces the one with its key.
func (r *Registry) Put(entry Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil {
		r.entries = map[string]map[int64]Entry{}
	}
	if r.entries[entry.Definition] == nil {
		r.entries[entry.Definition] = map[int64]Entry{}
	}
	r.entries[entry.Definition][entry.Revision] = entry
}

// Delete forgets one revision, if it is there.
func (r *Registry) Delete(definition string, revision int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.entries[definition], revision)
	if len(r.entries[definition]) == 0 {
		delete(r.entries, definition)
	}
}

// DeleteAll forgets every revision of a definition.
func (r *Registry) DeleteAll(definition string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.entries, definition)
}
