package conditions

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
)

// Condition types that tools outside an operator read.
const (
	// Ready is the default root.
	Ready = "Ready"
	// Reconciling is True while the controller is working towards the spec,
	// and absent otherwise. kstatus reads it as InProgress.
	Reconciling = "Reconciling"
	// Stalled is True while the controller can get no further unaided, and
	// absent otherwise. kstatus reads it as Failed.
	Stalled = "Stalled"
)

// Reasons that this package writes by itself.
const (
	// ReasonReady is the reason of a True root and of a healthy [Summary].
	ReasonReady = "Ready"
	// ReasonAwaitingReconciliation is the placeholder of a condition that has
	// not been reported yet, or not for the current generation.
	ReasonAwaitingReconciliation = "AwaitingReconciliation"
	// ReasonInvalidSpec is given to [Stalled] for a terminal error.
	ReasonInvalidSpec = "InvalidSpec"
	// ReasonWaiting is given to [Reconciling] for reconcilekit.ErrNotYet.
	ReasonWaiting = "Waiting"
	// ReasonRetrying is given to [Reconciling] for an error that is worth retrying.
	ReasonRetrying = "Retrying"
	// ReasonUnspecified is the default of [Set.FallbackReason].
	ReasonUnspecified = "Unspecified"
)

// A Set declares the conditions of one kind of resource. Declare it once, as a
// package variable: markers only read it, so goroutines can share it.
//
// Types that it does not name are informational. They can be marked, and never
// affect the root.
type Set struct {
	// Root is the type that sums up the dependents. Empty means [Ready].
	Root string
	// Dependents are healthy when True. Of several that are equally unhealthy,
	// the first explains the root.
	Dependents []string
	// Negative are dependents that are healthy when False, such as Degraded.
	// They rank after Dependents.
	Negative []string
	// Retired are types that earlier releases wrote. A marker removes them.
	Retired []string
	// FallbackReason replaces a reason that the API server would refuse. Empty
	// means [ReasonUnspecified].
	FallbackReason string
	// NewestFirst has the dependent that changed last explain the root, and
	// rank only break ties. The root's message then depends on timing, so use
	// it only to stay compatible with an existing API.
	NewestFirst bool
	// IgnoreProgress keeps [Reconciling] and [Stalled] from affecting the root.
	IgnoreProgress bool
}

// Object is a resource that exposes its conditions through methods.
// GetConditions may return its own slice or a copy.
type Object interface {
	// GetGeneration returns metadata.generation.
	GetGeneration() int64
	// GetConditions returns the conditions of the status.
	GetConditions() []metav1.Condition
	// SetConditions replaces them all.
	SetConditions([]metav1.Condition)
}

// For starts a pass over a plain list, which belongs to a resource at the given
// generation. Transitions are stamped with now. The marker assigns a new slice
// to *list and never writes into the one it found, so a shallow copy of a
// status is safe to mark.
func (s *Set) For(list *[]metav1.Condition, generation int64, now time.Time) *Marker {
	m := &Marker{set: s, now: stamp(now)}
	if list != nil {
		m.obj = &plainList{list, generation}
	}
	m.start()
	return m
}

// ForStatus is [Set.For] on status.Conditions, and has [Marker.Conclude] set
// status.ObservedGeneration too.
func (s *Set) ForStatus(status *Status, generation int64, now time.Time) *Marker {
	if status == nil {
		return s.For(nil, generation, now)
	}
	m := s.For(&status.Conditions, generation, now)
	m.status, m.observedBefore = status, status.ObservedGeneration
	return m
}

// ForObject starts a pass over obj, whose generation is read at every mark. The
// clock is read at most once, so that all transitions of a pass share a time;
// nil is real time.
func (s *Set) ForObject(obj Object, clk clock.PassiveClock) *Marker {
	m := &Marker{set: s, obj: obj, clock: clk}
	m.start()
	return m
}

func (s *Set) root() string {
	if s.Root == "" {
		return Ready
	}
	return s.Root
}

func (s *Set) size() int { return len(s.Dependents) + len(s.Negative) }

// dependent returns the dependent of rank i.
func (s *Set) dependent(i int) string {
	if i < len(s.Dependents) {
		return s.Dependents[i]
	}
	return s.Negative[i-len(s.Dependents)]
}

// rank is -1 for the root, a dependent's position, or size for any other type.
func (s *Set) rank(conditionType string) int {
	if conditionType == s.root() {
		return -1
	}
	if i := slices.Index(s.Dependents, conditionType); i >= 0 {
		return i
	}
	if i := slices.Index(s.Negative, conditionType); i >= 0 {
		return len(s.Dependents) + i
	}
	return s.size()
}

// sort gives a list an order that owes nothing to the order of marking.
func (s *Set) sort(list []metav1.Condition) {
	slices.SortStableFunc(list, func(a, b metav1.Condition) int {
		return cmp.Or(cmp.Compare(s.rank(a.Type), s.rank(b.Type)), cmp.Compare(a.Type, b.Type))
	})
}

type plainList struct {
	list       *[]metav1.Condition
	generation int64
}

func (p *plainList) GetGeneration() int64                  { return p.generation }
func (p *plainList) GetConditions() []metav1.Condition     { return *p.list }
func (p *plainList) SetConditions(list []metav1.Condition) { *p.list = list }
