package ctrlkit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
)

// Reasons that this package gives to Ready, beside those of its Syncs and of package conditions.
const (
	// ReasonMissingRight says that RBAC refused a request. The message names the right.
	ReasonMissingRight = "MissingRight"
	// ReasonNotSynced says that a pass ended with no error, and yet left out a Sync that
	// still has objects or whose status the owner has, or made no Sync and no mark at all.
	// To turn a Sync off, make it with spec.stop, or an empty list of children or pools.
	ReasonNotSynced = "NotSynced"
)

// verdict is the owner's conditions after a pass.
type verdict struct {
	before, after []metav1.Condition
	marked        []string // the types that the pass marked
	missingRight  string
	err           error
}

// conclude joins the findings into Ready. Each Sync counts as a dependent that is not
// stored, since its conditions already are, in its own status.
func conclude(d draft, found findings, owners func() schema.GroupResource, now time.Time) verdict {
	v := verdict{before: conditionsOf(statusOf(d.stored.Object)), after: conditionsOf(d.status), err: errors.Join(found.errs...)}
	var unstored []metav1.Condition
	if v.missingRight = missingRights(v.err, found.plan.Waits, owners); v.missingRight != "" {
		unstored = append(unstored, metav1.Condition{Status: metav1.ConditionFalse, Reason: ReasonMissingRight, Message: v.missingRight})
	}
	for _, s := range found.syncs {
		unstored = append(unstored, d.conditionOf(s, conditions.Ready))
	}
	var set conditions.Set
	for i := range unstored {
		unstored[i].Type = fmt.Sprint(unstoredPrefix, i)
	}
	dependents := slices.Concat(unstored, found.marks)
	for _, c := range dependents {
		set.Dependents = append(set.Dependents, c.Type)
	}
	v.marked = set.Dependents[len(unstored):]

	leftOut := d.leftOut(found, v.before)
	tracked, lapsed := d.track(found, v.before, leftOut == "" && v.err == nil)
	v.after = slices.DeleteFunc(v.after, func(c metav1.Condition) bool {
		old := meta.FindStatusCondition(v.before, c.Type) // one that the function set by hand is no longer a mark
		return c.Type == conditionTracked || slices.Contains(lapsed, c.Type) && old != nil && old.Status == c.Status && old.Reason == c.Reason
	})

	m := set.For(&v.after, d.stored.GetGeneration(), now).Since(v.before)
	for _, c := range dependents {
		m.Mark(c)
	}
	if len(tracked) > 0 {
		m.MarkTrue(conditionTracked, "Tracked", trackedMessage(tracked))
	}
	switch {
	case leftOut == "" || v.err != nil:
	case d.stored.GetDeletionTimestamp() != nil:
		m.MarkReconciling(children.ReasonTerminating, "the owner is being deleted")
	default:
		m.MarkReconciling(ReasonNotSynced, leftOut)
	}
	for _, progress := range []string{conditions.Reconciling, conditions.Stalled} {
		for _, s := range slices.Backward(found.syncs) { // the last mark stands
			if c := d.conditionOf(s, progress); c.Status == metav1.ConditionTrue {
				m.Mark(c)
			}
		}
	}
	if c := found.failedChild; c != nil && !slices.ContainsFunc(found.syncs, synced.stalled) {
		m.MarkStalled(c.Reason, c.Message)
	}
	if m.Conclude(v.err); v.err != nil && m.Root().Status == metav1.ConditionTrue {
		m.MarkReconciling(conditions.ReasonRetrying, v.err.Error()) // Conclude lets a Conflict pass
	}
	v.after = sorted(slices.DeleteFunc(slices.Clone(v.after), func(c metav1.Condition) bool { return strings.HasPrefix(c.Type, unstoredPrefix) }))
	if v.missingRight == "" {
		nameFailure(v.after)
	}
	for i, c := range v.after {
		// A Sync whose status is the owner's has moved the times of what it alone found.
		if old := meta.FindStatusCondition(v.before, c.Type); old != nil && old.Status == c.Status && !old.LastTransitionTime.IsZero() {
			v.after[i].LastTransitionTime = old.LastTransitionTime
		}
	}
	return v
}

// maxMessage is the longest message that the server takes in a condition.
const maxMessage = 32768

// nameFailure adds to Ready the first error that only Reconciling has. Ready is what
// kubectl and Argo CD show, and "has no pod yet" does not say that a quota refuses the pod.
func nameFailure(list []metav1.Condition) {
	ready, progress := meta.FindStatusCondition(list, conditions.Ready), meta.FindStatusCondition(list, conditions.Reconciling)
	if ready == nil || progress == nil || progress.Reason != conditions.ReasonRetrying || ready.Reason == conditions.ReasonRetrying {
		return
	}
	for failure := range strings.SplitSeq(progress.Message, "\n") {
		if strings.Contains(ready.Message, failure) {
			continue
		}
		if message := strings.TrimPrefix(ready.Message+"; "+failure, "; "); len(message) <= maxMessage {
			ready.Message = message
		}
		return
	}
}

const unstoredPrefix = "reconcilekit.io/Sync"

// conditionOf says which set a condition is about, unless its status is the owner's.
func (d draft) conditionOf(s synced, conditionType string) metav1.Condition {
	child := conditions.Child{Name: s.name, Conditions: s.conditions}
	if isOwners(s, d.planners) {
		return child.Condition(conditionType)
	}
	return conditions.Mirror(conditionType, child, conditionType)
}

func isOwners(s synced, planners []plannerStatus) bool {
	return slices.ContainsFunc(planners, func(p plannerStatus) bool { return p.conditions == s.at && len(p.path) == 0 })
}

// conditionsOf leaves out any entry that does not decode, so that the next write mends the list.
func conditionsOf(status map[string]any) (list []metav1.Condition) {
	entries, _ := status["conditions"].([]any)
	for _, entry := range entries {
		var c metav1.Condition
		if fields, ok := entry.(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &c) == nil {
			list = append(list, c)
		}
	}
	return sorted(list)
}

// sorted puts Ready first, and the rest in an order that no pass can change.
func sorted(list []metav1.Condition) []metav1.Condition {
	slices.SortStableFunc(list, func(a, b metav1.Condition) int { return readyFirst(a.Type, b.Type) })
	return list
}

func readyFirst(a, b string) int {
	key := func(conditionType string) string {
		if conditionType == conditions.Ready {
			return ""
		}
		return conditionType
	}
	return cmp.Compare(key(a), key(b))
}

func (v verdict) ready() bool { return meta.IsStatusConditionTrue(v.after, conditions.Ready) }
