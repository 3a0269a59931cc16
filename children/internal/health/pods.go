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

// Behind reports whether a workload's status is of an earlier spec. [Pods] then counts every pod as old.
func Behind(content map[string]any) bool { return object(content).behind() }

// RolledOut reports whether no pod of an earlier template runs or can come back. A count
// alone does not show that: an old pod that was evicted is missing from it for a moment.
func RolledOut(kind schema.GroupKind, builtIn bool, content map[string]any) bool {
	o := object(content)
	if old, _ := Pods(kind, content); old > 0 {
		return false
	}
	var done bool
	switch kind.String() {
	case "Deployment.apps":
		done = o.condition("Progressing").text("reason") == "NewReplicaSetAvailable"
	case "StatefulSet.apps":
		done = o.text("status", "currentRevision") == o.text("status", "updateRevision")
	case "DaemonSet.apps":
		done = true
	}
	return done && !o.behind() || Of(kind, builtIn, content) == healthy
}
