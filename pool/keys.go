package pool

// OpenYurt's keys, which are the defaults of [Keys].
const (
	// PoolLabel holds the pool's name, on a workload, its selector and its pods.
	PoolLabel = "apps.openyurt.io/pool-name"
	// RevisionLabel holds the revision, on a workload and its pods.
	RevisionLabel = "apps.openyurt.io/controller-revision-hash"
	// NodeLabel holds the name of its NodePool, on a node.
	NodeLabel = "apps.openyurt.io/nodepool"
	// SetLabel holds the name of the v1beta1 YurtAppSet, on its workloads.
	SetLabel = "apps.openyurt.io/ref-yurtappset"
	// PatchAnnotation holds the pool's patch, on a workload of package adapter.
	PatchAnnotation = "apps.openyurt.io/patch"
	// PoolAnnotation holds the NodePool's name, on a workload of package workload.
	PoolAnnotation = "apps.openyurt.io/ref-nodepool"
)

// Keys moves labels and annotations to a domain of your own. An empty field
// means the constant of the same name. Choose them before the first workload
// exists: PoolLabel is part of a selector, which cannot change.
type Keys struct {
	// PoolLabel names the pool, on a workload, its selector and its pods.
	PoolLabel string
	// RevisionLabel holds the revision, on a workload and its pods.
	RevisionLabel string
	// NodeLabel names the NodePool, on a node. Pools made from Nodes do not use it.
	NodeLabel string
	// SetLabel names a v1beta1 YurtAppSet, on its workloads.
	SetLabel string
	// PatchAnnotation holds the pool's patch, on a workload of package adapter.
	PatchAnnotation string
	// PoolAnnotation names the NodePool, on a workload of package workload.
	PoolAnnotation string
}
