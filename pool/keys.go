package pool

// OpenYurt's keys, which are the defaults of [Keys].
const (
	// PoolLabel has the pool's name, on a workload, its selector and its pods.
	PoolLabel = "apps.openyurt.io/pool-name"
	// RevisionLabel has the revision, on a workload and its pods.
	RevisionLabel = "apps.openyurt.io/controller-revision-hash"
	// NodeLabel has the name of its NodePool, on a node.
	NodeLabel = "apps.openyurt.io/nodepool"
	// SetLabel has the name of the v1beta1 YurtAppSet, on its workloads.
	SetLabel = "apps.openyurt.io/ref-yurtappset"
	// PatchAnnotation has the pool's patch, on a workload of package adapter.
	PatchAnnotation = "apps.openyurt.io/patch"
	// PoolAnnotation has the NodePool's name, on a workload of package workload.
	PoolAnnotation = "apps.openyurt.io/ref-nodepool"
)

// CoexistAnnotation, with the value "true", says of a workload that sets may run the same pods
// beside it. See [ReasonStranger].
const CoexistAnnotation = "reconcilekit.io/coexist"

// Keys moves labels and annotations to a domain of your own. An empty field
// means the constant of the same name. Choose them before the first workload
// exists: PoolLabel is part of a selector, which cannot change.
type Keys struct {
	// PoolLabel names the pool, on a workload, its selector and its pods.
	PoolLabel string
	// RevisionLabel has the revision, on a workload and its pods.
	RevisionLabel string
	// NodeLabel names the NodePool, on a node. Pools made from Nodes do not use it.
	NodeLabel string
	// SetLabel names a v1beta1 YurtAppSet, on its workloads.
	SetLabel string
	// PatchAnnotation has the pool's patch, on a workload of package adapter.
	PatchAnnotation string
	// PoolAnnotation names the NodePool, on a workload of package workload.
	PoolAnnotation string
}
