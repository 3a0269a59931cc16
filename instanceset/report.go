package instanceset

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

var setConditions = conditions.Set{Dependents: []string{ConditionInstancesReady, ConditionInstancesUpdated}}

// report is what a pass has to say, by condition.
type report struct {
	ready, updated, resized findings
	stalled                 bool
}

// findings is what keeps one condition from being True. The first gives the reason.
type findings struct {
	reason string
	named  []string
	more   int
}

const namedFindings = 3

func (f *findings) add(reason, format string, args ...any) {
	if f.reason == "" {
		f.reason = reason
	}
	if len(f.named) < namedFindings {
		f.named = append(f.named, fmt.Sprintf(format, args...))
	} else {
		f.more++
	}
}

func (f *findings) message() string {
	if f.more > 0 {
		return fmt.Sprintf("%s; and %d more", strings.Join(f.named, "; "), f.more)
	}
	return strings.Join(f.named, "; ")
}

// wait adds to both a condition and the plan's waits.
func (p *planner) wait(f *findings, reason, format string, args ...any) {
	f.add(reason, format, args...)
	if len(p.result.Waits) < limits.StatusEntries {
		p.result.Waitf(reason, format, args...)
	}
}

// trouble completes "<name> ..." for an instance that is not settled.
func (in *instance) trouble() string {
	switch {
	case in.pod == nil:
		return "has no pod"
	case !in.live():
		return "is terminating"
	case in.ended():
		return "has ended"
	case in.restarting:
		return "has yet to restart on its new image"
	case !in.ready:
		return "is not ready"
	case !in.available:
		return "has not been ready for long enough"
	}
	return "has no role"
}

// reportPods names the pods that hold the set up before those that are held up by them.
func (p *planner) reportPods() {
	ready := &p.report.ready
	for _, s := range p.allocation.short {
		p.wait(ready, ReasonOrdinalsNotEnough, "%s", s)
	}
	for in := range p.all() {
		switch wanted := in.template != nil && !p.policy.stop; {
		case in.pod == nil, wanted && in.available:
		case !wanted && in.live():
			ready.add(ReasonScaling, "%s has yet to be deleted", in.name)
		case in.action != noAction:
			ready.add(ReasonNotReady, "%s %s", in.name, in.trouble())
		default:
			p.wait(ready, pick(wanted, ReasonNotReady, ReasonScaling), "%s %s", in.name, in.trouble())
		}
	}
	for i := range p.wanted {
		if in := &p.wanted[i]; p.missing(in) {
			ready.add(ReasonScaling, "%s has no pod yet", in.name)
		}
	}
}

func (p *planner) markConditions(status *InstanceSetStatus) {
	m := setConditions.For(&status.Conditions, status.ObservedGeneration, p.seen.Now)
	p.reportPods()
	switch {
	case p.report.ready.reason != "":
		m.MarkFalse(ConditionInstancesReady, p.report.ready.reason, p.report.ready.message())
	case p.policy.stop:
		m.MarkTrue(ConditionInstancesReady, ReasonStop, "the set is stopped")
	default:
		m.MarkTrue(ConditionInstancesReady, conditions.ReasonReady, "")
	}
	m.Mark(p.updatedCondition())
	if resized := &p.report.resized; resized.reason != "" {
		m.MarkFalse(ConditionClaimsResized, resized.reason, resized.message())
	} else {
		m.Remove(ConditionClaimsResized)
	}
	if p.report.stalled {
		m.MarkStalled(ReasonStrictInPlace, p.report.updated.message())
	}
	// Until this, the root may still quote the Reconciling of an earlier pass.
	m.Conclude(nil)
	if root := m.Root(); p.set.Spec.Paused && !p.report.stalled && root.Status != metav1.ConditionTrue {
		m.MarkReconciling(ReasonPaused, "spec.paused is set, and "+root.Message)
	}
}

func (p *planner) updatedCondition() metav1.Condition {
	c := metav1.Condition{Type: ConditionInstancesUpdated, Status: metav1.ConditionTrue, Reason: conditions.ReasonReady}
	updated := &p.report.updated
	for _, in := range p.acting {
		if in.reason == ReasonUpdate {
			updated.add(ReasonUpdate, "%s is being updated", in.name)
		}
	}
	var due, kept int
	for i := range p.wanted {
		in := &p.wanted[i]
		due += count(in.due())
		kept += count(in.live() && in.outdated() && !in.admitted)
	}
	if due > 0 && updated.reason == "" {
		updated.add(ReasonUpdate, "%d of %d instances have yet to be updated", due, len(p.wanted))
	}
	switch {
	case updated.reason != "":
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, updated.reason, updated.message()
	case kept > 0:
		c.Reason = pick(p.policy.onDelete, ReasonOnDelete, ReasonCanaryLimit)
		c.Message = fmt.Sprintf("%d of %d instances keep their old revision until %s", kept, len(p.wanted),
			pick(p.policy.onDelete, "their pods are deleted", "the canary limit is raised"))
		p.result.Waitf(c.Reason, "%s", c.Message)
	}
	return c
}

// failed is the result of a pass that could not plan: the last status stands,
// with the error in its conditions.
func failed(set *InstanceSet, opts Options, now time.Time, err error) (result Result) {
	if set != nil {
		result.Status = *set.Status.DeepCopy()
		result.Status.ObservedGeneration = set.Generation
	}
	if _, refErr := child.OwnerRef(opts.Owner, opts.Scheme); refErr == nil {
		result.Status.ObservedGeneration = opts.Owner.GetGeneration()
	}
	setConditions.For(&result.Status.Conditions, result.Status.ObservedGeneration, now).Conclude(err)
	return result
}
