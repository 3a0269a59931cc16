package ctrlkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// The conditions that each planner writes, beside Ready, Reconciling and Stalled.
var (
	setConditions     = []string{instanceset.ConditionInstancesReady, instanceset.ConditionInstancesUpdated, instanceset.ConditionClaimsResized, instanceset.ConditionClaimsMatch}
	adapterConditions = []string{adapter.ConditionPoolProvisioned, adapter.ConditionPoolUpdated, adapter.ConditionPoolAvailable, adapter.ConditionPoolFailure}
	daemonConditions  = []string{workload.ConditionWorkLoadProvisioned, workload.ConditionWorkLoadUpdated, workload.ConditionWorkLoadAvailable, workload.ConditionWorkLoadFailure}
	v1beta1Conditions = []string{v1beta1.ConditionAppDispatched, v1beta1.ConditionAppUpdated, v1beta1.ConditionAppReady, v1beta1.ConditionAppFailure}
)

// SyncInstanceSet is [instanceset.Sync]. status points into the owner's: it gives the
// previous status, and receives the new one.
//
// It fills in Options.PodStatus if spec.podUpgradePolicy asks for images to change in
// place, or the template lists the readiness gate reconcilekit.io/in-service. Otherwise
// a new image recreates the pod, and a new pod needs no second write to open its gate.
// It fills in Options.Resizer, and Options.Nodes if there is a Membership. Without the right
// to patch pods/resize, new resources recreate the pod.
func (p *Pass) SyncInstanceSet(ctx context.Context, set *instanceset.InstanceSet, status *instanceset.InstanceSetStatus, opts instanceset.Options) (instanceset.Result, error) {
	if set == nil || status == nil {
		return instanceset.Result{}, p.refuse(field.Required(field.NewPath("set"), "a set and its status are both needed"))
	}
	own := *set
	if err := p.begin("instance set", &own.ObjectMeta, &status.Conditions); err != nil {
		return instanceset.Result{}, err
	}
	own.Status, opts = *status, p.completed(opts, &set.Spec)
	result, err := instanceset.Sync(ctx, p.client.among(instanceset.ChildKinds(opts)), &own, opts)
	*status = result.Status
	hasPods := status.Replicas > 0 || ptr.Deref(own.Spec.Replicas, 1) > 0 && creates(result.Plan)
	p.end(synced{name: own.Name, part: setPart, at: &status.Conditions, owns: setConditions}, own.Namespace, hasPods, result.Plan, err)
	return result, err
}

// StandBy is [instanceset.StandBy], in the place of [Pass.SyncInstanceSet] when cause keeps
// the pass from completing the set's spec. It returns cause, for the pass to return.
func (p *Pass) StandBy(ctx context.Context, set *instanceset.InstanceSet, opts instanceset.Options, cause error) error {
	if set == nil {
		return errors.Join(cause, p.refuse(field.Required(field.NewPath("set"), "got nil")))
	}
	own := *set
	own.Name, opts = cmp.Or(own.Name, p.owner.GetName()), p.completed(opts, &set.Spec)
	p.record(instanceset.StandBy(ctx, p.client.among(instanceset.ChildKinds(opts)), &own, opts))
	return cause
}

func (p *Pass) completed(opts instanceset.Options, spec *instanceset.InstanceSetSpec) instanceset.Options {
	opts.Owner, opts.Scheme, opts.Clock = cmp.Or(opts.Owner, p.owner), cmp.Or(opts.Scheme, p.scheme), cmp.Or(opts.Clock, p.clock)
	opts.Live, opts.Recorder = cmp.Or(opts.Live, p.Live), cmp.Or(opts.Recorder, p.Recorder)
	if opts.PodStatus == nil && needsPodStatus(spec) {
		opts.PodStatus = p.client
	}
	if opts.Resizer == nil {
		opts.Resizer = p.client
	}
	if opts.Nodes == nil && opts.Membership != nil {
		opts.Nodes = p.Client
	}
	return opts
}

func needsPodStatus(spec *instanceset.InstanceSetSpec) bool {
	return spec.PodUpgradePolicy == instanceset.PreferInPlacePodUpdatePolicyType || spec.PodUpgradePolicy == instanceset.StrictInPlacePodUpdatePolicyType ||
		slices.Contains(spec.Template.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: "reconcilekit.io/in-service"})
}

// SyncYurtAppSet is [adapter.Sync], with status as in [Pass.SyncInstanceSet].
func (p *Pass) SyncYurtAppSet(ctx context.Context, set *adapter.YurtAppSet, status *adapter.YurtAppSetStatus, opts adapter.Options) (adapter.Result, error) {
	if set == nil || status == nil {
		return adapter.Result{}, p.refuse(field.Required(field.NewPath("set"), "a set and its status are both needed"))
	}
	own := *set
	if err := p.begin(pooled, &own.ObjectMeta, &status.Conditions); err != nil {
		return adapter.Result{}, err
	}
	own.Status = *status
	opts.Owner, opts.Scheme, opts.Clock = cmp.Or(opts.Owner, p.owner), cmp.Or(opts.Scheme, p.scheme), cmp.Or(opts.Clock, p.clock)
	opts.Live, opts.Recorder = cmp.Or(opts.Live, p.Live), cmp.Or(opts.Recorder, p.Recorder)
	result, err := adapter.Sync(ctx, p.client, &own, opts)
	*status = result.Status
	p.end(synced{name: own.Name, part: poolsPart, at: &status.Conditions, owns: adapterConditions}, own.Namespace, status.TotalWorkloads > 0 || creates(result.Plan), result.Plan, err)
	return result, err
}

