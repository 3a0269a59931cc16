package ctrlkit

// counts are the fields of planners' statuses that no pass needs to be current.
var counts = []string{
	"replicas", "observedReplicas", "readyReplicas", "availableReplicas", "updatedReplicas", "instanceStatus",
	"totalWorkloads", "readyWorkloads", "updatedWorkloads", "workloadSummary", "poolReplicas", "clusters",
}

// essence returns what of a status cannot wait. That includes every field of the user's,
// which a later pass may depend on.
func (d draft) essence(status map[string]any) map[string]any {
	status = withoutWording(status)
	for _, p := range d.planners {
		status = editAt(status, p.path, func(planner map[string]any) map[string]any { return withoutWording(without(planner, counts...)) })
	}
	return status
}

// withoutWording drops reasons and messages, which in a rollout change with every pod.
func withoutWording(status map[string]any) map[string]any {
	entries, _ := status["conditions"].([]any)
	bare := make([]any, len(entries))
	for i, entry := range entries {
		fields, _ := entry.(map[string]any)
		if bare[i] = fields; fields["type"] != conditionTracked { // whose message the next pass reads
			bare[i] = without(fields, "reason", "message")
		}
	}
	status = without(status)
	status["conditions"] = bare
	return status
}

func editAt(fields map[string]any, path []string, edit func(map[string]any) map[string]any) map[string]any {
	if len(path) == 0 {
		return edit(fields)
	}
	inner, _ := fields[path[0]].(map[string]any)
	fields = without(fields)
	fields[path[0]] = editAt(inner, path[1:], edit)
	return fields
}
