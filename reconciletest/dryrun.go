package reconciletest

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
)

// DryRunCreate answers as [Client.Create] would, webhooks included, and changes
// neither the cluster nor obj. It is not among the cluster's writes.
func (c *Client) DryRunCreate(ctx context.Context, obj reconcilekit.Object) error {
	return c.write(ctx, DryRunCreate, obj, func(req apiserver.Request) (reconcilekit.Object, error) {
		req.DryRun = true
		_, err := c.cluster.server.Create(req, obj)
		return nil, err
	})
}

// DryRunPatch is [Client.DryRunCreate] for [Client.Patch].
func (c *Client) DryRunPatch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	return c.write(ctx, DryRunPatch, obj, func(req apiserver.Request) (reconcilekit.Object, error) {
		req.DryRun = true
		_, err := c.cluster.server.Patch(req, apiserver.Patch, kind, patch)
		return nil, err
	})
}
