package pool

// The reasons of steps, and so of events. A step may also have [ReasonDuplicate].
// The Warning for a step that failed has its reason followed by "Failed".
const (
	// ReasonCreate creates a pool's workload.
	ReasonCreate = "Create"
	// ReasonUpdate moves a workload to another revision, which restarts its pods.
	ReasonUpdate = "Update"
	// ReasonRollBack returns a workload to its last good revision, which restarts its pods.
	ReasonRollBack = "RollBack"
	// ReasonScale changes a workload's count.
	ReasonScale = "Scale"
	// ReasonConfigure changes other settings of a workload, and keeps its pods.
	ReasonConfigure = "Configure"
	// ReasonRepair puts back fields that someone edited.
	ReasonRepair = "Repair"
	// ReasonAdopt makes the owner the controller of an existing workload or
	// ControllerRevision.
	ReasonAdopt = "Adopt"
	// ReasonTakeOver starts to manage a workload that the owner already controls
	// but that others rendered, such as OpenYurt, and keeps its pods.
	ReasonTakeOver = "TakeOver"
	// ReasonRelease lets go of a workload that no longer matches the owner's selector.
	ReasonRelease = "Release"
	// ReasonPoolRemoved deletes the workload of a pool that is no longer wanted.
	ReasonPoolRemoved = "PoolRemoved"
	// ReasonKindChanged deletes a workload once one of the new kind has taken its place.
	ReasonKindChanged = "KindChanged"
	// ReasonStuckPod deletes an unready, outdated pod that a StatefulSet would wait
	// for for ever.
	ReasonStuckPod = "StuckPod"
	// ReasonExpand asks for more storage for a StatefulSet's PVC.
	ReasonExpand = "Expand"
	// ReasonRecord creates or edits a ControllerRevision, or adds to a workload the
	// label by which its set lists it.
	ReasonRecord = "Record"
	// ReasonPrune deletes a ControllerRevision.
	ReasonPrune = "Prune"
)

// The reasons of a pool that has [Failed], beside those of [Health], such as a
// Deployment's FailedCreate and ProgressDeadlineExceeded.
const (
	// ReasonFailed stands in where a workload gives no reason.
	ReasonFailed = "Failed"
	// ReasonInvalidSpec says that the pool's part of the spec must be edited.
	ReasonInvalidSpec = "InvalidSpec"
	// ReasonNameTaken says that somebody else's object has the workload's name,
	// or a stateful workload that was released.
	ReasonNameTaken = "NameTaken"
	// ReasonDuplicate says that the pool has several stateful workloads. One is
	// kept up to date, and a person must delete the others. As the reason of a step,
	// it deletes a second workload that is not stateful.
	ReasonDuplicate = "Duplicate"
	// ReasonCannotAdopt says that the workload which the pool names does not exist or is
	// another's, or that the pool has one already.
	ReasonCannotAdopt = "CannotAdopt"
	// ReasonStranger says that a workload of no set runs the pods that the pool would. A new
	// set then makes none for the pool, and one that has run before gets [ConditionDoubled].
	ReasonStranger = "Stranger"
	// ReasonRestoring says that the owner came from a backup, and that the ControllerRevisions
	// which say what the pool ran have yet to follow.
	ReasonRestoring = "Restoring"
	// ReasonExpansionRefused says that the storage of a PVC cannot grow to the size asked for.
	ReasonExpansionRefused = "ExpansionRefused"
	// ReasonWriteFailed says that the API server refused a write.
	ReasonWriteFailed = "WriteFailed"
	// ReasonTimedOut says that the pool passed the strategy's progress deadline.
	ReasonTimedOut = "TimedOut"
	// ReasonJudgedFailed says that the operator's judge failed the pool during its soak.
	ReasonJudgedFailed = "JudgedFailed"
)

// The reasons of a pool that is [Missing].
const (
	// ReasonMissing stands in where no other reason applies.
	ReasonMissing = "Missing"
	// ReasonCreating says that this pass creates the workload.
	ReasonCreating = "Creating"
	// ReasonQueued says that this pass has written all the objects that one may. A
	// pool that has a workload is then [Progressing], and may not yet count as updated.
	ReasonQueued = "Queued"
	// ReasonAwaitingDeletion says that an object which is to go still has the name.
	ReasonAwaitingDeletion = "AwaitingDeletion"
)

// The reasons of a pool that is [Progressing].
const (
	// ReasonUpdating says that this pass edits the workload.
	ReasonUpdating = "Updating"
	// ReasonRollingOut says that the workload's own controller has yet to finish.
	ReasonRollingOut = "RollingOut"
	// ReasonMoving says that the pool keeps replicas until other pools serve in their place.
	ReasonMoving = "Moving"
	// ReasonAdopting says that this pass adopts the workload.
	ReasonAdopting = "Adopting"
	// ReasonExpanding says that a PVC has yet to reach the size asked for.
	ReasonExpanding = "Expanding"
	// ReasonChangingKind says that a workload of the former kind stays until its
	// successor is available.
	ReasonChangingKind = "ChangingKind"
	// ReasonRemovingDuplicate says that a second workload of the pool has yet to go.
	ReasonRemovingDuplicate = "RemovingDuplicate"
	// ReasonTerminating says that the owner is being deleted.
	ReasonTerminating = "Terminating"
)

// The reasons of the other states, and those that only conditions or waits have.
const (
	// ReasonHeld is the reason of a pool that is [Held], or of a new one that is
	// [Missing] until its turn.
	ReasonHeld = "Held"
	// ReasonAdopted is the reason of a pool that is [RolledOut] with the pods that it adopted.
	// They may lack its labels, and run on other nodes.
	ReasonAdopted = "Adopted"
	// ReasonAdoptedDiffers is the reason of a pool that is [Held] on the pods that it adopted,
	// which differ from the spec in more than that.
	ReasonAdoptedDiffers = "AdoptedDiffers"
	// ReasonNoNodes is the reason of a pool that is [Vacant].
	ReasonNoNodes = "NoNodes"
	// ReasonUnavailable says, in a condition, that too few of a pool's pods serve.
	ReasonUnavailable = "Unavailable"
	// ReasonRemoving says, in a condition, that the workload of a pool which is no
	// longer wanted has yet to go.
	ReasonRemoving = "Removing"
	// ReasonRemovalBlocked says that such a workload stays for now: its pool may have
	// been dropped by a slip, or renamed to one that does not serve yet.
	ReasonRemovalBlocked = "RemovalBlocked"
	// ReasonNoPools says that the spec picks no pool, and is not an empty list.
	ReasonNoPools = "NoPools"
	// ReasonPoolListIncomplete says that a pool which exists was missing from the list
	// that Sync was given.
	ReasonPoolListIncomplete = "PoolListIncomplete"
	// ReasonInsufficientCapacity says that a spread asks for more replicas than the
	// pools' maximums allow or, under overflow, than their nodes have room for. Those that fit are run.
	ReasonInsufficientCapacity = "InsufficientCapacity"
	// ReasonUnschedulable says that a pool is short of nodes, and overflows.
	ReasonUnschedulable = "Unschedulable"
	// ReasonUnknownPool says that a spread or a group names a pool that the spec does not list.
	ReasonUnknownPool = "UnknownPool"
	// ReasonUnknownContainer says that a tweak has an image for a container that the
	// template lacks.
	ReasonUnknownContainer = "UnknownContainer"
	// ReasonStaleRead says, in a wait, that a Sync planned from an old view, and
	// will look again.
	ReasonStaleRead = "StaleRead"
)
