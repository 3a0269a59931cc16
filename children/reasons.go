package children

import "github.com/reconcilekit/reconcilekit/internal/pass"

// ConditionChildrenReady is the type of [Result.Condition].
const ConditionChildrenReady = "ChildrenReady"

// The reasons of steps, and so of events.
const (
	// ReasonCreate is for a child that does not exist.
	ReasonCreate = "Create"
	// ReasonUpdate is for a child that is not as it is wanted.
	ReasonUpdate = "Update"
	// ReasonAdopt is for an object that becomes a child.
	ReasonAdopt = "Adopt"
	// ReasonRecreate is for the deletion that [Child.Recreate] allows, and for suspending a Job before it.
	ReasonRecreate = "Recreate"
	// ReasonPrune is for the deletion of a child that is no longer wanted, and for suspending a Job before it.
	ReasonPrune = "Prune"
	// ReasonRelease is for a retained child that is no longer wanted.
	ReasonRelease = "Release"
	// ReasonRecord is for a write to our own annotations or finalizer.
	ReasonRecord = "Record"
)

// The reasons of waits and of [ConditionChildrenReady], beside [Progressing], [Failed] and
// those of package conditions.
const (
	// ReasonPending is for a child whose write has not been made yet.
	ReasonPending = "Pending"
	// ReasonDependency is for a child that waits for another.
	ReasonDependency = "WaitingForDependency"
	// ReasonTerminating is for a child or an owner that is being deleted.
	ReasonTerminating = "Terminating"
	// ReasonNameTaken is for an object that has a wanted name and is someone else's.
	ReasonNameTaken = "NameTaken"
	// ReasonLost is for a child that is gone, where to make it again could do harm: a Secret with
	// [Child.CreateOnce], a PersistentVolumeClaim that was bound, a Job that may have run, or one of which
	// there is no copy while a change waits.
	ReasonLost = "Lost"
	// ReasonImmutable is for a change that takes [Child.Recreate].
	ReasonImmutable = "Immutable"
	// ReasonWriteFailed is for a child whose write returned an error.
	ReasonWriteFailed = "WriteFailed"
	// ReasonStaleRead is for an object that changed since it was read.
	ReasonStaleRead = pass.ReasonStaleRead
)
