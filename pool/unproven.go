package pool

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// UnprovenAnnotation returns the annotation by which an owner shows, in every backup of it, that
// a rollout keeps pools off the spec's revision. Restored without its status, it then waits for its
// ControllerRevisions, and does not start that revision everywhere. set is the owner, or a set of it.
//
// ctrlkit writes it. Without ctrlkit, put it on the owner after each Sync. If the value is empty remove
// it, unless that Sync failed or the status counts no workload.
func UnprovenAnnotation(owner, set metav1.Object, status *Status) (key, value string) {
	name := set.GetName()
	if owner.GetNamespace() == "" {
		name = set.GetNamespace() + "." + name
	}
	const longestName = 63
	key = "unproven.reconcilekit.io/" + names.Fit(name, longestName)
	if status == nil || status.Rollout == nil {
		return key, ""
	}
	var state string
	switch {
	case slices.ContainsFunc(status.Conditions, func(c metav1.Condition) bool { return c.Reason == rollout.ReasonRolledBack }),
		slices.ContainsFunc(status.WorkloadSummary, func(w WorkloadSummary) bool { return w.Reason == rollout.ReasonRolledBack }):
		state = rollout.ReasonRolledBack
	case status.Rollout.Pending > 0 && status.TotalWorkloads > 0,
		slices.ContainsFunc(status.WorkloadSummary, func(w WorkloadSummary) bool { return w.Reason == ReasonRestoring && w.State == Failed }):
		state = string(Held)
	default:
		return key, ""
	}
	return key, fmt.Sprintf("state=%s revision=%s template=%s", state, status.Rollout.Revision, status.CurrentRevision)
}
