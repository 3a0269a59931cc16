package watched

import (
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// nameKey stands for an object's name in a term. No label can have it as its key.
const nameKey = " name"

// A subscription is one Get or List that an owner's last pass made.
type subscription struct {
	owner    types.NamespacedName
	kind     schema.GroupKind
	selector labels.Selector // nil for a Get
	terms    []term
}

// subscriptions finds who read an object, at a cost that does not grow with the
// number of those who did not.
type subscriptions struct {
	mu     sync.RWMutex
	byKind map[schema.GroupKind]index[*subscription]
}

// add subscribes to the objects that match selector or, if that is nil, to the one named key.
func (s *subscriptions) add(owner types.NamespacedName, kind schema.GroupKind, key types.NamespacedName, selector labels.Selector) *subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKind == nil {
		s.byKind = map[schema.GroupKind]index[*subscription]{}
	}
	if s.byKind[kind] == nil {
		s.byKind[kind] = index[*subscription]{}
	}
	sub := &subscription{owner: owner, kind: kind, selector: selector, terms: []term{{key.Namespace, nameKey, key.Name}}}
	if selector != nil {
		sub.terms = s.byKind[kind].narrowest(key.Namespace, selector, nil)
	}
	s.byKind[kind].add(sub.terms, sub)
	return sub
}

func (s *subscriptions) remove(sub *subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byKind[sub.kind].remove(sub.terms, sub)
}

func (s *subscriptions) of(kind schema.GroupKind, obj client.Object) (owners []types.NamespacedName) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	have := labels.Set(obj.GetLabels())
	for _, t := range append(termsOf(obj, nil), term{obj.GetNamespace(), nameKey, obj.GetName()}) {
		for sub := range s.byKind[kind][t] {
			if sub.selector == nil || sub.selector.Matches(have) {
				owners = append(owners, sub.owner)
			}
		}
	}
	return owners
}

func (s *subscriptions) ofKind(kind schema.GroupKind) []types.NamespacedName {
	s.mu.RLock()
	defer s.mu.RUnlock()
	owners := sets.New[types.NamespacedName]()
	for _, subs := range s.byKind[kind] {
		for sub := range subs {
			owners.Insert(sub.owner)
		}
	}
	return owners.UnsortedList()
}
