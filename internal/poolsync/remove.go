package poolsync

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/pool"
)

// remove is the only place that plans a deletion, so that none can be made while
// the spec is invalid: a pool that seems to be gone may be the one that is misspelt.
func (p *planner) remove(s *slot, obj reconcilekit.Object, reason, message string) {
	if len(p.faults) > 0 || obj.GetDeletionTimestamp() != nil {
		return
	}
	step := reconcilekit.Step{Verb: reconcilekit.Delete, Object: obj, Reason: reason, Message: message, Disruptive: true}
	if s != nil {
		step.Needs = s.after
	}
	p.add(s, step)
}

func (p *planner) removeSurplus() {
	for _, c := range p.surplus {
		if !p.isVacant(c) {
			p.remove(nil, c.obj, pool.ReasonPoolRemoved, "pool "+c.pool+" is no longer wanted")
		}
	}
}

// isVacant reports whether c stays although its pool is gone. Nodes come and go
// with outages and autoscalers, which is no reason to delete a database.
func (p *planner) isVacant(c *child) bool {
	return !p.Options.PruneEmptyPools && c.obj.GetAnnotations()[fromNodesKey] != "" && !c.terminating() && !p.unselected[c.pool]
}

// removeOthers deals with a pool's workloads beside kept, which is nil if it is
// only now created. quiet says that this pass does not write to kept.
func (p *planner) removeOthers(s *slot, kept *child, quiet bool) {
	for _, c := range s.others {
		switch {
		case c == kept || c.terminating():
		case c.orphan:
			p.adoptOther(s, c)
		case kept != nil && c.kind == kept.kind && c.kind.Stateful:
			s.mark(pool.Failed, pool.ReasonDuplicate, fmt.Sprintf("%s duplicates %s: delete the one whose data you do not need", c, kept.obj.GetName()))
		case kept != nil && c.kind == kept.kind:
			p.remove(s, c.obj, pool.ReasonDuplicate, fmt.Sprintf("pool %s has the healthier or older %s", s.Name, kept))
			s.mark(pool.Progressing, pool.ReasonRemovingDuplicate, c.String()+" is a duplicate")
		case kept != nil && quiet && kept.health.Available && !s.held:
			p.remove(s, c.obj, pool.ReasonKindChanged, kept.String()+" has taken its place")
			fallthrough
		default:
			s.mark(pool.Progressing, pool.ReasonChangingKind, c.String()+" goes once its successor is available")
		}
	}
}

// adoptOther only adopts: what is not yet ours is not ours to delete.
func (p *planner) adoptOther(s *slot, c *child) {
	target := clone(c.obj)
	if err := p.adopt(target); err != nil {
		p.fail(s, pool.ReasonFailed, err)
		return
	}
	setAnnotation(target, setKey, p.Name)
	p.patch(s, c.obj, target, reconcilekit.Step{Reason: pool.ReasonAdopt, Message: "it has no controller and matches the selector"})
	s.mark(pool.Progressing, pool.ReasonAdopting, c.String()+" is being adopted")
	p.plan.RecheckAfter(pass.Soon)
}

// mayBeStuck reports whether the pods of set are worth reading.
func mayBeStuck(set *appsv1.StatefulSet) bool {
	status := &set.Status
	return Rolling(set) && status.UpdatedReplicas < status.Replicas && status.ReadyReplicas < max(status.Replicas, ptr.Deref(set.Spec.Replicas, 1))
}

// unstick deletes the pod that a StatefulSet would otherwise wait on for ever.
func (p *planner) unstick(s *slot, c *child) {
	set, ok := c.obj.(*appsv1.StatefulSet)
	if !ok || !mayBeStuck(set) {
		return
	}
	if p.pods == nil {
		p.pods = map[types.UID][]*corev1.Pod{}
		for i := range p.seen.Pods {
			if controller := metav1.GetControllerOfNoCopy(&p.seen.Pods[i]); controller != nil {
				p.pods[controller.UID] = append(p.pods[controller.UID], &p.seen.Pods[i])
			}
		}
	}
	if pod := cmp.Or(StuckPod(set, p.pods[set.UID]), stuckWhileGrowing(set, p.pods[set.UID])); pod != nil {
		p.remove(s, pod, pool.ReasonStuckPod, fmt.Sprintf("it is unready on an old revision, and %s would wait for it for ever", c))
	}
}
