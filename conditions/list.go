package conditions

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"
)

// start leaves a sound list alone, so that a root from an older generation
// keeps saying which generation it speaks for.
func (m *Marker) start() {
	// This is nilcheck.IsNil, which is too big to be inlined into every pass.
	if v := reflect.ValueOf(m.obj); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		m.errs = append(m.errs, field.Required(field.NewPath("conditions"), "there is nothing to mark"))
		m.obj = &plainList{list: new([]metav1.Condition)}
	}
	m.load()
	m.before = m.list
	if m.set.sound(m.list) {
		return
	}
	for _, retired := range m.set.Retired {
		m.remove(retired)
	}
	mended := m.mend(m.set.root())
	for i := range m.set.size() {
		mended = m.mend(m.set.dependent(i)) || mended
	}
	if mended {
		m.putRoot()
	}
	m.store()
}

// sound recognises, in one sweep, a list as an earlier marker left it.
func (s *Set) sound(list []metav1.Condition) bool {
	size := s.size()
	if len(list) <= size || list[0].Type != s.root() || !valid(&list[0]) {
		return false
	}
	for i := range size {
		if c := &list[i+1]; c.Type != s.dependent(i) || !valid(c) {
			return false
		}
	}
	for i := size + 1; i < len(list); i++ {
		if s.rank(list[i].Type) < size || slices.Contains(s.Retired, list[i].Type) {
			return false
		}
	}
	return true
}

// mend sees to it that the list has one valid condition of the type, and
// reports whether that took a change.
func (m *Marker) mend(conditionType string) bool {
	i := index(m.list, conditionType)
	if i >= 0 && valid(&m.list[i]) && index(m.list[i+1:], conditionType) < 0 {
		return false
	}
	if i < 0 || !validStatus(m.list[i].Status) {
		placeholder := unreported(conditionType)
		m.remove(conditionType)
		m.put(&placeholder)
		return true
	}
	c := m.list[i]
	m.set.sanitize(&c)
	c.ObservedGeneration = max(c.ObservedGeneration, 0)
	c.LastTransitionTime = m.transitionTime(i, &c)
	m.remove(conditionType)
	m.insert(&c)
	return true
}

// put is the one way into the list for a mark, so none can miss being made
// valid. What is there already need not be checked.
func (m *Marker) put(c *metav1.Condition) {
	c.ObservedGeneration = m.generation
	i := index(m.list, c.Type)
	if m.holds(i, c) {
		return
	}
	if altered := m.set.sanitize(c); !altered || !m.holds(i, c) {
		m.write(i, c)
	}
}

// write stamps a valid condition, and stores it at i or, if that is -1, as a new one.
func (m *Marker) write(i int, c *metav1.Condition) {
	c.LastTransitionTime = m.transitionTime(i, c)
	if i < 0 {
		m.insert(c)
		return
	}
	m.edit()
	m.list[i] = *c
}

func (m *Marker) holds(i int, c *metav1.Condition) bool {
	return i >= 0 && sameContent(&m.list[i], c) && !m.list[i].LastTransitionTime.IsZero()
}

// transitionTime is the time for c, which replaces list[i]. It prefers the one
// from before the pass, so that a status which leaves and returns has not moved.
func (m *Marker) transitionTime(i int, c *metav1.Condition) metav1.Time {
	if j := indexNear(m.before, i, c.Type); j >= 0 && m.before[j].Status == c.Status && !m.before[j].LastTransitionTime.IsZero() {
		return m.before[j].LastTransitionTime
	}
	if i >= 0 && m.list[i].Status == c.Status && !m.list[i].LastTransitionTime.IsZero() {
		return m.list[i].LastTransitionTime
	}
	if m.now.IsZero() {
		if m.clock == nil {
			m.clock = clock.RealClock{}
		}
		m.now = stamp(m.clock.Now())
	}
	return m.now
}

func (m *Marker) insert(c *metav1.Condition) {
	if errs := validateType(c.Type); len(errs) > 0 {
		m.errs = append(m.errs, errs...)
		return
	}
	m.edit()
	m.list = append(m.list, *c)
	m.own = &m.list[0]
	m.set.sort(m.list)
}

func (m *Marker) remove(conditionType string) {
	if index(m.list, conditionType) < 0 {
		return
	}
	m.edit()
	m.list = slices.DeleteFunc(m.list, func(c metav1.Condition) bool { return c.Type == conditionType })
}

// edit makes list safe to write to. Copying at the first change keeps a settled
// pass free of copies, and the slice that the pass found intact.
func (m *Marker) edit() {
	m.dirty, m.rooted = true, false
	if found := m.list; len(found) == 0 {
		m.list = nil
	} else if &found[0] != m.own {
		own := make([]metav1.Condition, len(found)) // cheaper than slices.Clone
		copy(own, found)
		m.list, m.own = own, &own[0]
	}
}

// load reads the object anew for every call, since others may change it between marks.
func (m *Marker) load() {
	list, generation := m.obj.GetConditions(), max(m.obj.GetGeneration(), 0)
	if generation != m.generation || len(list) != len(m.list) || len(list) == 0 || &list[0] != &m.list[0] {
		m.list, m.generation, m.rooted = list, generation, false
	}
}

func (m *Marker) store() {
	if m.dirty {
		m.obj.SetConditions(m.list)
		m.dirty = false
	}
}

func index(list []metav1.Condition, conditionType string) int {
	for i := range list {
		if list[i].Type == conditionType {
			return i
		}
	}
	return -1
}

// indexNear tries the likeliest place first.
func indexNear(list []metav1.Condition, guess int, conditionType string) int {
	if guess >= 0 && guess < len(list) && list[guess].Type == conditionType {
		return guess
	}
	return index(list, conditionType)
}

func sameContent(a, b *metav1.Condition) bool {
	return a.ObservedGeneration == b.ObservedGeneration && a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}
