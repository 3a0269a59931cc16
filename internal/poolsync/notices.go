package poolsync

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/pool"
)

// notice is a finding about the set as a whole, which makes one condition False or, if that
// is one of the warningConditions, True.
type notice struct {
	condition string
	finding
}

// warningConditions are absent while all is well, and Ready does not depend on them.
var warningConditions = []string{pool.ConditionShortOfNodes, pool.ConditionDoubled, pool.ConditionUnknownPool}

// notices lists where the spec asks for something that cannot be had, though it
// is valid and the rest of it is served. The gravest come last.
func (s *spec) notices(inv *inventory, divided division) (all []notice) {
	add := func(condition string, f finding) { all = append(all, notice{condition, f}) }
	short := conditions.Summary{Noun: "pools", Negative: true}
	for i := 0; s.overflows() && i < len(divided.pools); i++ {
		if p := &divided.pools[i]; p.unschedulable > 0 {
			short.Add(p.Name, metav1.ConditionTrue, pool.ReasonUnschedulable, p.shortOfNodes())
		} else {
			short.Add(p.Name, metav1.ConditionFalse, "", "")
		}
	}
	if c := short.Condition(pool.ConditionShortOfNodes); c.Status == metav1.ConditionTrue {
		add(c.Type, progressing(c.Reason, c.Message))
	}
	if message := s.doubled(inv); message != "" {
		add(pool.ConditionDoubled, progressing(pool.ReasonStranger, message))
	}
	if divided.unplaced > 0 {
		add(s.Conditions.Available, progressing(pool.ReasonInsufficientCapacity,
			fmt.Sprintf("%d of the %d replicas that spec.spread asks for are unschedulable, and no pool has room for them", divided.unplaced, s.Spread.Replicas)))
	}
	if divided.overMax > 0 {
		add(s.Conditions.Provisioned, progressing(pool.ReasonInsufficientCapacity,
			fmt.Sprintf("%d of the %d replicas that spec.spread asks for fit in no pool", divided.overMax, s.Spread.Replicas)))
	}
	if s.omitted != "" {
		add(s.Conditions.Provisioned, progressing(pool.ReasonPoolListIncomplete,
			"pool "+s.omitted+" exists, and is missing from the list of pools that the operator passed").recheckedAfter(recheckName))
	}
	all = append(all, s.misnamed()...)
	if message := s.idleAdoption(inv); message != "" {
		add(s.Conditions.Provisioned, stalled(pool.ReasonCannotAdopt, message))
	}
	if s.UnknownContainer != nil {
		add(s.Conditions.Updated, stalled(pool.ReasonUnknownContainer, s.UnknownContainer.String()+" names no container of the template, so its image is not used"))
	}
	if len(s.pools) == 0 && !s.WantsNone {
		f := progressing(pool.ReasonNoPools, "the spec picks no pool")
		if slices.ContainsFunc(inv.unwanted, func(m *member) bool { return !m.unlisted }) {
			f = stalled(f.reason, "the spec picks no pool, so no workload is removed: correct it, or delete the workloads")
		}
		add(s.Conditions.Provisioned, f)
	}
	return all
}

func markNotices(marker *conditions.Marker, notices []notice) {
	for _, warning := range warningConditions {
		if !slices.ContainsFunc(notices, func(n notice) bool { return n.condition == warning }) {
			marker.Remove(warning)
		}
	}
	for _, n := range notices {
		if slices.Contains(warningConditions, n.condition) {
			marker.MarkTrue(n.condition, n.reason, n.message)
		} else if marker.MarkFalse(n.condition, n.reason, n.message); n.stalls {
			marker.MarkStalled(n.reason, n.message)
		}
	}
}
