package soak

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A fullClient has the optional methods, as that of package bridge does.
type fullClient struct {
	*client
	uncached reconcilekit.Reader
}

func (c fullClient) Live() reconcilekit.Reader { return c.uncached }

func (c fullClient) DryRunCreate(ctx context.Context, obj reconcilekit.Object) error {
	return c.to.DryRunCreate(ctx, obj)
}

func (d database) start(w *world, env reconciletest.Env) reconciletest.ReconcileFunc {
	w.env = env
	return d.operator(w, env, true)
}

// operator returns one copy of the controller. Only the one that leads keeps a status.
func (d database) operator(w *world, env reconciletest.Env, leads bool) reconciletest.ReconcileFunc {
	c, live := w.connect(env)
	return func(ctx context.Context) (time.Duration, error) {
		owner := &instanceset.InstanceSet{}
		if err := c.Get(ctx, types.NamespacedName{Namespace: namespace, Name: ownerName}, owner); err != nil {
			return 0, ignoreNotFound(err)
		}
		w.begin(owner)
		w.databasePass = databasePass{}
		defer w.pass.spec.(database).review(w)
		sync := func() (reconcilekit.Plan, instanceset.InstanceSetStatus, error) {
			result, err := d.sync(ctx, c, live, owner)
			return result.Plan, result.Status, err
		}
		if !leads {
			plan, _, err := sync()
			w.end(plan, err)
			return 0, err
		}
		after, err := runSync(ctx, c, owner, &owner.Status, sync)
		// The harness lets a quiet cluster see a refused write only beside an error.
		if slices.ContainsFunc(w.pass.plan.Waits, func(wait reconcilekit.Wait) bool { return wait.Reason == instanceset.ReasonExpansionRefused }) {
			err = errors.Join(err, reconcilekit.ErrNotYet)
		}
		return after, err
	}
}

func (d database) sync(ctx context.Context, c *client, live reconcilekit.Reader, set *instanceset.InstanceSet) (instanceset.Result, error) {
	opts := instanceset.Options{Clock: c.w.Clock()}
	if d.customized {
		opts.CustomizeVersion, opts.Customize = "1", func(in *instanceset.Instance) error {
			in.Pod.Spec.Containers[0].Args = []string{in.Name}
			return nil
		}
	}
	if d.embedded {
		set, opts.Owner = &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: ownerName}, Spec: set.Spec, Status: set.Status}, set
	}
	if d.quorum {
		opts.Hold = c.w.hold
	}
	if d.gated {
		opts.PodStatus = c
	}
	if d.blind {
		opts.Live = live
		return instanceset.Sync(ctx, c, set, opts)
	}
	return instanceset.Sync(ctx, fullClient{c, live}, set, opts)
}
