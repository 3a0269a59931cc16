package poolsync

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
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

// lastStatus is the previous status, with the error of a pass that saw nothing.
func (r *Request) lastStatus(now time.Time, err error) pool.Status {
	status := *r.Previous.DeepCopy()
	r.marker(&status, now).Conclude(err)
	return status
}

// status sums a decision up.
func (s *spec) status(d *decision, now time.Time, err error) pool.Status {
	status := pool.Status{
		Conditions: slices.Clone(s.Previous.Conditions), CurrentRevision: s.templateName(),
		TemplateType: pool.TemplateType(s.Template.Kind.GroupVersionKind.Kind), Selector: s.selectorOfAll(d.inventory),
	}
	summaries := make([]pool.WorkloadSummary, len(d.targets), len(d.targets)+len(d.inventory.unwanted))
	for i := range d.targets {
		t := &d.targets[i]
		summaries[i] = summarise(t.Name, t.serving(), d.findings[i])
		summaries[i].UnschedulableReplicas = t.unschedulable
		count(&status, t, &summaries[i])
	}
	for m := range d.inventory.members {
		if !m.vacant {
			add(&status.ObservedReplicas, m.health.ObservedReplicas)
		} else if m.strays {
			add(&status.ObservedReplicas, m.health.AvailableReplicas)
		}
	}
	marker := s.marker(&status, now)
	s.markPools(marker, d, summaries)
	if d.rollout == nil {
		marker.Remove(rollout.ConditionRolledOut)
		marker.Remove(rollout.ConditionHalted)
	} else {
		status.Rollout = d.rollout.Progress.DeepCopy()
		markRollout(marker, d.rollout, status.ObservedGeneration, d.holdsNoPod())
	}
	markNotices(marker, d.notices)
	marker.Conclude(err)

	for _, m := range d.inventory.unwanted {
		if m.vacant {
			summaries = append(summaries, summarise(m.pool, m, finding{state: pool.Vacant, reason: pool.ReasonNoNodes, message: "it has no node left, and its workload stays"}))
		}
	}
	status.WorkloadSummary = worst(summaries)
	return status
}

func summarise(name string, m *member, f finding) pool.WorkloadSummary {
	summary := pool.WorkloadSummary{Pool: name, AvailableCondition: corev1.ConditionFalse, State: f.state, Reason: f.reason}
	if f.message != "" {
		summary.Message = fmt.Sprintf("%.512s", strings.ToValidUTF8(f.message, "?"))
	}
	if len(f.reason) > nameLimit { // a workload's own status may have any
		summary.Reason = fmt.Sprintf("%.253s", f.reason)
	}
	if len(name) > nameLimit {
		summary.Pool = fmt.Sprintf("%.253s", name)
	}
	if m != nil {
		summary.WorkloadName, summary.Revision = m.obj.GetName(), m.stamp.revision
		summary.Replicas, summary.ReadyReplicas = m.health.Replicas, m.health.ReadyReplicas
		summary.AvailableCondition = StatusOf(m.serves())
	}
	return summary
}

// count adds a pool to the totals.
func count(status *pool.Status, t *target, summary *pool.WorkloadSummary) {
	m := t.serving()
	if m == nil {
		return
	}
	status.TotalWorkloads++
	if m.expected() > 0 && m.health.ReadyReplicas >= m.expected() {
		status.ReadyWorkloads++
	}
	if m == t.current && m.revision() == t.revision && !t.differsFromSpec() {
		status.UpdatedWorkloads++
		summary.UpdatedReplicas = m.health.UpdatedReplicas
	}
	add(&status.Replicas, m.health.Replicas)
	add(&status.ReadyReplicas, m.health.ReadyReplicas)
	add(&status.AvailableReplicas, m.health.AvailableReplicas)
	add(&status.UpdatedReplicas, summary.UpdatedReplicas)
}

func add(total *int32, n int32) { *total = int32(min(int64(*total)+int64(n), math.MaxInt32)) }

