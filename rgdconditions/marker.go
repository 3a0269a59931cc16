package rgdconditions

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit/conditions"
)

// The condition types of a [ResourceGraphDefinition].
const (
	// Ready is the root: True when the other four are, at the current generation.
	Ready = conditions.Ready
	// GraphAccepted says whether the spec builds into a graph.
	GraphAccepted = "GraphAccepted"
	// GraphRevisionsResolved says whether the latest revision has been compiled.
	GraphRevisionsResolved = "GraphRevisionsResolved"
	// KindReady says whether the API server serves the generated CRD.
	KindReady = "KindReady"
	// ControllerReady says whether the kind's instances are being reconciled.
	ControllerReady = "ControllerReady"
)

var definitionConditions = conditions.Set{
	Dependents:     []string{GraphAccepted, GraphRevisionsResolved, KindReady, ControllerReady},
	Retired:        []string{"ResourceGraphAccepted"},
	FallbackReason: ReasonResolving,
	NewestFirst:    true,
	IgnoreProgress: true,
}

// Object is what a [ConditionsMarker] marks. *[ResourceGraphDefinition] is one.
type Object interface {
	// GetGeneration returns metadata.generation.
	GetGeneration() int64
	// GetConditions returns the conditions of the status, or a copy.
	GetConditions() []metav1.Condition
	// SetConditions replaces them all.
	SetConditions([]metav1.Condition)
}

// A ConditionsMarker records the outcome of each step of one reconcile pass.
// Each mark sets one condition at the object's current generation and updates
// [Ready], which cites the failure that happened last. It is not safe for
// concurrent use.
type ConditionsMarker struct {
	marker conditions.Marker
}

// A MarkerOption adjusts [NewConditionsMarkerFor].
type MarkerOption struct {
	clock clock.PassiveClock
}

// WithClock stamps transitions from c instead of real time.
func WithClock(c clock.PassiveClock) MarkerOption { return MarkerOption{clock: c} }

// NewConditionsMarkerFor starts a pass over o. It drops the legacy condition
// ResourceGraphAccepted, and adds any of the five that is missing as Unknown.
// Conditions of other types are left alone. With a nil o, marks do nothing.
func NewConditionsMarkerFor(o Object, options ...MarkerOption) *ConditionsMarker {
	return &ConditionsMarker{startMarker(o, options)}
}

// startMarker is apart so that its caller is small enough to be inlined, which
// keeps a pass's marker off the heap.
func startMarker(o Object, options []MarkerOption) conditions.Marker {
	var clk clock.PassiveClock
	for _, option := range options {
		clk = option.clock
	}
	return *definitionConditions.ForObject(o, clk)
}

// ResourceGraphValid marks [GraphAccepted] True.
func (m *ConditionsMarker) ResourceGraphValid() {
	m.marker.MarkTrue(GraphAccepted, ReasonValid, "the schema and the resources form a valid graph")
}

// ResourceGraphInvalid marks [GraphAccepted] False; msg says what is wrong with the spec.
func (m *ConditionsMarker) ResourceGraphInvalid(msg string) {
	m.marker.MarkFalse(GraphAccepted, ReasonInvalidResourceGraph, msg)
}

// GraphRevisionsResolved marks the condition of that name True: the revision has been compiled.
func (m *ConditionsMarker) GraphRevisionsResolved(revision int64) {
	m.marker.MarkTrue(GraphRevisionsResolved, ReasonResolved, aboutRevision(revision, " is compiled"))
}

// GraphRevisionsUnresolved marks [GraphRevisionsResolved] False: a revision could
// not be created or compiled.
func (m *ConditionsMarker) GraphRevisionsUnresolved(msg string) {
	m.marker.MarkFalse(GraphRevisionsResolved, ReasonFailed, msg)
}

// GraphRevisionsResolving marks [GraphRevisionsResolved] Unknown for a reason of
// the caller's. An empty or malformed reason becomes [ReasonResolving].
func (m *ConditionsMarker) GraphRevisionsResolving(reason, msg string) {
	m.marker.MarkUnknown(GraphRevisionsResolved, reason, msg)
}

// GraphRevisionsSettling marks [GraphRevisionsResolved] Unknown while revisions are being deleted.
func (m *ConditionsMarker) GraphRevisionsSettling() {
	m.GraphRevisionsResolving(ReasonWaitingForGraphRevisionSettlement, "revisions are still being deleted")
}

// GraphRevisionsAwaitingSettlement marks [GraphRevisionsResolved] Unknown while
// the revision is in a state that the reconciler does not know.
func (m *ConditionsMarker) GraphRevisionsAwaitingSettlement(revision int64) {
	m.GraphRevisionsResolving(ReasonWaitingForGraphRevisionSettlement, aboutRevision(revision, " has not settled"))
}

// GraphRevisionsWarmingUp marks [GraphRevisionsResolved] Unknown while the latest
// revision is missing from the registry, as it is after a restart.
func (m *ConditionsMarker) GraphRevisionsWarmingUp() {
	m.GraphRevisionsResolving(ReasonWaitingForGraphRevisionWarmup, "the latest revision has not been loaded yet")
}

// GraphRevisionsCompiling marks [GraphRevisionsResolved] Unknown for a revision just issued.
func (m *ConditionsMarker) GraphRevisionsCompiling(revision int64) {
	m.GraphRevisionsResolving(ReasonWaitingForGraphRevisionCompilation, aboutRevision(revision, " was issued and will be compiled"))
}

// GraphRevisionsAwaitingCompilation marks [GraphRevisionsResolved] Unknown for a
// revision that an earlier pass issued and that is still pending.
func (m *ConditionsMarker) GraphRevisionsAwaitingCompilation(revision int64) {
	m.GraphRevisionsResolving(ReasonWaitingForGraphRevisionCompilation, aboutRevision(revision, " is being compiled"))
}

// KindReady marks the condition of that name True: the API server serves kind.
func (m *ConditionsMarker) KindReady(kind string) {
	m.marker.MarkTrue(KindReady, ReasonReady, "kind "+kind+" is served")
}

// KindUnready marks [KindReady] False; msg says why the CRD was not accepted.
func (m *ConditionsMarker) KindUnready(msg string) {
	m.marker.MarkFalse(KindReady, ReasonFailed, msg)
}

// ControllerRunning marks [ControllerReady] True.
func (m *ConditionsMarker) ControllerRunning() {
	m.marker.MarkTrue(ControllerReady, ReasonRunning, "instances are being reconciled")
}

// ControllerFailedToStart marks [ControllerReady] False: the dynamic controller refused the kind.
func (m *ConditionsMarker) ControllerFailedToStart(msg string) {
	m.marker.MarkFalse(ControllerReady, ReasonFailedToStart, msg)
}

// FailedLabelerSetup marks [ControllerReady] False: the labels for the CRD and
// its instances could not be put together.
func (m *ConditionsMarker) FailedLabelerSetup(msg string) {
	m.marker.MarkFalse(ControllerReady, ReasonFailedLabelerSetup, msg)
}

// aboutRevision runs in every settled pass, and appending is cheaper than concatenating.
func aboutRevision(revision int64, predicate string) string {
	text := append(make([]byte, 0, 64), "revision "...)
	return string(append(strconv.AppendInt(text, revision, 10), predicate...))
}
