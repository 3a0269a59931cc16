package apiserver

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Latest is the revision at which a read sees every write.
const Latest int64 = math.MaxInt64

// A table holds every version of every object of a kind, so that a snapshot of
// the cluster is just a revision number.
type table struct {
	gvk      schema.GroupVersionKind
	slots    map[types.NamespacedName]*slot
	ordered  []*slot
	unsorted bool
	changed  int64
}

// A slot is the history of one name.
type slot struct {
	key  types.NamespacedName
	head *version
}

type version struct {
	obj      Object // nil once deleted
	revision int64
	previous *version
}

func (s *slot) at(revision int64) Object {
	if s == nil {
		return nil
	}
	for v := s.head; v != nil; v = v.previous {
		if v.revision <= revision {
			return v.obj
		}
	}
	return nil
}

func (s *Server) slot(kind schema.GroupKind, key types.NamespacedName) *slot {
	if t := s.tables[kind]; t != nil {
		return t.slots[key]
	}
	return nil
}

// Revision counts the changes so far.
func (s *Server) Revision() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.revision
}

// LastChange returns the revision at which an object of the kind last changed.
func (s *Server) LastChange(kind schema.GroupKind) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[kind]; t != nil {
		return t.changed
	}
	return 0
}

// Lookup returns the object stored at a revision, or nil. It must not be modified.
func (s *Server) Lookup(kind schema.GroupKind, key types.NamespacedName, revision int64) Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slot(kind, key).at(revision)
}

// All returns the objects stored at a revision, by namespace and name. They must
// not be modified.
func (s *Server) All(kind schema.GroupKind, revision int64) []Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tables[kind]
	if t == nil {
		return nil
	}
	if t.unsorted {
		slices.SortFunc(t.ordered, func(a, b *slot) int {
			return cmp.Or(cmp.Compare(a.key.Namespace, b.key.Namespace), cmp.Compare(a.key.Name, b.key.Name))
		})
		t.unsorted = false
	}
	objects := make([]Object, 0, len(t.ordered))
	for _, slot := range t.ordered {
		if obj := slot.at(revision); obj != nil {
			objects = append(objects, obj)
		}
	}
	return objects
}

// StoredKinds returns, in order, the kinds of which there has been an object.
func (s *Server) StoredKinds() []schema.GroupKind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Keys(s.tables), func(a, b schema.GroupKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
}

// swap stores next, or deletes if it is nil, provided that old is still what is
// stored. It gives next its resourceVersion, and a UID if it has none. A dry run gets
// only the UID.
func (s *Server) swap(req Request, old, next Object) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := req.Kind.GroupKind()
	if s.slot(kind, req.Key).at(Latest) != old {
		return false
	}
	if req.DryRun {
		if next != nil && next.GetUID() == "" {
			next.SetUID((&slot{key: req.Key}).nextUID(kind))
		}
		return true
	}
	s.revision++
	if next != nil {
		next.SetResourceVersion(strconv.FormatInt(s.revision, 10))
	}
	s.push(req.Kind, req.Key, next)
	return true
}

func (s *Server) push(of *Kind, key types.NamespacedName, obj Object) {
	kind := of.GroupKind()
	t := s.tables[kind]
	if t == nil {
		t = &table{gvk: of.GroupVersionKind, slots: map[types.NamespacedName]*slot{}}
		s.tables[kind] = t
	}
	at := t.slots[key]
	if at == nil {
		at = &slot{key: key}
		t.slots[key], t.ordered, t.unsorted = at, append(t.ordered, at), true
	}
	if obj != nil && obj.GetUID() == "" {
		obj.SetUID(at.nextUID(kind))
	}
	at.head = &version{obj: obj, revision: s.revision, previous: at.head}
	t.changed = s.revision
}

// nextUID depends only on the name and on the objects that have had it, so that
// what a reconciler derives from a UID is the same in every history of a scenario.
func (s *slot) nextUID(kind schema.GroupKind) types.UID {
	var previous types.UID
	for v := s.head; v != nil && previous == ""; v = v.previous {
		if v.obj != nil {
			previous = v.obj.GetUID()
		}
	}
	hash := fnv.New128a()
	_, _ = fmt.Fprintln(hash, previous, s.key, kind)
	b := hash.Sum(nil)
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
}
