package poolsync

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Conditions gives the dependents of Ready the names that OpenYurt has for them.
type Conditions struct {
	Provisioned, Updated, Available, Failure string
	// Retired are OpenYurt's types that we do not write, and so must not leave stale.
	Retired []string
}

func (r *Request) marker(status *pool.Status, now time.Time) *conditions.Marker {
	c := r.Conditions
	set := conditions.Set{Dependents: []string{c.Provisioned, c.Updated, c.Available}, Negative: []string{c.Failure}, Retired: c.Retired}
	status.ObservedGeneration = r.Object.GetGeneration()
	if !nilcheck.IsNil(r.Options.Owner) {
		status.ObservedGeneration = r.Options.Owner.GetGeneration()
	}
	return set.For(&status.Conditions, status.ObservedGeneration, now)
}

// blindStatus is the last status with the error of a pass that saw nothing.
func (r *Request) blindStatus(now time.Time, err error) pool.Status {
	status := *r.Previous.DeepCopy()
	r.marker(&status, now).Conclude(err)
	return status
}

var worstFirst = []pool.State{pool.Failed, pool.Missing, pool.Progressing, pool.Held, pool.Vacant, pool.RolledOut}

func rank(state pool.State) int { return slices.Index(worstFirst, state) }

// explain settles each pool's state, and adds a wait for each that needs time.
func (p *planner) explain() {
	for i := range p.slots {
		s := &p.slots[i]
		switch c := s.serving(); {
		case c == nil:
			s.mark(pool.Missing, pool.ReasonMissing, "it has no workload")
		case c.health.FailureReason != "" && (s.held || s.reason != pool.ReasonUpdating):
			s.mark(pool.Failed, c.health.FailureReason, c.health.FailureMessage)
		case s.held:
			s.mark(pool.Held, pool.ReasonHeld, "it waits for its turn in the rollout")
		case !c.health.RolledOut:
			s.mark(pool.Progressing, pool.ReasonRollingOut, awaited(&c.health))
		default:
			s.mark(pool.RolledOut, "", "")
		}
		// A step speaks for itself, and the rollout for the pools that it holds.
		if s.state != pool.RolledOut && s.state != pool.Held && s.after == nil && !s.invalid {
			p.plan.Waitf(s.reason, "pool %s: %s", s.Name, s.message)
		}
	}
}

func awaited(h *pool.Health) string {
	if h.UpdatedReplicas >= h.Replicas && h.AvailableReplicas >= h.Replicas {
		return "the workload's controller has yet to see the spec, or to remove a pod"
	}
	return fmt.Sprintf("%d of %d replicas are updated and %d available", h.UpdatedReplicas, h.Replicas, h.AvailableReplicas)
}

func (p *planner) status(err error) pool.Status {
	status := pool.Status{
		Conditions: slices.Clone(p.Previous.Conditions), CurrentRevision: p.templateName(),
		TemplateType: pool.TemplateType(p.Template.Kind.GroupVersionKind.Kind),
	}
	summaries := make([]pool.WorkloadSummary, len(p.slots), len(p.slots)+len(p.surplus))
	for i := range p.slots {
		s := &p.slots[i]
		summaries[i] = summarise(s.Name, s.serving(), s.state, s.reason, s.message)
		p.count(&status, s, &summaries[i])
	}
	marker := p.marker(&status, p.seen.Now)
	p.markPools(marker, summaries)
	if p.rollout == nil {
		marker.Remove(rollout.ConditionRolledOut)
		marker.Remove(rollout.ConditionHalted)
	} else {
		status.Rollout = p.rollout.Progress.DeepCopy()
		p.markRollout(marker, status.ObservedGeneration)
	}
	marker.Conclude(err)

	for _, c := range p.surplus {
		if p.isVacant(c) {
			summaries = append(summaries, summarise(c.pool, c, pool.Vacant, pool.ReasonNoNodes, "it has no node left, and its workload stays"))
		}
	}
	status.WorkloadSummary = worst(summaries)
	return status
}

