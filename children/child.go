package children

import "github.com/reconcilekit/reconcilekit"

// Child is an object that the owner wants, and its policy. Only Object is required.
type Child struct {
	// Object is typed or unstructured, and is only read. One of a namespaced built-in
	// kind that has no namespace takes the owner's.
	Object reconcilekit.Object

	// After names other children, by kind, namespace and name. This one is not created or
	// changed until they are up to date and healthy, and is gone before they are deleted.
	// A child always comes after its Namespace and its CRD, if those are in the list.
	// While it waits, it is kept as it was last written, except that a Deployment is still
	// scaled, though not from or to zero, and that a revert calls off an unfinished rollout.
	After []reconcilekit.Object

	// RestartOn names ConfigMaps and Secrets whose [Digest] goes on this child's pod
	// template, so that a change to them rolls out. Those in the list are written first,
	// though not before the children that all their users come after, such as a migration.
	// Any other must be given whole, as for Digest: a name alone is refused.
	RestartOn []reconcilekit.Object

	// Health, if set, replaces the built-in check. It gets a copy of the live object, of
	// Object's Go type, and says why unless that is healthy. It must be pure.
	Health func(live reconcilekit.Object) (Health, string)

	// Retention says whether the object outlives its place in the list, and the owner.
	Retention Retention

	// CreateOnce creates the object if it is missing, and never changes what it holds.
	// It suits a generated password, so such a Secret is retained by default, and one that
	// is deleted or loses a value is reported with [ReasonLost] instead of getting new ones.
	// It does get a key that it never had.
	CreateOnce bool

	// Adopt takes over an object of that name that nobody controls. Without it, such an
	// object is only reported.
	Adopt bool

	// Recreate deletes the object and creates it again if the server refuses a change
	// because a field is immutable, and accepts a dry run of the new object.
	// A binding is not recreated for a role that neither exists nor is in the list.
	// A kind that is retained by default also needs [Delete]. Without it, a
	// PersistentVolumeClaim that was bound and is deleted is reported with [ReasonLost].
	Recreate bool
}

// Of returns a child with the default policy for each object.
func Of(objects ...reconcilekit.Object) []Child {
	list := make([]Child, len(objects))
	for i, obj := range objects {
		list[i].Object = obj
	}
	return list
}

// Retention is what becomes of a child that is no longer wanted. The default is [Retain]
// for the kinds that take data with them: a PersistentVolumeClaim, a PersistentVolume, a
// Namespace and a CustomResourceDefinition. So it is for a Secret with [Child.CreateOnce],
// which may be the only key to that data. For all others it is [Delete].
type Retention string

const (
	// Retain leaves the object in the cluster. It never has an owner reference, and an
	// owner of the same name that wants it gets it back.
	Retain Retention = "Retain"
	// Delete removes the object when it leaves the list, or the owner is deleted.
	Delete Retention = "Delete"
)

// Health is how a child is doing. It is also a reason of [ConditionChildrenReady].
type Health string

const (
	// Healthy lets the children that come after it go ahead.
	Healthy Health = "Healthy"
	// Progressing is not healthy yet. So is any value that is not listed here.
	Progressing Health = "Progressing"
	// Failed needs someone to act.
	Failed Health = "Failed"
)
