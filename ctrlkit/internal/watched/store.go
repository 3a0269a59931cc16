package watched

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// store holds the objects of one watch. They are never edited once they are in it.
type store struct {
	scope
	filter  []string // the label keys that all its objects have
	changed func(client.Object)
	started chan struct{} // closed once it is current, or has failed
	start   func()

	mu       sync.RWMutex
	objects  map[types.NamespacedName]client.Object
	index    index[types.NamespacedName]
	mayLack  []string                               // the label keys whose absence is indexed
	fetched  map[types.NamespacedName]client.Object // whole objects, for a store of names
	version  uint64
	err      error
	failedAt time.Time
}

func newStore(in scope, filter []string, changed func(client.Object)) *store {
	s := &store{
		scope: in, filter: filter, changed: changed, started: make(chan struct{}), index: index[types.NamespacedName]{},
		objects: map[types.NamespacedName]client.Object{}, fetched: map[types.NamespacedName]client.Object{},
	}
	s.start = sync.OnceFunc(func() { close(s.started) })
	return s
}

func (s *store) get(key types.NamespacedName) client.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[key]
}

// list looks only at the objects that meet the selector's rarest requirement.
func (s *store) list(namespace string, selector labels.Selector) (found []client.Object) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if r.Operator() == selection.DoesNotExist {
			s.indexAbsence(r.Key())
		}
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, t := range s.index.narrowest(namespace, selector, s.mayLack) {
		for key := range s.index[t] {
			if obj := s.objects[key]; selector.Matches(labels.Set(obj.GetLabels())) {
				found = append(found, obj)
			}
		}
	}
	return found
}

// indexAbsence serves a planner's search for orphans, which asks for objects that lack its label.
func (s *store) indexAbsence(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.mayLack, key) || len(s.mayLack) >= maxFilters {
		return
	}
	s.mayLack = append(s.mayLack, key)
	for name, obj := range s.objects {
		s.index.add(termsOf(obj, s.mayLack), name)
	}
}

// Add, Update, Delete, Replace and Resync are what a reflector calls.

func (s *store) Add(item any) error    { return s.apply(item, true) }
func (s *store) Update(item any) error { return s.apply(item, true) }
func (s *store) Delete(item any) error { return s.apply(item, false) }
func (s *store) Resync() error         { return nil }

func (s *store) apply(item any, exists bool) error {
	obj, err := s.trim(item)
	if err != nil {
		return err
	}
	s.mu.Lock()
	old := s.remove(client.ObjectKeyFromObject(obj))
	if exists {
		s.insert(obj)
	}
	s.version = max(s.version, Version(obj.GetResourceVersion()))
	s.mu.Unlock()
	if s.changed(obj); old != nil {
		s.changed(old) // for those who selected it by a label that it has lost
	}
	return nil
}

func (s *store) Replace(items []any, version string) error {
	listed := make(map[types.NamespacedName]client.Object, len(items))
	for _, item := range items {
		obj, err := s.trim(item)
		if err != nil {
			return err
		}
		listed[client.ObjectKeyFromObject(obj)] = obj
	}
	var changed []client.Object
	s.mu.Lock()
	for key, old := range s.objects {
		if obj := listed[key]; obj == nil || obj.GetResourceVersion() != old.GetResourceVersion() {
			changed = append(changed, s.remove(key))
		}
	}
	for key, obj := range listed {
		if s.objects[key] == nil {
			s.insert(obj)
			changed = append(changed, obj)
		}
	}
	s.version = Version(version)
	s.mu.Unlock()
	if s.current() { // the first list is news to nobody: its readers are waiting for it
		for _, obj := range changed {
			s.changed(obj)
		}
	}
	return nil
}

// trim keeps only the identity of an object in a store of names, since an
// annotation can hold a copy of a Secret.
func (s *store) trim(item any) (client.Object, error) {
	obj, ok := item.(client.Object)
	if !ok {
		return nil, fmt.Errorf("a watch of %s gave a %T", s.kind.Kind, item)
	}
	if s.form == namesOnly {
		obj = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
			ResourceVersion: obj.GetResourceVersion(), DeletionTimestamp: obj.GetDeletionTimestamp(),
		}}
	}
	return obj, nil
}

func (s *store) insert(obj client.Object) {
	key := client.ObjectKeyFromObject(obj)
	s.objects[key] = obj
	s.index.add(termsOf(obj, s.mayLack), key)
}

func (s *store) remove(key types.NamespacedName) client.Object {
	old := s.objects[key]
	if old != nil {
		delete(s.objects, key)
		delete(s.fetched, key)
		s.index.remove(termsOf(old, s.mayLack), key)
	}
	return old
}

// current reports whether the store is filled, and is being kept up to date.
func (s *store) current() bool {
	select {
	case <-s.started:
		return s.failure() == nil
	default:
		return false
	}
}

func (s *store) fail(err error) {
	s.mu.Lock()
	if s.err == nil {
		s.err, s.failedAt = err, time.Now()
	}
	s.mu.Unlock()
	s.start()
}

func (s *store) failure() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.err
}

func (s *store) failedBefore(t time.Time) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.err != nil && s.failedAt.Before(t)
}

// Version orders the resourceVersions of one kind. It is 0 for one that is no number,
// which an aggregated server may give: its reads can then lag as any cache's do.
func Version(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}
