package instanceset

import (
	"slices"

	"github.com/reconcilekit/reconcilekit/internal/limits"
)

func (p *planner) status() InstanceSetStatus {
	status := InstanceSetStatus{
		ObservedGeneration: p.owner.GetGeneration(),
		Selector:           p.keys.ofSet(p.set.Name).String(),
		AssignedOrdinals:   p.assignedOrdinals(),
		Conditions:         slices.Clone(p.set.Status.Conditions),
	}
	var byRank [ranks][]*instance
	listed := 0
	for in := range p.all() {
		if in.pod == nil && in.template == nil {
			continue
		}
		status.Replicas += int32(count(in.pod != nil))
		status.ReadyReplicas += int32(count(in.ready))
		status.AvailableReplicas += int32(count(in.available))
		status.UpdatedReplicas += int32(count(in.upToDate()))
		if rank := in.rank(); len(byRank[rank]) < limits.StatusEntries {
			byRank[rank] = append(byRank[rank], in)
			listed++
		}
	}
	status.InstanceStatus = slices.Grow(status.InstanceStatus, min(listed, limits.StatusEntries))
	for _, list := range byRank {
		for _, in := range list[:min(len(list), limits.StatusEntries-len(status.InstanceStatus))] {
			status.InstanceStatus = append(status.InstanceStatus, p.instanceStatus(in))
		}
	}
	p.markConditions(&status)
	return status
}

func (in *instance) upToDate() bool {
	return in.template != nil && in.live() && !in.outdated() && !in.drifted
}

const ranks = 5

// rank orders instances in the status, worst first.
func (in *instance) rank() int {
	switch {
	case in.blocked || in.pod != nil && !in.ready:
		return 0
	case in.pod == nil:
		return 1
	case !in.available:
		return 2
	case !in.upToDate():
		return 3
	}
	return 4
}

func (p *planner) instanceStatus(in *instance) InstanceStatus {
	status := InstanceStatus{
		PodName: in.name, CurrentRevision: in.podRevision, UpdateRevision: in.target, Role: in.role,
		Ready: in.ready, Available: in.available, UpToDate: in.upToDate(),
	}
	if in.template != nil {
		status.TemplateName = in.template.name
	} else {
		status.TemplateName, _ = p.keys.templateOf(in.pod.Labels)
	}
	return status
}