func summarise(name string, c *child, state pool.State, reason, message string) pool.WorkloadSummary {
	summary := pool.WorkloadSummary{Pool: name, AvailableCondition: corev1.ConditionFalse, State: state, Reason: reason}
	if message != "" {
		summary.Message = fmt.Sprintf("%.512s", strings.ToValidUTF8(message, "?"))
	}
	if len(name) > nameLimit {
		summary.Pool = fmt.Sprintf("%.253s", name)
	}
	if c != nil {
		summary.WorkloadName, summary.Revision = c.obj.GetName(), c.stamp.revision
		summary.Replicas, summary.ReadyReplicas = c.health.Replicas, c.health.ReadyReplicas
		summary.AvailableCondition = StatusOf(c.health.Available)
	}
	return summary
}

// count adds a pool to the totals.
func (p *planner) count(status *pool.Status, s *slot, summary *pool.WorkloadSummary) {
	c := s.serving()
	if c == nil {
		return
	}
	status.TotalWorkloads++
	if c.health.Replicas > 0 && c.health.ReadyReplicas >= c.health.Replicas {
		status.ReadyWorkloads++
	}
	if c == s.current && c.revision() == s.revision {
		status.UpdatedWorkloads++
		summary.UpdatedReplicas = c.health.UpdatedReplicas
	}
	add := func(total *int32, n int32) { *total = int32(min(int64(*total)+int64(n), math.MaxInt32)) }
	add(&status.Replicas, c.health.Replicas)
	add(&status.ReadyReplicas, c.health.ReadyReplicas)
	add(&status.AvailableReplicas, c.health.AvailableReplicas)
	add(&status.UpdatedReplicas, summary.UpdatedReplicas)
}

func (p *planner) markPools(marker *conditions.Marker, summaries []pool.WorkloadSummary) {
	const noun = "pools"
	provisioned, updated, available := conditions.Summary{Noun: noun}, conditions.Summary{Noun: noun}, conditions.Summary{Noun: noun}
	failure := conditions.Summary{Noun: noun, Negative: true}
	holds := func(b bool) metav1.ConditionStatus { return metav1.ConditionStatus(StatusOf(b)) }
	stalled := false
	for i := range summaries {
		s := &summaries[i]
		provisioned.Add(s.Pool, holds(s.WorkloadName != ""), s.Reason, s.Message)
		updated.Add(s.Pool, holds(s.State == pool.RolledOut), s.Reason, s.Message)
		available.Add(s.Pool, metav1.ConditionStatus(s.AvailableCondition), pool.ReasonUnavailable, "too few pods serve")
		failure.Add(s.Pool, holds(s.State == pool.Failed), s.Reason, s.Message)
		stalled = stalled || s.State == pool.Failed && slices.Contains(needsAPerson, s.Reason)
	}
	for _, c := range p.surplus {
		if !p.isVacant(c) {
			provisioned.Add(c.pool, metav1.ConditionFalse, pool.ReasonRemoving, "it is no longer wanted, and its workload has yet to go")
		}
	}
	marker.Mark(provisioned.Condition(p.Conditions.Provisioned))
	marker.Mark(updated.Condition(p.Conditions.Updated))
	marker.Mark(available.Condition(p.Conditions.Available))
	failed := failure.Condition(p.Conditions.Failure)
	// A strategy says for itself how many failures it tolerates.
	if marker.Mark(failed); stalled && (p.rollout == nil || p.rollout.Done) {
		marker.MarkStalled(failed.Reason, failed.Message)
	}
}

// needsAPerson are the failures that no retry mends.
var needsAPerson = []string{"ProgressDeadlineExceeded", pool.ReasonTimedOut, pool.ReasonDuplicate, pool.ReasonNameTaken}

func (p *planner) markRollout(marker *conditions.Marker, generation int64) {
	for _, c := range p.rollout.Conditions(generation) {
		marker.Mark(c)
	}
	switch r := p.rollout; {
	case r.Breached:
		marker.MarkStalled(r.Reason, r.Message)
	case r.Progress.Pending > 0:
		marker.MarkReconciling(r.Reason, r.Message)
	}
}

// worst returns the summaries that a status has room for.
func worst(summaries []pool.WorkloadSummary) []pool.WorkloadSummary {
	order := func(a, b pool.WorkloadSummary) int {
		if a.State != b.State {
			return rank(a.State) - rank(b.State)
		}
		return cmp.Or(strings.Compare(a.Pool, b.Pool), strings.Compare(a.WorkloadName, b.WorkloadName))
	}
	slices.SortFunc(summaries, order)
	if len(summaries) > limits.StatusEntries {
		return slices.Clone(summaries[:limits.StatusEntries])
	}
	if len(summaries) == 0 {
		return nil
	}
	return summaries
}