func (r *Request) markPools(marker *conditions.Marker, d *decision, summaries []pool.WorkloadSummary) {
	const noun = "pools"
	provisioned, updated, available := conditions.Summary{Noun: noun}, conditions.Summary{Noun: noun}, conditions.Summary{Noun: noun}
	failures := conditions.Summary{Noun: noun, Negative: true}
	is := func(b bool) metav1.ConditionStatus { return metav1.ConditionStatus(StatusOf(b)) }
	stalls, holdsNoPod := false, d.holdsNoPod()
	for i := range summaries {
		s := &summaries[i]
		provisioned.Add(s.Pool, is(s.WorkloadName != ""), s.Reason, s.Message)
		updated.Add(s.Pool, is(s.State == pool.RolledOut || s.State == pool.Held && holdsNoPod), s.Reason, s.Message)
		available.Add(s.Pool, metav1.ConditionStatus(s.AvailableCondition), pool.ReasonUnavailable, "too few pods serve")
		failures.Add(s.Pool, is(s.State == pool.Failed), s.Reason, s.Message)
		stalls = stalls || d.findings[i].stalls
	}
	for i, in := range d.removals {
		if m := d.inventory.unwanted[i]; !m.vacant || m.strays {
			provisioned.Add(m.pool, metav1.ConditionFalse, in.finding.reason, in.finding.message)
		}
	}
	marker.Mark(d.withCause(provisioned.Condition(r.Conditions.Provisioned)))
	marker.Mark(d.withCause(updated.Condition(r.Conditions.Updated)))
	marker.Mark(available.Condition(r.Conditions.Available))
	failed := failures.Condition(r.Conditions.Failure)
	// During a rollout, maxFailures decides whether a failed pool stalls the set.
	if marker.Mark(failed); stalls && (d.rollout == nil || d.rollout.Done) {
		marker.MarkStalled(failed.Reason, failed.Message)
	}
}

// holdsNoPod reports whether a missing canary holds only pools that are stopped. They stay on what is
// proven, in case they are scaled up, and meanwhile all that the spec asks for runs.
func (d *decision) holdsNoPod() bool {
	if d.rollout == nil || d.rollout.Reason != rollout.ReasonNoCanary {
		return false
	}
	for i := range d.targets {
		m := d.targets[i].serving()
		if f := d.findings[i]; f.state != pool.RolledOut && (f.reason != pool.ReasonHeld || m == nil || m.health.Replicas+m.health.ObservedReplicas > 0) {
			return false
		}
	}
	return true
}

// withCause says why pools are held, in a condition that Ready will repeat, if their turn will not come by itself.
func (d *decision) withCause(c metav1.Condition) metav1.Condition {
	r := d.rollout
	if r == nil || r.Breached || r.Rollback != nil { // Ready repeats Stalled
		return c
	}
	if c.Reason == pool.ReasonHeld && meta.IsStatusConditionTrue(r.Conditions(0), rollout.ConditionHalted) {
		c.Message = r.Reason + ": " + r.Message + "; " + c.Message
	}
	return c
}

func markRollout(marker *conditions.Marker, r *rollout.Result, generation int64, holdsNoPod bool) {
	for _, c := range r.Conditions(generation) {
		marker.Mark(c)
	}
	switch {
	case r.Breached, r.Rollback != nil:
		marker.MarkStalled(r.Reason, r.Message)
	case r.Progress.Pending > 0 && !holdsNoPod:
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
	n, room := 0, summaryBytes
	for ; n < min(len(summaries), limits.StatusEntries); n++ {
		// Some statuses list the pool's name a second time.
		s := &summaries[n]
		if room -= summaryOverhead + jsonSize(s.Pool, s.Pool, s.WorkloadName, s.Revision, s.Reason, s.Message); room < 0 {
			break
		}
	}
	switch n {
	case 0:
		return nil
	case len(summaries):
		return summaries
	}
	return slices.Clone(summaries[:n])
}

const (
	// summaryBytes leaves over half of the 1.5 MiB that etcd stores to the spec and the conditions.
	summaryBytes = 640 << 10
	// summaryOverhead is the JSON of a summary's keys, numbers and states.
	summaryOverhead = 256
)

// jsonSize is at least the length of the texts in JSON, without their quotes.
func jsonSize(texts ...string) (size int) {
	for _, text := range texts {
		for _, r := range text {
			if size++; r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) {
				size += len(`\u0000`) - 1
			}
		}
	}
	return size
}
