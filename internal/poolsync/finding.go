package poolsync

import (
	"fmt"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// finding is a pool's state, with its reason. The zero value is no finding.
type finding struct {
	state           pool.State
	reason, message string
	err             error         // for the pass to return
	recheck         time.Duration // if no watch event will report a change
	stalls          bool          // retrying will not help
	updating        bool          // this pass edits the workload
}

// queued is the finding of a pool whose write is left for a later pass.
func (t *target) queued() finding {
	if t.serving() == nil {
		return finding{state: pool.Missing, reason: pool.ReasonQueued, message: "waits its turn to be created", recheck: pass.Soon}
	}
	return progressing(pool.ReasonQueued, "waits its turn to be updated").recheckedAfter(pass.Soon)
}

func progressing(reason, message string) finding {
	return finding{state: pool.Progressing, reason: reason, message: message}
}

func stalled(reason, message string) finding {
	return finding{state: pool.Failed, reason: reason, message: message, stalls: true}
}

func failure(reason string, err error) finding {
	return finding{state: pool.Failed, reason: reason, message: err.Error(), err: err}
}

func (f finding) recheckedAfter(d time.Duration) finding {
	f.recheck = d
	return f
}

// or returns f, unless other is worse.
func (f finding) or(other finding) finding {
	if f.state == "" || other.state != "" && rank(other.state) < rank(f.state) {
		return other
	}
	return f
}

var worstFirst = []pool.State{pool.Failed, pool.Missing, pool.Progressing, pool.Held, pool.Vacant, pool.RolledOut}

func rank(state pool.State) int { return slices.Index(worstFirst, state) }

// healthOf derives a pool's finding from the status of its workload.
func healthOf(t *target, turn turn, updating bool) finding {
	switch m := t.serving(); {
	case m == nil:
		return finding{state: pool.Missing, reason: pool.ReasonMissing, message: "it has no workload"}
	case m.health.FailureReason != "" && (turn.held && !turn.goesBack || !updating):
		h := &m.health
		return finding{state: pool.Failed, reason: h.FailureReason, message: h.FailureMessage, stalls: h.FailureReason == deadlineExceeded}
	case turn.rolledBack:
		return finding{state: pool.Held, reason: rollout.ReasonRolledBack, message: "the spec's revision is rolled back"}
	case turn.held:
		return finding{state: pool.Held, reason: pool.ReasonHeld, message: "it waits for its turn in the rollout"}
	case m.health.RolledOut && t.unschedulable > 0:
		return finding{state: pool.RolledOut, reason: pool.ReasonUnschedulable, message: t.shortOfNodes()}
	case t.unschedulable > 0:
		return progressing(pool.ReasonUnschedulable, t.shortOfNodes())
	case m.health.RolledOut:
		return finding{state: pool.RolledOut}
	case partitionOf(m.obj) > m.partition && m.outdated() > m.partition:
		return progressing(pool.ReasonRollingOut, fmt.Sprintf("%d of %d replicas are updated: %s has the partition %d, which the spec does not ask for",
			m.health.UpdatedReplicas, m.health.Replicas, m, partitionOf(m.obj)))
	case t.interim && m.awaitsUpdatedPod():
		return progressing(pool.ReasonRollingOut, fmt.Sprintf("%d of %d replicas are available, and it is scaled in no further until an updated one is",
			m.health.AvailableReplicas, m.health.Replicas))
	case m.health.UpdatedReplicas >= m.health.Replicas && m.health.AvailableReplicas >= m.health.Replicas:
		return progressing(pool.ReasonRollingOut, "the workload's controller has yet to see the spec, or to remove a pod")
	default:
		h := &m.health
		return progressing(pool.ReasonRollingOut, fmt.Sprintf("%d of %d replicas are updated and %d available", h.UpdatedReplicas, h.Replicas, h.AvailableReplicas))
	}
}

func (p *Pool) shortOfNodes() string {
	return fmt.Sprintf("it is short of nodes, and has room for %d of %d replicas", p.shortage.room, p.shortage.room+p.unschedulable)
}
