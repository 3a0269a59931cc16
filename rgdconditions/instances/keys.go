package instances

// The labels of an instance's objects, beside [rgdconditions.OwnedLabel] and
// [rgdconditions.VersionLabel]. They are kro's. One whose value would not be valid, as a name
// of over 63 bytes is not, is left out.
const (
	// IDLabel holds the instance's UID.
	IDLabel = "kro.run/instance-id"
	// NameLabel holds the instance's name.
	NameLabel = "kro.run/instance-name"
	// NamespaceLabel holds the instance's namespace, if it has one.
	NamespaceLabel = "kro.run/instance-namespace"
	// GroupLabel holds the instance's API group.
	GroupLabel = "kro.run/instance-group"
	// APIVersionLabel holds the instance's version, such as v1alpha1.
	APIVersionLabel = "kro.run/instance-version"
	// KindLabel holds the instance's kind.
	KindLabel = "kro.run/instance-kind"
	// NodeLabel holds the ID of the object's node in the graph.
	NodeLabel = "kro.run/node-id"
	// CollectionIndexLabel holds the object's place in its collection, from 0.
	CollectionIndexLabel = "kro.run/collection-index"
	// CollectionSizeLabel holds the size of that collection.
	CollectionSizeLabel = "kro.run/collection-size"
)

// ReconcileAnnotation, when "suspended" or "disabled" on an instance, stops every write to its
// objects. Deleting the instance still deletes them.
const ReconcileAnnotation = "kro.run/reconcile"

// State is an instance's status.state.
type State string

const (
	// StateActive means that every resource is up to date and ready.
	StateActive State = "ACTIVE"
	// StateInProgress means that one is not yet.
	StateInProgress State = "IN_PROGRESS"
	// StateError means that an expression, a read or a write failed.
	StateError State = "ERROR"
	// StateDeleting means that the instance is being deleted.
	StateDeleting State = "DELETING"
)

// The conditions that [Sync] marks.
const (
	// InstanceManaged says whether the instance has its labels and its finalizer.
	InstanceManaged = "InstanceManaged"
	// GraphResolved says whether the graph could be set up for the instance, and names the revision.
	GraphResolved = "GraphResolved"
	// ResourcesReady says whether every resource is up to date and meets its readyWhen.
	ResourcesReady = "ResourcesReady"
	// DeclaredReady stands for a condition Ready that the definition declares, and so counts
	// towards the instance's own.
	DeclaredReady = "DeclaredReady"
)

// Their reasons, beside those of package children.
const (
	// ReasonManaged is that of a True [InstanceManaged].
	ReasonManaged = "Managed"
	// ReasonNotManaged is that of a False one.
	ReasonNotManaged = "NotManaged"
	// ReasonResolved is that of a True [GraphResolved].
	ReasonResolved = "Resolved"
	// ReasonResolutionFailed is that of a False one.
	ReasonResolutionFailed = "ResolutionFailed"
	// ReasonAllResourcesReady is that of a True [ResourcesReady].
	ReasonAllResourcesReady = "AllResourcesReady"
	// ReasonNotReady says that a resource, or a value, is waited for.
	ReasonNotReady = "NotReady"
	// ReasonFailed says that an expression, a read or a write failed.
	ReasonFailed = "Failed"
	// ReasonSuspended says that the instance has [ReconcileAnnotation].
	ReasonSuspended = "ReconciliationSuspended"
	// ReasonUnderDeletion says that the instance is being deleted.
	ReasonUnderDeletion = "UnderDeletion"
)
