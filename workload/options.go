package workload

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Options tunes [Plan] and [Sync]. The zero value works.
type Options struct {
	// Owner controls the children, and is what events are about. Nil means the
	// daemon itself. With an Owner the daemon's name only names its children, so one
	// owner can have several, each with a name of its own.
	// A daemon with no namespace takes the owner's.
	Owner reconcilekit.Object
	// Scheme gives the kind of an owner that has no TypeMeta.
	Scheme *runtime.Scheme
	// Live reads past any cache. Sync plans again from it before it makes a workload,
	// restarts a pod, deletes anything or advances a rollout. Nil means the client's own
	// uncached reader or, if it offers none, that the client is current.
	Live reconcilekit.Reader
	// LivePools is Live for the pools that Sync is given: it returns all that exist,
	// read past any cache. Sync also calls it while a workload's pool is missing from
	// those. With nil, Sync lists the cluster's NodePools or Nodes itself to confirm
	// that a pool is gone.
	LivePools func(context.Context) ([]NodePool, error)
	// Clock is nil for real time.
	Clock clock.PassiveClock
	// Recorder, if set, gets an event for each batch of writes to workloads or pods,
	// and a Warning for what failed, is held back by a mistake, or is stuck.
	Recorder reconcilekit.EventRecorder
	// Keys moves our labels and annotations out of OpenYurt's domain.
	Keys pool.Keys
	// Kinds are the kinds of workload that a custom template may name. Keep one
	// here for as long as it may have workloads.
	Kinds []pool.Kind
	// Judge, if set, has a say in whether a pool passes its soak under a rollout
	// strategy. The trial's name is the pool's. Plan never calls it, so there no pool passes.
	Judge rollout.Judge
	// PruneEmptyPools deletes the workload of a pool from [PoolsFromNodes] when its
	// last Node goes. By default the workload stays, and is reported as Vacant.
	PruneEmptyPools bool
}

// Observed is what [Plan] knows of the cluster. Objects of other owners and other
// namespaces may be among it.
type Observed struct {
	// Pools are all that exist, selected or not. Nil means that they are not known,
	// and deletes no workload; an empty list means that there are none.
	Pools []NodePool
	// Deployments and StatefulSets are both needed whatever the template's kind,
	// since that may have changed.
	Deployments  []appsv1.Deployment
	StatefulSets []appsv1.StatefulSet
	// Others are the workloads of [Options.Kinds].
	Others []reconcilekit.Object
	// Pods matter only for a StatefulSet whose rollout may be stuck or that lacks pods, for a spread that
	// overflows, and when a configuration's digest changes in mid-rollout. Without
	// them, every pool then restarts.
	Pods []corev1.Pod
	// Claims matter only for a StatefulSet whose template has come to ask for larger ones.
	Claims []corev1.PersistentVolumeClaim
	// Revisions are the history of the template, and the records of a rollout.
	Revisions []appsv1.ControllerRevision
	// Now is the time for conditions, soaks and deadlines.
	Now time.Time
}

// ChildKinds returns an empty object of each kind that [Sync] creates, to watch.
func ChildKinds(opts Options) []reconcilekit.Object { return poolsync.ChildKinds(opts.Kinds) }

// ChildSelector matches the children of every owner, and so can filter a cache.
func ChildSelector(opts Options) labels.Selector { return poolsync.ChildSelector(opts.Keys) }

// OwnerOf returns the owner to reconcile when a child changes, if that is of the given kind.
// Unlike a watch on owner references, it also knows a ControllerRevision from a backup.
// For a cluster-scoped owner, ignore the key's namespace.
func OwnerOf(obj metav1.Object, ownerKind schema.GroupKind) (types.NamespacedName, bool) {
	return child.RecordedOwnerKey(obj, ownerKind)
}
