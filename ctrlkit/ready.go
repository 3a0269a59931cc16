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

	"github.com/reconcilekit/reconcilekit/conditions"
)

// Reasons that this package gives to Ready, beside those of its Syncs and of package conditions.
const (
	// ReasonMissingRight says that RBAC refused a request. The message names the right.
	ReasonMissingRight = "MissingRight"
	// ReasonNotSynced says that a pass ended with no error, and yet left out a Sync whose
	// status the owner has, or made no Sync and no mark at all. Hold the status of an
	// optional Sync by pointer, and set that to nil.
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

	m := set.For(&v.after, d.stored.GetGeneration(), now).Since(v.before)
	for _, c := range dependents {
		m.Mark(c)
	}
	if skipped := d.skipped(found); skipped != "" && v.err == nil {
		m.MarkReconciling(ReasonNotSynced, skipped)
	}
	for _, progress := range []string{conditions.Reconciling, conditions.Stalled} {
		for _, s := range slices.Backward(found.syncs) { // the last mark stands
			if c := d.conditionOf(s, progress); c.Status == metav1.ConditionTrue {
				m.Mark(c)
			}
		}
	}
	if m.Conclude(v.err); v.err != nil && m.Root().Status == metav1.ConditionTrue {
		m.MarkReconciling(conditions.ReasonRetrying, v.err.Error()) // Conclude lets a Conflict pass
	}
	v.after = sorted(slices.DeleteFunc(slices.Clone(v.after), func(c metav1.Condition) bool { return strings.HasPrefix(c.Type, unstoredPrefix) }))
	for i, c := range v.after {
		// A Sync whose status is the owner's has moved the times of what it alone found.
		if old := meta.FindStatusCondition(v.before, c.Type); old != nil && old.Status == c.Status && !old.LastTransitionTime.IsZero() {
			v.after[i].LastTransitionTime = old.LastTransitionTime
		}
	}
	return v
}

const unstoredPrefix = "reconcilekit.io/Sync"

// conditionOf says which set a condition is about, unless its status is the owner's.
func (d draft) conditionOf(s synced, conditionType string) metav1.Condition {
	child := conditions.Child{Name: s.name, Conditions: s.conditions}
	if slices.ContainsFunc(d.planners, func(p plannerStatus) bool { return p.conditions == s.at && len(p.path) == 0 }) {
		return child.Condition(conditionType)
	}
	return conditions.Mirror(conditionType, child, conditionType)
}

// skipped says what the pass has not acted on, or returns "".
func (d draft) skipped(found findings) string {
	for _, p := range d.planners {
		if !slices.ContainsFunc(found.syncs, func(s synced) bool { return s.at == p.conditions }) {
			return "the operator made no Sync for " + strings.Join(append([]string{"status"}, p.path...), ".")
		}
	}
	if len(found.syncs)+len(found.marks) == 0 {
		return "the operator made no Sync and marked no condition"
	}
	return ""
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
	key := func(c metav1.Condition) string {
		if c.Type == conditions.Ready {
			return ""
		}
		return c.Type
	}
	slices.SortStableFunc(list, func(a, b metav1.Condition) int { return cmp.Compare(key(a), key(b)) })
	return list
}

func (v verdict) ready() bool { return meta.IsStatusConditionTrue(v.after, conditions.Ready) }