// Pools lists all the pools that exist, through r. A Sync calls it with [Pass.Client],
// and again with [Pass.Live] before it deletes or restarts anything.
type Pools func(ctx context.Context, r reconcilekit.Reader) ([]workload.NodePool, error)

// SyncYurtAppDaemon is [workload.Sync], with status as in [Pass.SyncInstanceSet].
func (p *Pass) SyncYurtAppDaemon(ctx context.Context, daemon *workload.YurtAppDaemon, pools Pools, status *workload.YurtAppDaemonStatus, opts workload.Options) (workload.Result, error) {
	if daemon == nil || pools == nil || status == nil {
		return workload.Result{}, p.refuse(field.Required(field.NewPath("daemon"), "a daemon, its pools and its status are all needed"))
	}
	own := *daemon
	listed, opts, err := p.beginOverPools(ctx, &own.ObjectMeta, &status.Conditions, pools, opts)
	if err != nil {
		return workload.Result{}, err
	}
	own.Status = *status
	result, err := workload.Sync(ctx, p.client, &own, listed, opts)
	*status = result.Status
	p.end(synced{name: own.Name, part: poolsPart, at: &status.Conditions, owns: daemonConditions}, own.Namespace, status.TotalWorkloads > 0 || creates(result.Plan), result.Plan, err)
	return result, err
}

// SyncYurtAppSetV1beta1 is [v1beta1.Sync], with status as in [Pass.SyncInstanceSet].
func (p *Pass) SyncYurtAppSetV1beta1(ctx context.Context, set *v1beta1.YurtAppSet, pools Pools, status *v1beta1.YurtAppSetStatus, opts v1beta1.Options) (v1beta1.Result, error) {
	if set == nil || pools == nil || status == nil {
		return v1beta1.Result{}, p.refuse(field.Required(field.NewPath("set"), "a set, its pools and its status are all needed"))
	}
	own := *set
	listed, opts, err := p.beginOverPools(ctx, &own.ObjectMeta, &status.Conditions, pools, opts)
	if err != nil {
		return v1beta1.Result{}, err
	}
	own.Status = *status
	result, err := v1beta1.Sync(ctx, p.client, &own, listed, opts)
	*status = result.Status
	p.end(synced{name: own.Name, part: poolsPart, at: &status.Conditions, owns: v1beta1Conditions}, own.Namespace, status.TotalWorkloads > 0 || creates(result.Plan), result.Plan, err)
	return result, err
}

// pooled is one word for three planners, since their workloads share names.
const pooled = "set of pools"

func (p *Pass) beginOverPools(ctx context.Context, set *metav1.ObjectMeta, status *[]metav1.Condition, pools Pools, opts workload.Options) ([]workload.NodePool, workload.Options, error) {
	if err := p.begin(pooled, set, status); err != nil {
		return nil, opts, err
	}
	opts.Owner, opts.Scheme, opts.Clock = cmp.Or(opts.Owner, p.owner), cmp.Or(opts.Scheme, p.scheme), cmp.Or(opts.Clock, p.clock)
	opts.Live, opts.Recorder = cmp.Or(opts.Live, p.Live), cmp.Or(opts.Recorder, p.Recorder)
	if live := opts.Live; opts.LivePools == nil {
		opts.LivePools = func(ctx context.Context) ([]workload.NodePool, error) { return pools(ctx, live) }
	}
	listed, err := pools(ctx, p.Client)
	if err != nil {
		err = fmt.Errorf("listing pools: %w", err)
		p.fail(err)
	}
	return listed, opts, err
}

// begin names the set, and refuses one that would undo an earlier Sync of the pass.
func (p *Pass) begin(what string, set *metav1.ObjectMeta, status *[]metav1.Condition) error {
	set.Name = cmp.Or(set.Name, p.owner.GetName())
	if slices.ContainsFunc(p.found.syncs, func(s synced) bool { return s.at == status }) {
		return p.refuse(field.Invalid(field.NewPath("status"), set.Name, "each Sync of a pass needs a status of its own"))
	}
	return p.claimName(what, field.NewPath("metadata", "name"), set.Namespace, set.Name)
}

func (p *Pass) claimName(what string, path *field.Path, namespace, name string) error {
	key := p.nameKey(what, namespace, name)
	if p.names.Has(key) {
		return p.refuse(field.Invalid(path, name, "each "+what+" of an owner needs a name of its own"))
	}
	p.names.Insert(key)
	return nil
}

func (p *Pass) nameKey(what, namespace, name string) string {
	return what + "/" + cmp.Or(namespace, p.owner.GetNamespace()) + "/" + name
}

// end completes s, whose part is so far only a kind.
func (p *Pass) end(s synced, namespace string, hasObjects bool, plan reconcilekit.Plan, err error) {
	if namespace != "" && namespace != p.owner.GetNamespace() {
		s.part += part(namespace + "/")
	}
	s.part, s.conditions = s.part+part(s.name), slices.Clone(*s.at)
	p.found.syncs, p.found.parts[s.part] = append(p.found.syncs, s), extentOf(hasObjects, err)
	p.record(plan, err)
}

func creates(plan reconcilekit.Plan) bool {
	return slices.ContainsFunc(plan.Steps, func(step reconcilekit.Step) bool { return step.Verb == reconcilekit.Create && !step.Bookkeeping })
}

func (p *Pass) refuse(fault *field.Error) error {
	err := &reconcilekit.InvalidSpecError{Errs: field.ErrorList{fault}}
	p.fail(err)
	return err
}
