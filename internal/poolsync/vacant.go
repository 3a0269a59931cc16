package poolsync

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/pool"
)

// The workload of a pool that has lost its Nodes stays as it is, and its pods wait for new ones. But
// they may go on serving, as when the Nodes were only relabelled. Once the set has gone on without
// the pool, such pods are strays: beyond its count, and out of reach of its updates.

// nodeLabelOf returns the label of the Nodes that made the pool of m, or "" if none did. A workload
// may be deleted for want of [fromNodesKey], so what else it shows counts too, and first its choice of nodes.
func (s *spec) nodeLabelOf(m *member) string {
	annotations, selects := m.obj.GetAnnotations(), m.kind.Parts(m.obj).Template.Spec.NodeSelector
	noted, marked := annotations[fromNodesKey]
	if marked && selects[noted] == m.pool {
		return noted
	}
	var ofOthers string
	if len(s.pools) > 0 && s.pools[0].FromNodes {
		if ofOthers = s.pools[0].NodeLabel; selects[ofOthers] == m.pool && selects[s.Keys.NodeLabel] != m.pool {
			return ofOthers
		}
	}
	ours := parseManaged(annotations[managedKey]).annotations
	if !marked && !ours.Has(fromNodesKey) && (ours != "" || s.unselected == nil || selects[s.Keys.NodeLabel] == m.pool) {
		return ""
	}
	for _, label := range slices.Sorted(maps.Keys(selects)) {
		if selects[label] == m.pool {
			return label
		}
	}
	if !marked && !ours.Has(fromNodesKey) {
		return ""
	}
	return cmp.Or(noted, ofOthers, s.Keys.NodeLabel) // it has the pods that it was adopted with
}

// vacantPools lists them for [stamp.without].
func (inv *inventory) vacantPools() child.Keys {
	return inv.poolsWhere(func(m *member) bool { return m.vacant })
}

// markStrays sets [member.strays].
func (inv *inventory) markStrays() {
	var without sets.Set[string]
	for _, m := range inv.unwanted {
		if !m.vacant || m.health.AvailableReplicas <= 0 {
			continue
		}
		if without == nil {
			without = sets.New[string]()
			for i := range inv.pools {
				if current := inv.pools[i].current; current != nil {
					for name := range current.stamp.without.All {
						without.Insert(name)
					}
				}
			}
		}
		m.strays = without.HasAny(m.pool, anyPool)
	}
}

// drain proposes to scale m, which has strays, down to what the wanted pools lack. It returns what they lack then.
func (s *spec) drain(g gate, m *member, lack int32) (intent, int32) {
	serving := min(m.health.AvailableReplicas, m.health.Replicas)
	kept := min(serving, lack)
	in := intent{finding: progressing(pool.ReasonNoNodes, "it has no node left, and pods that still serve")}
	switch objection := g.objection(poolVacant, m); {
	case serving == 0:
		in.finding.message += ": they have yet to go"
	case objection != "":
		kept, in.finding.message = serving, in.finding.message+": they stay, because "+objection
	case kept == serving, m.countDuringUpdate(kept) == m.health.Replicas:
		in.finding.message += ": they stay until other pools serve in their place"
	default:
		return s.scaleAlone(m, m.countDuringUpdate(kept), in, "has no node left"), lack - kept
	}
	in.wait = &reconcilekit.Wait{Reason: in.finding.reason, Message: "pool " + m.pool + ": " + in.finding.message, Warning: serving > 0}
	return in, max(lack-kept, 0)
}

// scaleAlone completes in with the write that gives m the count, and changes nothing else.
func (s *spec) scaleAlone(m *member, count int32, in intent, why string) intent {
	changed := child.Copy(m.obj)
	*m.kind.Parts(changed).Replicas = &count
	message := fmt.Sprintf("pool %s %s, and goes from %d to %d replicas", m.pool, why, m.health.Replicas, count)
	in.Step = reconcilekit.Step{Reason: pool.ReasonScale, Message: message, Disruptive: true}
	return s.patch(m.obj, changed, in)
}

// If the pool comes back, only a count from the spec is restored.
func countIsOurs(_ gate, m *member) string {
	return unless(m.stamp.replicas != "" && m.kind.Parts(m.obj).Replicas != nil, "their count is not the set's: delete the workload")
}

func scalingKeepsData(_ gate, m *member) string {
	set, ok := m.obj.(*appsv1.StatefulSet)
	return unless(!m.kind.Stateful || ok && retainsPVCs(set), "scaling in may delete their data: delete the workload if you do not need that")
}
