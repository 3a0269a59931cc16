package health

import "k8s.io/apimachinery/pkg/runtime/schema"

// Pods counts a workload's pods of earlier templates, and all that are available. Both are
// zero for a kind whose status does not tell.
func Pods(kind schema.GroupKind, content map[string]any) (old, available int64) {
	o := object(content)
	var total, updated int64
	switch kind.String() {
	case "Deployment.apps", "StatefulSet.apps":
		total, updated, available = o.status("replicas"), o.status("updatedReplicas"), o.status("availableReplicas")
	case "DaemonSet.apps":
		total, updated, available = o.status("currentNumberScheduled"), o.status("updatedNumberScheduled"), o.status("numberAvailable")
	}
	if o.behind() {
		return total, available
	}
	return max(0, total-updated), available
}
