package rgdconditions

// The reasons of [GraphAccepted].
const (
	// ReasonValid says that the spec builds into a graph.
	ReasonValid = "Valid"
	// ReasonInvalidResourceGraph says that it does not.
	ReasonInvalidResourceGraph = "InvalidResourceGraph"
)

// The reasons of [GraphRevisionsResolved], which may also have [ReasonFailed].
const (
	// ReasonResolved says that the latest revision is compiled.
	ReasonResolved = "Resolved"
	// ReasonResolving stands in for an empty or malformed reason.
	ReasonResolving = "Resolving"
	// ReasonWaitingForGraphRevisionSettlement says that revisions are being deleted, or
	// that one is in an unknown state.
	ReasonWaitingForGraphRevisionSettlement = "WaitingForGraphRevisionSettlement"
	// ReasonWaitingForGraphRevisionWarmup says that the registry lacks the latest revision.
	ReasonWaitingForGraphRevisionWarmup = "WaitingForGraphRevisionWarmup"
	// ReasonWaitingForGraphRevisionCompilation says that the latest revision is pending.
	ReasonWaitingForGraphRevisionCompilation = "WaitingForGraphRevisionCompilation"
)

// The reasons of [KindReady], and of the Stalled that it may cause.
const (
	// ReasonReady says that the kind is served.
	ReasonReady = "Ready"
	// ReasonFailed says that the CRD was not accepted or, on [GraphRevisionsResolved],
	// that a revision could not be created or compiled.
	ReasonFailed = "Failed"
	// ReasonWaitingForEstablishment says that the CRD is not being served yet.
	ReasonWaitingForEstablishment = "WaitingForEstablishment"
	// ReasonWaitingForInstances says that the definition is being deleted, and
	// that its kind is served until the last instance is gone.
	ReasonWaitingForInstances = "WaitingForInstances"
	// ReasonKindConflict says, on Stalled, that the CRD is not this definition's.
	ReasonKindConflict = "KindConflict"
)

// The reasons of [ControllerReady].
const (
	// ReasonRunning says that instances are being reconciled.
	ReasonRunning = "Running"
	// ReasonFailedToStart says that the dynamic controller refused the kind.
	ReasonFailedToStart = "FailedToStart"
	// ReasonFailedLabelerSetup says that the instances' labels could not be put together.
	ReasonFailedLabelerSetup = "FailedLabelerSetup"
)
