package ctrlkit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// HandBack is [instanceset.HandBack], in the place of [Pass.SyncInstanceSet]. The owner is
// not Ready until it is done and the StatefulSet's pods are ready, nor after an edit that the
// StatefulSet lacks. Once it is done, status counts those pods as unmanaged, and lists no instances.
func (p *Pass) HandBack(ctx context.Context, set *instanceset.InstanceSet, to *appsv1.StatefulSet, status *instanceset.InstanceSetStatus, opts instanceset.Options) (instanceset.Handover, error) {
	if set == nil || status == nil {
		return instanceset.Handover{}, p.refuse(field.Required(field.NewPath("set"), "a set and its status are both needed"))
	}
	own := *set
	if err := p.begin("instance set", &own.ObjectMeta, &status.Conditions); err != nil {
		return instanceset.Handover{}, err
	}
	own.Status = *status
	opts.Owner, opts.Scheme, opts.Clock = cmp.Or(opts.Owner, p.owner), cmp.Or(opts.Scheme, p.scheme), cmp.Or(opts.Clock, p.clock)
	opts.Live, opts.Recorder = cmp.Or(opts.Live, p.Live), cmp.Or(opts.Recorder, p.Recorder)
	handover, err := instanceset.HandBack(ctx, p.client, &own, to, opts)

	done := handover.Done && err == nil
	heir := &appsv1.StatefulSet{}
	if done {
		err = opts.Live.Get(ctx, types.NamespacedName{Namespace: cmp.Or(own.Namespace, opts.Owner.GetNamespace()), Name: own.Name}, heir)
	}
	if done && err == nil {
		*status = instanceset.InstanceSetStatus{Conditions: status.Conditions, UnmanagedReplicas: heir.Status.Replicas}
	}
	status.ObservedGeneration = opts.Owner.GetGeneration()
	ready := conditions.Set{Dependents: setConditions[:1]}
	m := ready.For(&status.Conditions, status.ObservedGeneration, cmp.Or[clock.PassiveClock](opts.Clock, clock.RealClock{}).Now())
	for _, stale := range setConditions[1:] {
		m.Remove(stale)
	}
	switch wanted := ptr.Deref(heir.Spec.Replicas, 1); {
	case !done:
		m.MarkFalse(instanceset.ConditionInstancesReady, instanceset.ReasonHandBack, "the pods are being handed to the StatefulSet "+own.Name)
	case len(handover.Waits) > 0:
		m.MarkFalse(instanceset.ConditionInstancesReady, instanceset.ReasonHandBack, handover.Waits[0].Message)
		handover.RecheckAfter(30 * time.Second)
	case heir.Status.ReadyReplicas < wanted:
		m.MarkFalse(instanceset.ConditionInstancesReady, instanceset.ReasonHandBack,
			fmt.Sprintf("the StatefulSet %s has the pods, and %d of %d are ready", own.Name, heir.Status.ReadyReplicas, wanted))
		handover.RecheckAfter(10 * time.Second) // nothing that is watched need change
	default:
		m.MarkTrue(instanceset.ConditionInstancesReady, instanceset.ReasonHandBack, "the StatefulSet "+own.Name+" has the pods")
	}
	m.Conclude(err)
	p.end(synced{name: own.Name, part: setPart, at: &status.Conditions, owns: setConditions}, own.Namespace, !done, handover.Plan, err)
	return handover, err
}
