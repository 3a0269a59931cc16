package ctrlkit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

// SyncInstanceSet is [instanceset.Sync]. status points into the owner's: it gives the
// previous status, and receives the new one.
//
// It fills in Options.PodStatus if spec.podUpgradePolicy asks for images to change in
// place, or the template lists [instanceset.ReadinessGate]. Otherwise
// a new image recreates the pod, and a new pod needs no second write to open its gate.
// It fills in Options.Resizer, and Options.Nodes if there is a Membership. Without the right
// to patch pods/resize, new resources recreate the pod.
//
// Once an instance with PVCs is ready, it gives the owner [instanceset.HasRunAnnotation].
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
	if *status = result.Status; err == nil {
		p.fail(p.noteThatItRan(ctx, &own, status, opts.Owner))
	}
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
		slices.Contains(spec.Template.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: instanceset.ReadinessGate})
}
