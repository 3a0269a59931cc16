package workload

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
)

// Client is what a controllor embeds. Package bridge makes one of controller-runtime's.
type Client = reconcilekit.Client

// WorkloadControllor makes single writes for a controller that decides for
// itself which to make; [Sync] does both. The spelling is OpenYurt's. It will
// never gain a method.
type WorkloadControllor interface {
	// ObjectKey returns the namespace and name of load.
	ObjectKey(load *Workload) types.NamespacedName
	// GetAllWorkloads returns the workloads in the daemon's namespace that match
	// its selector and that it controls, by UID. It first adopts those that match
	// and have no controller, unless they or the daemon are terminating; before
	// that it reads the daemon again, and fails if that is gone or replaced.
	GetAllWorkloads(set *YurtAppDaemon) ([]*Workload, error)
	// CreateWorkload renders the pool's workload and creates it. The name depends
	// only on the daemon and the pool, so a second call fails with AlreadyExists.
	CreateWorkload(set *YurtAppDaemon, nodepool NodePool, revision string) error
	// UpdateWorkload reads the workload afresh, renders onto it and updates it.
	// After a conflict it starts over, five attempts in all. The restartedAt
	// annotation stays, and so does the count if the template sets none.
	UpdateWorkload(load *Workload, set *YurtAppDaemon, nodepool NodePool, revision string) error
	// DeleteWorkload deletes load.Spec.Ref, unless another object has since taken
	// its name or it has another controller.
	DeleteWorkload(set *YurtAppDaemon, load *Workload) error
	// GetTemplateType returns the kind of workload.
	GetTemplateType() TemplateType
}

// DeploymentControllor is the [WorkloadControllor] for Deployments.
type DeploymentControllor struct {
	Client
	// Scheme gives the kind of a daemon that has no TypeMeta.
	Scheme *runtime.Scheme

	ctx context.Context
}

var _ WorkloadControllor = (*DeploymentControllor)(nil)

// WithContext returns a copy that makes its API calls with ctx, in place of
// [context.Background].
func (c *DeploymentControllor) WithContext(ctx context.Context) *DeploymentControllor {
	return &DeploymentControllor{Client: c.Client, Scheme: c.Scheme, ctx: ctx}
}

func (c *DeploymentControllor) writer() writer {
	return newWriter(c.ctx, poolsync.Deployment, c.Client, c.Scheme)
}

// ObjectKey returns the namespace and name of load.
func (*DeploymentControllor) ObjectKey(load *Workload) types.NamespacedName { return load.key() }

// GetAllWorkloads adopts and lists the daemon's Deployments; see [WorkloadControllor].
func (c *DeploymentControllor) GetAllWorkloads(set *YurtAppDaemon) ([]*Workload, error) {
	return c.writer().list(set)
}

// CreateWorkload creates the pool's Deployment; see [WorkloadControllor].
func (c *DeploymentControllor) CreateWorkload(set *YurtAppDaemon, nodepool NodePool, revision string) error {
	return c.writer().create(set, &nodepool, revision)
}

// UpdateWorkload updates the pool's Deployment; see [WorkloadControllor].
func (c *DeploymentControllor) UpdateWorkload(load *Workload, set *YurtAppDaemon, nodepool NodePool, revision string) error {
	return c.writer().update(load, set, &nodepool, revision)
}

// DeleteWorkload deletes a Deployment; see [WorkloadControllor].
func (c *DeploymentControllor) DeleteWorkload(set *YurtAppDaemon, load *Workload) error {
	return c.writer().delete(set, load)
}

// GetTemplateType returns [DeploymentTemplateType].
func (*DeploymentControllor) GetTemplateType() TemplateType { return DeploymentTemplateType }

// StatefulSetControllor is the [WorkloadControllor] for StatefulSets.
type StatefulSetControllor struct {
	Client
	// Scheme gives the kind of a daemon that has no TypeMeta.
	Scheme *runtime.Scheme

	ctx context.Context
}

var _ WorkloadControllor = (*StatefulSetControllor)(nil)

// WithContext returns a copy that makes its API calls with ctx, in place of
// [context.Background].
func (c *StatefulSetControllor) WithContext(ctx context.Context) *StatefulSetControllor {
	return &StatefulSetControllor{Client: c.Client, Scheme: c.Scheme, ctx: ctx}
}

func (c *StatefulSetControllor) writer() writer {
	return newWriter(c.ctx, poolsync.StatefulSet, c.Client, c.Scheme)
}

// ObjectKey returns the namespace and name of load.
func (*StatefulSetControllor) ObjectKey(load *Workload) types.NamespacedName { return load.key() }

// GetAllWorkloads adopts and lists the daemon's StatefulSets; see [WorkloadControllor].
func (c *StatefulSetControllor) GetAllWorkloads(set *YurtAppDaemon) ([]*Workload, error) {
	return c.writer().list(set)
}

// CreateWorkload creates the pool's StatefulSet; see [WorkloadControllor].
func (c *StatefulSetControllor) CreateWorkload(set *YurtAppDaemon, nodepool NodePool, revision string) error {
	return c.writer().create(set, &nodepool, revision)
}

// UpdateWorkload updates the pool's StatefulSet; see [WorkloadControllor].
func (c *StatefulSetControllor) UpdateWorkload(load *Workload, set *YurtAppDaemon, nodepool NodePool, revision string) error {
	return c.writer().update(load, set, &nodepool, revision)
}

// DeleteWorkload deletes a StatefulSet; see [WorkloadControllor].
func (c *StatefulSetControllor) DeleteWorkload(set *YurtAppDaemon, load *Workload) error {
	return c.writer().delete(set, load)
}

// GetTemplateType returns [StatefulSetTemplateType].
func (*StatefulSetControllor) GetTemplateType() TemplateType { return StatefulSetTemplateType }
