package adapter

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

// Client is what an adapter embeds. Package bridge makes one of controller-runtime's.
type Client = reconcilekit.Client

// ReplicasInfo is a workload's wanted and ready pods.
type ReplicasInfo struct {
	// Replicas is the number of pods wanted, and ReadyReplicas the number ready.
	Replicas, ReadyReplicas int32
}

// Adapter renders and reads the workloads of one kind, for a controller that
// makes its own writes. It will never gain a method; to add a kind of workload to
// [Sync], see [pool.Kind].
//
// A parameter named pool, or set in GetAvailableStatus, is the workload. One of
// another type is an error where a method returns one.
type Adapter interface {
	// NewResourceObject returns an empty workload.
	NewResourceObject() runtime.Object
	// NewResourceListObject returns an empty list of workloads.
	NewResourceListObject() runtime.Object
	// GetStatusObservedGeneration returns status.observedGeneration, or 0 for an
	// object of another type.
	GetStatusObservedGeneration(pool metav1.Object) int64
	// GetDetails returns spec.replicas, 0 if unset, and status.readyReplicas.
	GetDetails(pool metav1.Object) (ReplicasInfo, error)
	// GetAvailableStatus says whether the workload serves.
	GetAvailableStatus(set metav1.Object) (corev1.ConditionStatus, error)
	// GetPoolFailure returns nil: it is given no workload to look at. The status
	// that Sync returns has each pool's failure.
	GetPoolFailure() *string
	// ApplyPoolTemplate renders the named pool onto a new or existing workload,
	// and makes no API call. The spec is replaced. The name, the status, the
	// restartedAt annotation, and the labels and annotations that others set all
	// stay. The result shares no memory with yas, and after an error the workload
	// is as it was.
	ApplyPoolTemplate(yas *YurtAppSet, poolName, revision string, replicas int32, pool runtime.Object) error
	// IsExpected reports whether the workload's revision label equals revision.
	// That is the opposite of OpenYurt's method: a ported caller must negate it.
	IsExpected(pool metav1.Object, revision string) bool
	// PostUpdate clears what keeps the workload from finishing its rollout.
	PostUpdate(yas *YurtAppSet, pool runtime.Object, revision string) error
}

var poolsPath = field.NewPath("spec", "topology", "pools")

func applyPoolTemplate(kind *pool.Kind, scheme *runtime.Scheme, yas *YurtAppSet, poolName, revision string, replicas int32, into runtime.Object) error {
	workload, err := poolsync.As(kind, into, "pool")
	if err != nil {
		return err
	}
	ref, err := child.OwnerRef(yas, scheme)
	if err != nil {
		return err
	}
	template, err := poolsync.TemplateOf(kind, &yas.Spec.WorkloadTemplate, poolsync.TemplatePath)
	if err != nil {
		return err
	}
	pools := yas.Spec.Topology.Pools
	if err := poolsync.CheckCount(poolsPath, len(pools)); err != nil {
		return err
	}
	i := slices.IndexFunc(pools, func(p Pool) bool { return p.Name == poolName })
	if i < 0 {
		return poolsync.Invalid(field.NotFound(poolsPath, poolName))
	}
	set := poolsync.Set{Name: yas.Name, Namespace: yas.Namespace, Owner: ref, Keys: poolsync.WithDefaults(pool.Keys{}), Template: template}
	yas.Spec.describe(&set)
	p := pools[i].describe(i)
	p.Replicas = &replicas
	return set.Render(workload, &p, revision)
}

func (s *YurtAppSetSpec) describe(set *poolsync.Set) {
	set.Selector, set.PodSelector, set.RevisionHistoryLimit = s.Selector, s.Selector, s.RevisionHistoryLimit
}

func (p *Pool) describe(index int) poolsync.Pool {
	return poolsync.Pool{
		Name: p.Name, Labels: p.Labels, Index: index, Replicas: p.Replicas, OwnReplicas: p.Replicas != nil,
		Term: &p.NodeSelectorTerm, Tolerations: p.Tolerations, Patch: p.Patch, Adopt: p.Adopt,
	}
}

func getDetails(kind *pool.Kind, obj metav1.Object) (ReplicasInfo, error) {
	workload, err := poolsync.As(kind, obj, "pool")
	if err != nil {
		return ReplicasInfo{}, err
	}
	return ReplicasInfo{ptr.Deref(*kind.Parts(workload).Replicas, 0), kind.Health(workload).ReadyReplicas}, nil
}

func isExpected(obj metav1.Object, revision string) bool {
	return !nilcheck.IsNil(obj) && obj.GetLabels()[pool.RevisionLabel] == revision
}
