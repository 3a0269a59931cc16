package children

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit"
)

// Options tunes [Sync] and [Plan]. The zero value works.
type Options struct {
	// Name tells apart the lists of one owner: a Sync prunes only the children of the
	// list that it names. It is a DNS label of at most 40 characters, or empty. Do not
	// change it once the list has children.
	Name string

	// Scheme gives the kind of an owner or a custom child whose TypeMeta is empty. Custom
	// children that it knows are read typed, and others unstructured.
	Scheme *runtime.Scheme

	// Mapper gives the scope of custom kinds. Without it, a custom child with no
	// namespace is taken to be cluster-scoped, so give a namespaced one its namespace.
	Mapper meta.RESTMapper

	// Kinds are always searched for children to prune, in the owner's namespace. They matter
	// only if someone replaces the owner, annotations and all: Sync then finds the kinds in
	// use again through the children that are still wanted, and there may be none.
	Kinds []reconcilekit.Object

	// Partial says that the list lacks children which may still be wanted, such as those
	// that cannot be built until another is ready. Nothing is pruned.
	Partial bool

	// Dispose, if set, is given an unstructured copy of each child that is not in the list, and can keep it
	// from being deleted. A pass may ask more than once, and goes by the last answer.
	Dispose func(live reconcilekit.Object) Disposal

	// ConfirmPruning is for a list that is built from what is in the cluster, its own
	// children included. If it is set, pruning waits for a pass with no other child to
	// write, since that write could change the list. Sync then calls it, and prunes only if
	// it returns true: build the list again from live reads, and report whether that
	// brings back no child. [Plan] does not call it.
	ConfirmPruning func(ctx context.Context) (bool, error)

	// Finalizer, if set, is kept on the owner in place of this package's own, whatever the
	// list holds. Sync then deletes every child of a deleted owner itself, and removes the
	// finalizer once they are gone. Do not change it once the list has children.
	Finalizer string

	// Live reads from the API server. Sync reads the owner from it, and each child that it
	// is about to write. A settled pass does not use it. Nil means the client's own way
	// past its cache, which the clients of bridge and reconciletest have. Set it for any
	// other client that has a cache.
	Live reconcilekit.Reader

	// Clock gives Sync the time. Nil is real time.
	Clock clock.PassiveClock

	// Recorder, if set, gets an event on the owner for each change to a child.
	Recorder reconcilekit.EventRecorder
}

// Observed is what [Plan] knows of the cluster.
type Observed struct {
	// Objects are all of the owner's children, and any other object that has a wanted
	// name. Those of other owners may be among them. A deleted owner also needs its marker,
	// a ConfigMap that [Observe] finds, if it has one: without it the children are kept.
	Objects []reconcilekit.Object

	// Now is the time of the pass.
	Now time.Time
}

// Result is what a pass decided.
type Result struct {
	// The plan's text names the fields that change, and no value. The steps that [Plan]
	// returns hold what they write. Those that [Sync] returns hold no Secret's data.
	reconcilekit.Plan

	// Condition, of type [ConditionChildrenReady], is for the caller to publish, even beside an
	// error. It is True if every child is up to date and healthy, False if one has failed
	// or cannot be written, and otherwise Unknown. Its message names the worst first.
	Condition metav1.Condition

	// Children says how each wanted child stands, in the order of the list. It is empty
	// if the pass could not plan, or the owner is being deleted.
	Children []Status

	// Leftovers are the children that are no longer wanted and not yet gone, and why.
	Leftovers []Status

	// withdrawn has, by source, the short hashes of the digests that [Result.Digest] must not return to.
	withdrawn map[id][]string
	// mismatches has the Secrets whose stored data is not what is wanted.
	mismatches map[id]mismatch
}

// Status is how one child stands after a pass.
type Status struct {
	// Kind and Key name the child.
	Kind schema.GroupKind
	Key  types.NamespacedName

	// Health is [Healthy] only if the child is also up to date.
	Health Health

	// Reason and Message say why it is not healthy.
	Reason, Message string

	// Digest is set for a ConfigMap or a Secret that is a child and exists. [Result.Digest] joins these.
	Digest string
}
