package placement

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/rollout"
)

var deliveryConditions = conditions.Set{Dependents: []string{ConditionClustersReady}}

// mark begins a pass over the conditions of status.
func mark(status *Status, owner reconcilekit.Object, now time.Time) *conditions.Marker {
	if !nilcheck.IsNil(owner) {
		status.ObservedGeneration = owner.GetGeneration()
	}
	return deliveryConditions.For(&status.Conditions, status.ObservedGeneration, now)
}

// failed is the result of a pass that could not plan.
func failed(owner reconcilekit.Object, d Delivery, now time.Time, err error) (Result, error) {
	r := Result{Status: *d.Status.DeepCopy()}
	mark(&r.Status, owner, now).Conclude(err)
	return r, err
}

// terminating is the result for an owner that is being deleted.
func terminating(owner reconcilekit.Object, d Delivery, now time.Time, last children.Result, err error) (Result, error) {
	r := Result{Plan: last.Plan, Status: *d.Status.DeepCopy()}
	m := mark(&r.Status, owner, now)
	m.MarkUnknown(ConditionClustersReady, children.ReasonTerminating, last.Condition.Message)
	m.Conclude(err)
	return r, err
}

func (s *scope) status(d decision, err error) Status {
	status := Status{Conditions: slices.Clone(s.Status.Conditions), Rollout: d.result.Progress.DeepCopy(), LastGoodRevision: d.record.Good}
	timedOut := make(map[string]bool, len(d.result.TimedOut))
	for _, target := range d.result.TimedOut {
		timedOut[target.Name] = true
	}
	summary := conditions.Summary{Noun: "clusters"}
	for i := range d.clusters {
		c := &d.clusters[i]
		one, reason := c.status(timedOut[c.name] || c.Digest != c.want.digest && s.hasTimedOut(c.entry))
		status.Clusters = append(status.Clusters, one)
		switch {
		case c.dropped && (d.result.Done || !c.keepsPlace && d.result.Progress.Total > 0): // the Placement does without it
		case one.State == rollout.Succeeded:
			summary.Add(one.Name, metav1.ConditionTrue, "", "")
		case one.State == rollout.Failed, one.State == rollout.TimeOut:
			summary.Add(one.Name, metav1.ConditionFalse, reason, one.Message)
		default:
			summary.Add(one.Name, metav1.ConditionUnknown, reason, one.Message)
		}
	}
	status.Clusters = worstFirst(status.Clusters, s.revision)

	m, r, healthy := mark(&status, s.owner.Object, s.now), d.result, d.withCause(summary.Condition(ConditionClustersReady))
	m.Mark(healthy)
	for _, c := range r.Conditions(status.ObservedGeneration) {
		m.Mark(c)
	}
	switch objects := d.delivery.Condition; {
	case r.Breached, r.Rollback != nil:
		m.MarkStalled(r.Reason, r.Message)
	case !r.Done:
		m.MarkReconciling(r.Reason, r.Message)
	case healthy.Status == metav1.ConditionFalse:
		m.MarkStalled(healthy.Reason, healthy.Message)
	case objects.Status != metav1.ConditionTrue && !d.awaitsOnlyTheDropped(): // some have yet to be pruned
		m.MarkReconciling(objects.Reason, objects.Message)
	}
	m.Conclude(err)
	return status
}

// withCause puts first, in a condition that Ready will repeat, why its clusters are getting nowhere.
func (d decision) withCause(c metav1.Condition) metav1.Condition {
	if c.Status != metav1.ConditionUnknown || d.result.Breached || d.result.Rollback != nil { // Ready repeats Stalled
		return c
	}
	if i := slices.IndexFunc(d.clusters, func(c cluster) bool { return c.isRefused }); i >= 0 {
		c.Reason, c.Message = children.ReasonWriteFailed, clip(d.clusters[i].name)+": "+d.clusters[i].message
	} else if d.unstored || c.Reason != d.result.Reason && meta.IsStatusConditionTrue(d.result.Conditions(0), rollout.ConditionHalted) {
		c.Reason, c.Message = d.result.Reason, d.result.Message+"; "+c.Message
	}
	return c
}

func (c *cluster) status(timedOut bool) (_ ClusterStatus, reason string) {
	status := ClusterStatus{Name: clip(c.name), Revision: c.Revision, State: c.State, Message: c.message}
	switch j := c.Judgement; {
	case c.want.err != nil:
		status.State, status.Message = rollout.Failed, clip(c.want.err.Error())
		return status, ReasonRenderFailed
	case c.dropped && c.noneChosen:
		status.State, status.Message = rollout.Unreachable, unchosenMessage
	case c.dropped:
		status.State, status.Message = rollout.Unreachable, droppedMessage
	case c.lost && c.State != rollout.Failed && j.Verdict != rollout.Fail:
		status.State, status.Message = rollout.Unreachable, lostContact
	case !c.isServed():
		status.State, status.Message = rollout.ToApply, "it waits for its turn"
	case j.Verdict == rollout.Fail:
		status.State, status.Message = rollout.Failed, cmp.Or(j.Why, "the judge has failed it")
	case j.Verdict == rollout.Unknown && c.State == rollout.Succeeded:
		status.State, status.Message = rollout.Unreachable, cmp.Or(j.Why, "the judge cannot tell")
	case timedOut && c.State == rollout.Progressing:
		status.State, status.Message = rollout.TimeOut, "it passed the progress deadline: "+c.message
	}
	return status, string(status.State)
}

// worstFirst returns the clusters, which are sorted by name, that a status has room for.
func worstFirst(clusters []ClusterStatus, present string) []ClusterStatus {
	order := []rollout.State{rollout.Failed, rollout.TimeOut, rollout.Unreachable, rollout.Progressing, rollout.ToApply, rollout.Succeeded}
	rank := func(c ClusterStatus) int {
		if c.State == rollout.Succeeded && c.Revision == present {
			return len(order)
		}
		return slices.Index(order, c.State)
	}
	slices.SortStableFunc(clusters, func(a, b ClusterStatus) int { return rank(a) - rank(b) })
	// This leaves over half of what etcd stores to the spec. JSON may take six bytes for one.
	n, room := 0, 640<<10
	for ; n < min(len(clusters), limits.StatusEntries) && room > 0; n++ {
		room -= 100 + len(clusters[n].Name) + 6*len(clusters[n].Message)
	}
	return slices.Clip(clusters[:n])
}
